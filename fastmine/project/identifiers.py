"""Finds the columns that identify rows or people, and so must not be learnt from.

A verdict rests on a column's name, its sorted values and the target, never on the order of rows.
"""

import warnings
from collections.abc import Iterator
from enum import Enum
from typing import Any

import numpy as np

from fastmine.data.association import explained_impurity, explained_variance, relative_ranks
from fastmine.data.columns import MISSING, Factor, as_factor
from fastmine.data.naming import Hint, hint_of, names_a_person, names_a_time
from fastmine.data.tables import as_column
from fastmine.data.target import means_classes
from fastmine.data.values.levels import IDENTIFIER_SHARE
from fastmine.data.wording import listed
from fastmine.errors import DataWarning
from fastmine.evaluation.time_order import are_times

_MIN_DISTINCT = 10
_MIN_UNNAMED = 30  # fewer consecutive numbers may be the ranks or steps of a small design
_MAX_ROWS_EACH = 10  # with more rows for each value, `store_id` is a category
_MOSTLY_UNIQUE = 0.75  # distinct values for each row
_KEY_DIGITS = 10  # as in a phone number. Measurements that large differ in their number of digits
_PERSONAL_DIGITS = 7  # enough under a name such as `phone`
_BLOCK_CELLS = 2**21
# If chance would have repeated so many measurements, their lack is suspicious, or proof of a key.
_SOME_REPEATS, _MANY_REPEATS = 7, 25
# Shares of the target's variance that an identifier explains. From the first, its rows stay in one
# fold. With many rows each, it is no category from the second if a person's, and else the third.
_ALIKE, _MUCH_ALIKE, _CONSTANT = 0.3, 0.5, 0.99


class Verdict(Enum):
    """The values are what the user is told."""

    COUNTER = "is set aside as a row counter: --keep uses it"
    IDENTIFIER = "is set aside as an identifier: --keep uses it"
    REPEATED = "is set aside as an identifier: --group keeps its rows together, --keep uses it"
    GROUP = (
        "is set aside as an identifier, and each one's rows stay in one fold, since their targets "
        "are alike: --keep uses it as a column instead"
    )
    UNCLEAR = "may be an identifier or a measurement, and is used: --ignore leaves it out"


def find_identifiers(
    frame: Any, names: list[str], target: str | None = None, may_group: bool = True
) -> dict[str, Verdict]:
    """The identifiers among some columns of a pandas frame. At most one is a `Verdict.GROUP`.

    The user is told of each, and of columns that could be either.
    """
    verdicts = {name: _judge_numbers(name, values) for name, values in _candidates(frame, names)}
    n_groups = {}
    for name in names:
        verdict = verdicts.get(name)
        if verdict in (Verdict.IDENTIFIER, Verdict.REPEATED) or (
            not verdict and hint_of(name) is Hint.IDENTIFIER and _holds_keys(name, frame[name])
        ):
            keys = as_factor(as_column(frame[name]))
            likeness = 0 if target is None else _likeness(keys, frame[target])
            verdicts[name] = verdict or _judge_repeats(name, keys, likeness)
            if verdicts[name] and likeness >= _ALIKE:
                n_groups[name] = len(keys.levels)
    if n_groups and may_group:  # a household holds its members' rows together too
        verdicts[min(n_groups, key=n_groups.__getitem__)] = Verdict.GROUP

    unclear = [name for name, verdict in verdicts.items() if verdict is Verdict.UNCLEAR]
    found: dict[str, Verdict] = {
        name: own for name, own in verdicts.items() if own and own is not Verdict.UNCLEAR
    }
    for name, verdict in found.items():
        warnings.warn(f"column {name!r} {verdict.value}", DataWarning, stacklevel=4)
    if unclear:
        subject = "column" if len(unclear) == 1 else "each of the columns"
        message = f"{subject} {listed(unclear)} {Verdict.UNCLEAR.value}"
        warnings.warn(message, DataWarning, stacklevel=4)
    return found


def groups_of(column: Any) -> np.ndarray:
    """A code for each identifier, and one of its own for each row that has none."""
    keys = as_factor(as_column(column)).in_order()
    missing = keys.codes == MISSING
    return np.where(missing, len(keys.levels) + missing.cumsum() - 1, keys.codes)


def _holds_keys(name: str, column: Any) -> bool:
    """Whether a column that is named as an identifier has values that could be one's."""
    if column.dtype.kind in "iuf":
        return not _has_fraction(_as_rows(column.to_frame()))[0]
    if column.dtype.kind in "bmM" or names_a_time(name):
        return False
    # Plain words under `item` or `policy` are a category.
    some = column.dropna().astype(str).drop_duplicates()
    return names_a_person(name) or bool(some.str.contains(r"\d").mean() > 0.5)


def _likeness(keys: Factor, target: Any) -> float:
    """The share of the target's variance that lies between the keys, or 0 if it may be chance."""
    known, column = keys.codes != MISSING, as_column(target)
    if len(keys.levels) < _MIN_DISTINCT:
        return 0
    if isinstance(column, Factor) or means_classes(column, None):
        share = explained_impurity(keys.codes[known], as_factor(column).codes[known])
    else:
        share = explained_variance(keys.codes[known], relative_ranks(column[known]))
    return share if share**2 * (known.sum() - len(keys.levels)) >= 9 else 0


def _judge_repeats(name: str, keys: Factor, likeness: float) -> Verdict | None:
    """The verdict on text, or on numbers with many rows each, under an identifier's name."""
    n_distinct, n_rows = len(keys.levels), np.count_nonzero(keys.codes != MISSING)
    if n_distinct < _MIN_DISTINCT or n_distinct > IDENTIFIER_SHARE * n_rows:
        return None  # the schema ignores text that is so nearly unique, under any name
    if likeness >= (_MUCH_ALIKE if names_a_person(name) else _CONSTANT):
        return Verdict.REPEATED
    return _by_name(n_distinct, n_distinct / n_rows)


def _by_name(n_distinct: int, share: float) -> Verdict | None:
    """The verdict on a column with an identifier's name, from its share of distinct values."""
    if share > _MOSTLY_UNIQUE:
        return Verdict.IDENTIFIER
    return Verdict.REPEATED if n_distinct >= _MIN_UNNAMED and share >= 1 / _MAX_ROWS_EACH else None


def _judge_numbers(name: str, values: np.ndarray) -> Verdict | None:
    """None for a measurement. `values` are whole numbers, sorted, with none missing."""
    distinct = values[np.r_[True, values[1:] != values[:-1]]]
    n, share = len(distinct), len(distinct) / len(values)
    hint = hint_of(name)
    if n < _MIN_DISTINCT or hint is Hint.MEASUREMENT:
        return None
    consecutive = int(distinct[-1]) - int(distinct[0]) == n - 1
    found = Verdict.COUNTER if consecutive and share == 1 else Verdict.IDENTIFIER
    is_personal = hint is Hint.IDENTIFIER and names_a_person(name)
    digits = _PERSONAL_DIGITS if is_personal else _KEY_DIGITS
    is_long_key = _width(distinct) >= digits and _is_unrounded(distinct)
    if is_long_key and not are_times(distinct):
        return found if share > _MOSTLY_UNIQUE else Verdict.REPEATED
    if hint is Hint.IDENTIFIER or (hint is Hint.INDEX and (consecutive or share == 1)):
        return found if share == 1 else _by_name(n, share)
    if share < _MOSTLY_UNIQUE or are_times(distinct):
        return None
    by_values = _by_spacing(distinct, len(values) - n)
    if hint is Hint.NONE:
        return found if by_values is Verdict.IDENTIFIER else by_values
    if by_values or _width(distinct) >= 4 or (hint is Hint.CODE and _is_even(distinct)):
        return found
    return Verdict.UNCLEAR if _is_even(distinct) else None


def _by_spacing(distinct: np.ndarray, n_repeats: int) -> Verdict | None:
    """The verdict on nearly unique numbers, from their values alone."""
    n, low, high = len(distinct), int(distinct[0]), int(distinct[-1])
    gaps = np.diff(distinct)
    if n >= _MIN_UNNAMED and n_repeats <= n / 10 and _is_unrounded(distinct):
        # Keys are long, and of one length or spread evenly. Large amounts are neither.
        width, even = _width(distinct), _is_even(distinct)
        whole_range = width >= 5 and high - low > 0.8 * 10**width
        if even and (width >= 7 or whole_range or high >= 10**10):
            return Verdict.IDENTIFIER
        if width >= 8 or (even and width == 6):
            return Verdict.UNCLEAR
    # Chance makes two measurements equal at least half as often as it makes them differ by one.
    expected = np.count_nonzero(gaps == 1) / 2
    if low < 0 or n_repeats > expected / 3:
        return None
    if n < _MIN_UNNAMED:
        return Verdict.UNCLEAR if low <= 1 and high - low < n and not n_repeats else None
    if expected >= _MANY_REPEATS or high - low < 1.5 * n:
        return Verdict.IDENTIFIER
    return Verdict.UNCLEAR if expected >= _SOME_REPEATS else None


def _width(distinct: np.ndarray) -> int:
    """The number of digits that all have, or 0."""
    low, high = str(int(distinct[0])), str(int(distinct[-1]))
    return len(low) if len(low) == len(high) and distinct[0] >= 0 else 0


def _is_unrounded(distinct: np.ndarray) -> bool:
    return bool(np.count_nonzero(distinct % 10) > len(distinct) / 2)


def _is_even(distinct: np.ndarray) -> bool:
    """Whether they are spread as uniform draws are, by Kolmogorov's distance."""
    places = distinct.astype(np.float64) - float(distinct[0])
    distance = abs(places / max(places[-1], 1) - np.linspace(0, 1, len(places))).max()
    return len(places) >= 2 * _MIN_UNNAMED and distance < 1.8 / len(places) ** 0.5


def _candidates(frame: Any, names: list[str]) -> Iterator[tuple[str, np.ndarray]]:
    """The columns of whole numbers that are varied enough, with their sorted values."""
    kinds = dict(zip(frame.columns, frame.dtypes, strict=True))
    numeric = [name for name in names if kinds[name].kind in "iuf"]
    first = _as_rows(frame.head(20)[numeric])
    whole = [name for name, odd in zip(numeric, _has_fraction(first), strict=True) if not odd]
    step = _BLOCK_CELLS // max(len(frame), 1) + 1
    for start in range(0, len(whole), step):
        block = whole[start : start + step]
        rows = _as_rows(frame[block])
        n_present = np.count_nonzero(~np.isnan(rows), axis=1)
        low = np.fmin.reduce(rows, axis=1, initial=np.inf)
        high = np.fmax.reduce(rows, axis=1, initial=-np.inf)
        # A long key may repeat any number of times.
        fewest = np.where(low >= 10 ** (_PERSONAL_DIGITS - 1), 0, n_present / _MAX_ROWS_EACH)
        fewest = fewest.clip(_MIN_DISTINCT)
        rounded = np.maximum(-low, high) >= 2**53  # floats take neighbours for one
        wide = np.flatnonzero(rounded | (high >= low + fewest - 1))
        rows = np.sort(rows[wide])
        n_distinct = np.count_nonzero(rows[:, 1:] > rows[:, :-1], axis=1) + 1
        for i, row, count, odd in zip(wide, rows, n_distinct, _has_fraction(rows), strict=True):
            if not odd and rounded[i]:
                yield block[i], np.sort(frame[block[i]].dropna().to_numpy())
            elif not odd and count >= fewest[i]:
                yield block[i], row[: n_present[i]].astype(np.int64)


def _as_rows(frame: Any) -> np.ndarray:
    return frame.to_numpy(np.float64, na_value=np.nan).T


def _has_fraction(rows: np.ndarray) -> np.ndarray:
    return ((np.floor(rows) < rows) | np.isinf(rows)).any(axis=1)
