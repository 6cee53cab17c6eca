"""A sheet of a workbook as text cells, so that it is read by the rules for delimited text."""

import io
from datetime import date
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from fastmine.data.columns import match
from fastmine.data.files.grid import Grid
from fastmine.data.files.layout import SAMPLE_ROWS, place_table
from fastmine.data.files.records import Record, columns_of
from fastmine.data.files.source import Options
from fastmine.data.schema import listed
from fastmine.errors import DataError


def read_sheet(data: bytes, options: Options) -> tuple[Grid, dict[str, Any]]:
    """The chosen sheet, or else the largest visible one, and its layout.

    The decimal mark in that is None if only the sheet's text can tell it.
    """
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = _candidates(book, options.sheet)
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
        stored = sheet.to_python()
    except CalamineError as error:
        raise DataError(f"this cannot be read as a workbook: {error}") from None
    fractions = any(isinstance(value, float) and value % 1 for row in stored for value in row)
    decimal = options.decimal or ("." if fractions else None)
    rows = [
        Record(line, cells)
        for line, values in enumerate(stored, sheet.start[0] + 1 if sheet.start else 1)
        if any(cells := [_written(value, decimal or ".") for value in values])
    ]
    if not rows:
        raise DataError(f"the sheet {sheet.name!r} is empty")
    layout = place_table(rows[:SAMPLE_ROWS], ",", options.header)
    rows = rows[rows.index(layout.header or layout.first) :]
    # A title may start further left than the table.
    if indent := min(next(i for i, cell in enumerate(row.cells) if cell) for row in rows):
        rows = [Record(line, cells[indent:]) for line, cells in rows]
        layout = place_table(rows[:SAMPLE_ROWS], ",", layout.header is not None)
    rows = rows[rows.index(layout.first) :]
    columns = columns_of((row.cells for row in rows), len(layout.first.cells))
    found = {"format": "xlsx", "sheet": sheet.name, "sheets": book.sheet_names, "decimal": decimal}
    return Grid(columns, layout, lambda: rows), found | layout.lines()


def _candidates(book: CalamineWorkbook, sheet: str | int | None) -> list[str]:
    names = book.sheet_names
    if sheet is None:
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        return shown or names
    position = match([sheet], names)[0] if isinstance(sheet, str) else sheet
    if position is None or not 0 <= position < len(names):
        raise DataError(f"there is no sheet {sheet!r}; the sheets are {listed(names, 20)}")
    return [names[position]]


def _written(value: object, decimal: str) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    if isinstance(value, bool):
        return str(value).upper()
    return value.isoformat() if isinstance(value, date) else str(value).strip()
