"""Permutation importance."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

import fastmine as fm
from fastmine.data.labels import encode_labels
from fastmine.data.target import Amounts
from fastmine.evaluation.importance import measure


def normal(n_rows, n_columns, seed=0):
    return np.random.default_rng(seed).normal(size=(n_rows, n_columns))


@pytest.mark.parametrize("model", [LinearRegression(), fm.BaselineRegressor()])
def test_the_rise_is_that_of_the_rmse(model):
    X, noise = normal(6000, 3), normal(6000, 1, 1)[:, 0]
    y = X @ [1, 0, 3] + noise
    found = fm.importance(model.fit(X[:3000], y[:3000]), X[3000:], y[3000:], details=True)
    assert found.index.tolist() == ["x2", "x0", "x1"]
    assert_allclose(found.importance, [19**0.5 - 1, 3**0.5 - 1, 0], rtol=0.05, atol=0.01)
    assert found.matters.tolist() == [True, True, False]


def test_the_errors_are_the_spread_over_new_samples():
    model = LinearRegression().fit(np.eye(2), [1, 0])
    runs = []
    for seed in range(60):
        X = normal(400, 3, seed)
        y = model.predict(X[:, :2]) + X[:, 2]
        runs.append(fm.importance(model, X[:, :2], y, details=True, random_state=seed).loc["x0"])
    runs = pd.DataFrame(runs)
    assert runs.error.mean() == pytest.approx(runs.importance.std(), rel=0.3)


@pytest.mark.parametrize("make", [fm.BoostedTreesClassifier, fm.BootstrapCommittee])
@pytest.mark.parametrize("seed", range(4))
def test_shuffled_copies_do_not_matter(make, seed):
    X, generator = normal(3000, 4, seed), np.random.default_rng(seed)
    y = X @ [2, 1, 0.7, 0] + generator.logistic(size=len(X)) > 2
    X = np.hstack([X, generator.permuted(X, axis=0)])
    found = fm.importance(make().fit(X[:1500], y[:1500]), X[1500:], y[1500:], details=True)
    assert {"x0", "x1"} <= set(found.index[found.matters]) <= {"x0", "x1", "x2"}


def test_a_date_is_shuffled_with_its_cycles():
    days = pd.Series(pd.date_range("2020-01-01", periods=1000)).sample(frac=1, random_state=0)
    X, y = pd.DataFrame({"noise": normal(1000, 1)[:, 0], "day": days}), days.dt.day_of_week > 4
    tree = fm.SSVTreeClassifier().fit(X[:500], y[:500])
    found = fm.importance(tree, X[500:], y[500:])
    assert found.index.tolist() == ["day", "noise"]
    assert found["day"] > 1 > found["noise"] == 0


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_pipeline_gets_the_table_in_its_own_container(container):
    columns = {"size": normal(300, 1)[:, 0], "colour": ["red", "green", "blue"] * 100}
    y = np.array(columns["colour"]) == "red"

    class Model(LogisticRegression):
        def predict_proba(self, X):
            assert type(X) is type(container(columns))
            return pipeline.predict_proba(
                pd.DataFrame({name: np.array(X[name]) for name in columns})
            )

    coder = make_column_transformer((OneHotEncoder(), ["colour"]), remainder="passthrough")
    pipeline = make_pipeline(coder, LogisticRegression()).fit(pd.DataFrame(columns), y)
    found = fm.importance(Model().fit([[0], [1]], [False, True]), container(columns), y)
    assert found["colour"] > 1 > 0.01 > found["size"]


def test_a_model_without_probabilities_is_judged_by_its_errors():
    X = normal(2000, 2)
    y = encode_labels(X[:, 1] > 0, len(X))
    found = measure(LinearSVC().fit(X, y.given), X, y, None, 0)
    assert found.title == "error rate"
    assert_allclose(found.rises, [0, 0.5], atol=0.02)


def test_a_perfect_model_has_finite_shares():
    X = np.tile([[0.0, 1], [1, 1]], (50, 1))
    found = measure(fm.SSVTreeRegressor().fit(X, X[:, 0]), X, Amounts(X[:, 0]), None, 0)
    assert np.isfinite(found.shares()).all()
    assert found.matters.tolist() == [True, False]


def test_weights_choose_the_rows_that_count():
    X = normal(4000, 3)
    first = X[:, 2] > 0
    y = np.where(first, X[:, 0], X[:, 1])
    model = fm.BoostedTreesRegressor().fit(X, y)
    for weights in (first, np.where(first, 1.5, 0.001)):
        found = fm.importance(model, X, y, sample_weight=weights)
        assert found["x0"] > 1 > 0.1 > max(found["x1"], found["x2"])


def test_a_small_sample_keeps_a_rare_class():
    X = normal(40_000, 2)
    y = encode_labels(X[:, 0] > 3, len(X))
    found = measure(fm.Baseline().fit(X, y), X, y, None, 0, work=1e6)
    assert found.matters.tolist() == [True, False]


def test_a_wide_table_is_screened():
    X = normal(400, 3000)
    model = LinearRegression().fit(X[:2], [0, 1])
    model.coef_ = np.full(3000, 0.002)
    model.coef_[[7, 1500, 2999]] = 1
    found = measure(model, X, Amounts(model.predict(X) + normal(400, 1, 1)[:, 0]), None, 0)
    assert np.flatnonzero(found.matters).tolist() == [7, 1500, 2999]
    assert np.count_nonzero(found.rises) < 100


def test_bad_input_is_refused():
    X, y = normal(50, 2), np.arange(50) % 2
    with pytest.raises(NotFittedError):
        fm.importance(fm.Baseline(), X, y)
    model = fm.Baseline().fit(X, y)
    with pytest.raises(fm.DataError, match="classes are"):
        fm.importance(model, X, y + 1)
    with pytest.raises(fm.DataError, match="at least 2 rows"):
        fm.importance(model, X[:1], y[:1])
    with pytest.raises(ValueError, match="n_repeats"):
        fm.importance(model, X, y, n_repeats=0)
    with pytest.raises(TypeError, match="classifier or regressor"):
        fm.importance(fm.Scaler().fit(X), X, y)
