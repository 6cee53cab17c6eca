"""Speed of the decision tree."""

from functools import partial

import numpy as np
import pytest

import fastmine as fm
from benchmarks import cases
from benchmarks.harness import tables
from benchmarks.harness.contender import Contender, grid
from benchmarks.tree_peers import PEERS, takes

UNPRUNED = Contender("fastmine", lambda X, y: fm.SSVTreeClassifier(pruning=None))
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
    cases.synthetic("symbols", 100_000, recode=cases.symbols),
]
MILLION = cases.synthetic("trained on", 200_000, n_test=1_000_000)
INPUT_BYTES = {cases.synthetic("tall", n): n * 20 * 8 for n in (500_000, 5_000_000)}


def accuracy(model, split):
    return f"{np.mean(model.predict(split.X_test) == split.y_test):.2%}"


def measure_fit(measure, case, contender):
    split = cases.load(case)
    model = contender.make(split.X, split.y)
    measure(lambda: model.fit(split.X, split.y), lambda fitted: accuracy(fitted, split))


def measure_predict(measure, case, contender, rows):
    split = cases.load(case)
    model = contender.make(split.X, split.y).fit(split.X, split.y)
    X = split.X_test[rows]
    measure(lambda: model.predict(X), lambda _: accuracy(model, split))


def pruning_layout(results):
    (table,) = tables.speed(results)
    for cells, row in zip(table, tables.by_case(results).values(), strict=True):
        if len(row) == 2:
            default, unpruned = row[DEFAULT.name].value, row[UNPRUNED.name].value
            cells["default / unpruned"] = tables.ratio(default.seconds, unpruned.seconds)
    return [table]


def scaling_layout(results):
    (table,) = tables.speed(results)
    for cells, (case, _, fit) in zip(table, results, strict=True):
        cells["time / first row's"] = tables.ratio(fit.seconds, results[0].value.seconds)
        if fit.extra_bytes is not None:
            cells["extra memory / input"] = tables.ratio(fit.extra_bytes, INPUT_BYTES[case])
    return [table]


@pytest.mark.table(layout=partial(tables.speed, tags=("scikit-learn", "exact", "binned")))
@grid(SHAPES, [UNPRUNED, *PEERS], takes)
def bench_tree_fit(measure, case, contender):
    measure_fit(measure, case, contender)


@pytest.mark.table(layout=pruning_layout)
@grid(SHAPES, [UNPRUNED, DEFAULT])
def bench_tree_pruning(measure, case, contender):
    measure_fit(measure, case, contender)


@pytest.mark.table(layout=partial(tables.speed, tags=("scikit-learn",)))
@grid([WINE, TALL], [UNPRUNED, *PEERS], takes)
def bench_tree_predict_one(measure, case, contender):
    measure_predict(measure, case, contender, slice(1))


@pytest.mark.table(layout=partial(tables.speed, tags=("scikit-learn",)))
@grid([MILLION], [UNPRUNED, *PEERS])
def bench_tree_predict_million(measure, case, contender):
    measure_predict(measure, case, contender, slice(None))


@pytest.mark.table(layout=scaling_layout)
@grid(INPUT_BYTES, [UNPRUNED])
def bench_tree_scaling(measure, case, contender):
    measure_fit(measure, case, contender)
