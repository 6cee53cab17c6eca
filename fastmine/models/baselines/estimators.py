"""What a model has to beat: a constant, or a linear model of scikit-learn's behind the schema."""

import warnings
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning

from fastmine._core.threads import serial_blas
from fastmine.data.labels import encode_targets
from fastmine.data.preprocessing.coder import Coder
from fastmine.data.preprocessing.target_encoding import TargetEncoding
from fastmine.data.schema import Encoded
from fastmine.models.base import (
    Classifier,
    Contributions,
    Estimator,
    Regressor,
    decide,
    documented_fit,
)
from fastmine.models.baselines import codec
from fastmine.models.baselines.coefficients import Coefficients
from fastmine.models.baselines.contributions import of_weights
from fastmine.models.common.parameters import check_choice
from fastmine.models.common.sklearn_adapter import as_matrix


class _Baseline(Estimator):
    """Keeps only `weights_`, by column of the matrix and output, and `intercepts_`."""

    write_fields, read_fields = codec.write, codec.read

    kind: str
    weights_: np.ndarray
    intercepts_: np.ndarray

    @property
    def coefficients_(self) -> Any:
        """By column and level, the coefficients in the columns' own units."""
        return self._coefficients().frame(getattr(self, "classes_", None))

    @property
    def intercept_(self) -> Any:
        """What `coefficients_` are added to, which is the output for an average row."""
        intercepts = self._coefficients().intercepts
        return intercepts if len(intercepts) > 1 else intercepts.item()

    def summary(self, *, all_rules: bool = False, quick: bool = False) -> str:
        own = self._coefficients()
        return own.text(getattr(self, "classes_", None), all_rules) if len(self.weights_) else ""

    def size(self) -> tuple[int, str]:
        return self.weights_.size + self.intercepts_.size, "weights"

    def prediction_work(self) -> float:
        return 100 + (6 + len(self.intercepts_)) * len(self.weights_)

    def has_exact_contributions(self) -> bool:
        return True

    def exact_contributions(self, table: Encoded, output: int) -> Contributions:
        weights, intercept = self.weights_[:, output], self.intercepts_[output]
        if len(self.intercepts_) == 2:
            weights = weights - self.weights_[:, 1 - output]
            intercept = intercept - self.intercepts_[1 - output]
        values, base = np.zeros((len(table), self.n_features_in_)), 0.0
        if len(weights):
            values, base = of_weights(weights, self.encoding_, self.coder_, table)
        return self._contributions(values, intercept + base, "logit")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "intercepts_")

    def _coefficients(self) -> Coefficients:
        """Two classes have one output, which is the log-odds of the second."""
        self._check_fitted()
        weights, intercepts = self.weights_, self.intercepts_
        if len(intercepts) == 2:
            weights, intercepts = np.diff(weights), np.diff(intercepts)
        if not len(weights):
            return Coefficients(self.schema_, intercepts, [], [])
        return Coefficients.of(self.encoding_, self.coder_, weights, intercepts)

    def _learn_table(self, X: Any) -> Encoded:
        check_choice("kind", self.kind, ("linear", "constant"))
        return super()._learn_table(X)

    def _learn_matrix(
        self, table: Encoded, y: np.ndarray, n_classes: int | None, weights: np.ndarray | None
    ) -> np.ndarray:
        self.encoding_, table = TargetEncoding.learn(table, y, n_classes, weights)
        self.coder_ = Coder.learn(table, "standard", self.n_threads, scores=self.encoding_.is_score)
        return self._matrix(table)

    def _matrix(self, table: Encoded) -> np.ndarray:
        return as_matrix(table, self.coder_, scaled=True).astype(np.float64)

    def _sql_outputs(self, program: Any) -> list[str]:
        from fastmine.models.baselines import sql  # which imports Arrow

        return sql.outputs(self._coefficients(), program)

    def _outputs(self, X: Any) -> np.ndarray:
        table = self._encode(X)
        if not len(self.weights_):
            return np.tile(self.intercepts_, (len(table), 1))
        # Not through BLAS, whose rounding depends on the number of rows.
        parts = [
            np.einsum("rj,jo->ro", self._matrix(self.encoding_.transform(part)), self.weights_)
            for part in table.batches(len(self.weights_))
        ]
        return np.concatenate(parts) + self.intercepts_


class Baseline(_Baseline, Classifier):
    """A simple classifier for others to beat: logistic regression, or the classes' shares.

    The linear model is scikit-learn's, on standardised numbers and a column for each level.

    Parameters
    ----------
    kind : {"linear", "constant"}, default="linear"
        "constant" ignores the columns.
    costs : dict, default=None
        The cost of each mistake, as `{(true, predicted): cost}`. One that is not listed costs 1.
    categorical_features : "auto" or array-like of str, int or bool, default="auto"
        Further columns to treat as categorical, by name, position or mask.
    n_threads : int, default=None
        The most threads to use. By default that is all cores.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    coefficients_ : DataFrame
        By column and level, the strongest first. A level adds its `coefficient`. A number, whose
        level is "", adds `coefficient * (x - centre)` in its own unit, which for dates is a day.
        `strength` is the root mean square of what is so added to the training rows.
        Of two classes it is added to the log-odds of the second. More have a row each.
    intercept_ : float or ndarray of shape (n_classes,)
        What the coefficients are added to.
    weights_ : ndarray of shape (n_encoded_columns, n_classes)
        The coefficients of the standardised matrix. The constant has none.
    intercepts_ : ndarray of shape (n_classes,)
        The intercepts that go with those.

    Examples
    --------
    >>> from fastmine import Baseline
    >>> X, y = [[0], [1], [2], [9]], ["low", "low", "low", "high"]
    >>> Baseline("constant").fit(X, y).predict_proba([[5]]).round(2).tolist()
    [[0.25, 0.75]]
    >>> Baseline().fit(X, y).predict([[0], [20]]).tolist()
    ['low', 'high']
    """

    saved_as = "baseline_classifier"

    def __init__(
        self,
        kind: str = "linear",
        *,
        costs: Any = None,
        categorical_features: Any = "auto",
        n_threads: int | None = None,
    ) -> None:
        self.kind = kind
        self.costs = costs
        self.categorical_features = categorical_features
        self.n_threads = n_threads

    @documented_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn the weights and intercepts."""
        table, y, weights, *_ = self._learn_rows(X, y, sample_weight, groups)
        labels = self._learn_labels(y, len(table)).codes
        counts = np.bincount(labels, weights, len(self.classes_))
        self.weights_, intercepts = np.zeros((0, len(counts))), np.log(counts + 1e-300)
        if self.kind == "linear" and len(present := np.flatnonzero(counts)) > 1:
            from sklearn.linear_model import LogisticRegression  # slow to import

            matrix = self._learn_matrix(table, labels, len(counts), weights)
            with (
                serial_blas(),
                warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
            ):
                linear = LogisticRegression(max_iter=200).fit(matrix, labels, weights)
            # Of two classes, the first has no weights.
            self.weights_, intercepts[present] = np.zeros((linear.coef_.shape[1], len(counts))), 0
            own = present[-len(linear.coef_) :]
            self.weights_[:, own], intercepts[own] = linear.coef_.T, linear.intercept_
        self.intercepts_ = intercepts
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict the most probable class, or with `costs` the one of least expected cost.

        Parameters
        ----------
        X : table
            Rows with the columns of the training table.

        Returns
        -------
        ndarray of shape (n_rows,)
            The labels.
        """
        decisions = decide(self.predict_proba(X), self.cost_matrix_)
        return self.classes_[decisions]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Estimate the probability of each class.

        Parameters
        ----------
        X : table
            Rows with the columns of the training table.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of `classes_`.
        """
        return softmax(self._outputs(X), axis=1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = self.kind == "constant"
        return tags


class BaselineRegressor(_Baseline, Regressor):
    """A simple regressor for others to beat: ridge regression, or the mean.

    The linear model is scikit-learn's, on standardised numbers and a column for each level.

    Parameters
    ----------
    kind : {"linear", "constant"}, default="linear"
        "constant" ignores the columns.
    categorical_features : "auto" or array-like of str, int or bool, default="auto"
        Further columns to treat as categorical, by name, position or mask.
    n_threads : int, default=None
        The most threads to use. By default that is all cores.

    Attributes
    ----------
    coefficients_ : DataFrame
        By column and level, the strongest first. A level adds its `coefficient`. A number, whose
        level is "", adds `coefficient * (x - centre)` in its own unit, which for dates is a day.
        `strength` is the root mean square of what is so added to the training rows.
    intercept_ : float
        What the coefficients are added to.
    weights_ : ndarray of shape (n_encoded_columns, 1)
        The coefficients of the standardised matrix. The constant has none.
    intercepts_ : ndarray of shape (1,)
        The intercept that goes with those.

    Examples
    --------
    >>> from fastmine import BaselineRegressor
    >>> BaselineRegressor("constant").fit([[0], [1], [2]], [1.0, 2.0, 6.0]).predict([[5]]).tolist()
    [3.0]
    >>> X = [[metres] for metres in range(1000)]
    >>> model = BaselineRegressor().fit(X, [50 + 3 * metres for [metres] in X])
    >>> model.coefficients_.coefficient["x0"].round(1).tolist()
    [3.0]
    """

    saved_as = "baseline_regressor"

    def __init__(
        self,
        kind: str = "linear",
        *,
        categorical_features: Any = "auto",
        n_threads: int | None = None,
    ) -> None:
        self.kind = kind
        self.categorical_features = categorical_features
        self.n_threads = n_threads

    @documented_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn the weights and intercepts."""
        table, y, weights, *_ = self._learn_rows(X, y, sample_weight, groups)
        targets = encode_targets(y, len(table))
        self.weights_, intercept = np.zeros((0, 1)), np.average(targets, weights=weights)
        if self.kind == "linear":
            from sklearn.linear_model import Ridge

            matrix = self._learn_matrix(table, targets, None, weights)
            with serial_blas():
                linear = Ridge().fit(matrix, targets, weights)
            self.weights_, intercept = linear.coef_[:, None], linear.intercept_
        self.intercepts_ = np.array([intercept])
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict a number for each row.

        Parameters
        ----------
        X : table
            Rows with the columns of the training table.

        Returns
        -------
        ndarray of shape (n_rows,)
            The predictions.
        """
        return self._outputs(X)[:, 0]
