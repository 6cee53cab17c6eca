"""Output formats. `pack` may run on any thread; what it returns is written in order."""

import csv
import gzip
import io
import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastmine.data.columns import spelling
from fastmine.errors import DataError
from fastmine.output import FORMULA_STARTS, NO_FORMULA, as_cell

_PARQUET_SUFFIXES = (".parquet", ".pq")
_ROW_GROUP_BYTES = 2**25


class Text:
    """CSV or TSV in UTF-8, with quotes only where a cell needs them."""

    def __init__(self, separator: str, decimal: str, compressed: bool = False) -> None:
        self._separator, self._decimal, self._compressed = separator, decimal, compressed

    def labels(self, classes: np.ndarray) -> pa.Array:
        texts = [(label, spelling(label)) for label in classes.tolist()]
        return pa.array(
            text.replace(".", self._decimal) if isinstance(label, float) else as_cell(text)
            for label, text in texts
        )

    def texts(self, column: pa.Array) -> pa.Array:
        """The cells as text that a spreadsheet will not run."""
        cells = _spelled(column, self._decimal)
        runs = pc.and_not(
            pc.match_substring_regex(cells, f"^[{re.escape(''.join(FORMULA_STARTS))}]"),
            pc.match_substring_regex(cells, f"^(?:{NO_FORMULA.pattern})$"),
        )
        return pc.if_else(runs, pc.binary_join_element_wise("'", cells, ""), cells)

    def line(self, cells: Sequence[Any]) -> str:
        line = io.StringIO()
        csv.writer(line, delimiter=self._separator).writerow(cells)
        return line.getvalue().removesuffix("\r\n")

    def pack(self, batch: pa.RecordBatch) -> Any:
        # Arrow's own writer quotes either all text or none, and here every cell is text.
        *columns, last = (self._quoted(_spelled(column, self._decimal)) for column in batch.columns)
        last = pc.binary_join_element_wise(last, "\n", "", null_handling="replace")
        lines = pc.binary_join_element_wise(
            *columns, last, self._separator, null_handling="replace"
        )
        return self._finished(_bytes_of(lines))

    @contextmanager
    def open(self, path: Path, schema: pa.Schema) -> Iterator[Callable[[Any], Any]]:
        with path.open("wb") as file:
            file.write(self._finished(f"{self.line(schema.names)}\n".encode()))
            yield file.write

    def _finished(self, data: Any) -> Any:
        # A gzip file may be a row of members, so that threads can share the work.
        return gzip.compress(data, 1, mtime=0) if self._compressed else data

    def _quoted(self, cells: pa.Array) -> pa.Array:
        special, text = f'"\r\n{self._separator}', bytes(_bytes_of(cells))
        if not any(character in text for character in special.encode()):
            return cells
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
        return pc.if_else(pc.match_substring_regex(cells, f"[{special}]"), quoted, cells)


class Parquet:
    def labels(self, classes: np.ndarray) -> pa.Array:
        with suppress(pa.ArrowInvalid, pa.ArrowTypeError):
            return pa.array(classes.tolist())
        return pa.array(map(spelling, classes.tolist()))

    def texts(self, column: pa.Array) -> pa.Array:
        return _spelled(column, ".")

    def pack(self, batch: pa.RecordBatch) -> Any:
        return batch

    @contextmanager
    def open(self, path: Path, schema: pa.Schema) -> Iterator[Callable[[Any], Any]]:
        from pyarrow.parquet import ParquetWriter

        waiting: list[pa.RecordBatch] = []
        n_bytes = 0

        def write(batch: pa.RecordBatch) -> None:
            nonlocal n_bytes
            waiting.append(batch)
            if (n_bytes := n_bytes + batch.nbytes) >= _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(waiting))
                waiting.clear()
                n_bytes = 0

        with path.open("wb") as file, ParquetWriter(file, schema) as writer:
            yield write
            if waiting:
                writer.write_table(pa.Table.from_batches(waiting))


def format_of(path: Path, layout: dict[str, Any]) -> Text | Parquet:
    """By the suffix. Text keeps the input's decimal mark, since cells are carried as written."""
    name, decimal = path.name.lower(), layout.get("decimal") or "."
    suffix, compressed = Path(name.removesuffix(".gz")).suffix, name.endswith(".gz")
    if path.suffix.lower() in _PARQUET_SUFFIXES:
        return Parquet()
    if suffix == ".tsv":
        return Text("\t", decimal, compressed)
    if suffix == ".csv" or (compressed and not suffix):
        semicolons = layout.get("separator") == ";" or decimal == ","
        return Text(";" if semicolons else ",", decimal, compressed)
    if layout.get("format") == "parquet":  # a file of a data set keeps its name, whatever that is
        return Parquet()
    raise DataError(f"{path} should end in .csv, .tsv, .csv.gz, .tsv.gz or .parquet")


def _spelled(column: pa.Array, decimal: str) -> pa.Array:
    if isinstance(column.type, pa.BaseExtensionType):
        from fastmine.data.files.parquet import plain_column

        with suppress(DataError):
            return plain_column("", column, as_text=True)
    fractional = pa.types.is_floating(column.type) or pa.types.is_decimal(column.type)
    if fractional and decimal != ".":
        return pc.replace_substring(column.cast(pa.string()), ".", decimal)
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return column.cast(pa.string())
    cells = column.to_pylist()  # lists, records and raw bytes
    return pa.array(
        [None if cell is None else json.dumps(cell, default=str) for cell in cells], pa.string()
    )


def _bytes_of(cells: pa.Array) -> Any:
    """All the cells' text, end to end."""
    _, offsets, data = cells.buffers()
    if not len(cells) or data is None:
        return b""
    ends = np.frombuffer(offsets, np.int32, len(cells) + 1, 4 * cells.offset)
    return data[int(ends[0]) : int(ends[-1])]
