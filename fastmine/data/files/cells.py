"""From a column of text cells to numbers, dates or text. The whole column decides."""

import re
from collections.abc import Mapping
from contextlib import suppress
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastmine.data.values.cells import count, distinct, is_missing
from fastmine.data.values.dates import iso_dates
from fastmine.data.values.guessing import Remark, guess
from fastmine.data.values.learning import may_be_values
from fastmine.data.values.notation import Notation, Reading
from fastmine.data.values.numbers import read_numbers

_ISO_DATE = re.compile(r"^\d{4}-\d\d-\d\d")
_CODE = re.compile(r"0\d+")
_SAMPLE = 1000
_INTEGER = re.compile(r"-?\d+")
# A number whose point cannot be a mark of thousands, as that of 1.234 can.
_FRACTION = re.compile(r"-?(?![1-9]\d?\d?\.\d\d\d$)\d*\.\d+([eE][-+]?\d+)?")


class ParsedColumn(NamedTuple):
    """What a column may be, until the file's decimal mark is known."""

    cells: pa.ChunkedArray
    # Under each decimal mark that fits the cells: the same array, if the mark makes no difference.
    values: dict[str, np.ndarray]
    notations: Mapping[str, Notation] = MappingProxyType({})  # likewise, unless they are plain
    remark: Remark | None = None

    def mark_beside(self, decimal: str) -> str:
        """The file's decimal mark, unless the column holds amounts such as 7,50 € in the other."""
        amounts = (mark for mark, own in self.notations.items() if own.units)
        return decimal if decimal in self.values else next(amounts, decimal)


def read_column(cells: pa.ChunkedArray, marks: str) -> ParsedColumn:
    """Try the cells as numbers, with each of the decimal `marks`, and as dates."""
    # A cast that fails takes ten times as long as one that works, so look before trying.
    head = [cell for cell in cells[:12].to_pylist() if cell]
    if any(map(_CODE.fullmatch, head)) and pc.all(pc.ascii_is_decimal(cells)).as_py():
        return ParsedColumn(cells, {})
    if values := _plain_numbers(cells, head, marks):
        return ParsedColumn(cells, values)
    if head and all(map(_ISO_DATE.match, head)) and (dates := iso_dates(cells)) is not None:
        return ParsedColumn(cells, dict.fromkeys(marks, dates))
    cells = stripped(cells)
    if cells.null_count == len(cells):
        return ParsedColumn(cells, dict.fromkeys(marks, np.full(len(cells), np.nan)))
    start = cells[:_SAMPLE].unique().drop_null()
    if len(start) > _SAMPLE // 10 and not _may_be_values(start):
        return ParsedColumn(cells, {})
    rows, texts = distinct(cells)
    if not _may_be_values(texts):
        return ParsedColumn(cells, {})
    readings, remark = guess(texts, np.bincount(rows), marks)
    by_text = {id(own): _in_own_type(own, texts) for own in readings.values()}
    if any(own is None for own in by_text.values()):
        return ParsedColumn(cells, {})
    by_row = {key: own[rows] for key, own in by_text.items() if own is not None}
    values = {mark: by_row[id(own)] for mark, own in readings.items()}
    return ParsedColumn(
        cells, values, {mark: own.notation for mark, own in readings.items()}, remark
    )


def numbers_of(cells: pa.Array, decimal: str) -> tuple[np.ndarray, np.ndarray]:
    """Text cells as float64, and a mask of those that are neither a number nor a missing mark.

    Missing and masked cells are both NaN.
    """
    return read_numbers(cells, Notation(decimal=decimal))


def stripped(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    cells = pc.utf8_trim_whitespace(cells)
    empty = pc.equal(cells, "")
    return pc.if_else(empty, None, cells) if pc.any(empty).as_py() else cells


def _may_be_values(texts: pa.Array) -> bool:
    return may_be_values(texts[:: 1 + len(texts) // 40].to_pylist())


def _plain_numbers(cells: pa.ChunkedArray, head: list[str], marks: str) -> dict[str, np.ndarray]:
    """A short cut for cells that Arrow can cast as they are; empty where it does not apply."""
    with suppress(pa.ArrowInvalid):
        if "." in marks and any(map(_FRACTION.fullmatch, head)):
            return {".": cells.cast(pa.float64()).to_numpy()}
        if head and all(map(_INTEGER.fullmatch, head)):
            values = cells.cast(pa.int64()).to_numpy()
            exact = not cells.null_count or np.nanmax(np.abs(values)) < 2**53
            # Of the cells that start with 0, all but "0" itself are codes: 01, 00 or 0x1F.
            zeros = cells.filter(pc.starts_with(cells, "0"))
            if exact and (not len(zeros) or pc.max(pc.binary_length(zeros)).as_py() == 1):
                return dict.fromkeys(marks, values)
    return {}


def _in_own_type(reading: Reading, texts: pa.Array) -> np.ndarray | None:
    """The values, as int64 if all are written as whole numbers. None if some would lose digits."""
    values, _, notation = reading
    written = texts.filter(pc.invert(is_missing(texts)))
    fractions = rf"[{notation.decimal}\x{{ff0c}}\x{{ff0e}}]|\d[eE]|(?i:inf)"
    if values.dtype.kind == "M" or count(written, fractions) or (values % 1 > 0).any():
        return values
    complete = not np.isnan(values).any()
    if np.nanmax(np.abs(values)) < 2**53:
        return values.astype(np.int64) if complete else values
    with suppress(pa.ArrowInvalid):
        return pc.utf8_ltrim(texts, "+").cast(pa.int64()).to_numpy() if complete else None
    return None
