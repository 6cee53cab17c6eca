"""Which columns of a wide table IncNet and FSM are built on."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats.contingency import crosstab

import fastmine as fm
from fastmine.data.preprocessing.relevance import relevance
from fastmine.data.schema import learn_schema

MODELS = [fm.IncNetClassifier, fm.IncNetRegressor, fm.FSMClassifier]


def table(shifts):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=1200)
    return rng.normal(size=(1200, 1500)) + y[:, None] * shifts, y


def test_relevance_is_the_gini_gain_beyond_chance_which_scores_as_a_standard_normal():
    rng = np.random.default_rng(0)
    X, y = rng.integers(4, size=(300, 2000)), rng.choice(3, 300, p=[0.7, 0.2, 0.1])
    X[:, 0], X[:, 1] = np.where(rng.random(300) < 0.5, y, X[:, 0]), 7
    gains, scores = relevance(learn_schema(X, range(2000)), y)
    counts, prior = crosstab(X[:, 0], y).count, np.square(np.bincount(y) / 300).sum()
    purity = (counts**2 / counts.sum(axis=1, keepdims=True)).sum() / 300
    assert_allclose(gains[:2], [(purity - prior) / (1 - prior) - 3 / 300, 0])
    assert_allclose([scores[1], scores[2:].mean(), scores[2:].std()], [0, 0, 1], atol=0.1)


@pytest.mark.parametrize("model", MODELS)
def test_a_few_telling_columns_are_found_among_noise(model, tmp_path):
    X, y = table(1.5 * (np.arange(1500) % 400 == 399))
    fitted = model().fit(X[:400], y[:400])
    assert {399, 799, 1199} < set(fitted.coder_.numbers) < set(range(1500))
    assert np.mean(fitted.predict(X[400:]).round() == y[400:]) > 0.8
    fm.save(fitted, tmp_path / "model")
    assert_allclose(fm.load(tmp_path / "model").predict(X), fitted.predict(X))


@pytest.mark.parametrize("model", MODELS)
def test_columns_that_each_say_a_little_all_stay(model):
    X, y = table(0.1)
    assert len(model().fit(X[:400], y[:400]).coder_.numbers) == 1500


@pytest.mark.parametrize(("n_rows", "n_columns", "shift"), [(1100, 300, 2), (400, 1500, 0)])
def test_no_column_goes_where_rows_are_many_or_none_stands_out(n_rows, n_columns, shift):
    X, _ = table(0)
    X, y = X[:n_rows, :n_columns], X[:n_rows, 1] * X[:n_rows, 2] > 0
    X[:, 0] += shift * y
    assert len(fm.IncNetClassifier(max_units=2).fit(X, y).coder_.numbers) == n_columns
