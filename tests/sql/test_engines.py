from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

import fastmine as fm
from fastmine.cli import main
from fastmine.data.schema import learn_schema
from fastmine.data.values.notation import MISSING_WORDS
from fastmine.project.scoring import predict_file
from fastmine.rules.sql import expression

pytestmark = pytest.mark.filterwarnings("ignore::fastmine.DataWarning")

N = 120
WORDS = sorted(MISSING_WORDS)


def sometimes(cells, others):
    return [others[i // 5 % len(others)] if i % 5 == 4 else c for i, c in enumerate(cells)]


def rarely(cells, other):
    return [other if i % 40 == 7 else cell for i, cell in enumerate(cells)]


def german(value):
    return f"{value:,.2f}".translate(str.maketrans(",.", ".,"))


# From whole numbers between -2000 and 6000.
NUMBERS = {
    "plain": lambda v: v / 7,
    "tiny": lambda v: v * 1e-9,
    "missing words": lambda v: sometimes(v, [word.upper() for word in WORDS]),
    "thousands": lambda v: [f"{each * 1000.5:,.1f}" for each in v],
    "spaces": lambda v: [f"{each:,}".replace(",", " ") for each in v],
    "apostrophes": lambda v: [f"CHF {each:,}.50".replace(",", "'") for each in v],
    "decimal comma": lambda v: sometimes(list(map(german, v / 3)), ["NA", "1.200"]),
    "euros": lambda v: [f"{german(each)}\u00a0€" for each in v],
    "dollars": lambda v: [f"{'-' * (each < 0)}${abs(each):,}" for each in v.tolist()],
    "magnitudes": lambda v: [f"${e / 1000}k" if e > 999 else f"${abs(e)}" for e in v],
    "units": lambda v: [f"{e / 1000} kg" if e % 3 else f"{e} g" for e in abs(v)],
    "percent": lambda v: [f"{each / 100}%" for each in v],
    "brackets": lambda v: [f"({-each:,})" if each < 0 else f"{each:,}" for each in v],
    "trailing minus": lambda v: [f"{-each}.5-" if each < 0 else each for each in v],
    "accounting zero": lambda v: sometimes([f"$ {each:,}" for each in abs(v)], ["$ -", "$-"]),
    "long minus": lambda v: [f"{each}".replace("-", "\u2212") for each in v],
    "whole prices": lambda v: [f"{each},-" if each % 2 else f"{each},50" for each in abs(v)],
    "censored": lambda v: [">5000" if e > 5000 else "< 0" if e < 0 else e for e in v],
    "per month": lambda v: [f"${each}/mo" for each in abs(v)],
    "strays": lambda v: rarely(rarely(v, "about 5")[::-1], "5-10"),
    "stray amounts": lambda v: rarely([f"${each:,}" for each in abs(v)], "call us"),
    "code": lambda v: sometimes(abs(v) // 100, [-9999]),
    "clock": lambda v: [f"{each // 60 % 24}:{each % 60:02}" for each in v],
    "am and pm": lambda v: pd.to_datetime(v * 13, unit="s").strftime("%I:%M:%S %p"),
}
LEVELS = {
    "yes/no": lambda v: np.where(v % 2, "yes", "no"),
    "True": lambda v: sometimes(v % 2 == 1, [""]),
    "spellings": lambda v: np.array(["Red", "red ", "BLUE", "blue", "?", "Été", "ÉTÉ"])[v % 7],
    "tabs": lambda v: np.array(["Rome", "Rome\t", "Oslo", "Bern"])[v % 4],
    "postcodes": lambda v: np.array(["01234", "02345", "12345"])[v % 3],
    "lone letters": lambda v: np.array(["a", "A", "b", "é", "e"])[v % 5],
    "quotes": lambda v: np.array(["it's", "a\\", "\\'", "50%", '"', "d"])[v % 6],
    "pooled": lambda v: [f"town{e % 3}" if e % 2 else f"hamlet{e}x" for e in abs(v)],
}
DATES = [
    *("%Y-%m-%d", "%d/%m/%Y", "%-m/%-d/%Y", "%d.%m.%y", "%Y/%m/%d", "%Y%m%d", "%Y-%m", "%b %Y"),
    *("%-d %B %Y", "%b %-d, %Y", "%d-%b-%y", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ"),
    "%Y-%m-%d %-H:%M",
    *("%d/%m/%Y %H:%M", "%-m/%-d/%Y %-I:%M %p", "%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%d %H:%M:%S.%f"),
]
DECIMAL_COMMAS = {"decimal comma", "euros", "whole prices"}
# Without a dialect, these need functions that PostgreSQL or MariaDB lack.
NEED_A_DIALECT = {
    "postgres": {*DECIMAL_COMMAS, "%d/%m/%Y %H:%M", "%-m/%-d/%Y %-I:%M %p"},
    "mysql": {*DECIMAL_COMMAS, "strays", "stray amounts", "lone letters"},
}


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def reading_once(tree, engine):
    """In the subquery that long rules and all other models get."""
    with patch.object(expression, "_MAX_PLAIN_LENGTH", 0):
        return fm.to_sql(tree, engine.dialect)


def check(engine, form, cells, y, separator=","):
    """Learn from the first rows, and answer for all."""
    table = pd.DataFrame({"c": cells, "n": 1})
    table.to_csv("new.csv", index=False, sep=separator)
    X = learn_schema(table[:N], as_typed=True)
    tree = fm.SSVTreeClassifier(pruning=None, max_depth=3).fit(X, y(X)[:N])
    assert len(tree.rules_) > 1
    decimal = "," if separator == ";" else "."
    predict_file(tree, "new.csv", "out.parquet", force=True, overwrite=True, decimal=decimal)
    expected = pd.read_parquet("out.parquet").prediction.tolist()
    engine.load("new.csv", separator)
    if (engine.name, form) == ("duckdb typed", "%d.%m.%y"):  # whose import takes days for years
        with pytest.raises(engine.errors, match="column c has a cell"):
            engine.answers(fm.to_sql(tree, engine.dialect))
        return tree
    for sql in {reading_once(tree, engine), fm.to_sql(tree, engine.dialect)}:
        assert engine.answers(sql) == expected
    if form in NEED_A_DIALECT.get(engine.name, ()):
        with pytest.raises(engine.errors):
            engine.answers(tree.rules_.to_sql())
    else:
        assert engine.answers(tree.rules_.to_sql()) == expected
    return tree


def in_bands(X, j=0):
    values = X.values[:, j]
    bands = np.searchsorted(np.nanquantile(values, [0.1, 0.4, 0.8]), values)
    return np.where(np.isnan(values), "none", np.array(list("abab"))[bands])


@pytest.mark.parametrize("form", NUMBERS)
def test_numbers(engine, form):
    cells = NUMBERS[form](np.random.default_rng(0).integers(-2000, 6000, 2 * N))
    tree = check(engine, form, cells, in_bands, ";" if form in DECIMAL_COMMAS else ",")
    assert tree.schema_.kinds[0] == "number"


@pytest.mark.parametrize("form", LEVELS)
def test_levels(engine, form):
    cells = LEVELS[form](np.random.default_rng(0).integers(-2000, 6000, 2 * N))
    check(engine, form, cells, lambda X: np.char.add("c\\", X.values[:, 0].astype(str)))


@pytest.mark.parametrize("form", DATES)
def test_dates(engine, form):
    seconds = np.random.default_rng(0).uniform(1.6e9, 1.7e9, 2 * N).round(2)
    times = pd.to_datetime(seconds, unit="s", utc=True).tz_convert("Australia/Adelaide")

    def mixed(X):
        """The date decides for a part of the rows, and each of its cycles for another."""
        return sum(in_bands(X, j) == "a" for j in [0, *X.schema.cycles]) % 2

    cells = times.strftime(form)
    cells = cells.astype(int) if form == "%Y%m%d" else sometimes(cells, [""])
    tree = check(engine, form, cells, mixed)
    assert tree.schema_.kinds[0] == "date"


def test_short_years_of_the_last_century(engine):
    born = pd.date_range("1945-01-13", "1999-01-01", periods=2 * N).strftime("%m/%d/%y")
    check(engine, "%m/%d/%y", np.random.default_rng(0).permutation(born), in_bands)


def test_dates_with_strays(engine):
    days = pd.date_range("2023-01-20", periods=2 * N, freq="3D").strftime("%d/%m/%Y")
    check(engine, "", rarely(rarely(days, "not yet known")[::-1], "31/02/2024"), in_bands)


@pytest.mark.parametrize("zone", [None, "Europe/London", "Australia/Adelaide", "Asia/Kathmandu"])
def test_every_cycle_and_bound_of_a_time(engine, zone):
    hours = np.r_[
        np.arange(0, 17_000, 61.3), np.arange(2015, 2215, 2.5), np.arange(7220, 7230, 0.5)
    ]
    times = pd.to_datetime(1_672_531_200 + (hours * 3600).round(), unit="s", utc=True)
    X = pd.DataFrame({"t": times.tz_convert(zone)})
    X.assign(t=times.tz_convert("America/New_York")).to_csv("t.csv", index=False)
    engine.load("t.csv")
    parts = X.t.dt.hour // 12, X.t.dt.day_of_week % 2, X.t.dt.month % 2
    for y in (*parts, X.t > X.t[100], X.t >= X.t[300]):
        rules = fm.SSVTreeClassifier(pruning=None).fit(X, y.astype(int)).rules_
        assert engine.answers(rules.to_sql()) == y.tolist()
    model = fm.BoostedTreesRegressor(8, max_leaf_nodes=16).fit(X, sum(parts) + X.index / 100)
    assert engine.answers(fm.to_sql(model, engine.dialect)) == pytest.approx(model.predict(X))


def test_weekdays_of_other_centuries(engine):
    days = pd.DataFrame({"d": pd.date_range("2024-01-01", periods=70)})
    tree = fm.SSVTreeClassifier(pruning=None).fit(days, days.d.dt.day_of_week)
    far = np.array(["1700-03-01", "1900-02-28", "1900-03-01", "2100-03-01", "9999-12-31"], "M8[D]")
    engine.create({"d": "DATE"}, [[str(day)] for day in far])
    assert engine.answers(fm.to_sql(tree)) == [day.weekday() for day in far.tolist()]


@pytest.mark.parametrize(
    ("trained", "kind", "cells"),
    [
        (["1", "2", "x"], "FLOAT8", [1.0, 2.0, 3.5]),
        (pd.Categorical([1, 2, 3]), "TEXT", ["1.0", "2", " 3.00"]),
        ([True, False, None], "TEXT", ["Yes", "0", "NA"]),
        (["yes", "no", None], "BOOLEAN", [True, False, None]),
        ([0.3, 0.1 + 0.2, 1e300], "FLOAT8", [0.3, 0.1 + 0.2, 1e300]),
        ([120, 480, 990], "TEXT", ["12", "500.", "1,200"]),
        ([1200, 4800, 9900], "TEXT", ["1,200", "5000", "12,000.5"]),
        (["1,5", "1,234", "1.234,5"], "FLOAT8", [1.5, 1.234, 1234.5]),
        (pd.Categorical(["M", "S", None], ["S", "M", "L"], True), "TEXT", ["l", "s ", "XXL"]),
    ],
)
def test_a_value_in_another_carrier(engine, trained, kind, cells):
    X = pd.DataFrame({"x": trained})
    tree = fm.SSVTreeClassifier(pruning=None).fit(X, list("abc"))
    engine.create({"x": kind}, [[cell] for cell in cells])
    expected = tree.predict(pd.DataFrame({"x": cells})).tolist()
    assert len(set(expected)) > 1
    assert engine.answers(fm.to_sql(tree, engine.dialect)) == expected
    assert engine.answers(reading_once(tree, engine)) == expected


def test_sums_of_columns_of_every_kind(engine):
    rng = np.random.default_rng(0)
    a, b, c = rng.integers(0, 300, (3, N))
    X = pd.DataFrame({"a": [f"{each}%" for each in a], "b": pd.to_datetime(b, unit="D"), "c": c})
    rules = fm.RuleSet.parse('if 100 * a - 0.5 * c > 70 then x\nelse y\nwhere a has units = {"%"}')
    tree = fm.SSVTreeClassifier(splits="oblique").fit(X, np.where(a + b > c + 150, "x", "y"))
    X.to_csv("t.csv", index=False)
    engine.load("t.csv")
    for own in (rules, tree):
        assert engine.answers(fm.to_sql(own)) == own.predict(X).tolist()


@pytest.mark.parametrize(
    ("name", "values"),
    [("age", [1, 2]), ("Unit price", [1, 2]), ("case", ["case", "control"]), ("2020", [7, 8])],
)
def test_a_lacking_column_is_an_error(engine, name, values):
    tree = fm.SSVTreeClassifier(pruning=None).fit(pd.DataFrame({name: values}), ["a", "b"])
    engine.create({"other": "TEXT"}, [["1"]])
    for dialect in (None, engine.dialect):
        with pytest.raises(engine.errors):
            engine.answers(fm.to_sql(tree, dialect))
    engine.create({name: "TEXT"}, [[str(value)] for value in values])
    assert engine.answers(fm.to_sql(tree, engine.dialect)) == ["a", "b"]
    assert engine.name == "postgres" or engine.answers(fm.to_sql(tree)) == ["a", "b"]


@pytest.mark.parametrize(
    ("trained", "cell"),
    [
        ([1, 2], "heavy"),
        ([1, 2], "1.5.2"),
        ([100, 200], "1,5"),
        (["1 kg", "2 kg"], "3 lb"),
        ([f"{i} kg" for i in range(40)] + ["lost"], "300 g"),
        (["2024-01-13", "2024-02-14"], "14/02/2024"),
        (["13/01/2024", "14/02/2024"], "02/14/2024"),
        (["13/01/2024", "14/02/2024"], "14/02/2024 10:30"),
        (["yes", "Yes", "no", "No"], "true"),
        (["01/02/2024", "02/01/2024"], "2024-02-01"),
    ],
)
def test_what_sql_cannot_read_is_an_error(engine, trained, cell):
    y = np.arange(len(trained)) < len(trained) / 2
    tree = fm.SSVTreeClassifier(pruning=None).fit(pd.DataFrame({"x": trained}), y)
    engine.create({"x": "TEXT"}, [[cell]])
    with pytest.raises(engine.errors):
        engine.answers(fm.to_sql(tree))
    for model in (tree, fm.Baseline().fit(pd.DataFrame({"x": trained}), y)):
        with pytest.raises(engine.errors, match="column x has a cell"):
            engine.answers(fm.to_sql(model, engine.dialect))


def test_the_command_and_what_has_no_sql(wine, capsys, monkeypatch):
    fm.save(tree := fm.SSVTreeClassifier().fit(*wine), "model")
    assert main(["rules", "model", "--sql", "--dialect", "mysql"]) == 0
    assert capsys.readouterr().out == fm.to_sql(tree, "mysql") + "\n"
    assert main(["rules", "model", "--dialect", "mysql"]) == 2
    with pytest.raises(ValueError, match="dialect must be"):
        fm.to_sql(tree, "oracle")
    with pytest.raises(fm.DataError, match="has no SQL"):
        fm.to_sql(fm.FSMClassifier().fit(*wine))
    with pytest.raises(fm.DataError, match="only in letter case"):
        fm.RuleSet.parse("if a > 1 and A > 1 then x\nelse y").to_sql()
    fm.save(tree.fit(wine[0], "\x1b[2J" + wine[1].astype(str)), "model")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    assert main(["rules", "model", "--sql"]) == 1
