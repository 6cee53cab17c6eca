"""Rows and whole files that are unlike what a model was trained on."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastmine.data.profile import Profile
from fastmine.data.schema import NEW_LEVEL, Kind, Schema

_MARGIN = 0.5  # of the training range, on each side of it
_MIN_ROWS = 20  # fewer prove nothing about a file
# Shares of a column's cells that make a file grossly different.
_BLANK, _OUTSIDE, _MOSTLY = 0.95, 0.8, 0.5
# With fewer training rows than this for each level, new levels are what new rows should bring.
_ROWS_PER_LEVEL = 4


class Sign(IntEnum):
    FAR = 0
    NEW = 1
    HOLE = 2
    OUTSIDE = 3  # of the training range, by however little


_REASONS = {Sign.FAR: "out of range", Sign.NEW: "new level", Sign.HOLE: "missing"}


@dataclass
class Tally:
    """Counts over the rows so far."""

    signs: np.ndarray  # by `Sign` and column
    n_scored: int = 0
    n_doubtful: int = 0
    n_rejected: int = 0

    @classmethod
    def empty(cls, schema: Schema) -> "Tally":
        return cls(np.zeros((len(Sign), len(schema)), dtype=np.int64))

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(value + vars(other)[name] for name, value in vars(self).items()))


class Inspector:
    def __init__(self, schema: Schema) -> None:
        unknown = np.full(len(schema), np.nan)  # compares as false with everything
        self._schema, self._profile = schema, schema.profile or Profile(unknown, unknown, unknown)
        self._read = np.flatnonzero(~schema.mask(Kind.IGNORED)).tolist()
        self._range, self._limits = _bounds(self._profile.low, self._profile.high)
        self._reasons = pa.array(
            [f"{reason}: {name}" for name in schema.names for reason in _REASONS.values()]
        )

    def inspect(self, values: np.ndarray) -> tuple[pa.Array, Tally]:
        """For each row its reasons for doubt, or null."""
        tally, marks = Tally.empty(self._schema), [np.empty(0, dtype=np.intp)]
        for j in self._read:
            for sign, shown in self._signs(j, values[:, j]).items():
                tally.signs[sign, j] = count = np.count_nonzero(shown)
                usual = sign is Sign.HOLE and self._profile.missing[j] != 0
                if count and sign in _REASONS and not usual:
                    reason = j * len(_REASONS) + sign
                    marks.append(np.flatnonzero(shown) * len(self._reasons) + reason)
        rows, reasons = np.divmod(np.sort(np.concatenate(marks)), len(self._reasons))
        counts = np.bincount(rows, minlength=len(values))
        tally.n_scored, tally.n_doubtful = len(values), int(np.count_nonzero(counts))
        lists = pa.ListArray.from_arrays(
            np.r_[0, counts.cumsum()], self._reasons.take(reasons), mask=pa.array(counts == 0)
        )
        return pc.binary_join(lists, "; "), tally

    def differences(self, tally: Tally) -> dict[str, str]:
        """By the name of each column that is grossly unlike the training data, how."""
        found = {self._schema.names[j]: self._difference(j, tally) for j in self._read}
        return {name: f"column {name!r} {how}" for name, how in found.items() if how}

    def new_levels(self, tally: Tally) -> dict[str, int]:
        counts = zip(self._schema.names, tally.signs[Sign.NEW].tolist(), strict=True)
        return {name: count for name, count in counts if count}

    def _signs(self, j: int, values: np.ndarray) -> dict[Sign, np.ndarray]:
        signs = {Sign.HOLE: np.isnan(values)}
        if self._schema.kinds[j] is not Kind.SYMBOL:
            for sign, (low, high) in ((Sign.OUTSIDE, self._range), (Sign.FAR, self._limits)):
                signs[sign] = (values < low[j]) | (values > high[j])
        elif self._schema.knows_all_levels:
            signs[Sign.NEW] = values == NEW_LEVEL
        return signs

    def _difference(self, j: int, tally: Tally) -> str | None:
        far, new, holes, outside = tally.signs[:, j].tolist()
        profile, n_rows, n_present = self._profile, tally.n_scored, tally.n_scored - holes
        if n_rows >= _MIN_ROWS and holes >= _BLANK * n_rows and profile.missing[j] < _MOSTLY:
            return f"is blank in {holes:,} of {n_rows:,} rows, but was mostly filled in training"
        if n_present < _MIN_ROWS:
            return None
        if new > _MOSTLY * n_present:
            varied = _ROWS_PER_LEVEL * len(self._schema.levels[j]) > profile.n_rows
            return None if varied else f"has a new level in {new:,} of {n_rows:,} rows"
        # New rows have later dates as a rule, and a column that never varied taught nothing.
        measured = self._schema.kinds[j] is Kind.NUMBER and profile.low[j] < profile.high[j]
        if measured and (far > _MOSTLY * n_present or outside > _OUTSIDE * n_present):
            return (
                f"is outside its training range of {profile.low[j]:g} to {profile.high[j]:g} in "
                f"{outside:,} of {n_rows:,} rows, as if in other units"
            )
        return None


def mostly_rejected(tally: Tally) -> str | None:
    n_rows = tally.n_scored + tally.n_rejected
    if n_rows >= _MIN_ROWS and tally.n_rejected > _MOSTLY * n_rows:
        return f"{tally.n_rejected:,} of {n_rows:,} rows cannot be read"
    return None


def _bounds(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The training range, and the limits beyond which a value is well outside it."""
    with np.errstate(over="ignore"):
        span = high - low
        # Training may have seen the same values rounded to float32.
        slack = 1e-6 * np.maximum(abs(low), abs(high))
        slack = np.where(span > 0, np.minimum(slack, span / 100), slack)
        margin = np.maximum(_MARGIN * span, slack)
        # A column that kept clear of zero keeps half that distance, or smaller units would pass.
        below = np.where(low > span / 20, np.minimum(margin, low / 2), margin)
        above = np.where(-high > span / 20, np.minimum(margin, -high / 2), margin)
        return np.array([low - slack, high + slack]), np.array([low - below, high + above])
