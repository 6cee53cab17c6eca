"""Delimited text in which every row has the right width and sound quotes, split by the kernel."""

import re
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fastmine._core import fields
from fastmine._core.threads import usable_threads
from fastmine.data.files.cells import MISSING
from fastmine.data.files.records import LONGEST_LINE, Text, long_line

_HOLES = np.array([int.from_bytes(mark.encode()) for mark in sorted(MISSING)], np.uint64)
_BLOCK = 2**21
_SAMPLE = 2**16
_LINE_END = re.compile(rb"\r\n?|\n")


class Split(NamedTuple):
    """Columns by position, and for each the kernel's flags of what it has seen."""

    numbers: dict[int, np.ndarray]
    cells: dict[int, pa.ChunkedArray]
    seen: list[int]


class Regular:
    """The rows from byte `start` on. The methods give None where the text is not regular."""

    def __init__(self, text: Text, start: int, separator: str, width: int) -> None:
        self._text, self._start, self._separator, self._width = text, start, separator, width

    def cells(
        self, positions: Iterable[int], as_written: bool = False
    ) -> list[pa.ChunkedArray] | None:
        """Text cells, null where empty.

        They are stripped and of the type that pandas holds, or else `as_written` and compact.
        """
        split = self._split_all([], list(positions), as_written)
        return split and list(split.cells.values())

    def columns(self, marks: str) -> tuple[list[pa.ChunkedArray], dict[int, dict]] | None:
        """Each column's cells, and its `Column.values` where those are beyond doubt.

        A column that is known to hold numbers comes without its cells.
        """
        everything = range(self._width)
        sample = self._split([self._block(self._start, _SAMPLE, True)], everything, [], False)
        # Any other separator could be part of a number.
        hopeless = fields.OTHER | fields.CODE if self._separator in ",;|:\t " else -1
        seen = sample.seen if sample else [fields.NUMBER] * self._width
        numeric = [j for j in everything if not seen[j] & hopeless]
        split = self._split_all(numeric, [j for j in everything if seen[j] & hopeless])
        if not split:
            return None
        known: dict[int, dict] = {
            j: {}
            for j, cells in split.cells.items()
            if not split.seen[j] & fields.OTHER and cells.null_count < len(cells)
        }
        for j, numbers in split.numbers.items():
            if values := _values(numbers, split.seen[j], marks):
                known[j] = values
        if doubtful := [j for j in numeric if j not in known]:
            split.cells.update(zip(doubtful, self.cells(doubtful) or [], strict=True))
        unread = pa.chunked_array([], pa.string())
        return [split.cells.get(j, unread) for j in everything], known

    def _block(self, start: int, size: int, count_quotes: bool) -> bytes | memoryview:
        """Whole lines of at least `size` bytes, and with `count_quotes` whole rows."""
        text, stop = memoryview(self._text), self._line_end(start + size)
        if count_quotes and fields.has_open_quote(text[start:stop]):
            limit = min(stop + fields.LONGEST_CELL, len(text))
            while stop < limit:
                line, stop = stop, self._line_end(stop)
                if fields.has_open_quote(text[line:stop]):
                    break
        block = text[start:stop]
        return block if block[-1:] in (b"\n", b"\r") else b"".join([block, b"\n"])

    def _line_end(self, start: int) -> int:
        if found := _LINE_END.search(self._text, start, start + LONGEST_LINE):
            return found.end()
        if start + LONGEST_LINE < len(self._text):
            raise long_line()
        return len(self._text)

    def _blocks(self, count_quotes: bool) -> list[bytes | memoryview]:
        # Every block makes a chunk of every text column, so a wide table needs large blocks.
        size = _BLOCK + min(self._width << 11, 2**27)
        blocks: list[bytes | memoryview] = []
        start = self._start
        while start < len(self._text) or not blocks:
            blocks.append(self._block(start, size, count_quotes))
            start += len(blocks[-1])
        return blocks

    def _split_all(
        self, numeric: Sequence[int], textual: Sequence[int], as_written: bool = False
    ) -> Split | None:
        blocks = self._blocks(False)
        # Counting quotes takes a pass of its own, and only cells of several lines need it.
        if not any(map(fields.has_open_quote, blocks[: min(8, len(blocks) - 1)])):
            split = self._split(blocks, numeric, textual, as_written)
            if split or len(blocks) == 1:
                return split
        return self._split(self._blocks(True), numeric, textual, as_written)

    def _split(
        self,
        blocks: list[bytes | memoryview],
        numeric: Sequence[int],
        textual: Sequence[int],
        as_written: bool,
    ) -> Split | None:
        slots = np.full((2, self._width), -1, np.int32)
        slots[0, numeric], slots[1, textual] = range(len(numeric)), range(len(textual))
        seen = np.zeros((len(blocks), self._width), np.uint8)
        separator, trim = ord(self._separator), not as_written

        def split(i: int) -> tuple[int, list[pa.Array]]:
            block, room = blocks[i], numbers[:, starts[i] : starts[i + 1]]
            spans = np.empty((len(textual), room.shape[1], 2), np.int32)
            # Flags of its own, since threads that write to one cache line stall each other.
            flags = np.zeros(self._width + 128, np.uint8)[64:-64]
            n = fields.split(block, separator, slots[0], slots[1], _HOLES, trim, room, spans, flags)
            seen[i] = flags
            return n, _strings(block, spans, n, as_written) if n >= 0 else []

        def capacity(block: bytes | memoryview) -> int:
            return min(fields.count_lines(block), len(block) // self._width)

        n_threads = min(usable_threads(), len(blocks)) if len(blocks) > 1 else 1
        with ThreadPoolExecutor(n_threads) as pool:
            run = pool.map if n_threads > 1 else map
            starts = [0, *accumulate(run(capacity, blocks))]
            numbers = np.empty((len(numeric), starts[-1]))
            counts, chunks = zip(*run(split, range(len(blocks))), strict=True)
        if min(counts) < 0:
            return None
        n_rows = 0
        for start, count in zip(starts, counts, strict=False):
            if start > n_rows:
                numbers[:, n_rows : n_rows + count] = numbers[:, start : start + count]
            n_rows += count
        return Split(
            dict(zip(numeric, numbers[:, :n_rows], strict=True)),
            dict(zip(textual, map(pa.chunked_array, zip(*chunks, strict=True)), strict=True)),
            np.bitwise_or.reduce(seen).tolist(),
        )


def _strings(
    block: bytes | memoryview, spans: np.ndarray, n_rows: int, compact: bool
) -> list[pa.Array]:
    """A block's text columns, as slices of one array."""
    n_columns = len(spans)
    kind, offset = (pa.string(), np.int32) if compact else (pa.large_string(), np.int64)
    offsets = np.empty(n_columns * n_rows + 1, offset)
    valid, characters = fields.gather(block, spans, n_rows, offsets)
    buffers = [pa.py_buffer(array) for array in (valid, offsets, characters)]
    cells = pa.Array.from_buffers(kind, n_columns * n_rows, buffers)
    return [cells.slice(j * n_rows, n_rows) for j in range(n_columns)]


def _values(numbers: np.ndarray, seen: int, marks: str) -> dict[str, np.ndarray]:
    """Empty where the cells themselves must decide."""
    if seen & (fields.OTHER | fields.CODE) or not seen & fields.NUMBER:
        return {}
    used = "." * bool(seen & fields.POINT) + "," * bool(seen & fields.COMMA)
    if not used:
        whole = not seen & (fields.HOLE | fields.EXPONENT)
        return dict.fromkeys(marks, fields.to_integers(numbers) if whole else numbers)
    certain = used == marks or seen & fields.FRACTION
    return {used: numbers} if len(used) == 1 and used in marks and certain else {}
