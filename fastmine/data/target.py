"""The target of a supervised task, whose two kinds are classes and numbers.

Studies, reports and commands ask a `Target` for whatever depends on its kind. `labels.py` makes
one from what the user gives.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from fastmine.data.columns import MISSING, Column, Factor, as_factor, as_numbers
from fastmine.data.metrics import auc, log_loss, mean
from fastmine.data.tables import as_column
from fastmine.data.values import typed_target
from fastmine.errors import DataError

MAX_NUMBERED_CLASSES = 20
_RARE_SHARE = 20  # a class gets at least 1/20 of a sample, or an equal share if there are more


@dataclass(frozen=True, eq=False)
class Target(ABC):
    """A checked target with a value in every row. Every `fit` takes one as `y`, at no cost.

    Predictions that are passed to its methods are encoded like `values`.
    """

    task: ClassVar[str]
    default_scoring: ClassVar[str]  # scikit-learn's name for what `score` computes
    constant_model: ClassVar[str]  # the registry's name for the model that predicts `constant`
    constant_name: ClassVar[str]  # what that constant is called in a sentence
    constant_title: ClassVar[str]  # and in a table of scores

    classes: np.ndarray | None  # sorted, as the user gave them
    values: np.ndarray  # by row: the index of its class, or its number
    name: str | None = field(default=None, kw_only=True)  # for the legend of a figure

    def __len__(self) -> int:
        return len(self.values)

    @property
    def given(self) -> np.ndarray:
        """The labels or numbers as the user gave them."""
        return self.decode(self.values)

    @property
    def class_sizes(self) -> dict[Any, int]:
        """The number of rows of each class. Numbers have no classes, so it is empty for them."""
        labels = [] if self.classes is None else self.classes.tolist()
        sizes = np.bincount(self.strata, minlength=len(labels)).tolist()
        return dict(zip(labels, sizes, strict=False))

    def take(self, rows: np.ndarray) -> Self:
        """Some rows. All classes stay, so that the columns of probabilities stay aligned."""
        return replace(self, values=self.values[rows])

    def sampling_rates(self, n_rows: int) -> np.ndarray:
        """Each row's chance to be in a sample of about `n_rows`, raised for a rare stratum."""
        sizes = np.bincount(strata := self.strata)
        least = n_rows / max(len(sizes), _RARE_SHARE)
        return np.maximum(n_rows / len(self), least / np.maximum(sizes, 1))[strata]

    @property
    @abstractmethod
    def strata(self) -> np.ndarray:
        """A code for each row. Folds and samples keep the share of each code."""

    @abstractmethod
    def decode(self, predicted: np.ndarray) -> np.ndarray:
        """Encoded predictions as the user's labels or numbers."""

    @abstractmethod
    def as_column(self) -> Column:
        """The target as a column of a table, to be described or plotted."""

    @abstractmethod
    def constant(self, weights: np.ndarray | None) -> Any:
        """The one prediction that scores best on these rows."""

    @abstractmethod
    def errors(self, predicted: np.ndarray) -> np.ndarray:
        """By row: whether the class is wrong, or by how much the number is."""

    @abstractmethod
    def score(self, predicted: Any, weights: np.ndarray | None) -> float:
        """The default score of one prediction for each row, or of one for all."""

    @abstractmethod
    def metrics(
        self, predicted: np.ndarray, probabilities: np.ndarray | None, weights: np.ndarray | None
    ) -> dict[str, Any]:
        """The further measures that apply to this kind, by their names in an `Evaluation`."""


@dataclass(frozen=True, eq=False)
class Labels(Target):
    """A target of classes."""

    task, default_scoring, constant_model = "classification", "accuracy", "majority"
    constant_name, constant_title = "the commonest class", "Commonest class"

    classes: np.ndarray

    @property
    def codes(self) -> np.ndarray:
        """By row: an index into `classes`."""
        return self.values

    @property
    def strata(self) -> np.ndarray:
        return self.values

    def decode(self, predicted: np.ndarray) -> np.ndarray:
        return self.classes[predicted]

    def as_column(self) -> Column:
        return Factor(self.values, self.classes.tolist())

    def constant(self, weights: np.ndarray | None) -> int:
        return int(np.bincount(self.values, weights).argmax())

    def errors(self, predicted: np.ndarray) -> np.ndarray:
        return predicted != self.values

    def score(self, predicted: Any, weights: np.ndarray | None) -> float:
        return mean(predicted == self.values, weights)

    def metrics(
        self, predicted: np.ndarray, probabilities: np.ndarray | None, weights: np.ndarray | None
    ) -> dict[str, Any]:
        k, truth = len(self.classes), self.values.astype(np.intp)
        found: dict[str, Any] = {
            "confusion": np.bincount(truth * k + predicted, weights, k * k).reshape(k, k)
        }
        if probabilities is not None:
            found["log_loss"] = log_loss(probabilities, truth, weights)
            found["auc"] = auc(probabilities, truth, weights)
        return found


@dataclass(frozen=True, eq=False)
class Amounts(Target):
    """A target of finite numbers, as float64."""

    task, default_scoring, constant_model = "regression", "neg_mean_squared_error", "mean"
    constant_name, constant_title = "the mean", "Always the mean"

    classes: None = field(default=None, init=False)

    @property
    def strata(self) -> np.ndarray:
        return np.zeros(len(self), dtype=np.int32)

    def decode(self, predicted: np.ndarray) -> np.ndarray:
        return predicted

    def as_column(self) -> Column:
        return self.values

    def constant(self, weights: np.ndarray | None) -> float:
        return mean(self.values, weights)

    def errors(self, predicted: np.ndarray) -> np.ndarray:
        return abs(predicted - self.values)

    def score(self, predicted: Any, weights: np.ndarray | None) -> float:
        return -mean((predicted - self.values) ** 2, weights)

    def metrics(
        self, predicted: np.ndarray, probabilities: np.ndarray | None, weights: np.ndarray | None
    ) -> dict[str, Any]:
        squared_error = -self.score(predicted, weights)
        variance = -self.score(self.constant(weights), weights)
        return {
            "rmse": squared_error**0.5,
            "mae": mean(self.errors(predicted), weights),
            "r2": 1 - squared_error / variance if variance else None,
        }


KINDS: dict[str, type[Target]] = {Labels.task: Labels, Amounts.task: Amounts}
_TASKS = (None, *KINDS)


def means_classes(column: Column, task: str | None) -> bool:
    """Whether a column holds classes. Without a `task`, text and a few whole numbers do."""
    if task not in _TASKS:
        raise ValueError(f"task must be one of {', '.join(map(repr, _TASKS))}; got {task!r}")
    if task is not None:
        return task == "classification"
    if isinstance(column, Factor) or column.dtype.kind not in "iuf":
        return True
    limit = max(MAX_NUMBERED_CLASSES, min(len(column) / 100, 50))
    for part in (column[:1000], column):  # the first rows of a measurement spare hashing the rest
        levels = as_factor(part).levels
        if len(levels) > limit or any(level % 1 != 0 for level in levels):
            return False
    return True


def as_target(
    y: Any, n_rows: int, task: str | None = None, missing: Collection[str] | None = None
) -> Column:
    """A target that may have missing values, as a sorted factor or as float64.

    Without a `task`, the values decide which. Unless `missing` is None, they are read as typed.
    """
    column = y.as_column() if isinstance(y, Target) else as_column(y)
    if (n := len(column.codes if isinstance(column, Factor) else column)) != n_rows:
        raise DataError(f"y has {n} values for {n_rows} rows")
    if missing is not None:
        column = read_as_typed(column, name_of(y), task, missing)
    if means_classes(column, task):
        return column if isinstance(y, Labels) else as_factor(column).in_order()
    return as_numbers(column, name_of(y)).astype(np.float64, copy=False)


def read_as_typed(column: Column, name: str, task: str | None, missing: Collection[str]) -> Column:
    """`typed_target`, except that classes written as text, such as "1.5" or "10%", stay text."""
    typed = typed_target(column, name, missing)
    if task != Labels.task or isinstance(typed, Factor) or not isinstance(column, Factor):
        return typed
    if not all(isinstance(level, str) for level in column.levels):
        return typed
    return Factor(np.where(np.isnan(typed), MISSING, column.codes), column.levels)


def name_of(y: Any) -> str:
    name = getattr(y, "name", None)
    return name if isinstance(name, str) and name else "target"


def rows_by_class(classes: Factor) -> list[np.ndarray]:
    """Each class's rows in their order. Rows without a label are in none."""
    narrow = classes.codes.astype(np.min_scalar_type(-len(classes.levels) - 1))  # for radix sort
    ends = np.bincount(classes.codes + 1, minlength=len(classes.levels) + 1).cumsum()
    return np.split(np.argsort(narrow, kind="stable"), ends[:-1])[1:]
