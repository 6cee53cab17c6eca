"""Contributions beside those of other boosters, and importance beside scikit-learn's."""

from functools import partial

import pytest
from sklearn.inspection import permutation_importance

import fastmine as fm
from benchmarks import cases
from benchmarks.bench_boosting import SAME_TREES, SMALL
from benchmarks.harness.contender import Contender, grid
from benchmarks.harness.timing import wait_until_idle


def explainer(name, model):
    """The peers answer through their own boosters, which skip scikit-learn's checks."""
    if name == "LightGBM":
        return partial(model.booster_.predict, pred_contrib=True)
    if name == "XGBoost":
        from xgboost import DMatrix

        return lambda X: model.get_booster().predict(DMatrix(X), pred_contribs=True)
    return partial(fm.contributions, model)


@pytest.mark.parametrize("n_rows", [1, 2000])
@grid(SMALL, SAME_TREES)
def bench_contributions_trees(benchmark, record, case, contender, n_rows):
    split = cases.load(case)
    model = contender.make(not case.n_classes).fit(split.X, split.y)
    wait_until_idle()
    benchmark(explainer(contender.name, model), split.X_test[:n_rows])
    record(case=f"{n_rows:,} of {case}", seconds=benchmark.stats["median"])


def of_scikit_learn(model, X, y):
    scoring = "neg_log_loss" if hasattr(model, "classes_") else "neg_root_mean_squared_error"
    return permutation_importance(model, X, y, scoring=scoring, n_repeats=5, random_state=0)


SHUFFLERS = [
    Contender("fastmine", partial(fm.importance, n_repeats=5)),
    Contender("scikit-learn", of_scikit_learn, "scikit-learn"),
]


@grid(SMALL[:2], SHUFFLERS)
def bench_importance(measure, case, contender):
    split = cases.load(case)
    model = SAME_TREES[0].make(not case.n_classes).fit(split.X, split.y)
    measure(partial(contender.make, model, split.X_test[:2500], split.y_test[:2500]))
