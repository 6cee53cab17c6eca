"""The premises of rules. A missing value fails a condition unless the condition says otherwise."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from math import floor, inf, isinf, nextafter
from typing import Any

import numpy as np

from fastmine.data.columns import days_of
from fastmine.data.schema import Kind, Schema
from fastmine.data.values.notation import OTHER_LEVEL
from fastmine.rules.tokens import format_set, format_value

# A weighted sum of columns, as (weight, name) pairs in the order of adding.
Sum = tuple[tuple[float, str], ...]

# Tables use this for "never". In days it rounds up, to a year that Python's dates lack.
_END_OF_TIME = np.datetime64("9999-12-31T23:59:59.999999")
_END_IN_DAYS = days_of(_END_OF_TIME)
_BRIEF_LEVELS = 6


class _Printable:
    def __str__(self) -> str:
        return _format_condition(self)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Interval(_Printable):
    """`low < column <= high`. With `dates`, the bounds are days since 1970.

    For an ordered categorical, they are positions in its `order`.
    """

    column: str | Sum
    low: float = -inf
    high: float = inf
    or_missing: bool = False
    dates: bool = False
    order: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Levels(_Printable):
    """`column in levels`, or if negated `column not in levels`, which a new level satisfies."""

    column: str
    levels: tuple[Any, ...]
    negated: bool = False
    or_missing: bool = False


@dataclass(frozen=True)
class Missing(_Printable):
    """`column is missing`, or if negated `column is not missing`."""

    column: str
    negated: bool = False

    @property
    def or_missing(self) -> bool:
        return not self.negated


Condition = Interval | Levels | Missing


def interval_of(schema: Schema, j: int, low: float, high: float, or_missing: bool) -> Condition:
    """The condition `low < column j <= high`, with bounds that the column's values can print."""
    dates, order = schema.kinds[j] is Kind.DATE, schema.notation(j).order
    if dates or order:
        low, high = (
            bound
            if isinf(bound)
            else float(floor(bound) if order else days_of(last_instant(bound)))
            for bound in (low, high)
        )
    return tidy(Interval(schema.names[j], low, high, or_missing, dates, order))


def levels_of(
    schema: Schema, j: int, codes: Iterable[int], negated: bool, or_missing: bool
) -> Condition:
    """The condition that column j has one of the levels with these codes, or none of them."""
    known = schema.levels[j]
    levels = tuple(known[code] for code in codes)
    if schema.notation(j).pooled and OTHER_LEVEL in levels:
        # The pooled levels have no names, so they are described by what they are not.
        named = set(levels)
        levels, negated = tuple(each for each in known if each not in named), not negated
    return tidy(Levels(schema.names[j], levels, negated, or_missing))


def names_in(condition: Condition) -> list[str]:
    column = condition.column
    return [column] if isinstance(column, str) else [name for _, name in column]


def merge(conditions: Iterable[Condition]) -> tuple[Condition, ...]:
    """The same conjunction with one condition for each column, in order of first mention."""
    by_column: dict[str | Sum, list[Condition]] = {}
    for condition in conditions:
        by_column.setdefault(condition.column, []).append(condition)
    return tuple(map(_all_of, by_column.values()))


def _all_of(conditions: list[Condition]) -> Condition:
    """By halves, so that a long series of `!=` does not copy its levels at every step."""
    half = len(conditions) // 2
    return _both(_all_of(conditions[:half]), _all_of(conditions[half:])) if half else conditions[0]


def _both(a: Condition, b: Condition) -> Condition:
    """The condition that holds where two on the same column do."""
    or_missing = a.or_missing and b.or_missing
    if isinstance(a, Interval) and isinstance(b, Interval):
        if a.dates != b.dates:
            raise ValueError(f"{a.column!r} is used both as a number and as a date")
        return tidy(
            replace(a, low=max(a.low, b.low), high=min(a.high, b.high), or_missing=or_missing)
        )
    if isinstance(a, Levels) and isinstance(b, Levels):
        a, b = (b, a) if a.negated else (a, b)
        if a.negated:
            levels = tuple(dict.fromkeys(a.levels + b.levels))
        else:
            others = set(b.levels)
            levels = tuple(level for level in a.levels if (level in others) != b.negated)
        return tidy(Levels(a.column, levels, a.negated, or_missing))
    presence, other = (a, b) if isinstance(a, Missing) else (b, a)
    if _never(a.column) in (a, b):
        return _never(a.column)
    if not isinstance(presence, Missing):
        raise ValueError(f"{a.column!r} is used both as a number and as a category")
    if or_missing:
        return Missing(presence.column)
    if presence.negated and not isinstance(other, Missing):
        return replace(other, or_missing=False)
    return presence if other == presence else _never(presence.column)


def _never(column: Any) -> Levels:
    return Levels(column, ())


def tidy(condition: Interval | Levels) -> Condition:
    """Say "is missing" or "is not missing" where that is all that a condition tests."""
    if isinstance(condition, Levels):
        nothing = not condition.levels and not condition.negated
        anything = not condition.levels and condition.negated
    else:
        nothing = condition.low >= condition.high
        anything = (condition.low, condition.high) == (-inf, inf)
    if isinstance(condition.column, str) and (nothing if condition.or_missing else anything):
        return Missing(condition.column, negated=anything)
    return condition


def last_instant(days: float) -> np.datetime64:
    """The latest date that does not exceed a threshold, so that it can stand in for it."""
    whole = np.floor(days)
    microsecond = np.timedelta64(1, "us")
    instant = np.datetime64(int(whole), "D") + round((days - whole) * 86_400e6) * microsecond
    while days_of(instant) > days:
        instant -= microsecond
    return min(instant, _END_OF_TIME) if days <= _END_IN_DAYS else instant


def _format_condition(condition: Condition) -> str:
    if isinstance(condition, Missing):
        return f"{format_value(condition.column)} is {'not ' * condition.negated}missing"
    if isinstance(condition, Interval) and condition.order and condition.high - condition.low < inf:
        # A level in front of the name could be taken for a name itself.
        return f"{replace(condition, high=inf)} and {replace(condition, low=-inf)}"
    test = _interval(condition) if isinstance(condition, Interval) else _levels(condition)
    return f"({test} or missing)" if condition.or_missing else test


def _interval(interval: Interval) -> str:
    def bound(value: float) -> tuple[bool, str]:
        """Whether the next float up is the shorter way to say it, as after a written >= or <."""
        above = nextafter(value, inf)
        if not interval.dates:
            own, following = format_value(value), format_value(above)
            shifts = len(following) + 4 < len(own) and above < inf
        else:
            instants = last_instant(value), last_instant(above)
            own, following = map(format_value, instants)
            better = len(following) + 4 < len(own) or days_of(instants[0]) < value
            shifts = better and days_of(instants[1]) == above
        return shifts, following if shifts else own

    column = interval.column
    text = format_value(column) if isinstance(column, str) else _sum(column)
    if order := interval.order:
        if interval.high == inf:
            return f"{text} >= {format_value(order[int(interval.low) + 1])}"
        return f"{text} <= {format_value(order[int(interval.high)])}"
    if interval.high == inf:
        shifted, low = bound(interval.low)
        return f"{text} {'>=' if shifted else '>'} {low}"
    if interval.low > -inf:
        shifted, low = bound(interval.low)
        text = f"{low} {'<=' if shifted else '<'} {text}"
    shifted, high = bound(interval.high)
    return f"{text} {'<' if shifted else '<='} {high}"


def _sum(terms: Sum) -> str:
    parts: list[str] = []
    for weight, name in terms:
        if parts:
            parts.append("-" if weight < 0 else "+")
            weight = abs(weight)
        parts.append(("" if weight == 1 else f"{format_value(weight)} * ") + format_value(name))
    return " ".join(parts)


def _levels(condition: Levels) -> str:
    name, levels = format_value(condition.column), condition.levels
    if len(levels) == 1:
        return f"{name} {'!=' if condition.negated else '='} {format_value(levels[0])}"
    return f"{name} {'not ' * condition.negated}in {format_set(levels)}"


def brief(condition: Condition) -> str:
    """For a reader, and not for the parser: a long set of levels is cut short."""
    if not isinstance(condition, Levels) or len(condition.levels) <= _BRIEF_LEVELS + 1:
        return str(condition)
    start, _, end = str(replace(condition, levels=condition.levels[:_BRIEF_LEVELS])).rpartition("}")
    return f"{start} and {len(condition.levels) - _BRIEF_LEVELS:,} more}}{end}"
