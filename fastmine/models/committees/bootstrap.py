"""Bagging: a random forest, or copies of any model, on bootstrap samples."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from fastmine.data.folds import forward_folds, ordering_times, parting_groups
from fastmine.data.schema import Encoded
from fastmine.data.target import Amounts, Labels, Target
from fastmine.data.weights import Weights
from fastmine.data.wording import listed
from fastmine.errors import DataWarning
from fastmine.models.base import decide
from fastmine.models.committees.bagging import Bagging
from fastmine.models.committees.base import NumberCommittee
from fastmine.models.committees.forest import ClassForest, NumberForest, Plan
from fastmine.models.committees.members import Rows, member_answers, member_output
from fastmine.models.committees.voting import VOTINGS, VoteCounts, VotingCommittee
from fastmine.models.common.holdout import Answers
from fastmine.models.common.parameters import check_choice
from fastmine.models.intervals.regressor import Effort


class BootstrapCommittee(Bagging, VotingCommittee):
    """A random forest, or any other classifier fitted to many bootstrap samples.

    Each member learns from its own sample, which is drawn from the rows with replacement, and the
    members vote. Where rows have groups, whole groups are drawn.

    Parameters
    ----------
    estimator : classifier, default=None
        The model to copy for each member: any of fastmine's or scikit-learn's. None is a random
        forest of unpruned Gini trees.
    n_estimators : int, default=100
        The number of members.
    max_features : int, float, {"sqrt", "log2"} or None, default="sqrt"
        How many random columns each node of the forest chooses among: a number, a share or a
        function of the number of columns, or None for all. It is ignored with an `estimator`.
    voting : {"soft", "majority"}, default="soft"
        With "soft", the members' mean probability decides, and a forest calibrates it on its
        out-of-bag votes. With "majority", the most votes decide, and that mean breaks ties.
    costs : dict, default=None
        The cost of each error, as `{(true, predicted): cost}`. An error that is not listed costs 1.
        `predict` then chooses the class with the least expected cost.
    categorical_features : "auto", list of str or int, or mask, default="auto"
        Numeric columns to treat as categorical. Text, categories and booleans always are.
    random_state : int, Generator or None, default=0
        Draws the samples, and each member's own seed.
    verbose : bool, default=False
        Whether to show the progress of `fit`.
    n_threads : int, default=None
        None uses all usable cores, and 1 fits the members one after another. The model does not
        depend on it.

    Attributes
    ----------
    estimators_ : list
        The fitted members. A forest's trees come as forests of one tree.
    oob_score_ : float
        The accuracy of the decisions that follow from `oob_answers_`.
    oob_rows_ : ndarray of shape (n_scored,)
        The indices of the training rows that were scored out of bag: at most 20,000, in ascending
        order. A saved model does not keep them.
    oob_answers_ : ndarray of shape (n_scored, n_classes)
        For each of those rows, the probabilities from the members that saw neither its group nor a
        copy of it. A saved model does not keep them.
    feature_importances_ : ndarray of shape (n_columns,)
        For a forest only: each column's share of the Gini gain on out-of-bag rows, beyond what
        chance could give. All are 0 if no column stands out.
    classes_ : ndarray of shape (n_classes,)
        The class labels, in the order of the columns of `predict_proba`.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_columns,)
        The names of those columns, if they had names.

    References
    ----------
    L. Breiman, "Bagging predictors", Machine Learning 24, 1996.

    L. Breiman, "Random forests", Machine Learning 45, 2001.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastmine import BootstrapCommittee
    >>> X, y = load_iris(return_X_y=True)
    >>> forest = BootstrapCommittee().fit(X, y)
    >>> round(forest.oob_score_, 2)
    0.95
    >>> forest.predict(X[[0, 50, 100]]).tolist()
    [0, 1, 2]
    """

    saved_as = "bootstrap"
    forest_: ClassForest | None
    _task = Labels.task

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 100,
        *,
        max_features: int | float | str | None = "sqrt",
        voting: str = "soft",
        costs: Any = None,
        categorical_features: Any = "auto",
        random_state: Any = 0,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.voting = voting
        self.costs = costs
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.verbose = verbose
        self.n_threads = n_threads

    def _learn_target(self, y: Any, n_rows: int) -> Labels:
        check_choice("voting", self.voting, VOTINGS)
        labels = self._learn_labels(y, n_rows)
        if labels is not y:  # encoded labels come from a study, which gives its own warnings
            _warn_of_single_rows(labels)
        return labels

    def _fit_forest(self, table: Encoded, target: Labels, plan: Plan) -> np.ndarray:
        self.forest_, counts = ClassForest.grow(table, target, plan)
        return self._judged(self._calibrated(counts))

    def _out_of_bag(self, asked: Iterable[tuple[Any, Rows, np.ndarray]], n_rows: int) -> np.ndarray:
        counts = VoteCounts(*np.zeros((2, n_rows, len(self.classes_))))
        for member, rows, places in asked:
            own = VoteCounts.of([member_answers(member, rows, self.classes_)])
            counts.votes[places] += own.votes
            counts.shares[places] += own.shares
        return self._judged(counts)

    def _judged(self, counts: VoteCounts) -> np.ndarray:
        probabilities = counts.probabilities(self.voting)
        probabilities[~counts.votes.any(axis=1)] = np.nan
        return probabilities

    def _score(self, target: Target, found: np.ndarray, weights: np.ndarray | None) -> float:
        return target.score(decide(found, self.cost_matrix_), weights)

    def _single_tree(self, i: int) -> Self:
        tree = super()._single_tree(i)
        tree.cost_matrix_ = None
        return tree

    def _decisions(self, rows: Rows) -> np.ndarray:
        if self.forest_ and self.cost_matrix_ is None:
            return self.forest_.decide(rows.table, self.voting, self.n_threads)
        return super()._decisions(rows)

    def _count_votes(self, rows: Rows) -> VoteCounts:
        if self.forest_:
            return self._calibrated(self.forest_.count_votes(rows.table, self.n_threads))
        return super()._count_votes(rows)

    def _calibrated(self, counts: VoteCounts) -> VoteCounts:
        if self.forest_ and self.forest_.calibration and self.voting == "soft":
            self.forest_.calibration.apply(counts.shares)
        return counts


class BootstrapCommitteeRegressor(Bagging, NumberCommittee):
    """A random forest for numbers, or any other regressor fitted to many bootstrap samples.

    Each member learns from its own sample, which is drawn from the rows with replacement, and the
    prediction is the members' mean. Where rows have groups, whole groups are drawn.

    Parameters
    ----------
    estimator : regressor, default=None
        The model to copy for each member: any of fastmine's or scikit-learn's. None is a random
        forest of trees that minimise the squared error.
    n_estimators : int, default=100
        The number of members.
    max_features : int, float, {"sqrt", "log2"} or None, default=0.5
        How many random columns a large node of the forest chooses among: a number, a share or a
        function of the number of columns, or None for all. A small node tries random cuts in about
        three times as many. It is ignored with an `estimator`.
    categorical_features : "auto", list of str or int, or mask, default="auto"
        Numeric columns to treat as categorical. Text, categories and booleans always are.
    random_state : int, Generator or None, default=0
        Draws the samples, and each member's own seed.
    verbose : bool, default=False
        Whether to show the progress of `fit`.
    n_threads : int, default=None
        None uses all usable cores, and 1 fits the members one after another. The model does not
        depend on it.

    Attributes
    ----------
    estimators_ : list
        The fitted members. A forest's trees come as forests of one tree.
    oob_score_ : float
        The R squared of `oob_answers_`.
    oob_rows_ : ndarray of shape (n_scored,)
        The indices of the training rows that were scored out of bag: at most 20,000, in ascending
        order. A saved model does not keep them.
    oob_answers_ : ndarray of shape (n_scored,)
        For each of those rows, the mean prediction of members that saw neither its group nor a
        copy of it. A saved model does not keep them.
    feature_importances_ : ndarray of shape (n_columns,)
        For a forest only: each column's share of the fall in squared error on out-of-bag rows,
        beyond what chance could give. All are 0 if no column stands out.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_columns,)
        The names of those columns, if they had names.

    References
    ----------
    L. Breiman, "Bagging predictors", Machine Learning 24, 1996.

    L. Breiman, "Random forests", Machine Learning 45, 2001.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from fastmine import BootstrapCommitteeRegressor
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> forest = BootstrapCommitteeRegressor().fit(X, y)
    >>> 0.4 < forest.oob_score_ < 0.5
    True
    >>> sorted(X.columns[forest.feature_importances_ > 0.2])
    ['bmi', 's5']
    """

    saved_as = "bootstrap_regressor"
    forest_: NumberForest | None
    _task = Amounts.task
    _error_effort = Effort(n_rows=6000, n_trees=10)  # since a forest is so quick to fit

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 100,
        *,
        max_features: int | float | str | None = 0.5,
        categorical_features: Any = "auto",
        random_state: Any = 0,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.verbose = verbose
        self.n_threads = n_threads

    def _predictions(self, rows: Rows) -> np.ndarray:
        if self.forest_:
            return self.forest_.predict(rows.table, self.n_threads)
        mean: Any = sum(
            member_output(member, rows, None) / len(self.members_) for member in self.members_
        )
        return mean

    def _note_answers(
        self, table: Encoded, target: Target, weights: np.ndarray | None, answers: Answers
    ) -> None:
        """Out of bag, a row of a series has later rows in bag, which hides how far a forecast errs.

        So with times, a committee of a tenth of the size predicts the latest fifth of the rows.
        """
        if (times := ordering_times(table)) is not None and self.takes_encoded():
            starts, generator = np.array([0.8]), np.random.default_rng(0)
            for train, test in forward_folds(times, starts, parting_groups(table), generator):
                small = clone(self).set_params(
                    n_estimators=-(-self.n_estimators // 10), verbose=False
                )
                own = None if weights is None else Weights(weights[train])
                small.fit(replace(table.take(train), times=None), target.take(train), own)
                answers = Answers(test, small.predict(table.take(test)))
        self._learn_errors(table, target.values, weights, answers)

    def _fit_forest(self, table: Encoded, target: Amounts, plan: Plan) -> np.ndarray:
        self.forest_, predictions = NumberForest.grow(table, target.values, plan)
        return predictions

    def _out_of_bag(self, asked: Iterable[tuple[Any, Rows, np.ndarray]], n_rows: int) -> np.ndarray:
        parts, counts = np.zeros((2, n_rows))  # parts of the mean, since a sum could overflow
        for member, rows, places in asked:
            parts[places] += member_output(member, rows, None) / self.n_estimators
            counts[places] += 1
        return parts * (self.n_estimators / np.where(counts, counts, np.nan))

    def _score(self, target: Target, found: np.ndarray, weights: np.ndarray | None) -> float:
        unit = abs(target.values).max() or 1  # keeps the squares finite
        r2 = Amounts(target.values / unit).metrics(found / unit, None, weights)["r2"]
        return np.nan if r2 is None else r2


def _warn_of_single_rows(labels: Labels) -> None:
    sizes = np.bincount(labels.codes)
    if sizes.min() == 1 < sizes.max():
        warnings.warn(
            f"class {listed(labels.classes[sizes == 1].tolist())} has only one row, which a third "
            "of the bootstrap samples lack, so little can be learnt or said about it",
            DataWarning,
            stacklevel=4,
        )
