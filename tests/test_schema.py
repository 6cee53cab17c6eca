from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from fastmine import DataError, DataWarning
from fastmine.data.labels import cost_matrix, encode_labels
from fastmine.data.schema import NEW_LEVEL, learn_schema

nan = np.nan
CELLS = {
    "float": [1.5, None, 3.0],
    "whole": [2**40 + 1, 2, None],
    "text": ["b", None, "a"],
    "blank": ["b", " ", "a"],
    "truth": [True, None, False],
    "day": [date(1970, 1, 3), None, date(1969, 12, 31)],
    "zoned": [datetime(1970, 1, 1, 12, tzinfo=UTC), None, datetime(1970, 1, 2, tzinfo=UTC)],
    "wait": [timedelta(minutes=1), None, timedelta(0)],
    "money": [Decimal("0.25"), None, Decimal("2.00")],
    "nothing": [None, None, None],
}
MATRIX = [
    [1.5, 2**40 + 1, 1, 1, 1, 2, 0.5, 60, 0.25, 0],
    [nan, 2, nan, nan, nan, nan, nan, nan, nan, 0],
    [3, nan, 0, 0, 0, -1, 1, 0, 2, 0],
]
CONTAINERS = {
    "pandas": pd.DataFrame,
    "pandas objects": lambda cells: pd.DataFrame(cells, dtype=object),
    "pandas nullable": lambda cells: pd.DataFrame(cells).convert_dtypes(),
    "pandas arrow": lambda cells: pa.table(cells).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas categories": lambda cells: pd.DataFrame(cells).astype({"text": "category"}),
    "polars": pl.DataFrame,
    "polars lazy": pl.LazyFrame,
    "polars categories": lambda cells: pl.DataFrame(cells).cast({"text": pl.Categorical}),
    "arrow": pa.table,
    "arrow dictionary": lambda c: pa.table(c | {"text": pa.array(c["text"]).dictionary_encode()}),
    "arrow batch": pa.record_batch,
    "lists": lambda cells: list(zip(*cells.values(), strict=True)),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_same_matrix(container):
    X = CONTAINERS[container](CELLS)
    table = learn_schema(X)
    assert_array_equal(table.values, MATRIX)
    assert table.schema.levels == {2: ["a", "b"], 3: ["a", "b"], 4: [False, True]}
    assert_array_equal(learn_schema(pl.DataFrame(CELLS)).schema.encode(X).values, MATRIX)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_floats_are_not_copied(dtype, tmp_path):
    X = np.ones((50, 4), dtype)
    np.save(tmp_path / "X.npy", X)
    for given in (X, X.T, X[::2, ::-1], np.load(tmp_path / "X.npy", mmap_mode="r")):
        assert np.shares_memory(learn_schema(given).values, given)
    assert np.shares_memory(learn_schema(pd.DataFrame(X, copy=False)).values, X)


def test_mixed_number_types_are_not_rounded():
    cells = {"a": np.array([16777217], np.int32), "b": np.array([0.5], np.float32)}
    for X in (pd.DataFrame(cells), pl.DataFrame(cells), pa.table(cells)):
        assert learn_schema(X).values.tolist() == [[16777217, 0.5]]


def test_masked_cells_are_missing():
    assert_array_equal(
        learn_schema(np.ma.masked_equal([[1, 2], [3, 2]], 3)).values, [[1, 2], [nan, 2]]
    )


def test_columns_are_matched_by_name():
    schema = learn_schema(pd.DataFrame({"a": [1], "b": [2]})).schema
    for cells in ({"b": [2], "a": [1]}, {"id": ["z"], "a": [1], "b": [2]}, {" B": [2], "A": [1]}):
        assert schema.encode(pd.DataFrame(cells)).values.tolist() == [[1, 2]]
    with pytest.raises(DataError, match="lacks the column 'b'"):
        schema.encode(pd.DataFrame({"a": [1]}))
    with pytest.raises(DataError, match="more than one column 'b'"):
        schema.encode(pd.DataFrame([[1, 2, 3]], columns=["a", "b", "b"]))
    with pytest.raises(DataError, match="lacks the column 'A'"):
        learn_schema(pd.DataFrame({"a": [1], "A": [2]})).schema.encode(pd.DataFrame({"a": [1]}))


def test_levels_are_matched_loosely_where_that_is_unambiguous():
    schema = learn_schema(pd.DataFrame({"c": ["Red", "red", "blue", "1", "01", "True"]})).schema
    new = pd.DataFrame({"c": ["red", " BLUE ", "RED", "green", "green", "true"]})
    with pytest.warns(DataWarning, match="column 'c' .* 3 of 6 rows: 'RED', 'green'") as caught:
        codes = schema.encode(new).values.ravel().tolist()
    assert codes == [5, 4, NEW_LEVEL, NEW_LEVEL, NEW_LEVEL, 3]
    assert len(caught) == 1
    assert schema.encode(pd.DataFrame({"c": [1.0]})).values.item() == 1


def test_levels_are_matched_whatever_their_unicode_form():
    schema = learn_schema(pd.DataFrame({"c": ["a b", "\u00e9"]})).schema
    assert schema.encode(pd.DataFrame({"c": ["a\u00a0b", "e\u0301"]})).values.tolist() == [[0], [1]]


def test_numbers_and_dates_may_come_as_text():
    schema = learn_schema(pd.DataFrame({"n": [1.0], "d": [date(2020, 1, 1)]})).schema
    new = pd.DataFrame({"n": [" 2.5", ""], "d": ["1970-01-02", "1970-01-02T13:00+01:00"]})
    assert_array_equal(schema.encode(new).values, [[2.5, 1], [nan, 1.5]])
    with pytest.raises(DataError, match="column 'n' should hold numbers, but holds 'tall'"):
        schema.encode(new.assign(n="tall"))


@pytest.mark.parametrize("features", [["b"], "b", [1], [-1], [False, True]])
def test_numbers_can_be_declared_symbols(features):
    table = learn_schema(pd.DataFrame({"a": [1, 2], "b": [30, 10]}), features)
    assert table.schema.levels == {1: [10, 30]}
    assert table.values.tolist() == [[1, 1], [2, 0]]


def test_unused_categories_are_not_levels():
    column = pd.Categorical([3, None, 1], categories=[3, 2, 1])
    table = learn_schema(pd.DataFrame({"c": column}))
    assert repr(table.schema.levels) == "{0: [1, 3]}"
    assert_array_equal(table.values, [[1], [nan], [0]])


def test_an_identifier_is_ignored_and_not_needed_again():
    with pytest.warns(DataWarning, match="'id' is ignored as an identifier"):
        table = learn_schema(pd.DataFrame({"id": [f"p{i}" for i in range(30)], "x": range(30)}))
    assert not table.values[:, 0].any()
    assert table.schema.encode(pd.DataFrame({"x": [7]})).values.tolist() == [[0, 7]]


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (pd.DataFrame({"a": [1, 2], "b": [1, -np.inf]}), "column 'b' holds infinity.* index 1"),
        (pd.DataFrame({"a": []}), "no rows"),
        (pd.DataFrame({"a": [1.5, "big"]}), "column 'a' mixes numbers with text such as 'big'"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "more than one column 'a'"),
        (np.zeros(3), "Reshape your data"),
    ],
)
def test_bad_tables_are_refused_with_the_cause(X, message):
    with pytest.raises(DataError, match=message):
        learn_schema(X)


@pytest.mark.parametrize("values", [[7, 2, 7], ["b", "<50K", "b"], [True, False, True]])
@pytest.mark.parametrize(
    "container",
    [list, np.array, pd.Series, pd.Categorical, pl.Series, pa.array, lambda v: np.array(v, object)],
)
def test_labels_come_back_as_given(values, container):
    labels = encode_labels(container(values), 3)
    assert list(map(repr, labels.classes[labels.codes].tolist())) == list(map(repr, values))
    assert labels.codes.tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (pd.Series(["a", None], name="fate"), "target 'fate' is missing .* index 1"),
        ([0.5, 1], "continuous"),
        ([1, "a"], "mixes text and numbers"),
        ([1], "1 values for 2 rows"),
    ],
)
def test_bad_labels_are_refused_with_the_cause(y, message):
    with pytest.raises(DataError, match=message):
        encode_labels(y, 2)


def test_costs():
    labels = encode_labels(["a", "a", "a", "b"], 4)
    assert cost_matrix({("b", "a"): 5}, labels.classes).tolist() == [[0, 1], [5, 0]]
    with pytest.raises(DataError, match="costs names 'c'"):
        cost_matrix({("c", "a"): 5}, labels.classes)


def test_a_frame_of_numbered_columns_may_be_reordered():
    frame = pd.DataFrame([[1.0, 2.0, 3.0]])
    assert learn_schema(frame).schema.encode(frame[[2, 0, 1]]).values.tolist() == [[1, 2, 3]]


def test_a_column_without_values_takes_anything_later():
    schema = learn_schema(pd.DataFrame({"a": [1], "note": [None]})).schema
    assert schema.encode(pd.DataFrame({"a": [1], "note": ["hi"]})).values.tolist() == [[1, 0]]


def test_a_schema_remembers_ranges_and_holes_also_of_a_stream():
    X = pd.DataFrame({"a": [1, nan, 3, -2], "late": [nan, nan, nan, 5], "s": list("bbac")})
    first = learn_schema(X[:3]).schema
    assert_array_equal(first.profile[:3], [[1, nan, 0], [3, nan, 1], [1 / 3, 1, 0]])
    whole = first.extended(X[3:], [1], 9, "the model").profile
    assert_array_equal(whole[:3], [[-2, 5, 0], [3, 5, 2], [0.25, 0.75, 0]])
    assert whole.n_rows == 4


@pytest.mark.parametrize("labels", [[int, str], [pd.NA, "a"], [("a", 1), ("a", 2)], [True, False]])
def test_any_labels_name_a_frames_columns(labels):
    frame = pd.DataFrame([[2.5, "x"], [1.5, "y"]], columns=labels)
    assert learn_schema(frame).values.tolist() == [[2.5, 0], [1.5, 1]]
