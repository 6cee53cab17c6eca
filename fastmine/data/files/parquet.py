"""A Parquet file, or a folder of them with `column=value` subfolders."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fastmine.data.files.partitions import files_of, keys_of, typed_keys
from fastmine.data.files.records import check_width
from fastmine.errors import DataError

_BATCH_CELLS = 2**19
# Arrow cannot be interrupted within a batch.
_WHOLE_CELLS = 2**24
# Spark's and Hive's times, read as nanoseconds, would wrap around outside 1677 to 2262.
_INT96 = {"coerce_int96_timestamp_unit": "us"}

# This registers pandas' periods and intervals with Arrow, which else gives only their numbers.
pd.io.parquet.get_engine("pyarrow")


class Parquet:
    """The `schema` of all files together, with the columns that their folders' names hold."""

    def __init__(self, path: Path) -> None:
        self._what = "folder" if path.is_dir() else "file"
        with self._reading():
            files = files_of(path) if path.is_dir() else [Path()]
            self._paths = [path / file for file in files]
            # Arrow would take the first file's columns for all, and drop or cast the others.
            stored = pa.unify_schemas([*map(_schema, self._paths)], promote_options="permissive")
        keys = list(map(keys_of, files))
        names = dict.fromkeys(name for each in keys for name in each)
        self._keys = {name: typed_keys([each.get(name) for each in keys]) for name in names}
        # pandas stores a frame's unnamed row labels as a column.
        fields = [field for field in stored if not field.name.startswith("__index_level_")]
        fields += [(name, key.type) for name, key in self._keys.items() if name not in stored.names]
        self.schema = pa.schema(fields)
        self.names: list[str] = self.schema.names
        check_width(len(self.names))

    def read(self, names: list[str]) -> pa.Table:
        schema = pa.schema(map(self.schema.field, names))
        return pa.Table.from_batches(self._batches(schema, whole=True), schema)

    def batches(self) -> Iterator[pa.RecordBatch]:
        return self._batches(self.schema, whole=False)

    def _batches(self, schema: pa.Schema, whole: bool) -> Iterator[pa.RecordBatch]:
        n_rows = max(256, (_WHOLE_CELLS if whole else _BATCH_CELLS) // max(1, len(schema)))
        # Without a buffer, Arrow holds whole row groups, which can be the whole file.
        options = {"pre_buffer": False, "buffer_size": 0 if whole else 2**16, **_INT96}
        with self._reading():
            for i, path in enumerate(self._paths):
                with pq.ParquetFile(path, **options) as file:
                    for batch in file.iter_batches(n_rows, None, schema.names, use_threads=whole):
                        if batch.schema == schema:
                            yield batch.replace_schema_metadata()
                        else:
                            columns = [self._column(batch, i, field) for field in schema]
                            yield pa.record_batch(columns, schema=schema)

    def _column(self, batch: pa.RecordBatch, i: int, field: pa.Field) -> pa.Array:
        """From the `i`th file, or else from the names of its folders, or else missing."""
        if (position := batch.schema.get_field_index(field.name)) >= 0:
            return batch[position].cast(field.type)
        if field.name in self._keys:
            return pa.repeat(self._keys[field.name][i], len(batch)).cast(field.type)
        return pa.nulls(len(batch), field.type)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError) as error:
            cause = " ".join(str(error).split())
            raise DataError(f"this {self._what} cannot be read as Parquet: {cause}") from None


def _schema(path: Path) -> pa.Schema:
    """With plain strings and bytes in place of views, which few of Arrow's functions take."""
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    with pq.ParquetFile(path, **_INT96) as file:
        fields = list(file.schema_arrow)
    return pa.schema(
        next((field.with_type(to) for view, to in plain.items() if field.type == view), field)
        for field in fields
    )


def plain_column(name: str, column: Any, as_text: bool) -> Any:
    """An array or a chunked one in the types that the other formats give.

    pandas' periods and intervals stay what they are, so that a frame comes back as it was saved.
    """
    kind = column.type
    if isinstance(kind, pa.BaseExtensionType):
        if kind.extension_name.startswith("pandas."):
            return _printed(column) if as_text else column
        if kind.extension_name == "arrow.uuid":
            return _printed(column)
        return plain_column(name, column.cast(kind.storage_type), as_text)
    if pa.types.is_nested(kind):
        raise DataError(f"column {name!r} holds lists or records; list it in ignore")
    try:
        if as_text:
            if pa.types.is_floating(kind):
                column = pc.if_else(pc.is_nan(column), None, column)
            return column.cast(pa.string())
        if pa.types.is_decimal(kind) or (pa.types.is_integer(kind) and column.null_count):
            return _floats_or_codes(column)
        if pa.types.is_dictionary(kind) and _is_bytes(kind.value_type):
            return column.cast(pa.dictionary(kind.index_type, pa.string(), kind.ordered))
        if _is_bytes(kind) or pa.types.is_time(kind):
            return column.cast(pa.string())
        if pa.types.is_null(kind) or pa.types.is_float16(kind):
            return column.cast(pa.float64())
        return column.cast(pa.timestamp("us")) if pa.types.is_date(kind) else column
    except pa.ArrowException:
        raise DataError(f"column {name!r} holds {kind}, not text; list it in ignore") from None


def _printed(column: Any) -> pa.Array:
    """Periods, intervals or UUIDs as they print, not as the numbers or bytes that store them."""
    codes, levels = pd.factorize(column.to_pandas())
    return pa.array(map(str, levels), pa.string()).take(pa.array(codes, mask=codes < 0))


def _floats_or_codes(column: Any) -> Any:
    """As in text, whole numbers that a float would round are codes."""
    is_decimal = pa.types.is_decimal(column.type)
    # Arrow's direct cast of a decimal is not correctly rounded.
    floats = (column.cast(pa.string()) if is_decimal else column).cast(pa.float64(), safe=False)
    if (pc.max(pc.abs(floats)).as_py() or 0) >= 2**53:
        with suppress(pa.ArrowInvalid):  # for a fraction
            return (column.cast(pa.decimal256(76, 0)) if is_decimal else column).cast(pa.string())
    return floats


def _is_bytes(kind: pa.DataType) -> bool:
    return kind in (pa.binary(), pa.large_binary()) or pa.types.is_fixed_size_binary(kind)
