"""Speed and accuracy of nearest neighbours."""

import gzip
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import fastmine as fm
from benchmarks import accuracy, cases, datasets, peers
from benchmarks.harness.contender import Contender, grid
from benchmarks.knn_peers import PEERS, K, takes

FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist


class Query(NamedTuple):
    data: cases.Case
    n_columns: int
    p: float = 2

    def __str__(self):
        return f"{self.data}, p = {self.p}"


def normal(n_rows, n_queries, n_columns, p=2):
    def make():
        X = np.random.default_rng(0).normal(size=(n_rows + n_queries, n_columns))
        y = (X[:, 0] > 0).astype(int)
        return cases.Split(X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:])

    return Query(cases.Case(f"{n_rows:,} x {n_queries:,} x {n_columns}", 2, make), n_columns, p)


def fashion():
    def read(name, offset):
        with gzip.open(FASHION / f"{name}-ubyte.gz") as file:
            return np.frombuffer(file.read(), np.uint8, offset=offset)

    parts = [
        (read(f"{part}-images-idx3", 16).reshape(-1, 784) * 1.0, read(f"{part}-labels-idx1", 8))
        for part in ("train", "t10k")
    ]
    return cases.Split(*parts[0], *parts[1])


def plain(p):
    return fm.WeightedKNNClassifier(K, p=p, feature_weights=None, scale=None)


OURS = Contender("fastmine", lambda p: lambda X, y, Q: plain(p).fit(X, y).kneighbors(Q)[1])
QUERIES = [
    *(normal(100_000, 10_000, 20, p) for p in (2, 1)),
    *(normal(50_000, 5_000, 128, p) for p in (2, 1)),
    normal(100_000, 10_000, 4),
    Query(cases.real("letter"), 16),
    Query(cases.real("shuttle"), 9),
    *[Query(cases.Case("Fashion-MNIST", 10, fashion), 784)] * FASHION.exists(),
    Query(cases.real("wine"), 13),
    *(normal(20_000, 1_000, 20, p) for p in (3, 1.5, np.inf)),
]


def share_exact(found, split, p):
    """Of the first hundred queries' neighbours, the share at the true distances."""
    true = cdist(split.X_test[:100], split.X, "minkowski", p=p)
    taken = np.sort(np.take_along_axis(true, found[:100].astype(int), axis=1))
    return {"exact": 100 * np.isclose(taken, np.sort(true)[:, :K], rtol=1e-12, atol=0).mean()}


@grid(QUERIES, [OURS, *PEERS], takes)
def bench_knn_query(measure, case, contender):
    split, search = cases.load(case.data), contender.make(case.p)
    measure(lambda: search(*split[:3]), lambda found: share_exact(found, split, case.p))


@grid(
    [
        cases.real("wine"),
        normal(100_000, 1, 4).data,
        normal(100_000, 1, 20).data,
        normal(1_000_000, 1, 20).data,
    ],
    [
        Contender("fastmine", lambda: plain(2)),
        Contender("scikit-learn", lambda: KNeighborsClassifier(K), "scikit-learn"),
    ],
)
def bench_knn_one_row(measure, case, contender):
    split = cases.load(case)
    model = contender.make().fit(split.X, split.y)
    measure(lambda: model.predict(split.X_test[:1]))


def grid_search():
    return make_pipeline(StandardScaler(), peers.tuned_neighbours())


@grid(
    map(cases.real, ["wine", "sonar", "dna", "satellite", "letter", "shuttle"]),
    [
        Contender("fastmine k and p", lambda: fm.WeightedKNNClassifier(feature_weights=None)),
        Contender("fastmine default", lambda: fm.WeightedKNNClassifier()),
        Contender("grid search", grid_search, "scikit-learn"),
    ],
)
def bench_knn_tuning(measure, case, contender):
    split, model = cases.load(case), contender.make()
    measure(lambda: model.fit(split.X, split.y), split.accuracy)


@grid(
    [normal(1_000_000, n, 20).data for n in (1_000, 100_000)],
    [
        Contender("fastmine", lambda: plain(2)),
        Contender("fastmine default", lambda: fm.WeightedKNNClassifier()),
    ],
)
def bench_knn_memory(measure, case, contender):
    split = cases.load(case)
    measure(lambda: contender.make().fit(split.X, split.y).predict(split.X_test))


@grid(datasets.NAMES, [Contender("fastmine", lambda: fm.WeightedKNNClassifier())])
def bench_knn_accuracy(record, case, contender):
    record(**accuracy.cross_validate(contender.make(), case))


@grid(
    ["wine"],
    [
        Contender("fastmine", lambda: fm.WeightedKNNClassifier()),
        Contender(
            "fastmine, equal weights", lambda: fm.WeightedKNNClassifier(feature_weights=None)
        ),
    ],
)
def bench_knn_noise(record, case, contender):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(178, 30))).add_prefix("noise")
    noisy = make_pipeline(FunctionTransformer(lambda X: X.join(noise)), contender.make())
    record(**accuracy.cross_validate(noisy, case))
