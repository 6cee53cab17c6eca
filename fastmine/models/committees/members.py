"""Fitting a committee's members, whatever their library, and getting their predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor

from fastmine.data.folds import Fold, Grouping
from fastmine.data.schema import Encoded
from fastmine.data.tables import take_rows
from fastmine.data.target import Amounts, Labels, Target
from fastmine.models.base import Estimator
from fastmine.models.baselines import Baseline
from fastmine.models.committees.sampling import Sampling
from fastmine.models.common.resampling import weights_of
from fastmine.models.common.sklearn_adapter import (
    Prepared,
    answers,
    fit_model,
    is_frozen,
    needs_own_table,
    probabilities_of,
    takes_encoded,
)
from fastmine.parallel import Workers


class Rows(NamedTuple):
    """A table in its encoded form, and also as the user gave it if a member needs that."""

    table: Encoded
    given: Any

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(
            self.table.take(rows), None if self.given is None else take_rows(self.given, rows)
        )

    def of(self, member: Any) -> Any:
        return self.given if self.given is not None and needs_own_table(member) else self.table


class MemberTask(NamedTuple):
    model: Any
    seed: int | None = None  # of a bootstrap sample
    label: int | None = None  # the class to tell from the rest
    fold: Fold | None = None  # if set, the result is not the model but its output for the test rows


def check_member(model: Any, name: str, refits: bool = True, task: str = Labels.task) -> None:
    if refits and is_frozen(model):
        raise ValueError(f"{name} is fitted again and again, so it cannot be a FrozenEstimator")
    kind, is_kind = (
        ("regressor", is_regressor) if task == Amounts.task else ("classifier", is_classifier)
    )
    if not hasattr(model, "get_params") or not is_kind(model):
        raise ValueError(f"{name} must be a scikit-learn {kind}; got {model!r}")


def fit_members(
    tasks: Sequence[MemberTask],
    rows: Rows,
    target: Target,
    n_jobs: int | None,
    verbose: bool,
    *,
    weights: np.ndarray | None = None,
    sampling: Sampling | None = None,
) -> list[Any]:
    """Each member learns from all rows with their `weights`, or from a draw of the `sampling`."""
    ours = all(takes_encoded(task.model) for task in tasks)
    n_cells = rows.table.values.size if ours else None
    with Workers(_Fitter(rows, target, weights, sampling), n_jobs, n_cells, verbose) as workers:
        return workers.run(tasks, "Weighing members" if tasks[0].fold else "Fitting members")


@dataclass(frozen=True)
class _Fitter:
    rows: Rows
    target: Target
    weights: np.ndarray | None
    sampling: Sampling | None

    def __call__(self, task: MemberTask) -> Any:
        if task.fold is None:
            return self._fit(task)
        train, test = task.fold
        own = _Fitter(
            self.rows.take(train), self.target.take(train), weights_of(self.weights, train), None
        )
        return member_output(own._fit(task), self.rows.take(test), self.target.classes)

    def _fit(self, task: MemberTask) -> Any:
        rows, target, model = self.rows, self.target, clone(task.model)
        if self.sampling and task.seed is not None:
            sample = self.sampling.draw(task.seed)[0]
            rows, target = rows.take(sample), target.take(sample)
            seeds = [name for name in model.get_params() if name.endswith("random_state")]
            model.set_params(**dict.fromkeys(seeds, task.seed))
        if task.label is not None:
            target = Labels(np.array([False, True]), (target.values == task.label).astype(np.int32))
        is_one_class = target.classes is not None and not np.ptp(target.values)
        if is_one_class and not isinstance(model, Estimator) and not is_frozen(model):
            # Many of other libraries' models refuse a single class.
            model = Baseline("constant")
        X = rows.of(model)
        if isinstance(X, Encoded) and not isinstance(model, Estimator):
            model = Prepared(model)
        groups, times = rows.table.groups, rows.table.times
        is_carried = isinstance(X, Encoded) or (groups is None and times is None)
        return fit_model(
            model, X, target, self.weights, None if is_carried else Grouping(groups, times)
        )


def member_answers(member: Any, rows: Rows, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return its decisions and probabilities. A member that has none is certain of each."""
    decisions, probabilities = answers(member, rows.of(member), classes)
    if probabilities is None:
        probabilities = (decisions[:, None] == np.arange(len(classes))).astype(np.float64)
    return decisions, probabilities


def member_probabilities(member: Any, rows: Rows, classes: np.ndarray) -> np.ndarray:
    """Return the probabilities alone, which is half the work for another library's model."""
    probabilities = probabilities_of(member, rows.of(member), classes)
    return member_answers(member, rows, classes)[1] if probabilities is None else probabilities


def member_output(member: Any, rows: Rows, classes: np.ndarray | None) -> np.ndarray:
    """Return what a committee pools: the probabilities of classes, or else the numbers."""
    if classes is None:
        return np.asarray(answers(member, rows.of(member), None)[0], dtype=np.float64)
    return member_probabilities(member, rows, classes)
