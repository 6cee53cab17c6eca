"""A committee with a model for each class."""

from typing import Any, Self

import numpy as np
from scipy.special import expit

from fastmine.models.base import documented_fit
from fastmine.models.committees import codec
from fastmine.models.committees.members import (
    MemberTask,
    Rows,
    check_member,
    fit_members,
    member_probabilities,
)
from fastmine.models.committees.voting import BaseCommittee

_ANSWERS = np.array([False, True])


class KClassifier(BaseCommittee):
    """For each class, a copy of `estimator` that tells it from the rest. The surest one decides.

    A class's probability is its member's, over the sum of them all. `estimators_` has the members
    of the classes that have rows, in the order of `classes_`. With `n_threads=1` they are fitted
    one after another.
    """

    saved_as = "k_classifier"
    write_fields, read_fields = codec.write_by_class, codec.read_by_class

    _members_have_all_rows = True

    def __init__(
        self,
        estimator: Any,
        *,
        costs: Any = None,
        categorical_features: Any = "auto",
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.costs = costs
        self.categorical_features = categorical_features
        self.verbose = verbose
        self.n_threads = n_threads

    @documented_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit a member for each class."""
        check_member(self.estimator, "estimator")
        table, y, weights, X, _ = self._learn_rows(X, y, sample_weight, groups)
        labels = self._learn_labels(y, len(table))
        totals = np.bincount(labels.codes, weights, len(labels.classes))
        self.priors_ = totals / totals.sum()
        tasks = [MemberTask(self.estimator, label=c) for c in np.flatnonzero(self.priors_).tolist()]
        self.members_ = fit_members(
            tasks, self._rows(table, X), labels, self.n_threads or -1, self.verbose, weights=weights
        )
        return self

    def _templates(self) -> list[Any]:
        return [self.estimator]

    def _probabilities(self, rows: Rows) -> np.ndarray:
        # Where no member claims a row, the trace leaves the classes' shares.
        claims = np.tile(1e-12 * self.priors_, (len(rows.table), 1))
        for label, member in zip(np.flatnonzero(self.priors_), self.members_, strict=True):
            claims[:, label] += _claim(member, rows)
        return claims / claims.sum(axis=1, keepdims=True)


def _claim(member: Any, rows: Rows) -> np.ndarray:
    """How sure a member is, from 0 to 1, that each row is of its class."""
    if not hasattr(member, "predict_proba") and hasattr(member, "decision_function"):
        return expit(member.decision_function(rows.of(member)))
    return member_probabilities(member, rows, _ANSWERS)[:, 1]
