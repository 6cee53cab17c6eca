"""One column of any origin, as numbers, dates or levels."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fastmine._core.table.scan import factorize_objects, factorize_records
from fastmine.errors import DataError

MISSING = -1

_TRUTHS = dict.fromkeys(("true", "yes", "t", "y", "1"), True)
_TRUTHS |= dict.fromkeys(("false", "no", "f", "n", "0"), False)
_WHOLE_WITH_POINT = re.compile(r"(-?\d+)\.0+")


class Factor(NamedTuple):
    """Distinct Python values, and for each row its value's index or `MISSING`."""

    codes: np.ndarray
    levels: list[Any]

    def translate(self, by_level: Iterable[Any], missing: Any, dtype: Any) -> np.ndarray:
        """For each row, its level's entry in `by_level`."""
        return np.array([*by_level, missing], dtype=dtype)[self.codes]

    def sizes(self) -> np.ndarray:
        """The number of rows of each level."""
        return np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]

    def without_blanks(self) -> "Factor":
        """The same, with None, NaN, NaT and empty text as missing."""
        if not any(map(_is_blank, self.levels)):
            return self
        known = np.array([not _is_blank(level) for level in self.levels], dtype=bool)
        codes = self.translate(np.where(known, known.cumsum() - 1, MISSING), MISSING, np.int32)
        return Factor(codes, [self.levels[i] for i in np.flatnonzero(known)])

    def in_order(self, missing: Any = MISSING, dtype: Any = np.int32) -> "Factor":
        """The same, with sorted levels, so that no model depends on the order of the rows."""
        keys = (
            self.levels if set(map(type, self.levels)) == {str} else [*map(_sort_key, self.levels)]
        )
        order = sorted(range(len(keys)), key=keys.__getitem__)
        codes = self.translate(sorted(range(len(order)), key=order.__getitem__), missing, dtype)
        return Factor(codes, [self.levels[i] for i in order])


class Categories(Factor):
    """A column of a categorical type. `order` has all its levels, used or not, if it is ordered."""

    order: tuple[Any, ...] = ()

    @classmethod
    def of(cls, factor: Factor, order: Iterable[Any] = ()) -> "Categories":
        own = cls(*factor)
        own.order = tuple(level for level in order if not _is_blank(level))
        return own


class Zoned(np.ndarray):
    """Times in UTC that came with a time zone, which `zone` names."""

    zone = "UTC"

    @classmethod
    def of(cls, utc: np.ndarray, zone: Any) -> "Zoned":
        import pyarrow as pa

        own = utc.view(cls)
        with suppress(pa.ArrowException):  # a zone of the user's own making has no name
            own.zone = pa.timestamp("us", zone).tz
        return own


# An array here holds numbers (NaN for missing), datetime64 or timedelta64.
Column = np.ndarray | Factor


def from_array(array: np.ndarray) -> Column:
    """A NumPy vector as a column. Python objects that are all numbers or dates count as such."""
    if array.dtype.kind == "c":
        raise DataError("Complex data not supported")
    if array.dtype.kind in "iufmM":
        return array
    factor = as_factor(array)
    return settle_objects(factor) if array.dtype.kind == "O" else factor


def settle_objects(factor: Factor, keep_digits: bool = True) -> Column:
    """With `keep_digits`, whole numbers that a float would round stay the objects that they are."""
    if factor.levels and isinstance(factor.levels[0], str):
        return factor
    if all(is_number(level) for level in factor.levels):
        numbers = factor.translate(map(float, factor.levels), np.nan, np.float64)
        is_long = keep_digits and (np.abs(numbers) >= 2**53).any()
        rounded = is_long and any(float(each) != each == int(each) for each in factor.levels)
        return factor if rounded else numbers
    if all(map(_is_time, factor.levels)):
        times = factor.translate(map(as_instant, factor.levels), "NaT", "datetime64[us]")
        zone = getattr(factor.levels[0], "tzinfo", None)
        return Zoned.of(times, zone) if zone else times
    if all(isinstance(level, timedelta) for level in factor.levels):
        return factor.translate(factor.levels, "NaT", "timedelta64[us]")
    return factor


def spread(by_level: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """For each code its level's number or date, and NaN or NaT for `MISSING`."""
    missing = np.array(["NaT" if by_level.dtype.kind == "M" else np.nan], by_level.dtype)
    return np.concatenate([by_level, missing])[codes]


def loses_digits(numbers: Any) -> bool:
    """Whether different whole numbers, in an array or a list, would become the same float."""
    if not isinstance(numbers, np.ndarray):
        return all(map(is_number, numbers)) and len(set(map(float, numbers))) < len(numbers)
    if not len(numbers) or -(2**53) <= numbers.min() <= numbers.max() <= 2**53:
        return False
    return len(np.unique(numbers.astype(np.float64))) < len(np.unique(numbers))


def as_factor(column: Column) -> Factor:
    if isinstance(column, Factor):
        return column
    if column.dtype.kind in "OT":
        try:
            codes, levels = factorize_objects(column.tolist())
        except TypeError as error:
            raise TypeError(
                f"each cell of the argument must be a string, a date or a number: {error}"
            ) from None
        levels = [level.item() if _is_plain_scalar(level) else level for level in levels]
        return Factor(codes, levels).without_blanks()
    # Fixed-width values are equal when their bytes are.
    kind = column.dtype.kind
    if kind == "f":
        column = column.astype(np.float64) + 0.0  # -0 + 0 is 0
    elif kind in "mMS":
        column = column.astype("U" if kind == "S" else f"{kind}8[us]")
    records = np.ascontiguousarray(column, np.int32 if column.itemsize < 4 else None)
    codes, first = factorize_records(records.view(np.uint32).reshape(-1, records.itemsize // 4))
    return Factor(codes, column[first].tolist()).without_blanks()


def as_numbers(column: Column, name: str) -> np.ndarray:
    """The column as numbers: durations in seconds, and text only where it spells a number."""
    if isinstance(column, Factor):
        numbers = [_convert(float, level, name, "numbers") for level in column.levels]
        return column.translate(numbers, np.nan, np.float64)
    if column.dtype.kind == "M":
        raise DataError(f"column {name!r} should hold numbers, but holds dates")
    return column / np.timedelta64(1, "s") if column.dtype.kind == "m" else column


def as_days(column: Column, name: str) -> np.ndarray:
    """A column of dates, or of ISO text, as days since 1970 in UTC."""
    if isinstance(column, Factor):
        instants = [_convert(as_instant, level, name, "dates") for level in column.levels]
        column = column.translate(instants, "NaT", "datetime64[us]")
    if column.dtype.kind == "M":
        return days_of(column)
    if not np.isnan(column).all():
        raise DataError(f"column {name!r} should hold dates, but holds numbers")
    return np.full(len(column), np.nan)


def as_instant(value: Any) -> Any:
    """A date, a time, its ISO text or the start of a period as datetime64 in UTC."""
    value = getattr(value, "start_time", value)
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


def unwrapped(text: str) -> str:
    """The text on one line, as it was before a spreadsheet's user wrapped it."""
    return " ".join(map(str.strip, text.splitlines())) if "\n" in text else text


def loose_spelling(value: Any) -> str:
    return unicodedata.normalize("NFKC", unwrapped(spelling(value))).strip().casefold()


def identity(value: Any) -> str:
    """What all ways to write a level share: it is in lower case, and 1.0 is 1."""
    text = loose_spelling(value)
    whole = text.endswith("0") and _WHOLE_WITH_POINT.fullmatch(text)
    return whole[1] if whole else text


def twins_among(levels: Iterable[Any]) -> list[Any]:
    """The levels that differ from another only in letter case or spaces."""
    alike: dict[str, list[Any]] = {}
    for level in levels:
        alike.setdefault(identity(level), []).append(level)
    return sorted((level for own in alike.values() if len(own) > 1 for level in own), key=repr)


def truth_of(value: Any) -> bool | None:
    """True for True, yes and 1, False for their opposites, and None for anything else."""
    return _TRUTHS.get(identity(value))


def _meaning(value: Any) -> Any:
    """The number or date that some text spells, if it does."""
    for read in (int, float, as_instant) if isinstance(value, str | date) else ():
        with suppress(TypeError, ValueError):
            return read(value)
    return value


def _stripped(value: Any) -> str:
    return spelling(value).strip()


def match(wanted: Iterable[Any], offered: Iterable[Any]) -> list[int | None]:
    """For each wanted name or level, the index of the offered one that it means.

    That is an equal one, or else the only one with the same spelling, or else the only one that
    differs just in letter case, surrounding spaces and Unicode's forms of one character. Last, it
    is the only one that is the same number, date or truth value in another type.
    """
    wanted, offered = list(wanted), list(offered)
    found: list[int | None] = [None] * len(wanted)

    def look_up(key: Any, only: Any = None, among: Any = None) -> None:
        index: dict[Any, int | None] = {}
        for position, value in enumerate(offered):
            if among is None or among(value):
                own = key(value)
                index[own] = None if own in index else position
        for i, value in enumerate(wanted):
            if found[i] is None and (only is None or only(value)):
                found[i] = index.get(key(value))

    for key in (lambda value: value, spelling, _stripped, loose_spelling, identity):
        look_up(key)
        if None not in found:
            return found
    # Two texts such as 1.1 and 1.10 are different levels, but either may stand for the number.
    if not all(map(_is_text, offered)):
        look_up(_meaning, among=lambda value: not _is_text(value))
    if not all(map(_is_text, wanted)):
        look_up(_meaning, lambda value: not _is_text(value))
    if any(str(value).startswith("0") for value in offered):  # a spreadsheet drops leading zeros
        look_up(lambda value: spelling(value).lstrip("0"), lambda value: spelling(value).isdigit())
    truths = {truth_of(value) for value in offered} if len(offered) < 3 else {None}
    if None not in truths and (len(truths) == 2 or bool in map(type, [*wanted, *offered])):
        look_up(truth_of)
    return found


def _is_time(value: Any) -> bool:
    return isinstance(value, date | np.datetime64) or hasattr(value, "start_time")


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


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
