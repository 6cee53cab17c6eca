"""Fuzzy rules: a condition grades a value from 0 to 1, and a rule holds by the product."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmine.data.columns import as_label_array
from fastmine.data.schema import Encoded, Schema, listed
from fastmine.rules.conditions import last_instant
from fastmine.rules.rule import Rule, Rules
from fastmine.rules.text import format_rule, format_value

_LEGEND = (
    "# Each rule adds [its weight] times the product of its conditions' grades.\n"
    '# "about c +- w" has grade 1 at c, and 1/2 at w from it.'
)


@dataclass(frozen=True)
class About:
    """A number near `centre`: its grade is 1 there, and 1/2 at a distance of `width`.

    A bicentral function is flat-topped where `skirt` is near 0, and bell-shaped where it is 1.
    """

    column: str
    centre: float
    width: float
    shape: str = "gaussian"
    skirt: float = 1.0
    dates: bool = False  # if so, the centre is in days since 1970

    def grade(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            offsets = np.abs(values - self.centre) / self.width
            if self.shape == "bicentral":
                return 1 / (1 + (self.skirt * np.sinh(offsets * np.arcsinh(1 / self.skirt))) ** 2)
            return 0.5 ** (offsets**2)

    def __str__(self) -> str:
        digits = 1 - int(np.floor(np.log10(self.width)))  # two of the width's
        centre, width = (format_value(round(each, digits)) for each in (self.centre, self.width))
        if self.dates and abs(self.centre) < 1e6:
            centre = format_value(last_instant(round(self.centre, max(digits, 0))))
        return f"{format_value(self.column)} about {centre} +- {width}{' days' * self.dates}"


@dataclass(frozen=True)
class Graded:
    """A grade for each level of a symbol, for a missing value, and for anything else."""

    column: str
    grades: Mapping[Any, float]
    missing: float
    other: float

    def __str__(self) -> str:
        pairs = [(format_value(level), grade) for level, grade in self.grades.items()]
        if self.missing != self.other:
            pairs += [("missing", self.missing)] + [("not missing", self.other)] * (not pairs)
        pairs.sort(key=lambda pair: -pair[1])
        grades = listed(pairs, 4, lambda pair: f"{pair[0]} {pair[1]:.2g}")
        return f"{format_value(self.column)} is {{{grades}}}"


class FuzzyRuleSet(Rules):
    """Weighted rules that all count at once. Each one's conditions come strongest first.

    `fills` stands in for missing numbers. The printed text rounds, and leaves out weak conditions.
    """

    def __init__(self, rules: Iterable[Rule], fills: Mapping[str, float], schema: Schema) -> None:
        self._rules, self.fills, self._schema = tuple(rules), dict(fills), schema

    def degrees(self, X: Any) -> np.ndarray:
        """By row and rule: how far the rule holds."""
        table = self._schema.encode(X)
        positions = {name: j for j, name in enumerate(self._schema.names)}
        degrees = np.ones((len(table), len(self)), order="F")
        for degree, rule in zip(degrees.T, self, strict=True):
            for condition in rule.conditions:
                degree *= self._grade(condition, table, positions[condition.column])
        return degrees

    def predict(self, X: Any) -> np.ndarray:
        """The label whose rules add up to most, or the sum itself for a numeric target."""
        terms = self.degrees(X) * [rule.weight for rule in self]
        labels = list(dict.fromkeys(rule.label for rule in self))
        sums = terms @ np.array([[rule.label == each for each in labels] for rule in self])
        return sums[:, 0] if labels == [None] else as_label_array(labels)[sums.argmax(axis=1)]

    def text(self, max_conditions: int | None = None, rules: Iterable[Rule] | None = None) -> str:
        """All rules, or some of them, each with at most so many conditions."""
        shown = self if rules is None else rules
        return "\n".join(
            [_LEGEND, *(format_rule(each, "always", max_conditions) for each in shown)]
        )

    def __str__(self) -> str:
        return self.text(4)

    def _grade(self, condition: About | Graded, table: Encoded, j: int) -> np.ndarray:
        values = table.values[:, j].astype(np.float64)
        missing = np.isnan(values)
        if isinstance(condition, About):
            return condition.grade(np.where(missing, self.fills[condition.column], values))
        levels = self._schema.levels.get(j, [])
        grades = np.array(
            [*(condition.grades.get(each, condition.other) for each in levels), condition.other]
        )
        codes = np.where(missing | (not levels), -1, values).astype(np.intp)
        return np.where(missing, condition.missing, grades[codes])
