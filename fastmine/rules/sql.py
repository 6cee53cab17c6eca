"""Rules as one SQL expression, for tables whose numbers may be text and whose holes may be ''."""

from collections.abc import Mapping, Sequence
from datetime import date
from math import inf
from typing import Any

import numpy as np

from fastmine.data.columns import as_instant, days_of, is_number
from fastmine.rules.conditions import Condition, Interval, Levels, Missing, last_instant
from fastmine.rules.rule import Rule


def to_sql(rules: Sequence[Rule], fills: Mapping[str, Any], exact: set[str]) -> str:
    """`exact` names the columns whose levels differ in letter case or spaces alone."""
    lines = ["CASE"]
    for rule in rules:
        premises = " AND ".join(_condition(each, fills, exact) for each in rule.conditions)
        start = f"WHEN {premises or '1 = 1'} THEN" if premises or len(rules) == 1 else "ELSE"
        lines.append(f"  {start} {_literal(rule.label)}")
    return "\n".join([*lines, "END"])


def _condition(condition: Condition, fills: Mapping[str, Any], exact: set[str]) -> str:
    if isinstance(condition, Missing):
        subject = _present(condition.column, "1")
        if condition.column in fills:
            return "1 = 1" if condition.negated else "1 = 0"
        return f"{subject} IS {'NOT ' * condition.negated}NULL"
    if isinstance(condition, Interval):
        subject, test = _interval(condition, fills)
    else:
        subject, test = _levels(condition, fills, condition.column in exact)
    return f"({test} OR {subject} IS NULL)" if condition.or_missing else test


def _interval(interval: Interval, fills: Mapping[str, Any]) -> tuple[str, str]:
    def bound(value: float) -> str:
        return _literal(last_instant(value) if interval.dates else value)

    column = interval.column
    if not isinstance(column, str):
        subject = " + ".join(f"{weight!r} * {_number(name, fills)}" for weight, name in column)
    elif interval.dates:  # ISO text sorts as its dates do
        fill = bound(float(days_of(fills[column]))) if column in fills else None
        subject = _present(column, f"REPLACE({_trimmed(column)}, 'T', ' ')", fill)
    else:
        subject = _number(column, fills)
    tests = [f"{subject} > {bound(interval.low)}"] if interval.low > -inf else []
    tests += [f"{subject} <= {bound(interval.high)}"] if interval.high < inf else []
    return subject, " AND ".join(tests)


def _levels(condition: Levels, fills: Mapping[str, Any], exact: bool) -> tuple[str, str]:
    def spelt(level: Any) -> str:
        # The database lowers both sides, by whatever letters it knows.
        return _literal(str(level)) if exact else f"LOWER({_literal(str(level).strip())})"

    name, levels = condition.column, list(condition.levels)
    if levels and all(map(is_number, levels)) and not isinstance(fills.get(name), str):
        subject, literals = _number(name, fills), list(map(_literal, levels))
    else:
        text = f"CAST({_identifier(name)} AS VARCHAR)" if exact else f"LOWER({_trimmed(name)})"
        subject = _present(name, text, spelt(fills[name]) if name in fills else None)
        levels += [int(level) for level in levels if isinstance(level, bool)]
        literals = list(map(spelt, levels)) or ["''"]
    return subject, f"{subject} {'NOT ' * condition.negated}IN ({', '.join(literals)})"


def _number(name: str, fills: Mapping[str, Any]) -> str:
    fill = _literal(fills[name]) if name in fills else None
    return _present(name, f"CAST({_identifier(name)} AS DOUBLE PRECISION)", fill)


def _present(name: str, value: str, fill: str | None = None) -> str:
    return f"CASE WHEN {_trimmed(name)} <> '' THEN {value}{f' ELSE {fill}' if fill else ''} END"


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
