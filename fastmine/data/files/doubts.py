"""What a user should hear about a table that was read from text cells."""

import re
from bisect import bisect_left
from collections.abc import Container, Iterator
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from fastmine.data.files.cells import ISO_DATE, MISSING, Column, as_dates, is_hole
from fastmine.data.files.grid import Grid

# Each takes a walk through the rows to find its line.
_MOST_DOUBTS = 10
_MONTH = r"[^\W\d]{3,9}"
_OTHER_DATE = re.compile(
    rf"(\d\d?[./ -]+(\d\d?|{_MONTH})[./ -]+|{_MONTH}\.? \d\d?,? )\d{{4}}\b"
    rf"|\d\d?(/\d\d?/|[ -]{_MONTH}[ -])\d\d\b|\d\d[.-]\d\d[.-]\d\d$"
    r"|\d{4}([./\u5e74]\d\d?[./\u6708]\d|-(\d-\d|\d\d-\d\b))"
)
_SIGN = "[$%\u00a3\u00a5\u20ac]"
_AMOUNT = re.compile(rf"-?({_SIGN}\s?-?\d[\d.,\s]*|\d[\d.,\s]*{_SIGN})")

_NO_NUMBER = (
    ", which is no number with the decimal mark {!r}, so the column is text; "
    "correct it, or list it in symbolic"
)
_NO_AMOUNT = ", so the column is text; for its amounts to have an order, remove the signs"
_NO_DATE = ", so the column is text; for its dates to have an order, write them as 2024-12-31"


def find_doubts(
    grid: Grid, columns: dict[str, Column], decimal: str, as_text: Container[str]
) -> list[str]:
    found = _doubtful_cells(columns, decimal, as_text)
    doubts = [grid.locate(name, cell) + why for name, cell, why in islice(found, _MOST_DOUBTS)]
    if n_more := sum(1 for _ in found):
        doubts.append(f"{n_more:,} more of its columns are text for such reasons")
    return doubts


def _doubtful_cells(
    columns: dict[str, Column], decimal: str, as_text: Container[str]
) -> Iterator[tuple[str, str, str]]:
    """For each column that nearly holds numbers or dates, its name, a cell and the reason."""
    for name, column in columns.items():
        if decimal in column.values or name in as_text:
            continue
        start = _start(column.cells)
        if cell := column.stray_under(decimal):
            yield name, cell, _NO_NUMBER.format(decimal)
        elif start and all(map(_AMOUNT.fullmatch, start)):
            yield name, start[0], _NO_AMOUNT
        elif 2 * sum(bool(ISO_DATE.match(c) or _OTHER_DATE.match(c)) for c in start) > len(start):
            yield name, _odd_date(column.cells), _NO_DATE


def _start(cells: pa.ChunkedArray) -> list[str]:
    """The first cells that are not missing; none if the very first is a plain word."""
    first = cells[0].as_py() if len(cells) else ""
    if first and not any(map(str.isdigit, first)) and first.lower() not in MISSING:
        return []
    return [cell for cell in cells[:20].to_pylist() if cell and cell.lower() not in MISSING]


def _odd_date(cells: pa.ChunkedArray) -> str:
    """A cell that keeps the column from being read as dates."""
    dated = pc.match_substring_regex(cells, ISO_DATE.pattern)
    odd = cells.filter(pc.invert(pc.or_(dated, is_hole(cells))))
    return odd[0].as_py() if len(odd) else _first_invalid(cells.filter(dated).unique())


def _first_invalid(dates: pa.Array) -> str:
    """Of cells in the ISO form that Arrow refuses, the first: a 30 February, or a new offset."""
    ends = range(1, len(dates))
    return dates[bisect_left(ends, True, key=lambda end: as_dates(dates[:end]) is None)].as_py()
