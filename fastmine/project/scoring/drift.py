"""Rows and whole files that are unlike what a model was trained on, in columns that matter."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastmine.data.naming import Hint, hint_of, names_a_period, names_a_time
from fastmine.data.profile import Profile
from fastmine.data.schema import NEW_LEVEL, Kind, Schema
from fastmine.evaluation.time_order import are_times
from fastmine.project.scoring.sensitivity import Sensitivity

_MARGIN = 0.5  # of the training range, on each side of it
_MIN_ROWS = 20  # fewer prove nothing about a file
# Shares of a column's cells that make a file grossly different.
_BLANK, _OUTSIDE, _MOSTLY = 0.95, 0.8, 0.5
# With fewer training rows than this for each level, new levels are what new rows should bring.
_ROWS_PER_LEVEL = 4
# The sensitivity from which a column matters. Pure noise in a forest reaches 0.25.
_MATTERS = 0.3
_MAX_TRIED = 32  # columns of a batch


class Sign(IntEnum):
    FAR = 0
    NEW = 1
    HOLE = 2
    OUTSIDE = 3  # of the training range, by however little
    ONWARD = 4  # outside or new, as time and counters go on


_REASONS = {Sign.FAR: "out of range", Sign.NEW: "new level", Sign.HOLE: "missing"}


@dataclass
class Tally:
    """Counts over the rows so far."""

    signs: np.ndarray  # by `Sign` and column
    relevance: np.ndarray  # by column: its odd rows in batches where it matters, less the others
    n_scored: int = 0
    n_doubtful: int = 0
    n_rejected: int = 0

    @classmethod
    def empty(cls, schema: Schema) -> "Tally":
        signs = np.zeros((len(Sign), len(schema)), dtype=np.int64)
        return cls(signs, np.zeros(len(schema), dtype=np.int64))

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(value + vars(other)[name] for name, value in vars(self).items()))


class Inspector:
    """`schema` has the columns that are needed: `names`, or those that the model can read."""

    def __init__(self, model: Any, names: Collection[str] | None = None) -> None:
        if names is None and getattr(model, "partition_", None) is not None:
            names = model.partition_.columns  # a tree or crisp rules read no others
        self.schema = schema = model.schema_ if names is None else model.schema_.only(set(names))
        unknown = np.full(len(schema), np.nan)  # compares as false with everything
        self._model, self._profile = model, schema.profile or Profile(unknown, unknown, unknown)
        self._read = np.flatnonzero(~schema.mask(Kind.IGNORED)).tolist()
        self._range, self._limits = _bounds(self._profile.low, self._profile.high)
        self._reasons = pa.array(
            [f"{reason}: {name}" for name in schema.input_names for reason in _REASONS.values()]
        )

    def inspect(self, values: np.ndarray) -> tuple[pa.Array, Tally]:
        """For each row its reasons for doubt, or null."""
        tally, shown = self.count(values)
        odd = {j: np.any(list(signs.values()), axis=0) for j, signs in shown.items()}
        relevant = self._relevant(values, odd, tally) if odd else set()
        marks = [np.empty(0, dtype=np.intp)]
        for j, signs in shown.items():
            tally.relevance[j] = np.count_nonzero(odd[j]) * (1 if j in relevant else -1)
            for sign in signs.keys() & _REASONS if j in relevant else ():
                if sign is not Sign.HOLE or self._profile.missing[j] == 0:
                    reason = self.schema.sources[j] * len(_REASONS) + sign
                    marks.append(np.flatnonzero(signs[sign]) * len(self._reasons) + reason)
        marked = np.sort(np.concatenate(marks))
        # A date and its cycles give one reason.
        rows, reasons = np.divmod(marked[np.diff(marked, prepend=-1) > 0], len(self._reasons))
        counts = np.bincount(rows, minlength=len(values))
        tally.n_doubtful = int(np.count_nonzero(counts))
        lists = pa.ListArray.from_arrays(
            np.r_[0, counts.cumsum()], self._reasons.take(reasons), mask=pa.array(counts == 0)
        )
        return pc.binary_join(lists, "; "), tally

    def count(self, values: np.ndarray) -> tuple[Tally, dict[int, dict[Sign, np.ndarray]]]:
        """The counts of all signs, and by column the masks of those that could raise doubt."""
        tally, shown = Tally.empty(self.schema), dict[int, dict[Sign, np.ndarray]]()
        tally.n_scored, counts = len(values), tally.signs
        for j in self._read:
            signs = self._signs(j, values[:, j])
            for sign, mask in signs.items():
                counts[sign, j] = np.count_nonzero(mask)
            n_present = len(values) - counts[Sign.HOLE, j]
            n_unseen = counts[Sign.OUTSIDE, j] + counts[Sign.NEW, j]
            if n_unseen and self._moves_on(j, values[:, j]):
                counts[Sign.ONWARD, j] = n_unseen
                if Sign.FAR in signs:  # the next year after two is no further than the next of ten
                    signs[Sign.FAR] &= values[:, j] != self._profile.high[j] + 1
            if n_unseen <= _MOSTLY * n_present:
                signs.pop(Sign.OUTSIDE, None)
            if self._profile.missing[j] != 0 and (
                n_present > _MOSTLY * len(values) or not self._profile.missing[j] < _MOSTLY
            ):
                del signs[Sign.HOLE]
            if found := {sign: mask for sign, mask in signs.items() if mask.any()}:
                shown[j] = found
        return tally, shown

    def differences(self, tally: Tally) -> dict[str, str]:
        """By the name of each column that matters and is grossly unlike the training data, how."""
        schema = self.schema
        found = {j: self._difference(j, tally) for j in self._read if tally.relevance[j] > 0}
        return {
            schema.names[j]: f"column {schema.names[schema.sources[j]]!r} {how}"
            for j, how in found.items()
            if how
        }

    def new_levels(self, tally: Tally) -> dict[str, int]:
        counts = (tally.signs[Sign.NEW] * (tally.relevance > 0)).tolist()
        return {name: n for name, n in zip(self.schema.names, counts, strict=True) if n}

    def _relevant(self, values: np.ndarray, odd: dict[int, np.ndarray], tally: Tally) -> set[int]:
        """Those of the columns with odd values that matter. Any that is not tried does."""
        tried = sorted(odd, key=lambda j: -np.count_nonzero(odd[j]))[:_MAX_TRIED]
        sensitivity = Sensitivity(self._model, self._profile, values, odd)
        moves = sensitivity.of([[j] for j in tried])
        slight = {j for j, move in zip(tried, moves, strict=True) if move < _MATTERS}
        # Columns that say the same stand in for each other, until they all change at once.
        changed = [j for j in sorted(slight) if self._difference(j, tally)]
        if len(changed) > 1 and sensitivity.of([changed])[0] >= 2 * _MATTERS:
            slight -= set(changed)
        return odd.keys() - slight

    def _moves_on(self, j: int, values: np.ndarray) -> bool:
        """Whether these are what a later file brings: other dates, years, months or serials."""
        schema, name = self.schema, self.schema.names[j]
        if schema.kinds[j] is Kind.DATE or j in schema.cycles:
            return True
        if schema.kinds[j] is Kind.CATEGORICAL:
            return names_a_period(name)
        values = values[~np.isnan(values)]
        low, high = self._profile.low[j], self._profile.high[j]
        first, last = values.min(), values.max()
        # Measurements may lie among the years by chance, so fractions need a time's name.
        is_whole = first >= 0 and not (values % 1).any()
        if are_times(np.array([low, high])) and (is_whole or names_a_time(name)):
            return are_times(np.array([low, high, first, last]))
        if schema.notation(j).order or not is_whole:
            return False
        if names_a_period(name):
            return bool(last <= 2 * high + 53)
        follows = first == high + 1 and last <= high + max(high - low, 3)
        return bool(follows) or hint_of(name) not in (Hint.MEASUREMENT, Hint.NONE)

    def _signs(self, j: int, values: np.ndarray) -> dict[Sign, np.ndarray]:
        signs = {Sign.HOLE: np.isnan(values)}
        if self.schema.kinds[j] is not Kind.CATEGORICAL:
            for sign, (low, high) in ((Sign.OUTSIDE, self._range), (Sign.FAR, self._limits)):
                signs[sign] = (values < low[j]) | (values > high[j])
        elif self.schema.knows_all_levels:
            signs[Sign.NEW] = values == NEW_LEVEL
        return signs

    def _difference(self, j: int, tally: Tally) -> str | None:
        far, new, holes, outside, onward = tally.signs[:, j].tolist()
        profile, n_rows, n_present = self._profile, tally.n_scored, tally.n_scored - holes
        if n_rows >= _MIN_ROWS and holes >= _BLANK * n_rows and profile.missing[j] < _MOSTLY:
            return f"is blank in {holes:,} of {n_rows:,} rows, but was mostly filled in training"
        if n_present < _MIN_ROWS or onward > _MOSTLY * (outside + new):
            return None
        if new > _MOSTLY * n_present:
            varied = _ROWS_PER_LEVEL * len(self.schema.levels[j]) > profile.n_rows
            return None if varied else f"has a new level in {new:,} of {n_rows:,} rows"
        # A column that never varied taught nothing.
        measured = self.schema.kinds[j] is Kind.NUMBER and profile.low[j] < profile.high[j]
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
