"""One rule, and what all sequences of them share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, overload

from fastmine.rules.tokens import format_value


@dataclass(frozen=True)
class Rule:
    """If all conditions hold, the class is `label`. A rule without conditions is a default.

    Parameters
    ----------
    conditions : tuple
        The tests that a row must pass. Each prints as it does in the rule's text.
    label : object
        The class. It is None in a fuzzy rule for a numeric target.
    covered : int, default=0
        The number of training rows that the rule decides.
    correct : int, default=0
        The number of those that are of its class.
    weight : float, optional
        The weight of a fuzzy rule, which holds by degrees. It is None in a crisp rule.

    Attributes
    ----------
    quality : float
        Precision on the training rows, marked down for a small cover.

    Examples
    --------
    >>> import fastmine as fm
    >>> rule = fm.RuleSet.parse("if age > 60 then old (18/19)\\nelse young")[0]
    >>> rule.label, rule.covered, rule.quality
    ('old', 19, 0.9)
    >>> print(rule.conditions[0])
    age > 60
    """

    conditions: tuple[Any, ...]  # from conditions.py, or from fuzzy.py
    label: Any
    covered: int = 0
    correct: int = 0
    weight: float | None = None

    @property
    def quality(self) -> float:
        """The precision on the training rows, as `correct / (covered + 1)`."""
        return self.correct / (self.covered + 1)

    def __str__(self) -> str:
        return format_rule(self, "else" if self.weight is None else "always")


class Rules(Sequence[Rule]):
    """A sequence of rules that prints as their text."""

    _rules: tuple[Rule, ...]

    @property
    def n_premises(self) -> int:
        """The number of conditions in all rules together."""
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


def format_rule(rule: Rule, default: str = "else", max_conditions: int | None = None) -> str:
    telling = [each for each in rule.conditions if not getattr(each, "is_flat", False)]
    shown = list(map(str, telling[:max_conditions]))
    hidden = len(rule.conditions) - len(shown)
    premises = " and ".join(shown + [f"{hidden} {'weaker' if shown else 'weak'}"] * (hidden > 0))
    return f"{f'if {premises} then' if premises else default} {format_outcome(rule)}"


def format_outcome(rule: Rule) -> str:
    counts = f"   ({rule.correct}/{rule.covered}, {rule.quality:.3f})" if rule.covered else ""
    label = [] if rule.label is None else [format_value(rule.label)]
    weight = [] if rule.weight is None else [f"[{rule.weight:+.3g}]"]
    return " ".join(label + weight) + counts
