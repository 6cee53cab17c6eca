"""Rows as units of membership functions take them, for IncNet and FSM."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fastmine._core.table.moments import look_up_levels, scale_columns
from fastmine._core.threads import usable_threads
from fastmine.data.preprocessing.scaling import Limits, Scaling, learn_robust_scaling, winsorised
from fastmine.data.schema import Encoded, Kind
from fastmine.errors import DataError

MAX_SPARE = 256  # slots, for the levels that a stream brings later


class CodedRows(NamedTuple):
    numbers: np.ndarray  # float32, scaled
    slots: np.ndarray  # int32, by row and symbol: which of a unit's grades applies

    def take(self, rows: np.ndarray | slice) -> "CodedRows":
        return CodedRows(self.numbers[rows], self.slots[rows])


@dataclass(frozen=True, eq=False)
class Coder:
    """Scales numbers, and gives each level of a symbol a slot.

    A table with very many levels goes through data/preprocessing/target_encoding.py first.

    Numbers are centred on their mean, where a missing one stands. Whether a number is missing is a
    symbol too, with two levels, in the columns that had holes in training. A wild value counts as
    missing.
    """

    numbers: np.ndarray  # the positions of the columns
    centre: np.ndarray
    factor: np.ndarray
    deviation: np.ndarray  # after scaling
    categoricals: np.ndarray
    starts: np.ndarray  # by symbol: where its part of `slots` starts; and the end
    slots: np.ndarray  # of each symbol's missing value, its new level, and then its levels
    shares: np.ndarray  # by slot: of the training rows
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
        """Whatever the `scale`, the typical column ends up with a deviation of 1.

        With `n_spare` it leaves room for a stream: so many slots, and the constant columns.
        It uses the columns that are `selected`, or all. Those that hold a target encoding's
        `scores` have no wild values, and their missing ones get no symbol.
        """
        schema, wanted = table.schema, True if selected is None else selected
        numeric = (schema.mask(Kind.NUMBER) | schema.mask(Kind.DATE)) & wanted
        measured = numeric if scores is None else numeric & ~scores
        scaling, limits = learn_robust_scaling(table.values, scale, measured, n_threads)
        table = limits.apply(table)
        if scale in ("standard", "trimmed"):
            tame = winsorised(table.values, scaling, scale == "standard")
            scaling = Scaling(*np.where(measured, tame, scaling))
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
        """For more rows: spare slots go to new levels."""
        table = self.limits.apply(table)
        parts, n_used = [self.slots[:0]], self.slots.max(initial=-1) + 1
        for i, codes in enumerate(_codes(table, self.categoricals).T):
            own = self.slots[self.starts[i] : self.starts[i + 1]]
            n_levels = len(table.schema.levels.get(self.categoricals[i], "1"))
            own = np.concatenate([own, np.full(2 + n_levels - len(own), own[1])])
            homeless = (own == own[1]) & (np.bincount(codes, minlength=len(own)) > 0)
            homeless[1] = False
            housed = np.flatnonzero(homeless)[: len(self.shares) - n_used]
            own[housed] = n_used + np.arange(len(housed))
            n_used += len(housed)
            parts.append(own)
        starts = np.cumsum([len(each) for each in parts])
        return replace(self, starts=starts, slots=np.concatenate(parts))

    def rescaled(self, factor: np.ndarray) -> "Coder":
        """For a stream. A column that has outgrown its scale has outgrown its limits too."""
        outgrown = self.numbers[factor != self.factor]
        if not len(outgrown):
            return self
        limits = self.limits.take(~np.isin(self.limits.columns, outgrown))
        return replace(self, factor=factor, limits=limits)

    def code(self, table: Encoded, n_threads: int | None, fill: float = 0) -> CodedRows:
        table = self.limits.apply(table)
        numbers = np.empty((len(table), len(self.numbers)), dtype=np.float32)
        n_threads = usable_threads(n_threads, numbers.size + len(table) * len(self.categoricals))
        scale_columns(
            table.values, self.numbers, self.centre, self.factor, fill, numbers, n_threads
        )
        slots = _look_up(table, self.categoricals, self.starts, self.slots, n_threads)
        return CodedRows(numbers, slots)


def _codes(table: Encoded, categoricals: np.ndarray) -> np.ndarray:
    n_codes = 2 + max(map(len, table.schema.levels.values()), default=0) + 1
    return _look_up(
        table, categoricals, np.zeros_like(categoricals), np.arange(n_codes, dtype=np.int32), 1
    )


def _look_up(
    table: Encoded,
    categoricals: np.ndarray,
    starts: np.ndarray,
    entries: np.ndarray,
    n_threads: int,
) -> np.ndarray:
    symbolic = np.array([j in table.schema.levels for j in categoricals.tolist()], dtype=bool)
    return look_up_levels(table.values, categoricals, symbolic, starts, entries, n_threads)
