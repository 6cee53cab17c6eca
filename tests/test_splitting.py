"""Arrow's reading of clean text against the rules for text cells, and the csv module."""

import csv
import io
import math
import subprocess
import sys
import warnings
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from fastmine import DataError, read_table
from fastmine.data.files import clean, delimited, layout, records, source, splitting, strings
from fastmine.data.files.streaming import open_batches

FAMILIES = [
    ["1", "-20", "0", "-0", " 7 ", '"8"', "123456789012345"],
    ["1.5", "-.25", "3.", "0.125", "1e3", "2.5E-3", '" 4.5"', "7"],
    ["1.234", "12.500", "3"],
    ['"1,5"', '"0,125"', '"1,234"', "2"],
    ["a", "b c", " d ", '"e,;f"', '"g""h"', '5" nail', "é", "\u00a0i", "None"],
    ["2024-02-29", "2024-01-02T03:04"],
    ["", "?", "NA", "#div/0!", " ", '""'],
]
RARE = ["007", "0x1F", "+3", "inf", "1e", "1e999", "9007199254740993", "(3.5)", "\u22121", "\u00a0"]
RARE += ["1,5", "1 234", '"x\ny"', '"a" ', ' "a"', '"a"b', '"', "1.2.3", "1\t", "00.5", "1" * 120]
RARE += ["\uff11", "\u3000", "a\u2003", "\u6771", "2023-02-29"]


@st.composite
def tables(draw):
    cell = st.sampled_from
    kinds = draw(st.lists(cell(FAMILIES), min_size=1, max_size=4))
    rows = draw(st.lists(st.tuples(*map(cell, kinds)).map(list), min_size=1, max_size=12))
    for odd in draw(st.lists(cell(RARE) | cell(FAMILIES).flatmap(cell), max_size=2)):
        draw(cell(rows))[draw(cell(range(len(kinds))))] = odd
    separator, end = draw(cell(",;\t ")), draw(cell(["\n", "\r\n", "\r", "\n\n"]))
    rows.insert(0, list("abcd"[: len(kinds)]))
    return end.join(map(separator.join, rows)) + draw(cell(["", end])), separator, len(kinds)


def outcome(path, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            frame = read_table(path, **options)
        except DataError as error:
            return None, str(error)
    return frame, (frame.attrs, [str(warning.message) for warning in caught])


@settings(derandomize=True, max_examples=600, deadline=None, database=None)
@given(
    table=tables(),
    decimal=st.sampled_from([None, None, ".", ","]),
    symbolic=st.sampled_from([(), (), "a"]),
    block=st.integers(20, 200),
    n_sampled=st.sampled_from([2, 4, 200]),
)
def test_arrows_conversion_changes_no_result(
    tmp_path_factory, table, decimal, symbolic, block, n_sampled
):
    text, separator, width = table
    path = tmp_path_factory.getbasetemp() / "splitting.csv"
    path.write_bytes(text.encode())
    options = {"separator": separator, "header": True, "decimal": decimal, "symbolic": symbolic}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(splitting, "_BLOCK", block - (width << 11))
        patch.setattr(delimited, "_BLOCK", block)
        patch.setattr(layout, "SAMPLE_ROWS", n_sampled)
        patch.setattr(source, "_MAPPED", 1)
        frame, said = outcome(path, **options)
        patch.setattr(clean.CleanText, "columns", lambda *_: None)
        expected, expected_said = outcome(path, **options)
    assert said == expected_said
    if expected is not None:
        assert_frame_equal(frame, expected, check_exact=True)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(
    cells=st.lists(st.text('a ,"\n\r', max_size=6).map("w{}z".format), min_size=1, max_size=30),
    padding=st.sampled_from(["", " "]),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    block=st.integers(30, 300),
)
def test_cells_are_those_of_the_csv_module(tmp_path_factory, cells, padding, end, block):
    quoted = ['"' + cell.replace('"', '""') + '"' for cell in cells]
    text = end.join(["n,word,x", *(f"{i},{padding}{cell},1.5" for i, cell in enumerate(quoted))])
    expected = list(csv.reader(io.StringIO(text, newline=""), skipinitialspace=True))[1:]
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    path.write_bytes(text.encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_BLOCK", block)
        assert read_table(path)["word"].tolist() == [row[1] for row in expected]
        with open_batches(path) as batches:
            assert pa.Table.from_batches(batches).to_pandas().to_numpy().tolist() == expected


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    ("usual", "late", "kind"),
    [
        ("12", "007", "O"),
        ("12", '"0x1F"', "O"),
        ("12", " 01", "O"),
        ("12", "2.5", "f"),
        ("", "9007199254740993", "O"),
        ("2024-01-02", "2024-01-02 03:04:05.1234567", "M"),
    ],
)
def test_a_late_cell_overrules_the_sample(tmp_path, separator, usual, late, kind):
    rows = [["a", "b", "c"], *[["0", usual or "1", "w"]] * 300, ["1", usual, "w"], ["0", late, "w"]]
    (tmp_path / "t").write_text("\n".join(map(separator.join, rows)))
    frame = read_table(tmp_path / "t")
    assert [dtype.kind for dtype in frame.dtypes] == ["i", kind, "O"]
    assert kind != "O" or frame["b"].iloc[-1] == late.strip(' "')


@pytest.mark.parametrize("late", ["7", "07"])
def test_a_column_of_codes_hides_no_code_in_another(tmp_path, late):
    (tmp_path / "t").write_text("zip,n\n" + "01234,5\n" * 300 + f"12345,{late}\n")
    assert str(read_table(tmp_path / "t")["n"].iloc[-1]) == late


@given(st.lists(st.text("a é\t\x85\xa0\u1680\u2003\u205f\u3000東", max_size=3), max_size=3))
@settings(derandomize=True, max_examples=300, deadline=None, database=None)
def test_the_look_at_the_ends_of_cells_misses_no_space(cells):
    column = pa.chunked_array([cells], pa.string())
    assert strings.trimmed(column).to_pylist() == [cell.strip() or None for cell in cells]


def test_a_letter_after_many_numbers(tmp_path):
    (tmp_path / "t").write_text("level,n\n" + "170,1\n" * 150 + "171a,2\n")
    assert read_table(tmp_path / "t")["level"].tolist() == ["170"] * 150 + ["171a"]


def test_a_late_cell_with_line_breaks_may_lie_across_arrows_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(splitting, "_BLOCK", 64 - (2 << 11))
    (tmp_path / "t").write_text("n,word\n" + "1,a\n" * 300 + '2,"b\nc\nd"\n' * 100)
    assert read_table(tmp_path / "t")["word"].tolist() == ["a"] * 300 + ["b\nc\nd"] * 100


def test_the_csv_modules_limit_stays_as_it_was(tmp_path):
    (tmp_path / "t").write_text(f"n,text\n1,{'w' * 200_000}\n")
    program = (
        "import csv, sys; before = csv.field_size_limit(); import fastmine;"
        "print(len(fastmine.read_table(sys.argv[1]).text[0]), csv.field_size_limit() - before)"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, tmp_path / "t"], text=True)
    assert printed.split() == ["200000", "0"]


def test_numbers_are_correctly_rounded(tmp_path):
    rng = np.random.default_rng(0)
    anywhere = rng.integers(0, 2047 << 52, 20_000).view(np.float64).tolist()
    usual = (rng.normal(size=20_000) * 10.0 ** rng.integers(-9, 9, 20_000)).tolist()
    halfway = [(Decimal(x) + Decimal(math.nextafter(x, 9e99))) / 2 for x in usual]
    written = [f"{x:.{rng.integers(1, 22)}e}" for x in anywhere + usual + halfway]
    written += [*map(repr, usual), "9.007199254740993e15", "1e23", "4.9e-324", "0e999", "1e-999"]
    written += ["1.9999999999999999", "0." + "0" * 30 + "123", "1.8446744073709551616"]
    (tmp_path / "t").write_text("\n".join(["x", *written]))
    assert read_table(tmp_path / "t")["x"].tolist() == list(map(float, written))


@given(st.lists(st.sampled_from([b"\r", b"\n", b"a", b"b" * 239, b"c" * 1000, b"\0", b"\xe9"])))
@settings(derandomize=True, deadline=None, database=None)
def test_lines_are_counted(parts):
    text = b"".join(parts)
    assert records.count_lines(text) == len((text + b"x").splitlines()) - 1
