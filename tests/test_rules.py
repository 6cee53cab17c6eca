import sqlite3
from contextlib import closing
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastmine import DataError, Rule, RuleSet, SSVTreeClassifier
from fastmine.rules.fuzzy import About

AWKWARD = [
    "OD280/D315",
    "a=b",
    "it's",
    "<50K",
    "<script>",
    'a"b',
    "if",
    "1",
    "x y",
    "é\n",
    "#",
    "\\",
]
text = st.sampled_from(AWKWARD) | st.text(
    st.characters(exclude_categories=["Cs"], exclude_characters="\0"), min_size=1, max_size=4
).filter(str.strip)


def sql_answers(rules, X, as_text):
    """From SQLite, with the values in their own types or as a CSV import would leave them."""
    cells = X.astype(object).map(lambda v: str(v) if isinstance(v, pd.Timestamp) else v)
    cells = cells.where(X.notna(), "" if as_text else None).to_numpy().tolist()
    names = ", ".join('"' + name.replace('"', '""') + '"' for name in X)
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE t ({names})")
        rows = [list(map(str, row)) for row in cells] if as_text else cells
        database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * X.shape[1])})", rows)
        return [answer for (answer,) in database.execute(f"SELECT {rules.to_sql()} FROM t")]


@st.composite
def tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    names = draw(st.lists(text, min_size=6, max_size=6, unique_by=lambda t: t.strip().casefold()))
    levels = [*draw(st.lists(text, min_size=3, max_size=6, unique=True)), "Red", "red", "new"]
    n = 240
    columns = [
        rng.normal(size=n).round(3),
        rng.normal(size=n).round(2) * 100,
        rng.integers(5, size=n),
        np.r_[rng.choice(np.array(levels[:-1], object), n // 2), rng.choice(levels[-3:], n // 2)],
        rng.random(n) < 0.3,
        np.datetime64("2020-01-01") + rng.integers(10**6, size=n) * np.timedelta64(1, "s"),
    ]
    X = pd.DataFrame(dict(zip(names, columns, strict=True)))
    holes = rng.random(X.shape) < 0.2
    holes[: n // 2, draw(st.lists(st.integers(0, 5)))] = False
    labels = draw(st.sampled_from([[2, 7], AWKWARD[2:5], ["1", "true"]]))
    codes = (columns[0] > columns[1] / 100) + (rng.random(n) < 0.3)
    return X.mask(holes), np.array(labels)[np.where(rng.random(n) < 0.2, -1, codes * 1)][: n // 2]


@pytest.mark.filterwarnings("ignore::fastmine.DataWarning")
@given(table=tables(), simplify=st.booleans(), splits=st.sampled_from(["axis", "oblique"]))
def test_rules_text_and_sql_are_the_model(table, simplify, splits):
    X, y = table
    model = SSVTreeClassifier(
        pruning=None, simplify=simplify, splits=splits, categorical_features=[2]
    )
    rules = model.fit(X[: len(y)], y).rules_
    parsed = RuleSet.parse(str(rules))
    assert parsed == rules
    assert str(parsed) == str(rules)
    expected = model.predict(X).tolist()
    assert rules.predict(X).tolist() == parsed.predict(X).tolist() == expected
    assert sql_answers(rules, X, False) == sql_answers(parsed, X, True) == expected
    fired = rules.apply(X[: len(y)])
    for i, rule in enumerate(rules):
        assert (rule.covered, rule.correct) == (sum(fired == i), sum(y[fired == i] == rule.label))
        assert len({condition.column for condition in rule.conditions}) == len(rule.conditions)


def test_a_row_on_a_threshold_goes_the_same_way_everywhere():
    model = SSVTreeClassifier(pruning=None).fit(pd.DataFrame({"x": [0.001, 0.002]}), ["a", "b"])
    X = pd.DataFrame({"x": [0.0015, 0.00150000000001]})
    assert "x <= 0.0015 then a" in str(model.rules_)
    assert model.predict(X).tolist() == sql_answers(model.rules_, X, True) == ["a", "b"]


def test_quality():
    assert Rule((), "a", 222, 220).quality == pytest.approx(0.9865, abs=1e-4)
    assert Rule((), "a", 2, 2).quality == pytest.approx(0.667, abs=1e-3)


def test_rules_written_by_hand():
    rules = RuleSet.parse("""
        # The first that holds decides.
        IF age>=18 and age < 65 and job not in {none, "part time"} THEN worker
        if (age < 18 or missing) then child
        if 2 * age - years > 100 and since >= 2020-01-01 then late
        else other
    """)
    X = pd.DataFrame({
        "age": [18, 65, None, 30, 70],
        "job": ["cook", "cook", "cook", "Part Time", None],
        "years": [0, 40, 0, 0, 1],
        "since": pd.to_datetime(["2020-01-01"] * 5),
    })  # fmt: skip
    expected = ["worker", "other", "child", "other", "late"]
    assert rules.predict(X).tolist() == sql_answers(rules, X, False) == expected
    assert (len(rules), rules.n_premises) == (4, 5)


def test_a_row_that_no_rule_covers_is_an_error():
    with pytest.raises(DataError, match="no rule covers row index 1"):
        RuleSet.parse("if x0 > 1 then a").predict([[2], [0]])


def test_the_tree_prints_indented():
    X = pd.DataFrame({"n": [1, 2, 3, 3], "s": ["u", "u", "u", "v"]})
    tree = SSVTreeClassifier(pruning=None).fit(X, list("aabc")).tree_
    assert str(tree).splitlines()[1:] == [
        "n <= 2.5: a   (2/2, 0.667)",
        "n > 2.5",
        "|  s = u: b   (1/1, 0.500)",
        "|  s != u: c   (1/1, 0.500)",
        "where missing take n = 2, s = u",
    ]


@pytest.mark.filterwarnings("ignore::fastmine.DataWarning")
@pytest.mark.parametrize(
    ("values", "written"),
    [
        (["Red", "red", "blue"], ["Red", "red", " BLUE "]),
        ([1.0, np.nan, 3.0], ["1", "NaN", "3.0"]),
        ([True, None, False], ["1", "", "FALSE"]),
        (pd.Categorical([2**53, 2**53 + 1, 2**60]), [str(n) for n in (2**53, 2**53 + 1, 2**60)]),
        (pd.Categorical([-np.inf, np.inf, 1.5]), ["-inf", "inf", "1.5"]),
        (pd.Categorical([1, 2, 3]), ["1.0", "02", "3"]),
        (pd.Categorical(map(Decimal, ["1.5", "2", "3"])), ["1.50", "2", "3"]),
        (pd.Categorical(pd.date_range("2020", periods=3)), [f"2020-01-0{d}" for d in "123"]),
    ],
)
def test_values_written_otherwise_mean_the_same_everywhere(values, written):
    model = SSVTreeClassifier(pruning=None).fit(pd.DataFrame({"x": values}), list("abc"))
    X = pd.DataFrame({"x": written})
    assert model.predict(X).tolist() == sql_answers(model.rules_, X, True) == list("abc")
    assert RuleSet.parse(str(model.rules_)).predict(X).tolist() == list("abc")


def test_rules_need_only_the_columns_that_they_test(wine):
    X, y = wine
    model = SSVTreeClassifier().fit(X, y)
    assert (model.rules_.predict(X[model.rules_.columns]) == model.predict(X)).all()


def test_sql_names_only_the_twins_that_a_rule_tests():
    twins = ", ".join(f"v{i}, V{i}" for i in range(100))
    rules = RuleSet.parse(f"if c = v7 then a\nelse b\nalso known c in {{{twins}}}")
    X = pd.DataFrame({"c": ["v7", "V7", "v8"]})
    assert "v8" not in rules.to_sql()
    assert sql_answers(rules, X, True) == rules.predict(X).tolist() == list("abb")


def test_a_column_of_numbers_and_text_is_compared_as_text():
    X = pd.DataFrame({"x": [0, "u", "v"]})
    model = SSVTreeClassifier(pruning=None, categorical_features=["x"]).fit(X, list("abc"))
    assert sql_answers(model.rules_, X, True) == list("abc")


@pytest.mark.parametrize(
    ("test", "expected"),
    [("c in {}", "bb"), ("c not in {}", "ab"), ("(c in {} or missing)", "ba")],
)
def test_an_empty_set_holds_no_level(test, expected):
    rules, X = RuleSet.parse(f"if {test} then a\nelse b"), pd.DataFrame({"c": ["u", None]})
    assert rules.predict(X).tolist() == sql_answers(rules, X, False) == list(expected)


def test_a_fuzzy_condition_prints_at_the_end_of_the_floats():
    assert str(About("x", 1.7e308, np.inf)) == "x about 1.7e+308 +- inf"
    assert str(About("x", 1.79e308, 1.5e308)) == "x about 1.79e+308 +- 1.5e+308"
