"""One rule, and what all sequences of them share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, overload


@dataclass(frozen=True)
class Rule:
    """If all conditions hold, the class is `label`. A rule without conditions is a default.

    `covered` counts the training rows that the rule decides, and `correct` those of its class.
    A fuzzy rule has a `weight`, and holds by degrees.
    """

    conditions: tuple[Any, ...]  # from conditions.py, or from fuzzy.py
    label: Any
    covered: int = 0
    correct: int = 0
    weight: float | None = None

    @property
    def quality(self) -> float:
        """Precision on the training rows, marked down for a small cover."""
        return self.correct / (self.covered + 1)

    def __str__(self) -> str:
        from fastmine.rules.text import format_rule

        return format_rule(self, "else" if self.weight is None else "always")


class Rules(Sequence[Rule]):
    _rules: tuple[Rule, ...]

    @property
    def n_premises(self) -> int:
        return sum(len(rule.conditions) for rule in self)

    def __repr__(self) -> str:
        return str(self)

    def __len__(self) -> int:
        return len(self._rules)

    def __iter__(self) -> Iterator[Rule]:
        return iter(self._rules)

    @overload
    def __getitem__(self, index: int) -> Rule: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Rule]: ...
    def __getitem__(self, index: int | slice) -> Rule | Sequence[Rule]:
        return self._rules[index]
