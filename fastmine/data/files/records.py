"""Lines of delimited text, and the few rows that show its layout or go into a message."""

import csv
import io
import threading
from collections.abc import Iterator
from itertools import islice
from mmap import mmap
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fastmine.errors import DataError

Text = bytes | mmap

LONGEST_LINE = 2**25
MOST_COLUMNS = 250_000
_PIECE = 2**18
_LIMIT_LOCK = threading.Lock()


class Record(NamedTuple):
    """A row's first line and its stripped cells. In a text file, also the row as written."""

    line: int
    cells: list[str]
    written: str = ""

    @property
    def last_line(self) -> int:
        return self.line + count_lines(self.written.encode())


def lines(text: Text) -> Iterator[str]:
    file = io.TextIOWrapper(pa.BufferReader(text), "utf-8", newline="")
    while line := file.readline(LONGEST_LINE + 1):
        if len(line) > LONGEST_LINE:
            raise long_line()
        yield line


def count_lines(text: Text, stop: int | None = None) -> int:
    """The number of line ends before the offset `stop`, in any of the three conventions."""
    stop = len(text) if stop is None else stop
    if stop < 1000:
        return len((text[:stop] + b".").splitlines()) - 1
    data, count = np.frombuffer(text, np.uint8, stop), 0
    for start in range(0, stop, _PIECE):
        feeds = data[start : start + _PIECE + 1] == ord("\n")
        count += int(np.count_nonzero(feeds[:_PIECE]))
        if text.find(b"\r", start, min(start + _PIECE, stop)) >= 0:
            returns = data[start : start + _PIECE] == ord("\r")
            pairs = returns[: len(feeds) - 1] & feeds[1:]
            count += int(np.count_nonzero(returns) - np.count_nonzero(pairs))
    return count


def offset_of(text: Text, line: int) -> int:
    return sum(len(source.encode()) for source in islice(lines(text), line - 1))


def line_start(text: Text, position: int) -> int:
    """The offset of the line that holds the byte at `position`."""
    position -= position > 0 and text[position - 1 : position + 1] == b"\r\n"
    for reach in (2**12, position):  # a search for the line end that is not in use goes far
        start = max(0, position - reach)
        if found := max(text.rfind(b"\n", start, position), text.rfind(b"\r", start, position)) + 1:
            return found
    return 0


def records(
    text: Text, separator: str, first_line: int = 1, whole: bool = True
) -> Iterator[Record]:
    """The rows from `first_line` on that hold anything.

    Unless the text is `whole`, a last row whose quote is still open is left out.
    """
    pending: list[str] = []
    line, ended = first_line, False

    def sources() -> Iterator[str]:
        nonlocal ended
        for source in islice(lines(text), first_line - 1, None):
            pending.append(source)
            yield source.strip(" \r\n") + "\n" if separator == " " else source
        ended = True

    reader = csv.reader(sources(), delimiter=separator, skipinitialspace=True)
    try:
        while (cells := _next_row(reader)) is not None:
            if ended and not whole:
                return
            if ended:
                raise open_quote(line, pending[0])
            if any(cells := list(map(str.strip, cells))):
                yield Record(line, cells, "".join(pending).rstrip("\r\n"))
            line += len(pending)
            pending.clear()
    except csv.Error:
        raise open_quote(line, pending[0]) from None


def _next_row(reader: Iterator[list[str]]) -> list[str] | None:
    # The csv module's limit on a cell is below a long document, and the whole process shares it.
    with _LIMIT_LOCK:
        before = csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
        try:
            return next(reader, None)
        finally:
            csv.field_size_limit(before)


def width_error(line: int, written: str, count: int, model: Record, separator: str) -> DataError:
    """For a row of `count` cells in a table whose rows are like `model`."""
    if count_lines(written.encode()):
        fix = "it has a quote that is not closed on that line; close the quote or remove it"
    else:
        fix = f"correct or delete it, or set separator if that is not {separator!r}"
    return DataError(
        f"line {line} ({excerpt(written)}) has {count} cell{'s' * (count != 1)}, "
        f"but line {model.line} has {len(model.cells)}; {fix}"
    )


def open_quote(line: int, written: str) -> DataError:
    return DataError(
        f"line {line} ({excerpt(written)}) has a quote that is not closed on that line, and would "
        "swallow what follows; close the quote or remove it"
    )


def long_line() -> DataError:
    return DataError(
        f"a line is longer than the limit of {LONGEST_LINE >> 20} MB; is this a table?"
    )


def check_width(n_columns: int) -> None:
    if n_columns > MOST_COLUMNS:
        raise DataError(
            f"there are {n_columns:,} columns, and the limit is {MOST_COLUMNS:,}; "
            "a table has a row for each case"
        )


def excerpt(text: str) -> str:
    text = text.strip()
    return repr(text if len(text) <= 40 else text[:37] + "...")
