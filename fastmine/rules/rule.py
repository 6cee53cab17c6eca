"""One rule."""

from dataclasses import dataclass
from typing import Any

from fastmine.rules.conditions import Condition


@dataclass(frozen=True)
class Rule:
    """If all conditions hold, the class is `label`. A rule without conditions is a default.

    `covered` counts the training rows that the rule decides, and `correct` those of its class.
    """

    conditions: tuple[Condition, ...]
    label: Any
    covered: int = 0
    correct: int = 0

    @property
    def quality(self) -> float:
        """Precision on the training rows, marked down for a small cover."""
        return self.correct / (self.covered + 1)

    def __str__(self) -> str:
        from fastmine.rules.text import format_rule

        return format_rule(self)
