"""A table file, as people save it, to a data frame."""

import os
import re
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fastmine.data.columns import match
from fastmine.data.files.arff import read_arff
from fastmine.data.files.delimited import read_delimited
from fastmine.data.files.grid import Grid
from fastmine.data.files.source import Options, Source, naming, open_source
from fastmine.data.schema import listed
from fastmine.errors import DataError, DataWarning

_OTHER_DATE = re.compile(
    r"(\d\d?[./ -]+(\d\d?|[^\W\d]{3,9})[./ -]+|[^\W\d]{3,9} \d\d?, )\d{4}\b|\d{4}[./]\d\d?[./]\d"
)

# From a file's column names to those that stay text and those that are left out.
_Choose = Callable[[Iterable[str]], tuple[set[str], set[str]]]


def read_table(
    path: str | os.PathLike[str],
    *,
    separator: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    symbolic: str | Iterable[str] = (),
    ignore: str | Iterable[str] = (),
) -> pd.DataFrame:
    """Read a local CSV, TSV, xlsx, Parquet or ARFF file, or a folder of Parquet files.

    The content tells the format and any compression. What is left as None is found from the file
    and noted in `frame.attrs["layout"]`. `header` says whether there is a row of names, `decimal`
    is "." or ",", and `sheet` is a name or a position from 0. The columns named in `symbolic`
    become text, and those in `ignore` are left out.

    Raises DataError if the file cannot be read, or could be read in two ways.
    """
    options = Options(separator, encoding, header, decimal, sheet)
    choose = partial(_choose, _as_list(symbolic), _as_list(ignore))
    doubts: list[str] = []
    with naming(path), open_source(path, options) as source:
        data, layout = _read(source, options, choose, doubts)
    for doubt in doubts:
        warnings.warn(f"{os.fspath(path)}: {doubt}", DataWarning, stacklevel=2)
    frame = pd.DataFrame(data, copy=False)
    frame.attrs["layout"] = layout
    return frame


def _read(
    source: Source, options: Options, choose: _Choose, doubts: list[str]
) -> tuple[dict[str, Any], dict[str, object]]:
    if source.format == "text":
        grid, encoding = read_delimited(source, options)
        data, decimal = _from_grid(grid, options.decimal, choose, doubts)
        return data, grid.layout.describe(encoding, decimal)
    if source.format == "xlsx":
        from fastmine.data.files.sheets import read_sheet

        grid, layout = read_sheet(source.read(-1), options)
        data, layout["decimal"] = _from_grid(grid, layout["decimal"], choose, doubts)
        return data, layout
    if source.format == "arff":
        table, layout, written = read_arff(source.read(-1), options.encoding)
        as_text, left_out = choose(written)
        kept = [name for name in written if name not in left_out]
        return {n: _to_pandas(written[n] if n in as_text else table[n]) for n in kept}, layout
    from fastmine.data.files.parquet import Parquet, plain_column

    parquet = Parquet(source.path)
    as_text, left_out = choose(parquet.names)
    table = parquet.read([name for name in parquet.names if name not in left_out])
    data = {n: _to_pandas(plain_column(n, table[n], n in as_text)) for n in table.column_names}
    return data, {"format": "parquet"}


def _from_grid(
    grid: Grid, decimal: str | None, choose: _Choose, doubts: list[str]
) -> tuple[dict[str, Any], str]:
    as_text, left_out = choose(grid.cells)
    columns, decimal = grid.read(decimal, as_text, left_out)
    data = {}
    for name, column in columns.items():
        if stray := column.stray_under(decimal):
            doubts.append(
                f"{grid.locate(name, stray)}, which is no number with the decimal mark "
                f"{decimal!r}, so the column is text; correct it, or list it in symbolic"
            )
        if decimal in column.values:
            data[name] = _writeable(column.values[decimal])
        else:
            data[name] = _to_pandas(column.cells)
            if name not in as_text and (sample := _other_date(column.cells)):
                doubts.append(
                    f"{grid.locate(name, sample)}, so the column is text; for its dates to have "
                    "an order, write them as 2024-12-31"
                )
    name, cells = next(iter(grid.cells.items()))
    if label := _total_label(cells):
        doubts.append(
            f"{grid.locate(name, label)} and is read as data; "
            "delete it if it sums up the other rows"
        )
    return data, decimal


def _to_pandas(column: pa.Array | pa.ChunkedArray) -> Any:
    values = column.to_pandas().values
    return _writeable(values) if isinstance(values, np.ndarray) else values


def _writeable(values: np.ndarray) -> np.ndarray:
    return np.require(values, requirements=["WRITEABLE"])


def _as_list(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _choose(
    symbolic: list[str], ignore: list[str], known: Iterable[str]
) -> tuple[set[str], set[str]]:
    return _chosen(symbolic, list(known), "symbolic"), _chosen(ignore, list(known), "ignore")


def _chosen(names: list[str], known: list[str], option: str) -> set[str]:
    chosen = set()
    for name, position in zip(names, match(names, known), strict=True):
        if position is None:
            raise DataError(
                f"{option} names {name!r}, which is not among the columns {listed(known, 20)}"
            )
        chosen.add(known[position])
    return chosen


def _other_date(cells: pa.ChunkedArray) -> str | None:
    """The first cell, if the first hundred look like dates in some country's form."""
    start = cells[:100].drop_null().to_pylist()
    return start[0] if start and all(map(_OTHER_DATE.match, start)) else None


def _total_label(column: pa.ChunkedArray) -> str | None:
    """The last cell, if it alone in its column announces totals."""
    label = str(column[-1].as_py()) if len(column) else ""
    announces = label.lower().strip(": ") in ("total", "totals", "grand total", "sum")
    return (
        label.strip() if announces and pc.index(column, label).as_py() == len(column) - 1 else None
    )
