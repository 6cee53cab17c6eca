"""Weights, groups and times in IncNet, FSM and the neighbours."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.base import clone
from sklearn.metrics import log_loss

import fastmine as fm
from fastmine.data.schema import learn_schema
from fastmine.models.common.resampling import resample

pytestmark = pytest.mark.filterwarnings("ignore:.*contains training rows")
CRISP = fm.FSMClassifier(membership="rectangular", objective="errors")
RISKS = fm.FSMClassifier(membership="rectangular", objective="probability")
CLASSIFIERS = [fm.FSMClassifier(), CRISP, RISKS, fm.IncNetClassifier(), fm.WeightedKNNClassifier()]
REGRESSORS = [fm.IncNetRegressor(), fm.WeightedKNNRegressor()]


@pytest.fixture
def rng():
    return np.random.default_rng(11)


def noisy(rng, n):
    X = rng.normal(size=(n, 4))
    return X, rng.random(n) < expit(2 * X[:, 0])


def test_a_row_is_drawn_as_often_as_its_weight_says(rng):
    weights = rng.lognormal(size=200)
    counts = np.bincount(resample(np.arange(200), weights, rng, 3), minlength=200)
    assert np.abs(counts - 3 * weights / weights.mean()).max() < 1


@pytest.mark.parametrize("model", CLASSIFIERS, ids=repr)
def test_a_frequency_table_learns_like_its_rows(model, rng):
    rows = pd.DataFrame({n: rng.choice(list("abc"), 3000) for n in ("p", "q", "r")})
    rows["y"] = rng.random(3000) < 0.15 + 0.6 * ((rows.p == "a") | (rows.q == "b"))
    cells = rows.value_counts().sort_index().reset_index()
    X, y = rows.drop(columns="y"), rows.y
    counted = clone(model).fit(cells[X.columns], cells.y, cells["count"])
    losses = [log_loss(y, m.predict_proba(X)) for m in (counted, clone(model).fit(X, y))]
    assert losses[0] == pytest.approx(losses[1], abs=0.02)


@pytest.mark.parametrize("model", CLASSIFIERS, ids=repr)
def test_survey_weights_do_not_overfit(model, rng):
    (X, y), weights = noisy(rng, 4000), rng.integers(500, 6000, 1000)
    models = [clone(model).fit(X[:1000], y[:1000], w) for w in (weights, None)]
    losses = [log_loss(y[1000:], m.predict_proba(X[1000:]).clip(0.01, 0.99)) for m in models]
    assert losses[0] < losses[1] + 0.03


@pytest.mark.parametrize("n_rows", [1500, 12_000])
@pytest.mark.parametrize("model", CLASSIFIERS, ids=repr)
def test_weights_undo_a_sample_by_class(model, n_rows, rng):
    X = rng.normal(size=(5 * n_rows, 3))
    y = rng.random(len(X)) < expit(1.5 * X[:, 0] - 3)
    kept = y | (rng.random(len(X)) < 0.12)
    model = clone(model).fit(X[kept], y[kept], np.where(y[kept], 1, 1 / 0.12))
    assert model.predict_proba(X[:5000])[:, 1].mean() == pytest.approx(y.mean(), rel=0.25)


@pytest.mark.parametrize("model", CLASSIFIERS + REGRESSORS, ids=repr)
def test_heavy_rows_decide(model, rng, tmp_path):
    X, heavy = rng.normal(size=(1200, 2)), rng.random(1200) < 0.35
    model = clone(model).fit(X, ((X[:, 0] > 0) == heavy).astype(int), np.where(heavy, 30.5, 1))
    new = rng.normal(size=(500, 2))
    assert np.mean((model.predict(new) > 0.5) == (new[:, 0] > 0)) > 0.93
    fm.save(model, tmp_path / "m.fastmine")
    assert_array_equal(fm.load(tmp_path / "m.fastmine").predict(new), model.predict(new))


def test_neighbours_are_named_by_the_given_rows(rng):
    (X, y), weights = noisy(rng, 200), np.tile([0, 1.5, 2.2, 0], 50)
    model, kept = fm.WeightedKNNClassifier(3, p=2).fit(X, y, weights), np.flatnonzero(weights)
    assert_array_equal(model.kneighbors(X[kept], 1)[1][:, 0], kept)
    assert_array_equal(model.kneighbors(None, 2)[1], model.kneighbors(X[kept], 3)[1][:, 1:])
    nearest = model.kneighbors(X)[1]
    shares = (weights * y)[nearest].sum(axis=1) / weights[nearest].sum(axis=1)
    assert_allclose(model.predict_proba(X)[:, 1], shares, rtol=1e-6)
    assert all(case["outcome"] == y[case["row"]] for case in fm.explain(model, X, 5).cases)


def patients(rng):
    centres = rng.normal(size=(150, 4))
    X = centres.repeat(10, axis=0) + rng.normal(0, 0.02, (1500, 4))
    return X, (centres[:, 0] + rng.normal(size=150) > 0).repeat(10), np.arange(150).repeat(10)


def test_a_group_does_not_vouch_for_its_own_rows(rng, tmp_path):
    X, y, groups = patients(rng)
    assert fm.WeightedKNNClassifier().fit(X, y).loo_score_ > 0.98
    model = fm.WeightedKNNClassifier().fit(X, y, groups=groups)
    assert model.n_neighbors_ > 10
    assert model.loo_score_ < 0.85
    fm.save(model, tmp_path / "m.fastmine")
    assert fm.load(tmp_path / "m.fastmine").loo_score_ == model.loo_score_
    assert fm.WeightedKNNClassifier().fit(X, y, groups=0 * groups).loo_score_ > 0.98


@pytest.mark.parametrize("by", ["groups", "times"])
@pytest.mark.parametrize("model", CLASSIFIERS, ids=repr)
def test_groups_and_times_keep_a_model_from_learning_by_heart(model, by, rng):
    (X, y, groups), (new, truth, _) = patients(rng), patients(rng)
    table = replace(learn_schema(X), **{by: groups if by == "groups" else groups.astype(float)})
    careful, careless = clone(model).fit(table, y), clone(model).fit(X, y)
    losses = [log_loss(truth, m.predict_proba(new).clip(0.01, 0.99)) for m in (careful, careless)]
    assert losses[0] < losses[1] - 0.1


@pytest.mark.parametrize("size", [50, 1000])
def test_weights_keep_their_unit_through_a_stream(size, rng, tmp_path):
    model = fm.IncNetClassifier()
    for i in range(6000 // size):
        X, light = rng.normal(size=(size, 2)), i % 2
        weights = np.full(size, 40.0 if light else 2500.0) * (np.arange(size) % 9 > 0)
        model.partial_fit(X, (X[:, 0] > 0) ^ (bool(light) | (weights == 0)), sample_weight=weights)
        if i == 2:
            fm.save(model, tmp_path / "m.fastmine")
            model = fm.load(tmp_path / "m.fastmine")
    before = model.predict_proba(X)
    assert model.score(X, X[:, 0] > 0) > 0.9
    assert_array_equal(
        model.partial_fit(X, X[:, 1] > 0, None, np.zeros(size)).predict_proba(X), before
    )
