"""The rows by which a model judges how far to go on learning."""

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

NEVER_HELD_OUT = -2
_MIN_ROWS = 12
_MAX_HELD_OUT = 10_000


class HoldOut(NamedTuple):
    """Sets of models learn side by side, and the last becomes the fitted one.

    A small table has several folds, each held out by its own set, and one more set that learns
    from all rows. A large one has one set, which meets the rows of its fold at the end. Where the
    rows have times, one set holds out the latest, and one more learns from all rows.

    Set `i` learns from the rows where `folds != i`, and is judged on `tests(i)`.
    """

    folds: np.ndarray  # by row
    n_folds: int
    n_sets: int
    judges: np.ndarray  # the indices of the held-out rows that judge a set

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
        plan = cls.none(len(table))
        may_judge = (np.bincount(strata) > 1)[strata]  # a class of one row is not learnt without it
        if np.count_nonzero(may_judge) < _MIN_ROWS:
            return plan
        small = len(table) <= 5000 and table.values.size * (strata.max() + 1) <= 500_000
        n_parts = 3 if small else 8
        if (times := ordering_times(table)) is not None:
            start = 1 - min(1 / n_parts, _MAX_HELD_OUT / len(table))
            groups = parting_groups(table)
            for train, test in forward_folds(times, np.array([start]), groups, generator):
                # A class that first appears among the latest rows cannot judge either.
                judges = _thinned(test[np.isin(strata[test], strata[train])])
                if len(judges):
                    plan.folds[:], plan.folds[train] = 0, NEVER_HELD_OUT
                    return cls(plan.folds, 1, 2, judges)
            return plan
        groups = rows_together(table, n_threads)
        parts = make_folds(n_parts, table.values, strata, groups=groups, random_state=generator)
        parts = parts if small else parts[:1]
        for fold, (_, test) in enumerate(parts):
            step = 1 + len(test) // _MAX_HELD_OUT
            test = test[may_judge[test]]
            if groups is not None and step > 1:
                test = test[np.isin(groups[test], np.unique(groups[test])[::step])]
            plan.folds[test[:: step if groups is None else 1]] = fold
        judges = _thinned(np.flatnonzero(plan.folds >= 0))
        n_folds = len(parts) if len(judges) else 0
        return cls(plan.folds, n_folds, n_folds + (n_folds != 1), judges)

    def tests(self, fold: int) -> np.ndarray:
        return self.judges[self.folds[self.judges] == fold]


def _thinned(rows: np.ndarray) -> np.ndarray:
    """One time or one group may have any number of rows."""
    return rows[:: 1 + len(rows) // (2 * _MAX_HELD_OUT)]
