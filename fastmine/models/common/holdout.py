"""The validation rows by which IncNet and FSM decide when to stop, and any model's answers."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastmine.data.folds import (
    forward_folds,
    make_folds,
    ordering_times,
    parting_groups,
    rows_together,
)
from fastmine.data.schema import Encoded
from fastmine.models.common.resampling import sample_of

NEVER_HELD_OUT = -2
_MIN_ROWS = 12
_MAX_HELD_OUT = 10_000
_MAX_COMPARED = 500  # rows
_LEAST_SHARE, _GAIN_POWER = 0.4, 0.08


class Answers(NamedTuple):
    """Numbers that were predicted for some training rows, as a rule without learning from them."""

    rows: np.ndarray
    predictions: np.ndarray
    factor: float = 1.0  # how much the final model errs on new rows, over these errors

    @classmethod
    def none(cls) -> "Answers":
        return cls(np.zeros(0, np.intp), np.zeros(0))

    @classmethod
    def joined(cls, parts: "list[Answers]") -> "Answers":
        """Each row once, with the mean of its predictions."""
        rows = np.concatenate([part.rows for part in parts])
        predictions = np.concatenate([part.predictions for part in parts])
        counts = np.bincount(rows)
        means = np.bincount(rows, predictions / counts[rows])
        return cls(kept := np.flatnonzero(counts), means[kept])

    def thinned(self, n_most: int) -> "Answers":
        kept = sample_of(np.arange(len(self.rows)), n_most)
        return Answers(self.rows[kept], self.predictions[kept], self.factor)

    def error(self, y: np.ndarray) -> float:
        """A typical size of the errors, which a few wild ones hardly move. It is above 0."""
        return float(np.sqrt(abs(y[self.rows] / 2 - self.predictions / 2)).mean() ** 2) + 1e-300

    def before_refit(self, y: np.ndarray, predict: Callable[[np.ndarray], np.ndarray]) -> "Answers":
        """For a model that went on to learn these rows too, and now answers as `predict(rows)`.

        The more it gained on them, the more it gains on new rows. The power was measured.
        """
        before = self.thinned(_MAX_COMPARED)
        share = Answers(before.rows, predict(before.rows)).error(y) / before.error(y)
        return self._replace(factor=float(np.clip(share, _LEAST_SHARE, 1) ** _GAIN_POWER))


class HoldOut(NamedTuple):
    """An inner split of the training rows, for sets of models that learn side by side.

    Set `i` learns from the rows where `folds != i` and is validated on `tests(i)`. The last set
    becomes the fitted model.

    A small table has three folds, each held out by its own set, and a fourth set that learns from
    all rows. A large one has a single set, which learns its held-out rows at the end. If the rows
    have times, one set holds out the latest, and a second learns from all rows.
    """

    folds: np.ndarray  # by row: its fold, or NEVER_HELD_OUT
    n_folds: int
    n_sets: int
    test_rows: np.ndarray  # the indices of the held-out rows that are scored

    @classmethod
    def none(cls, n_rows: int) -> "HoldOut":
        return cls(np.full(n_rows, NEVER_HELD_OUT, dtype=np.int32), 0, 1, np.zeros(0, np.intp))

    @classmethod
    def make(
        cls,
        table: Encoded,
        strata: np.ndarray,
        generator: np.random.Generator,
        n_threads: int | None,
    ) -> "HoldOut":
        holdout = cls.none(len(table))
        may_test = (np.bincount(strata) > 1)[strata]  # a class's only row is needed for learning
        if np.count_nonzero(may_test) < _MIN_ROWS:
            return holdout
        small = len(table) <= 5000 and table.values.size * (strata.max() + 1) <= 500_000
        n_parts = 3 if small else 8
        if (times := ordering_times(table)) is not None:
            start = 1 - min(1 / n_parts, _MAX_HELD_OUT / len(table))
            groups = parting_groups(table)
            for train, test in forward_folds(times, np.array([start]), groups, generator):
                # A class that first appears among the latest rows cannot be predicted.
                test_rows = _thinned(test[np.isin(strata[test], strata[train])])
                if len(test_rows):
                    holdout.folds[:], holdout.folds[train] = 0, NEVER_HELD_OUT
                    return cls(holdout.folds, 1, 2, test_rows)
            return holdout
        groups = rows_together(table, n_threads)
        parts = make_folds(n_parts, table.values, strata, groups=groups, random_state=generator)
        parts = parts if small else parts[:1]
        for fold, (_, test) in enumerate(parts):
            step = 1 + len(test) // _MAX_HELD_OUT
            test = test[may_test[test]]
            if groups is not None and step > 1:
                test = test[np.isin(groups[test], np.unique(groups[test])[::step])]
            holdout.folds[test[:: step if groups is None else 1]] = fold
        test_rows = _thinned(np.flatnonzero(holdout.folds >= 0))
        n_folds = len(parts) if len(test_rows) else 0
        return cls(holdout.folds, n_folds, n_folds + (n_folds != 1), test_rows)

    def tests(self, fold: int) -> np.ndarray:
        return self.test_rows[self.folds[self.test_rows] == fold]


def _thinned(rows: np.ndarray) -> np.ndarray:
    """Every nth row, since a single time or group may have any number of them."""
    return rows[:: 1 + len(rows) // (2 * _MAX_HELD_OUT)]
