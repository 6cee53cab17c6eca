"""One column of any origin, as numbers, dates or symbols."""

import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fastmine._core.cells import factorize_objects, factorize_records
from fastmine.errors import DataError

MISSING = -1


class Symbols(NamedTuple):
    """Distinct Python values, and for each row its value's index or `MISSING`."""

    codes: np.ndarray
    levels: list[Any]

    def translate(self, by_level: Iterable[Any], missing: Any, dtype: Any) -> np.ndarray:
        """For each row, its level's entry in `by_level`."""
        return np.array([*by_level, missing], dtype=dtype)[self.codes]

    def without_blanks(self) -> "Symbols":
        """The same, with None, NaN, NaT and empty text as missing."""
        known = np.array([not _is_blank(level) for level in self.levels], dtype=bool)
        if known.all():
            return self
        codes = self.translate(np.where(known, known.cumsum() - 1, MISSING), MISSING, np.int32)
        return Symbols(codes, [self.levels[i] for i in np.flatnonzero(known)])

    def in_order(self, missing: Any = MISSING, dtype: Any = np.int32) -> "Symbols":
        """The same, with sorted levels, so that no model depends on the order of the rows."""
        order = sorted(range(len(self.levels)), key=lambda i: _sort_key(self.levels[i]))
        codes = self.translate(np.argsort(order).tolist(), missing, dtype)
        return Symbols(codes, [self.levels[i] for i in order])


# An array here holds numbers (NaN for missing), datetime64 or timedelta64.
Column = np.ndarray | Symbols


def from_array(array: np.ndarray) -> Column:
    """A NumPy vector as a column. Python objects that are all numbers or dates count as such."""
    if array.dtype.kind == "c":
        raise DataError("Complex data not supported")
    if array.dtype.kind in "iufmM":
        return array
    symbols = as_symbols(array)
    return settle_objects(symbols) if array.dtype.kind == "O" else symbols


def settle_objects(symbols: Symbols) -> Column:
    if all(is_number(level) for level in symbols.levels):
        return symbols.translate(map(float, symbols.levels), np.nan, np.float64)
    if all(isinstance(level, date | np.datetime64) for level in symbols.levels):
        return symbols.translate(map(as_instant, symbols.levels), "NaT", "datetime64[us]")
    if all(isinstance(level, timedelta) for level in symbols.levels):
        return symbols.translate(symbols.levels, "NaT", "timedelta64[us]")
    return symbols


def as_symbols(column: Column) -> Symbols:
    if isinstance(column, Symbols):
        return column
    if column.dtype.kind in "OT":
        try:
            codes, levels = factorize_objects(column.tolist())
        except TypeError as error:
            raise TypeError(
                f"each cell of the argument must be a string, a date or a number: {error}"
            ) from None
        levels = [level.item() if _is_plain_scalar(level) else level for level in levels]
        return Symbols(codes, levels).without_blanks()
    # Fixed-width values are equal when their bytes are.
    kind = column.dtype.kind
    if kind == "f":
        column = column.astype(np.float64) + 0.0  # -0 + 0 is 0
    elif kind in "mMS":
        column = column.astype("U" if kind == "S" else f"{kind}8[us]")
    records = np.ascontiguousarray(column, np.int32 if column.itemsize < 4 else None)
    codes, first = factorize_records(records.view(np.uint32).reshape(-1, records.itemsize // 4))
    return Symbols(codes, column[first].tolist()).without_blanks()


def as_numbers(column: Column, name: str) -> np.ndarray:
    """The column as numbers: durations in seconds, and text only where it spells a number."""
    if isinstance(column, Symbols):
        numbers = [_convert(float, level, name, "numbers") for level in column.levels]
        return column.translate(numbers, np.nan, np.float64)
    if column.dtype.kind == "M":
        raise DataError(f"column {name!r} should hold numbers, but holds dates")
    return column / np.timedelta64(1, "s") if column.dtype.kind == "m" else column


def as_days(column: Column, name: str) -> np.ndarray:
    """A column of dates, or of ISO text, as days since 1970 in UTC."""
    if isinstance(column, Symbols):
        instants = [_convert(as_instant, level, name, "dates") for level in column.levels]
        column = column.translate(instants, "NaT", "datetime64[us]")
    if column.dtype.kind == "M":
        return days_of(column)
    if not np.isnan(column).all():
        raise DataError(f"column {name!r} should hold dates, but holds numbers")
    return np.full(len(column), np.nan)


def as_instant(value: Any) -> Any:
    """A date, a time or its ISO text as datetime64 in UTC."""
    if isinstance(value, str):
        value = datetime.fromisoformat(value.strip())
    if isinstance(value, datetime) and value.tzinfo:
        value = value.astimezone(UTC).replace(tzinfo=None)
    if not isinstance(value, date | np.datetime64):
        raise TypeError(value)
    return np.array(value, "datetime64[us]")[()]


def days_of(instants: Any) -> Any:
    """Dates are told apart to the microsecond, where float64 allows."""
    since_epoch = np.asarray(instants, "datetime64[us]") - np.datetime64(0, "us")
    return since_epoch / np.timedelta64(1, "D")


def as_label_array(labels: list[Any]) -> np.ndarray:
    """Numbers or booleans in their own type, and all else as the objects that they are."""
    if all(isinstance(label, int | float) for label in labels):
        return np.array(labels)
    return np.fromiter(labels, dtype=object)


def is_number(value: Any) -> bool:
    return isinstance(value, Real | Decimal) and not isinstance(value, bool)


def spelling(value: Any) -> str:
    """A value as a file would hold it: 2.0 and 2 are both "2"."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def loose_spelling(value: Any) -> str:
    return unicodedata.normalize("NFKC", spelling(value)).strip().casefold()


def _meaning(value: Any) -> Any:
    """The number or date that some text spells, if it does."""
    for read in (float, as_instant) if isinstance(value, str | date) else ():
        with suppress(TypeError, ValueError):
            return read(value)
    return value


def match(wanted: Iterable[Any], offered: Iterable[Any]) -> list[int | None]:
    """For each wanted name or level, the index of the offered one that it means.

    That is an equal one, or else the only one with the same spelling, or else the only one that
    differs just in letter case, surrounding spaces and Unicode's forms of one character.
    """
    wanted, offered = list(wanted), list(offered)
    found: list[int | None] = [None] * len(wanted)
    for key in (lambda value: value, spelling, loose_spelling):
        index: dict[Any, int | None] = {}
        for position, value in enumerate(map(key, offered)):
            index[value] = None if value in index else position
        found = [index.get(key(w)) if f is None else f for w, f in zip(wanted, found, strict=True)]
        if None not in found:
            return found
    # Text also stands for the number, boolean or date that it spells.
    typed = {_meaning(value): i for i, value in enumerate(offered) if not isinstance(value, str)}
    if not typed:
        return found
    return [typed.get(_meaning(w)) if f is None else f for w, f in zip(wanted, found, strict=True)]


def _convert(conversion: Any, level: Any, name: str, expected: str) -> Any:
    try:
        return conversion(level)
    except (TypeError, ValueError):
        raise DataError(f"column {name!r} should hold {expected}, but holds {level!r}") from None


def _is_plain_scalar(value: Any) -> bool:
    return isinstance(value, np.generic) and value.dtype.kind not in "mM"


def _is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    # pandas' NA is neither equal nor unequal to itself.
    return value is None or ((value == value) is not True and (value == value) is not np.True_)


def _sort_key(level: Any) -> tuple[bool, Any]:
    return (False, level) if isinstance(level, Real | Decimal) else (True, str(level))
