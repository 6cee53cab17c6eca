"""Committees' probabilities, the forest's importances, and columns of many levels."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.naive_bayes import GaussianNB

import fastmine as fm
from fastmine.data.schema import learn_schema

FOREST = fm.BootstrapCommittee(n_estimators=30)


@pytest.mark.parametrize(
    "model", [fm.Committee(), FOREST, fm.BootstrapCommittee(fm.Baseline(), 9)], ids=str
)
def test_a_committee_gives_probabilities_by_default(model):
    rng = np.random.default_rng(0)
    X = rng.integers(3, size=(3000, 2))
    truth = expit(X[:, 0] - 3.5)
    y = rng.random(3000) < truth
    found = clone(model).fit(X[:1500], y[:1500]).predict_proba(X[1500:])[:, 1]
    assert found.mean() == pytest.approx(truth.mean(), rel=0.2)
    assert log_loss(y[1500:], found) < 1.05 * log_loss(y[1500:], truth[1500:])


@pytest.mark.parametrize(("slope", "intercept", "excess"), [(0.5, -3, 0.012), (30, 0, 0.025)])
def test_a_forests_probabilities_are_calibrated(slope, intercept, excess):
    X = np.random.default_rng(0).normal(size=(12_000, 4))
    truth = expit(slope * (X[:, 0] + X[:, 1]) + intercept)
    y = np.random.default_rng(1).random(len(X)) < truth
    found = fm.BootstrapCommittee().fit(X[:3000], y[:3000]).predict_proba(X[3000:])[:, 1]
    assert log_loss(y[3000:], found) < log_loss(y[3000:], truth[3000:]) + excess
    assert found.mean() == pytest.approx(y[:3000].mean(), rel=0.1)


def test_rows_that_have_copies_keep_their_frequencies():
    X = np.random.default_rng(0).integers(2, size=(2000, 3))
    y = X.sum(axis=1) % 2  # out of bag, every row is decided wrongly
    assert clone(FOREST).fit(X, y).predict_proba(X)[np.arange(2000), y].mean() > 0.55


def test_a_series_does_not_sharpen_the_probabilities():
    table = learn_schema(np.random.default_rng(0).normal(size=(1500, 3)).cumsum(axis=0))
    y, series = np.arange(1500) // 100 % 2, replace(table, times=np.arange(1500.0))
    plain, in_time = (clone(FOREST).fit(X, y).forest_.calibration for X in (table, series))
    assert in_time.slopes.max() <= 1 < plain.slopes.max()


@pytest.mark.parametrize("voting", ["soft", "majority"])
def test_stopping_early_changes_no_decision(voting):
    rng = np.random.default_rng(0)
    X, y = rng.integers(4, size=(1500, 4)), rng.integers(3, size=1500)
    forest = fm.BootstrapCommittee(voting=voting).fit(X, np.where(X[:, 0] == 0, 0, y))
    assert_array_equal(forest.predict(X), forest.predict_proba(X).argmax(axis=1))


@pytest.mark.parametrize(("n_rows", "n_copies"), [(150, 1), (150, 8), (5000, 1)])
def test_noise_gets_no_importance(n_rows, n_copies):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, 5))).add_prefix("noise")
    X["town"] = rng.integers(n_rows // 25, size=n_rows).astype(str)
    X["smokes"] = rng.random(n_rows) < 0.4
    y, rows = X.smokes ^ (rng.random(n_rows) < 0.2), np.arange(n_rows).repeat(n_copies)
    assert fm.BootstrapCommittee().fit(X.iloc[rows], y[rows]).feature_importances_[-1] > 0.95


def test_importances_rank_real_columns_and_ignore_the_threads():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 6))
    y = X[:, :3] @ [2, 1, 0.6] + rng.logistic(size=3000) > 0
    one, two = (fm.BootstrapCommittee(n_threads=n).fit(X, y).feature_importances_ for n in (1, 2))
    assert_array_equal(one, two)
    assert one[0] > one[1] > one[2] > 5 * one[3:].sum()
    assert one.sum() == pytest.approx(1)


def test_a_dates_cycles_count_for_the_date():
    days = pd.Series(pd.date_range("2021-01-01", periods=700))
    X = pd.DataFrame({"noise": np.random.default_rng(0).normal(size=700), "day": days})
    importances = clone(FOREST).fit(X, days.dt.day_of_week > 4).feature_importances_
    assert_allclose(importances, [0, 1], atol=0.02)


def shops(n_classes, n_rows=9000):
    rng = np.random.default_rng(0)
    shop = rng.integers(700, size=n_rows)
    X = pd.DataFrame({"x": rng.normal(size=n_rows), "shop": [f"s{i}" for i in shop]})
    return X, rng.integers(n_classes, size=700)[shop]


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("model", [FOREST, fm.Baseline(), fm.BaselineRegressor()], ids=str)
def test_hundreds_of_levels_are_learnt_and_saved(model, n_classes, tmp_path):
    X, y = shops(n_classes)
    fitted = clone(model).fit(X[:8000], y[:8000])
    assert fitted.score(X[8000:], y[8000:]) > 0.97
    fm.save(fitted, tmp_path / "model")
    loaded = fm.load(tmp_path / "model")
    assert_array_equal(loaded.predict(X), fitted.predict(X))
    assert_allclose(getattr(loaded, "feature_importances_", [0, 1]), [0, 1], atol=0.01)


def test_another_librarys_member_gets_all_levels():
    X, y = shops(2)
    committee = fm.Committee([("bayes", GaussianNB())]).fit(X[:8000], y[:8000])
    assert committee.score(X[8000:], y[8000:]) > 0.97


def test_a_tree_leaves_many_levels_of_noise_alone():
    X = shops(2, 4000)[0]
    y = X.x + np.random.default_rng(1).logistic(size=len(X)) > 0
    assert fm.SSVTreeClassifier().fit(X, y).feature_ranking_ == ["x"]
