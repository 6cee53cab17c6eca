"""Speed of the decision tree."""

import fastmine as fm
from benchmarks import cases
from benchmarks.harness.contender import Contender, grid
from benchmarks.tree_peers import PEERS, takes

UNPRUNED = Contender("fastmine", lambda X, y: fm.SSVTreeClassifier(pruning=None))
REGRESSOR = Contender("fastmine", lambda X, y: fm.SSVTreeRegressor(pruning=None))
DEFAULT = Contender("fastmine default", lambda X, y: fm.SSVTreeClassifier())

WINE = cases.real("wine")
TALL = cases.synthetic("tall", 200_000)
SHAPES = [
    WINE,
    cases.real("letter"),
    cases.real("shuttle"),
    TALL,
    cases.synthetic("wide", 2_000, 2_000, n_test=5_000),
    cases.synthetic("few values", 100_000, recode=cases.few_values),
    cases.synthetic("100 classes", 30_000, n_classes=100),
    cases.synthetic("categorical", 100_000, recode=cases.categorical),
]
REGRESSIONS = [cases.regression(name, 200_000) for name in ("Friedman", "linear")]
MILLION = cases.synthetic("trained on", 200_000, n_test=1_000_000)


def measure_fit(measure, case, contender):
    split = cases.load(case)
    model = contender.make(split.X, split.y)
    measure(lambda: model.fit(split.X, split.y), split.accuracy)


def measure_predict(measure, case, contender, rows):
    split = cases.load(case)
    model = contender.make(split.X, split.y).fit(split.X, split.y)
    X = split.X_test[rows]
    measure(lambda: model.predict(X), lambda _: split.accuracy(model))


@grid(SHAPES, [UNPRUNED, *PEERS], takes)
def bench_tree_fit(measure, case, contender):
    measure_fit(measure, case, contender)


@grid(REGRESSIONS, [REGRESSOR, *PEERS], takes)
def bench_tree_regression(measure, case, contender):
    split = cases.load(case)
    model = contender.make(split.X, split.y)
    measure(lambda: model.fit(split.X, split.y), split.squared_error)


@grid(SHAPES, [UNPRUNED, DEFAULT])
def bench_tree_pruning(measure, case, contender):
    measure_fit(measure, case, contender)


@grid([WINE, TALL], [UNPRUNED, *PEERS], takes)
def bench_tree_predict_one(measure, case, contender):
    measure_predict(measure, case, contender, slice(1))


@grid([MILLION], [UNPRUNED, *PEERS])
def bench_tree_predict_million(measure, case, contender):
    measure_predict(measure, case, contender, slice(None))


@grid([cases.synthetic("tall", n_rows) for n_rows in (500_000, 5_000_000)], [UNPRUNED])
def bench_tree_scaling(measure, case, contender):
    split = cases.load(case)
    model = contender.make(split.X, split.y)
    measure(
        lambda: model.fit(split.X, split.y),
        lambda fitted: split.accuracy(fitted) | {"input_bytes": split.X.nbytes},
    )
