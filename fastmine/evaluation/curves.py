"""Training against test error over a model's complexity, which shows overfitting."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from fastmine.evaluation.comparison import compare
from fastmine.evaluation.display import as_frame, frame_text
from fastmine.evaluation.result import Evaluation
from fastmine.models.committees import BootstrapCommittee
from fastmine.models.fsm import FSMClassifier
from fastmine.models.incnet import IncNetClassifier, IncNetRegressor
from fastmine.models.neighbors import WeightedKNNClassifier, WeightedKNNRegressor
from fastmine.models.tree import SSVTreeClassifier


@dataclass(frozen=True, eq=False, repr=False)
class ComplexityCurve:
    parameter: str
    values: list[Any]
    evaluations: list[Evaluation]

    @property
    def train_error(self) -> np.ndarray:
        return np.array([each.as_error(each.train_score) for each in self.evaluations])

    @property
    def test_error(self) -> np.ndarray:
        return np.array([each.as_error(each.score) for each in self.evaluations])

    @property
    def table(self) -> Any:
        """A pandas frame with a row for each value."""
        sizes = [each.size[0] if each.size else np.nan for each in self.evaluations]
        errors = {"train_error": self.train_error, "test_error": self.test_error}
        return as_frame({self.parameter: self.values, "size": sizes, **errors})

    def __str__(self) -> str:
        return frame_text(self.table, index=False)

    __repr__ = __str__


def complexity_curve(
    model: Any, X: Any, y: Any, parameter: str | None = None, values: Any = None, **options: Any
) -> ComplexityCurve:
    """Evaluate the model for each value of a parameter, on the same folds.

    For fastmine's models the default runs from simple to complex. `options`, such as `cv`,
    `groups`, `time` and `sample_weight`, go to `compare`.
    """
    if parameter is None:
        model, parameter, usual = _usual_scale(clone(model), len(y))
        values = usual if values is None else values
    if values is None or not len(values := list(values)):
        raise ValueError(f"give the values of {parameter} to try")
    models = {f"{i}": clone(model).set_params(**{parameter: v}) for i, v in enumerate(values)}
    comparison = compare(models, X, y, baselines=False, **options)
    return ComplexityCurve(parameter, values, list(comparison.evaluations.values()))


def _usual_scale(model: Any, n_rows: int) -> tuple[Any, str, Sequence[Any]]:
    def steps(last: float) -> list[int]:
        return np.unique(np.geomspace(1, max(last, 2), 10).round().astype(int)).tolist()

    if isinstance(model, SSVTreeClassifier):
        return model.set_params(pruning=None), "max_leaf_nodes", steps(n_rows / 4)
    if isinstance(model, WeightedKNNClassifier | WeightedKNNRegressor):
        return model, "n_neighbors", steps(min(n_rows // 3, 100))[::-1]
    if isinstance(model, IncNetClassifier | IncNetRegressor):
        return model, "max_units", steps(64)
    if isinstance(model, FSMClassifier):
        return model, "target_accuracy", [0.5, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 1.0]
    if isinstance(model, BootstrapCommittee):
        return model, "n_estimators", steps(model.n_estimators)
    raise ValueError(
        f"give the parameter that sets the complexity of {type(model).__name__}, and its values"
    )
