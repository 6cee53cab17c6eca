"""Fuzzy rules: a condition grades a value from 0 to 1, and a rule holds by the product."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmine.data.columns import as_label_array
from fastmine.data.schema import Schema
from fastmine.data.wording import listed
from fastmine.rules.conditions import last_instant
from fastmine.rules.rule import Rule, Rules, format_rule
from fastmine.rules.tokens import format_value

_LEGEND = (
    "# Each rule adds [its weight] times the product of its conditions' grades.\n"
    '# "about c +- w" has grade 1 at c, and 1/2 at w from it.'
)
_USUAL = "# A column that a rule does not mention is graded by its density over all rows."
KNEE = 1 / 16  # the grade below which straight sides go on as an exponential foot
STEEPNESS = {"triangular": 1.0, "trapezoidal": 2.0, "rectangular": 16.0}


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
    missing: float = 1.0  # the grade of a missing value
    dates: bool = False  # if so, the centre is in days since 1970
    order: tuple[Any, ...] = ()  # of an ordered categorical, in which the centre is a position

    def log_grade(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", divide="ignore"):
            offsets = np.abs(values - self.centre) / self.width
            if self.shape == "gaussian":
                logs = -np.log(2) * offsets**2
            elif self.shape == "bicentral":
                logs = -np.log1p((self.skirt * np.sinh(offsets * np.arcsinh(1 / self.skirt))) ** 2)
            else:
                straight = 0.5 + (STEEPNESS[self.shape] - 0.5) * (1 - offsets)
                logs = np.log(straight.clip(KNEE, 1)) + np.minimum(straight / KNEE - 1, 0)
            return np.where(np.isnan(values), np.log(self.missing), logs)

    def __str__(self) -> str:
        centre, width = _rounded(self.centre, self.width), _rounded(self.width, self.width)
        if self.dates and abs(self.centre) < 1e6:
            centre = format_value(
                last_instant(float(centre) if self.width < 10 else round(self.centre))
            )
        if self.order and -0.5 <= self.centre < len(self.order) - 0.5:
            centre, width = format_value(self.order[int(self.centre + 0.5)]), f"{width} levels"
        return f"{format_value(self.column)} about {centre} +- {width}{' days' * self.dates}"


@dataclass(frozen=True)
class Along:
    """A Gaussian grade of a sum of weight * (column - origin), which skips missing values."""

    terms: tuple[tuple[float, str, float], ...]  # (weight, column, origin), the strongest first
    width: float

    def __str__(self) -> str:
        parts = (
            f"{weight:+.2g} * ({format_value(name)} {-origin:+.4g})"
            for weight, name, origin in self.terms[:3]
        )
        rest = " ..." * (len(self.terms) > 3)
        return f"{' '.join(parts)}{rest} about 0 +- {_rounded(self.width, self.width)}"


@dataclass(frozen=True)
class Graded:
    """A grade for each level of a column, for a missing value, and for anything else."""

    column: str
    grades: Mapping[Any, float]
    missing: float
    other: float
    shows_missing: bool = True  # whether training had such values

    def __str__(self) -> str:
        pairs = [(format_value(level), grade) for level, grade in self.grades.items()]
        if self.shows_missing:
            pairs += [("missing", self.missing)] + [("not missing", self.other)] * (not pairs)
        pairs.sort(key=lambda pair: -pair[1])
        grades = listed(pairs, 4, lambda pair: f"{pair[0]} {pair[1]:.2g}")
        return f"{format_value(self.column)} is {{{grades}}}"


Fuzzy = About | Along | Graded


class FuzzyRuleSet(Rules):
    """Weighted rules that all count at once. Each one's conditions come strongest first.

    It is a sequence of `Rule`. IncNet and fuzzy FSM have one in `rules_`. The printed text rounds,
    and leaves out weak conditions.

    Parameters
    ----------
    rules : iterable of Rule
        Rules that have a `weight`.
    schema : Schema
        The columns of the training table.
    usual : iterable of conditions, default=()
        Each applies to every rule that has no condition of its kind on that column.

    Attributes
    ----------
    usual : tuple
        Those conditions.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import fastmine as fm
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> rules = fm.FSMClassifier(random_state=0).fit(X, y).rules_
    >>> rules.predict(X[::50]).tolist()
    [0, 1, 2]
    >>> rules.degrees(X).shape == (150, len(rules))
    True
    """

    def __init__(
        self, rules: Iterable[Rule], schema: Schema, usual: Iterable[About | Graded] = ()
    ) -> None:
        self._rules, self._schema, self.usual = tuple(rules), schema, tuple(usual)
        self._positions = {name: j for j, name in enumerate(schema.names)}

    def degrees(self, X: Any) -> np.ndarray:
        """Find how far each rule holds for each row.

        Parameters
        ----------
        X : table
            The rows, with the columns of the training table.

        Returns
        -------
        ndarray of shape (n_rows, n_rules)
            The product of the grades of the rule's conditions.
        """
        return np.exp(self._log_degrees(X))

    def terms(self, X: Any) -> np.ndarray:
        """Find what each rule adds to the answer for each row.

        Parameters
        ----------
        X : table
            The rows, with the columns of the training table.

        Returns
        -------
        ndarray of shape (n_rows, n_rules)
            The weight times the degree. For FSM's densities it is a share of the row's sum.
        """
        logs, weights = self._log_degrees(X), np.array([rule.weight for rule in self])
        if not self.usual:
            return np.exp(logs) * weights
        terms = np.exp(logs - logs.max(axis=1, keepdims=True, initial=-1e308)) * weights
        return terms / np.maximum(terms.sum(axis=1, keepdims=True), 1e-308)

    def predict(self, X: Any) -> np.ndarray:
        """Give the label whose rules add up to most, or the sum itself for a numeric target.

        Parameters
        ----------
        X : table
            The rows, with the columns of the training table.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        labels = list(dict.fromkeys(rule.label for rule in self))
        sums = self.terms(X) @ np.array([[rule.label == each for each in labels] for rule in self])
        return sums[:, 0] if labels == [None] else as_label_array(labels)[sums.argmax(axis=1)]

    def text(self, max_conditions: int | None = None, rules: Iterable[Rule] | None = None) -> str:
        """Print the rules, under a legend that says how to read them.

        Parameters
        ----------
        max_conditions : int, optional
            How many conditions of each rule are shown. By default all are.
        rules : iterable of Rule, optional
            The rules to show. By default all are.

        Returns
        -------
        str
        """
        shown = self if rules is None else rules
        lines = [format_rule(each, "always", max_conditions) for each in shown]
        return "\n".join([_LEGEND, *[_USUAL] * bool(self.usual), *lines])

    def __str__(self) -> str:
        return self.text(4)

    def _log_degrees(self, X: Any) -> np.ndarray:
        values = self._schema.encode(X).values.astype(np.float64, order="F")
        logs = np.zeros((len(values), len(self)), order="F")
        for total, rule in zip(logs.T, self, strict=True):
            own = {(type(each), getattr(each, "column", None)) for each in rule.conditions}
            usual = [each for each in self.usual if (type(each), each.column) not in own]
            for condition in (*rule.conditions, *usual):
                total += self._log_grade(condition, values)
        return logs

    def _log_grade(self, condition: Fuzzy, values: np.ndarray) -> np.ndarray:
        if isinstance(condition, Along):
            weights, names, origins = zip(*condition.terms, strict=True)
            offsets = np.nan_to_num(values[:, [self._positions[name] for name in names]] - origins)
            return About("", 0, condition.width).log_grade(offsets @ weights)
        j = self._positions[condition.column]
        if isinstance(condition, About):
            return condition.log_grade(values[:, j])
        levels, missing = self._schema.levels.get(j, []), np.isnan(values[:, j])
        grades = [
            *(condition.grades.get(each, condition.other) for each in levels),
            condition.other,
        ]
        codes = np.where(missing | (not levels), -1, values[:, j]).astype(np.intp)
        with np.errstate(divide="ignore"):
            return np.log(np.where(missing, condition.missing, np.array(grades)[codes]))


def _rounded(value: float, width: float) -> str:
    """To the width's second digit."""
    digits = 1 - int(np.floor(np.log10(width))) if 0 < width < np.inf else 0
    return format_value(round(value, digits) if abs(value) < 1e308 else value)
