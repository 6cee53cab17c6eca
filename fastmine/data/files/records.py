"""From delimited text to columns of text cells."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import islice
from mmap import mmap
from typing import NamedTuple

import pyarrow as pa

from fastmine.errors import DataError

Text = bytes | mmap

LONGEST_LINE = 2**25
MOST_COLUMNS = 250_000
# The module's own limit on a cell, which the whole process shares, is below a long document.
csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))


class Record(NamedTuple):
    line: int
    cells: list[str]


def lines(text: Text) -> Iterator[str]:
    file = io.TextIOWrapper(pa.BufferReader(text), "utf-8", newline="")
    while line := file.readline(LONGEST_LINE + 1):
        if len(line) > LONGEST_LINE:
            raise long_line()
        yield line


def offset_of(text: Text, line: int) -> int:
    return sum(len(source.encode()) for source in islice(lines(text), line - 1))


def records(
    text: Text, separator: str, first_line: int = 1, whole: bool = True
) -> Iterator[Record]:
    """The rows from `first_line` on that hold anything, with their cells stripped."""
    sources = islice(lines(text), first_line - 1, None)
    for line, cells, _ in written_rows(sources, separator, first_line, None if whole else []):
        yield Record(line, list(map(str.strip, cells)))


def written_rows(
    sources: Iterable[str], separator: str, line: int, unfinished: list[str] | None = None
) -> Iterator[tuple[int, list[str], str]]:
    """The line, the cells and the text of each row that holds anything.

    If more text is to come, the lines of a row whose quote is still open go to `unfinished`.
    """
    pending: list[str] = []

    def remembered_lines() -> Iterator[str]:
        for source in sources:
            pending.append(source)
            yield source.strip(" \r\n") + "\n" if separator == " " else source
        if unfinished is not None:
            unfinished.extend(pending)

    try:
        for cells in csv.reader(remembered_lines(), delimiter=separator, skipinitialspace=True):
            if unfinished:
                return
            if len(pending) > 1:
                # A stray quote swallows rows. Only here is strictness worth refusing `"a" ,b`.
                list(csv.reader(pending, delimiter=separator, skipinitialspace=True, strict=True))
            text = "".join(pending).rstrip("\r\n")
            if any(map(str.strip, cells)):
                plain = separator != " " and '"' not in text
                yield line, text.split(separator) if plain else cells, text
            line += len(pending)
            pending.clear()
    except csv.Error:
        raise DataError(
            f"line {line} ({excerpt(pending[0])}) has a quote that is not closed; "
            "close the quote or remove it"
        ) from None


def columns_of(rows: Iterable[list[str]], width: int) -> list[pa.ChunkedArray]:
    """Rows of equal width as columns, null where a cell is empty."""
    rows = iter(rows)
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    while batch := list(islice(rows, min(10_000, 500 + 2**21 // width))):
        for column, cells in zip(chunks, zip(*batch, strict=True), strict=True):
            column.append(pa.array([cell or None for cell in cells], pa.string()))
    return [pa.chunked_array(column, pa.string()) for column in chunks]


def width_error(row: Record, model: Record, separator: str) -> DataError:
    count = len(row.cells)
    return DataError(
        f"line {row.line} ({excerpt(separator.join(row.cells))}) has {count} "
        f"cell{'s' * (count != 1)}, but line {model.line} has {len(model.cells)}; "
        f"correct or delete it, or set separator if that is not {separator!r}"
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
