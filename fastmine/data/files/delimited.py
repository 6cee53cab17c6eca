"""Delimited text, whole or a block at a time."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from fastmine.data.files.cells import ParsedColumn, read_column
from fastmine.data.files.clean import CleanText
from fastmine.data.files.decoding import Decoder
from fastmine.data.files.footer import Footer, filled_end, find_footer, last_rows
from fastmine.data.files.grid import Grid, customary_mark, demands_of
from fastmine.data.files.layout import find_layout, holds_sample
from fastmine.data.files.records import (
    LONGEST_LINE,
    Record,
    Text,
    count_lines,
    line_start,
    long_line,
    offset_of,
    records,
)
from fastmine.data.files.source import Options, Source, open_source
from fastmine.data.files.splitting import OnBadRow, Splitter
from fastmine.data.files.strings import trimmed
from fastmine.data.values.cells import is_missing

_BLOCK = 2**22

# Pieces of UTF-8, each with whether it is the last.
_Pieces = Iterable[tuple[bytes, bool]]
_Columns = list[pa.ChunkedArray]


def read_delimited(source: Source, options: Options) -> tuple[Grid, str]:
    """All the cells, and the encoding."""
    decoder = Decoder(options.encoding)
    text = decoder.whole(source.whole())
    layout = find_layout(text, options.separator, options.header)
    start = offset_of(text, layout.start)

    def blocks(stop: int, splitter: Splitter) -> Iterator[_Columns]:
        starts = range(start, stop, _BLOCK)
        pieces = ((text[i : min(i + _BLOCK, stop)], i + _BLOCK >= stop) for i in starts)
        return _split(pieces, splitter, len)

    stop, notes = find_footer(
        last_rows(text, offset_of(text, layout.first.line), layout.separator),
        layout,
        lambda stop: blocks(stop, Splitter(layout, _ignore)),
        lambda position: count_lines(text, position) + 1,
    )
    notes += decoder.notes
    stop = _rows_end(text, len(text) if stop is None else stop, layout.separator)
    rows = partial(records, text, layout.separator, layout.start)
    clean = CleanText(text, start, stop, layout)
    if found := clean.columns(options.decimal):
        return Grid(found.cells, layout, rows, notes, found.known, clean.cells), decoder.encoding
    splitter = Splitter(layout, None)
    columns = [
        trimmed(pa.chunked_array(chain.from_iterable(part.chunks for part in parts), pa.string()))
        for parts in zip(*blocks(stop, splitter), strict=True)
    ]
    return Grid(columns, layout, rows, splitter.notes + notes), decoder.encoding


class Blocks:
    """The columns of each block of rows. `start` is the first block, which names them.

    What the start leaves open, the decimal mark and the sums of the columns, is found by reading
    the file again.
    """

    def __init__(self, source: Source, options: Options, on_bad_row: OnBadRow | None) -> None:
        self.decoder = Decoder(options.encoding)
        self._path, self._options, self._on_bad_row = source.path, options, on_bad_row
        pieces = self.decoder.pieces(source.read, _BLOCK)
        head, self._is_whole = _head(pieces)
        text = head if self._is_whole else head[: line_start(head, len(head) - 1)]
        self.layout = layout = find_layout(text, options.separator, options.header, self._is_whole)
        self._offset = offset_of(head, layout.start)
        self._footer: Footer | None = None
        # The caller is not ready for bad rows until it has the names.
        self._bad_rows: list[tuple[int | None, str, str]] = []
        self._splitter = Splitter(layout, on_bad_row and (lambda *row: self._bad_rows.append(row)))
        self._blocks = self._split(chain([(head, self._is_whole)], pieces), self._splitter)
        first = next(columns for columns in self._blocks if len(columns[0]))
        self.start = Grid(first, layout, self._records)
        self._splitter.used = len(self.start.cells)

    def __iter__(self) -> Iterator[_Columns]:
        for columns in chain([list(self.start.cells.values())], self._blocks):
            bad_rows, self._bad_rows = self._bad_rows, []
            for row in bad_rows:
                assert self._on_bad_row
                self._on_bad_row(*row)
            yield columns

    @property
    def notes(self) -> list[str]:
        """What the user should hear, once all blocks are read."""
        below = self._footer.notes if self._footer else []
        return self.start.notes + self._splitter.notes + below + self.decoder.notes

    def find_decimal(self) -> str:
        """The mark that `read_table` finds, which may show only late in the file."""
        columns = self.start.read_columns(".,")
        if not self._is_whole and self._may_change(columns):
            self._read_on(columns)
        return self.start.find_decimal(columns, self._options.usual_decimal)

    def _may_change(self, columns: dict[str, ParsedColumn]) -> bool:
        """Whether later rows could settle on another mark. A search for it spares most a split."""
        customary = customary_mark(self.layout.separator)
        demands = demands_of(columns)
        if demands[customary] or not _undecided(columns):
            return False
        plain = not demands and customary == "." and self._options.usual_decimal != ","
        rivals = "," if plain or demands["."] else "." if demands else ".,"
        # The search for a single byte is ten times as fast as that for a pattern.
        comma = (b'"', rb'"[-+\d. ]*,\d') if self.layout.separator == "," else (b",", rb",\d")
        patterns = [comma if mark == "," else (b".", rb"\.\d") for mark in rivals]
        with self._reopened() as pieces:
            overlap = b""
            for piece, _ in pieces:
                text, overlap = overlap + piece, piece[-64:]
                if any(first in text and re.search(then, text) for first, then in patterns):
                    return True
        return False

    def _read_on(self, columns: dict[str, ParsedColumn]) -> None:
        """Give each column that either mark fits the block that says most about it."""
        position = {name: j for j, name in enumerate(columns)}
        with self._reopened() as pieces:
            for block in self._split(pieces, Splitter(self.layout, _ignore)):
                for name in (undecided := _undecided(columns)):
                    cells = block[position[name]]
                    if any(pc.any(pc.match_substring(cells, mark)).as_py() for mark in ".,"):
                        found = read_column(cells, ".,")
                        if len(found.values) < 2 or not _is_ambiguous(columns[name]):
                            columns[name] = found
                demands = demands_of(columns)
                if abs(demands["."] - demands[","]) > len(undecided) or not undecided:
                    return

    @contextmanager
    def _reopened(self) -> Iterator[_Pieces]:
        with open_source(self._path, self._options) as source:
            yield Decoder(self._options.encoding).pieces(source.read, _BLOCK)

    def _split(
        self, pieces: _Pieces, splitter: Splitter, stop: int | None = None
    ) -> Iterator[_Columns]:
        """`pieces` are those of the whole file, and `stop` is an offset in its last block."""

        def below_header() -> Iterator[tuple[bytes, bool]]:
            rest = iter(pieces)
            head, final = _head(rest)
            return chain([(head[self._offset :], final)], rest)

        def end(text: bytes) -> int:
            found = self._find_footer(text, splitter.line).position if stop is None else stop
            return len(text) if found is None else found

        return _split(below_header(), splitter, end)

    def _find_footer(self, text: bytes, line: int) -> Footer:
        """`text` is the last block, which starts in `line`."""

        def above(stop: int) -> Iterator[_Columns]:
            with self._reopened() as pieces:
                yield from self._split(pieces, Splitter(self.layout, _ignore), stop)

        if self._footer is None:
            first = self.layout.first.line - line + 1
            rows = last_rows(text, offset_of(text, max(first, 1)), self.layout.separator)
            self._footer = find_footer(
                rows, self.layout, above, lambda position: line + count_lines(text, position)
            )
        return self._footer

    def _records(self) -> Iterator[Record]:
        """The rows of data again, to find the line for a message."""
        line, rest = 1, b""
        with self._reopened() as pieces:
            for piece, final in pieces:
                text = rest + piece
                end = len(text) if final else line_start(text, len(text) - 1)
                done = max(self.layout.start - line, 0)
                for row in records(text[:end], self.layout.separator, done + 1, final):
                    done = row.last_line
                    yield row._replace(line=row.line + line - 1)
                rest = text[offset_of(text[:end], done + 1) :]
                line += count_lines(text, len(text) - len(rest))


def _head(pieces: Iterator[tuple[bytes, bool]]) -> tuple[bytes, bool]:
    """Enough of the first pieces to show the layout, and whether they are the whole file."""
    head = b""
    for piece, final in pieces:
        head += piece
        end = line_start(head, max(len(head) - 1, 0))
        if len(head) - end > LONGEST_LINE:
            raise long_line()
        if final or holds_sample(head[:end]):
            break
    return head, final


def _split(pieces: _Pieces, splitter: Splitter, end: Callable[[bytes], int]) -> Iterator[_Columns]:
    """The columns of each block. `end` tells where the table ends in the last one."""
    rest = b""
    for piece, final in pieces:
        text = rest + piece
        if final:
            stop = end(text)
        else:
            # The last rows wait for the next block, since they may turn out to be a footer.
            held = filled_end(text, len(text), splitter.layout.separator) - _BLOCK // 16
            stop = line_start(text, max(held, len(text) - LONGEST_LINE, 0))
        columns, unfinished = splitter.split(text[:stop], final)
        rest = unfinished + text[stop:]
        if len(unfinished) > LONGEST_LINE:
            splitter.split(unfinished, final=True)  # which names the quote
        if not final and len(text) - line_start(text, len(text) - 1) > LONGEST_LINE:
            raise long_line()
        yield columns


def _rows_end(text: Text, stop: int, separator: str) -> int:
    """The end of the last line before `stop` that holds anything."""
    filled = filled_end(text, stop, separator)
    found = re.compile(rb"\r\n?|\n").search(text, filled, stop)
    return found.end() if found else stop


def _undecided(columns: dict[str, ParsedColumn]) -> list[str]:
    """The columns that either mark fits so far, and those with nothing but missing values."""
    return [
        name
        for name, column in columns.items()
        if (len(column.values) == 2 and column.values["."].dtype.kind != "M")
        or (not column.values and pc.all(is_missing(column.cells[:1000])).as_py())
    ]


def _is_ambiguous(column: ParsedColumn) -> bool:
    return len(column.values) == 2 and column.values["."] is not column.values[","]


def _ignore(*_: object) -> None:
    """A pass that only looks ahead leaves bad rows to the one that reads them."""
