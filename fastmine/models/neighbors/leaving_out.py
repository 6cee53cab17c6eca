"""Which training rows are scored in leave-one-out, and which may be their neighbours."""

from typing import NamedTuple

import numpy as np

from fastmine.data.folds import Fold, forward_folds, ordering_times, rows_together
from fastmine.data.schema import Encoded

_N_PARTS = 4  # of which one is judged, where not all rows are
_MAX_JUDGED = 10_000


class LeaveOut(NamedTuple):
    """The groups of a leave-one-out score. A row finds no neighbour in its own group.

    If only some rows are `judged`, which means scored, they form one group together with all rows
    that may not be their neighbours.
    """

    groups: np.ndarray | None = None  # int32; None if each row is its own
    judged: np.ndarray | None = None  # a mask; None for all rows

    @classmethod
    def of(
        cls, table: Encoded, holds_out: bool, generator: np.random.Generator, n_threads: int | None
    ) -> "LeaveOut":
        """Score the latest rows if there are times; else a random part if `holds_out`, or all."""
        n_rows, share = len(table), min(1 / _N_PARTS, _MAX_JUDGED / len(table))
        if (times := ordering_times(table)) is not None:
            for fold in forward_folds(times, np.array([1 - share]), table.groups, generator):
                return cls._judging(fold, n_rows)
        together = rows_together(table, n_threads)
        together = together.astype(np.int32) if together is not None and np.ptp(together) else None
        if not holds_out:
            return cls(together)
        units = np.arange(n_rows) if together is None else together
        n_units = units.max() + 1
        tested = (generator.permutation(n_units) < share * n_units)[units]
        return cls._judging(Fold(np.flatnonzero(~tested), np.flatnonzero(tested)), n_rows)

    @classmethod
    def _judging(cls, fold: Fold, n_rows: int) -> "LeaveOut":
        groups, judged = np.zeros(n_rows, np.int32), np.zeros(n_rows, bool)
        groups[fold.train], judged[fold.test] = 1, True
        return cls(groups, judged)

    def take(self, rows: np.ndarray) -> "LeaveOut":
        return LeaveOut(*(None if each is None else each[rows] for each in self))

    def among(self, rows: np.ndarray) -> np.ndarray:
        """Those of the rows that are judged."""
        return rows if self.judged is None else rows[self.judged[rows]]

    def n_others(self, n_rows: int) -> int:
        """How many neighbours every judged row has."""
        if self.groups is None:
            return n_rows - 1
        sizes = np.bincount(self.groups)
        own = sizes if self.judged is None else sizes[self.groups[self.judged]]
        return n_rows - int(own.max(initial=0) or n_rows)
