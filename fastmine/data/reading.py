"""Delimited text, as people save it, to a data frame."""

import os
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fastmine._core.threads import usable_threads
from fastmine.data.cells import Column, read_column, stripped
from fastmine.data.columns import match
from fastmine.data.files import read_text
from fastmine.data.layout import Layout, find_layout
from fastmine.data.records import excerpt, records, split_columns
from fastmine.data.schema import listed
from fastmine.errors import DataError, DataWarning

# In shorter columns the time goes to Python, and threads only fight for its lock.
_ROWS_FOR_THREADS = 10_000
_OTHER_DATE = re.compile(
    r"(\d\d?[./ -]+(\d\d?|[^\W\d]{3,9})[./ -]+|[^\W\d]{3,9} \d\d?, )\d{4}\b|\d{4}[./]\d\d?[./]\d"
)


def read_table(
    path: str | os.PathLike[str],
    *,
    separator: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    symbolic: str | Iterable[str] = (),
    ignore: str | Iterable[str] = (),
) -> pd.DataFrame:
    """Read a local CSV or TSV file, which may be compressed with gzip.

    What is left as None is found from the file and noted in `frame.attrs["layout"]`. `header`
    says whether there is a row of names, and `decimal` is "." or ",". The columns named in
    `symbolic` stay text, and those in `ignore` are left out.

    Raises DataError if the file cannot be read, or could be read in two ways.
    """
    if separator is not None and not _is_separator(separator):
        raise DataError(f"separator must be one ASCII character, such as ';', not {separator!r}")
    if decimal not in (None, ".", ","):
        raise DataError(f"decimal must be '.' or ',', not {decimal!r}")
    if not isinstance(header, bool | None):
        raise DataError(f"header must be True, False or None, not {header!r}")
    try:
        text, encoding = read_text(Path(path).expanduser(), encoding)
        layout = find_layout(text, separator, header)
        cells = _named_cells(text, layout)
        as_text, left_out = _chosen(symbolic, cells, "symbolic"), _chosen(ignore, cells, "ignore")
        kept = {name: column for name, column in cells.items() if name not in left_out}
        columns = _read_columns(kept, as_text, decimal or ".,")
        locate = partial(_locate, text, layout, list(cells))
        decimal = decimal or _find_decimal(columns, layout.separator, locate)
    except DataError as error:
        raise DataError(f"{os.fspath(path)}: {error}") from error.__cause__

    data = {}
    for name, column in columns.items():
        if stray := column.stray_under(decimal):
            warnings.warn(
                f"{os.fspath(path)}: {locate(name, stray)}, which is no number with the decimal "
                f"mark {decimal!r}, so the column is text; correct it, or list it in symbolic",
                DataWarning,
                stacklevel=2,
            )
        if decimal in column.values:
            data[name] = np.require(column.values[decimal], requirements=["WRITEABLE"])
        else:
            data[name] = column.cells.to_pandas().values
            if name not in as_text and (sample := _other_date(column.cells)):
                warnings.warn(
                    f"{os.fspath(path)}: {locate(name, sample)}, so the column is text; for its "
                    "dates to have an order, write them as 2024-12-31",
                    DataWarning,
                    stacklevel=2,
                )
    frame = pd.DataFrame(data, copy=False)
    if label := _total_label(cells):
        warnings.warn(
            f"{os.fspath(path)}: {locate(next(iter(cells)), label)} and is read as data; "
            "delete it if it sums up the other rows",
            DataWarning,
            stacklevel=2,
        )
    frame.attrs["layout"] = {
        "encoding": encoding,
        "separator": layout.separator,
        "decimal": decimal,
        "header_line": layout.header.line if layout.header else None,
        "first_data_line": layout.first.line,
    }
    return frame


def _is_separator(text: str) -> bool:
    return len(text) == 1 and text.isascii() and text not in '"\r\n\0'


def _named_cells(text: bytes, layout: Layout) -> dict[str, pa.ChunkedArray]:
    threaded = usable_threads(work=len(text)) > 1
    columns = _without_blank_rows(split_columns(text, layout.separator, layout.first, threaded))
    written = (layout.header.cells if layout.header else []) + [""] * len(columns)
    while not written[len(columns) - 1] and _is_empty(columns[-1]):
        columns.pop()
    return dict(zip(_unique_names(written[: len(columns)]), columns, strict=True))


def _is_empty(cells: pa.ChunkedArray) -> bool:
    return not cells[0].as_py() and stripped(cells).null_count == len(cells)


def _without_blank_rows(columns: list[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    blank = True
    for cells in columns:
        blank = pc.and_(blank, stripped(cells).is_null())
        if not pc.any(blank).as_py():
            return columns
    keep = pc.invert(blank)
    return [cells.filter(keep) for cells in columns]


def _unique_names(written: list[str]) -> list[str]:
    """A blank name becomes x0, x1, ... by position; a second `a` becomes `a_2`."""
    taken = set(written)
    names: dict[str, None] = {}
    for position, given in enumerate(written):
        name = stem = given or f"x{position}"
        copy = 1
        while name in names or (name != given and name in taken):
            copy += 1
            name = f"{stem}_{copy}"
        names[name] = None
    return list(names)


def _chosen(names: str | Iterable[str], known: Iterable[str], option: str) -> set[str]:
    names, known = [names] if isinstance(names, str) else list(names), list(known)
    chosen = set()
    for name, position in zip(names, match(names, known), strict=True):
        if position is None:
            raise DataError(
                f"{option} names {name!r}, which is not among the columns {listed(known, 20)}"
            )
        chosen.add(known[position])
    return chosen


def _read_columns(
    cells: dict[str, pa.ChunkedArray], as_text: set[str], marks: str
) -> dict[str, Column]:
    def read(name: str) -> Column:
        if name in as_text:
            return Column(stripped(cells[name]), {})
        return read_column(cells[name], marks)

    if all(len(column) < _ROWS_FOR_THREADS for column in cells.values()):
        return {name: read(name) for name in cells}
    with ThreadPoolExecutor(usable_threads()) as pool:
        return dict(zip(cells, pool.map(read, cells), strict=True))


def _find_decimal(
    columns: dict[str, Column], separator: str, locate: Callable[[str, str], str]
) -> str:
    """The mark that most columns demand. Failing that, the separator's customary one."""
    demands = Counter(mark for c in columns.values() if len(c.values) == 1 for mark in c.values)
    customary, other = ",." if separator == ";" else ".,"
    if demands:
        return max(customary, other, key=demands.__getitem__)
    mark = "."
    for name, (cells, values, _) in columns.items():
        if values and values["."] is not values[","]:
            mark = customary
            if doubtful := cells.filter(pc.match_substring_regex(cells, rf"\d[{other}]")):
                raise DataError(
                    f"{locate(name, doubtful[0].as_py())}, where {other!r} could mark decimals "
                    "or thousands; set decimal to '.' or ','"
                )
    return mark


def _other_date(cells: pa.ChunkedArray) -> str | None:
    """The first cell, if the first hundred look like dates in some country's form."""
    start = cells[:100].drop_null().to_pylist()
    return start[0] if start and all(map(_OTHER_DATE.match, start)) else None


def _total_label(cells: dict[str, pa.ChunkedArray]) -> str | None:
    """The first cell of the last row, if it alone in its column announces totals."""
    column = next(iter(cells.values()))
    label = column[-1].as_py() or ""
    announces = label.lower().strip(": ") in ("total", "totals", "grand total", "sum")
    return (
        label.strip() if announces and pc.index(column, label).as_py() == len(column) - 1 else None
    )


def _locate(text: bytes, layout: Layout, names: list[str], name: str, cell: str) -> str:
    position = names.index(name)
    rows = records(text, layout.separator, layout.first.line)
    line = next(row.line for row in rows if row.cells[position] == cell)
    return f"line {line} has {excerpt(cell)} in column {name!r}"
