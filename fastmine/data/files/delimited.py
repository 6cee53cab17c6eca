"""Delimited text, a block at a time."""

from collections.abc import Callable, Iterator
from functools import partial

import pyarrow as pa

from fastmine._core.fields import count_lines
from fastmine.data.files.decoding import Decoder
from fastmine.data.files.grid import Grid, is_empty
from fastmine.data.files.layout import find_layout, holds_sample
from fastmine.data.files.records import (
    LONGEST_LINE,
    Record,
    columns_of,
    lines,
    long_line,
    offset_of,
    records,
    width_error,
    written_rows,
)
from fastmine.data.files.regular import Regular
from fastmine.data.files.source import Options, Source

OnBadRow = Callable[[int | None, str, str], object]

_BLOCK = 2**22


class Blocks:
    """The columns of each block of rows. `start` is the first block, which names them."""

    def __init__(self, source: Source, options: Options, on_bad_row: OnBadRow | None) -> None:
        self.decoder = Decoder(options.encoding)
        self._read, self._on_bad_row = source.read, on_bad_row
        # The text that is not yet split, and the line that it starts in.
        self._rest, self._line = b"", 1
        self._ended = False
        text = self._next_lines()
        while not (self._ended or holds_sample(text)):
            self._rest = text + self._rest
            text = self._next_lines()
        self.layout = layout = find_layout(text, options.separator, options.header, self._ended)
        self._line = layout.start
        self._used = self._width = len(layout.first.cells)
        # The caller is not ready for bad rows until it has the names.
        self._bad_rows: list[tuple[int, str, str]] = []
        columns = self._split(text[offset_of(text, layout.start) :])
        self.start = Grid(columns, layout, partial(records, text, layout.separator, layout.start))
        self._used = len(self.start.cells)

    def __iter__(self) -> Iterator[list[pa.ChunkedArray]]:
        columns = list(self.start.cells.values())
        while True:
            if self._on_bad_row:
                bad_rows, self._bad_rows = self._bad_rows, []
                for row in bad_rows:
                    self._on_bad_row(*row)
            yield columns
            if self._ended:
                return
            columns = self._split(self._next_lines())[: self._used]

    def _next_lines(self) -> bytes:
        data = self._read(_BLOCK)
        self._ended = len(data) < _BLOCK
        if not data[-1:].isascii():  # half a word would mislead the guess of the encoding
            data += self._read(100)
        line = self._line + count_lines(self._rest)
        text = self._rest + self.decoder.piece(data, self._ended, line)
        # A last "\r" may be half of a line end.
        end = len(text) if self._ended else (text.rfind(b"\n") + 1 or text.rfind(b"\r", 0, -1) + 1)
        self._rest = text[end:]
        if len(self._rest) > LONGEST_LINE:
            raise long_line()
        return text[:end]

    def _split(self, text: bytes) -> list[pa.ChunkedArray]:
        unfinished: list[str] = []
        regular = Regular(text, 0, self.layout.separator, self._width)
        columns = regular.cells(range(self._width), as_written=True)
        if not columns or not all(map(is_empty, columns[self._used :])):
            rows = self._good_rows(text, None if self._ended else unfinished)
            columns = columns_of(rows, self._width)
        self._rest = "".join(unfinished).encode() + self._rest
        self._line += count_lines(text) - len(unfinished)
        return columns

    def _good_rows(self, text: bytes, unfinished: list[str] | None) -> Iterator[list[str]]:
        separator, first = self.layout.separator, self.layout.first
        for line, cells, written in written_rows(lines(text), separator, self._line, unfinished):
            if len(cells) == self._width and not "".join(cells[self._used :]).strip():
                yield cells
                continue
            width = self._used if len(cells) == self._width else self._width
            if not self._on_bad_row:
                model = Record(first.line, first.cells[:width])
                raise width_error(Record(line, cells), model, separator)
            reason = f"{len(cells)} cell{'s' * (len(cells) != 1)} instead of {width}"
            self._bad_rows.append((line, written, reason))


def read_delimited(source: Source, options: Options) -> tuple[Grid, str]:
    """All the cells, and the encoding."""
    decoder = Decoder(options.encoding)
    text = decoder.whole(source.whole())
    separator, _, start, first = layout = find_layout(text, options.separator, options.header)
    width, rows = len(first.cells), partial(records, text, separator, start)
    regular = Regular(text, offset_of(text, start), separator, width)
    if found := regular.columns(options.decimal or ".,"):
        return Grid(found[0], layout, rows, found[1], regular.cells), decoder.encoding

    def checked(row: Record) -> list[str]:
        if len(row.cells) != width:
            raise width_error(row, first, separator)
        return row.cells

    return Grid(columns_of(map(checked, rows()), width), layout, rows), decoder.encoding
