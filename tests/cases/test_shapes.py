"""Tables at the ends of every dimension."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier

import fastmine as fm


def assert_sound(model, found):
    assert np.isfinite(found).all()
    if is_classifier(model):
        assert found.shape[1] == len(model.classes_)
        assert found.min() >= 0
        assert_allclose(found.sum(axis=1), 1, rtol=1e-6)


@pytest.mark.parametrize("n_rows", [1, 2, 40], ids=["one row", "two rows", "one class"])
def test_the_only_label_is_always_the_answer(model, easy, answers, n_rows):
    X = easy[0]
    assert_sound(model, answers(model.fit(X[:n_rows], [7] * n_rows), X))
    if hasattr(model, "predict"):
        assert_allclose(model.predict(X), 7)


def test_one_column_is_enough(predictor, easy):
    X, y = easy
    assert predictor.fit(X[["a"]], y).score(X[["a"]], y) > 0.95


@pytest.mark.parametrize("value", [14.62, np.nan, "same"])
def test_a_table_without_variation_gives_the_commonest_class(model, easy, answers, value):
    X, y = easy[0].assign(a=value, b=value), (np.arange(40) % 4 > 0).astype(int)
    found = np.asarray(answers(model.fit(X, y), X))
    assert_array_equal(found, found[[0] * 40])
    if hasattr(model, "predict"):
        assert_sound(model, found)
        assert_array_equal(model.predict(X).round(), 1)


def test_a_column_without_values_has_no_say(model, easy, answers):
    X, y = easy
    expected = answers(model.fit(X.assign(empty=np.nan), y), X.assign(empty=np.nan))
    assert_array_equal(answers(model, X.assign(empty=np.arange(40))), expected)
    assert_array_equal(answers(model, X), expected)
    assert not hasattr(model, "predict") or model.score(X, y) > 0.9


def test_200_classes_of_two_rows(roomy_classifier):
    model, y = roomy_classifier, np.arange(400) // 2
    X = np.c_[y // 15, y % 15] + np.random.default_rng(0).random((400, 2)) / 100
    assert_sound(model.fit(X, y), model.predict_proba(X))
    # Two rows do not pay for a box, a probability, or the tests that part them from all the rest.
    needs_rows = {"rectangular", "probability"} & {
        vars(model).get(k) for k in ("membership", "objective")
    }
    if not isinstance(model, fm.KClassifier) and not needs_rows:
        assert model.score(X, y) > 0.5


def test_5000_columns_of_20_rows(roomy, answers):
    y = np.arange(20) % 2
    X, new = np.random.default_rng(0).normal(size=(2, 20, 5000)) + 8 * y[:, None]
    if isinstance(roomy, fm.FSMClassifier) and roomy.objective == "auto":
        roomy.set_params(target_accuracy=1.0)  # which spares most of its steps
    assert_sound(roomy, answers(roomy.fit(X, y), new))
    assert not hasattr(roomy, "predict") or roomy.score(new, y) > 0.8


def test_a_full_filter_refuses_5000_columns():
    X = np.random.default_rng(0).normal(size=(20, 5000))
    with pytest.raises(fm.DataError, match="limit is 8,000"):
        fm.IncNetClassifier(kalman="full").fit(X, np.arange(20) % 2)


def test_a_class_of_one_row_keeps_its_column(classifier):
    y = np.repeat(["a", "b", "c"], [10, 1, 10])
    X = np.repeat([0.0, 9, 18], [10, 1, 10])[:, None] + np.random.default_rng(0).random((21, 2))
    with pytest.warns(fm.DataWarning, match="class 'b' has"):
        found = fm.evaluate(classifier, X, y, cv=5)
    assert_array_equal(found.probabilities.argmax(axis=1)[y != "b"], np.repeat([0, 2], 10))
    assert_allclose(found.probabilities.sum(axis=1), 1, rtol=1e-6)


def test_rows_of_zero_weight_are_not_there(weighable, easy, answers):
    (X, y), weights = easy, np.arange(40) < 30
    weighable.fit(X, np.where(weights, y, 1 - y), sample_weight=weights)
    assert_array_equal(answers(weighable, X), answers(clone(weighable).fit(X[:30], y[:30]), X))
    assert_allclose(weighable.fit(X, y, sample_weight=y).predict(X), 1)
    with pytest.raises(fm.DataError, match="every row has a weight of zero"):
        weighable.fit(X, y, sample_weight=np.zeros(40))
