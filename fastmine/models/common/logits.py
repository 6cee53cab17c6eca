"""The predictions of classifiers whose outputs are logits."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from fastmine.models.base import Classifier, decide

_BOTH_SIGNS = np.array([-1.0, 1.0])


class LogitClassifier(Classifier):
    """Has an output for each class, or for two classes only the log-odds of the second."""

    _outputs: Callable[[Any], np.ndarray]  # for a table, by output and row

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
        decisions = decide(self.predict_proba(X), self.cost_matrix_)
        return self.classes_[decisions]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Estimate the probability of each class.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
            Rows with the columns that `fit` saw.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The probabilities, in the order of `classes_`.
        """
        outputs = self._outputs(X)
        if len(self.classes_) == 2:
            return expit(outputs.T * _BOTH_SIGNS)
        return softmax(np.ascontiguousarray(outputs.T), axis=1)

    def _n_outputs(self) -> int:
        return 1 if len(self.classes_) == 2 else len(self.classes_)
