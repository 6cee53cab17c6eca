"""What all committees share, whether they predict classes or numbers."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fastmine.data.labels import encode_targets
from fastmine.data.schema import Encoded
from fastmine.data.target import Amounts, Target
from fastmine.models.base import Estimator
from fastmine.models.committees.members import Rows
from fastmine.models.common.holdout import Answers
from fastmine.models.common.probing import prediction_work
from fastmine.models.common.sklearn_adapter import contains_rows, needs_own_table
from fastmine.models.intervals.regressor import IntervalRegressor


class BaseCommittee(Estimator):
    """A model made of others. `_templates` lists the unfitted models that they copy."""

    members_: list[Any]
    _members_have_all_rows = False  # and not samples, in which the rows have other indices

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

    def prediction_work(self) -> float:
        return sum(map(prediction_work, self.members_))

    def holds_rows(self) -> bool:
        return any(map(contains_rows, self.members_))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "members_")

    def _templates(self) -> list[Any]:
        raise NotImplementedError

    def _learn_target(self, y: Any, n_rows: int) -> Target:
        raise NotImplementedError

    def _note_answers(
        self, table: Encoded, target: Target, weights: np.ndarray | None, answers: Answers
    ) -> None:
        """Learn what else the committee's answers for held-out rows tell."""

    def _rows(self, table: Encoded, X: Any) -> Rows:
        return Rows(table, None if self.takes_encoded() or isinstance(X, Encoded) else X)

    def _batches(self, X: Any) -> Iterator[Rows]:
        table = self._encode(X)
        if not isinstance(X, Encoded) and any(map(needs_own_table, self.members_)):
            yield Rows(table, X)
            return
        if table.own_rows is not None and not self._members_have_all_rows:
            table = replace(table, own_rows=None)
        n_outputs = len(getattr(self, "classes_", [0]))
        yield from (Rows(part, None) for part in table.batches(4 * n_outputs))


class NumberCommittee(BaseCommittee, IntervalRegressor):
    """A regressor made of others."""

    def predict(self, X: Any) -> np.ndarray:
        """Predict each row's number.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
            Rows with the columns that `fit` saw.

        Returns
        -------
        ndarray of shape (n_rows,)
            The members' predictions, combined into one.
        """
        return np.concatenate([self._predictions(rows) for rows in self._batches(X)])

    def _learn_target(self, y: Any, n_rows: int) -> Target:
        return Amounts(encode_targets(y, n_rows))

    def _note_answers(
        self, table: Encoded, target: Target, weights: np.ndarray | None, answers: Answers
    ) -> None:
        self._learn_errors_before_refit(table, target.values, weights, answers)

    def _predictions(self, rows: Rows) -> np.ndarray:
        raise NotImplementedError
