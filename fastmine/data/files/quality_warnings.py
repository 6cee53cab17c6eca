"""What a user should hear about a table that was read from text cells."""

from collections.abc import Iterator
from itertools import islice

from fastmine.data.files.cells import ParsedColumn, numbers_of
from fastmine.data.files.grid import Grid
from fastmine.data.values.guessing import Remark

# Each takes a walk through the rows to find its line.
_MOST_WARNINGS = 10
_OTHER_MARK = (
    "which is no number with the decimal mark {!r}, so the column is text; "
    "correct it, or list it in symbolic"
)


def cell_warnings(grid: Grid, columns: dict[str, ParsedColumn], decimal: str) -> list[str]:
    found = _remarks(columns, decimal)
    remarks = [
        f"{grid.locate(name, cell)}, {why}" for name, (cell, why) in islice(found, _MOST_WARNINGS)
    ]
    if n_more := sum(1 for _ in found):
        remarks.append(f"{n_more:,} more of its columns have such cells")
    return remarks


def _remarks(columns: dict[str, ParsedColumn], decimal: str) -> Iterator[tuple[str, Remark]]:
    for name, column in columns.items():
        if column.values and column.mark_beside(decimal) not in column.values:
            cells = column.cells.combine_chunks()
            cell = cells[int(numbers_of(cells, decimal)[1].argmax())].as_py()
            yield name, Remark(cell, _OTHER_MARK.format(decimal))
        elif column.remark:
            yield name, column.remark
