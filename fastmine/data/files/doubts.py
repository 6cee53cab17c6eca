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


def find_doubts(
    grid: Grid, columns: dict[str, Column], decimal: str, as_text: Container[str]
) -> list[str]:
    found = _doubtful_cells(columns, decimal, as_text)
    doubts = [grid.locate(name, cell) + why for name, cell, why in islice(found, _MOST_DOUBTS)]
    if n_more := sum(1 for _ in found):
        doubts.append(f"{n_more:,} more of its columns are text for such reasons")
    name, cells = next(iter(grid.cells.items()))
    if label := _total_label(cells):
        doubts.append(
            f"{grid.locate(name, label)} and is read as data; "
            "delete it if it sums up the other rows"
        )
    return doubts


def _doubtful_cells(
    columns: dict[str, Column], decimal: str, as_text: Container[str]
) -> Iterator[tuple[str, str, str]]:
    """For each column that nearly holds numbers or dates, its name, a cell and the reason."""
    for name, column in columns.items():
        if decimal in column.values or name in as_text:
            continue
        if cell := column.stray_under(decimal):
            why = (
                f", which is no number with the decimal mark {decimal!r}, so the column is text; "
                "correct it, or list it in symbolic"
            )
            yield name, cell, why
        elif cell := _odd_date(column.cells):
            why = (
                ", so the column is text; for its dates to have an order, write them as 2024-12-31"
            )
            yield name, cell, why


def _odd_date(cells: pa.ChunkedArray) -> str | None:
    """If the column starts with dates, a cell that is no ISO date."""
    first = cells[0].as_py() if len(cells) else ""
    if first and not any(map(str.isdigit, first)) and first.lower() not in MISSING:
        return None
    start = [cell for cell in cells[:100].to_pylist() if cell and cell.lower() not in MISSING]
    n_dates = sum(1 for cell in start if ISO_DATE.match(cell) or _OTHER_DATE.match(cell))
    if 2 * n_dates <= len(start):
        return None
    dated = pc.match_substring_regex(cells, ISO_DATE.pattern)
    odd = cells.filter(pc.invert(pc.or_(dated, is_hole(cells))))
    return odd[0].as_py() if len(odd) else _first_invalid(cells.filter(dated).unique())


def _first_invalid(dates: pa.Array) -> str:
    """Of cells in the ISO form that Arrow refuses, the first: a 30 February, or a new offset."""
    ends = range(1, len(dates))
    return dates[bisect_left(ends, True, key=lambda end: as_dates(dates[:end]) is None)].as_py()


def _total_label(column: pa.ChunkedArray) -> str | None:
    """The last cell, if it alone in its column announces totals."""
    label = str(column[-1].as_py()) if len(column) else ""
    announces = label.lower().strip(": ") in ("total", "totals", "grand total", "sum")
    return (
        label.strip() if announces and pc.index(column, label).as_py() == len(column) - 1 else None
    )
