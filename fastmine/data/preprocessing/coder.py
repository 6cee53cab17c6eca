"""Codes rows as scaled numbers and indices of levels, for IncNet, FSM and the linear models."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fastmine._core.table.moments import look_up_levels, scale_columns
from fastmine._core.threads import usable_threads
from fastmine.data.preprocessing.scaling import Limits, Scaling, learn_robust_scaling, winsorised
from fastmine.data.schema import Encoded, Kind
from fastmine.errors import DataError

MAX_SPARE = 256  # slots that are kept free for the levels that a stream brings later


class CodedRows(NamedTuple):
    """Rows as the kernels take them."""

    numbers: np.ndarray  # float32, scaled
    slots: np.ndarray  # int32, by row and categorical column: the slot of its level

    def take(self, rows: np.ndarray | slice) -> "CodedRows":
        return CodedRows(self.numbers[rows], self.slots[rows])


@dataclass(frozen=True, eq=False)
class Coder:
    """Scales the numeric columns, and gives each level of a categorical one a slot.

    A slot is a position in the one-hot coding of all categorical columns. A unit has one grade for
    each. A table with very many levels goes through `TargetEncoding` first.

    Numbers are centred on their mean, and a wild value counts as missing. A numeric column that had
    missing values in training also appears among the `categoricals`, as an indicator.
    """

    numbers: np.ndarray  # the positions of the numeric columns
    centre: np.ndarray
    factor: np.ndarray
    deviation: np.ndarray  # after scaling
    categoricals: np.ndarray
    starts: np.ndarray  # where each categorical column's part of `slots` starts; and the end
    slots: np.ndarray  # for each column: that of a missing value, of a new level, of each level
    shares: np.ndarray  # by slot: its share of the training rows
    spread: float  # half the mean squared distance between two rows
    limits: Limits

    @classmethod
    def learn(
        cls,
        table: Encoded,
        scale: str | None,
        n_threads: int | None,
        n_spare: int | None = None,
        selected: np.ndarray | None = None,
        scores: np.ndarray | None = None,
    ) -> "Coder":
        """Fit the coder so that, whatever the `scale`, the typical column has a deviation of 1.

        `n_spare` prepares it for a stream: it keeps so many slots free, and keeps constant columns.
        `selected` masks the columns to use. `scores` masks those that hold a target encoding, which
        have no wild values and get no indicator of missing ones.
        """
        schema, wanted = table.schema, True if selected is None else selected
        numeric = (schema.mask(Kind.NUMBER) | schema.mask(Kind.DATE)) & wanted
        measured = numeric if scores is None else numeric & ~scores
        scaling, limits = learn_robust_scaling(table.values, scale, measured, n_threads)
        table = limits.apply(table)
        if scale in ("standard", "trimmed"):
            clipped = winsorised(table.values, scaling, scale == "standard")
            scaling = Scaling(*np.where(measured, clipped, scaling))
        factor = np.where(numeric & (scaling.deviation > 0), scaling.factor, 0)
        deviation = scaling.deviation * factor
        if deviation.any():
            if scaling.deviation[numeric].max() < 1e-308:
                name = schema.names[deviation.argmax()]
                raise DataError(f"column {name!r} varies too little to be scaled: multiply it")
            top = deviation.max()
            unit = top * np.sqrt(np.mean((deviation[deviation > 0] / top) ** 2))
            unit = max(unit, factor.max() / 1.7e308)  # a subnormal spread cannot be brought to 1
            factor, deviation = factor / unit, deviation / unit
        numbers = np.flatnonzero(factor if n_spare is None else numeric)
        categoricals = np.flatnonzero(
            (schema.mask(Kind.CATEGORICAL) & wanted) | (measured & table.has_missing)
        )

        slots, shares, n_slots, spread = [np.zeros(0)], [np.zeros(0)], 0, deviation @ deviation
        for j, codes in zip(categoricals.tolist(), _codes(table, categoricals).T, strict=True):
            counts = np.bincount(codes, minlength=2 + len(schema.levels.get(j, "1")))
            own = counts > 0
            own[:2] = True
            local = own.cumsum() - 1
            local[~own] = local[1]
            slots.append(n_slots + local)
            shares.append(np.bincount(local, counts) / len(codes))
            n_slots += len(shares[-1])
            spread += 1 - shares[-1] @ shares[-1]
        return cls(
            numbers,
            scaling.mean[numbers],
            factor[numbers],
            deviation[numbers],
            categoricals,
            np.cumsum([len(each) for each in slots]),
            np.concatenate(slots).astype(np.int32),
            np.concatenate([*shares, np.zeros(n_spare or 0 if schema.levels else 0)]),
            float(spread),
            limits,
        )

    def extended(self, table: Encoded) -> "Coder":
        """The coder with spare slots assigned to the new levels in a stream's batch."""
        table = self.limits.apply(table)
        parts, n_used = [self.slots[:0]], self.slots.max(initial=-1) + 1
        for i, codes in enumerate(_codes(table, self.categoricals).T):
            own = self.slots[self.starts[i] : self.starts[i + 1]]
            n_levels = len(table.schema.levels.get(self.categoricals[i], "1"))
            own = np.concatenate([own, np.full(2 + n_levels - len(own), own[1])])
            needs_slot = (own == own[1]) & (np.bincount(codes, minlength=len(own)) > 0)
            needs_slot[1] = False
            assigned = np.flatnonzero(needs_slot)[: len(self.shares) - n_used]
            own[assigned] = n_used + np.arange(len(assigned))
            n_used += len(assigned)
            parts.append(own)
        starts = np.cumsum([len(each) for each in parts])
        return replace(self, starts=starts, slots=np.concatenate(parts))

    def rescaled(self, factor: np.ndarray) -> "Coder":
        """The coder with new scale factors. A column whose factor changes loses its limits."""
        outgrown = self.numbers[factor != self.factor]
        if not len(outgrown):
            return self
        limits = self.limits.take(~np.isin(self.limits.columns, outgrown))
        return replace(self, factor=factor, limits=limits)

    def code(self, table: Encoded, n_threads: int | None, fill: float = 0) -> CodedRows:
        """Code the rows, with `fill` in the place of missing numbers."""
        table = self.limits.apply(table)
        numbers = np.empty((len(table), len(self.numbers)), dtype=np.float32)
        n_threads = usable_threads(n_threads, numbers.size + len(table) * len(self.categoricals))
        scale_columns(
            table.values, self.numbers, self.centre, self.factor, fill, numbers, n_threads
        )
        slots = _look_up(table, self.categoricals, self.starts, self.slots, n_threads)
        return CodedRows(numbers, slots)


def _codes(table: Encoded, categoricals: np.ndarray) -> np.ndarray:
    """By row and column: 0 for a missing value, 1 for a new level, or 2 plus the level."""
    n_codes = 2 + max(map(len, table.schema.levels.values()), default=0) + 1
    starts, codes = np.zeros_like(categoricals), np.arange(n_codes, dtype=np.int32)
    return _look_up(table, categoricals, starts, codes, 1)


def _look_up(
    table: Encoded, columns: np.ndarray, starts: np.ndarray, entries: np.ndarray, n_threads: int
) -> np.ndarray:
    has_levels = np.array([j in table.schema.levels for j in columns.tolist()], dtype=bool)
    return look_up_levels(table.values, columns, has_levels, starts, entries, n_threads)
