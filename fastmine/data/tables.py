"""Any array or data frame, seen as columns."""

import sys
from collections.abc import Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from fastmine.data.columns import (
    MISSING,
    Categories,
    Column,
    Factor,
    Zoned,
    as_factor,
    from_array,
    settle_objects,
)
from fastmine.data.values.notation import PLAIN, Notation
from fastmine.errors import DataError


class Table:
    shape: tuple[int, int]
    names: list[str] | None  # None where columns are known by position
    notations: Mapping[str, dict[str, Any]] = MappingProxyType({})  # as `read_table` found them

    def column(self, position: int) -> Column:
        raise NotImplementedError

    def numbers(self, positions: Sequence[int] | None = None) -> np.ndarray | None:
        """Those columns, or all, as one matrix if they are plain numbers: a view if possible."""
        raise NotImplementedError


def as_table(X: Any) -> Table:
    if isinstance(X, np.ndarray):
        return _ArrayTable(X)
    if _is_pandas(X, "DataFrame"):
        return _PandasTable(X)
    if "polars" in sys.modules and isinstance(X, sys.modules["polars"].DataFrame):
        return _PolarsTable(X)
    if isinstance(X, Table):
        return X
    frame = nw.from_native(_unbatched(X), pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    return _FrameTable(frame) if isinstance(frame, nw.DataFrame) else _ArrayTable(X)


def found_notation(table: Table, position: int) -> Notation:
    """How the column was written in the file that the table was read from."""
    fields = table.notations and table.names and table.notations.get(table.names[position])
    return Notation.from_fields(fields) if fields else PLAIN


def as_column(values: Any) -> Column:
    """A list, a vector or a series of any library."""
    if _is_pandas(values, "Series"):
        return _from_pandas(values)
    if _is_pandas(values, "Index") or _is_pandas(values, "Categorical"):
        return _from_pandas(sys.modules["pandas"].Series(values))
    if not isinstance(values, np.ndarray):
        series = nw.from_native(values, series_only=True, pass_through=True)
        if isinstance(series, nw.Series):
            return _from_series(series)
    if (array := as_array(values)).ndim != 1:
        raise DataError(f"expected one value for each row, got shape {array.shape}")
    return from_array(array)


def as_array(values: Any) -> np.ndarray:
    if isinstance(values, np.ma.MaskedArray):
        if values.dtype.kind in "biuf":
            return np.ma.filled(values.astype(np.float64), np.nan)
        return np.where(np.ma.getmaskarray(values), None, values.data)  # type: ignore[call-overload]
    array = np.asarray(values)
    if array.dtype.kind in "US" and not isinstance(values, np.ndarray):
        return np.asarray(values, dtype=object)  # or NumPy would spell the numbers among the text
    return array


def take_rows(X: Any, rows: np.ndarray) -> Any:
    """Some rows of a table or a column, in the container that they came in."""
    if _is_pandas(X, "DataFrame") or _is_pandas(X, "Series"):
        return X.iloc[rows]
    if hasattr(X, "nnz"):
        return X.tocsr()[rows]
    wrapped = nw.from_native(_unbatched(X), allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.DataFrame | nw.Series):
        return wrapped[rows].to_native()
    return as_array(X)[rows]


class _ArrayTable(Table):
    names: list[str] | None = None

    def __init__(self, X: Any) -> None:
        if hasattr(X, "nnz"):
            raise TypeError("sparse matrices are not supported: pass X.toarray()")
        self._array = array = as_array(X)
        if array.ndim != 2:
            raise DataError(
                f"expected a table of rows and columns, got shape {array.shape}. Reshape your data "
                "with X.reshape(1, -1) if it is one row, or X.reshape(-1, 1) if it is one column"
            )
        self.shape: tuple[int, int] = array.shape

    def column(self, position: int) -> Column:
        return from_array(self._array[:, position])

    def numbers(self, positions: Sequence[int] | None = None) -> np.ndarray | None:
        if self._array.dtype.kind not in "biuf":
            return None
        return self._array if positions is None else self._array[:, positions]


class _PandasTable(Table):
    """pandas has an adapter of its own for its columns of Python objects and its shared blocks."""

    def __init__(self, frame: Any) -> None:
        self._frame, self.shape = frame, frame.shape
        self._labels = labels = frame.columns.tolist()
        numbered = set(map(type, labels)) <= {int, float} and labels == list(range(len(labels)))
        self.names = None if numbered else list(map(str, labels))
        self.notations = frame.attrs.get("notations", {})

    @cached_property
    def _has_plain_names(self) -> bool:
        return set(map(type, self._labels)) == {str} and self._frame.columns.is_unique

    def column(self, position: int) -> Column:
        if self._has_plain_names:  # by name it takes a third of the time
            return _from_pandas(self._frame[self._labels[position]])
        return _from_pandas(self._frame.iloc[:, position])

    def numbers(self, positions: Sequence[int] | None = None) -> np.ndarray | None:
        frame = self._frame if positions is None else self._frame.iloc[:, positions]
        types = set(frame.dtypes.tolist())
        if not all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in types):
            return None
        return frame.to_numpy(dtype=np.float32 if types == {np.dtype("f4")} else np.float64)


class _FrameTable(Table):
    def __init__(self, frame: nw.DataFrame[Any]) -> None:
        self._frame, self.shape = frame, frame.shape
        self.names: list[str] | None = frame.columns

    def column(self, position: int) -> Column:
        return _from_series(self._frame[:, position])

    def numbers(self, positions: Sequence[int] | None = None) -> np.ndarray | None:
        frame = self._frame if positions is None else self._frame[:, list(positions)]
        types = set(frame.schema.dtypes())
        # Of mixed types, the library might choose a common one that rounds.
        return frame.to_numpy() if types in ({nw.Float64()}, {nw.Float32()}) else None


class _PolarsTable(Table):
    """Floats go round narwhals, whose wrapping takes longer than a tree's answer for a row."""

    def __init__(self, frame: Any) -> None:
        self._frame, self.shape = frame, frame.shape
        self.names: list[str] | None = frame.columns

    def column(self, position: int) -> Column:
        return _from_series(nw.from_native(self._frame.to_series(position), series_only=True))

    def numbers(self, positions: Sequence[int] | None = None) -> np.ndarray | None:
        frame = self._frame if positions is None else self._frame[:, list(positions)]
        types = {type(dtype).__name__ for dtype in frame.dtypes}
        return frame.to_numpy() if types in ({"Float64"}, {"Float32"}) else None


def _unbatched(X: Any) -> Any:
    """narwhals knows Arrow's tables, but not its record batches."""
    is_batch = "pyarrow" in sys.modules and isinstance(X, sys.modules["pyarrow"].RecordBatch)
    return sys.modules["pyarrow"].table(X) if is_batch else X


def _is_pandas(value: Any, kind: str) -> bool:
    return "pandas" in sys.modules and isinstance(value, getattr(sys.modules["pandas"], kind))


def _from_pandas(series: Any) -> Column:
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return from_array(series.to_numpy())
    if dtype.kind in "iuf":
        if not series.hasnans:
            return series.to_numpy()
        numbers = series.to_numpy(np.float64, na_value=np.nan)
        if dtype.kind == "f" or not _may_be_rounded(numbers):
            return numbers
    if hasattr(dtype, "pyarrow_dtype"):
        return as_column(sys.modules["pyarrow"].chunked_array(series.array.__arrow_array__()))
    if dtype.kind == "M" and getattr(dtype, "tz", None):
        return Zoned.of(series.dt.tz_convert(None).to_numpy(), dtype.tz)
    if dtype.name == "category":
        codes, levels = series.array.codes, dtype.categories.tolist()
        used = np.zeros(len(levels) + 1, dtype=bool)
        used[codes] = True
        own = [level if seen else None for level, seen in zip(levels, used, strict=False)]
        return Categories.of(Factor(codes, own).without_blanks(), levels if dtype.ordered else ())
    codes, levels = series.array.factorize()
    return settle_objects(Factor(codes, levels.tolist()).without_blanks())


def _from_series(series: nw.Series[Any]) -> Column:
    if series.implementation.is_pyarrow() and series.to_native().type == "string_view":
        series = nw.from_native(series.to_native().cast("large_string"), series_only=True)
    dtype = series.dtype
    if dtype == nw.Decimal:
        # Through text, since the libraries' direct casts are not correctly rounded.
        numbers = series.cast(nw.String).cast(nw.Float64).to_numpy()
        return _from_objects(series) if _may_be_rounded(numbers) else numbers
    if dtype.is_numeric() or dtype == nw.Duration:
        numbers = series.to_numpy()
        widened = dtype.is_integer() and numbers.dtype.kind == "f"
        return _from_objects(series) if widened and _may_be_rounded(numbers) else numbers
    if dtype in (nw.Date, nw.Datetime):
        if zone := getattr(dtype, "time_zone", None):
            series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        times = (series if dtype == nw.Datetime else series.cast(nw.Datetime("us"))).to_numpy()
        return Zoned.of(times, zone) if zone else times
    if dtype in (nw.Categorical, nw.Enum):
        order = series.cat.get_categories().to_list() if nw.is_ordered_categorical(series) else ()
        return Categories.of(as_factor(np.fromiter(series.to_list(), dtype=object)), order)
    if dtype != nw.String:
        return _from_objects(series)
    levels = series.drop_nulls().unique().to_list()
    if not levels:
        return np.full(len(series), np.nan)
    codes = series.replace_strict(levels, list(range(len(levels))), return_dtype=nw.Int32)
    return Factor(codes.fill_null(MISSING).to_numpy(), levels).without_blanks()


def _from_objects(series: nw.Series[Any]) -> Column:
    return from_array(np.fromiter(series.to_list(), dtype=object))


def _may_be_rounded(numbers: np.ndarray) -> bool:
    return bool((np.abs(numbers) >= 2**53).any())
