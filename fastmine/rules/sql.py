"""Rules as one SQL expression, for tables whose numbers may be text and whose holes may be ''."""

from collections.abc import Collection, Mapping, Sequence
from datetime import date
from math import inf
from typing import Any

import numpy as np

from fastmine.data.columns import as_instant, is_number
from fastmine.rules.conditions import Condition, Interval, Levels, Missing, last_instant
from fastmine.rules.rule import Rule


def to_sql(
    rules: Sequence[Rule],
    fills: Mapping[str, Any],
    twins: Mapping[str, list[Any]],
    numbers: Collection[str],
) -> str:
    """`twins` has, by column, the levels that differ in letter case or spaces alone."""
    lines = ["CASE"]
    for rule in rules:
        premises = " AND ".join(_condition(each, fills, twins, numbers) for each in rule.conditions)
        start = f"WHEN {premises or '1 = 1'} THEN" if premises or len(rules) == 1 else "ELSE"
        lines.append(f"  {start} {_literal(rule.label)}")
    return "\n".join([*lines, "END"])


def _condition(
    condition: Condition,
    fills: Mapping[str, Any],
    twins: Mapping[str, list[Any]],
    numbers: Collection[str],
) -> str:
    if isinstance(condition, Missing):
        name = condition.column
        subject = _present(name, "1", "1" if name in fills else None)
        subject = _number(name, fills) if name in numbers else subject
        return f"{subject} IS {'NOT ' * condition.negated}NULL"
    if isinstance(condition, Interval):
        subject, test = _interval(condition, fills)
    else:
        subject, test = _levels(condition, fills, twins.get(condition.column, []))
    return f"({test} OR {subject} IS NULL)" if condition.or_missing else test


def _interval(interval: Interval, fills: Mapping[str, Any]) -> tuple[str, str]:
    def bound(value: float) -> str:
        return _literal(last_instant(value) if interval.dates else value)

    column = interval.column
    if not isinstance(column, str):
        subject = " + ".join(f"{weight!r} * {_number(name, fills)}" for weight, name in column)
    else:
        subject = (_date if interval.dates else _number)(column, fills)
    tests = [f"{subject} > {bound(interval.low)}"] if interval.low > -inf else []
    tests += [f"{subject} <= {bound(interval.high)}"] if interval.high < inf else []
    return subject, " AND ".join(tests)


def _levels(condition: Levels, fills: Mapping[str, Any], twins: list[Any]) -> tuple[str, str]:
    def lowered(level: Any) -> str:
        # The database lowers both sides, by whatever letters it knows.
        return "LOWER(" + _literal(str(level).strip(" ")) + ")"

    def spelt(level: Any) -> str:
        return _literal(str(level)) if level in twins else lowered(level)

    name, levels = condition.column, list(condition.levels)
    if levels and all(map(is_number, levels)) and not isinstance(fills.get(name), str):
        subject, literals = _number(name, fills), list(map(_literal, levels))
    elif levels and all(isinstance(level, date) for level in levels):
        subject, literals = _date(name, fills), list(map(_literal, levels))
    else:
        text, written = f"LOWER({_trimmed(name)})", f"CAST({_identifier(name)} AS VARCHAR)"
        if twins:  # a twin is itself, and anything else that resembles one is a new level
            alike = ", ".join(map(lowered, twins))
            text = f"CASE WHEN {text} IN ({alike}) THEN {written} ELSE {text} END"
        subject = _present(name, text, spelt(fills[name]) if name in fills else None)
        levels += [int(level) for level in levels if isinstance(level, bool)]
        literals = list(map(spelt, levels)) or ["''"]
    return subject, f"{subject} {'NOT ' * condition.negated}IN ({', '.join(literals)})"


def _number(name: str, fills: Mapping[str, Any]) -> str:
    fill = _literal(fills[name]) if name in fills else None
    value = f"CAST({_identifier(name)} AS DOUBLE PRECISION)"
    return _present(name, value, fill, "NOT IN ('', 'nan', 'NaN')")


def _date(name: str, fills: Mapping[str, Any]) -> str:
    """ISO text sorts as its dates do, once it is padded to microseconds."""
    text = _trimmed(name)
    value = f"REPLACE({text}, 'T', ' ') || SUBSTR('0000-00-00 00:00:00.000000', LENGTH({text}) + 1)"
    return _present(name, value, _literal(fills[name]) if name in fills else None)


def _present(name: str, value: str, fill: str | None = None, test: str = "<> ''") -> str:
    return f"CASE WHEN {_trimmed(name)} {test} THEN {value}{f' ELSE {fill}' if fill else ''} END"


def _trimmed(name: str) -> str:
    return f"TRIM(CAST({_identifier(name)} AS VARCHAR))"


def _identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _literal(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return repr(value)
    if isinstance(value, date | np.datetime64):
        value = str(as_instant(value)).replace("T", " ")
    return "'" + str(value).replace("'", "''") + "'"
