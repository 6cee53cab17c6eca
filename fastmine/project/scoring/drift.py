"""Finds rows and whole files that are unlike a model's training data, in columns that matter."""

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


class Anomaly(IntEnum):
    """The ways in which a cell can differ from the training data."""

    FAR = 0  # well outside the training range
    NEW = 1  # a level that training never saw
    MISSING = 2
    OUTSIDE = 3  # of the training range, by however little
    ONWARD = 4  # outside or new only because time or a counter has gone on


_Masks = dict[Anomaly, np.ndarray]  # of the rows of one column
_REASONS = {Anomaly.FAR: "out of range", Anomaly.NEW: "new level", Anomaly.MISSING: "missing"}


@dataclass
class Counts:
    """Counts of rows and anomalies, which add up over batches and files."""

    anomalies: np.ndarray  # by `Anomaly` and column
    relevance: np.ndarray  # by column: its anomalies in batches where it matters, minus the others
    n_scored: int = 0
    n_doubtful: int = 0
    n_rejected: int = 0
    n_flagged: int = 0  # rows that reach the threshold

    @classmethod
    def empty(cls, schema: Schema) -> "Counts":
        anomalies = np.zeros((len(Anomaly), len(schema)), dtype=np.int64)
        return cls(anomalies, np.zeros(len(schema), dtype=np.int64))

    @property
    def n_read(self) -> int:
        return self.n_scored + self.n_rejected

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*(value + vars(other)[name] for name, value in vars(self).items()))


class DriftDetector:
    """Compares batches with what a model remembers of its training data.

    Its `schema` has only the columns that are needed: `names`, or those that the model reads.
    """

    def __init__(self, model: Any, names: Collection[str] | None = None) -> None:
        if names is None and getattr(model, "partition_", None) is not None:
            names = model.partition_.columns  # a tree or crisp rules read no others
        self.schema = schema = model.schema_ if names is None else model.schema_.only(set(names))
        unknown = np.full(len(schema), np.nan)  # compares as false with everything
        self._model, self._profile = model, schema.profile or Profile(unknown, unknown, unknown)
        self._read = np.flatnonzero(~schema.mask(Kind.IGNORED)).tolist()
        self._bounds = _bounds(self._profile.low, self._profile.high)
        self._reasons = pa.array(
            [f"{reason}: {name}" for name in schema.input_names for reason in _REASONS.values()]
        )

    def inspect(self, values: np.ndarray) -> tuple[pa.Array, Counts]:
        """The output's `doubt` column, which is null for a usual row, and the batch's counts."""
        counts, reported = self.count(values)
        odd = {j: np.any(list(masks.values()), axis=0) for j, masks in reported.items()}
        relevant = self._relevant(values, odd, counts) if odd else set()
        marks = [np.empty(0, dtype=np.intp)]
        for j, masks in reported.items():
            counts.relevance[j] = np.count_nonzero(odd[j]) * (1 if j in relevant else -1)
            for anomaly in masks.keys() & _REASONS if j in relevant else ():
                if anomaly is not Anomaly.MISSING or self._profile.missing[j] == 0:
                    reason = self.schema.sources[j] * len(_REASONS) + anomaly
                    marks.append(np.flatnonzero(masks[anomaly]) * len(self._reasons) + reason)
        marked = np.sort(np.concatenate(marks))
        # A date and its cycles give one reason.
        rows, reasons = np.divmod(marked[np.diff(marked, prepend=-1) > 0], len(self._reasons))
        sizes = np.bincount(rows, minlength=len(values))
        counts.n_doubtful = int(np.count_nonzero(sizes))
        lists = pa.ListArray.from_arrays(
            np.r_[0, sizes.cumsum()], self._reasons.take(reasons), mask=pa.array(sizes == 0)
        )
        return pc.binary_join(lists, "; "), counts

    def count(self, values: np.ndarray) -> tuple[Counts, dict[int, _Masks]]:
        """The counts of all anomalies, and by column the masks of those that may be reported."""
        counts, reported = Counts.empty(self.schema), {}
        counts.n_scored = len(values)
        for j in self._read:
            if masks := self._count_column(j, values[:, j], counts.anomalies[:, j]):
                reported[j] = masks
        return counts, reported

    def differences(self, counts: Counts) -> dict[str, str]:
        """By the name of each column that matters and is grossly unlike the training data, how."""
        schema = self.schema
        found = {j: self._difference(j, counts) for j in self._read if counts.relevance[j] > 0}
        return {
            schema.names[j]: f"column {schema.names[schema.sources[j]]!r} {how}"
            for j, how in found.items()
            if how
        }

    def new_levels(self, counts: Counts) -> dict[str, int]:
        """By the name of each column that matters, its number of rows with a new level."""
        by_column = (counts.anomalies[Anomaly.NEW] * (counts.relevance > 0)).tolist()
        return {name: n for name, n in zip(self.schema.names, by_column, strict=True) if n}

    def _count_column(self, j: int, values: np.ndarray, totals: np.ndarray) -> _Masks:
        """Fill a column's `totals`, by anomaly. Returns the masks of those that may be reported."""
        masks, was_missing = self._masks(j, values), self._profile.missing[j]
        for anomaly, mask in masks.items():
            totals[anomaly] = np.count_nonzero(mask)
        n_present = len(values) - totals[Anomaly.MISSING]
        n_unseen = totals[Anomaly.OUTSIDE] + totals[Anomaly.NEW]
        if n_unseen and self._moves_on(j, values):
            totals[Anomaly.ONWARD] = n_unseen
            if Anomaly.FAR in masks:  # the next year is never far, however few came before it
                masks[Anomaly.FAR] &= values != self._profile.high[j] + 1
        if n_unseen <= _MOSTLY * n_present:
            masks.pop(Anomaly.OUTSIDE, None)
        has_emptied = n_present <= _MOSTLY * len(values) and was_missing < _MOSTLY
        if was_missing != 0 and not has_emptied:
            del masks[Anomaly.MISSING]
        return {anomaly: mask for anomaly, mask in masks.items() if mask.any()}

    def _relevant(self, values: np.ndarray, odd: dict[int, np.ndarray], counts: Counts) -> set[int]:
        """The columns with anomalies that matter to the model. Any that is not tried counts."""
        tried = sorted(odd, key=lambda j: -np.count_nonzero(odd[j]))[:_MAX_TRIED]
        sensitivity = Sensitivity(self._model, self._profile, values, odd)
        moves = sensitivity.of([[j] for j in tried])
        slight = {j for j, move in zip(tried, moves, strict=True) if move < _MATTERS}
        # Columns that say the same stand in for each other, until they all change at once.
        changed = [j for j in sorted(slight) if self._difference(j, counts)]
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

    def _masks(self, j: int, values: np.ndarray) -> _Masks:
        masks = {Anomaly.MISSING: np.isnan(values)}
        if self.schema.kinds[j] is not Kind.CATEGORICAL:
            for anomaly, (low, high) in self._bounds.items():
                masks[anomaly] = (values < low[j]) | (values > high[j])
        elif self.schema.knows_all_levels:
            masks[Anomaly.NEW] = values == NEW_LEVEL
        return masks

    def _difference(self, j: int, counts: Counts) -> str | None:
        """How a column is grossly unlike the training data, as the end of a sentence, or None."""
        far, new, missing, outside, onward = counts.anomalies[:, j].tolist()
        profile, n_rows, n_present = self._profile, counts.n_scored, counts.n_scored - missing
        if n_rows >= _MIN_ROWS and missing >= _BLANK * n_rows and profile.missing[j] < _MOSTLY:
            return f"is blank in {missing:,} of {n_rows:,} rows, but was mostly filled in training"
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


def mostly_rejected(counts: Counts) -> str | None:
    if counts.n_read >= _MIN_ROWS and counts.n_rejected > _MOSTLY * counts.n_read:
        return f"{counts.n_rejected:,} of {counts.n_read:,} rows cannot be read"
    return None


def _bounds(low: np.ndarray, high: np.ndarray) -> dict[Anomaly, np.ndarray]:
    """By column, the lower and upper limits beyond which a value is outside the range, or far."""
    with np.errstate(over="ignore"):
        span = high - low
        # Training may have seen the same values rounded to float32.
        slack = 1e-6 * np.maximum(abs(low), abs(high))
        slack = np.where(span > 0, np.minimum(slack, span / 100), slack)
        margin = np.maximum(_MARGIN * span, slack)
        # A column that kept clear of zero keeps half that distance, or smaller units would pass.
        below = np.where(low > span / 20, np.minimum(margin, low / 2), margin)
        above = np.where(-high > span / 20, np.minimum(margin, -high / 2), margin)
        outside, far = np.array([[low - slack, high + slack], [low - below, high + above]])
    return {Anomaly.OUTSIDE: outside, Anomaly.FAR: far}
