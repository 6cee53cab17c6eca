"""A committee of one method on bootstrap samples."""

import warnings
from copy import copy
from typing import Any, Self

import numpy as np

from fastmine.data.folds import as_generator
from fastmine.data.schema import listed
from fastmine.data.target import Labels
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
    """One method, fitted to many samples that are drawn with replacement.

    Parameters
    ----------
    estimator : classifier or None
        None is a forest: unpruned trees, whose nodes each choose among `max_features` columns.
    n_estimators : int
    max_features : int, float, "sqrt", "log2" or None
        For the forest: a number or a share of the columns, or all.
    voting : "soft" or "majority"
        The members' mean probability decides; or the majority does, and that mean breaks ties.
    costs : {(true, predicted): cost} or None
    categorical_features : "auto", or names, positions or a mask
    random_state : int, generator or None
        Draws the samples, and each member's own seed.
    n_threads : int or None
        None uses all usable cores. The model does not depend on it.

    Attributes
    ----------
    estimators_ : list
        A forest's trees come as forests of one.
    oob_score_ : float
        The accuracy on at most 20,000 rows, each decided by the members that saw neither its
        group nor a copy of it.
    feature_importances_ : ndarray
        Of a forest: each column's share of the impurity that the trees remove from rows out of bag,
        beyond what chance could. All are 0 if no column stands out.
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
        if labels is not y:  # labels that are encoded already are a study's, which has its own say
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
        """The members, and their votes out of bag."""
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
