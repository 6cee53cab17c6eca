"""Names, levels and holes, and the containers that they come in."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import fastmine as fm


def test_columns_are_found_by_name(model, easy, answers):
    X, y = easy
    expected = answers(model.fit(X, y), X)
    renamed = X.rename(columns={"a": " A", "b": "B "})
    for same in (X[["b", "a"]], X.assign(id="row")[["id", "a", "b"]], renamed):
        assert_array_equal(answers(model, same), expected)
    with pytest.raises(fm.DataError, match="lacks the column 'b'"):
        answers(model, X[["a"]])


def test_levels_are_found_whatever_their_case_and_spaces(model, easy, answers):
    y = easy[1]
    X = pd.DataFrame({"colour": np.where(y, "red", "blue")})
    shouted = pd.DataFrame({"colour": np.where(y, " RED", "Blue ")})
    assert_array_equal(answers(model.fit(X, y), shouted), answers(model, X))


def test_a_new_level_gets_one_warning_and_a_first_hole_none(model, easy, answers):
    X, y = easy
    X["colour"] = np.where(y, "red", "blue")
    new = X[:5].assign(colour=["pink", "pink", None, "red", "blue"], a=[0, 4, 0, np.nan, 0])
    model.fit(X, y)
    if isinstance(model, fm.Scaler):  # which passes both on
        assert model.transform(new).isna().equals(new.isna())
        return
    with pytest.warns(fm.DataWarning, match="'colour' .* in 2 of 5 rows: 'pink'") as caught:
        assert np.isfinite(answers(model, new)).all()
    assert len(caught) == 1


@pytest.mark.parametrize("present", [0, "p"])
def test_a_hole_can_be_the_signal(predictor, easy, present):
    if hasattr(predictor, "kneighbors"):
        pytest.skip("to neighbours a hole is a typical value, and not a kind of its own")
    y = easy[1]
    X = pd.DataFrame({"x": [None if label else present for label in y]})
    assert_array_equal(predictor.fit(X, y).predict(X).round(), y)


def test_an_identifier_is_named_once_and_not_needed_again(model, easy, answers):
    X, y = easy
    named = X.assign(id=[f"row {i}" for i in X.index])
    with pytest.warns(fm.DataWarning, match="'id' is ignored") as caught:
        model.fit(named, y)
    assert len(caught) == 1
    assert_array_equal(answers(model, X), answers(model, named))


def test_each_of_300_levels_counts_or_the_user_is_told(roomy_classifier, recwarn):
    level = np.arange(900) % 300
    X, y = pd.DataFrame({"town": level.astype(str)}), level % 2
    score = roomy_classifier.fit(X, y).score(X, y)
    told = any("'town' has 300 levels" in str(each.message) for each in recwarn)
    assert score > (0.9 if told else 0.99)


@pytest.mark.parametrize("labels", [["<50K", "<script>"], [2, 7], [False, True]], ids=str)
def test_labels_come_back_as_given(classifier, easy, labels):
    X, y = easy[0], [labels[code] for code in easy[1]]
    found = classifier.fit(X, y).predict(X).tolist()
    assert found == y
    assert set(map(type, found)) == set(map(type, labels))


def test_bad_tables_are_refused_with_the_column_and_the_cause(model, easy, answers):
    X, y = easy
    infinite = X.assign(b=np.where(X.index == 3, np.inf, X.b))
    with pytest.raises(fm.DataError, match="'b' holds infinity, first at row index 3"):
        model.fit(infinite, y)
    with pytest.raises(fm.DataError, match="no rows"):
        model.fit(X[:0], y[:0])
    model.fit(X, y)
    with pytest.raises(fm.DataError, match="'b' holds infinity, first at row index 3"):
        answers(model, infinite)
    with pytest.raises(fm.DataError, match="'a' should hold numbers, but holds 'high'"):
        answers(model, X.assign(a="high"))
    assert len(answers(model, X[:0])) == 0


def test_a_missing_label_is_refused_with_its_row(predictor, easy):
    X, y = easy
    with pytest.raises(fm.DataError, match=r"'kind' is missing .* row index 3"):
        predictor.fit(X, pd.Series(y, name="kind").mask(X.index == 3))


LAYOUTS = [
    np.asfortranarray,
    np.float32,
    np.int8,
    np.bool,
    lambda X: X[::-1].repeat(2, axis=1)[::-1, ::2],
    lambda X: X.astype(">f8"),
]


def test_any_array_gives_the_result_of_its_values(model, answers):
    X = np.random.default_rng(0).integers(2, size=(30, 6)).astype(float)
    y = (X[:, 0] + X[:, 1] > 1).astype(int)
    expected = answers(model.fit(X.copy(), y), X.copy())
    for convert in LAYOUTS:
        given = convert(X)
        given.flags.writeable = False
        assert_array_equal(answers(model.fit(given, y), given), expected)
        assert_array_equal(given, X)
