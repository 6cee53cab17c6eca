"""Rules as text. `fastmine.rules.parser` reads it back."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from math import inf, nextafter
from typing import Any

import numpy as np

from fastmine.data.columns import as_instant, days_of
from fastmine.rules.conditions import Condition, Interval, Levels, Missing, Sum, last_instant
from fastmine.rules.rule import Rule

WORD = r"[^\W\d][\w./-]*"
KEYWORDS = {"if", "and", "or", "then", "else", "always", "in", "not", "is", "missing"}
KEYWORDS |= {"where", "take", "also", "known", "true", "false"}
LEGEND = "# In brackets: correct/covered and quality, on the training rows."


def format_rules(
    rules: Sequence[Rule],
    fills: Mapping[str, Any],
    twins: Mapping[str, Sequence[Any]],
    properties: Mapping[str, Mapping[str, Any]],
) -> str:
    """`properties` has, by column, what its values cannot be read without."""
    lines = [LEGEND] if any(rule.covered for rule in rules) else []
    lines += [format_rule(rule, "else" if len(rules) > 1 else "always") for rule in rules]
    if fills:
        lines.append(format_fills(fills))
    for name, own in properties.items():
        pairs = (
            f"{key} = {_set(v) if type(v) is tuple else format_value(v)}" for key, v in own.items()
        )
        lines.append(f"where {format_value(name)} has {', '.join(pairs)}")
    lines += [f"also known {format_condition(Levels(n, tuple(v)))}" for n, v in twins.items()]
    return "\n".join(lines)


def format_fills(fills: Mapping[str, Any]) -> str:
    pairs = (f"{format_value(name)} = {format_value(value)}" for name, value in fills.items())
    return f"where missing take {', '.join(pairs)}"


def format_rule(rule: Rule, default: str = "else", max_conditions: int | None = None) -> str:
    shown = list(map(str, rule.conditions[:max_conditions]))
    hidden = len(rule.conditions) - len(shown)
    premises = " and ".join(shown + [f"{hidden} weaker"] * (hidden > 0))
    return f"{f'if {premises} then' if premises else default} {format_outcome(rule)}"


def format_outcome(rule: Rule) -> str:
    counts = f"   ({rule.correct}/{rule.covered}, {rule.quality:.3f})" if rule.covered else ""
    label = [] if rule.label is None else [format_value(rule.label)]
    weight = [] if rule.weight is None else [f"[{rule.weight:+.3g}]"]
    return " ".join(label + weight) + counts


def format_condition(condition: Condition) -> str:
    if isinstance(condition, Missing):
        return f"{format_value(condition.column)} is {'not ' * condition.negated}missing"
    if isinstance(condition, Interval) and condition.order and condition.high - condition.low < inf:
        # A level in front of the name could be taken for a name itself.
        return f"{replace(condition, high=inf)} and {replace(condition, low=-inf)}"
    test = _interval(condition) if isinstance(condition, Interval) else _levels(condition)
    return f"({test} or missing)" if condition.or_missing else test


def format_value(value: Any) -> str:
    """A name, level, label or bound, in quotes if it could be taken for anything else."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float) and abs(value) != inf:
        return repr(value + 0).removesuffix(".0")
    if isinstance(value, date | np.datetime64):
        return np.datetime_as_string(as_instant(value), unit="auto")
    text = str(value)
    if re.fullmatch(WORD, text) and text.lower() not in KEYWORDS:
        return text
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in quoted)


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
    return f"{name} {'not ' * condition.negated}in {_set(levels)}"


def _set(values: Sequence[Any]) -> str:
    return f"{{{', '.join(map(format_value, values))}}}"
