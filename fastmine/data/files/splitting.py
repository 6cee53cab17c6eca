"""Delimited text to columns with Arrow's CSV reader, and the faults that it would let pass."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fastmine._core.threads import usable_threads
from fastmine.data.files.cells import stripped
from fastmine.data.files.layout import Layout, is_value
from fastmine.data.files.records import Text, count_lines, excerpt, open_quote, width_error
from fastmine.data.files.strings import has_line_breaks, is_text, most_in_a_cell, trimmed
from fastmine.data.values.notation import MISSING_WORDS

OnBadRow = Callable[[int | None, str, str], object]

_BLOCK = 2**20
_HOLES = sorted(
    {spell(mark) for mark in MISSING_WORDS for spell in (str, str.upper, str.title)}
    | {"NaN", "NaT"}
)
_QUOTED = rb'"(?:[^"]++|"")*+"?'
_LINE_END = r"\r\n?|\n"


def read_columns(
    text: memoryview,
    separator: str,
    width: int,
    types: Mapping[int, pa.DataType],
    decimal: str = ".",
    line_breaks: bool = False,
) -> list[pa.ChunkedArray]:
    """The columns at the positions in `types`, on all cores. Text comes as written.

    Raises ArrowInvalid for a row of another width or a cell of another type. Unless `line_breaks`
    says that cells may hold some, one that does can have the same effect.
    """
    wanted = {str(j): kind for j, kind in types.items()}
    # Every block makes a chunk of every column, so a wide table needs large blocks.
    size = _BLOCK + min(width << 11, 2**27)
    return pyarrow.csv.read_csv(
        pa.py_buffer(text),
        pyarrow.csv.ReadOptions(
            use_threads=len(text) > size and usable_threads() > 1,
            block_size=size,
            column_names=list(map(str, range(width))),
        ),
        pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=line_breaks),
        pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types=wanted,
            include_columns=list(wanted),
            null_values=_HOLES,
            decimal_point=decimal,
        ),
    ).columns


def unpadded(text: bytes, separator: str) -> bytes:
    """Without the spaces that Arrow would take for cells, or that hide an opening quote from it."""
    if separator == " ":
        blank = np.frombuffer(text, np.uint8) <= ord(" ")
        if b" " not in (text[:1], text[-1:]) and not (blank[1:] & blank[:-1]).any():
            return text
        padding = rb"(?<![^ \r\n]) +| +(?![^\r\n])"
        return re.sub(rb"(?<![^ \r\n])(%b)|%b" % (_QUOTED, padding), rb"\1", text)
    if b'"' not in text or not re.search(rb' "(?!"[^\s%b])' % _escaped(separator), text):
        return text
    return re.sub(rb"(?<![^%b\r\n]) *(%b)" % (_escaped(separator), _QUOTED), rb"\1", text)


def _escaped(separator: str) -> bytes:
    return re.escape(separator.encode())


class Splitter:
    """Takes the rows of a file block by block, and knows the line of each.

    Cells beyond the first `used` must be blank. `notes` gathers what the user should hear.
    """

    def __init__(self, layout: Layout, on_bad_row: OnBadRow | None) -> None:
        self.layout, self._on_bad_row = layout, on_bad_row
        self.line, self.used = layout.start, layout.width
        self.notes: list[str] = []

    def split(self, text: bytes, final: bool) -> tuple[list[pa.ChunkedArray], bytes]:
        """Whole lines as columns of text, and the lines of a last row whose quote is still open."""
        block = _Block(unpadded(text, self.layout.separator), self.layout)
        columns, rest = block.columns, block.unfinished
        for row, certain in swallowed_rows(columns, block.text, self.layout):
            line, written = block.place(block.number_of(row))
            if certain:
                raise open_quote(self.line + line, written)
            self.notes = self.notes or [
                f"line {self.line + line} ({excerpt(written)}) has a quote that joins two lines "
                "into one row; remove it if they are two rows"
            ]
        dropped = self._report_bad_rows(block)
        self.line += count_lines(text) - count_lines(rest)
        if rest and final:
            raise open_quote(self.line, rest.splitlines()[0].decode())
        columns = columns[: self.used]
        if len(dropped := np.union1d(dropped, blank_rows(map(trimmed, block.columns)))):
            kept = pa.array(np.delete(np.arange(len(columns[0])), dropped))
            columns = [column.take(kept) for column in columns]
        return columns, rest

    def _report_bad_rows(self, block: "_Block") -> np.ndarray:
        """Returns the rows that Arrow took although they have a cell too many."""
        separator, width = self.layout.separator, self.layout.width
        bad = [
            (row.number, row.actual_columns, width)
            for row in block.invalid
            if row.text.replace(separator, "").replace('""', "").strip()
        ]
        surplus = np.empty(0, np.intp)
        for column in block.columns[self.used :]:
            surplus = np.union1d(surplus, np.flatnonzero(stripped(column).is_valid()))
        bad += [(block.number_of(row), width, self.used) for row in surplus.tolist()]
        for number, count, expected in sorted(bad):
            line, written = block.place(number)
            # A row of several lines may hide good rows behind a stray quote.
            if not self._on_bad_row or count_lines(written.encode()):
                model = self.layout.first._replace(cells=self.layout.first.cells[:expected])
                raise width_error(self.line + line, written, count, model, separator)
            reason = f"{count} cell{'s' * (count != 1)} instead of {expected}"
            self._on_bad_row(self.line + line, written, reason)
        return surplus


class _Block:
    """Whole lines, split in one piece. Arrow numbers the rows from 1, valid or not."""

    def __init__(self, text: bytes, layout: Layout) -> None:
        self.text = text = text if text[-1:] in b"\r\n" else text + b"\n"
        self.invalid: list[pyarrow.csv.InvalidRow] = []
        self.unfinished = b""
        self._places: _Places | None = None
        names = list(map(str, range(layout.width)))
        # Arrow closes an open quote at the end in silence. One would swallow this invalid row.
        last = "\0" + layout.separator * layout.width
        self.columns = pyarrow.csv.read_csv(
            pa.py_buffer(text + last.encode()),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(text) + len(last) + 1, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=layout.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=self._skip,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.string())
            ),
        ).columns
        if self.invalid and self.invalid[-1].text.endswith(last):
            written = [self.invalid.pop().text]
        else:
            written = [column[-1].as_py() for column in self.columns]
            self.columns = [column[:-1] for column in self.columns]
        start = len(text)
        if n_lines := sum(count_lines(cell.encode()) for cell in written):
            start -= sum(map(len, text.splitlines(True)[-n_lines:]))
        self.unfinished = text[start:]

    def _skip(self, row: pyarrow.csv.InvalidRow) -> str:
        self.invalid.append(row)
        return "skip"

    def number_of(self, row: int) -> int:
        """The number of the row at that position in the columns."""
        return int(self._found().valid[row]) + 1

    def place(self, number: int) -> tuple[int, str]:
        """A row's first line, counted from 0, and its text."""
        _, starts, lines = self._found()
        written = b"".join(lines[starts[number - 1] : starts[number]])
        return int(starts[number - 1]), written.decode().rstrip("\r\n")

    def _found(self) -> "_Places":
        if not self._places:
            heights = np.ones(len(self.columns[0]) + len(self.invalid), np.int64)
            valid = np.delete(np.arange(len(heights)), [row.number - 1 for row in self.invalid])
            for row in self.invalid:
                heights[row.number - 1] += count_lines(row.text.encode())
            for column in filter(has_line_breaks, self.columns):
                heights[valid] += pc.count_substring_regex(column, _LINE_END).to_numpy()
            self._places = _Places(valid, np.r_[0, heights.cumsum()], self.text.splitlines(True))
        return self._places


class _Places(NamedTuple):
    valid: np.ndarray  # the index among all rows of each row in the columns
    starts: np.ndarray  # the line that each row starts in
    lines: list[bytes]


def blank_rows(columns: Iterable[pa.ChunkedArray]) -> np.ndarray:
    """The positions of the rows whose cells are all null."""
    blank = []
    for cells in columns:
        if not cells.null_count:
            return np.empty(0, np.intp)
        blank.append(cells.is_null())
    return np.flatnonzero(reduce(pc.and_, blank))


def swallowed_rows(
    columns: list[pa.ChunkedArray], text: Text, layout: Layout
) -> Iterator[tuple[int, bool]]:
    """The rows in which a cell holds what look like further rows, and whether that is certain.

    Two stray quotes in one column make such a cell, and leave the row as wide as the others.
    """
    separator, width = layout.separator, layout.width
    for j, column in enumerate(columns):
        if not (is_text(column) and has_line_breaks(column)):
            continue
        if most_in_a_cell(column, separator) < width - 1:
            continue
        suspects = pc.match_substring_regex(column, _rows_pattern(separator, width, j))
        rows = np.flatnonzero(suspects.fill_null(False))
        position = 0
        for row, cell in zip(rows.tolist(), column.filter(suspects).to_pylist(), strict=True):
            # Arrow accepts text after a closing quote, but no program writes any.
            position = text.find(b'"%b"' % cell.replace('"', '""').encode(), position)
            ends = cell[0] + cell[-1]
            if position < 0 or not ends.strip(separator + "\r\n"):
                yield row, True
                return
            parts = [line.split(separator) for line in re.split(_LINE_END, cell) if line]
            parts[0][:0] = [""] * j
            cells = [part[i].strip() for part in parts for i in layout.typed if i < len(part)]
            fits = [is_value(cell) for cell in cells if cell.lower() not in MISSING_WORDS]
            if 2 * sum(fits) > len(fits) or (width > 2 and not layout.typed):
                yield row, len(parts) > 2


def _rows_pattern(separator: str, width: int, j: int) -> str:
    """The end of a row from column `j` on, any whole rows, and the start of one up to `j`."""
    mark = f"\\x{ord(separator):02x}"
    cell = rf"[^{mark}\r\n]*"

    def cells(count: int) -> str:
        repeats = count - 1 if count <= 100 else "100,"  # RE2 limits the number
        return f"{cell}({mark}{cell}){{{repeats}}}"

    return rf"^{cells(width - j)}[\r\n]+({cells(width)}[\r\n]+)*{cells(j + 1)}$"
