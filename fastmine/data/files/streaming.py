"""A table file of any size, a few megabytes at a time."""

import os
import shutil
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from fastmine.data.files.cells import numbers_of
from fastmine.data.files.delimited import Blocks
from fastmine.data.files.source import Options, Source, naming, open_source
from fastmine.data.files.splitting import OnBadRow
from fastmine.errors import DataWarning

__all__ = ["Batches", "numbers_of", "open_batches"]

_BATCH_CELLS = 2**19


class Batches:
    """The column `names`, the `layout` as `read_table` notes it, and one pass over the rows."""

    names: list[str]
    layout: dict[str, Any]
    # The types of the columns, where the format has any.
    schema: pa.Schema | None = None

    def __init__(
        self, path: str | os.PathLike[str], options: Options, on_bad_row: OnBadRow | None
    ) -> None:
        self._path = path
        self._notes: list[str] = []
        with naming(path), ExitStack() as stack:
            source = stack.enter_context(open_source(_rereadable(path, stack), options))
            self._batches = self._open(source, options, on_bad_row)
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        with naming(self._path):
            yield from filter(len, self._batches)
        for note in self._notes:
            warnings.warn(f"{os.fspath(self._path)}: {note}", DataWarning, stacklevel=2)

    def _open(
        self, source: Source, options: Options, on_bad_row: OnBadRow | None
    ) -> Iterator[pa.RecordBatch]:
        if source.format == "text":
            blocks = Blocks(source, options, on_bad_row)
            self.names = list(blocks.start.cells)
            decimal = options.decimal or blocks.find_decimal()
            self.layout = blocks.layout.describe(blocks.decoder.encoding, decimal)
            return self._text_batches(blocks)
        if source.format == "parquet":
            from fastmine.data.files.parquet import Parquet

            parquet = Parquet(source.path)
            self.names, self.layout = parquet.names, {"format": "parquet", "decimal": "."}
            self.schema = parquet.schema
            return parquet.batches()
        if source.format == "xlsx":
            from fastmine.data.files.sheets import read_sheet

            grid, self.layout = read_sheet(source.whole(), options)
            self.names, self._notes = list(grid.cells), grid.notes
            if not self.layout["decimal"]:
                self.layout["decimal"] = grid.read(None, usual_decimal=options.usual_decimal)[1]
            table = pa.table(self._batch(grid.texts()))
        else:
            from fastmine.data.files.arff import read_arff

            table, layout, _, self._notes = read_arff(source.whole(), options.encoding)
            self.names, self.layout = table.column_names, layout | {"decimal": "."}
        return iter(table.to_batches(max(1, _BATCH_CELLS // len(self.names))))

    def _text_batches(self, blocks: Blocks) -> Iterator[pa.RecordBatch]:
        for columns in blocks:
            self.layout["encoding"] = blocks.decoder.encoding
            yield self._batch(columns)
        self._notes = blocks.notes

    def _batch(self, columns: Iterable[pa.ChunkedArray]) -> pa.RecordBatch:
        whole = (cells.combine_chunks() for cells in columns)
        return pa.record_batch([c.fill_null("") if c.null_count else c for c in whole], self.names)


def _rereadable(path: str | os.PathLike[str], stack: ExitStack) -> str | os.PathLike[str]:
    """The path, or for a pipe that of a temporary copy, since some files take a second pass."""
    if not Path(path).expanduser().is_fifo():
        return path
    copy = stack.enter_context(tempfile.NamedTemporaryFile())  # noqa: SIM115
    with Path(path).expanduser().open("rb") as pipe:
        shutil.copyfileobj(pipe, copy)
    copy.flush()
    return copy.name


def open_batches(
    path: str | os.PathLike[str],
    *,
    separator: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    usual_decimal: str | None = None,
    on_bad_row: OnBadRow | None = None,
) -> Batches:
    """Open a file for one pass, in constant memory if it is delimited text or Parquet.

    The layout is found from the file's start. Totals and footnotes are left out, with a
    `DataWarning` after the last batch.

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
    usual_decimal : {".", ","}, optional
        The decimal mark to take if the file's numbers fit both.
    on_bad_row : callable, optional
        Is called as `on_bad_row(line, text, reason)` for a row of text with too many or too few
        cells. Without it such a row is a `DataError`.

    Returns
    -------
    Batches
        A context manager with the column `names` and the `layout`, which iterates over Arrow record
        batches. No batch is empty. Text and sheets give string columns as written, with `""` for an
        empty cell and without blank rows. Parquet and ARFF give their own types.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from fastmine.data.files.streaming import open_batches
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "towns.csv")
    ...     _ = path.write_text("town,people\\nBern,134000\\nChur,38000\\n")
    ...     with open_batches(path) as batches:
    ...         print(batches.names, sum(map(len, batches)))
    ['town', 'people'] 2
    """
    options = Options(separator, encoding, header, decimal, sheet, usual_decimal)
    return Batches(path, options, on_bad_row)
