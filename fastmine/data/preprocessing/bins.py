"""Columns as bytes, for the forest and for FSM's rectangles."""

from dataclasses import dataclass

import numpy as np

from fastmine._core.hist.binning import cut_columns, find_bins
from fastmine._core.table.presort import SortedColumns
from fastmine._core.threads import usable_threads
from fastmine.data.schema import Encoded, Kind

MISSING = 255
_LAST_BIN = 254


@dataclass(frozen=True, eq=False)
class Bins:
    """A number's bins are about equally filled, and a symbol's levels have one each."""

    keys: np.ndarray  # as _core/hist/binning.pyx describes them
    starts: np.ndarray
    counts: np.ndarray  # by column: the bins that the training rows fill
    symbolic: np.ndarray
    fills: np.ndarray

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
        codes = np.empty(values.shape, np.uint8, order="F" if by_column else "C")
        n_threads = usable_threads(n_threads, 3 * values.size)
        find_bins(values, self.keys, self.starts, self.symbolic, self.fills, codes, n_threads)
        return codes

    def keys_of(self, j: int) -> np.ndarray:
        return self.keys[self.starts[j] : self.starts[j + 1]]


def typical_values(columns: SortedColumns, table: Encoded) -> np.ndarray:
    """The median or commonest level of each column that has no holes, and NaN for the others."""
    values = columns.medians()
    for j in table.schema.levels:
        if not np.isnan(values[j]):
            values[j] = np.bincount(table.values[:, j].astype(np.intp)).argmax()
    return values
