"""IncNet's classifier and regressor, which differ in their targets and their answers."""

from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from fastmine.data.labels import cost_matrix, encode_known_labels, encode_labels, encode_targets
from fastmine.data.preprocessing import scaling
from fastmine.data.preprocessing.coder import CodedRows
from fastmine.data.schema import Encoded
from fastmine.errors import DataError
from fastmine.models.base import Classifier, decide
from fastmine.models.common.holdout import Answers
from fastmine.models.incnet import settings
from fastmine.models.incnet.base import BaseIncNet
from fastmine.models.incnet.stream import ScaleMonitor
from fastmine.models.incnet.training import MAX_VALIDATED
from fastmine.models.intervals.regressor import IntervalRegressor


class IncNetClassifier(BaseIncNet, Classifier):
    """A self-sizing neural network for each class, with calibrated probabilities.

    Each network has one hidden layer of local units, and learns its class against the rest. An
    extended Kalman filter trains it, while statistical tests add, prune and merge its units.

    Parameters
    ----------
    transfer : {"gaussian", "bicentral"}, default="gaussian"
        The shape of a unit. A bicentral one also learns how flat its top is in each column.
    kalman : {"fast", "full"}, default="fast"
        The fast filter keeps covariances only between the output weights. The full one keeps
        them between all parameters, and a step costs the square of their number.
    max_units : int or None, default=None
        The most units in one network. None allows 64, or 128 from 20,000 rows on and in a
        stream; but for the full filter no more than make 600 parameters.
    scale : {"standard", "range", "trimmed"} or None, default="standard"
        How numeric columns are scaled. None keeps their proportions.
    costs : dict or None, default=None
        Maps `(true, predicted)` to the cost of that mistake, which is 1 if it is not listed.
        `predict` then gives the class of least expected cost.
    categorical_features : "auto" or array-like, default="auto"
        The names, positions or mask of the columns to treat as categorical. "auto" goes by
        their types.
    random_state : int, numpy.random.Generator or None, default=0
        Seeds the order of the rows, and the choice of those that are held out.
    verbose : bool, default=False
        Whether to show progress.
    n_threads : int or None, default=None
        None uses all usable cores. The model does not depend on it.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, in the order of the columns of `predict_proba`.
    n_units_ : ndarray of shape (n_classes,)
        The number of units in each class's network.
    rules_ : FuzzyRuleSet
        A rule for each unit, and one for each bias.
    n_passes_ : int
        The passes over the training rows that the kept networks made.
    history_ : numpy.recarray
        At each checkpoint: the `rows` learnt so far, the validation `error` and `loss`, and
        `n_units`, `n_added`, `n_pruned` and `n_merged`.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_columns,)
        Their names, if the table had any.

    References
    ----------
    N. Jankowski and V. Kadirkamanathan, "Statistical control of RBF-like networks for
    classification", International Conference on Artificial Neural Networks, 1997.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from fastmine import IncNetClassifier
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = IncNetClassifier().fit(X[::2], y[::2])
    >>> model.predict(X.iloc[[1, 101, 171]]).tolist()
    [0, 1, 2]
    >>> model.score(X[1::2], y[1::2]) > 0.9
    True
    """

    saved_as = "incnet_classifier"
    _settings = settings.CLASSES

    def __init__(
        self,
        *,
        transfer: str = "gaussian",
        kalman: str = "fast",
        max_units: int | None = None,
        scale: str | None = "standard",
        costs: Any = None,
        categorical_features: Any = "auto",
        random_state: Any = 0,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        super().__init__(
            transfer=transfer,
            kalman=kalman,
            max_units=max_units,
            scale=scale,
            categorical_features=categorical_features,
            random_state=random_state,
            verbose=verbose,
            n_threads=n_threads,
        )
        self.costs = costs

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn one more batch of a stream.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            The batch's rows.
        y : array-like of shape (n_rows,)
            Their labels.
        classes : array-like or None, default=None
            All labels of the stream. The first call needs them, unless its rows have them all.
        sample_weight : array-like of shape (n_rows,) or None, default=None
            Weights, in one unit for the whole stream. A weight of 0 removes a row.

        Returns
        -------
        self
            The updated model.
        """
        return self._partial_fit(X, y, classes, sample_weight)

    def predict(self, X: Any) -> np.ndarray:
        """Predict the most probable class, or with `costs` the one of least expected cost.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            Rows with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (n_rows,)
            A label for each row.
        """
        decisions = self._map_batches(X, self._decisions)
        return self.classes_[decisions]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict the probability of each class.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            Rows with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The probabilities, in the order of `classes_`.
        """
        return self._map_batches(X, self._probabilities)

    @property
    def n_units_(self) -> np.ndarray:
        """The number of units in each class's network."""
        self._check_fitted()
        return self.learner_.networks.states["n_units"].copy()

    def _probabilities(self, inputs: CodedRows) -> np.ndarray:
        return np.ascontiguousarray(self.learner_.softmax.probabilities(self._outputs(inputs)).T)

    def _decisions(self, inputs: CodedRows) -> np.ndarray:
        if self.cost_matrix_ is None:
            return self._outputs(inputs).argmax(axis=0)
        return decide(self._probabilities(inputs), self.cost_matrix_)

    def _learn_target(self, y: Any, n_rows: int, classes: Any) -> np.ndarray:
        if not self.__sklearn_is_fitted__():
            if classes is None:
                return self._learn_labels(y, n_rows).codes
            self._learn_labels(classes, len(classes))
        elif classes is not None:
            given = encode_labels(classes, len(classes)).classes.tolist()
            if given != self.classes_.tolist():
                raise DataError(f"classes is {given}, but was {self.classes_.tolist()} at first")
        self.cost_matrix_ = cost_matrix(self.costs, self.classes_)
        return encode_known_labels(y, n_rows, self.classes_).codes

    def _start_networks(self, y: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, ...]:
        counts = np.bincount(y, weights, len(self.classes_))
        return y, np.arange(len(counts)), np.log((counts + 0.5) / (counts.sum() - counts + 0.5))

    def _rule_scales(self) -> list[tuple[Any, float, float]]:
        return [(label, self.learner_.softmax.slope, 0) for label in self.classes_.tolist()]


class IncNetRegressor(BaseIncNet, IntervalRegressor):
    """A self-sizing neural network for a numeric target, which also gives error bars.

    The network has one hidden layer of local units. An extended Kalman filter trains it, while
    statistical tests add, prune and merge its units.

    Parameters
    ----------
    transfer : {"gaussian", "bicentral"}, default="gaussian"
        The shape of a unit. A bicentral one also learns how flat its top is in each column.
    kalman : {"fast", "full"}, default="fast"
        The fast filter keeps covariances only between the output weights. The full one keeps
        them between all parameters, and a step costs the square of their number.
    max_units : int or None, default=None
        The most units in one network. None allows 64, or 128 from 20,000 rows on and in a
        stream; but for the full filter no more than make 600 parameters.
    scale : {"standard", "range", "trimmed"} or None, default="standard"
        How numeric columns are scaled. None keeps their proportions.
    categorical_features : "auto" or array-like, default="auto"
        The names, positions or mask of the columns to treat as categorical. "auto" goes by
        their types.
    random_state : int, numpy.random.Generator or None, default=0
        Seeds the order of the rows, and the choice of those that are held out.
    verbose : bool, default=False
        Whether to show progress.
    n_threads : int or None, default=None
        None uses all usable cores. The model does not depend on it.

    Attributes
    ----------
    n_units_ : int
        The number of units in the network.
    rules_ : FuzzyRuleSet
        A rule for each unit, and one for each bias.
    n_passes_ : int
        The passes over the training rows that the kept networks made.
    history_ : numpy.recarray
        At each checkpoint: the `rows` learnt so far, the validation `error` and `loss`, and
        `n_units`, `n_added`, `n_pruned` and `n_merged`.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_columns,)
        Their names, if the table had any.

    References
    ----------
    N. Jankowski and V. Kadirkamanathan, "Statistical control of RBF-like networks for
    classification", International Conference on Artificial Neural Networks, 1997.

    Examples
    --------
    >>> import numpy as np
    >>> from fastmine import IncNetRegressor
    >>> X = np.linspace(0, 6, 500)[:, None]
    >>> model = IncNetRegressor().fit(X, np.sin(X[:, 0]))
    >>> model.predict([[1.6], [4.7]]).round(1).tolist()
    [1.0, -1.0]
    >>> _, (inside, outside) = model.predict([[3.0], [30.0]], return_std=True)
    >>> bool(outside > 5 * inside)
    True
    """

    saved_as = "incnet_regressor"
    _settings = settings.NUMBERS

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn one more batch of a stream.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            The batch's rows.
        y : array-like of shape (n_rows,)
            Their targets.
        sample_weight : array-like of shape (n_rows,) or None, default=None
            Weights, in one unit for the whole stream. A weight of 0 removes a row.

        Returns
        -------
        self
            The updated model.
        """
        return self._partial_fit(X, y, None, sample_weight)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predict the target, and on request its uncertainty.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            Rows with the columns that the model was fitted on.
        return_std : bool, default=False
            Whether to return standard deviations too.

        Returns
        -------
        values : ndarray of shape (n_rows,)
            The predictions.
        deviations : ndarray of shape (n_rows,)
            The standard deviation of a new target about each. Only with `return_std`.
        """
        if not return_std:
            return self._unscaled(self._map_batches(X, lambda rows: self._outputs(rows)[0]))
        both = self._map_batches(
            X, lambda rows: self.learner_.values_and_deviations(rows, self.n_threads)
        )
        values, deviations = both.T * self.target_unit_
        return values + self.target_mean_, deviations

    @property
    def n_units_(self) -> int:
        """The number of units in the network."""
        self._check_fitted()
        return self.learner_.networks.states["n_units"].item()

    @property
    def history_(self) -> np.recarray:
        """The course of training, with its mean squared errors in the target's own units."""
        history = super().history_
        with np.errstate(over="ignore"):
            history.error = history.error * self.target_unit_ * self.target_unit_
        return history

    def _learn_target(self, y: Any, n_rows: int, classes: Any) -> np.ndarray:
        return encode_targets(y, n_rows)

    def _start_networks(self, y: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, ...]:
        own = scaling.learn_scaling(y[:, None], "standard", 1)
        self.target_mean_, self.target_unit_ = own.mean.item(), own.deviation.item()
        self.target_monitor_ = ScaleMonitor()
        return np.zeros(len(y), dtype=np.int32), np.array([-1]), np.zeros(1)

    def _targets(self, y: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return (y / 2 - self.target_mean_ / 2) / (self.target_unit_ or 1) * 2

    def _unscaled(self, outputs: np.ndarray) -> np.ndarray:
        return outputs * self.target_unit_ + self.target_mean_

    def _note_validation(
        self, table: Encoded, y: np.ndarray, weights: np.ndarray | None, outputs: Answers
    ) -> None:
        self._learn_errors(
            table, y, weights, outputs._replace(predictions=self._unscaled(outputs.predictions))
        )

    def _note_batch(
        self, table: Encoded, y: np.ndarray, weights: np.ndarray | None, inputs: CodedRows
    ) -> None:
        if self.errors_:
            rows = np.arange(0, len(y), -(-len(y) // MAX_VALIDATED))
            answers = Answers(rows, self._unscaled(self._outputs(inputs.take(rows))[0]))
            self.errors_ = self.errors_.updated(table, y, weights, answers)

    def _uncalibrated_intervals(self, X: Any, level: float) -> np.ndarray:
        """Files of format 1 have no errors, so theirs are normal with the filter's deviations."""
        values, deviations = self.predict(X, return_std=True)
        return values[:, None] + deviations[:, None] * ndtri((1 - level) / 2) * [1, -1]

    def _outgrows_scale(self, y: np.ndarray) -> bool:
        old = np.array([self.target_unit_ and 1 / self.target_unit_])
        self.target_monitor_, new = self.target_monitor_.rescaled(
            y[:, None], self.target_mean_, old
        )
        return new.item() != old.item()

    def _rule_scales(self) -> list[tuple[Any, float, float]]:
        return [(None, self.target_unit_, self.target_mean_)]
