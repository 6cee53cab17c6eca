"""Finds the time that orders a table's rows, and the columns that hold or restate it."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from fastmine.data.association import absolute_correlation, relative_ranks
from fastmine.data.lookup import find_column
from fastmine.data.naming import Hint, hint_of, names_a_birth, names_a_time
from fastmine.data.schema import Encoded, Kind, learn_schema
from fastmine.data.tables import as_array
from fastmine.errors import DataError

_MIN_ROWS = 20
_MIN_PRESENT = 0.3  # the share of the rows that a column must have if it may be their time
_COMPLETE = 0.8  # the share from which the other rows can be left out of the folds
_LONGEST_CYCLE = 366  # the day of the year
_SAME_CLOCK = 0.8  # the rank correlation from which another date tells the same time
_EXACT = 1 - 1e-6  # the correlation of one quantity in two units
_MAX_COMPARED_ROWS = 20_000
_GENERATION = 20 * 365  # days


class PossibleTime(NamedTuple):
    """A column, or the frame's index, that may say when each row happened."""

    name: str | None  # None for the index
    values: np.ndarray  # by row; dates are days since 1970
    are_dates: bool
    is_ambiguous: bool = False  # plain numbers, such as the year in which a house was built


class TimeOrder(NamedTuple):
    """The time of each row, by which the folds go forward."""

    name: str | None  # of the column, if the times are one
    values: np.ndarray  # by row; NaN for a row without a time
    columns: tuple[int, ...]  # those that hold the time or restate it
    is_guess: bool  # whether the study found it, and the user did not give it
    is_learnt: bool = False  # whether the raw values of `columns` help on later rows

    @property
    def title(self) -> str:
        unnamed = "the index" if self.is_guess else "the given times"
        return unnamed if self.name is None else repr(self.name)

    def applied_to(self, table: Encoded) -> Encoded:
        """The table with the times. Unless they are learnt, only their cycles stay as columns."""
        hides = self.columns and not self.is_learnt
        shown = table.with_cycles_only(self.columns) if hides else table
        # A table that has nothing but its time can only be learnt from that.
        shown = table if shown.schema.mask(Kind.IGNORED).all() else shown
        return replace(shown, times=self.values)


def find_time_order(X: Any, table: Encoded, keep: Collection[str]) -> TimeOrder | None:
    """The date that orders the rows, if one does. Of several, the most complete and orderly."""
    found = []
    for i, time in enumerate(times := possible_times(X, table)):
        present = ~np.isnan(time.values)
        if time.is_ambiguous or np.isnan(_filled(time.values)).mean() > 1 - _COMPLETE:
            continue
        if (strength := _strength_of_order(time.values[present])) and not _resembles_births(time):
            found.append((-round(present.mean(), 2), -strength, i))
    if not found:
        return None
    name, values, are_dates, _ = times[min(found)[-1]]
    return TimeOrder(name, _filled(values), _columns_of_time(table, values, are_dates, keep), True)


def given_time_order(time: Any, table: Encoded | None, keep: Collection[str]) -> TimeOrder:
    """From a column's name or position, or from a date or a number for each row."""
    name: str | None
    if names_column(time):
        if table is None:
            raise DataError(f"time names the column {time!r}, but X is no table: give its values")
        name = find_column(time, table.schema.input_names, "time")
        source, j = table, table.schema.names.index(name)
    else:
        column = time.to_frame() if hasattr(time, "to_frame") else as_array(time).reshape(-1, 1)
        source, j, name = learn_schema(column, as_typed=True), 0, getattr(time, "name", None)
        name = name if isinstance(name, str) and name else None
    title = "time" if name is None else f"the time {name!r}"
    if source.schema.kinds[j] not in (Kind.DATE, Kind.NUMBER):
        raise DataError(f"{title} must hold dates, or numbers such as years")
    values, are_dates = source.values[:, j].astype(np.float64), source.schema.kinds[j] is Kind.DATE
    if not np.fmin.reduce(values) < np.fmax.reduce(values):
        raise DataError(f"{title} is the same in all rows, so none is later than another")
    return TimeOrder(name, _filled(values), _columns_of_time(table, values, are_dates, keep), False)


def names_column(time: Any) -> bool:
    return isinstance(time, str | Integral) and not isinstance(time, bool)


def possible_times(X: Any, table: Encoded) -> list[PossibleTime]:
    """The dates and timestamps other than births, then numbers named as times that order rows."""
    if len(table) < _MIN_ROWS:
        return []
    schema, dates, numbers = table.schema, [], []
    is_large = schema.profile.low > 1900_00 if schema.profile else np.ones(len(schema), bool)
    for j, (name, kind) in enumerate(zip(schema.input_names, schema.kinds, strict=False)):
        is_named = schema.named and kind is Kind.NUMBER and names_a_time(name)
        if not (kind is Kind.DATE or is_named or (kind is Kind.NUMBER and is_large[j])):
            continue
        values = table.values[:, j].astype(np.float64)
        present = values[~np.isnan(values)]
        if names_a_birth(name) or len(present) < _MIN_PRESENT * len(values):
            continue
        if kind is Kind.DATE or (
            _are_timestamps(present) and (is_named or hint_of(name) is Hint.NONE)
        ):
            dates.append(PossibleTime(name, values, kind is Kind.DATE))
        elif is_named and _strength_of_order(present):
            numbers.append(PossibleTime(name, values, False, is_ambiguous=True))
    # Beside a year, a month or a week is only a cycle.
    long = [time for time in numbers if np.nanmax(time.values) > _LONGEST_CYCLE]
    finest_first = sorted(long or numbers, key=lambda time: -len(np.unique(time.values)))
    return [*dates, *_times_of_index(X), *finest_first]


def _times_of_index(X: Any) -> Iterator[PossibleTime]:
    """The levels of a pandas frame's index that hold dates or periods."""
    for level in range(X.index.nlevels if hasattr(X, "iloc") else 0):
        index = X.index.get_level_values(level)
        is_dated = index.inferred_type in ("datetime64", "datetime", "date", "period")
        if is_dated and not names_a_birth(str(index.name)):
            encoded = learn_schema(index.to_frame(index=False, name="index"), verbatim=True)
            if encoded.schema.kinds[0] is Kind.DATE:
                yield PossibleTime(None, encoded.values[:, 0], True)


def _filled(times: np.ndarray) -> np.ndarray:
    """The times, with those of earlier rows in the gaps if many are missing all through a series.

    To leave so many rows out of the folds would waste them, and bias the estimate.
    """
    present = np.flatnonzero(~np.isnan(times))
    if len(present) >= _COMPLETE * len(times):
        return times
    longest_gap = np.diff(np.r_[-1, present, len(times)]).max() - 1
    if longest_gap > (1 - _COMPLETE) * len(times) or not _strength_of_order(times[present]):
        return times
    return times[present[(present.searchsorted(np.arange(len(times)), "right") - 1).clip(0)]]


def are_times(numbers: np.ndarray) -> bool:
    """Whether some numbers are all years, or all timestamps."""
    return bool(numbers.min() >= 1500 and numbers.max() <= 2100) or _are_timestamps(numbers)


def _are_timestamps(numbers: np.ndarray) -> bool:
    """Whether they count seconds since 1970 or their thousandths, or spell 202401 or 2024013112."""
    low, high = numbers.min(), numbers.max()
    if any(1.01e9 * unit <= low and high < 2e9 * unit for unit in (1, 1e3, 1e6, 1e9)):
        return True
    for unit in (1, 10**2, 10**4, 10**6, 10**8):  # of the months, if finer parts follow them
        if 1900_00 * unit < low and high < 2100_00 * unit:
            month, day = numbers // unit % 100, numbers * 100 // unit % 100
            return bool(((month >= 1) & (month <= 12) & (day <= 31) & (numbers % 1 == 0)).all())
    return False


def _strength_of_order(dates: np.ndarray) -> float:
    """The share of the steps from row to row that go one way, or 0 if chance may explain the order.

    Each of three signs is enough: the dates drift through the whole table, most steps go the same
    way (as in sorted blocks), or the steps are far shorter than a shuffle's (as in rough blocks).
    """
    ranks = relative_ranks(dates)
    steps = np.diff(ranks)
    steps = steps[steps != 0]
    if len(steps) < 2 or len(np.unique(ranks)) < 3:
        return 0
    one_way = 0.5 + abs(np.mean(steps > 0) - 0.5)
    drift = absolute_correlation(ranks, np.arange(len(ranks)))
    # In a shuffle of n + 1 values, the number of rises has the variance (n + 2) / 12.
    chance = np.sqrt((len(steps) + 2) / 12) / len(steps)
    is_ordered = (
        drift >= max(0.5, 3.7 / np.sqrt(len(ranks)))
        or one_way >= 0.5 + max(0.1, 3.5 * chance)
        or (len(steps) >= 40 and np.median(np.abs(steps)) <= 0.1)
    )
    return float(one_way) if is_ordered else 0


def _resembles_births(time: PossibleTime) -> bool:
    """Whether whole days are scattered over decades, under a name that does not speak of time.

    So long a series would keep to a calendar.
    """
    if not time.are_dates or time.name is None or names_a_time(time.name):
        return False
    dates = time.values[~np.isnan(time.values)]
    if np.ptp(dates) < _GENERATION or np.ptp(dates % 1):
        return False
    days, sizes = np.unique(dates, return_counts=True)
    gaps = np.diff(days)
    usual = np.median(gaps)
    is_even = np.mean(np.abs(gaps - usual) <= 0.15 * usual) >= 0.7
    # Many births fill every day too, but not each with the same number of rows.
    return not (is_even and (usual >= 7 or np.bincount(sizes).max() >= 0.7 * len(days)))


def _columns_of_time(
    table: Encoded | None, times: np.ndarray, are_dates: bool, keep: Collection[str]
) -> tuple[int, ...]:
    """The dates that follow the same clock as the times, and the numbers that only restate them.

    Such a number is the time itself in any unit, or a count of its months or years. A measurement
    with a trend is none.
    """
    if table is None:
        return ()
    rows = np.flatnonzero(~np.isnan(times))
    rows = rows[:: 1 + len(rows) // _MAX_COMPARED_ROWS]
    times, hidden = times[rows], []
    days = np.floor(times).astype(np.int64).astype("datetime64[D]") if are_dates else None
    counts = [] if days is None else [days.astype(f"datetime64[{u}]").astype(float) for u in "MY"]
    for j, name in enumerate(table.schema.input_names):
        column, kind = table.values[rows, j], table.schema.kinds[j]
        if name in keep or kind not in (Kind.DATE, Kind.NUMBER):
            continue
        known = ~np.isnan(column)
        if kind is Kind.DATE:
            ranks = relative_ranks(column[known]), relative_ranks(times[known])
            is_hidden = absolute_correlation(*ranks) >= _SAME_CLOCK
        else:
            is_hidden = known.mean() >= _COMPLETE and any(
                absolute_correlation(column[known], own[known]) > _EXACT for own in (times, *counts)
            )
        if is_hidden:
            hidden.append(j)
    return tuple(hidden)
