"""The `CASE` expression of a list of rules."""

from collections.abc import Callable, Mapping, Sequence
from math import inf
from typing import Any

from fastmine.data.columns import days_of, is_number
from fastmine.data.schema import Schema
from fastmine.data.values.cycles import PARTS
from fastmine.data.values.notation import OTHER_LEVEL
from fastmine.rules.conditions import Condition, Interval, Levels, Missing
from fastmine.rules.rule import Rule
from fastmine.rules.sql.dialects import PORTABLE, Dialect, find_dialect
from fastmine.rules.sql.inputs import Inputs
from fastmine.rules.sql.outputs import rule_outputs
from fastmine.rules.sql.program import Program

# Rules that are longer read each cell once, in a subquery, if the engine is known.
_MAX_PLAIN_LENGTH = 20_000


def rules_to_sql(
    rules: Sequence[Rule],
    fills: Mapping[str, Any],
    twins: Mapping[str, list[Any]],
    schema: Schema,
    dialect: str | None,
    output: str,
    label: Any,
) -> str:
    """`twins` has, by column, the levels that differ in letter case or spaces alone."""
    program = Program(own := find_dialect(dialect), schema)
    answers = list(map(own.literal, rule_outputs(rules, output, label)))
    if output == "probability" or (output == "prediction" and rules[0].value is not None):
        answers[0] = own.number(answers[0])  # or all would be decimals
    case = _Writer(own, schema, fills, Inputs(own, schema, twins)).case(rules, answers)
    if len(case) > _MAX_PLAIN_LENGTH and own is not PORTABLE:
        inputs = Inputs(own, schema, twins, program.let)
        case = _Writer(own, schema, fills, inputs).case(rules, answers)
    return program.finish(case)


class _Writer:
    def __init__(
        self, dialect: Dialect, schema: Schema, fills: Mapping[str, Any], inputs: Inputs
    ) -> None:
        self.dialect, self._schema, self._fills, self._inputs = dialect, schema, fills, inputs
        self._positions = {name: j for j, name in enumerate(schema.names)}

    def case(self, rules: Sequence[Rule], answers: list[str]) -> str:
        lines: list[str] = []
        for rule, answer in zip(rules, answers, strict=True):
            premises = " AND ".join(map(self._condition, rule.conditions))
            start = f"WHEN {premises or '1 = 1'} THEN" if premises or not lines else "ELSE"
            lines.append(f"{start} {answer}")
            if not premises:
                break
        if (checks := self._inputs.checks()) and self.dialect is PORTABLE:
            checks.insert(0, "/* An overflow means a lacking column, or an unreadable cell. */")
        return "\n  ".join(["CASE", *checks, *lines]) + "\nEND"

    def _condition(self, condition: Condition) -> str:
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

    def _value(self, name: str) -> str:
        return self._inputs.value(self._positions[name])

    def _interval(self, interval: Interval) -> str:
        name = interval.column
        if not isinstance(name, str):
            terms = (f"{self.dialect.literal(weight)} * {self._term(own)}" for weight, own in name)
            subject = " + ".join(terms)
        elif interval.order:
            return self._in_order(interval, self._positions[name])
        elif interval.dates:
            return _within(interval, self._inputs[self._positions[name]].beside)
        else:
            subject = self._value(name)
        return _within(interval, lambda bound: (subject, self.dialect.literal(bound)))

    def _in_order(self, interval: Interval, j: int) -> str:
        """A level that the order lacks is missing."""
        inside = {i: interval.low < i <= interval.high for i in range(len(interval.order))}
        cases = [
            f"WHEN {self._inputs.among(j, levels)} THEN {str(result).upper()}"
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
            test = self._inputs.among(j, levels)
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
