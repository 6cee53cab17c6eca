"""Follows the kinds and scales of a stream's columns, which its first rows cannot settle."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastmine.data.schema import Encoded, Kind
from fastmine.data.tables import as_table
from fastmine.data.values.levels import names_rows

WARM_UP_ROWS = 1000
_IDENTIFIER_ROWS = 200  # fewer may all differ in a column of many levels
_FAR = 6  # deviations


class WarmUp(NamedTuple):
    """All rows of a stream that is still short. The model is refitted whenever they double."""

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
        """These rows and a batch, whose schema extends theirs. Identifiers become ignored."""
        blank = frozenset(j for j in self.blank if table.schema.kinds[j] is Kind.IGNORED)
        values = np.concatenate([self.table.values, table.values])
        values[: len(self.table), sorted(self.blank - blank)] = np.nan
        schema = table.schema
        for j in schema.levels.keys() - schema.cycles:
            codes = values[:, j][~np.isnan(values[:, j])]
            n_distinct = len(np.unique(codes[codes >= 0])) + np.count_nonzero(codes < 0)
            if len(codes) >= _IDENTIFIER_ROWS and names_rows(
                schema.names[j], int(n_distinct), len(codes)
            ):
                kinds = (*schema.kinds[:j], Kind.IGNORED, *schema.kinds[j + 1 :])
                others = {k: own for k, own in schema.levels.items() if k != j}
                schema, values[:, j] = replace(schema, kinds=kinds, levels=others), 0
        whole = Encoded(schema, values, np.isnan(values).any(axis=0))
        return WarmUp(whole, np.concatenate([self.y, y]), blank, self.n_fitted)


class ScaleMonitor(NamedTuple):
    """Detects columns that have outgrown their scale. A few outliers do not count as that."""

    far: np.ndarray | float = 0.0  # by column: the share of far values in about the last 100 rows

    def rescaled(
        self, values: np.ndarray, centre: np.ndarray | float, factor: np.ndarray
    ) -> tuple["ScaleMonitor", np.ndarray]:
        """The updated monitor, and the scale factors that suit a batch.

        A constant column has a factor of 0, which is replaced as soon as the column varies.
        """
        offsets = np.nan_to_num(np.abs(values / 2 - centre / 2))
        with np.errstate(over="ignore"):
            is_far = np.where(factor > 0, offsets * factor > _FAR / 2, offsets > 0)
        far = self.far + (1 - 0.99 ** len(values)) * (is_far.mean(axis=0) - self.far)
        outgrown = is_far.any(axis=0) & ((far > 0.25) | (factor == 0))
        factor = factor.copy()
        for j in np.flatnonzero(outgrown):
            factor[j] = 0.5 / max(np.median(offsets[is_far[:, j], j]), 1e-300)
        return ScaleMonitor(far * ~outgrown), factor
