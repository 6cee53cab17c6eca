"""Binning a table into one byte for each value, as the histogram engine needs it."""

from dataclasses import dataclass

import numpy as np

from fastmine._core.hist.binning import MISSING, cut_columns, find_bins
from fastmine._core.table.presort import SortedColumns
from fastmine._core.threads import usable_threads
from fastmine.data.schema import Encoded, Kind

_LAST_BIN = MISSING - 1  # takes the levels that training did not see


@dataclass(frozen=True, eq=False)
class Bins:
    """The bins of each column: ranges of a numeric one, or the levels of a categorical one."""

    keys: np.ndarray  # with `starts`, as `find_bins` describes them
    starts: np.ndarray
    counts: np.ndarray  # by column: the number of bins that the training rows fill
    is_categorical: np.ndarray
    fills: np.ndarray  # by column: what replaces a missing value, or NaN if it keeps its own bin

    @classmethod
    def learn(cls, table: Encoded, n_threads: int | None) -> "Bins":
        schema, n_threads = table.schema, usable_threads(n_threads, 10 * table.values.size)
        columns = SortedColumns.sort(table.values, np.zeros(len(table), np.int32), 1, n_threads)
        thresholds, n_cuts = cut_columns(columns, schema.mask(Kind.DATE), n_threads)
        keys, counts = (
            [own[:n] for own, n in zip(thresholds, n_cuts.tolist(), strict=True)],
            n_cuts + 1,
        )
        for j, levels in schema.levels.items():
            column = table.values[:, j]
            sizes = np.bincount(column[column >= 0].astype(np.intp), minlength=len(levels))
            counts[j] = max(np.count_nonzero(sizes), 1)
            if counts[j] > _LAST_BIN + 1:
                raise ValueError(f"column {schema.names[j]!r} needs a target encoding first")
            ranks = np.r_[_LAST_BIN, np.argsort(-sizes, kind="stable").argsort()]
            keys[j] = np.where(ranks < counts[j], ranks, _LAST_BIN)
        starts = np.cumsum([0, *map(len, keys)])
        fills = typical_values(columns, table)
        return cls(
            np.concatenate([*keys, [0.0]]), starts, counts, schema.mask(Kind.CATEGORICAL), fills
        )

    def code(
        self, values: np.ndarray, n_threads: int | None, by_column: bool = False
    ) -> np.ndarray:
        """Return the bin of each value."""
        codes = np.empty(values.shape, np.uint8, order="F" if by_column else "C")
        n_threads = usable_threads(n_threads, 3 * values.size)
        find_bins(values, self.keys, self.starts, self.is_categorical, self.fills, codes, n_threads)
        return codes

    def keys_of(self, j: int) -> np.ndarray:
        return self.keys[self.starts[j] : self.starts[j + 1]]


def typical_values(columns: SortedColumns, table: Encoded) -> np.ndarray:
    """The median or commonest level of each column that has no missing value, or else NaN."""
    values = columns.medians()
    for j in table.schema.levels:
        if not np.isnan(values[j]):
            values[j] = np.bincount(table.values[:, j].astype(np.intp)).argmax()
    return values
