"""Quick looks at the bytes of Arrow's text columns, which mostly spare a copy or a search."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastmine.data.files.cells import stripped

# In UTF-8, a space beyond ASCII has two bytes and starts with the first of these, or else three.
_SHORT_SPACE, _LONG_SPACES = 0xC2, (0xE1, 0xE3)


def is_text(column: pa.ChunkedArray) -> bool:
    return column.type in (pa.string(), pa.large_string())


def trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The result of `stripped`, which is the column itself if no cell is padded or empty."""
    has_empty = False
    for offsets, data in map(_buffers, column.chunks):
        starts, stops = offsets[:-1], offsets[1:]
        if not (filled := starts < stops).all():
            has_empty, starts, stops = True, starts[filled], stops[filled]
        if len(starts) and _may_be_padded(data, starts, stops):
            return stripped(column)
    return pc.if_else(pc.equal(column, ""), None, column) if has_empty else column


def _may_be_padded(data: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> bool:
    first, last = data.take(starts), data.take(stops - 1)
    if min(first.min(), last.min()) <= ord(" "):
        return True
    if max(first.max(), last.max()) < 128:
        return False
    second_last, third_last = (data.take(stops - back, mode="clip") for back in (2, 3))
    low, high = _LONG_SPACES
    short = (first == _SHORT_SPACE) | (second_last == _SHORT_SPACE)
    long = ((low <= first) & (first <= high)) | ((low <= third_last) & (third_last <= high))
    return bool((short | long).any())


def has_line_breaks(column: pa.ChunkedArray) -> bool:
    """Or other control characters, which cost no more than a closer look."""
    return any(
        data[offsets[0] : offsets[-1]].min(initial=255) <= ord("\r")
        for offsets, data in map(_buffers, column.chunks)
    )


def most_in_a_cell(column: pa.ChunkedArray, character: str) -> int:
    """The most times that an ASCII character occurs in one cell."""
    most = 0
    for offsets, data in map(_buffers, column.chunks):
        cells = offsets.searchsorted(np.flatnonzero(data == ord(character)), "right")
        most = max(most, int(np.bincount(cells).max(initial=0)))
    return most


def first_two_bytes(column: pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """Of the cells that have so many."""
    first, second = [np.empty(0, np.uint8)], [np.empty(0, np.uint8)]
    for offsets, data in map(_buffers, column.chunks):
        starts = offsets[:-1][np.diff(offsets) > 1]
        first.append(data.take(starts))
        second.append(data.take(starts + 1))
    return np.concatenate(first), np.concatenate(second)


def _buffers(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Where the cells start and end, and their bytes."""
    _, offsets, data = cells.buffers()
    kind = np.dtype(np.int32 if cells.type == pa.string() else np.int64)
    if not len(cells):
        return np.zeros(1, kind), np.empty(0, np.uint8)
    ends = np.frombuffer(offsets, kind, len(cells) + 1, cells.offset * kind.itemsize)
    return ends, np.frombuffer(data or b"", np.uint8)
