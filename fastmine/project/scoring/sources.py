"""Opens the file to be scored, and reads its batches as a model's matrix."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from fastmine.data.columns import match
from fastmine.data.files.splitting import OnBadRow
from fastmine.data.files.streaming import Batches, open_batches
from fastmine.data.schema import Kind, Schema
from fastmine.errors import DataError
from fastmine.project.scoring.inputs import BatchEncoder


class InputFile:
    """An open file, with the model's columns located in it.

    `keys` are the columns that its folders' names hold. Only the model reads them.
    """

    def __init__(
        self, path: Path, batches: Batches, schema: Schema, keys: dict[str, str | None]
    ) -> None:
        self._batches, self.layout = batches, batches.layout
        self.columns = batches.schema or pa.schema((name, pa.string()) for name in batches.names)
        self._keys = {name: key for name, key in keys.items() if name not in self.columns.names}
        self.names = [*self.columns.names, *self._keys]
        try:
            self._encoder = BatchEncoder(
                schema, self.names, _is_headed(batches), self.layout["decimal"]
            )
        except DataError as error:
            raise DataError(f"{path}: {error}") from None

    def batches(self, size: int) -> Iterator[pa.RecordBatch]:
        """Of at most `size` rows. There is at least one, so that an output has its columns."""
        batch = None
        for batch in self._batches:
            yield from (batch.slice(start, size) for start in range(0, len(batch), size))
        if batch is None:
            yield pa.RecordBatch.from_pylist([], self.columns)

    def read(self, batch: pa.RecordBatch) -> tuple[np.ndarray, dict[int, str]]:
        """The matrix of the readable rows, and by index the others' problems."""
        columns = map(_as_read, batch.columns) if self._batches.schema else batch.columns
        values, problems = self._encoder.read([*columns, *self._key_columns(len(batch))])
        return np.delete(values, list(problems), axis=0) if problems else values, problems

    def cells(self, batch: pa.RecordBatch) -> list[pa.Array]:
        """By input of the model, its cells as written. One that is not needed may be any other."""
        columns = [*batch.columns, *self._key_columns(len(batch))]
        return [columns[position] for position in self._encoder.positions]

    def _key_columns(self, n_rows: int) -> list[pa.Array]:
        return [pa.repeat(pa.scalar(key, pa.string()), n_rows) for key in self._keys.values()]


@contextmanager
def open_for(
    schema: Schema, path: Path, options: dict[str, Any], on_bad_row: OnBadRow
) -> Iterator[Batches]:
    """The file's batches. A first row of the model's own names is a header, however it looks."""
    options = options | {"usual_decimal": schema.usual_decimal}
    headed: dict[str, Any] = options | {"header": True}
    with open_batches(path, on_bad_row=on_bad_row, **options) as batches:
        guessed = options.get("header") is None and not _is_headed(batches)
        if not (guessed and schema.named and _has_names(schema, path, headed)):
            yield batches
            return
    with open_batches(path, on_bad_row=on_bad_row, **headed) as batches:
        yield batches


def _as_read(column: pa.Array) -> pa.Array:
    """A column of Parquet with the values that `read_table` gives it."""
    from fastmine.data.files.parquet import plain_column

    try:
        return plain_column("", column, as_text=isinstance(column.type, pa.ExtensionType))
    except DataError:  # lists and raw bytes are only carried along
        return column


def _is_headed(batches: Batches) -> bool:
    return bool(batches.layout.get("header_line", True))


def _has_names(schema: Schema, path: Path, options: dict[str, Any]) -> bool:
    wanted = [
        n for n, k in zip(schema.names, schema.input_kinds, strict=False) if k != Kind.IGNORED
    ]
    try:
        with open_batches(path, on_bad_row=lambda *_: None, **options) as peek:
            return None not in match(wanted, peek.names)
    except DataError:
        return False
