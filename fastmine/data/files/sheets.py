"""A sheet of a workbook as text cells, so that it is read by the rules for delimited text."""

import io
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from itertools import islice, pairwise
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from fastmine.data.columns import match
from fastmine.data.files.footer import Row, find_footer
from fastmine.data.files.grid import Grid
from fastmine.data.files.layout import SAMPLE_ROWS, place_table
from fastmine.data.files.records import Record, Text
from fastmine.data.files.source import Options
from fastmine.data.wording import listed
from fastmine.errors import DataError


def read_sheet(data: Text, options: Options) -> tuple[Grid, dict[str, Any]]:
    """The chosen sheet, or else the largest visible one, and its layout.

    The decimal mark in that is None if only the sheet's text can tell it.
    """
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = _candidates(book, options.sheet)
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
        stored = sheet.to_python(empty_as_none=True)
    except CalamineError as error:
        if _has_password(data):
            raise DataError("this workbook has a password; save a copy without one") from None
        raise DataError(f"this cannot be read as a workbook: {error}") from None
    fractions = any(isinstance(value, float) and value % 1 for row in stored for value in row)
    decimal = options.decimal or ("." if fractions else None)
    numbered = enumerate(stored, sheet.start[0] + 1 if sheet.start else 1)
    rows = {line: row for line, row in numbered if not _is_blank(row)}
    if not rows:
        raise DataError(f"the sheet {sheet.name!r} is empty")
    grid = _grid(rows, options.header, decimal)
    found = {"format": "xlsx", "sheet": sheet.name, "sheets": book.sheet_names, "decimal": decimal}
    return grid, found | grid.layout.lines()


def _has_password(data: Text) -> bool:
    """calamine names this cause only for a file whose suffix tells the format."""
    for suffix in (".xlsx", ".xls", ".ods"):
        with tempfile.NamedTemporaryFile(suffix=suffix) as copy:
            copy.write(data)
            copy.flush()
            try:
                CalamineWorkbook.from_path(copy.name).close()
            except CalamineError as error:
                if isinstance(error, PasswordError):
                    return True
    return False


def _grid(rows: dict[int, list[Any]], header: bool | None, decimal: str | None) -> Grid:
    """From the rows that hold anything, by their numbers."""
    mark = decimal or "."

    def records(first_line: int) -> Iterator[Record]:
        for line, row in rows.items():
            if line >= first_line:
                yield Record(line, [_written(value, mark) for value in row])

    layout = place_table(list(islice(records(0), SAMPLE_ROWS)), ",", header)
    top = (layout.header or layout.first).line
    # A title may start further left than the table.
    rows = {line: row for line, row in rows.items() if line >= top}
    width = layout.width
    if indent := next(j for j in range(width) if not _is_blank(r[j] for r in rows.values())):
        rows = {line: row[indent:] for line, row in rows.items()}
        layout = place_table(list(islice(records(0), SAMPLE_ROWS)), ",", layout.header is not None)

    def above(stop: float) -> list[tuple[Any, ...]]:
        data = (row for line, row in rows.items() if layout.start <= line < stop)
        return list(zip(*data, strict=True))

    last_rows = (
        Row(line, [_written(value, mark) for value in rows[line]], line > before + 1)
        for line, before in pairwise(reversed(rows))
        if line > layout.start
    )
    stop, notes = find_footer(
        last_rows, layout, lambda stop: [[_cells(column, mark) for column in above(stop)]], int
    )
    stored = above(stop or np.inf)

    def fetch(positions: list[int]) -> list[pa.ChunkedArray]:
        return [_cells(stored[j], mark) for j in positions]

    known = {
        j: dict.fromkeys(".,", numbers)
        for j, column in enumerate(stored)
        if (numbers := _numbers(column)) is not None
    }
    columns = [_cells(() if j in known else column, mark) for j, column in enumerate(stored)]
    return Grid(columns, layout, lambda: records(layout.start), notes, known, fetch)


def _is_blank(values: Iterable[Any]) -> bool:
    return all(value is None or (isinstance(value, str) and not value.strip()) for value in values)


def _numbers(column: Sequence[Any]) -> np.ndarray | None:
    """The column, if all its values are numbers, and none is so large that it may be a code."""
    if set(map(type, column)) - {NoneType} not in ({float}, {int}, {float, int}):
        return None
    numbers = np.array(column, np.float64)
    if np.nanmax(np.abs(numbers)) >= 1e15:
        return None
    return numbers if (numbers % 1).any() else numbers.astype(np.int64)


def _cells(column: Sequence[Any], decimal: str) -> pa.ChunkedArray:
    return pa.chunked_array([[_written(value, decimal) or None for value in column]], pa.string())


def _candidates(book: CalamineWorkbook, sheet: str | int | None) -> list[str]:
    names = book.sheet_names
    tables = [s for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
    if sheet is None:
        if not tables:
            raise DataError("this workbook holds only charts, and no sheet of cells")
        shown = [s for s in tables if s.visible == SheetVisibleEnum.Visible]
        return [s.name for s in shown or tables]
    position = match([sheet], names)[0] if isinstance(sheet, str) else sheet
    if position is None or not 0 <= position < len(names):
        raise DataError(f"there is no sheet {sheet!r}; the sheets are {listed(names, 20)}")
    if names[position] not in (with_cells := [s.name for s in tables]):
        raise DataError(
            f"the sheet {names[position]!r} is a chart or a macro, not a table; "
            f"the sheets of cells are {listed(with_cells, 20)}"
        )
    return [names[position]]


def _written(value: object, decimal: str) -> str:
    if isinstance(value, str):
        return value.strip()
    if value is None:
        return ""
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    if isinstance(value, bool):
        return str(value).upper()
    return value.isoformat() if isinstance(value, date) else str(value)
