"""Numbers at the ends of float64, and rows far from all others."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastmine as fm

CLOSE_PAIRS = [
    (0, 1e-7),
    (16777216, 16777217),
    (1, np.nextafter(1, 2)),
    (1e9, 1e9 + 1),
    (1e308, 1.7e308),
    (0, 1e-300),
]


@pytest.mark.parametrize("pair", CLOSE_PAIRS, ids=str)
def test_any_two_values_are_told_apart(model, answers, pair):
    y = np.arange(20) % 2
    X = np.array(pair)[y, None]
    found = answers(model.fit(X, y), X)
    assert np.isfinite(found).all()
    assert (found[0] != found[1]).any()
    assert not hasattr(model, "predict") or model.score(X, y) > 0.95


@pytest.mark.parametrize("unit", [1e-300, 1e-6, 3e307])
def test_the_unit_changes_nothing(model, easy, answers, unit):
    X, y = easy
    expected = answers(model.fit(X, y), X)
    assert_allclose(answers(model.fit(X * unit, y), X * unit), expected, atol=0.02)


@pytest.mark.parametrize("unit", [1e-310, 1e-6, 1.7e308])
def test_the_unit_of_the_target_changes_nothing(regressor, easy, unit):
    X, y = easy
    expected = regressor.fit(X, y * 0.9).predict(X)
    assert_allclose(regressor.fit(X, y * 0.9 * unit).predict(X) / unit, expected, atol=0.02)


def test_a_constant_column_has_no_influence_and_a_tiny_one_all(predictor):
    X, y = np.c_[np.full(1000, 14.62), np.arange(1000) * 1e-12], np.arange(1000) // 500
    predictor.fit(X, y)
    assert_allclose(predictor.predict([[99, 200e-12], [-99, 800e-12]]), [0, 1], atol=0.1)


def test_a_row_far_from_all_others_gets_probabilities(roomy_classifier):
    y = np.arange(30) % 2
    X = np.random.default_rng(0).normal(size=(30, 200)) + y[:, None]
    far = np.array([[4.0], [-1e6], [1e100]]) * np.ones(200)
    assert_allclose(roomy_classifier.fit(X, y).predict_proba(far).sum(axis=1), 1, rtol=1e-6)


def test_a_column_may_span_all_of_float64(predictor):
    y = np.arange(20) % 2
    X = np.array([-1.7e308, 1.7e308])[y, None]
    assert predictor.fit(X, y).score(X, y) > 0.95


def test_subnormal_numbers_are_learnt_or_refused(model, easy, answers):
    X, y = easy
    beside = np.c_[X.a, np.outer(X.a, [1e-310] * 4)]
    assert np.isfinite(answers(model.fit(beside, y), beside)).all()
    X *= 1e-310
    if type(model).__name__.startswith(("IncNet", "FSM", "Committee")):
        with pytest.raises(fm.DataError, match="'a' varies too little"):
            model.fit(X, y)
    else:
        assert np.isfinite(answers(model.fit(X, y), X)).all()
        assert not hasattr(model, "predict") or model.score(X, y) > 0.95
