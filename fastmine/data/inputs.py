"""Rows as units of membership functions take them, for IncNet and FSM."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fastmine._core.moments import look_up_symbols, scale_columns
from fastmine._core.threads import usable_threads
from fastmine.data.scaling import Scaling, learn_scaling
from fastmine.data.schema import Encoded, Kind
from fastmine.errors import DataError

MAX_LEVELS = 256  # with a slot each; a column's rarer ones count as new levels
_SAMPLED_ROWS = 2000


class Inputs(NamedTuple):
    numbers: np.ndarray  # float32, scaled
    slots: np.ndarray  # int32, by row and symbol: which of a unit's grades applies

    def take(self, rows: np.ndarray | slice) -> "Inputs":
        return Inputs(self.numbers[rows], self.slots[rows])


@dataclass(frozen=True, eq=False)
class Coder:
    """Scales numbers, and gives each level of a symbol a slot.

    Numbers are centred on their mean, where a missing one stands. Whether a number is missing is a
    symbol too, with two levels, in the columns that had holes in training.
    """

    numbers: np.ndarray  # the positions of the columns
    centre: np.ndarray
    factor: np.ndarray
    deviation: np.ndarray  # after scaling
    symbols: np.ndarray
    starts: np.ndarray  # by symbol: where its part of `slots` starts; and the end
    slots: np.ndarray  # of each symbol's missing value, its new level, and then its levels
    shares: np.ndarray  # by slot: of the training rows
    spread: float  # half the mean squared distance between two rows

    @classmethod
    def learn(
        cls,
        table: Encoded,
        scale: str | None,
        n_threads: int | None,
        n_spare: int | None = None,
        selected: np.ndarray | None = None,
    ) -> "Coder":
        """Whatever the `scale`, the typical column ends up with a deviation of 1.

        With `n_spare` it leaves room for a stream: so many slots, and the constant columns.
        It uses the columns that are `selected`, or all.
        """
        schema, scaling = table.schema, learn_scaling(table.values, scale, n_threads)
        if scale in ("standard", "trimmed"):
            scaling = _without_wild_values(table.values, scaling, scale == "standard")
        wanted = True if selected is None else selected
        numeric = (schema.mask(Kind.NUMBER) | schema.mask(Kind.DATE)) & wanted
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
        symbols = np.flatnonzero((schema.mask(Kind.SYMBOL) & wanted) | (numeric & table.holes))

        slots, shares, n_slots, spread = [np.zeros(0)], [np.zeros(0)], 0, deviation @ deviation
        for j, codes in zip(symbols.tolist(), _codes(table, symbols).T, strict=True):
            counts = np.bincount(codes, minlength=2 + len(schema.levels.get(j, "1")))
            own = counts > 0
            if np.count_nonzero(own[2:]) > MAX_LEVELS:
                schema.warn_of_pooling(j)
            own[np.argsort(-counts, kind="stable")[MAX_LEVELS:]] = False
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
            symbols,
            np.cumsum([len(each) for each in slots]),
            np.concatenate(slots).astype(np.int32),
            np.concatenate([*shares, np.zeros(n_spare or 0 if schema.levels else 0)]),
            float(spread),
        )

    def extended(self, table: Encoded) -> "Coder":
        """For more rows: spare slots go to new levels."""
        parts, n_used = [self.slots[:0]], self.slots.max(initial=-1) + 1
        for i, codes in enumerate(_codes(table, self.symbols).T):
            own = self.slots[self.starts[i] : self.starts[i + 1]]
            n_levels = len(table.schema.levels.get(self.symbols[i], "1"))
            own = np.concatenate([own, np.full(2 + n_levels - len(own), own[1])])
            homeless = (own == own[1]) & (np.bincount(codes, minlength=len(own)) > 0)
            homeless[1] = False
            housed = np.flatnonzero(homeless)[: len(self.shares) - n_used]
            own[housed] = n_used + np.arange(len(housed))
            n_used += len(housed)
            parts.append(own)
        starts = np.cumsum([len(each) for each in parts])
        return replace(self, starts=starts, slots=np.concatenate(parts))

    def code(self, table: Encoded, n_threads: int | None, fill: float = 0) -> Inputs:
        numbers = np.empty((len(table), len(self.numbers)), dtype=np.float32)
        n_threads = usable_threads(n_threads, numbers.size + len(table) * len(self.symbols))
        scale_columns(
            table.values, self.numbers, self.centre, self.factor, fill, numbers, n_threads
        )
        slots = _look_up(table, self.symbols, self.starts, self.slots, n_threads)
        return Inputs(numbers, slots)


def _without_wild_values(values: np.ndarray, scaling: Scaling, sets_factor: bool) -> Scaling:
    """Where a few values have blown a column's deviation up, its moments with those drawn in."""
    sample = np.sort(values[:: 1 + len(values) // _SAMPLED_ROWS].astype(np.float64).T)
    last = np.maximum(np.count_nonzero(sample == sample, axis=1) - 1, 0)
    low, high = sample[np.arange(len(sample)), [last // 20, last - last // 20]]
    with np.errstate(over="ignore"):
        (wild,) = np.nonzero((low < high) & (scaling.deviation > high - low))
        if not len(wild):
            return scaling
        inner = sample[wild].T.clip((2 * low - high)[wild], (2 * high - low)[wild])
    tame, (centre, factor, mean, deviation) = (
        learn_scaling(inner, "standard", 1),
        map(np.copy, scaling),
    )
    mean[wild], deviation[wild] = tame.mean, tame.deviation
    factor[wild] = tame.factor if sets_factor else factor[wild]
    return Scaling(centre, factor, mean, deviation)


def _codes(table: Encoded, symbols: np.ndarray) -> np.ndarray:
    n_codes = 2 + max(map(len, table.schema.levels.values()), default=0) + 1
    return _look_up(table, symbols, np.zeros_like(symbols), np.arange(n_codes, dtype=np.int32), 1)


def _look_up(
    table: Encoded, symbols: np.ndarray, starts: np.ndarray, entries: np.ndarray, n_threads: int
) -> np.ndarray:
    symbolic = np.array([j in table.schema.levels for j in symbols.tolist()], dtype=bool)
    return look_up_symbols(table.values, symbols, symbolic, starts, entries, n_threads)
