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
    """An evaluation for each value of one parameter."""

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
    """Evaluate a model for each value of a parameter, on the same folds, to show overfitting.

    Parameters
    ----------
    model : estimator
        Any classifier or regressor that follows scikit-learn's conventions.
    X : table
        A data frame, an array, or whatever else the model takes.
    y : array-like of shape (n_rows,)
        A label or a number for each row.
    parameter : str, default=None
        The parameter to vary. fastmine's models know which one sets their complexity.
    values : iterable, default=None
        Its values. Without a `parameter`, they run from a simple to a complex model by default.
    **options
        Passed to `compare`, such as `cv`, `groups`, `time` and `sample_weight`.

    Returns
    -------
    ComplexityCurve
        It has the `parameter`, its `values`, and for each of them the `train_error`, the
        `test_error` and one of the `evaluations`. `table` is all that as a pandas frame.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import fastmine as fm
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> curve = fm.complexity_curve(fm.SSVTreeClassifier(), X, y, "max_depth", [1, 3], cv=5)
    >>> curve.test_error.round(1).tolist()
    [0.3, 0.1]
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
