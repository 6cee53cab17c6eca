"""Rules as one SQL expression, for tables whose numbers may be text and whose holes may be ''."""

from collections.abc import Mapping, Sequence
from datetime import date
from math import inf
from typing import Any, NamedTuple

import numpy as np

from fastmine.data.columns import as_instant, is_number
from fastmine.data.schema import Kind, Schema
from fastmine.errors import DataError
from fastmine.rules.conditions import Condition, Interval, Levels, Missing, last_instant
from fastmine.rules.rule import Rule


def to_sql(
    rules: Sequence[Rule], fills: Mapping[str, Any], twins: Mapping[str, list[Any]], schema: Schema
) -> str:
    """`twins` has, by column, the levels that differ in letter case or spaces alone."""
    columns = {
        name: _Column(name, fills.get(name), _compared_as(schema, j), set(twins.get(name, ())))
        for j, name in enumerate(schema.names)
    }
    lines = ["CASE"]
    for rule in rules:
        premises = " AND ".join(_condition(each, columns) for each in rule.conditions)
        start = f"WHEN {premises or '1 = 1'} THEN" if premises or len(rules) == 1 else "ELSE"
        lines.append(f"  {start} {_literal(rule.label)}")
    expression = "\n".join([*lines, "END"])
    if "\0" in expression:
        raise DataError("SQL cannot hold the NUL character that a name, level or label has")
    return expression


def _compared_as(schema: Schema, j: int) -> Kind:
    """Symbols are compared as text, unless all their levels are numbers or all are dates."""
    if not (levels := schema.levels.get(j)):
        return schema.kinds[j]
    if all(map(_fits_double, levels)):
        return Kind.NUMBER
    return Kind.DATE if all(isinstance(each, date) for each in levels) else Kind.SYMBOL


def _fits_double(level: Any) -> bool:
    return is_number(level) and abs(level) < (2**53 if isinstance(level, int) else inf)


class _Column(NamedTuple):
    name: str
    fill: Any  # None if it has none
    kind: Kind
    twins: set[Any]

    @property
    def identifier(self) -> str:
        return '"' + self.name.replace('"', '""') + '"'

    def value(self, levels: Sequence[Any] = ()) -> str:
        """As it is compared with bounds or with `levels`; NULL where it stays missing."""
        written = f"CAST({self.identifier} AS VARCHAR)"
        text, present = f"TRIM({written})", "<> ''"
        if self.kind is Kind.NUMBER:
            value = f"CAST({self.identifier} AS DOUBLE PRECISION)"
            present = "NOT IN ('', 'nan', 'NaN')"
        elif self.kind is Kind.DATE:  # ISO text sorts as its dates do, once it is padded
            padding = f"SUBSTR('0000-00-00 00:00:00.000000', LENGTH({text}) + 1)"
            value = f"REPLACE({text}, 'T', ' ') || {padding}"
        else:
            value = f"LOWER({text})"
            # A twin is itself, and anything else that resembles one is a new level.
            if alike := ", ".join(_lowered(level) for level in levels if level in self.twins):
                value = f"CASE WHEN {value} IN ({alike}) THEN {written} ELSE {value} END"
        otherwise = "" if self.fill is None else f" ELSE {self.literal(self.fill)}"
        return f"CASE WHEN {text} {present} THEN {value}{otherwise} END"

    def literal(self, value: Any) -> str:
        if self.kind is not Kind.SYMBOL:
            return _literal(value)
        return _literal(str(value)) if value in self.twins else _lowered(value)


def _condition(condition: Condition, columns: Mapping[str, _Column]) -> str:
    if isinstance(condition, Missing):
        return f"{columns[condition.column].value()} IS {'NOT ' * condition.negated}NULL"
    if isinstance(condition, Interval):
        subject, test = _interval(condition, columns)
    else:
        subject, test = _levels(condition, columns[condition.column])
    return f"({test} OR {subject} IS NULL)" if condition.or_missing else test


def _interval(interval: Interval, columns: Mapping[str, _Column]) -> tuple[str, str]:
    def bound(value: float) -> str:
        return _literal(last_instant(value) if interval.dates else value)

    if isinstance(terms := interval.column, str):
        subject = columns[terms].value()
    else:
        subject = " + ".join(f"{weight!r} * {columns[name].value()}" for weight, name in terms)
    tests = [f"{subject} > {bound(interval.low)}"] if interval.low > -inf else []
    tests += [f"{subject} <= {bound(interval.high)}"] if interval.high < inf else []
    return subject, " AND ".join(tests)


def _levels(condition: Levels, column: _Column) -> tuple[str, str]:
    levels = [*condition.levels, *(int(each) for each in condition.levels if type(each) is bool)]
    subject = column.value(levels)
    if not levels:
        return subject, f"{subject} IS NOT NULL" if condition.negated else "1 = 0"
    literals = ", ".join(map(column.literal, levels))
    return subject, f"{subject} {'NOT ' * condition.negated}IN ({literals})"


def _lowered(level: Any) -> str:
    """The database lowers both sides, by whatever letters it knows."""
    return "LOWER(" + _literal(str(level).strip(" ")) + ")"


def _literal(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return repr(value)
    if isinstance(value, date | np.datetime64):
        value = str(as_instant(value)).replace("T", " ")
    return "'" + str(value).replace("'", "''") + "'"
