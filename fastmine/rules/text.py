"""A whole set of rules as text. `fastmine.rules.parser` reads it back."""

from collections.abc import Mapping, Sequence
from typing import Any

from fastmine.rules.conditions import Levels
from fastmine.rules.rule import Rule, format_rule
from fastmine.rules.tokens import format_set, format_value


def legend(rule: Rule) -> str:
    """A comment that explains the figures of rules like this one."""
    if rule.value is not None:
        return "# In brackets: the training rows, and the standard deviation of their target."
    if rule.risk:
        return "# In brackets: correct/covered training rows, probability [95% interval] and lift."
    return "# In brackets: correct/covered and quality, on the training rows."


def format_rules(
    rules: Sequence[Rule],
    fills: Mapping[str, Any],
    twins: Mapping[str, Sequence[Any]],
    properties: Mapping[str, Mapping[str, Any]],
) -> str:
    """`properties` has, by column, what its values cannot be read without."""
    lines = [legend(rules[0])] if any(rule.covered for rule in rules) else []
    lines += [format_rule(rule, "else" if len(rules) > 1 else "always") for rule in rules]
    if fills:
        lines.append(format_fills(fills))
    for name, own in properties.items():
        pairs = (
            f"{key} = {format_set(v) if type(v) is tuple else format_value(v)}"
            for key, v in own.items()
        )
        lines.append(f"where {format_value(name)} has {', '.join(pairs)}")
    lines += [f"also known {Levels(n, tuple(v))}" for n, v in twins.items()]
    return "\n".join(lines)


def format_fills(fills: Mapping[str, Any]) -> str:
    pairs = (f"{format_value(name)} = {format_value(value)}" for name, value in fills.items())
    return f"where missing take {', '.join(pairs)}"
