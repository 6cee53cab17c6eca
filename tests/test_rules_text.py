"""Any text is refused with a `DataError`, or gives rules that print, save and predict alike."""

import os
import random
from contextlib import suppress
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

import fastmine as fm
from fastmine import DataError, RuleSet
from fastmine.rules import parser

N_TRIALS = int(os.environ.get("FASTMINE_MUTATIONS", 20))
X = pd.DataFrame(
    {
        "x": [0, 1, 2.5, None] * 5,
        "y": np.arange(20.0),
        "c": ["a", "b", "A", None, "b"] * 4,
        "d": pd.date_range("2019-12-25", periods=20),
    }
)
WORDS = {
    "NUMBER": "0 1 -1 2.5 .5 -0.0 1e-320 1e308 9007199254740993 -1.7976931348623157e308",
    "DATE": "2020-01-01 2020-01-02T03:04:05.678901 0001-01-01 9999-12-31T23:59:59.999999 "
    "0000-01-01 1970-01-01 99999-12-31 1700-01-01T00:00:00.000001",
    "LEVEL": 'a a b b A "" "it\'s" "\\u0000" "1" 1 true é DATE NUMBER',
    "SIGN": "< <= > >=",
    "NAME": "x y c d",
}
TESTS = [
    *["x SIGN NUMBER", "NUMBER SIGN y SIGN NUMBER", "NUMBER * x - NUMBER * y SIGN NUMBER"] * 2,
    *["d SIGN DATE", "DATE SIGN d SIGN DATE", "c = LEVEL", "c != LEVEL", "x = NUMBER"],
    *["c in { LEVEL , LEVEL }", "c not in { LEVEL , LEVEL }", "NAME in { }", "NAME not in { }"],
    *["NAME is missing", "NAME is not missing"],
]
ENDINGS = [
    *["", "", "# note", "also known c in { LEVEL , LEVEL }"],
    *(f"where missing take {each}" for each in ("x = NUMBER", "d = DATE", "NAME = LEVEL")),
]
NOISE = [*WORDS, *sorted(parser.KEYWORDS), *'(){},*-+/"\\#=\n\0²٣', "1e999", "2020-13-01"]


def random_text(draw):
    def condition():
        return draw.choice(["{}", "{}", "( {} or missing )"]).format(draw.choice(TESTS))

    def rule():
        premises = " and ".join(condition() for _ in range(draw.randint(1, 3)))
        return f"if {premises} then {draw.choice(['p', 'q', 'p ( 1 / 2 , 0.3 )'])}"

    words = " \n ".join(
        [*(rule() for _ in range(draw.randint(1, 2))), "else q", draw.choice(ENDINGS)]
    )
    words = words.split(" ")
    for _ in range(draw.choice([0, 0, 1, 2])):
        i = draw.randrange(len(words))
        words[i : i + draw.randint(0, 1)] = draw.choices(NOISE, k=draw.randint(0, 1))
    for _ in range(2):
        words = [draw.choice(WORDS[each].split()) if each in WORDS else each for each in words]
    return " ".join(words)


def parsed_texts(n):
    for seed in range(n):
        with suppress(DataError):
            yield RuleSet.parse(random_text(random.Random(seed)))


def answers(rules):
    with suppress(DataError):  # a column that is lacking, or of another kind
        return rules.predict(X).tolist()


def test_what_parses_prints_as_the_same_rules():
    found = list(parsed_texts(40 * N_TRIALS))
    assert len(found) > 10 * N_TRIALS
    for rules in found:
        again = RuleSet.parse(str(rules))
        assert (str(again), answers(again)) == (str(rules), answers(rules))
        with suppress(DataError):  # SQL has no way to write a NUL
            assert "\0" not in rules.to_sql()


@pytest.mark.filterwarnings("ignore::fastmine.DataWarning")
@pytest.mark.parametrize("membership", ["gaussian", "rectangular"])
def test_what_parses_serves_as_prior_rules_or_is_refused(membership, tmp_path):
    n_fitted = 0
    for rules in parsed_texts(2 * N_TRIALS):
        model = fm.FSMClassifier(membership=membership, prior_rules=rules, target_accuracy=0.6)
        try:
            model.fit(X, list("pq") * 10)
        except DataError:
            continue
        n_fitted += 1
        fm.save(model, tmp_path / "model")
        loaded = fm.load(tmp_path / "model")
        assert loaded.prior_rules == rules
        np.testing.assert_allclose(loaded.predict_proba(X).sum(axis=1), 1, rtol=1e-5)
        if membership == "rectangular":
            assert answers(RuleSet.parse(str(loaded.rules_))) == model.predict(X).tolist()
    assert n_fitted


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("if x > then a", "line 1 .* expected a number or a date, found 'then'"),
        ("if x > 1 then a\nif x = b then c", "'x' both as a number and as a category"),
        ("if x > 1 and x > 2020-01-01 then a", "both as a number and as a date"),
        ("else a\r\n\rif x > 1 then b", "line 3 .* below the default"),
        ("# nothing", "no rules"),
        ("if x > 1 then a\nwhere missing take x = big", "fill 'x' with 'big'"),
        ("if x >= -1.7976931348623157e308 then a", "too small for a bound"),
        ("if x > 2020-13-01 then a", "'2020-13-01' is not a valid date"),
        ("if x = 0000-01-01 then a", "not in the years 1 to 9999"),
        ("else a (0.5/2)", "0.5 is not a number of rows"),
        pytest.param("else " + '"\\' * 10**6, "^.{,100} is not a valid text$", id="open quotes"),
        pytest.param("else " + "9" * 10**6, "^.{,100} is not a valid number$", id="digits"),
    ],
)
def test_bad_text_is_refused_with_the_cause(source, message):
    with pytest.raises(DataError, match=message):
        RuleSet.parse(source)


def test_text_past_the_limit_and_what_is_no_text_are_refused():
    with pytest.raises(DataError, match="the limit is 50,000,000"):
        RuleSet.parse("#" * (parser.MAX_CHARACTERS + 1))
    with pytest.raises(TypeError, match="from text, not from a bytes"):
        RuleSet.parse(b"else a")


@pytest.mark.parametrize("source", ["a >= 0 and 1 <= b < 5", "0001-01-01 <= d < 2020-01-01"])
def test_written_bounds_print_as_written(source):
    assert str(RuleSet.parse(f"\ufeffif {source} then c")) == f"if {source} then c"


def test_the_date_that_stands_for_never_fills_holes():
    dates = pd.DataFrame({"d": np.array([datetime(2020, 1, 1), *[datetime.max] * 2], "M8[us]")})
    rules = fm.SSVTreeClassifier(pruning=None).fit(dates, list("abb")).rules_
    assert rules.fills == {"d": datetime.max}
    assert RuleSet.parse(str(rules)).predict(dates).tolist() == list("abb")
