"""The bootstrap committee for numbers."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import r2_score
from sklearn.tree import DecisionTreeRegressor

import fastmine as fm
from fastmine import BootstrapCommitteeRegressor as Forest

MEMBERS = [None, DecisionTreeRegressor(), fm.WeightedKNNRegressor(3, feature_weights=None)]


@pytest.mark.parametrize(("n_rows", "noise"), [(300, 1), (5000, 1), (1000, 5)])
def test_the_error_is_no_higher_than_scikit_learns(n_rows, noise):
    X, y = make_friedman1(n_rows + 2000, noise=noise, random_state=0)
    peer = RandomForestRegressor(30, max_features=1 / 3, min_samples_leaf=5, random_state=0)
    ours, theirs = (
        model.fit(X[2000:], y[2000:]).score(X[:2000], y[:2000]) for model in (Forest(), peer)
    )
    assert ours > theirs - 0.005


@pytest.mark.parametrize("member", MEMBERS, ids=str)
def test_the_prediction_is_the_mean_of_the_members(member):
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    model = Forest(member, 7).fit(X, y)
    each = [own.predict(X) for own in model.estimators_]
    assert_allclose(model.predict(X), np.mean(each, axis=0))
    assert_array_equal(model.predict(X[5:6]), model.predict(X)[5:6])


@pytest.mark.parametrize("member", MEMBERS[:2], ids=str)
@pytest.mark.parametrize("n_copies", [1, 2])
def test_out_of_bag_answers_are_those_of_new_rows_and_name_their_rows(member, n_copies):
    X, y = make_friedman1(1600, noise=2, random_state=0)
    rows = np.tile(np.arange(600), n_copies)
    weights = np.where(rows < 50, 0, 1 + rows % 2 / 2)
    model = Forest(member, 60).fit(X[rows], y[rows], weights)
    assert (np.diff(model.oob_rows_) > 0).all()
    assert weights[model.oob_rows_].all()
    assert len(model.oob_rows_) > 0.95 * np.count_nonzero(weights)
    truth, shares = y[rows][model.oob_rows_], weights[model.oob_rows_]
    expected = r2_score(truth, model.oob_answers_, sample_weight=shares)
    assert model.oob_score_ == pytest.approx(expected, abs=1e-4)
    assert model.oob_score_ == pytest.approx(model.score(X[600:], y[600:]), abs=0.1)


@pytest.mark.parametrize("member", MEMBERS[:2], ids=str)
def test_the_out_of_bag_score_is_that_of_new_groups(member):
    rng, person = np.random.default_rng(0), np.arange(100).repeat(20)
    X, y = rng.normal(size=(100, 3))[person], rng.normal(size=100)[person]
    X += 0.01 * rng.normal(size=X.shape)
    model = Forest(member, 30)
    assert model.fit(X, y, groups=person).oob_score_ < 0.1 < 0.8 < model.fit(X, y).oob_score_


@pytest.mark.parametrize("noise", [0, 0.5])
def test_a_few_combinations_of_values_get_their_own_means(noise):
    rng = np.random.default_rng(0)
    X = rng.integers(3, size=(3000, 2))
    truth = X.sum(axis=1) % 3
    model = Forest().fit(X, truth + noise * rng.normal(size=3000))
    assert_allclose(model.predict(X), truth, atol=0.1)
    assert model.oob_score_ > 0.65


def test_weights_restore_the_mean_of_a_sample_that_was_thinned():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(12_000, 2)), rng.normal(size=12_000)
    kept = (y < 0) | (rng.random(len(y)) < 1 / 4)
    model = Forest().fit(X[kept], y[kept], np.where(y < 0, 1, 4)[kept])
    assert abs(model.predict(rng.normal(size=(3000, 2))).mean()) < 0.08


def test_importances_rank_real_columns_and_leave_noise_out():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(3000, 6))).add_prefix("x")
    X["town"] = rng.integers(120, size=3000).astype(str)
    y = X.iloc[:, :3] @ [2, 1, 0.6] + rng.normal(size=3000)
    found = Forest().fit(X, y).feature_importances_
    assert_allclose(found, np.array([4, 1, 0.36, 0, 0, 0, 0]) / 5.36, atol=0.04)


def test_levels_and_missing_values_are_learnt():
    rng = np.random.default_rng(0)
    level, x = (
        rng.integers(40, size=1500),
        np.where(rng.random(1500) < 0.2, np.nan, rng.random(1500)),
    )
    X = pd.DataFrame({"level": [f"l{each}" for each in level], "x": x})
    y = rng.normal(size=40)[level] + np.nan_to_num(2 * x, nan=-1)
    assert Forest().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.93


@pytest.mark.parametrize(("factor", "offset"), [(1e-200, 0), (1e200, 0), (1, 1e12)])
def test_the_targets_unit_and_origin_do_not_matter(factor, offset):
    X, y = make_friedman1(1500, random_state=0)
    model = Forest().fit(X[:1000], factor * y[:1000] + offset)
    assert r2_score(y[1000:], (model.predict(X[1000:]) - offset) / factor) > 0.8
    assert model.oob_score_ > 0.8


def test_rare_large_targets_are_found_and_no_prediction_leaves_the_range():
    X = np.random.default_rng(0).integers(1000, size=(20_000, 2)) / 10
    y = np.where(X[:, 0] > 99.2, 1e9, np.where(X[:, 1] < 20, 0, 0.3))
    found = Forest(max_features=None, n_estimators=20).fit(X, y).predict(X)
    assert r2_score(y, found) > 0.7
    assert_allclose(found[X[:, 0] < 90], y[X[:, 0] < 90], atol=0.3)
    assert found.min() >= 0


def test_a_classifier_is_refused_as_a_member():
    with pytest.raises(ValueError, match="must be a scikit-learn regressor"):
        Forest(fm.Baseline()).fit([[0], [1]], [0.5, 1.5])
