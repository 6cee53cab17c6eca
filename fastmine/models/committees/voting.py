"""The base classes of committees, which combine their members' predictions into one."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastmine.data.schema import Encoded
from fastmine.models.base import Classifier, Estimator, Evidence, decide, used_columns
from fastmine.models.committees.members import Rows, member_answers, member_probabilities
from fastmine.models.common.sklearn_adapter import answers, contains_rows, needs_own_table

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


class BaseCommittee(Classifier):
    """A classifier made of others. `_templates` lists the unfitted models that they copy."""

    members_: list[Any]
    _members_have_all_rows = False  # and not samples, in which the rows have other indices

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

    @property
    def estimators_(self) -> list[Any]:
        """The fitted members."""
        self._check_fitted()
        return self.members_

    def takes_encoded(self) -> bool:
        return not any(map(needs_own_table, self._templates()))

    def for_training_score(self, table: Encoded) -> tuple[Encoded, np.ndarray]:
        # Nearest neighbours among the members, at any depth, leave each row out.
        for member in self.members_ if self._members_have_all_rows else ():
            if isinstance(member, Estimator):
                scored, rows = member.for_training_score(table)
                if scored.own_rows is not None:
                    return scored, rows
        return super().for_training_score(table)

    def size(self) -> tuple[int, str]:
        return len(self.estimators_), "members"

    def holds_rows(self) -> bool:
        return any(map(contains_rows, self.members_))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "members_")

    def _templates(self) -> list[Any]:
        raise NotImplementedError

    def _probabilities(self, rows: Rows) -> np.ndarray:
        raise NotImplementedError

    def _decisions(self, rows: Rows) -> np.ndarray:
        return decide(self._probabilities(rows), self.cost_matrix_)

    def _rows(self, table: Encoded, X: Any) -> Rows:
        return Rows(table, None if self.takes_encoded() or isinstance(X, Encoded) else X)

    def _batches(self, X: Any) -> Iterator[Rows]:
        table = self._encode(X)
        if not isinstance(X, Encoded) and any(map(needs_own_table, self.members_)):
            yield Rows(table, X)
            return
        if table.own_rows is not None and not self._members_have_all_rows:
            table = replace(table, own_rows=None)
        yield from (Rows(part, None) for part in table.batches(4 * len(self.classes_)))


class VotingCommittee(BaseCommittee):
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
        for counts in map(self._count_votes, self._batches(X)):
            decisions = decide(counts.probabilities(self.voting), self.cost_matrix_)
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
