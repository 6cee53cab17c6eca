"""From what people write to values, in frames of every library."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.compose import ColumnTransformer

import fastmine as fm
from fastmine.data.columns import match
from fastmine.data.restoring import as_dates
from fastmine.data.schema import Kind, learn_schema
from fastmine.data.tables import as_column
from fastmine.data.values import typed_target

nan = np.nan


def learnt(cells, **options):
    return learn_schema(pd.DataFrame({"c": cells}), **options)


def read(schema, cells):
    return schema.encode(pd.DataFrame({"c": cells})).values[:, 0]


def dates(table_or_days):
    days = getattr(table_or_days, "values", table_or_days)
    return as_dates(days[:, 0] if days.ndim == 2 else days).astype("datetime64[s]").tolist()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["$5", "-$1,200.50", "($3)", "$-4", "$ 7"], [5, -1200.5, -3, -4, 7]),
        (["$1,200", "$950"], [1200, 950]),
        (["1.200,50 €", "3,5 €", "12 EUR"], [1200.5, 3.5, 12]),
        (["CHF 1'200.50", "CHF 3"], [1200.5, 3]),
        (["₹1,23,456", "₹500"], [123456, 500]),
        (["R$ 10,50", "R$ 7"], [10.5, 7]),
        (["$1.2M", "$500K", "$900"], [1.2e6, 5e5, 900]),
        (["12.3%", "7 %", "-0.5%", "0"], [0.123, 0.07, -0.005, 0]),
        (["5 kg", "6kg", "7.5 KG", "300 g", "NA"], [5, 6, 7.5, 0.3, nan]),
        (["1 year", "2 years", "30 years"], [1, 2, 30]),
        (["21.5°C", "-3°C"], [21.5, -3]),
        (["45 m²", "120 m²"], [45, 120]),
        (["3.5-", "2.25"], [-3.5, 2.25]),
        (["13:45", "0:30:00", "1:30 PM"], [13.75, 0.5, 13.5]),
        (["1", "?", "3"], [1, nan, 3]),
        ([1.5, "?", 3], [1.5, nan, 3]),
    ],
    ids=str,
)
def test_numbers_in_text(cells, expected):
    table = learnt(cells)
    assert table.schema.kinds == (Kind.NUMBER,)
    assert_array_equal(table.values[:, 0], expected)
    assert_array_equal(read(table.schema, cells), expected)


@pytest.mark.parametrize(
    "cells",
    [
        ["10", "20", "30"],
        ["1.0", "2.0", "nan"],
        ["P001", "P002"],
        ["007 A", "012 A"],
        ["3G", "4G", "5G", "4G", "5G", "3G"],
        ["1st", "2nd", "3rd"],
        ["0", "1", "2", "3+"],
        ["1.2.10", "1.13.20"],
        ["1-2-3", "4-5-6"],
        ["18-25", "26-35"],
        ["1@example.org", "2@example.org"],
        ["Jan", "Feb"],
        ["1. No", "1. No"],
        [*map(str, range(100, 140)), "207a", "207b", "c168"],
        ["9", "10", "11", "12"] * 99 + ["other"] * 3,
    ],
    ids=lambda cells: cells[-1],
)
def test_codes_and_names_stay_levels(cells):
    assert learnt(cells, keep=["c"]).schema.levels == {0: sorted(set(cells))}


def test_units_that_cannot_be_converted_stay_text():
    with pytest.warns(fm.DataWarning, match="'4 lb', which is no number of kg"):
        assert learnt(["1 kg", "2 kg", "3 kg", "4 lb"]).schema.kinds == (Kind.CATEGORICAL,)


def test_new_rows_are_brought_to_the_unit_of_training():
    schema = learnt(["5 kg", "7 kg"]).schema
    assert_array_equal(read(schema, ["500 g", "2", "3 kgs", ""]), [0.5, 2, 3, nan])
    with pytest.raises(fm.DataError, match="should hold numbers of kg, but holds '5 lb'"):
        read(schema, ["5 lb"])
    with pytest.raises(fm.DataError, match="should hold numbers, but holds '5%'"):
        read(learnt([1.5, 20]).schema, ["5%"])


def test_a_stray_word_is_missing_now_and_later():
    with pytest.warns(fm.DataWarning, match="'ca. 5', which is no number .* counts as missing"):
        table = learnt(["ca. 5", *(f"{i}" for i in range(20))])
    assert_array_equal(table.values[:3, 0], [nan, 0, 1])
    with pytest.warns(fm.DataWarning, match="holds 'unsure', which counts as missing"):
        assert_array_equal(read(table.schema, ["unsure", "4"]), [nan, 4])


FORMS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y"),
    *("%-m/%-d/%y", "%d.%m.%y", "%d %b %Y", "%d-%b-%y", "%B %-d, %Y", "%a, %d %B %Y"),
    *("%Y年%-m月%-d日", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%Y-%m-%dT%H:%M:00Z"),
]


@pytest.mark.parametrize("form", FORMS)
@given(st.lists(st.datetimes(dt.datetime(1950, 1, 1), dt.datetime(2039, 1, 1)), max_size=5))
def test_dates_in_any_form_that_the_column_settles(form, more):
    known = [dt.datetime(1999, 1, 31, 12, 30), dt.datetime(1999, 12, 1, 0, 5)]
    times = [dt.datetime.strptime(each.strftime(form), form.replace("%-", "%")) for each in known]
    table = learnt([each.strftime(form) for each in known])
    assert dates(table) == times
    rounded = {"second": 0, "microsecond": 0} | ({} if "%M" in form else {"hour": 0, "minute": 0})
    expected = [each.replace(**rounded) for each in more]
    assert dates(read(table.schema, [each.strftime(form) for each in more])) == expected


@pytest.mark.parametrize(
    ("cell", "day"),
    [
        ("2024-03", "2024-03-01"),
        ("Mar 2024", "2024-03-01"),
        ("03/2024", "2024-03-01"),
        ("2024Q2", "2024-04-01"),
        ("3. März 2024", "2024-03-03"),
        ("1st Feb 2024", "2024-02-01"),
        ("2 de enero de 2024", "2024-01-02"),
    ],
)
def test_months_quarters_and_names_of_months(cell, day):
    assert dates(learnt([cell, "NA"])) == [dt.datetime.fromisoformat(day), None]


@pytest.mark.parametrize(
    "cells",
    [
        ["01/02/2024", "03/04/2024"],
        ["13/01/2024", "01/13/2024", "14/01/2024"],
        ["24/01/14", "24/02/15", "24/03/16"],
    ],
    ids=str,
)
def test_dates_whose_order_is_not_settled_stay_text(cells):
    with pytest.warns(fm.DataWarning, match="whether the day or the month comes first"):
        assert learnt(cells).schema.kinds == (Kind.CATEGORICAL,)


def test_new_dates_follow_the_order_of_training():
    schema = learnt(["31/01/2024", "01/02/2024"]).schema
    assert dates(read(schema, ["03/04/2024", "2024-05-06"])) == [
        dt.datetime(2024, 4, 3),
        dt.datetime(2024, 5, 6),
    ]
    with pytest.raises(fm.DataError, match="dates as D/M/YYYY, but holds '01/13/2024'"):
        read(schema, ["01/13/2024"])
    with pytest.raises(fm.DataError, match="dates, but holds '03/04/2024'"):
        read(learnt(["2024-01-01"]).schema, ["03/04/2024"])


def test_a_study_reads_whole_numbers_as_dates_if_all_are():
    days = [20240131, 20240229, 20240301]
    table = learnt(days, as_typed=True)
    assert dates(table)[1] == dt.datetime(2024, 2, 29)
    for cells in (days, list(map(str, days)), ["2024-01-31", "2024-02-29", "2024-03-01"]):
        assert_array_equal(read(table.schema, cells), table.values[:, 0])
    assert learnt([*days, 20240332], as_typed=True).schema.kinds == (Kind.NUMBER,)
    assert learnt(days).schema.kinds == (Kind.NUMBER,)


ZONED = {
    "pandas": lambda times: pd.DataFrame({"c": times}),
    "objects": lambda times: pd.DataFrame({"c": times.astype(object)}),
    "pandas arrow": lambda times: pa.table({"c": times}).to_pandas(types_mapper=pd.ArrowDtype),
    "arrow": lambda times: pa.table({"c": times}),
    "polars": lambda times: pl.DataFrame(pa.table({"c": times})),
    "text": lambda times: pd.DataFrame({"c": times.astype(str)}),
}


@pytest.mark.parametrize("carrier", ZONED)
def test_times_follow_the_clock_of_the_training_zone(carrier):
    naive = pd.Series(pd.to_datetime(["2024-07-01 23:30", "2024-07-02 08:00"]))
    zoned = naive.dt.tz_localize("America/New_York")
    table = learn_schema(ZONED[carrier](zoned))
    assert dates(table) == naive.tolist()
    elsewhere = zoned.dt.tz_convert("Asia/Tokyo")
    for same in (naive, naive.astype(str), zoned, elsewhere, elsewhere.astype(str)):
        assert dates(read(table.schema, same)) == naive.tolist()


def test_a_date_offers_its_month_weekday_and_hour():
    times = pd.Series(pd.date_range("1969-03-01 05:00", periods=300, freq="61h")).mask(
        lambda own: own.index == 3
    )
    table = learn_schema(pd.DataFrame({"t": times, "x": 1.0}))
    assert table.schema.names == ("t", "x", "t.month", "t.weekday", "t.hour")
    parts = [times.dt.month - 1, times.dt.day_of_week, times.dt.hour]
    assert_array_equal(table.values[:, 2:], np.transpose(parts))
    only = table.with_cycles_only([0])
    assert_array_equal(only.values[:, 0], 0)
    assert_array_equal(only.schema.encode(pd.DataFrame({"x": 1.0, "t": times})).values, only.values)
    assert table.without_cycles().values.shape == (300, 2)


@pytest.mark.parametrize(
    ("periods", "step", "parts"),
    [(20, "h", []), (30, "D", ["weekday"]), (30, "MS", ["month"]), (60, "W", ["month"])],
)
def test_only_cycles_that_turn_are_offered(periods, step, parts):
    schema = learnt(pd.date_range("2024-01-01", periods=periods, freq=step)).schema
    assert [cycle.part for cycle in schema.cycles.values()] == parts


def test_rules_use_a_cycle_and_read_back():
    days = pd.Series(pd.date_range("2021-01-01", periods=1000))
    X, y = pd.DataFrame({"day": days.dt.strftime("%d/%m/%Y")}), days.dt.day_of_week >= 5
    tree = fm.SSVTreeClassifier().fit(X[:700], y[:700])
    assert "day.weekday in {Sat, Sun}" in str(tree.rules_)
    assert (tree.n_features_in_, tree.feature_importances_.tolist()) == (1, [1])
    for model in (tree, fm.RuleSet.parse(str(tree.rules_))):
        assert_array_equal(model.predict(X[700:]), y[700:])


@pytest.mark.parametrize(
    ("rest", "codes"),
    [
        (np.linspace(-20, 40, 50), [-9999]),
        (np.linspace(-20, 40, 50), [-999.9]),
        (np.linspace(0, 1e6, 50), [-99]),
        (np.arange(50) % 5, [98, 99]),
        (np.linspace(15, 60, 50), [-999, 999, 9999]),
    ],
)
@pytest.mark.parametrize("carrier", [pd.DataFrame, np.asarray])
def test_a_code_is_a_missing_value_now_and_later(rest, codes, carrier):
    X = carrier(np.r_[rest, codes, codes][:, None])
    with pytest.warns(fm.DataWarning, match=f"{abs(codes[-1])}.* code of missing values"):
        table = learn_schema(X)
    assert_array_equal(table.values[:, 0], [*rest, *[nan] * 2 * len(codes)])
    assert_array_equal(table.schema.encode(X).values, table.values)
    assert not np.isnan(np.asarray(X)).any()


@pytest.mark.parametrize(
    "values", [np.arange(100), [5, 300, 700, 999], [-99, -50, 20], [0, 0, 99, 99]], ids=str
)
def test_nines_among_other_values_are_values(values):
    assert_array_equal(learnt(values).values[:, 0], values)


def test_missing_values_can_be_declared_and_codes_kept():
    X = pd.DataFrame({"n": [1, -1, 3], "t": ["Unknown", "2.5", "unknown "], "s": ["a", "-1", "b"]})
    table = learn_schema(X, as_typed=True, missing=["-1", "UNKNOWN"])
    assert_array_equal(table.values, [[1, nan, 0], [nan, 2.5, nan], [3, nan, 1]])
    assert_array_equal(table.schema.encode(X).values, table.values)
    assert_array_equal(learnt([1, 2, -9999], keep=["c"]).values[:, 0], [1, 2, -9999])


SIZES = ["XS", "S", "M", "L", "XL"]
ORDERED = {
    "pandas": lambda cells: pd.DataFrame({"c": pd.Categorical(cells, SIZES, ordered=True)}),
    "arrow": lambda cells: pa.table(ORDERED["pandas"](cells)),
    "pandas arrow": lambda cells: ORDERED["arrow"](cells).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda cells: pl.DataFrame({"c": pl.Series(cells, dtype=pl.Enum(SIZES))}),
}


@pytest.mark.parametrize("carrier", ORDERED)
def test_an_ordered_categorical_keeps_its_order(carrier):
    table = learn_schema(ORDERED[carrier](["XL", None, "XS", "M"]))
    assert_array_equal(table.values[:, 0], [4, nan, 0, 2])
    with pytest.warns(fm.DataWarning, match="never saw .* 'XXL'"):
        assert_array_equal(read(table.schema, ["s", "L", "XXL"]), [1, 3, nan])


@pytest.mark.parametrize("model", [fm.SSVTreeClassifier(), fm.SSVTreeClassifier(simplify=True)])
def test_rules_name_the_levels_of_an_order(model, tmp_path):
    X = ORDERED["pandas"](SIZES * 10 + ["XL", "XS"])
    fm.save(model.fit(X, X.c.isin(["M", "L"])), tmp_path / "model")
    text = str(fm.load(tmp_path / "model").rules_)
    assert "c <= S" in text or "c >= M and c <= L" in text
    new = pd.DataFrame({"c": [*SIZES, None]})
    assert fm.RuleSet.parse(text).predict(new).tolist() == [False, False, True, True, False, True]
    assert str(fm.RuleSet.parse(text)) == text


def test_a_study_joins_spellings_and_takes_marks_for_missing():
    cells = ["Red", "red ", "red", "BLUE", "blue", "blue", "?", "N/A", "none"]
    with pytest.warns(fm.DataWarning) as caught:
        table = learnt(cells, as_typed=True)
    assert table.schema.levels == {0: ["blue", "none", "red"]}
    assert_array_equal(read(table.schema, cells), [2, 2, 2, 0, 0, 0, nan, nan, 1])
    assert "'?', 'N/A' counts as missing" in str(caught[0].message)
    assert "'BLUE' as 'blue'" in str(caught[1].message)


@pytest.mark.parametrize(
    "cells", [["A", "a"], ["AA", "Aa", "aa"], ["DE", "FR", "NA", "US"], ["EU", "NA"]], ids=str
)
def test_a_study_keeps_levels_that_only_look_alike(cells):
    assert learnt(cells, as_typed=True).schema.levels == {0: cells}


@pytest.mark.filterwarnings("ignore::fastmine.DataWarning")
def test_a_target_as_people_type_it():
    def typed(cells):
        return typed_target(as_column(pd.Series(cells)), "y")

    labels = typed(["Y", "yes", "yes", "TRUE", "no", "0", "no", "NA", " "]).in_order()
    assert (labels.levels, labels.codes.tolist()) == (["no", "yes"], [1, 1, 1, 1, 0, 0, 0, -1, -1])
    assert_array_equal(typed([f"${i},000" for i in range(1, 30)] + ["?"])[-2:], [29_000, nan])
    assert_array_equal(typed([1.5, 2.5, -9999]), [1.5, 2.5, nan])
    assert_array_equal(typed([1, 2, 99, 99]), [1, 2, 99, 99])


@pytest.mark.parametrize(
    ("known", "cells", "expected"),
    [
        (["1.0", "2.0"], ["2", 1, 2.0], [1, 0, 1]),
        (["01", "02"], [2, "2", "3"], [1, 1, None]),
        (["01", "001"], ["1"], [None]),
        (["1.1", "1.2"], ["1.10", 1.2], [None, 1]),
        (["no", "yes"], [True, 0, "Y", "FALSE"], [1, 0, 1, 0]),
        ([False, True], ["yes", "0", "t"], [1, 0, 1]),
        (["F", "M"], ["N", 0], [None, None]),
        (["a", "A"], [" a", "A "], [0, 1]),
        ([2**60, 2**60 + 1], [str(2**60 + 1), Decimal(2**60)], [1, 0]),
    ],
    ids=str,
)
def test_a_level_is_the_same_in_any_carrier(known, cells, expected):
    assert match(cells, known) == expected


def test_a_column_of_zeros_and_ones_takes_yes_and_no():
    schema = learnt([0, 1, 1]).schema
    for cells in (["no", "Yes", ""], [False, True, None]):
        assert_array_equal(read(schema, cells), [0, 1, nan])


KEYS = [2**60, 2**60 + 1, 2**60 + 2]


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame({"c": KEYS}),
        pd.DataFrame({"c": pd.array([*KEYS, None], "Int64")}),
        pd.DataFrame({"c": list(map(Decimal, KEYS))}),
        pa.table({"c": [*KEYS, None]}),
        pa.table({"c": pa.array(map(Decimal, KEYS), pa.decimal128(30, 0))}),
        pl.DataFrame({"c": [*KEYS, None]}),
    ],
    ids=range(6),
)
def test_long_keys_keep_their_identity(X):
    schema = learn_schema(X).schema
    assert schema.levels == {0: KEYS}
    assert_array_equal(schema.encode(X).values[:3, 0], [0, 1, 2])
    assert_array_equal(read(schema, list(map(str, KEYS))), [0, 1, 2])


def test_periods_nanoseconds_and_string_views():
    months = pd.period_range("2024-01", periods=2, freq="M")
    schema = learnt(months).schema
    for same in (months, months.astype(str), months.to_timestamp().as_unit("ns")):
        assert dates(read(schema, same)) == [dt.datetime(2024, 1, 1), dt.datetime(2024, 2, 1)]
    nanos = pa.table({"c": pa.array([1_000_000_001], pa.timestamp("ns"))})
    assert dates(learn_schema(nanos)) == [dt.datetime(1970, 1, 1, 0, 0, 1)]
    views = pa.table({"c": pa.array(["b", None, "a"], pa.string_view())})
    assert_array_equal(learn_schema(views).values[:, 0], [1, nan, 0])


def test_a_column_whose_name_is_a_number_can_be_declared():
    X = pd.DataFrame({2023: [1, 2], 2024: [5, 7]})
    assert learn_schema(X, [2024]).schema.levels == {1: [5, 7]}


@pytest.mark.parametrize("model", [fm.SSVTreeClassifier(), fm.BootstrapCommittee(n_estimators=9)])
def test_rare_levels_are_pooled_and_never_stored(model, tmp_path):
    towns = ["Oslo"] * 40 + ["Bergen"] * 40 + [f"farm {i % 70}" for i in range(100)]
    X, y = pd.DataFrame({"town": towns}), [each == "Oslo" or "farm" in each for each in towns]
    with pytest.warns(fm.DataWarning, match="70 levels of fewer than 7 rows are pooled"):
        fm.save(model.fit(X, y), tmp_path / "model")
    loaded = fm.load(tmp_path / "model")
    assert loaded.schema_.levels == {0: ["(other)", "Bergen", "Oslo"]}
    new = pd.DataFrame({"town": ["Oslo", "Bergen", "farm 3", "a new farm"]})
    assert loaded.predict(new).tolist() == [True, False, True, True]
    if hasattr(loaded, "rules_"):
        assert_array_equal(fm.RuleSet.parse(str(loaded.rules_)).predict(new), loaded.predict(new))


@pytest.mark.parametrize("repeats", [1, 2, 12])
def test_addresses_are_ignored_without_being_shown(repeats):
    X = pd.DataFrame({"mail": [f"p{i}@example.org" for i in range(50)] * repeats, "x": 1})
    with pytest.warns(fm.DataWarning, match="ignored as an identifier") as caught:
        assert learn_schema(X).schema.levels == {}
    assert "@" not in str(caught[0].message)
    assert len(learn_schema(X, keep=["mail"]).schema.levels[0]) == 50


def test_the_scaler_keeps_the_index_and_changes_nothing_but_scales():
    X = pd.DataFrame({"a": [3.0, -9999, 1, 2], "s": list("uvuv"), "b": range(4)}, [9, 4, 7, 1])
    steps = ColumnTransformer([("s", fm.Scaler(), ["a", "s"])], remainder="passthrough")
    out = steps.set_output(transform="pandas").fit_transform(X)
    assert out.index.tolist() == [9, 4, 7, 1]
    assert out["s__a"].rank().tolist() == [4, 1, 2, 3]


@pytest.mark.filterwarnings("ignore::fastmine.DataWarning")
def test_a_study_tidies_a_declared_column_too():
    X = pd.DataFrame({"plan": ["1", "1", "1.0", "2", "NA", "-1"]})
    table = learn_schema(X, ["plan"], as_typed=True, missing=["-1"])
    assert_array_equal(table.values[:, 0], [0, 0, 0, 1, nan, nan])


def test_rows_of_a_record_batch_can_be_set_aside():
    X = pa.record_batch({"n": [1.0, 2, 3, 4], "s": list("aabb")})
    tree = fm.SSVTreeClassifier().fit(X, list("uuvw"), [0.5, 0.5, 0.5, 0])
    assert tree.classes_.tolist() == ["u", "v"]


@pytest.mark.parametrize(
    ("trained", "stray", "others"),
    [
        ([f"{i} kg" for i in range(60)], "lost", ["3 lb", "4 lb"]),
        ([f"{i % 28 + 1}/{i % 12 + 1}/2024" for i in range(60)], "TBD", ["1/13/2024", "1/2/2024"]),
    ],
)
def test_a_stray_in_training_does_not_excuse_another_unit_or_order(trained, stray, others):
    with pytest.warns(fm.DataWarning, match="counts as missing"):
        schema = learnt([*trained, stray]).schema
    with pytest.warns(fm.DataWarning, match="'about 5', which counts as missing"):
        assert np.isnan(read(schema, ["about 5"])).all()
    with pytest.raises(fm.DataError, match=f"but holds '{others[0]}'"):
        read(schema, others)


def test_a_recurring_word_among_few_numbers_is_a_level():
    cells = ["X", "Y", *map(str, range(1, 23))] * 5
    assert len(learnt(cells).schema.levels[0]) == 24
    assert len(typed_target(as_column(cells), "y").levels) == 24


@pytest.mark.parametrize(
    "prices",
    [
        [0, 9, 19, 99],
        [1.99, 4.99, 5, 12.99, 999.99],
        [5, 10, 20, 99],
        [*(f"${i}" for i in range(40)), "$999"],
    ],
)
def test_a_price_of_nines_is_no_code(prices):
    assert not learnt(prices * 5).has_missing[0]


def test_censored_values_are_their_limits():
    table = learnt([*map(str, range(5, 50)), "<5", ">= 50", "60+"])
    assert_array_equal(table.values[-3:, 0], [5, 50, 60])
    assert_array_equal(read(table.schema, ["< 2", "7"]), [2, 7])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["$ 5", "$ -", "$ (2)"], [5, 0, -2]),
        (["765,-", "12,50", "3,25-"], [765, 12.5, -3.25]),
        (["$765/mo", "$80/mo"], [765, 80]),
        ([dt.time(1, 30), dt.time(13, 45)], [1.5, 13.75]),
    ],
)
def test_rarer_forms_of_numbers(cells, expected):
    table = learnt(cells)
    assert_array_equal(table.values[:, 0], expected)
    assert_array_equal(read(table.schema, cells), expected)


@pytest.mark.parametrize(
    "form",
    [
        "%d%b%Y:%H:%M:%S",
        "%Y%m%dT%H%M%S",
        "%b %d, %Y %I:%M\u202f%p",
        "%Y\ub144 %m\uc6d4 %d\uc77c %H:%M",
    ],
)
def test_rarer_forms_of_dates(form):
    times = [dt.datetime(2024, 2, 5, 14, 30), dt.datetime(2023, 11, 20, 9, 5)]
    assert dates(learnt([each.strftime(form) for each in times])) == times


@pytest.mark.parametrize("as_text", [False, True])
def test_dates_of_a_categorical_type_are_dates(as_text):
    days = pd.Series(pd.date_range("2024-01-01", periods=4))
    assert dates(learnt((days.astype(str) if as_text else days).astype("category"))) == list(days)


def test_new_dates_may_settle_an_order_that_training_did_not_need():
    schema = learnt(["2024-01-05", "2024-03-07"]).schema
    assert dates(read(schema, ["13/02/2024", "01/03/2024"])[:, None]) == [
        dt.datetime(2024, 2, 13),
        dt.datetime(2024, 3, 1),
    ]
    with pytest.raises(fm.DataError, match="should hold dates"):
        read(schema, ["01/03/2024"])


def test_codes_that_lost_their_leading_zeros_are_the_same_levels():
    schema = learnt(["01234", "02345", "12345"]).schema
    assert_array_equal(read(schema, ["2345", "12345"]), [1, 2])


@pytest.mark.parametrize(
    "cells",
    [
        [*(f"Ann Doe {i}" for i in "abcde"), *[None] * 95],
        ["ann@example.org", *[None] * 99],
        [*(f"p{i}@example.org" for i in range(3)), *["phone", "letter", "visit", "fax"] * 25],
    ],
)
def test_a_few_people_in_a_column_are_not_stored(cells):
    with pytest.warns(fm.DataWarning):
        assert cells[0] not in learnt(cells).schema.levels_of(0)


def test_a_study_joins_y_and_n_in_either_case_unless_the_column_is_kept():
    with pytest.warns(fm.DataWarning, match="is read with"):
        assert learnt([*"YYyNNn"], as_typed=True).schema.levels[0] == ["N", "Y"]
    assert learnt(["mW", "MW"], as_typed=True, keep=["c"]).schema.levels[0] == ["MW", "mW"]
