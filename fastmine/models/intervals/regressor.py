"""The methods of a regressor that gives intervals."""

from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from fastmine.data.alignment import warn_of_other_orders
from fastmine.data.folds import ordering_times, parting_groups
from fastmine.data.labels import encode_targets
from fastmine.data.schema import Encoded
from fastmine.data.weights import encode_weights
from fastmine.errors import DataError
from fastmine.models.base import Regressor
from fastmine.models.common.holdout import Answers

if TYPE_CHECKING:
    from fastmine.models.intervals.errors import ErrorModel

_MIN_ANSWERS = 20  # fewer have no 90% quantile


class Effort(NamedTuple):
    """The most that learning the errors may use."""

    n_rows: int
    n_trees: int  # for each fold of the scale


class IntervalRegressor(Regressor):
    """A regressor that learns the size of its errors from rows that it held out."""

    errors_: "ErrorModel | None" = None
    _error_effort = Effort(n_rows=10_000, n_trees=20)

    def predict_interval(self, X: Any, level: float = 0.9) -> np.ndarray:
        """Predict a range for each row's number.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
            Rows with the columns that `fit` saw.
        level : float, default=0.9
            The share of new rows whose number should be in its range, above 0 and below 1.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            The low and the high end. A higher level's range holds that of a lower one.

        Raises
        ------
        DataError
            If the fit held no rows out, and `calibrate_intervals` has not been called since.
        """
        if not (isinstance(level, Real) and 0 < float(level) < 1):
            raise ValueError(f"level must be above 0 and below 1, such as 0.9; got {level!r}")
        table = self._encode(X)
        rows = table if self.takes_encoded() else X
        if self.errors_ is None:
            return self._uncalibrated_intervals(rows, float(level))
        return self.errors_.intervals(table, self.predict(rows), float(level), self.n_threads)

    def calibrate_intervals(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the intervals afresh from rows that `fit` has not seen. Predictions stay the same.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
            At least 20 new rows. A few hundred give steady intervals.
        y : array-like of shape (n_rows,)
            Their true numbers.
        sample_weight : array-like of shape (n_rows,), default=None
            What each row counts for.

        Returns
        -------
        self
            This estimator.
        """
        warn_of_other_orders(X=X, y=y, sample_weight=sample_weight)
        table = self._encode(X)
        weights = encode_weights(1 if sample_weight is None else sample_weight, len(table))
        y, rows = encode_targets(y, len(table)), np.flatnonzero(weights)
        if len(rows) < _MIN_ANSWERS:
            raise DataError(f"intervals need at least {_MIN_ANSWERS} rows; got {len(rows)}")
        predictions = self.predict(table if self.takes_encoded() else X)[rows]
        answers = Answers(np.arange(len(rows)), predictions)
        self._learn_errors(table.take(rows), y[rows], weights[rows] / weights.max(), answers)
        return self

    def predict(self, X: Any) -> np.ndarray:
        raise NotImplementedError

    def _learn_errors(
        self, table: Encoded, y: np.ndarray, weights: np.ndarray | None, answers: Answers
    ) -> None:
        from fastmine.models.intervals.errors import ErrorModel  # which imports a subclass

        if len(answers.rows) >= _MIN_ANSWERS and not np.isnan(answers.predictions).any():
            self.errors_ = ErrorModel.fit(table, y, weights, answers, self._error_effort)
        else:
            self.errors_ = ErrorModel.of_spread(y) if len(y) > 1 else None

    def _learn_errors_before_refit(
        self, table: Encoded, y: np.ndarray, weights: np.ndarray | None, answers: Answers
    ) -> None:
        """The same from answers that the fitted model gave before it learnt those rows too."""
        # What it gained on a period or a group by learning it says nothing of the next one.
        is_plain = ordering_times(table) is None and parting_groups(table) is None
        if len(answers.rows) and is_plain and self.takes_encoded():
            answers = answers.before_refit(y, lambda rows: self.predict(table.take(rows)))
        self._learn_errors(table, y, weights, answers)

    def _uncalibrated_intervals(self, X: Any, level: float) -> np.ndarray:
        raise DataError(
            f"this {type(self).__name__} held no rows out, so it does not know how far it errs on "
            "new ones: call calibrate_intervals(X, y) with rows that it has not learnt from, or "
            "fit it with its default settings to two or more rows"
        )
