"""The text cells of a delimited file or a sheet, under their names, and their decimal mark."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastmine._core.threads import thread_pool, usable_threads
from fastmine.data.files.cells import ParsedColumn, read_column, stripped
from fastmine.data.files.layout import Layout
from fastmine.data.files.records import Record, excerpt
from fastmine.errors import DataError

T = TypeVar("T")

# In shorter columns the time goes to Python, and threads only fight for its lock.
_ROWS_FOR_THREADS = 10_000


class Grid:
    """`rows` walks the rows of data again, to find the line for a message.

    `known` has the `ParsedColumn.values` of some columns already. The cells of those that hold
    numbers are not in `columns`: `fetch` gets them by position if they are needed after all.
    `notes` are what the user should hear about the rows.
    """

    def __init__(
        self,
        columns: list[pa.ChunkedArray],
        layout: Layout,
        rows: Callable[[], Iterable[Record]],
        notes: Sequence[str] = (),
        known: dict[int, dict[str, np.ndarray]] | None = None,
        fetch: Callable[[list[int]], list[pa.ChunkedArray] | None] = lambda _: None,
    ) -> None:
        known, width = known or {}, len(columns)
        written = layout.names() + [""] * width
        while width > 1 and not (written[width - 1] or known.get(width - 1)):
            if not is_empty(columns[width - 1]):
                break
            width -= 1
        names = unique_names(written[:width])
        self.cells = dict(zip(names, columns, strict=False))
        self.layout, self.notes = layout, [*layout.notes(), *notes]
        self._known = {names[position]: values for position, values in known.items()}
        self._rows, self._fetch = rows, fetch

    def read(
        self,
        decimal: str | None,
        as_text: Container[str] = (),
        left_out: Container[str] = (),
        usual_decimal: str | None = None,
    ) -> tuple[dict[str, ParsedColumn], str]:
        """What each column may be, and the decimal mark that decides."""
        marks = decimal or ".,"
        columns = self.read_columns(marks, as_text, left_out)
        decimal = decimal or self.find_decimal(columns, usual_decimal)
        outvoted = [name for name in columns if decimal not in (self._known.get(name) or marks)]
        self._forget(outvoted)
        return columns | {name: read_column(self.cells[name], marks) for name in outvoted}, decimal

    def read_columns(
        self, marks: str, as_text: Container[str] = (), left_out: Container[str] = ()
    ) -> dict[str, ParsedColumn]:
        """What each column may be under each of the decimal `marks`."""

        def read(name: str) -> ParsedColumn:
            if name in self._known:
                return ParsedColumn(self.cells[name], self._known[name])
            if name in as_text:
                return ParsedColumn(stripped(self.cells[name]), {})
            return read_column(self.cells[name], marks)

        kept = [name for name in self.cells if name not in left_out]
        self._forget([name for name in kept if name in as_text and self._known.get(name)])
        n_rows = max((len(self.cells[name]) for name in kept if name not in self._known), default=0)
        return dict(zip(kept, map_columns(read, kept, n_rows), strict=True))

    def texts(self) -> list[pa.ChunkedArray]:
        """The cells of all columns, also of those known to hold numbers."""
        self._forget([name for name, values in self._known.items() if values])
        return list(self.cells.values())

    def _forget(self, names: list[str]) -> None:
        if names:
            position = {name: j for j, name in enumerate(self.cells)}
            fetched = self._fetch([position[name] for name in names]) or []
            for name, cells in zip(names, fetched, strict=True):
                self.cells[name] = cells
                del self._known[name]

    def locate(self, name: str, cell: str) -> str:
        position = list(self.cells).index(name)
        line = next(
            row.line for row in self._rows() if row.cells[position : position + 1] == [cell]
        )
        return f"line {line} has {excerpt(cell)} in column {name!r}"

    def find_decimal(self, columns: dict[str, ParsedColumn], usual: str | None = None) -> str:
        """The mark that most columns demand. Failing that, `usual` or the separator's own."""
        customary = usual or customary_mark(self.layout.separator)
        other = "," if customary == "." else "."
        if demands := demands_of(columns):
            return max(customary, other, key=demands.__getitem__)
        mark = "."
        for name, (cells, values, *_) in columns.items():
            if values and values["."] is not values[","]:
                if usual:
                    return usual
                mark = customary
                if doubtful := cells.filter(pc.match_substring_regex(cells, rf"\d[{other}]")):
                    raise DataError(
                        f"{self.locate(name, doubtful[0].as_py())}, where {other!r} could mark "
                        "decimals or thousands; set decimal to '.' or ','"
                    )
        return mark


def customary_mark(separator: str) -> str:
    return "," if separator == ";" else "."


def demands_of(columns: dict[str, ParsedColumn]) -> Counter[str]:
    """For each decimal mark, the number of columns that are numbers under it alone."""
    return Counter(
        m for column in columns.values() if len(column.values) == 1 for m in column.values
    )


def map_columns(
    job: Callable[[Any], T], columns: Sequence[Any], n_rows: int | None = None
) -> list[T]:
    """`map`, on threads if the columns are long. `n_rows` is for items that only stand for them."""
    if len(columns) < 2 or (len(columns[0]) if n_rows is None else n_rows) < _ROWS_FOR_THREADS:
        return list(map(job, columns))
    with thread_pool(usable_threads()) as pool:
        return list(pool.map(job, columns))


def is_empty(cells: pa.ChunkedArray) -> bool:
    return not any(stripped(part).null_count < len(part) for part in (cells[:1], cells))


def unique_names(written: list[str]) -> list[str]:
    """A blank name becomes x0, x1, ... by position; a second `a` becomes `a_2`."""
    taken = set(written)
    if len(taken) == len(written) and "" not in taken:
        return written
    names: dict[str, None] = {}
    copies: Counter[str] = Counter()
    for position, given in enumerate(written):
        name = stem = given or f"x{position}"
        while name in names or (name != given and name in taken):
            copies[stem] += 1
            name = f"{stem}_{copies[stem] + 1}"
        names[name] = None
    return list(names)
