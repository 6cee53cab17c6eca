"""From delimited text to columns of text cells."""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import pyarrow as pa
import pyarrow.csv

from fastmine.errors import DataError


class Record(NamedTuple):
    line: int
    cells: list[str]


def lines(text: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="")


def records(text: bytes, separator: str, first_line: int = 1) -> Iterator[Record]:
    """The rows that hold anything, with their cells stripped."""
    pending: list[str] = []

    def remembered_lines() -> Iterator[str]:
        for source in islice(lines(text), first_line - 1, None):
            pending.append(source)
            yield source.strip(" \r\n") if separator == " " else source

    line = first_line
    try:
        for cells in csv.reader(remembered_lines(), delimiter=separator, skipinitialspace=True):
            if len(pending) > 1:
                # A stray quote swallows rows. Only here is strictness worth refusing `"a" ,b`.
                list(csv.reader(pending, delimiter=separator, skipinitialspace=True, strict=True))
            if any(cells := [cell.strip() for cell in cells]):
                yield Record(line, cells)
            line += len(pending)
            pending.clear()
    except csv.Error:
        raise DataError(
            f"line {line} ({excerpt(pending[0])}) has a quote that is not closed, or a cell of "
            f"over {csv.field_size_limit():,} characters; close the quote or remove it"
        ) from None


def split_columns(
    text: bytes, separator: str, first: Record, threaded: bool
) -> list[pa.ChunkedArray]:
    """The cells from the row `first` on, null where empty. Spaces and blank rows may remain."""
    with suppress(pa.ArrowInvalid):
        if table := _split_regular(text, separator, first, threaded):
            return table.columns
    rows = _same_width(records(text, separator, first.line), first, separator)
    batches = []
    while batch := list(islice(rows, 10_000)):
        batches.append(
            [
                pa.array([c or None for c in cells], pa.string())
                for cells in zip(*batch, strict=True)
            ]
        )
    return [pa.chunked_array(chunks) for chunks in zip(*batches, strict=True)]


def width_error(row: Record, model: Record, separator: str) -> DataError:
    count = len(row.cells)
    return DataError(
        f"line {row.line} ({excerpt(separator.join(row.cells))}) has {count} "
        f"cell{'s' * (count != 1)}, but line {model.line} has {len(model.cells)}; "
        f"correct or delete it, or set separator if that is not {separator!r}"
    )


def excerpt(text: str) -> str:
    text = text.strip()
    return repr(text if len(text) <= 40 else text[:37] + "...")


def _split_regular(text: bytes, separator: str, first: Record, threaded: bool) -> pa.Table | None:
    """Arrow's reading, or None where it could differ from that of `records`."""
    start = sum(len(line.encode()) for line in islice(lines(text), first.line - 1))
    quoted = text.find(b'"', start) >= 0
    if separator == " " or (quoted and text.find(b' "', start) >= 0):
        return None
    names = [str(i) for i in range(len(first.cells))]
    table = pyarrow.csv.read_csv(
        pa.py_buffer(text).slice(start),
        # Every block makes a chunk of every column, so a wide table needs large blocks.
        pyarrow.csv.ReadOptions(
            column_names=names,
            use_threads=threaded,
            block_size=2**20 + min(len(names) << 13, 2**28),
        ),
        pyarrow.csv.ParseOptions(delimiter=separator),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )
    # Arrow lets an unclosed quote swallow the rows after it, so each line must have become a row.
    if quoted and table.num_rows != text.count(b"\n", start, len(text.rstrip())) + 1:
        return None
    return table


def _same_width(rows: Iterator[Record], first: Record, separator: str) -> Iterator[list[str]]:
    for row in rows:
        if len(row.cells) != len(first.cells):
            raise width_error(row, first, separator)
        yield row.cells
