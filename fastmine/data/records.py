"""From delimited text to columns of text cells."""

import csv
import io
from collections.abc import Iterable, Iterator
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


def count_lines(text: bytes) -> int:
    """The number of line ends, of whichever system."""
    returns = text.count(b"\r") - text.count(b"\r\n") if b"\r" in text else 0
    return text.count(b"\n") + returns


def offset_of(text: bytes, line: int) -> int:
    return sum(len(source.encode()) for source in islice(lines(text), line - 1))


def records(
    text: bytes, separator: str, first_line: int = 1, whole: bool = True
) -> Iterator[Record]:
    """The rows from `first_line` on that hold anything, with their cells stripped."""
    sources = islice(lines(text), first_line - 1, None)
    for line, cells, _ in written_rows(sources, separator, first_line, None if whole else []):
        yield Record(line, [cell.strip() for cell in cells])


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
            yield source.strip(" \r\n") if separator == " " else source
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
            f"line {line} ({excerpt(pending[0])}) has a quote that is not closed, or a cell of "
            f"over {csv.field_size_limit():,} characters; close the quote or remove it"
        ) from None


def columns_of(rows: Iterable[list[str]], width: int) -> list[pa.ChunkedArray]:
    """Rows of equal width as columns, null where a cell is empty."""
    rows = iter(rows)
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    while batch := list(islice(rows, 10_000)):
        for column, cells in zip(chunks, zip(*batch, strict=True), strict=True):
            column.append(pa.array([cell or None for cell in cells], pa.string()))
    return [pa.chunked_array(column, pa.string()) for column in chunks]


def split_regular(
    text: bytes, separator: str, types: list[pa.DataType], start: int = 0, threaded: bool = False
) -> list[pa.ChunkedArray] | None:
    """Arrow's columns from byte `start` on, or None where `written_rows` could give others.

    Empty cells are null. Blank rows may remain.
    """
    quoted = text.find(b'"', start) >= 0
    if separator == " " or (quoted and text.find(b' "', start) >= 0):
        return None
    names = [str(i) for i in range(len(types))]
    try:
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
                column_types=dict(zip(names, types, strict=True)),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    # Arrow lets an unclosed quote swallow the rows after it, so each line must have become a row.
    if quoted and (
        table.num_rows != text.count(b"\n", start, len(text.rstrip())) + 1
        or str(table.columns[-1][-1].as_py()).endswith(("\n", "\r"))
    ):
        return None
    return table.columns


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
