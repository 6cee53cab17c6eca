"""The rows by which a model judges how far to go on learning."""

from typing import NamedTuple

import numpy as np

from fastmine.data.folds import find_copies, make_folds
from fastmine.data.schema import Encoded

NEVER_HELD_OUT = -2
_MIN_ROWS = 12
_MAX_HELD_OUT = 10_000


class Plan(NamedTuple):
    """Sets of models learn side by side, and the last becomes the fitted one.

    A small table has several folds, each held out by its own set, and one more set that learns
    from all rows. A large one has one set, which meets the rows of its fold at the end.
    """

    folds: np.ndarray  # by row
    n_folds: int

    @classmethod
    def none(cls, n_rows: int) -> "Plan":
        return cls(np.full(n_rows, NEVER_HELD_OUT, dtype=np.int32), 0)

    @classmethod
    def make(
        cls,
        table: Encoded,
        strata: np.ndarray,
        generator: np.random.Generator,
        n_threads: int | None,
    ) -> "Plan":
        plan = cls.none(len(table))
        judges = (np.bincount(strata) > 1)[strata]  # a class of one row cannot be learnt without it
        if np.count_nonzero(judges) < _MIN_ROWS:
            return plan
        small = len(table) <= 5000 and table.values.size * (strata.max() + 1) <= 500_000
        copies, n_parts = find_copies(table.values, n_threads), 3 if small else 8
        parts = make_folds(n_parts, table.values, strata, groups=copies, random_state=generator)
        parts = parts if small else parts[:1]
        for fold, (_, test) in enumerate(parts):
            plan.folds[test[judges[test]][:: 1 + len(test) // _MAX_HELD_OUT]] = fold
        return cls(plan.folds, len(parts) if plan.folds.max() >= 0 else 0)

    @property
    def n_sets(self) -> int:
        return self.n_folds + (self.n_folds != 1)
