"""A Parquet file, or a folder of them with `column=value` subfolders."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from fastmine.errors import DataError

_BATCH_CELLS = 2**19


class Parquet:
    def __init__(self, path: Path) -> None:
        self._what = "folder" if path.is_dir() else "file"
        format = ds.ParquetFileFormat()
        with self._reading():
            found = _discover(path.absolute(), format)
            # Arrow would take the first file's columns for all, and drop or cast the others.
            parts = list(found.get_fragments())
            schemas = [found.schema, *(part.physical_schema for part in parts)]
            schema = pa.unify_schemas(schemas, promote_options="permissive")
            self._dataset = ds.FileSystemDataset(parts, schema, format, found.filesystem)
        if not found.files:
            raise DataError("this folder holds no Parquet files; name a file")
        # pandas stores a frame's unnamed row labels as a column.
        self.names = [name for name in schema.names if not name.startswith("__index_level_")]

    def read(self, names: list[str]) -> pa.Table:
        with self._reading():
            return self._dataset.to_table(columns=names)

    def batches(self) -> Iterator[pa.RecordBatch]:
        schema = pa.schema(map(self._dataset.schema.field, self.names))
        n_rows = max(256, _BATCH_CELLS // max(1, len(schema)))
        with self._reading():
            for part in self._dataset.get_fragments():
                keys = ds.get_partition_keys(part.partition_expression)
                # A data set's scanner would hold whole row groups, which can be the whole file.
                with pq.ParquetFile(part.path, pre_buffer=False, buffer_size=2**16) as file:
                    for batch in file.iter_batches(n_rows, use_threads=False):
                        yield pa.record_batch(
                            [_column(batch, keys, f) for f in schema], schema=schema
                        )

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


def _discover(path: Path, format: ds.ParquetFileFormat) -> ds.Dataset:
    found = ds.dataset(path, format=format, partitioning="hive")
    if not path.is_dir() or not found.files:
        return found
    # Arrow would read the folder zip=01234 as a number, and part.10 before part.2.
    codes = set(re.findall(r"([^/=]+)=0\d+(?=/)", "/".join(found.files)))
    keys = [
        key.with_type(pa.string()) if key.name in codes else key
        for key in found.partitioning.schema
    ]
    return ds.dataset(
        sorted(found.files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), file)),
        format=format,
        partitioning=ds.partitioning(pa.schema(keys), flavor="hive"),
        partition_base_dir=path.as_posix(),
    )


def plain_column(name: str, column: pa.ChunkedArray, as_text: bool) -> pa.ChunkedArray:
    """A column in the types that the other formats give."""
    kind = column.type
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
