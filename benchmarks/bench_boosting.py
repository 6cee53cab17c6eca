"""Boosted trees beside other boosters: with default settings, and with the same trees."""

import time
from functools import partial
from statistics import fmean

import numpy as np
import pytest
from sklearn.datasets import make_friedman1

import fastmine as fm
from benchmarks import cases, field
from benchmarks.harness.contender import Contender, grid
from benchmarks.harness.timing import wait_until_idle
from fastmine._core.threads import usable_threads


def boosted(numeric, **own):
    return (fm.BoostedTreesRegressor if numeric else fm.BoostedTreesClassifier)(**own)


def committee(numeric):
    return fm.CommitteeRegressor() if numeric else fm.Committee()


def additive(numeric):
    return fm.AdditiveRegressor() if numeric else fm.AdditiveClassifier()


def catboost(numeric):
    import catboost

    kind = catboost.CatBoostRegressor if numeric else catboost.CatBoostClassifier
    return kind(verbose=0, thread_count=usable_threads(), allow_writing_files=False)


def chimeraboost(numeric):
    import chimeraboost

    kind = chimeraboost.ChimeraBoostRegressor if numeric else chimeraboost.ChimeraBoostClassifier
    return kind(thread_count=usable_threads())


def lightgbm(numeric):
    """Its defaults are 100 trees of 31 leaves at a rate of 0.1."""
    import lightgbm

    kind = lightgbm.LGBMRegressor if numeric else lightgbm.LGBMClassifier
    return kind(verbose=-1, n_jobs=usable_threads())


def xgboost(numeric, **own):
    import xgboost

    kind = xgboost.XGBRegressor if numeric else xgboost.XGBClassifier
    return kind(enable_categorical=True, n_jobs=usable_threads(), **own)


DEFAULTS = [
    Contender("fastmine", boosted),
    Contender("Committee", committee),
    Contender("additive", additive),
    Contender("CatBoost", catboost, "catboost", ("is told the categories",)),
    Contender("ChimeraBoost", chimeraboost, "chimeraboost", ("is told the categories",)),
    Contender("LightGBM", lightgbm, "lightgbm"),
    Contender("XGBoost", xgboost, "xgboost-cpu"),
]


def answers(model, X):
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.predict(X)


def timed(call):
    wait_until_idle()
    start = time.perf_counter()
    return call(), time.perf_counter() - start


@pytest.mark.filterwarnings("ignore")
@grid(field.TABLES, DEFAULTS)
def bench_boosting_field(record, case, contender):
    X, y = field.load(case)
    told = (
        {"cat_features": np.flatnonzero(X.dtypes == "category").tolist()} if contender.tags else {}
    )

    def fit(rows):
        return contender.make(case.is_numeric).fit(X.iloc[rows], y[rows], **told)

    figures = []
    for train, test in field.folds(case):
        if contender.name == "ChimeraBoost" and not figures:  # it compiles kernels on first use
            answers(fit(train[:: 1 + len(train) // 3000]), X[:9])
        model, seconds = timed(partial(fit, train))
        predict = partial(answers, model, X.iloc[test])
        predict_seconds = min(timed(predict)[1] for _ in range(2))
        figures.append((field.loss(y[test], predict()), seconds, predict_seconds))
    loss, seconds, predict_seconds = map(fmean, zip(*figures, strict=True))
    record(loss=loss, seconds=seconds, predict_seconds=predict_seconds)


def friedman(name, n_rows, n_columns, n_test=100_000):
    def make():
        X, y = make_friedman1(n_rows + n_test, n_columns, noise=1, random_state=0)
        return cases.Split(X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:])

    return cases.Case(f"{name} {n_rows:,} x {n_columns:,}", 0, make)


_SAME_TREES = {"n_estimators": 100, "learning_rate": 0.1}
SAME_TREES = [
    Contender("fastmine", partial(boosted, **_SAME_TREES, max_leaf_nodes=31)),
    Contender("LightGBM", lightgbm, "lightgbm"),
    Contender(
        "XGBoost",
        partial(xgboost, **_SAME_TREES, max_leaves=31, max_depth=0, grow_policy="lossguide"),
        "xgboost-cpu",
    ),
]
SMALL = [
    friedman("numbers", 10_000, 10),
    cases.synthetic("classes", 10_000, 28, n_test=100_000),
    cases.synthetic("classes", 20_000, 300),
]
LARGE = [
    friedman("numbers", 200_000, 100),
    cases.synthetic("classes", 1_000_000, 28, n_test=100_000),
    friedman("numbers", 5_000_000, 10),
]


def held_out_loss(split, model):
    return {"loss": field.loss(split.y_test, answers(model, split.X_test))}


@grid(SMALL + LARGE, SAME_TREES)
def bench_boosting_fit(measure, case, contender):
    split = cases.load(case)
    measure(
        lambda: contender.make(not case.n_classes).fit(split.X, split.y),
        partial(held_out_loss, split),
    )


@pytest.mark.parametrize("n_rows", [1, 20_000])
@grid(SMALL, SAME_TREES)
def bench_boosting_predict(benchmark, record, case, contender, n_rows):
    """The peers answer through their own boosters, which skip scikit-learn's checks."""
    split = cases.load(case)
    model = contender.make(not case.n_classes).fit(split.X, split.y)
    predict = partial(answers, model)
    if contender.is_peer:
        is_lightgbm = contender.name == "LightGBM"
        predict = model.booster_.predict if is_lightgbm else model.get_booster().inplace_predict
    wait_until_idle()
    benchmark(predict, split.X_test[:n_rows])
    record(case=f"{n_rows:,} of {case}", seconds=benchmark.stats["median"])
