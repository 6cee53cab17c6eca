"""The kernel for regular text against the rules in Python."""

import math
import warnings
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from fastmine import DataError, read_table
from fastmine._core import fields
from fastmine.data.files import regular, source
from fastmine.data.files.records import lines, written_rows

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
    block=st.integers(1, 60),
)
def test_the_kernel_changes_no_result(tmp_path_factory, table, decimal, symbolic, block):
    text, separator, width = table
    path = tmp_path_factory.getbasetemp() / "regular.csv"
    path.write_bytes(text.encode())
    options = {"separator": separator, "header": True, "decimal": decimal, "symbolic": symbolic}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(regular, "_BLOCK", block - (width << 11))
        patch.setattr(regular, "_SAMPLE", block)
        patch.setattr(source, "_MAPPED", 1)
        frame, said = outcome(path, **options)
        patch.setattr(regular.Regular, "_split", lambda *_: None)
        expected, expected_said = outcome(path, **options)
    assert said == expected_said
    if expected is not None:
        assert_frame_equal(frame, expected, check_exact=True)


@settings(derandomize=True, max_examples=500, deadline=None, database=None)
@given(text=st.text('a1,,"\n\r ', max_size=20).map(str.encode), width=st.integers(1, 3))
def test_cells_are_those_of_the_csv_module(text, width):
    columns = regular.Regular(text, 0, ",", width).cells(range(width))
    # In a row of several lines, only the kernel allows a space after a closing quote.
    if columns and not (b'" ' in text and len(text.splitlines()) > 1):
        expected = [
            [c.strip() or None for c in row[1]] for row in written_rows(lines(text), ",", 1)
        ]
        assert list(map(list, zip(*(c.to_pylist() for c in columns), strict=True))) == expected


def test_cells_of_several_lines_are_split_in_blocks(monkeypatch):
    monkeypatch.setattr(regular, "_BLOCK", 50 - (2 << 11))
    _, words = regular.Regular(b'1,"a\nb\n""c"""\n' * 100, 0, ",", 2).cells(range(2))
    assert words.to_pylist() == ['a\nb\n"c"'] * 100
    assert words.num_chunks > 10


def test_numbers_are_correctly_rounded():
    rng = np.random.default_rng(0)
    anywhere = rng.integers(0, 2047 << 52, 20_000).view(np.float64).tolist()
    usual = (rng.normal(size=20_000) * 10.0 ** rng.integers(-9, 9, 20_000)).tolist()
    halfway = [(Decimal(x) + Decimal(math.nextafter(x, 9e99))) / 2 for x in usual]
    written = [f"{x:.{rng.integers(1, 22)}e}" for x in anywhere + usual + halfway]
    written += [*map(repr, usual), "9.007199254740993e15", "1e23", "4.9e-324", "0e999", "1e-999"]
    written += ["1.9999999999999999", "0." + "0" * 30 + "123", "1.8446744073709551616"]
    _, known = regular.Regular("\n".join(written).encode(), 0, ",", 1).columns(".")
    assert known[0]["."].tolist() == list(map(float, written))


@given(st.lists(st.sampled_from([b"\r", b"\n", b"a", b"b" * 239, b"c" * 1000, b"\0", b"\xe9"])))
@settings(derandomize=True, deadline=None, database=None)
def test_counts(parts):
    text = b"".join(parts)
    assert fields.count_lines(text) == len((text + b"x").splitlines()) - 1
    assert fields.ascii_length(text) == len(text) - len(text.lstrip(b"\r\nabc"))
