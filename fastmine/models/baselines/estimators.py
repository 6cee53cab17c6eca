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
from fastmine.models.base import Classifier, Estimator, Regressor, decide, documented_fit
from fastmine.models.baselines import codec
from fastmine.models.common.parameters import check_choice
from fastmine.models.common.sklearn_adapter import as_matrix


class _Baseline(Estimator):
    """Keeps only `weights_`, by column of the matrix and output, and `intercepts_`."""

    write_fields, read_fields = codec.write, codec.read

    kind: str
    weights_: np.ndarray
    intercepts_: np.ndarray

    def size(self) -> tuple[int, str]:
        return self.weights_.size + self.intercepts_.size, "weights"

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "intercepts_")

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
    """Logistic regression, or with `kind="constant"` the classes' shares."""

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
        decisions = decide(self.predict_proba(X), self.cost_matrix_)
        return self.classes_[decisions]

    def predict_proba(self, X: Any) -> np.ndarray:
        return softmax(self._outputs(X), axis=1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = self.kind == "constant"
        return tags


class BaselineRegressor(_Baseline, Regressor):
    """Ridge regression, or with `kind="constant"` the mean."""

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
        return self._outputs(X)[:, 0]
