"""Bagging: a random forest, or copies of any classifier, on bootstrap samples."""

import warnings
from copy import copy
from typing import Any, Self

import numpy as np

from fastmine.data.folds import as_generator
from fastmine.data.target import Labels
from fastmine.data.wording import listed
from fastmine.errors import DataWarning
from fastmine.models.base import decide, documented_fit, geometric_steps, heaviest_columns
from fastmine.models.committees import codec
from fastmine.models.committees.forest import Forest
from fastmine.models.committees.members import (
    MemberTask,
    Rows,
    check_member,
    fit_members,
    member_answers,
)
from fastmine.models.committees.sampling import Sampling
from fastmine.models.committees.voting import VOTINGS, VoteCounts, VotingCommittee
from fastmine.models.common.parameters import check_choice, check_count
from fastmine.models.common.resampling import in_canonical_order


class BootstrapCommittee(VotingCommittee):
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
        With "soft", the members' mean probability decides. With "majority", the most votes do, and
        that mean breaks ties.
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
        The out-of-bag accuracy on at most 20,000 rows, each decided by the members that saw neither
        its group nor a copy of it.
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
    write_fields, read_fields = codec.write_bootstrap, codec.read_bootstrap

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

    @documented_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit each member to a sample of its own."""
        check_choice("voting", self.voting, VOTINGS)
        check_count("n_estimators", self.n_estimators)
        for model in self._templates():
            check_member(model, "estimator")
        table, y, weights, X, _ = self._learn_rows(X, y, sample_weight, groups)
        labels, generator = self._learn_labels(y, len(table)), as_generator(self.random_state)
        seeds = generator.integers(2**31, size=self.n_estimators)
        if labels is not y:  # encoded labels come from a study, which gives its own warnings
            _warn_of_single_rows(labels)

        if self.takes_encoded():
            table, codes, weights = in_canonical_order(table, labels.codes, weights)
            labels = Labels(labels.classes, codes)
        sampling = Sampling.of(table, labels.codes, weights, generator, self.n_threads)
        self.forest_: Forest | None = None
        members: list[Any] = []
        if self.estimator is None:
            self.forest_, counts = Forest.grow(
                table, labels, self.max_features, seeds, sampling, self.n_threads, self.verbose
            )
            self.feature_importances_ = table.schema.by_input(self.forest_.importances)
        else:
            members, counts = self._fit_members(self._rows(table, X), labels, seeds, sampling)
        decisions = decide(counts.probabilities(self.voting), self.cost_matrix_)
        judged = np.flatnonzero(counts.votes.any(axis=1))
        rows = sampling.oob_rows["row"][judged]
        right = decisions[judged] == labels.codes[rows]
        shares = None if weights is None else weights[rows]
        self.oob_score_ = float(np.average(right, weights=shares)) if len(rows) else np.nan
        self.members_ = members
        return self

    @property
    def estimators_(self) -> list[Any]:
        """The fitted members. A forest's trees come as forests of one tree."""
        self._check_fitted()
        if not self.forest_:
            return self.members_
        trees = [copy(self) for _ in self.forest_.roots]
        for i, tree in enumerate(trees):
            tree.forest_, tree.n_estimators, tree.cost_matrix_ = self.forest_.only(i), 1, None
            del tree.oob_score_, tree.feature_importances_
        return trees

    def size(self) -> tuple[int, str]:
        return (len(self.forest_.roots), "trees") if self.forest_ else super().size()

    def summary(self, *, all_rules: bool = False, quick: bool = False) -> str:
        if not hasattr(self, "feature_importances_"):
            return ""
        return f"Importances: {heaviest_columns(self.feature_importances_, self.schema_)}"

    def complexity_grid(self, n_rows: int) -> tuple[dict[str, Any], str, list[Any]]:
        return {}, "n_estimators", geometric_steps(self.n_estimators)

    def _templates(self) -> list[Any]:
        return [] if self.estimator is None else [self.estimator]

    def _decisions(self, rows: Rows) -> np.ndarray:
        if self.forest_ and self.cost_matrix_ is None:
            return self.forest_.decide(rows.table, self.voting, self.n_threads)
        return super()._decisions(rows)

    def _count_votes(self, rows: Rows) -> VoteCounts:
        if self.forest_:
            return self.forest_.count_votes(rows.table, self.n_threads)
        return super()._count_votes(rows)

    def _fit_members(
        self, rows: Rows, labels: Labels, seeds: np.ndarray, sampling: Sampling
    ) -> tuple[list[Any], VoteCounts]:
        """Return the fitted members, and their out-of-bag votes."""
        tasks = [MemberTask(self.estimator, seed) for seed in seeds.tolist()]
        members = fit_members(
            tasks, rows, labels, self.n_threads or -1, self.verbose, sampling=sampling
        )
        oob_rows = sampling.oob_rows["row"].astype(np.intp)
        counts = VoteCounts(*np.zeros((2, len(oob_rows), len(labels.classes))))
        for member, seed in zip(members, seeds, strict=True):
            unseen = np.flatnonzero(sampling.draw(seed)[1])
            if len(unseen):
                own = VoteCounts.of(
                    [member_answers(member, rows.take(oob_rows[unseen]), labels.classes)]
                )
                counts.votes[unseen] += own.votes
                counts.shares[unseen] += own.shares
        return members, counts


def _warn_of_single_rows(labels: Labels) -> None:
    sizes = np.bincount(labels.codes)
    if sizes.min() == 1 < sizes.max():
        warnings.warn(
            f"class {listed(labels.classes[sizes == 1].tolist())} has only one row, which a third "
            "of the bootstrap samples lack, so little can be learnt or said about it",
            DataWarning,
            stacklevel=3,
        )
