"""The one scaler: a centre and a unit for each column, and the limits of its wild values."""

import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastmine._core.moments import column_moments
from fastmine._core.threads import usable_threads
from fastmine.data.schema import Encoded

METHODS = ("standard", "range", "trimmed", None)
_SCREENED_ROWS = 256
_WINSORISED_ROWS = 2000
_TAIL = 6  # at most one value in so many is wild, on either side
_GAP = 2.5  # how many times as far as the others wild values lie, at least
_LONE_GAP = 10  # the same for a single value, since a heavy tail often ends in one that stands out
_INFLATION = 1.5  # of the deviation, below which far values do no harm
_CLUSTER_VALUES = 5
_FEW_VALUES = 20


class Scaling(NamedTuple):
    """A scaled value is `(x - centre) * factor`. Statistics are of the values that are present."""

    centre: np.ndarray
    factor: np.ndarray  # 0 for a constant column, unless nothing is scaled
    mean: np.ndarray
    deviation: np.ndarray


class Limits(NamedTuple):
    """For the columns that had wild values in training: beyond what a value counts as missing."""

    columns: np.ndarray = np.zeros(0, np.intp)
    low: np.ndarray = np.zeros(0)
    high: np.ndarray = np.zeros(0)

    def take(self, kept: np.ndarray) -> "Limits":
        return Limits(self.columns[kept], self.low[kept], self.high[kept])

    def wild(self, values: np.ndarray) -> np.ndarray:
        """By row, for each of the `columns`."""
        own = values[:, self.columns]
        return (own < self.low) | (own > self.high)

    def masked(self, values: np.ndarray, holes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The matrix with NaN for its wild values, and which columns then have missing values."""
        if not len(self.columns):
            return values, holes
        if (wild := self.wild(values)).any():
            values, holes = values.copy(order="K"), holes.copy()
            values[:, self.columns] = np.where(wild, np.nan, values[:, self.columns])
            holes[self.columns] |= wild.any(axis=0)
        return values, holes

    def apply(self, table: Encoded) -> Encoded:
        values, holes = self.masked(table.values, table.holes)
        return table if values is table.values else replace(table, values=values, holes=holes)


def learn_scaling(values: np.ndarray, method: str | None, n_threads: int | None) -> Scaling:
    """From all values as they are."""
    return _scaling(values, method, _moments(values, n_threads))


def learn_robust_scaling(
    values: np.ndarray,
    method: str | None,
    numeric: np.ndarray,
    n_threads: int | None,
    keeps_clusters: bool = False,
) -> tuple[Scaling, Limits]:
    """The scaling without the wild values of the `numeric` columns, and their limits.

    Values are wild if they are few, lie beyond a wide gap, and inflate the deviation. With
    `keeps_clusters`, those that vary among themselves about as the others do are not.
    """
    moments = _moments(values, n_threads)
    scaling = _scaling(values, method, moments)
    found = []
    for j in _suspects(values, moments, numeric).tolist() if method else ():
        column = values[:, [j]].astype(np.float64)
        (low,), (high,) = _limits(column.T)
        wild = (column < low) | (column > high)
        tame = learn_scaling(np.where(wild, np.nan, column), method, 1)
        unit = tame.deviation.item()
        harms = unit < scaling.deviation[j] / _INFLATION
        if harms and not (keeps_clusters and _is_cluster(column[wild], unit)):
            found.append((j, low, high))
            for whole, own in zip(scaling, tame, strict=True):
                whole[j] = own.item()
    return scaling, Limits(*map(np.array, zip(*found, strict=True)))


def winsorised(values: np.ndarray, scaling: Scaling, sets_factor: bool) -> Scaling:
    """Where a heavy tail has blown a column's deviation up, its moments with the tail drawn in."""
    sample = np.sort(values[:: 1 + len(values) // _WINSORISED_ROWS].astype(np.float64).T)
    low, high = _inner_range(sample, 20)
    with np.errstate(over="ignore"):
        (heavy,) = np.nonzero((low < high) & (scaling.deviation > high - low))
        if not len(heavy):
            return scaling
        inner = sample[heavy].T.clip((2 * low - high)[heavy], (2 * high - low)[heavy])
    tame = learn_scaling(inner, "standard", 1)
    centre, factor, mean, deviation = map(np.copy, scaling)
    mean[heavy], deviation[heavy] = tame.mean, tame.deviation
    factor[heavy] = tame.factor if sets_factor else factor[heavy]
    return Scaling(centre, factor, mean, deviation)


def _moments(values: np.ndarray, n_threads: int | None) -> tuple[np.ndarray, ...]:
    return column_moments(values, usable_threads(n_threads, values.size))


def _scaling(values: np.ndarray, method: str | None, moments: tuple[np.ndarray, ...]) -> Scaling:
    low, high, mean, deviation = moments
    if method is None:
        return Scaling(np.zeros(len(mean)), np.ones(len(mean)), mean, deviation)
    if method == "trimmed":
        with warnings.catch_warnings(action="ignore"):  # of columns that are all holes
            ends = [np.nanpercentile(column.astype(np.float64), [5, 95]) for column in values.T]
        inner = np.transpose(ends)
        low, high = np.where(inner[0] < inner[1], inner, [low, high])
    centre, unit = low / 2 + high / 2, high / 2 - low / 2
    if method == "standard":
        centre, unit = mean, deviation
    factor = np.where(low < high, 1 / np.maximum(unit, 1e-308), 0)
    return Scaling(centre, factor, mean, deviation)


def _suspects(
    values: np.ndarray, moments: tuple[np.ndarray, ...], numeric: np.ndarray
) -> np.ndarray:
    """The columns in which a sample of the rows, with the true extremes, shows a wide gap."""
    least, greatest, _, deviation = moments
    if len(values) > _SCREENED_ROWS:  # steps of the golden ratio fall in with no period of the rows
        steps = np.arange(_SCREENED_ROWS) * (5**0.5 - 1) / 2 % 1
        values = values[(steps * len(values)).astype(np.intp)]
    sample = values.T.copy()
    sample.sort()
    low, high = _inner_range(sample, _TAIL)
    (wide,) = np.nonzero(numeric & (deviation / 2 > 0.75 * (high / 2 - low / 2)))
    if not len(wide):
        return wide
    low, high = _limits(np.column_stack([sample[wide], least[wide], greatest[wide]]))
    return wide[(low > -np.inf) | (high < np.inf)]


def _inner_range(ordered: np.ndarray, tail: int) -> np.ndarray:
    """The ends of each sorted line, without one value in `tail` on either side."""
    last = np.maximum(np.count_nonzero(ordered == ordered, axis=1) - 1, 0)
    return ordered[np.arange(len(ordered)), [last // tail, last - last // tail]]


def _limits(lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each line of values: the limits that gaps set on its two sides, or infinity."""
    ordered = np.sort(np.concatenate([lines, -lines]))
    counts = np.count_nonzero(ordered == ordered, axis=1)[:, None]
    # A gap follows the k least values. Distances are from the far side of the inner range.
    k = np.arange(1, lines.shape[1] // _TAIL + 1)
    origin, ends = _inner_range(ordered, _TAIL)[1][:, None], ordered[:, k]
    beyond = ordered[:, k - 1 - k // 10]  # a tenth of the k may lie in the gap
    # A column of a few settings, such as 10, 20, 50 and 100, has gaps by nature.
    is_coarse = (ordered[:, 1:] > ordered[:, :-1]).sum(axis=1, keepdims=True) < _FEW_VALUES
    for_varied = np.where(is_coarse, _LONE_GAP, _LONE_GAP ** (k**-0.5))
    ratios = np.where(ordered[:, k // 10] < beyond, for_varied, _LONE_GAP ** (1 / k)).clip(_GAP)
    with np.errstate(over="ignore", invalid="ignore"):
        limits = origin - ratios * (origin - ends)
    found = (beyond < limits) & (k <= counts // _TAIL)
    # In a sparse column, the values that are left must still vary.
    n_varied = counts - np.count_nonzero(ordered == origin, axis=1)[:, None] - k
    found &= (ends < origin) & (k <= 2 * n_varied)
    limits = np.where(found, limits, -np.inf).max(axis=1, initial=-np.inf)
    return limits[: len(lines)], -limits[len(lines) :]


def _is_cluster(far: np.ndarray, unit: float) -> bool:
    spread = learn_scaling(far[:, None], "standard", 1).deviation.item()
    return len(np.unique(far)) >= _CLUSTER_VALUES and spread / _LONE_GAP < unit
