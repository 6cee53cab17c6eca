"""The start of a stream, whose first few rows cannot yet settle the columns' kinds and scales."""

from typing import Any, NamedTuple

import numpy as np

from fastmine.data.schema import Encoded, Kind
from fastmine.data.tables import as_table

WARM_UP_ROWS = 1000


class WarmUp(NamedTuple):
    """All rows so far. The model is fitted afresh whenever they have doubled."""

    table: Encoded
    y: np.ndarray  # numbers, or indices of classes
    blank: frozenset[int]  # the columns that have had no value
    n_fitted: int

    @classmethod
    def start(cls, X: Any, table: Encoded, y: np.ndarray) -> "WarmUp | None":
        if len(table) >= WARM_UP_ROWS or isinstance(X, Encoded):
            return None
        ignored = np.flatnonzero(table.schema.mask(Kind.IGNORED)).tolist()
        blank = (j for j in ignored if isinstance(as_table(X).column(j), np.ndarray))
        return cls(table.take(np.arange(len(table))), y.copy(), frozenset(blank), len(table))

    def joined(self, table: Encoded, y: np.ndarray) -> "WarmUp":
        """With a batch whose schema extends that of the earlier ones."""
        blank = frozenset(j for j in self.blank if table.schema.kinds[j] is Kind.IGNORED)
        values = np.concatenate([self.table.values, table.values])
        values[: len(self.table), sorted(self.blank - blank)] = np.nan
        whole = Encoded(table.schema, values, np.isnan(values).any(axis=0))
        return WarmUp(whole, np.concatenate([self.y, y]), blank, self.n_fitted)
