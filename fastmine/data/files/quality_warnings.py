"""What a user should hear about a table that was read from text cells."""

from collections.abc import Iterator
from itertools import islice

from fastmine.data.files.cells import Column, numbers_of
from fastmine.data.files.grid import Grid
from fastmine.data.values.guessing import Doubt

# Each takes a walk through the rows to find its line.
_MOST_DOUBTS = 10
_OTHER_MARK = (
    "which is no number with the decimal mark {!r}, so the column is text; "
    "correct it, or list it in symbolic"
)


def find_doubts(grid: Grid, columns: dict[str, Column], decimal: str) -> list[str]:
    found = _doubtful_cells(columns, decimal)
    doubts = [
        f"{grid.locate(name, cell)}, {why}" for name, (cell, why) in islice(found, _MOST_DOUBTS)
    ]
    if n_more := sum(1 for _ in found):
        doubts.append(f"{n_more:,} more of its columns have such cells")
    return doubts


def _doubtful_cells(columns: dict[str, Column], decimal: str) -> Iterator[tuple[str, Doubt]]:
    for name, column in columns.items():
        if column.values and decimal not in column.values:
            cells = column.cells.combine_chunks()
            cell = cells[int(numbers_of(cells, decimal)[1].argmax())].as_py()
            yield name, Doubt(cell, _OTHER_MARK.format(decimal))
        elif column.doubt:
            yield name, column.doubt
