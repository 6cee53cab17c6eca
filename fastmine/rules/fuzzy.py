"""Fuzzy rules: a condition grades a value from 0 to 1, and a rule holds by the product."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastmine.data.columns import as_label_array
from fastmine.data.schema import Schema
from fastmine.rules.conditions import last_instant
from fastmine.rules.rule import Rule, Rules, format_rule
from fastmine.rules.tokens import format_value

_LEGEND = (
    "# Each rule adds [its weight] times the product of its conditions' grades.\n"
    '# "about c +- w" has grade 1 at c, and 1/2 at w from it; "(g at v)" is the grade g at v.'
)
_USUAL = "# A column that a rule does not mention is graded by its density over all rows."
KNEE = 1 / 16  # the grade below which straight sides go on as an exponential foot
STEEPNESS = {"triangular": 1.0, "trapezoidal": 2.0, "rectangular": 16.0}
_FLAT = 0.9  # a condition hardly varies if its least grade is over this share of its greatest
_BEST_LEVELS, _WORST_LEVELS = 3, 2  # those that are printed, of many


class Extent(NamedTuple):
    """Where a column's training values lay."""

    low: float
    high: float
    mean: float
    deviation: float

    @property
    def bulk(self) -> np.ndarray:
        """The ends without a long tail."""
        reach = 2 * self.deviation
        ends = np.clip([self.mean - reach, self.mean + reach], self.low, self.high)
        return ends if ends[0] < ends[1] else np.array([self.low, self.high])

    @property
    def has_two_values(self) -> bool:
        """Only values that all lie at the ends reach the greatest variance for their mean."""
        most = (self.mean - self.low) * (self.high - self.mean)
        return abs(self.deviation * self.deviation - most) < 1e-3 * most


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
    extent: Extent | None = None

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

    @property
    def is_flat(self) -> bool:
        """Whether the grade hardly varies over the training values."""
        if self.extent is None:
            return False
        logs = self.log_grade(self._landmarks(*self.extent[:2]))
        return bool(logs.min() > logs.max() + np.log(_FLAT))

    def __str__(self) -> str:
        name, extent = format_value(self.column), self.extent
        if extent and self.is_flat:
            grades = np.exp(self.log_grade(self._landmarks(extent.low, extent.high)))
            return f"{name} any ({grades.min():.2g} to {grades.max():.2g})"
        if extent and (reading := self._reading(extent)):
            word, marks = reading
            grades = np.exp(self.log_grade(np.array(marks)))
            pairs = (f"{g:.2g} at {self._format(x)}" for g, x in zip(grades, marks, strict=True))
            return f"{name} {word} ({', '.join(pairs)})"
        unit = " days" if self.dates else " levels" * bool(self.order)
        width = format_value(_rounded(self.width, self.width))
        return f"{name} about {self._format(self.centre)} +- {width}{unit}"

    def _landmarks(self, low: float, high: float) -> np.ndarray:
        """The ends of a range, and between them the value of the best grade."""
        return np.array([low, min(max(self.centre, low), high), high])

    def _reading(self, extent: Extent) -> tuple[str, list[float]] | None:
        """A word and the values whose grades go with it, unless the centre and width will do."""
        low, peak, high = self._landmarks(extent.low, extent.high).tolist()
        if extent.has_two_values:
            is_small = peak - low < high - peak
            return ("small", [low, high]) if is_small else ("large", [high, low])
        falls_below, falls_above = self.centre - self.width >= low, self.centre + self.width <= high
        if falls_below and falls_above:
            return None
        logs = self.log_grade(self._landmarks(*extent.bulk))
        below, _, above = -np.expm1(logs - max(logs[1], -1e308))
        if peak == low or (peak < high and not falls_below and below < above / 2):
            return "small", [peak, self._halved(peak, high)]
        if peak == high or (not falls_above and above < below / 2):
            return "large", [peak, self._halved(peak, low)]
        return f"about {self._format(peak)}", [self._halved(peak, low), self._halved(peak, high)]

    def _halved(self, peak: float, end: float) -> float:
        """Where the grade is half of that at the `peak`, or the `end` if that comes first."""
        shares = np.linspace(0, 1, 200) ** 4
        values = peak * (1 - shares) + end * shares
        falls = -self.log_grade(values).clip(-1e308)
        found = float(np.interp(np.log(2), falls - falls[0], values))
        return float(np.ceil(found) if end > peak else np.floor(found)) if self.order else found

    def _format(self, value: float) -> str:
        """A value of the column, rounded no further than to its ends."""
        if self.order and -0.5 <= value < len(self.order) - 0.5:
            return format_value(self.order[int(value + 0.5)])
        low, high = self.extent[:2] if self.extent else (-np.inf, np.inf)
        scale = min(self.width, high - low)
        if self.dates and abs(value) < 1e6:
            value = _rounded(value, scale) if scale < 10 else round(value)
            return format_value(last_instant(min(max(value, low), high)))
        if value in (low, high) and float(f"{value:.6g}") == value:
            return format_value(value)
        # An end of many digits is rounded inwards.
        nearby = value, *(value + scale * step for step in (0.01, -0.01, 0.05, -0.05))
        tries = (_rounded(each, scale) for each in nearby)
        return format_value(next((each for each in tries if low <= each <= high), value))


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
        width = format_value(_rounded(self.width, self.width))
        return f"{' '.join(parts)}{rest} about 0 +- {width}"


@dataclass(frozen=True)
class Graded:
    """A grade for each level of a column, for a missing value, and for anything else."""

    column: str
    grades: Mapping[Any, float]
    missing: float
    other: float
    shows_missing: bool = True  # whether training had such values

    @property
    def is_flat(self) -> bool:
        """Whether the grade hardly varies over the training values."""
        grades = [grade for _, grade in self._ranked()]
        return bool(grades) and grades[-1] > _FLAT * grades[0]

    def __str__(self) -> str:
        parts = [f"{name} {grade:.2g}" for name, grade in self._ranked()]
        if len(between := parts[_BEST_LEVELS:-_WORST_LEVELS]) > 1:
            parts[_BEST_LEVELS:-_WORST_LEVELS] = [f"{len(between):,} more"]
        return f"{format_value(self.column)} is {{{', '.join(parts)}}}"

    def _ranked(self) -> list[tuple[str, float]]:
        pairs = [(format_value(level), grade) for level, grade in self.grades.items()]
        if self.shows_missing:
            pairs += [("missing", self.missing)] + [("not missing", self.other)] * (not pairs)
        return sorted(pairs, key=lambda pair: -pair[1])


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
            How many conditions of each rule are shown. By default all are, but for those that
            hardly vary over the training values.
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


def _rounded(value: float, width: float) -> float:
    """To the width's second digit."""
    digits = 1 - int(np.floor(np.log10(width))) if 0 < width < np.inf else 0
    return round(value, digits) if abs(value) < 1e308 else value
