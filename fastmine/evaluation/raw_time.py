"""Decides whether the models of a series may learn from its raw time.

Usually they must not: no later row has a past date, so rules about such dates only fit noise. But
a trend, or a change that has lasted, can be learnt from nothing else. A linear model looks for the
first and a tree for the second, each on forward folds of a sample, with the time and without it.
"""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastmine.data.association import relative_ranks
from fastmine.data.folds import as_generator, forward_folds
from fastmine.data.schema import Encoded
from fastmine.data.target import Labels, Target
from fastmine.errors import DataWarning
from fastmine.evaluation.time_order import TimeOrder
from fastmine.models.baselines import Baseline, BaselineRegressor
from fastmine.models.common.sklearn_adapter import fit_model
from fastmine.models.tree import SSVTreeClassifier

_MIN_ROWS = 30
_SAMPLE_ROWS, _SAMPLE_CELLS = (300, 3000), 100_000
_MAX_CLASSES = 10  # the commonest; all others are one class
# Where the tested rows begin, as shares of all. They go on to the end, so a gain has to last.
_TREND_STARTS, _CHANGE_STARTS = (0.5, 0.75), (0.6, 0.75, 0.9)
_N_RUNS = 8  # neighbouring rows are alike, so each run of tested rows is one observation
_STANDARD_ERRORS = 2.5
_TREND_GAIN, _CHANGE_GAIN = 0.1, 0.3  # the least, as shares of the loss
_GRID = (30, 100)  # the rows, and the times for each, at which a tree is asked
_TREND_RETURNS, _CHANGE_RETURNS = 1.5, 0.5  # the most, as `count_changes` gives them


def raw_time_helps(
    table: Encoded, time: TimeOrder, target: Target, weights: np.ndarray | None
) -> bool:
    """Whether the raw values of `time.columns` clearly improve predictions for later rows."""
    rows = as_generator(0).permutation(np.flatnonzero(~np.isnan(time.values)))
    rows = rows[: np.clip(_SAMPLE_CELLS // len(table.schema), *_SAMPLE_ROWS)]
    if not time.columns or len(rows) < _MIN_ROWS:
        return False
    rows = rows[np.argsort(time.values[rows], kind="stable")]
    shown = replace(table.take(rows), groups=None, times=time.values[rows])
    hidden = time._replace(values=time.values[rows]).applied_to(shown)
    y, weights = target.take(rows), None if weights is None else weights[rows]
    by_class, tree = _Series(shown, hidden, _few_classes(y), weights), SSVTreeClassifier()
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        if y.classes is None and replace(by_class, y=y).has_trend(BaselineRegressor()):
            return True
        n_changes, n_returns = by_class.count_changes(tree, list(time.columns))
        if n_changes and n_returns <= _CHANGE_RETURNS and by_class.has_change(tree):
            return True
        # Rules are learnt from classes, so a trend in those must not come with many past dates.
        is_steady = y.classes is not None and n_returns <= _TREND_RETURNS
        return is_steady and by_class.has_trend(Baseline())


@dataclass(frozen=True)
class _Series:
    """Rows in order of time, encoded with the raw time and without it."""

    shown: Encoded
    hidden: Encoded
    y: Target
    weights: np.ndarray | None

    def gains(self, model: Any, start: float, least: float) -> bool:
        """Whether the time clearly lowers the loss on the rows after the share `start` of them."""
        assert self.shown.times is not None
        folds = forward_folds(self.shown.times, np.array([start]), None, as_generator(0))
        if not folds or len(folds[0].test) < 2:
            return False
        without = self._losses(model, self.hidden, *folds[0])
        gains = without - self._losses(model, self.shown, *folds[0])
        error = gains.std(ddof=1) / np.sqrt(len(gains))
        return bool(gains.mean() > max(_STANDARD_ERRORS * error, least * without.mean()))

    def has_trend(self, linear: Any) -> bool:
        return all(self.gains(linear, start, _TREND_GAIN) for start in _TREND_STARTS)

    def has_change(self, tree: Any) -> bool:
        return any(self.gains(tree, start, _CHANGE_GAIN) for start in _CHANGE_STARTS)

    def count_changes(self, model: Any, columns: list[int]) -> tuple[float, float]:
        """How often the answer for a row changes as only its time goes on, and how often back.

        Both are means over some rows, for the model of all rows. A model whose answers go to and
        fro has learnt past dates by heart.
        """
        fit_model(model, self.shown, self.y, self.weights)
        rows, times = (np.linspace(0, len(self.y) - 1, n).astype(np.intp) for n in _GRID)
        grid = self.shown.take(rows.repeat(len(times)))
        grid.values[:, columns] = self.shown.values[:, columns][np.tile(times, len(rows))]
        answers = model.predict(grid).reshape(_GRID)
        changes, firsts = (
            (own[:, 1:] != own[:, :-1]).sum() / len(rows) for own in (answers, np.sort(answers))
        )
        return float(changes), float(changes - firsts)

    def _losses(
        self, model: Any, table: Encoded, train: np.ndarray, test: np.ndarray
    ) -> np.ndarray:
        """The mean squared error, or the Brier score, of each run of test rows."""
        weights, truth = self.weights, self.y.values[test]
        own_weights = None if weights is None else weights[train]
        fit_model(model, table.take(train), self.y.take(train), own_weights)
        if self.y.classes is None:
            losses = (model.predict(table.take(test)) - truth) ** 2
        else:
            is_true = truth[:, None] == np.arange(len(self.y.classes))
            losses = ((model.predict_proba(table.take(test)) - is_true) ** 2).sum(axis=1)
        losses = losses if weights is None else losses * weights[test]
        return np.array([run.mean() for run in np.array_split(losses, min(_N_RUNS, len(test)))])


def _few_classes(y: Target) -> Labels:
    """The commonest classes of a target, or the thirds of a numeric one."""
    if y.classes is None:
        return Labels(np.arange(3), (3 * relative_ranks(y.values)).astype(np.int32))
    by_size = np.argsort(-np.bincount(y.values), kind="stable")
    codes = by_size.argsort().clip(max=_MAX_CLASSES)[y.values].astype(np.int32)
    return Labels(np.arange(codes.max() + 1), codes)
