"""Training against test error over a model's complexity, which shows overfitting."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from fastmine.evaluation.comparison import compare
from fastmine.evaluation.display import as_frame, frame_text
from fastmine.evaluation.result import Evaluation
from fastmine.models.base import Estimator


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
        owner = type(model) if isinstance(model, Estimator) else Estimator
        fixed, parameter, usual = owner.complexity_grid(model, len(y))
        model, values = clone(model).set_params(**fixed), usual if values is None else values
    if values is None or not len(values := list(values)):
        raise ValueError(f"give the values of {parameter} to try")
    models = {f"{i}": clone(model).set_params(**{parameter: v}) for i, v in enumerate(values)}
    comparison = compare(models, X, y, baselines=False, **options)
    return ComplexityCurve(parameter, values, list(comparison.evaluations.values()))
