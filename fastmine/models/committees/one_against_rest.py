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
from fastmine.models.committees.voting import ClassCommittee

_ANSWERS = np.array([False, True])


class KClassifier(ClassCommittee):
    """One against the rest: for each class, a classifier that tells it from all others.

    A class's probability is the one that its member gives it, divided by the sum over all members.

    Parameters
    ----------
    estimator : classifier
        The model to copy for each class: any of fastmine's or scikit-learn's.
    costs : dict, default=None
        The cost of each error, as `{(true, predicted): cost}`. An error that is not listed costs 1.
        `predict` then chooses the class with the least expected cost.
    categorical_features : "auto", list of str or int, or mask, default="auto"
        Numeric columns to treat as categorical. Text, categories and booleans always are.
    verbose : bool, default=False
        Whether to show the progress of `fit`.
    n_threads : int, default=None
        None uses all usable cores, and 1 fits the members one after another. The model does not
        depend on it.

    Attributes
    ----------
    estimators_ : list
        The fitted members of the classes that have rows, in the order of `classes_`.
    priors_ : ndarray of shape (n_classes,)
        Each class's share of the training rows, which decides a row that no member accepts.
    classes_ : ndarray of shape (n_classes,)
        The class labels, in the order of the columns of `predict_proba`.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_columns,)
        The names of those columns, if they had names.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastmine import KClassifier, SSVTreeClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = KClassifier(SSVTreeClassifier()).fit(X, y)
    >>> len(model.estimators_)
    3
    >>> model.predict(X[[0, 50, 100]]).tolist()
    [0, 1, 2]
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
        # A tiny multiple of the priors decides the rows to which every member gives 0.
        scores = np.tile(1e-12 * self.priors_, (len(rows.table), 1))
        for label, member in zip(np.flatnonzero(self.priors_), self.members_, strict=True):
            scores[:, label] += _confidence(member, rows)
        return scores / scores.sum(axis=1, keepdims=True)


def _confidence(member: Any, rows: Rows) -> np.ndarray:
    """How sure a member is, from 0 to 1, that each row is of its class."""
    if not hasattr(member, "predict_proba") and hasattr(member, "decision_function"):
        return expit(member.decision_function(rows.of(member)))
    return member_probabilities(member, rows, _ANSWERS)[:, 1]
