"""Which training rows may vouch for which, when the neighbours are judged on their own rows."""

from typing import NamedTuple

import numpy as np

from fastmine.data.folds import forward_folds, ordering_times, rows_together
from fastmine.data.schema import Encoded

_LATEST = 0.2  # the share of the rows that is judged, if they have times


class LeaveOut(NamedTuple):
    """A row finds no neighbour in its own group.

    With times, the latest rows are judged, and form one group with all that may not vouch for them.
    """

    groups: np.ndarray | None = None  # int32; None if each row is its own
    judged: np.ndarray | None = None  # a mask; None for all rows

    @classmethod
    def of(
        cls, table: Encoded, generator: np.random.Generator, n_threads: int | None
    ) -> "LeaveOut":
        if (times := ordering_times(table)) is not None:
            for train, test in forward_folds(
                times, np.array([1 - _LATEST]), table.groups, generator
            ):
                groups, judged = np.zeros(len(table), np.int32), np.zeros(len(table), bool)
                groups[train], judged[test] = 1, True
                return cls(groups, judged)
        together = rows_together(table, n_threads)
        return cls() if together is None or not np.ptp(together) else cls(together.astype(np.int32))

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
