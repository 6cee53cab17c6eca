"""The methods of a regressor that gives intervals."""

from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fastmine.data.alignment import warn_of_other_orders
from fastmine.data.labels import encode_targets
from fastmine.data.schema import Encoded
from fastmine.data.weights import encode_weights
from fastmine.errors import DataError
from fastmine.models.base import Regressor
from fastmine.models.common.holdout import Answers

if TYPE_CHECKING:
    from fastmine.models.intervals.errors import ErrorModel

MIN_ANSWERS = 10  # with fewer, the target's own spread says more


class IntervalRegressor(Regressor):
    """A regressor that learns the size of its errors from rows that it held out."""

    errors_: "ErrorModel | None" = None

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
            Ten or more new rows. A few hundred give steady intervals.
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
        if len(rows) < MIN_ANSWERS:
            raise DataError(f"intervals need at least {MIN_ANSWERS} rows; got {len(rows)}")
        predictions = self.predict(table if self.takes_encoded() else X)[rows]
        answers = Answers(np.arange(len(rows)), predictions)
        self._learn_errors(table.take(rows), y[rows], weights[rows] / weights.max(), answers)
        return self

    def predict(self, X: Any) -> np.ndarray:
        raise NotImplementedError

    def _learn_errors(
        self, table: Encoded, y: np.ndarray, weights: np.ndarray | None, answers: Answers
    ) -> None:
        """Where too few rows could be held out, the model is taken to err as much as the mean."""
        from fastmine.models.intervals.errors import ErrorModel  # which imports a subclass

        if len(answers.rows) < MIN_ANSWERS:
            mean = (y / len(y)).sum()
            answers = Answers(np.arange(len(y)), np.full(len(y), mean))
        self.errors_ = ErrorModel.fit(table, y, weights, answers) if len(y) > 1 else None

    def _uncalibrated_intervals(self, X: Any, level: float) -> np.ndarray:
        raise DataError(
            f"this {type(self).__name__} held no rows out, so it does not know how far it errs on "
            "new ones: call calibrate_intervals(X, y) with rows that it has not learnt from, or "
            "fit it with its default settings to two or more rows"
        )
