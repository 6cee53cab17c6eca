"""A value in Parquet is the same in `read_table` and in `predict`, whatever type carries it."""

import subprocess
import sys
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastmine as fm
from fastmine.project.scoring import predict_file

LABELS = ["u", "v", "w"] * 20
MONTHS = pd.period_range("2031-01", periods=3, freq="M")
FAR = [datetime(1500, 1, 1), datetime(2031, 1, 1), datetime(9999, 12, 31)]
LONG = [str(10**20 + i) for i in range(3)]
TOKYO = pd.date_range("2031-01-01", periods=3, freq="h", tz="Asia/Tokyo")
NANOSECONDS = pd.date_range("2031-01-01 00:00:00.000000001", periods=3)

# The stored column, and the values that `read_table` gives.
COLUMNS = {
    "INT96": (pa.array(FAR), FAR),
    "far dates": (pa.array([moment.date() for moment in FAR]), FAR),
    "nanoseconds": (pa.array(NANOSECONDS), list(NANOSECONDS)),
    "zone": (pa.array(TOKYO), list(TOKYO)),
    "long decimals": (pa.array(map(Decimal, LONG), pa.decimal128(38, 0)), LONG),
    "long decimals with a scale": (pa.array(map(Decimal, LONG), pa.decimal128(38, 9)), LONG),
    "money": (pa.array(map(Decimal, ["0.10", "0.30", "7.07"])), [0.1, 0.3, 7.07]),
    "long integers": (pa.array([2**60, 2**60 + 1, None]), [str(2**60), str(2**60 + 1), None]),
    "views": (pa.array(["a", "b", "c"], pa.string_view()), ["a", "b", "c"]),
    "bytes": (pa.array([b"ab", b"cd", b"ef"], pa.binary(2)), ["ab", "cd", "ef"]),
    "halves": (pa.array(np.float16([0.5, 1, 2])), [0.5, 1, 2]),
    "periods": (pa.array(MONTHS), list(MONTHS)),
    "intervals": (pa.array(pd.interval_range(0, 3)), list(pd.interval_range(0, 3))),
    "UUIDs": (
        pa.array([UUID(int=i).bytes for i in range(3)], pa.uuid()),
        [str(UUID(int=i)) for i in range(3)],
    ),
}


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def values(column):
    return column.astype(object).where(column.notna(), None).tolist()


def tree(X, y):
    return fm.SSVTreeClassifier(pruning=None).fit(X, y)


@pytest.mark.parametrize("name", COLUMNS)
def test_a_carrier_keeps_its_values(name):
    stored, expected = COLUMNS[name]
    table = pa.table({"c": pa.concat_arrays([stored] * 20)})
    pq.write_table(table, "t", use_deprecated_int96_timestamps=name == "INT96", row_group_size=25)
    frame = fm.read_table("t")
    assert values(frame["c"]) == expected * 20
    model = tree(frame, LABELS)
    for out, read in {"out.parquet": fm.read_table, "out.csv": pd.read_csv}.items():
        predict_file(model, "t", out)
        assert read(out)["prediction"].tolist() == LABELS
    assert values(fm.read_table("out.parquet")["c"]) == expected * 20


def test_a_time_keeps_its_zone():
    pd.DataFrame({"t": TOKYO}).to_parquet("t")
    assert str(fm.read_table("t")["t"].dt.tz) == "Asia/Tokyo"


def test_periods_are_known_to_a_new_process():
    pd.DataFrame({"month": MONTHS}).to_parquet("t")
    program = "import fastmine; print(fastmine.read_table('t').month[0])"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "2031-01\n"


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_an_ordered_categorical_stays_one(library):
    order, grades = ["low", "mid", "high", "top"], ["high"] * 30 + ["low", "top", "mid"] * 10
    if library == "pandas":
        frame = pd.DataFrame({"g": pd.Categorical(grades, order, ordered=True)})
        frame.to_parquet("t", row_group_size=20)
    else:
        pl.DataFrame({"g": grades}, {"g": pl.Enum(order)}).write_parquet("t", row_group_size=20)
    column = fm.read_table("t")["g"]
    assert (column.tolist(), list(column.cat.categories)) == (grades, order)
    assert column.cat.ordered


KEYS = {
    "dates": [date(2031, 1, 1), date(2031, 2, 1), None],
    "times": [datetime(2031, 1, 1, 10, 30), datetime(2031, 1, 1, 11), datetime(2031, 1, 2)],
    "floats": [0.5, 2.0, -1e-7],
    "booleans": [True, False, None],
    "whole numbers": [3, -1, None],
    "escapes": ["a/b c", "50%=é", None],
    "codes": ["007", "7", "1e3"],
}


@pytest.mark.parametrize("library", ["pyarrow", "polars"])
@pytest.mark.parametrize("name", KEYS)
def test_hive_keys(name, library):
    table = pa.table({"n": np.arange(60), "key": KEYS[name] * 20})
    if library == "polars":
        pl.from_arrow(table).write_parquet("parts", partition_by="key")
    else:
        pq.write_to_dataset(table, "parts", ["key"])
    frame = fm.read_table("parts").sort_values("n")
    expected = [pd.Timestamp(key) if isinstance(key, date) else key for key in KEYS[name]]
    assert values(frame["key"]) == expected * 20
    predict_file(tree(frame[["key"]], LABELS), "parts", "scored")
    assert fm.read_table("scored").sort_values("n")["prediction"].tolist() == LABELS


def test_the_files_of_a_folder_need_no_suffix():
    X = pd.DataFrame({"x": [0, 1, 2] * 20})
    Path("parts").mkdir()
    X[:30].to_parquet("parts/000000_0")
    X[30:].to_parquet("parts/000001_0.snappy")
    for _ in range(2):
        predict_file(tree(X, LABELS), "parts", "scored", overwrite=True)
    assert fm.read_table("scored")["prediction"].tolist() == LABELS
    Path("parts/more.parquet").write_text("x\n1\n")
    with pytest.raises(fm.DataError, match=r"parts: .* but holds more\.parquet"):
        predict_file(tree(X, LABELS), "parts", "again")
