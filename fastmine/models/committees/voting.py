"""Committees for classes, which combine their members' votes or probabilities into one."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fastmine.models.base import Classifier, Estimator, Evidence, decide, used_columns
from fastmine.models.committees.base import BaseCommittee
from fastmine.models.committees.members import Rows, member_answers, member_probabilities
from fastmine.models.common.sklearn_adapter import answers

VOTINGS = ("majority", "soft")


class VoteCounts(NamedTuple):
    """By row and class, the number of votes and the sum of the members' probabilities."""

    votes: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, members: Iterable[tuple[np.ndarray, np.ndarray]]) -> "VoteCounts":
        votes: Any = 0
        shares: Any = 0
        for decisions, probabilities in members:
            votes += decisions[:, None] == np.arange(probabilities.shape[1])
            shares += probabilities
        return cls(votes, shares)

    def probabilities(self, voting: str) -> np.ndarray:
        """In a majority vote the mean probability counts as half a member, and so breaks ties."""
        n_members = np.maximum(self.votes.sum(axis=1, keepdims=True), 1)
        mean = self.shares / n_members
        return mean if voting == "soft" else (self.votes + mean / 2) / (n_members + 0.5)


class ClassCommittee(BaseCommittee, Classifier):
    """A classifier made of others."""

    def predict(self, X: Any) -> np.ndarray:
        """Predict each row's class.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
            Rows with the columns that `fit` saw.

        Returns
        -------
        ndarray of shape (n_rows,)
            The most probable class, or with `costs` the one with the least expected cost.
        """
        parts = [self._decisions(rows) for rows in self._batches(X)]
        return self.classes_[np.concatenate(parts)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Estimate the probability of each class.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
            Rows with the columns that `fit` saw.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The probabilities, in the order of `classes_`. A majority vote gives shares of votes.
        """
        return np.concatenate([self._probabilities(rows) for rows in self._batches(X)])

    def _probabilities(self, rows: Rows) -> np.ndarray:
        raise NotImplementedError

    def _decisions(self, rows: Rows) -> np.ndarray:
        return decide(self._probabilities(rows), self.cost_matrix_)


class VotingCommittee(ClassCommittee):
    """A committee whose members all predict the same classes, and vote."""

    voting: str

    def agreement(self, X: Any) -> np.ndarray:
        """Measure how far the members agree with the committee.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
            Rows with the columns that `fit` saw.

        Returns
        -------
        ndarray of shape (n_rows,)
            The share of the members that predict the same class as the committee.
        """
        parts = []
        for rows in self._batches(X):
            counts = self._count_votes(rows)
            by_counts = self.voting in VOTINGS
            shares = counts.probabilities(self.voting) if by_counts else self._probabilities(rows)
            decisions = decide(shares, self.cost_matrix_)
            parts.append(
                counts.votes[np.arange(len(decisions)), decisions] / counts.votes.sum(axis=1)
            )
        return np.concatenate(parts)

    def evidence(self, X: Any, predictions: list[Any]) -> Iterator[Evidence]:
        used = used_columns(self.schema_)
        return ((used, {"agreement": share}) for share in self.agreement(X).tolist())

    def _count_votes(self, rows: Rows) -> VoteCounts:
        return VoteCounts.of(
            member_answers(member, rows, self.classes_) for member in self.members_
        )

    def _probabilities(self, rows: Rows) -> np.ndarray:
        if self.voting == "soft" and self.members_:
            shares: Any = sum(
                member_probabilities(member, rows, self.classes_) for member in self.members_
            )
            return shares / len(self.members_)
        return self._count_votes(rows).probabilities(self.voting)

    def _decisions(self, rows: Rows) -> np.ndarray:
        """Other libraries' probabilities cost a second call, so only tied rows ask for them."""
        by_count = self.voting == "majority" and self.cost_matrix_ is None
        if not by_count or any(isinstance(member, Estimator) for member in self.members_):
            return super()._decisions(rows)
        votes = np.zeros((len(rows.table), len(self.classes_)), dtype=np.int32)
        for member in self.members_:
            named = answers(member, rows.of(member), self.classes_, with_probabilities=False)[0]
            votes[np.arange(len(votes)), named] += 1
        decisions = votes.argmax(axis=1)
        (tied,) = np.nonzero((votes == votes.max(axis=1, keepdims=True)).sum(axis=1) > 1)
        if len(tied):
            decisions[tied] = super()._decisions(rows.take(tied))
        return decisions
