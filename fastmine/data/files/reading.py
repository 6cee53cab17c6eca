"""A table file, as people save it, to a data frame."""

import os
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fastmine.data.columns import match
from fastmine.data.files.arff import read_arff
from fastmine.data.files.delimited import read_delimited
from fastmine.data.files.grid import Grid
from fastmine.data.files.quality_warnings import cell_warnings
from fastmine.data.files.source import Options, Source, naming, open_source
from fastmine.data.values.notation import PLAIN, FoundNotations, Notation
from fastmine.data.wording import listed
from fastmine.errors import DataError, DataWarning

# Python objects before pandas 3.
_TEXT = pa.array([], pa.string()).to_pandas().dtype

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
    """Read a table file as people save it, with numbers and dates in their own types.

    The content tells the format and any compression. Whatever is left as None is found from the
    file.

    Parameters
    ----------
    path : str or path-like
        A local CSV, TSV, xlsx, Parquet or ARFF file, or a folder of Parquet files.
    separator : str, optional
        The character between the cells of a row.
    encoding : str, optional
        The name of the text's encoding, such as `"cp1252"`.
    header : bool, optional
        Whether the table starts with a row of names.
    decimal : {".", ","}, optional
        The decimal mark.
    sheet : str or int, optional
        The name of a workbook's sheet, or its position from 0.
    symbolic : str or iterable of str, default=()
        Columns that stay text, whatever their cells look like.
    ignore : str or iterable of str, default=()
        Columns that are left out.

    Returns
    -------
    pandas.DataFrame
        Its `attrs["layout"]` says what was found about the file. Its `attrs["notations"]` says how
        amounts and dates were written, which a model that is fitted to the frame remembers.

    Raises
    ------
    DataError
        If the file cannot be read, or could be read in two ways.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import fastmine as fm
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "sales.csv")
    ...     _ = path.write_text("day;price\\n30.01.2024;1.200,50 EUR\\n31.01.2024;80,00 EUR\\n")
    ...     table = fm.read_table(path)
    >>> table
             day   price
    0 2024-01-30  1200.5
    1 2024-01-31    80.0
    """
    options = Options(separator, encoding, header, decimal, sheet)
    return read_frame(path, options, symbolic, ignore)


def read_frame(
    path: str | os.PathLike[str],
    options: Options,
    symbolic: str | Iterable[str] = (),
    ignore: str | Iterable[str] = (),
) -> pd.DataFrame:
    """`read_table`, for callers that also have a `usual_decimal`."""
    choose = partial(_choose, _as_list(symbolic), _as_list(ignore))
    notes: list[str] = []
    with naming(path), open_source(path, options) as source:
        frame, layout = _read(source, options, choose, notes)
    for note in notes:
        warnings.warn(f"{os.fspath(path)}: {note}", DataWarning, stacklevel=3)
    frame.attrs["layout"] = layout
    return frame


def _read(
    source: Source, options: Options, choose: _Choose, notes: list[str]
) -> tuple[pd.DataFrame, dict[str, object]]:
    if source.format == "text":
        grid, encoding = read_delimited(source, options)
        frame, decimal = _from_grid(grid, options, choose, notes)
        return frame, grid.layout.describe(encoding, decimal)
    if source.format == "xlsx":
        from fastmine.data.files.sheets import read_sheet

        grid, layout = read_sheet(source.whole(), options)
        options = options._replace(decimal=layout["decimal"])
        frame, layout["decimal"] = _from_grid(grid, options, choose, notes)
        return frame, layout
    if source.format == "arff":
        table, layout, written, found = read_arff(source.whole(), options.encoding)
        notes += found
        as_text, left_out = choose(written)
        kept = [name for name in written if name not in left_out]
        columns = {name: written[name] if name in as_text else table[name] for name in kept}
        return _from_arrow(columns, as_text), layout
    from fastmine.data.files.parquet import Parquet, plain_column

    parquet = Parquet(source.path)
    as_text, left_out = choose(parquet.names)
    table = parquet.read([name for name in parquet.names if name not in left_out])
    columns = {n: plain_column(n, table[n], n in as_text) for n in table.column_names}
    return _from_arrow(columns, as_text), {"format": "parquet"}


def _from_grid(
    grid: Grid, options: Options, choose: _Choose, notes: list[str]
) -> tuple[pd.DataFrame, str]:
    as_text, left_out = choose(grid.cells)
    columns, decimal = grid.read(options.decimal, as_text, left_out, options.usual_decimal)
    notes += grid.notes + cell_warnings(grid, columns, decimal)
    data, notations = {}, {}
    for name, column in columns.items():
        (cells, values, by_mark, remark), mark = column, column.mark_beside(decimal)
        if mark not in values:
            # Nobody need look at a column again that was declared, or was pointed out.
            data[name], is_settled = _text(cells), name in as_text or bool(values or remark)
            notations[name] = Notation(text=True) if is_settled else Notation(decimal=decimal)
            continue
        notation = by_mark.get(mark, PLAIN)
        if values[mark].dtype.kind != "M" and notation.decimal != mark:
            notation = notation._replace(decimal=mark)
        data[name], notations[name] = _writeable(values[mark]), notation
        if notation.zone:
            data[name] = pd.DatetimeIndex(data[name]).tz_localize(notation.zone).array
    return _noted(pd.DataFrame(data, copy=False), notations), decimal


def _from_arrow(columns: dict[str, Any], as_text: set[str]) -> pd.DataFrame:
    return _noted(pa.table(columns).to_pandas(), dict.fromkeys(as_text, Notation(text=True)))


def _noted(frame: pd.DataFrame, notations: dict[str, Notation]) -> pd.DataFrame:
    """The frame, with the notations that a model which is fitted to it will remember."""
    if found := {name: own.fields() for name, own in notations.items() if own != PLAIN}:
        frame.attrs["notations"] = FoundNotations(found)
    return frame


def _text(cells: pa.ChunkedArray) -> Any:
    # Arrow's own way goes through a Series, which is most of the time for a wide table.
    return _TEXT.__from_arrow__(cells) if isinstance(_TEXT, pd.StringDtype) else cells.to_numpy()


def _writeable(values: np.ndarray) -> np.ndarray:
    return values if values.flags.writeable else values.copy()


def _as_list(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _choose(
    symbolic: list[str], ignore: list[str], known: Iterable[str]
) -> tuple[set[str], set[str]]:
    return _chosen(symbolic, list(known), "symbolic"), _chosen(ignore, list(known), "ignore")


def _chosen(names: list[str], known: list[str], option: str) -> set[str]:
    chosen: set[str] = set()
    if not names:
        return chosen
    for name, position in zip(names, match(names, known), strict=True):
        if position is None:
            raise DataError(
                f"{option} names {name!r}, which is not among the columns {listed(known, 20)}"
            )
        chosen.add(known[position])
    return chosen
