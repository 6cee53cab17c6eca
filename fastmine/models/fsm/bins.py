"""Columns cut into bins for the rectangles, and a rectangle's sides as conditions."""

from dataclasses import dataclass
from math import inf

import numpy as np

from fastmine._core.boxes import find_bins, thresholds_between
from fastmine.data.columns import days_of
from fastmine.data.schema import Encoded, Kind, Schema
from fastmine.rules.conditions import Condition, Interval, Levels, last_instant, tidy

MISSING = 255
_MAX_BINS = 255


@dataclass(frozen=True)
class Bins:
    """A symbol's commonest levels have a bin each, and a number's are about equally filled."""

    schema: Schema
    codes: np.ndarray  # uint8, by row and column
    keys: list[np.ndarray]  # by column: the thresholds between its bins, or each level's bin
    counts: list[int]  # by column: its bins
    fills: np.ndarray  # the median or commonest level of each column without holes; else NaN

    @classmethod
    def learn(cls, table: Encoded) -> "Bins":
        schema, n_columns = table.schema, len(table.schema)
        codes, fills = np.empty((n_columns, len(table)), np.uint8), np.full(n_columns, np.nan)
        keys, counts = [], []
        for j, column in enumerate(np.asfortranarray(table.values).T):
            present = ~np.isnan(column) if table.holes[j] else slice(None)
            codes[j] = MISSING
            if j in schema.levels:
                levels = column[present].astype(np.intp)
                sizes = np.bincount(levels, minlength=len(schema.levels[j]))
                ranks = np.argsort(-sizes, kind="stable").argsort()
                keys.append(np.minimum(ranks, min(int((sizes > 0).sum()), _MAX_BINS - 1)))
                counts.append(int(keys[j].max(initial=0)) + 1)
                codes[j, present], typical = (
                    keys[j][levels],
                    float(sizes.argmax() if len(sizes) else 0),
                )
            else:
                thresholds, codes[j, present], typical = _cut(column[present])
                if schema.kinds[j] is Kind.DATE:
                    thresholds = np.array([days_of(last_instant(each)) for each in thresholds])
                keys.append(thresholds)
                counts.append(len(thresholds) + 1)
            fills[j] = np.nan if table.holes[j] else typical
        return cls(schema, np.ascontiguousarray(codes.T), keys, counts, fills)

    def condition(self, side: np.void) -> Condition:
        j, passes = int(side["column"]), np.unpackbits(side["bins"].view("u1"), bitorder="little")
        name, keys = self.schema.names[j], self.keys[j]
        or_missing = bool(passes[MISSING] and np.isnan(self.fills[j]))
        if j in self.schema.levels:
            negated = 2 * passes[keys].sum() > len(keys)
            listed = (self.schema.levels[j][k] for k in np.flatnonzero(passes[keys] != negated))
            return tidy(Levels(name, tuple(listed), bool(negated), or_missing))
        bounds = [-inf, *keys.tolist(), inf]
        low, high = bounds[side["low"]], bounds[side["high"] + 1]
        return tidy(Interval(name, low, high, or_missing, self.schema.kinds[j] is Kind.DATE))


def _cut(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The thresholds, each value's bin, and the median."""
    ordered = np.sort(values).astype(np.float64)
    (ends,) = np.nonzero(ordered[1:] != ordered[:-1])
    if len(ends) >= _MAX_BINS:
        # Evenly by rows and by distinct values at once, so that rare values keep some cuts.
        progress = ends / len(ordered) + np.arange(len(ends)) / len(ends)
        wanted = np.linspace(0, 2, _MAX_BINS + 1)[1:-1]
        ends = ends[np.unique(progress.searchsorted(wanted).clip(max=len(ends) - 1))]
    thresholds = thresholds_between(ordered[ends], ordered[ends + 1])
    median = ordered[(len(ordered) - 1) // 2] if len(ordered) else 0
    return thresholds, find_bins(thresholds, values.astype(np.float64, copy=False)), median
