"""A Parquet file, or a folder of them with `column=value` subfolders."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fastmine.data.files.records import check_width
from fastmine.errors import DataError

_BATCH_CELLS = 2**19
# Arrow cannot be interrupted within a batch.
_WHOLE_CELLS = 2**24


class _Part(NamedTuple):
    path: str
    keys: dict[str, Any]  # the columns that its folders' names hold


class Parquet:
    def __init__(self, path: Path) -> None:
        self._what = "folder" if path.is_dir() else "file"
        with self._reading():
            if path.is_dir():
                self._parts, schemas = _discover(path.absolute())
            else:
                self._parts, schemas = [_Part(str(path), {})], [pq.read_schema(str(path))]
            # Arrow would take the first file's columns for all, and drop or cast the others.
            self._schema = pa.unify_schemas(schemas, promote_options="permissive")
        check_width(len(self._schema))
        # pandas stores a frame's unnamed row labels as a column.
        self.names = [name for name in self._schema.names if not name.startswith("__index_level_")]

    def read(self, names: list[str]) -> pa.Table:
        schema = pa.schema(map(self._schema.field, names))
        return pa.Table.from_batches(self._batches(schema, whole=True), schema)

    def batches(self) -> Iterator[pa.RecordBatch]:
        return self._batches(pa.schema(map(self._schema.field, self.names)), whole=False)

    def _batches(self, schema: pa.Schema, whole: bool) -> Iterator[pa.RecordBatch]:
        n_rows = max(256, (_WHOLE_CELLS if whole else _BATCH_CELLS) // max(1, len(schema)))
        # Without a buffer, Arrow holds whole row groups, which can be the whole file.
        options = {"pre_buffer": False, "buffer_size": 0 if whole else 2**16}
        with self._reading():
            for path, keys in self._parts:
                with pq.ParquetFile(path, **options) as file:
                    for batch in file.iter_batches(n_rows, None, schema.names, use_threads=whole):
                        if batch.schema == schema:
                            yield batch.replace_schema_metadata()
                        else:
                            columns = [_column(batch, keys, field) for field in schema]
                            yield pa.record_batch(columns, schema=schema)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError) as error:
            cause = " ".join(str(error).split())
            raise DataError(f"this {self._what} cannot be read as Parquet: {cause}") from None


def _column(batch: pa.RecordBatch, keys: dict[str, object], field: pa.Field) -> pa.Array:
    """From the file, or else from the names of its folders, or else missing."""
    if (position := batch.schema.get_field_index(field.name)) >= 0:
        return batch[position].cast(field.type)
    return pa.repeat(pa.scalar(keys.get(field.name), field.type), len(batch))


def _discover(folder: Path) -> tuple[list[_Part], list[pa.Schema]]:
    """A folder's files in order, and the schemas of the whole and of each."""
    import pyarrow.dataset as ds

    found = ds.dataset(folder, format="parquet", partitioning="hive")
    if not found.files:
        raise DataError("this folder holds no Parquet files; name a file")
    # Arrow would read the folder zip=01234 as a number, and part.10 before part.2.
    codes = set(re.findall(r"([^/=]+)=0\d+(?=/)", "/".join(found.files)))
    keys = [
        key.with_type(pa.string()) if key.name in codes else key
        for key in found.partitioning.schema
    ]
    found = ds.dataset(
        sorted(found.files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), file)),
        format="parquet",
        partitioning=ds.partitioning(pa.schema(keys), flavor="hive"),
        partition_base_dir=folder.as_posix(),
    )
    files = list(found.get_fragments())
    parts = [_Part(file.path, ds.get_partition_keys(file.partition_expression)) for file in files]
    return parts, [found.schema, *(file.physical_schema for file in files)]


def plain_column(name: str, column: pa.ChunkedArray, as_text: bool) -> pa.ChunkedArray:
    """A column in the types that the other formats give."""
    kind = column.type
    if pa.types.is_floating(kind) and not as_text:
        return column
    if pa.types.is_nested(kind):
        raise DataError(f"column {name!r} holds lists or records; list it in ignore")
    try:
        if as_text:
            if pa.types.is_floating(kind):
                column = pc.if_else(pc.is_nan(column), None, column)
            return column.cast(pa.string())
        if pa.types.is_integer(kind) and column.null_count:
            # As in text, whole numbers that a float would round are codes.
            with suppress(pa.ArrowInvalid):
                return column.cast(pa.float64())
            return column.cast(pa.string())
        if pa.types.is_decimal(kind) or pa.types.is_null(kind):
            # Arrow's direct cast of a decimal is not correctly rounded.
            return column.cast(pa.string()).cast(pa.float64())
        if pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_time(kind):
            return column.cast(pa.string())
        if pa.types.is_timestamp(kind):
            return column.cast(pa.timestamp(kind.unit))
        return column.cast(pa.timestamp("us")) if pa.types.is_date(kind) else column
    except pa.ArrowException:
        raise DataError(f"column {name!r} holds {kind}, not text; list it in ignore") from None
