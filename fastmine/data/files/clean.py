"""A text without faulty rows, read in one call of Arrow, which also converts the plain columns."""

import re
from collections import Counter
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastmine.data.files.cells import read_column
from fastmine.data.files.grid import map_columns
from fastmine.data.files.layout import Layout
from fastmine.data.files.records import Text
from fastmine.data.files.splitting import blank_rows, read_columns, swallowed_rows, unpadded
from fastmine.data.files.strings import first_two_bytes, is_text, trimmed
from fastmine.data.values.notation import MISSING_WORDS

_TEXT = pa.large_string()  # which pandas takes without a copy
_PIECE = 2**19
_MOST_RETRIES = 3


def _lines_of(cell: str) -> re.Pattern[str]:
    """Possessive, since going back into earlier lines would take exponential time."""
    return re.compile(rf"(?>(?:{cell})\n)++", re.ASCII)


_INTEGERS = _lines_of(r"-?(?:0|[1-9]\d{0,17})")
_DATES = _lines_of(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)?")
_DECIMALS = {mark: _lines_of(rf"-?(?:\d*[{mark}])?\d+(?:[eE][-+]?\d+)?") for mark in ".,"}
# A mark that cannot be one of thousands, as that of 1.234 can.
_FRACTION = {
    mark: re.compile(rf"^-?(?![1-9]\d?\d?[{mark}]\d\d\d$)\d*[{mark}]", re.MULTILINE)
    for mark in ".,"
}


class Columns(NamedTuple):
    """The cells of each column, and by position the `ParsedColumn.values` that are beyond doubt.

    A column that is known to hold numbers or dates comes without its cells.
    """

    cells: list[pa.ChunkedArray]
    known: dict[int, dict[str, np.ndarray]]


class CleanText:
    """The rows between the offsets `start` and `stop`."""

    def __init__(self, text: Text, start: int, stop: int, layout: Layout) -> None:
        if layout.separator == " ":
            text = unpadded(text[start:stop], " ")
            start, stop = 0, len(text)
        self._text, self._rows, self._layout = text, memoryview(text)[start:stop], layout
        self._line_breaks = any("\n" in row.written or "\r" in row.written for row in layout.sample)

    def cells(self, positions: list[int]) -> list[pa.ChunkedArray]:
        """Stripped text, null where a cell is empty."""
        return map_columns(trimmed, self._read(dict.fromkeys(positions, _TEXT)))

    def columns(self, decimal: str | None) -> Columns | None:
        """None if the rows need a closer look: blank ones, uneven ones or doubtful quotes."""
        types, mark = _plain_types(self._layout, decimal)
        if not (read := self._read_leniently(types, mark)) or self._has_stray_quotes(read):
            return None
        columns = map_columns(_trimmed, read)
        if any(map(_has_padded_quotes, read, columns)) or len(blank_rows(columns)):
            return None
        has_codes = any(c.type == pa.int64() for c in read) and self._has_hidden_codes(read)
        del read
        known: dict[int, dict[str, np.ndarray]] = {}
        marks, unread = decimal or ".,", pa.chunked_array([], _TEXT)

        def convert(j: int) -> None:
            column = columns[j]
            if is_text(column):
                known.update({j: {}} if _is_words(column, marks) else {})
            elif column.type != pa.int64() or not (has_codes or _would_round(column)):
                fitting = mark if column.type == pa.float64() else marks
                known[j], columns[j] = dict.fromkeys(fitting, column.to_numpy()), unread

        map_columns(convert, range(len(columns)), len(columns[0]))
        if codes := [j for j, column in enumerate(columns) if not is_text(column)]:
            for j, cells in zip(codes, self.cells(codes), strict=True):
                columns[j] = cells
        return Columns(columns, known)

    def _read(self, types: dict[int, pa.DataType], mark: str = ".") -> list[pa.ChunkedArray]:
        separator, width = self._layout.separator, self._layout.width
        return read_columns(self._rows, separator, width, types, mark, self._line_breaks)

    def _read_leniently(self, types: dict[int, pa.DataType], mark: str) -> list[pa.ChunkedArray]:
        """A column in which a later cell belies the sample comes as text. Empty for bad rows."""
        for retries in range(_MOST_RETRIES + 2):
            try:
                return self._read(types, mark)
            except pa.ArrowInvalid as error:
                if not (failed := re.search(r"column #(\d+)", str(error))):
                    break
                belied = [int(failed[1])] if retries < _MOST_RETRIES else types
                types = types | dict.fromkeys(belied, _TEXT)
        return []

    def _has_stray_quotes(self, columns: list[pa.ChunkedArray]) -> bool:
        if self._text.find(b'"', 0) < 0:
            return False
        if is_text(columns[-1]):
            # Arrow closes an open quote at the end in silence.
            unclosed = b'"' + columns[-1][-1].as_py().replace('"', '""').encode()
            if self._rows[-len(unclosed) :] == unclosed:
                return True
        return any(swallowed_rows(columns, self._text, self._layout))

    def _has_hidden_codes(self, columns: list[pa.ChunkedArray]) -> bool:
        """Whether more cells start like 007 or 0x1F than the columns of text hold.

        Arrow would take the others for 7 and 31.
        """
        data, separator = np.frombuffer(self._rows, np.uint8), ord(self._layout.separator)
        pieces = [data[start : start + _PIECE + 3] for start in range(0, len(data), _PIECE)]
        pieces.append(np.frombuffer(b"\n\n" + self._rows[:3], np.uint8))
        count = partial(_count_codes, separator=separator)
        n_codes = sum(map_columns(count, pieces, len(columns[0])))
        for column in filter(is_text, columns):
            if n_codes:
                n_codes -= int(np.count_nonzero(_is_code(*first_two_bytes(column), separator)))
        return n_codes != 0


def _is_code(first: np.ndarray, second: np.ndarray, separator: int) -> np.ndarray:
    """Whether a cell that starts with these bytes has a zero before a digit or a letter."""
    found = (first == ord("0")) & (second >= ord("0"))
    return found & (second != separator) if separator >= ord("0") else found


def _count_codes(data: np.ndarray, separator: int) -> int:
    """How many cells start like codes, or may do so after spaces, from the third byte on."""
    before = data[1:-2]
    found = _is_code(data[2:-1], data[3:], separator) & (
        (before <= ord('"')) | (before == separator)
    )
    if not found.any():
        return 0
    places = np.flatnonzero(found)
    before, earlier = before.take(places), data.take(places)
    # The hour of a time, for one, follows a space within its cell.
    inside = (before == ord(" ")) & (earlier > ord('"')) & (earlier != separator)
    return len(places) - (0 if separator == ord(" ") else int(np.count_nonzero(inside)))


def _plain_types(layout: Layout, decimal: str | None) -> tuple[dict[int, pa.DataType], str]:
    """The type that the first rows show for each column, and the decimal mark of the floats."""
    types = dict.fromkeys(range(layout.width), _TEXT)
    marks: dict[int, str] = {}
    columns = list(zip(*(row.cells for row in layout.sample), strict=True))
    for j in layout.typed:
        cells = "\n".join([cell for cell in columns[j] if cell.lower() not in MISSING_WORDS] + [""])
        mark = "," if "," in cells else "."
        if _INTEGERS.fullmatch(cells):
            types[j] = pa.int64()
        elif _DATES.fullmatch(cells):
            types[j] = pa.timestamp("us")
        elif _DECIMALS[mark].fullmatch(cells) and _FRACTION[mark].search(cells):
            marks[j] = mark
    decimal = decimal or max(".,", key=Counter(marks.values()).__getitem__)
    return types | {j: pa.float64() for j, mark in marks.items() if mark == decimal}, decimal


def _trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return trimmed(column) if is_text(column) else column


def _has_padded_quotes(written: pa.ChunkedArray, cells: pa.ChunkedArray) -> bool:
    """Whether spaces hid the opening quote of a cell from Arrow."""
    if cells is written or not pc.any(pc.starts_with(cells, '"')).as_py():
        return False
    return pc.any(pc.match_substring_regex(written, '^ +"')).as_py()


def _would_round(column: pa.ChunkedArray) -> bool:
    """Whether these are whole numbers that need a float for NaN, and do not fit one."""
    if not column.null_count:
        return False
    return max(map(abs, pc.min_max(column).as_py().values())) >= 2**53


def _is_words(cells: pa.ChunkedArray, marks: str) -> bool:
    """Whether cells from all over the column show that it is text, whatever the others hold."""
    starts = range(0, len(cells), max(32, len(cells) // 4 + 1))
    sample = {cell for start in starts for cell in cells[start : start + 32].to_pylist()}
    words = [cell for cell in sample if cell and cell.lower() not in MISSING_WORDS]
    if len(words) < 2 or not all(word[0].isalpha() for word in words):
        return False
    if not re.search(r"\d|(?i:\binf)", " ".join(words)):
        return True
    found = read_column(pa.chunked_array([words], _TEXT), marks)
    return not found.values and not found.remark
