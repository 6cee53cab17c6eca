"""One rule, and what all sequences of them share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, overload

from fastmine.rules.tokens import format_value

_MAX_OTHER_CLASSES = 7


class Risk(NamedTuple):
    """The probability that a rule gives to the class of interest."""

    label: Any
    probability: float
    low: float  # the ends of its 95% interval
    high: float
    lift: float  # the probability over that among all training rows


@dataclass(frozen=True)
class Rule:
    """If all conditions hold, the class is `label` or the number is `value`.

    A rule without conditions is a default.

    Parameters
    ----------
    conditions : tuple
        The tests that a row must pass. Each prints as it does in the rule's text.
    label : object
        The class. It is None for a numeric target.
    covered : int, default=0
        The number of training rows that the rule decides.
    correct : int, default=0
        The number of those that are of its class.
    weight : float, optional
        The weight of a fuzzy rule, which holds by degrees. It is None in a crisp rule.
    probabilities : dict, optional
        By class, the probability for a row that this crisp rule decides. Of more than 100 classes,
        those of probability 0 are left out.
    risk : named tuple, optional
        In a rule that was fitted for its probabilities: the `label` of the class of interest, its
        `probability`, the `low` and `high` end of a 95% interval, and the `lift`.
    value : float, optional
        What a crisp rule predicts for a numeric target.
    deviation : float, default=0
        The standard deviation of that target among the rule's training rows.

    Attributes
    ----------
    prediction : object
        The `value` if there is one, or else the `label`.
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
    # Text has rounded forms of the fields that are not compared.
    probabilities: dict[Any, float] | None = field(default=None, compare=False)
    risk: Risk | None = field(default=None, compare=False)
    value: float | None = None
    deviation: float = field(default=0.0, compare=False)

    @property
    def prediction(self) -> Any:
        """The value, or else the label."""
        return self.label if self.value is None else self.value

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
    if rule.value is not None:
        rows, deviation = "row" if rule.covered == 1 else "rows", float(f"{rule.deviation:.3g}")
        return f"{format_value(rule.value)}   ({rule.covered} {rows}, sd {format_value(deviation)})"
    figures = _format_risk(rule, rule.risk) if rule.risk else f"{rule.quality:.3f}"
    counts = f"   ({rule.correct}/{rule.covered}, {figures})" if rule.covered or rule.risk else ""
    label = [] if rule.label is None else [format_value(rule.label)]
    weight = [] if rule.weight is None else [f"[{rule.weight:+.3g}]"]
    return " ".join(label + weight) + counts


def format_percent(share: float) -> str:
    """Without its sign. Near 0 and 100 it has more decimals, so as not to look certain."""
    for decimals in range(1, 5):
        percent = round(100 * share, decimals)
        if round(min(percent, 100 - percent) * 10**decimals) >= 10:
            break
    return f"{percent:.{decimals}f}" if 0 < percent < 100 else f"{percent:.0f}"


def _format_risk(rule: Rule, risk: Risk) -> str:
    shares = rule.probabilities or {}
    others = sorted((each for each in shares if each != risk.label), key=lambda each: -shares[each])
    rate, low, high = map(format_percent, (risk.probability, risk.low, risk.high))
    parts = [f"P({format_value(risk.label)}) = {rate}% [{low}, {high}], lift {risk.lift:.2f}"]
    for label in others[: _MAX_OTHER_CLASSES if len(others) > 1 else 0]:
        parts.append(f"P({format_value(label)}) = {format_percent(shares[label])}%")
    return ", ".join(parts)
