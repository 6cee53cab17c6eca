"""Where the table is in a text: its separator, its header and its first row."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice, pairwise
from typing import NamedTuple

from fastmine.data.columns import unwrapped
from fastmine.data.files.records import (
    Record,
    Text,
    check_width,
    excerpt,
    lines,
    records,
    width_error,
)
from fastmine.data.values.notation import MISSING_WORDS
from fastmine.errors import DataError

# In order of preference: a comma is the likeliest to be part of a cell.
_SEPARATORS = "\t;|,"
# What a name seldom looks like: a number in any spelling, an amount, a date or a time.
_VALUE = re.compile(r"[-+\u2212$€£]*[.,]?\d[-+\d.,:/'\seETZ]*[%€]?|[-+]?(?i:inf|infinity)")
_HINT_OF_VALUE = re.compile(r"\d|[iI][nN][fF]")
SAMPLE_ROWS = 200
_FEWEST_ROWS = 20
_SAMPLE_BYTES = 100_000


class Layout(NamedTuple):
    separator: str
    header: Record | None
    # The line of the first row of data, and the first such row that has the table's width.
    start: int
    first: Record
    # The first rows of data that have that width, and the columns in which they are mostly values.
    sample: list[Record]
    typed: list[int]
    # Whether the rows start with a label for which the header has no name, as R writes them.
    row_names: bool = False

    @property
    def width(self) -> int:
        return len(self.first.cells)

    def names(self) -> list[str]:
        cells = self.header.cells if self.header else []
        return [""] * self.row_names + list(map(unwrapped, cells))

    def notes(self) -> list[str]:
        """R's quotes are what tells row names from a header that has lost a name."""
        if not (self.header and self.row_names) or self.header.written.startswith('"'):
            return []
        return [
            f"line {self.header.line} has one name too few, so the first column is taken for row "
            "names; add the name if another column lacks it"
        ]

    def lines(self) -> dict[str, object]:
        return {"header_line": self.header and self.header.line, "first_data_line": self.start}

    def describe(self, encoding: str, decimal: str) -> dict[str, object]:
        found = {"encoding": encoding, "separator": self.separator, "decimal": decimal}
        return {"format": "text", **found, **self.lines()}


def find_layout(
    text: Text, separator: str | None, header: bool | None, whole: bool = True
) -> Layout:
    """`text` is a whole file, or else its first lines."""
    head = _head(text)
    hint = re.fullmatch(r'"?sep=(.)"?[\s,;]*', head[0], re.IGNORECASE) if head else None
    separator = separator or (hint[1] if hint else _guess_separator(head))
    rows = []
    for row in islice(records(text, separator, 2 if hint else 1, whole), len(head)):
        check_width(len(row.cells))
        rows.append(row)
    if len(rows) < 2 and not whole:  # which names a quote that swallows the whole start
        return find_layout(text, separator, header)
    if not rows:
        raise DataError("the file is empty")
    return place_table(rows, separator, header)


def holds_sample(text: Text) -> bool:
    """Whether the start of a file is long enough for `find_layout`."""
    return len(_head(text)) >= _FEWEST_ROWS


def place_table(rows: list[Record], separator: str, header: bool | None) -> Layout:
    """Find the header and the first row of data among the first rows of a file or a sheet."""
    sample = _Sample(rows)
    top = sample.find_top()
    if header is not False and (names := sample.find_short_header(top)):
        return Layout(separator, names, top.line, top, sample.below(names), sample.typed, True)
    if header is None:
        header = sample.is_header(top)
        if header:
            sample.refuse_second_header(top)
    if not header:
        top = sample.find_first_row(top)
    for row in rows[: rows.index(top)]:
        if not sample.is_preamble(row, top):
            raise _width_error(row, top, separator)
    if not header:
        return Layout(separator, None, top.line, top, [top, *sample.below(top)], sample.typed)
    if top is rows[-1]:
        raise DataError(f"there are no rows below the header in line {top.line}")
    start, data = rows[rows.index(top) + 1], sample.below(top)
    if not data:
        raise _width_error(start, top, separator)
    return Layout(separator, top, start.line, data[0], data, sample.typed)


def is_value(cell: str) -> bool:
    return bool(_VALUE.fullmatch(cell))


def _width_error(row: Record, model: Record, separator: str) -> DataError:
    return width_error(row.line, row.written, len(row.cells), model, separator)


def _head(text: Text) -> list[str]:
    head: list[str] = []
    size = 0
    for line in lines(text):
        if len(head) >= SAMPLE_ROWS or (len(head) >= _FEWEST_ROWS and size > _SAMPLE_BYTES):
            break
        if line.strip(_SEPARATORS + " \r\n"):
            head.append(line)
            size += len(line)
    return head


def _usual_width(rows: Iterable[list[str]]) -> int:
    """The commonest number of cells. Lines of one cell count half, as they may be titles."""
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: counts[width] * min(width, 2), default=0)


def _guess_separator(head: list[str]) -> str:
    """The separator that gives the most even rows and the most cells that look like values."""

    start = "".join(head)
    tables = {mark: _even_rows(head, mark) for mark in _SEPARATORS if mark in start}
    if candidates := {mark: table for mark, table in tables.items() if table.rows}:
        if len(candidates) == 1:
            return next(iter(candidates))
        return max(candidates, key=lambda s: candidates[s].share + candidates[s].values() / 2)
    spaced = _even_rows(map(str.strip, head), " ")
    if not spaced.rows or (len(spaced.rows[0]) == 2 and spaced.share < 1):
        return ","
    if spaced.share > 0.5 and all(line.startswith('"') for line in head) and '" "' in start:
        return " "  # as R writes by default
    # With few values, this is one column of phrases.
    return " " if spaced.values() >= (1 / 3 if spaced.share == 1 else 0.5) else ","


class _EvenRows(NamedTuple):
    """The rows of the usual width, if that is over one cell, and their share of all rows."""

    rows: list[list[str]]
    share: float

    def values(self) -> float:
        """The share of cells that look like values."""
        cells = [cell.strip() for row in self.rows for cell in row[:50]]
        return _count_values(cells) / len(cells)


def _even_rows(head: Iterable[str], separator: str) -> _EvenRows:
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows.extend(csv.reader(head, delimiter=separator, skipinitialspace=True))
    width = _usual_width(rows)
    even = [row for row in rows if len(row) == width > 1]
    return _EvenRows(even, len(even) / max(len(rows), 1))


class _Sample:
    """The first rows of a file. A name shows itself as a word above a column of values."""

    def __init__(self, rows: list[Record]) -> None:
        self.rows = rows
        self.width = _usual_width(row.cells for row in rows)
        # Equal rows count once, so that a repeated header does not look like data.
        body = dict.fromkeys(tuple(row.cells) for row in rows if len(row.cells) == self.width)
        self.columns = list(zip(*body, strict=True))
        self.typed = [i for i, column in enumerate(self.columns) if _mostly_values(column)]
        self.used = next(i + 1 for i in reversed(range(self.width)) if any(self.columns[i]))
        self._kinds: dict[int, tuple[list[str], list[str]]] = {}

    def find_top(self) -> Record:
        """The header if there is one, or else an early row of data."""
        rows = [row for row in self.rows if self._fits(row)]
        top, *below = [row for row in rows if not self._is_title(row)] or rows
        for row in below:
            words, values = self._words(row), self._values(row)
            if values and not words and 2 * len(_names(row)) > self.used:
                break
            if words and not values and self._is_better_header(row, top):
                top = row
        return top

    def below(self, top: Record) -> list[Record]:
        return [row for row in self.rows if row.line > top.line and len(row.cells) == self.width]

    def find_short_header(self, top: Record) -> Record | None:
        """A header right above `top` that names every column but a first one of row names."""
        index = self.rows.index(top)
        if not index or len(top.cells) != self.width or self._words(top) or self._follows_gap(top):
            return None
        header, labels = self.rows[index - 1], [row.cells[0] for row in [top, *self.below(top)]]
        if not len(header.cells) == len(_names(header)) == self.width - 1:
            return None
        if len(set(labels)) < len(labels) or header.cells[0].startswith("#"):
            return None
        if header.written.startswith('"') and (self.width > 2 or top.written.startswith('"')):
            return header
        # Without quotes, this could as well be a title with commas, or a damaged header.
        counted = len(labels) > 2 and all(map(str.isdecimal, labels))
        named = not any(map(is_value, labels)) and self._values(top)
        plain = self.width > 2 and not any(map(is_value, header.cells))
        return header if plain and (counted or named) else None

    def is_header(self, row: Record) -> bool:
        words, values = self._words(row), self._values(row)
        if not words and not values:
            recurring = sum(self.columns[i].count(c) > 1 for i, c in enumerate(row.cells) if c)
            has_missing = any(row.cells[i] in ("?", "NA") for i in self.typed)
            return not has_missing and 2 * recurring <= sum(map(bool, row.cells))
        steps = _steps(values)
        if len(words) >= len(values) or (words and steps and min(steps) > 0):
            return True
        if not words and not self._is_series(row):
            return False
        below = self._values(self.rows[-1])
        if values == [str(i) for i in range(len(values))] and not all(map(str.isdigit, below)):
            return True
        raise DataError(
            f"line {row.line} ({excerpt(', '.join(row.cells))}) could be column names or data; "
            "set header to True or False"
        )

    def refuse_second_header(self, header: Record) -> None:
        for row in filter(self._fits, self.rows[self.rows.index(header) + 1 :][:1]):
            dashes = self.typed and not "".join(row.cells).strip("-")
            n_words = len(self._words(row))  # in a single column of numbers, one may be a stray
            if dashes or (n_words > (len(self.typed) == 1) and not self._values(row)):
                raise DataError(
                    f"line {row.line} ({excerpt(', '.join(row.cells))}) looks like a row of units "
                    "or a second header; delete it, or set header to True to read it as data"
                )

    def find_first_row(self, top: Record) -> Record:
        """Without a header, what looked like a title may be a row with missing values."""
        rows = (row for row in self.rows if len(row.cells) == self.width)
        return next((r for r in rows if not (self._is_title(r) and self._words(r))), top)

    def is_preamble(self, row: Record, top: Record) -> bool:
        """Whether a row above `top` is surely no damaged header or row of data."""
        if self._fits(row) or self._words(top) or row.cells[0].startswith("#"):
            return True
        set_apart = self._follows_gap(top) and not _VALUE.fullmatch(row.cells[0])
        return set_apart or (self._is_title(row) and self.width > 2)

    def _fits(self, row: Record) -> bool:
        """A header may lack the separator that ends every row, or be alone in having one."""
        return len(row.cells) >= self.used and not any(row.cells[self.width :])

    def _is_title(self, row: Record) -> bool:
        return self.used > 1 and not any(row.cells[1:]) and not _VALUE.fullmatch(row.cells[0])

    def _is_better_header(self, row: Record, top: Record) -> bool:
        """Whether `top` is rather a row of group names, or the start of export details."""
        if len(_names(row)) > len(_names(top)) and len(self._words(row)) > 1:
            return True
        gaps = [
            other for other in self.rows[: self.rows.index(row) + 2] if self._follows_gap(other)
        ]
        return len(_names(row)) == self.used and gaps[-1:] == [row]

    def _follows_gap(self, row: Record) -> bool:
        index = self.rows.index(row)
        return index > 0 and row.line > self.rows[index - 1].last_line + 1

    def _is_series(self, row: Record) -> bool:
        """Whether this row alone rises evenly, as years, wavelengths or column numbers do."""

        def rises(other: Record) -> bool:
            values = self._values(other) if self._fits(other) else []
            steps = _steps(values)
            years = steps == {1} and re.fullmatch(r"(19|20)\d\d", values[0])
            return bool(years) or (len(values) > 2 and len(steps) == 1 and min(steps) > 0)

        return len(self.rows) > 4 and rises(row) and sum(map(rises, self.rows)) == 1

    def _words(self, row: Record) -> list[str]:
        return self._sorted(row)[0]

    def _values(self, row: Record) -> list[str]:
        return self._sorted(row)[1]

    def _sorted(self, row: Record) -> tuple[list[str], list[str]]:
        """Of the row's cells in columns of values, the words that occur once, and the values."""
        if row.line not in self._kinds:
            words, values = self._kinds[row.line] = [], []
            for i in self.typed:
                if _VALUE.fullmatch(cell := row.cells[i]):
                    values.append(cell)
                elif cell.lower() not in MISSING_WORDS and self.columns[i].count(cell) <= 1:
                    words.append(cell)
        return self._kinds[row.line]


def _mostly_values(column: tuple[str, ...]) -> bool:
    """Whether values are at least half of the cells that are not missing."""
    # One scan of the whole column settles the usual cases: plain numbers, and no number at all.
    below = "".join(column[1:]).encode()
    if below.strip(b".-") and not below.translate(None, b"0123456789.-"):
        return True
    if not _HINT_OF_VALUE.search("".join(column)):
        return False
    values = _count_values(column)
    return values > 0 and 2 * values >= sum(cell.lower() not in MISSING_WORDS for cell in column)


def _count_values(cells: Iterable[str]) -> int:
    return sum(map(bool, map(_VALUE.fullmatch, cells)))


def _names(row: Record) -> set[str]:
    return set(row.cells) - {""}


def _steps(values: list[str]) -> set[float]:
    try:
        return {round(b - a, 9) for a, b in pairwise(map(float, values))}
    except ValueError:
        return set()
