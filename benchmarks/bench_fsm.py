"""Speed, accuracy and size of Feature Space Mapping."""

import numpy as np
import pytest
from sklearn.model_selection import StratifiedShuffleSplit

import fastmine as fm
from benchmarks import accuracy, cases, datasets, weka
from benchmarks.harness.contender import Contender, grid
from benchmarks.shapes import SHAPES

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
GAUSSIAN = Contender("Gaussian", lambda: fm.FSMClassifier())
ROTATED = Contender("rotated", lambda: fm.FSMClassifier(rotation=True))
CRISP = Contender("rectangular", lambda: fm.FSMClassifier(membership="rectangular"))
WINE_RULES = """
if od280/od315_of_diluted_wines <= 2.115 and hue <= 0.9 then 3
if proline > 755 and color_intensity > 3.4 then 1
else 2
"""


def n_nodes(model):
    return model.n_nodes_


def quality(split):
    return lambda model: split.accuracy(model) | {"size": int(model.n_nodes_)}


@grid(datasets.NAMES, [CRISP])
def bench_fsm_crisp(record, case, contender):
    record(**accuracy.cross_validate(contender.make(), case, n_nodes))


AWKWARD = [each for each in SHAPES if each.name in ("500 x 5,000", "99:1 classes", "30% missing")]


@pytest.mark.filterwarnings("ignore:Benchmark fixture was not used")  # Weka times itself.
@pytest.mark.skipif(not weka.JAR.exists(), reason="needs Debian's weka package")
@grid(
    [*map(cases.real, ["dna", "satellite", "letter", "shuttle"]), *AWKWARD],
    [CRISP, Contender("RIPPER", distribution=None)],
)
def bench_fsm_ripper(measure, record, case, contender):
    split = cases.load(case)
    if contender.is_peer:
        X, y = np.vstack([split.X, split.X_test]), np.concatenate([split.y, split.y_test])
        record(**weka.run("jrip", X, y, *np.split(np.arange(len(y)), [len(split.y)])))
    else:
        measure(lambda: contender.make().fit(split.X, split.y), quality(split))


@grid(
    datasets.NAMES,
    [
        GAUSSIAN,
        Contender("plain or rotated", lambda: fm.FSMClassifier(rotation="auto")),
        Contender("triangular", lambda: fm.FSMClassifier(membership="triangular")),
        Contender("trapezoidal", lambda: fm.FSMClassifier(membership="trapezoidal")),
        accuracy.MLP,
    ],
)
def bench_fsm_fuzzy(record, case, contender):
    size = None if contender.is_peer else n_nodes
    record(**accuracy.cross_validate(contender.make(), case, size, timed=True))


def band(name, inside):
    def make():
        X = np.random.default_rng(0).uniform(-1, 1, (22_000, 2))
        X[::2, 1] = X[::2, 0] + 0.1 * X[::2, 1]
        y = inside(X[:, 0] - X[:, 1]).astype(int)
        return cases.Split(X[:2000], y[:2000], X[2000:], y[2000:])

    return cases.Case(name, 2, make)


@grid(
    [
        band("a class is the band", lambda d: abs(d) < 0.1),
        band("the band is split", lambda d: d > 0),
    ],
    [GAUSSIAN, ROTATED],
)
def bench_fsm_band(measure, case, contender):
    split = cases.load(case)
    measure(lambda: contender.make().fit(split.X, split.y), quality(split))


@grid(["wine"], [GAUSSIAN, CRISP])
def bench_fsm_prior(record, case, contender):
    X, y = datasets.load(case)
    splits = StratifiedShuffleSplit(50, train_size=15, random_state=0)
    for title, prior in {"alone": None, "with three rules": WINE_RULES}.items():
        model = contender.make().set_params(prior_rules=prior)
        score = fm.evaluate(model, X, y, cv=splits).score
        record(case=contender.name, contender=title, accuracy=100 * score)


@grid(cases.GROWING, [GAUSSIAN, ROTATED, CRISP])
def bench_fsm_scaling(measure, case, contender):
    split = cases.load(case)
    measure(lambda: contender.make().fit(split.X, split.y), quality(split))
