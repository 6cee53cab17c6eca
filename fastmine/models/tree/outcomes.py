"""What the leaves of a tree or the rules of a list predict, with their training counts."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from fastmine._core.tree.estimates import round_to_powers, sum_upwards
from fastmine.data.folds import ordering_times, parting_groups
from fastmine.data.metrics import wilson_interval
from fastmine.data.weights import design_effect
from fastmine.models.base import decide
from fastmine.models.tree.objective import class_of_interest
from fastmine.models.tree.training import Scale, Training, require_room
from fastmine.record import Fields, Record, fields_of
from fastmine.rules.conditions import Condition
from fastmine.rules.routing import Router
from fastmine.rules.rule import Risk, Rule

_MAX_LISTED_CLASSES = 100  # of more, a rule lists only those that it gives a chance
_PLAIN_DIGITS = 8
_LEAST_RATE = 1e-99
_ROUNDING = 0.2  # the greatest step to which a shrunk value is rounded, in standard errors


@dataclass
class Classes:
    """By leaf, a class and the probabilities that it was chosen by."""

    classes: np.ndarray
    covered: np.ndarray
    correct: np.ndarray
    probabilities: np.ndarray
    decisions: np.ndarray

    @staticmethod
    def learn(
        counts: np.ndarray,
        shares: np.ndarray,
        training: Training,
        classes: np.ndarray,
        weights: np.ndarray,
    ) -> "Classes":
        """By leaf and class: its rows, what its estimate is proportional to, and its weight."""
        probabilities = shares / shares.sum(axis=1, keepdims=True)
        decisions, covered = decide(probabilities, training.costs), counts.sum(axis=1)
        own = classes, covered, counts[np.arange(len(counts)), decisions], probabilities, decisions
        if training.objective == "errors":
            return Classes(*own)
        interest = class_of_interest(training)
        # The rows' own rate is too extreme, since they chose the rule, and the shrunk one may be
        # too tame. The interval spans those of both.
        sizes = weights.sum(axis=1).clip(1e-9)
        rates = np.array([probabilities[:, interest], weights[:, interest] / sizes])
        table, is_case = training.table, (training.labels == interest).astype(np.int32)
        groups, times = parting_groups(table), ordering_times(table)
        unit = design_effect(is_case, training.weights, groups, times, power=1)
        ends = np.vstack([rates, *wilson_interval(rates, sizes / unit, 0.95)])
        intervals = np.column_stack([ends.min(axis=0), ends.max(axis=0)])
        base_rate = float(weights[:, interest].sum() / sizes.sum())
        return Risks(*own, interest, min(max(base_rate, _LEAST_RATE), 1), intervals)

    @cached_property
    def predictions(self) -> np.ndarray:
        return self.classes[self.decisions]

    @property
    def scores(self) -> np.ndarray:
        """A tree prints the rules with the highest of these first."""
        return self.covered

    def rule(self, leaf: int, conditions: tuple[Condition, ...]) -> Rule:
        shares = self.probabilities[leaf]
        listed = shares > 0 if len(shares) > _MAX_LISTED_CLASSES else slice(None)
        return Rule(
            conditions,
            self.predictions[leaf, ...].item(),
            int(self.covered[leaf]),
            int(self.correct[leaf]),
            probabilities=dict(
                zip(self.classes[listed].tolist(), shares[listed].tolist(), strict=True)
            ),
        )

    def write(self) -> Fields:
        return fields_of(self, "covered correct probabilities decisions")

    @staticmethod
    def read(record: Record, n_leaves: int, classes: np.ndarray) -> "Classes":
        own = (
            classes,
            record.indices("covered", n_leaves),
            record.indices("correct", n_leaves),
            record.shares("probabilities", n_leaves, len(classes)),
            record.indices("decisions", n_leaves, below=len(classes)),
        )
        record.require(own[2] <= own[1], "correct")
        if not record.has("interest"):
            return Classes(*own)
        interest = record.count("interest", most=len(classes) - 1)
        intervals = record.floats("intervals", n_leaves, 2, least=0)
        record.require((intervals[:, 0] <= intervals[:, 1]) & (intervals[:, 1] <= 1), "intervals")
        base_rate = record.number("base_rate", _LEAST_RATE)
        record.require(base_rate <= 1, "base_rate")
        return Risks(*own, interest, base_rate, intervals)


@dataclass
class Risks(Classes):
    """Classes whose rules state the probability of one class of interest."""

    interest: int
    base_rate: float  # its share of all training weight
    intervals: np.ndarray  # by leaf, the ends of its probability's 95% interval

    @property
    def scores(self) -> np.ndarray:
        return self.probabilities[:, self.interest]

    def rule(self, leaf: int, conditions: tuple[Condition, ...]) -> Rule:
        rate, label = self.probabilities.item(leaf, self.interest), self.classes[self.interest, ...]
        low, high = self.intervals[leaf].tolist()
        risk = Risk(label.item(), rate, low, high, rate / self.base_rate)
        return replace(super().rule(leaf, conditions), risk=risk)

    def write(self) -> Fields:
        return super().write() | fields_of(self, "interest base_rate intervals")


@dataclass
class Values:
    """By leaf, a number and the standard deviation of its training rows."""

    covered: np.ndarray
    predictions: np.ndarray
    deviations: np.ndarray

    @classmethod
    def of_means(cls, leaves: np.ndarray, n_leaves: int, y: np.ndarray, weights: Any) -> Self:
        """The weighted mean of each leaf's targets. Equal targets give that very number."""
        one = np.zeros(n_leaves)
        one[leaves] = y
        offsets = y / 2 - one[leaves] / 2  # which cannot overflow
        scale = 2.0 ** (np.frexp(np.abs(offsets).max())[1] - 1)
        offsets /= scale
        covered = np.bincount(leaves, minlength=n_leaves)
        total = covered if weights is None else np.bincount(leaves, weights, n_leaves)
        terms = offsets if weights is None else weights * offsets
        mean, square = (np.bincount(leaves, t, n_leaves) / total for t in (terms, terms * offsets))
        deviations = np.sqrt((square - mean**2).clip(0)) * scale * 2
        own = cls(covered, one + mean * scale + mean * scale, deviations)
        own.round(np.minimum(abs(own.predictions) * 10.0 ** (1 - _PLAIN_DIGITS), deviations / 1e3))
        return own

    def shrink_to(self, estimates: np.ndarray) -> None:
        """Take estimates that are not the leaves' means, with as many digits as they deserve."""
        self.predictions = np.where(self.deviations > 0, estimates, self.predictions)
        self.round(_ROUNDING * self.deviations / np.sqrt(self.covered))

    def round(self, steps: np.ndarray) -> None:
        """Round to the greatest power of ten within each step, so that a rule prints its value."""
        with np.errstate(divide="ignore"):
            round_to_powers(self.predictions, np.floor(np.log10(steps)))

    @property
    def scores(self) -> np.ndarray:
        return self.predictions

    def rule(self, leaf: int, conditions: tuple[Condition, ...]) -> Rule:
        value, deviation = self.predictions.item(leaf), self.deviations.item(leaf)
        return Rule(conditions, None, int(self.covered[leaf]), value=value, deviation=deviation)

    def write(self) -> Fields:
        return fields_of(self, "covered predictions deviations")

    @classmethod
    def read(cls, record: Record, n_leaves: int) -> Self:
        return cls(
            record.indices("covered", n_leaves),
            record.floats("predictions", n_leaves),
            record.floats("deviations", n_leaves, least=0),
        )


Outcomes = Classes | Values


def classes_in(classes: np.ndarray, training: Training, router: Router, is_tree: bool) -> Classes:
    """What the leaves of a tree or of a compiled list predict."""
    leaves = router.nodes[router.leaves]
    plain = training.weights is None and training.costs is None and training.objective == "errors"
    if is_tree and plain and not leaves["cost"].any():  # pure leaves, which the grower has counted
        require_room(len(leaves), len(classes))
        counts = np.zeros((len(leaves), len(classes)), dtype=np.intp)
        counts[np.arange(len(leaves)), leaves["label"]] = leaves["weight"]
        return Classes.learn(counts, counts, training, classes, counts)
    counts, weights = training.counts(training.leaves_in(router), len(leaves))
    shares = weights
    if training.objective == "probability":
        shares = _shrunk(training, weights, router, is_tree)
        if not is_tree and len(classes) == 2:
            # The list was sorted by slightly different estimates, and its risks must not rise.
            interest = class_of_interest(training)
            shares[:, interest] = np.minimum.accumulate(shares[:, interest])
            shares[:, 1 - interest] = 1 - shares[:, interest]
    return Classes.learn(counts, shares, training, classes, weights)


def values_in(
    y: np.ndarray, scale: Scale, is_pruned: bool, training: Training, router: Router, is_tree: bool
) -> Values:
    """The same for a numeric target `y`. Values are shrunk, except in an unpruned tree."""
    is_leaf = router.nodes["right"] == 0
    n_leaves = int(is_leaf.sum())
    if is_tree and training.weights is None and not router.nodes["cost"][is_leaf].any():
        # Each leaf has one value, and the grower has noted a row of it.
        covered, rows = router.nodes["weight"][is_leaf], router.nodes["label"][is_leaf]
        return Values(covered.astype(np.intp), y[rows], np.zeros(n_leaves))
    leaves = training.leaves_in(router)
    values = Values.of_means(leaves, n_leaves, y, training.weights)
    if is_pruned or not is_tree:
        totals = training.totals(leaves, n_leaves)
        values.shrink_to(scale.decode(_shrunk(training, totals, router, is_tree)))
        if not is_tree:  # as for risks
            values.predictions = np.minimum.accumulate(values.predictions)
    return values


def _shrunk(training: Training, by_leaf: np.ndarray, router: Router, is_tree: bool) -> np.ndarray:
    if not is_tree:
        tests = router.nodes["n_terms"].clip(1) * (router.nodes["right"] > 0)
        return training.list_estimates(by_leaf, np.diff(tests.cumsum()[router.leaves], prepend=0))
    totals = np.zeros((len(router.nodes), by_leaf.shape[1]))
    totals[router.leaves] = by_leaf
    sum_upwards(router.parents, totals)
    return training.estimates(totals, router)[router.leaves]
