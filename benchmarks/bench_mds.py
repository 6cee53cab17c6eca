"""Speed and stress of maps, from raw rows."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from scipy.stats import zscore
from sklearn import manifold

import fastmine as fm
from benchmarks import cases, datasets
from benchmarks.harness.contender import Contender, grid
from fastmine.data.schema import learn_schema
from fastmine.models.mds.dissimilarity import learn_dissimilarity
from fastmine.models.mds.pairs import POWERS, Pairs


class Map(NamedTuple):
    name: str
    kind: str = "sammon"
    n_rows: int = 3000

    def __str__(self):
        return f"{self.name}, {self.kind}"

    def rows(self):
        X = datasets.load(self.name)[0].to_numpy(np.float64)
        return X[np.random.default_rng(0).permutation(len(X))[: self.n_rows]]


def scikit_learn(X, kind):
    return manifold.MDS(init="classical_mds", n_init=1).fit_transform(zscore(X))


def s_gd2(X, kind):
    from s_gd2 import mds_direct

    X, inverse, masses = np.unique(zscore(X), axis=0, return_inverse=True, return_counts=True)
    R = pdist(X)
    weights = np.multiply(*masses[np.array(np.triu_indices(len(X), 1))]) / R ** POWERS[kind]
    return mds_direct(len(X), R, w=weights, random_seed=0)[inverse]


def stress_of(X, embedding, kind):
    R, r = pdist(zscore(X)), pdist(embedding)
    counted = (R > 0) | (kind == "global")
    R, r = R[counted], r[counted]
    weights = R ** -float(POWERS[kind])
    return np.sum(weights * (R - r) ** 2) / np.sum(weights * R**2)


@grid(
    [
        Map(name, kind)
        for name in ("wine", "pima", "satellite", "letter")
        for kind in sorted(POWERS)
    ],
    [
        Contender("fastmine", lambda X, kind: fm.MDS(stress=kind).fit_transform(X)),
        Contender("scikit-learn", scikit_learn, "scikit-learn"),
        Contender("s_gd2", s_gd2, "s_gd2"),
    ],
    lambda case, contender: case.kind == "global" or contender.name != "scikit-learn",
)
def bench_mds_exact(measure, case, contender):
    X = case.rows()
    measure(lambda: contender.make(X, case.kind), lambda Y: {"stress": stress_of(X, Y, case.kind)})


@grid(
    [Map("letter", kind, 10_000) for kind in sorted(POWERS)] + [Map("shuttle", n_rows=10_000)],
    [Contender(method) for method in ("sampled", "exact")],
)
def bench_mds_sampled(measure, case, contender):
    X, model = case.rows(), fm.MDS(stress=case.kind, method=contender.name)
    measure(lambda: model.fit_transform(X), lambda Y: {"stress": stress_of(X, Y, case.kind)})


@pytest.mark.parametrize("case", [cases.synthetic("tall", n) for n in (100_000, 10**6)], ids=str)
def bench_mds_large(measure, case):
    X = cases.load(case).X
    rows = np.random.default_rng(0).choice(len(X), 5000, replace=False)
    sample = zscore(X)[rows]

    def excess(embedding):
        exact = fm.MDS(scale=None).fit(sample).stress_
        return {"excess_stress": 100 * (fm.stress(sample, embedding[rows], scale=None) / exact - 1)}

    measure(lambda: fm.MDS().fit_transform(X), excess)


@pytest.mark.parametrize("case", ["fit 3,000 rows", "place 100,000 more"])
def bench_mds_transform(measure, case):
    X, _, new, _ = cases.load(cases.synthetic("tall", 3000, n_test=100_000))
    model = fm.MDS(scale=None).fit(X)

    def excess(placed):
        """Over 300 majorising steps from each row's nearest point, against every point."""
        R, anchors = cdist(new[:200], X), model.embedding_
        points = anchors[R.argmin(axis=1)] + 1e-3
        for _ in range(300):
            offsets = points[:, None] - anchors
            targets = anchors + offsets * (R / np.linalg.norm(offsets, axis=2))[..., None]
            points = (targets / R[..., None]).sum(axis=1) / (1 / R).sum(axis=1, keepdims=True)
        ours, plain = (np.sum((R - cdist(Y, anchors)) ** 2 / R) for Y in (placed[:200], points))
        return {"excess_stress": 100 * (ours / plain - 1)}

    if case.startswith("fit"):
        measure(lambda: model.fit(X))
    else:
        measure(lambda: model.transform(new), excess)


@pytest.mark.parametrize("case", ["distances", "stress 2", "stress 3", "stress 5"])
def bench_mds_kernels(measure, case):
    table = learn_schema(Map("satellite").rows())
    dissimilarity = learn_dissimilarity(table, "minkowski", 2, None, "standard", None)
    build = partial(
        Pairs, dissimilarity, dissimilarity.embed(table, slice(None), None), np.ones(3000), 1, None
    )
    n_dims = case.partition(" ")[2]
    measure(
        partial(build(), np.random.default_rng(0).random((3000, int(n_dims)))) if n_dims else build
    )
