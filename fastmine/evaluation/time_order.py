"""Rows in time: which column orders them, and what the models may then learn from it."""

import re
from collections.abc import Collection
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from fastmine.data.association import absolute_correlation, relative_ranks
from fastmine.data.lookup import find_column
from fastmine.data.schema import Encoded, Kind, learn_schema
from fastmine.data.tables import as_array
from fastmine.errors import DataError

_MIN_ROWS = 20
_MIN_PRESENT = 0.8  # the share of the rows that must have a date which is to order them
_SAME_CLOCK = 0.8  # the rank correlation from which another date tells the same time
_EXACT = 1 - 1e-6  # the correlation of one quantity in two units
_MAX_COMPARED_ROWS = 20_000
_GENERATION = 20 * 365  # days
_BIRTH = re.compile(
    r"birth|(?<![a-z])(d\W?o\W?b|born|b_?day|b_?date|geb)(?![a-z])|geburt|geboorte|naissance"
    r"|nacimiento|nascimento|nascita|urodz|narozen|f[öø]d(sel|else)|рожд|出生|生年月日|생년월일"
)


class TimeOrder(NamedTuple):
    name: str | None  # of the column, if the times are one
    values: np.ndarray  # by row; NaN for a row without a time
    hidden: tuple[int, ...]  # the columns whose raw values are not learnt from
    is_guess: bool

    @property
    def title(self) -> str:
        return "the given times" if self.name is None else repr(self.name)

    def applied_to(self, table: Encoded) -> Encoded:
        """The table with the times. Of the hidden columns, only the cycles of dates are left."""
        shown = table.with_cycles_only(self.hidden) if self.hidden else table
        # A table that has nothing but its time can only be learnt from that.
        shown = table if shown.schema.mask(Kind.IGNORED).all() else shown
        return replace(shown, times=self.values)


def find_time_order(table: Encoded, keep: Collection[str]) -> TimeOrder | None:
    """The date that orders the rows, if one does. Of several, the most complete and orderly."""
    found = []
    for j in possible_times(table):
        dates = table.values[:, j][~np.isnan(table.values[:, j])]
        if (strength := _strength_of_order(dates)) and not _resemble_births(dates):
            found.append((-round(len(dates) / len(table), 2), -strength, j))
    if not found:
        return None
    j = min(found)[-1]
    times = table.values[:, j].astype(np.float64)
    return TimeOrder(table.schema.names[j], times, _hidden_columns(table, times, True, keep), True)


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
    return TimeOrder(name, values, _hidden_columns(table, values, are_dates, keep), False)


def names_column(time: Any) -> bool:
    return isinstance(time, str | Integral) and not isinstance(time, bool)


def possible_times(table: Encoded) -> list[int]:
    """The date columns that most rows have, other than those that are named as dates of birth."""
    schema = table.schema
    if len(table) < _MIN_ROWS or Kind.DATE not in schema.kinds:
        return []
    return [
        j
        for j in np.flatnonzero(schema.mask(Kind.DATE)).tolist()
        if not _BIRTH.search(re.sub("(?<=[a-z])(?=[A-Z])", " ", schema.names[j]).casefold())
        and np.isnan(table.values[:, j]).mean() <= 1 - _MIN_PRESENT
    ]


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


def _resemble_births(dates: np.ndarray) -> bool:
    """Whole days that are scattered over decades, where so long a series would keep a calendar."""
    if np.ptp(dates) < _GENERATION or np.ptp(dates % 1):
        return False
    days, sizes = np.unique(dates, return_counts=True)
    gaps = np.diff(days)
    usual = np.median(gaps)
    is_even = np.mean(np.abs(gaps - usual) <= 0.15 * usual) >= 0.7
    # Many births fill every day too, but not each with the same number of rows.
    return not (is_even and (usual >= 7 or np.bincount(sizes).max() >= 0.7 * len(days)))


def _hidden_columns(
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
            is_hidden = known.mean() >= _MIN_PRESENT and any(
                absolute_correlation(column[known], own[known]) > _EXACT for own in (times, *counts)
            )
        if is_hidden:
            hidden.append(j)
    return tuple(hidden)
