"""Any array or data frame, seen as columns."""

import sys
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Protocol

import narwhals.stable.v2 as nw
import numpy as np

from fastmine.data.columns import (
    MISSING,
    Column,
    Symbols,
    as_symbols,
    from_array,
    settle_objects,
)
from fastmine.errors import DataError


class Table(Protocol):
    shape: tuple[int, int]
    names: list[str] | None  # None where columns are known by position

    def column(self, position: int) -> Column: ...

    def numbers(self, positions: Sequence[int] | None = None) -> np.ndarray | None:
        """Those columns, or all, as one matrix if they are plain numbers: a view if possible."""


def as_table(X: Any) -> Table:
    if isinstance(X, np.ndarray):
        return _ArrayTable(X)
    if _is_pandas(X, "DataFrame"):
        return _PandasTable(X)
    if "polars" in sys.modules and isinstance(X, sys.modules["polars"].DataFrame):
        return _PolarsTable(X)
    if isinstance(X, _ArrayTable | _PandasTable | _PolarsTable | _FrameTable):
        return X
    if "pyarrow" in sys.modules and isinstance(X, sys.modules["pyarrow"].RecordBatch):
        X = sys.modules["pyarrow"].table(X)
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    return _FrameTable(frame) if isinstance(frame, nw.DataFrame) else _ArrayTable(X)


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
    wrapped = nw.from_native(X, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.DataFrame | nw.Series):
        return wrapped[rows].to_native()
    return as_array(X)[rows]


class _ArrayTable:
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


class _PandasTable:
    """pandas has an adapter of its own for its columns of Python objects and its shared blocks."""

    def __init__(self, frame: Any) -> None:
        self._frame, self.shape = frame, frame.shape
        self._labels = labels = frame.columns.tolist()
        numbered = set(map(type, labels)) <= {int, float} and labels == list(range(len(labels)))
        self.names = None if numbered else list(map(str, labels))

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


class _FrameTable:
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


class _PolarsTable:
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


def _is_pandas(value: Any, kind: str) -> bool:
    return "pandas" in sys.modules and isinstance(value, getattr(sys.modules["pandas"], kind))


def _from_pandas(series: Any) -> Column:
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return from_array(series.to_numpy())
    if dtype.kind in "iuf":
        return series.to_numpy(np.float64, na_value=np.nan) if series.hasnans else series.to_numpy()
    if dtype.kind == "M" and getattr(dtype, "tz", None):
        return series.dt.tz_convert(None).to_numpy()
    if dtype.name == "category":
        codes = series.array.codes
        used = np.zeros(len(dtype.categories) + 1, dtype=bool)
        used[codes] = True
        pairs = zip(dtype.categories.tolist(), used, strict=False)
        return Symbols(codes, [level if seen else None for level, seen in pairs]).without_blanks()
    codes, levels = series.array.factorize()
    return settle_objects(Symbols(codes, levels.tolist()).without_blanks())


def _from_series(series: nw.Series[Any]) -> Column:
    dtype = series.dtype
    if dtype == nw.Decimal:
        return series.cast(nw.Float64).to_numpy()
    if dtype.is_numeric() or dtype == nw.Duration:
        return series.to_numpy()
    if dtype in (nw.Date, nw.Datetime):
        zoned = getattr(dtype, "time_zone", None)
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None) if zoned else series
        return series.cast(nw.Datetime("us")).to_numpy()
    if dtype in (nw.Categorical, nw.Enum):
        return as_symbols(np.fromiter(series.to_list(), dtype=object))
    if dtype != nw.String:
        return from_array(np.fromiter(series.to_list(), dtype=object))
    levels = series.drop_nulls().unique().to_list()
    if not levels:
        return np.full(len(series), np.nan)
    codes = series.replace_strict(levels, list(range(len(levels))), return_dtype=nw.Int32)
    return Symbols(codes.fill_null(MISSING).to_numpy(), levels).without_blanks()
