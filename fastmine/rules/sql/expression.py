"""The `CASE` expression of a list of rules."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from math import inf
from typing import Any

from fastmine.data.columns import days_of, identity, is_number
from fastmine.data.schema import Kind, Schema
from fastmine.data.values.cycles import PARTS
from fastmine.data.values.notation import MISSING_WORDS, OTHER_LEVEL
from fastmine.errors import DataError
from fastmine.rules.conditions import Condition, Interval, Levels, Missing
from fastmine.rules.rule import Rule
from fastmine.rules.sql.dates import Dates
from fastmine.rules.sql.dialects import DIALECTS, PORTABLE, Dialect
from fastmine.rules.sql.levels import Categories
from fastmine.rules.sql.numbers import Numbers

_Input = Numbers | Dates | Categories


def to_sql(model: Any, dialect: str | None = None) -> str:
    """A model of crisp rules as one SQL expression that gives the answers of `predict`.

    Parameters
    ----------
    model : fitted estimator or RuleSet
        An SSV tree, an `FSMClassifier` with rectangular membership, or their rules.
    dialect : {"sqlite", "duckdb", "postgres", "mysql"} or None
        The engine that will run it. None gives SQL for both SQLite and DuckDB, which for most
        columns also runs on PostgreSQL, and on MariaDB in ANSI mode.

    Returns
    -------
    str
        A `CASE` expression over the table's columns, to put after `SELECT`.

    Raises
    ------
    DataError
        If the model has no crisp rules, or SQL cannot express them exactly.

    Examples
    --------
    >>> import sqlite3
    >>> import fastmine as fm
    >>> sql = fm.to_sql(fm.RuleSet.parse("if age > 60 then old\\nelse young"), "sqlite")
    >>> database = sqlite3.connect(":memory:")
    >>> database.execute(f"SELECT {sql} FROM (SELECT 72 AS age)").fetchall()
    [('old',)]
    >>> database.close()
    """
    if hasattr(model, "_check_fitted"):
        model._check_fitted()
    rules = getattr(model, "rules_", model)
    if not (hasattr(rules, "fills") and hasattr(rules, "to_sql")):
        raise DataError(
            f"this {type(model).__name__} has no crisp rules, and so no SQL: fit an "
            "SSV tree, or an FSMClassifier with membership='rectangular'"
        )
    return rules.to_sql(dialect)


def rules_to_sql(
    rules: Sequence[Rule],
    fills: Mapping[str, Any],
    twins: Mapping[str, list[Any]],
    schema: Schema,
    dialect: str | None,
) -> str:
    """`twins` has, by column, the levels that differ in letter case or spaces alone."""
    if dialect is not None and dialect not in DIALECTS:
        raise ValueError(f"dialect must be None or one of {', '.join(DIALECTS)}; got {dialect!r}")
    writer = _Writer(PORTABLE if dialect is None else DIALECTS[dialect], schema, fills, twins)
    lines: list[str] = []
    for rule in rules:
        premises = " AND ".join(map(writer.condition, rule.conditions))
        start = f"WHEN {premises or '1 = 1'} THEN" if premises or not lines else "ELSE"
        lines.append(f"{start} {writer.dialect.literal(rule.prediction)}")
        if not premises:
            break
    expression = "\n  ".join(["CASE", *writer.checks(), *lines]) + "\nEND"
    if "\0" in expression:
        raise DataError("SQL cannot hold the NUL character that a name, level or label has")
    return expression


class _Writer:
    def __init__(
        self, dialect: Dialect, schema: Schema, fills: Mapping[str, Any], twins: Mapping[str, Any]
    ) -> None:
        self.dialect, self._schema, self._fills, self._twins = dialect, schema, fills, twins
        self._positions = {name: j for j, name in enumerate(schema.names)}
        self._inputs: dict[int, _Input] = {}

    def condition(self, condition: Condition) -> str:
        name = condition.column
        if isinstance(condition, Missing):
            if name in self._fills:
                return "1 = 1" if condition.negated else "1 = 0"
            return f"{self._value(condition.column)} IS {'NOT ' * condition.negated}NULL"
        test = self._interval(condition) if isinstance(condition, Interval) else self._in(condition)
        # Whether a value that stands in for a missing one passes is known before any row is seen.
        filled = isinstance(name, str) and name in self._fills
        or_missing = self._holds_for_fill(condition) if filled else condition.or_missing
        return f"({test}) IS NOT FALSE" if or_missing else test

    def checks(self) -> list[str]:
        """Lines that stop the query. They cover the columns of all conditions so far."""
        inputs, dialect, lines = list(self._inputs.values()), self.dialect, []
        counts = Counter(name.lower() for name in self._schema.input_names)
        for each in inputs:
            if dialect.ignores_case_of_names and counts[each.name.lower()] > 1:
                raise DataError(
                    f"the name {each.name!r} differs from another only in letter case, which only "
                    "the dialect 'postgres' tells apart: rename the column"
                )
            found = [each.unreadable, _is_lacking(each) if dialect is PORTABLE else ""]
            if test := " OR ".join(filter(None, found)):
                message = f"fastmine: column {each.name} has a cell that this SQL cannot read"
                lines.append(f"WHEN {dialect.fails(test, message)} THEN NULL")
        if lines and dialect is PORTABLE:
            lines.insert(0, "/* An overflow means a lacking column, or an unreadable cell. */")
        return lines

    def _input(self, j: int) -> Any:
        schema = self._schema
        if j not in self._inputs:
            if schema.input_kinds[j] is Kind.CATEGORICAL or schema.notation(j).order:
                twins = self._twins.get(schema.names[j], ())
                self._inputs[j] = Categories(self.dialect, schema, j, twins)
            else:
                kind = Numbers if schema.input_kinds[j] is Kind.NUMBER else Dates
                self._inputs[j] = kind(self.dialect, schema, j)
        return self._inputs[j]

    def _value(self, name: str) -> str:
        j = self._positions[name]
        if cycle := self._schema.cycles.get(j):
            return self._input(cycle.source).part(cycle.part)
        return self._input(j).value

    def _interval(self, interval: Interval) -> str:
        name = interval.column
        if not isinstance(name, str):
            terms = (f"{self.dialect.literal(weight)} * {self._term(own)}" for weight, own in name)
            subject = " + ".join(terms)
        elif interval.order:
            return self._in_order(interval, self._input(self._positions[name]))
        elif interval.dates:
            return _within(interval, self._input(self._positions[name]).beside)
        else:
            subject = self._value(name)
        return _within(interval, lambda bound: (subject, self.dialect.literal(bound)))

    def _in_order(self, interval: Interval, column: Categories) -> str:
        """A level that the order lacks is missing."""
        inside = {i: interval.low < i <= interval.high for i in range(len(interval.order))}
        cases = [
            f"WHEN {column.among(levels)} THEN {str(result).upper()}"
            for result in (True, False)
            if (levels := [interval.order[i] for i in inside if inside[i] is result])
        ]
        return f"CASE {' '.join(cases)} END"

    def _in(self, condition: Levels) -> str:
        j, levels, negated = self._positions[condition.column], condition.levels, condition.negated
        if self._schema.notation(j).pooled and OTHER_LEVEL in levels:
            levels = tuple(each for each in self._schema.levels[j] if each not in set(levels))
            negated = not negated
        if not levels:
            value = self._value(condition.column)
            return f"CASE WHEN {value} IS NOT NULL THEN {str(negated).upper()} END"
        if cycle := self._schema.cycles.get(j):
            codes = self.dialect.literals(map(PARTS[cycle.part].index, levels))
            test = f"{self._value(condition.column)} IN ({codes})"
        else:
            test = self._input(j).among(levels)
        return f"NOT ({test})" if negated else test

    def _term(self, name: str) -> str:
        if name not in self._fills:
            return self._value(name)
        return f"COALESCE({self._value(name)}, {self.dialect.literal(self._fill_number(name))})"

    def _fill_number(self, name: str) -> float:
        fill = self._fills[name]
        if order := self._schema.notation(self._positions[name]).order:
            return order.index(fill)
        return float(fill if is_number(fill) else days_of(fill))

    def _holds_for_fill(self, condition: Any) -> bool:
        if isinstance(condition, Levels):
            return (self._fills[condition.column] in condition.levels) != condition.negated
        return condition.low < self._fill_number(condition.column) <= condition.high


def _within(interval: Interval, beside: Callable[[float], tuple[str, str]]) -> str:
    """`beside` gives a value and a literal to compare, for a bound."""
    tests = [" > ".join(beside(interval.low))] if interval.low > -inf else []
    tests += [" <= ".join(beside(interval.high))] if interval.high < inf else []
    return " AND ".join(tests)


def _is_lacking(column: _Input) -> str:
    """SQLite takes an unknown name in double quotes for a string, which then equals that name."""
    name, dialect = column.name, column.dialect
    text = dialect.text(column.column)
    if not _may_be_a_cell(column):
        return f"{text} = {dialect.string(name)}"
    # A cell does not change with the spelling of its column's name, but a string does.
    other = name.encode().swapcase().decode()
    return f"{text} <> {dialect.text(dialect.identifier(other))}" if other != name else ""


def _may_be_a_cell(column: _Input) -> bool:
    """Whether a cell of the column may hold the column's own name."""
    name = identity(column.name)
    if isinstance(column, Categories):
        return column.range is None or name in map(identity, column.levels)
    try:
        low, high = column.range or (-inf, inf)
        return 2 * low - high <= float(name) <= 2 * high - low
    except ValueError:
        return name in MISSING_WORDS
