"""Contributions: what is particular to each kind of model, and the public function."""

from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logit
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.svm import LinearSVC

import fastmine as fm
from fastmine.evaluation.contributions import attribute

X = np.random.default_rng(0).normal(size=(300, 3))
Y = X[:, 0] + 2 * X[:, 0] * X[:, 1] + X[:, 2] / 2


def interventional(predict, row, background):
    """Shapley values by their definition, with absent columns taken from the background."""
    found, orders = np.zeros(len(row)), list(permutations(range(len(row))))
    for order in orders:
        rows = background.copy()
        for j in order:
            before = predict(rows).mean()
            rows[:, j] = row[j]
            found[j] += (predict(rows).mean() - before) / len(orders)
    return [*found, predict(background).mean()]


@pytest.mark.parametrize("model", [fm.AdditiveRegressor(2), fm.BaselineRegressor()])
def test_additive_and_linear_models_are_exact(model):
    rows = np.c_[X[:, :2], X[:, 2] > 0]
    model.set_params(categorical_features=[2]).fit(rows, Y)
    expected = [interventional(model.predict, row, rows) for row in rows[:3]]
    assert_allclose(fm.contributions(model, rows[:3]), expected, atol=1e-2)


@pytest.mark.parametrize("model", [fm.Baseline(), fm.AdditiveClassifier(), fm.Baseline("constant")])
def test_many_levels_go_back_to_their_column(model):
    shops = np.arange(6000) % 300
    frame = pd.DataFrame({"noise": np.tile(X[:, 0], 20)[::-1] + np.arange(6000) / 99})
    frame["shop"] = [f"s{each}" for each in shops]
    found = fm.contributions(model.fit(frame, shops % 4 == 0), frame[:50])
    assert_allclose(found.sum(axis=1), logit(model.predict_proba(frame[:50])[:, 1]), atol=1e-6)
    assert found.shop.abs().sum() >= 10 * found.noise.abs().sum()


def test_sampling_is_exact_for_pairs():
    model = make_pipeline(PolynomialFeatures(), LinearRegression()).fit(X, Y)
    expected = [interventional(model.predict, row, X[:40]) for row in X[100:103]]
    assert_allclose(fm.contributions(model, X[100:103], background=X[:40]), expected, atol=1e-9)


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame])
def test_a_foreign_model_needs_a_background(container):
    frame = container(dict(zip("abc", X.T, strict=True)))
    model = LinearRegression().fit(frame, Y)
    with pytest.warns(fm.DataWarning, match="those of X are taken"):
        found = fm.contributions(model, frame[:20])
    assert_allclose(found[["a", "b", "c"]], (X[:20] - X[:20].mean(axis=0)) * model.coef_)
    with pytest.raises(fm.DataError, match="as background"):
        fm.contributions(model, frame[:1])
    with pytest.raises(fm.DataError, match="same columns"):
        fm.contributions(model, frame[:1], background=frame[["b", "a", "c"]])
    with pytest.raises(fm.DataError, match="no rows"):
        fm.contributions(model, frame[:1], background=frame[:0])


def test_a_model_without_probabilities_has_those_of_its_decision():
    model = LinearSVC().fit(X, X[:, 0] > 0)
    found = fm.contributions(model, X[:9], background=X)
    assert_allclose(found.sum(axis=1), model.predict(X[:9]), atol=1e-12)


def test_the_default_background_follows_skewed_columns():
    skewed = np.exp(X)
    model = fm.WeightedKNNRegressor().fit(skewed, X[:, 0])
    found = fm.contributions(model, skewed)
    assert abs(found.base[0] - X[:, 0].mean()) < 0.1
    assert np.corrcoef(found.x0, X[:, 0])[0, 1] > 0.95


def test_counts_add_up_in_their_own_units():
    model = fm.BoostedTreesRegressor(30, loss="poisson").fit(X, np.exp(X[:, 0]))
    found = fm.contributions(model, X)
    assert_allclose(found.sum(axis=1), model.predict(X))
    assert_array_equal(found.x0[abs(X[:, 0]) > 0.5] > 0, X[abs(X[:, 0]) > 0.5, 0] > 0)


@pytest.mark.parametrize("voting", ["soft", "majority"])
def test_a_forest_with_mixed_leaves(voting):
    rows, labels = X.round(), np.digitize(Y, [-1, 1])
    model = fm.BootstrapCommittee(voting=voting).fit(rows, labels)
    found = fm.contributions(model, rows, 2)
    assert_allclose(found.sum(axis=1), model.predict_proba(rows)[:, 2], atol=1e-12)
    assert_allclose(found.base, np.mean(labels == 2), atol=0.01)


@pytest.mark.parametrize("make", [fm.SSVTreeRegressor, fm.BoostedTreesRegressor])
def test_the_base_is_the_mean_prediction_in_training(make):
    weights = np.where(X[:, 0] > 0, 3.5, 1)
    model = make().fit(X, Y, weights)
    mean = np.average(model.predict(X), weights=weights)
    assert_allclose(fm.contributions(model, X).base, mean, atol=1e-5)


@pytest.mark.parametrize("make", [fm.BoostedTreesClassifier, fm.IncNetClassifier])
@pytest.mark.parametrize("cuts", [[0], [-1, 1]])
def test_each_row_may_have_its_own_class(make, cuts):
    model = make().fit(X, np.digitize(Y, cuts))
    classes = np.arange(12) % (len(cuts) + 1)
    found = attribute(model, model.schema_.encode(X[:12]), classes)
    expected = [fm.contributions(model, X[[i]], own).iloc[0] for i, own in enumerate(classes)]
    assert_allclose(np.c_[found.values, found.base], expected, atol=1e-6)


@pytest.mark.parametrize(
    "make", [fm.BootstrapCommitteeRegressor, fm.BoostedTreesRegressor, fm.IncNetRegressor]
)
def test_a_file_keeps_covers_and_quantiles(make, tmp_path):
    fm.save(model := make().fit(X, Y), tmp_path / "model.fastmine")
    loaded = fm.load(tmp_path / "model.fastmine")
    assert_array_equal(fm.contributions(loaded, X[:5]), fm.contributions(model, X[:5]))


@pytest.mark.parametrize("name", ["tree", "forest", "fsm", "knn", "committee"])
def test_the_first_format_has_contributions(name):
    model = fm.load(Path(__file__).parent / "saved" / "format1" / f"{name}.fastmine")
    rows = pd.DataFrame(X[:4], columns=["size", "depth", "gappy"])
    rows = rows.assign(colour="red", day=pd.Timestamp("2020-03-01"))
    found = fm.contributions(model, rows, "high")
    assert_allclose(found.sum(axis=1), model.predict_proba(rows)[:, 0], atol=1e-6)
    assert found.colour.any()


def test_a_column_that_is_called_base():
    frame = pd.DataFrame(X, columns=["base", "base (column)", "c"])
    found = fm.contributions(fm.BaselineRegressor().fit(frame, Y), frame)
    assert found.columns.tolist() == ["base (column)'", "base (column)", "c", "base"]
    assert found.base.nunique() == 1


def test_bad_input_is_refused():
    with pytest.raises(NotFittedError):
        fm.contributions(fm.Baseline(), X)
    with pytest.raises(TypeError, match="classifier or regressor"):
        fm.contributions(fm.Scaler().fit(X), X)
    with pytest.raises(fm.DataError, match="label names 7, but the classes are"):
        fm.contributions(fm.Baseline().fit(X, Y > 0), X, 7)
    with pytest.raises(ValueError, match="predicts numbers"):
        fm.contributions(fm.BaselineRegressor().fit(X, Y), X, 1)
    with pytest.raises(ValueError, match="take no background"):
        fm.contributions(fm.BaselineRegressor().fit(X, Y), X, background=X)
