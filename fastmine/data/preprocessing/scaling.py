"""Learns a centre and a scale for each column, and the limits beyond which values are outliers.

Outliers that count as missing values are called wild values, as in docs/neighbours.md.
"""

import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastmine._core.table.moments import column_moments, gap_limits
from fastmine._core.threads import usable_threads
from fastmine.data.schema import Encoded

METHODS = ("standard", "range", "trimmed", None)
# The relative positions of sampled rows. Steps of the golden ratio match no period in a table.
_SAMPLED = np.sort(np.arange(256) * (5**0.5 - 1) / 2 % 1)
_WINSORISED_ROWS = 2000
_TAIL = 6  # at most one value in so many is wild, on either side
_INFLATION = 1.5  # of the deviation, below which far values do no harm
# Far values that differ more often than this, and than once in so many rows, are a real range.
_HANDFUL = 10
_ROWS_PER_ERROR = 200
_CLUSTER_VALUES = 5
_CLUSTER_SPREAD = 10  # at most, in deviations of the other values


class Scaling(NamedTuple):
    """A scaled value is `(x - centre) * factor`. Statistics are of the values that are present."""

    centre: np.ndarray
    factor: np.ndarray  # 0 for a constant column, unless nothing is scaled
    mean: np.ndarray
    deviation: np.ndarray


class Limits(NamedTuple):
    """For the columns that had wild values in training, the range outside which a value is wild."""

    columns: np.ndarray = np.zeros(0, np.intp)
    low: np.ndarray = np.zeros(0)
    high: np.ndarray = np.zeros(0)

    def take(self, kept: np.ndarray) -> "Limits":
        return Limits(self.columns[kept], self.low[kept], self.high[kept])

    def wild(self, values: np.ndarray) -> np.ndarray:
        """A mask of the wild values, with one column for each of `columns`."""
        own = values[:, self.columns]
        return (own < self.low) | (own > self.high)

    def masked(self, values: np.ndarray, has_missing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The matrix with NaN for its wild values, and which columns then have missing values."""
        if not len(self.columns):
            return values, has_missing
        if (wild := self.wild(values)).any():
            values, has_missing = values.copy(order="K"), has_missing.copy()
            values[:, self.columns] = np.where(wild, np.nan, values[:, self.columns])
            has_missing[self.columns] |= wild.any(axis=0)
        return values, has_missing

    def apply(self, table: Encoded) -> Encoded:
        values, has_missing = self.masked(table.values, table.has_missing)
        if values is table.values:
            return table
        return replace(table, values=values, has_missing=has_missing)


def learn_scaling(values: np.ndarray, method: str | None, n_threads: int | None) -> Scaling:
    """Learn the scaling from all values, including any outliers."""
    return _scaling(values, method, _moments(values, n_threads))


def learn_robust_scaling(
    values: np.ndarray,
    method: str | None,
    numeric: np.ndarray,
    n_threads: int | None,
    keeps_clusters: bool = False,
) -> tuple[Scaling, Limits]:
    """The scaling without the wild values of the `numeric` columns, and their limits.

    Values are wild if they lie beyond a wide gap, inflate the standard deviation, and take only a
    handful of distinct values, as typing errors and codes do. With `keeps_clusters`, those that
    vary among themselves about as much as the others do are not wild either.
    """
    moments = _moments(values, n_threads)
    scaling = _scaling(values, method, moments)
    found = []
    for j in _suspects(values, moments, numeric).tolist() if method else ():
        column = values[:, [j]].astype(np.float64)
        ordered = np.sort(column[column == column])
        low, high = _lower_limit(ordered), -_lower_limit(-ordered[::-1])
        wild = (column < low) | (column > high)
        if not wild.any():
            continue
        tame = learn_scaling(np.where(wild, np.nan, column), method, 1)
        unit = tame.deviation.item()
        inflated = unit < scaling.deviation[j] / _INFLATION
        if inflated and not (keeps_clusters and _is_cluster(column[wild], unit)):
            found.append((j, low, high))
            for whole, own in zip(scaling, tame, strict=True):
                whole[j] = own.item()
    return scaling, Limits(*map(np.array, zip(*found, strict=True)))


def winsorised(values: np.ndarray, scaling: Scaling, sets_factor: bool) -> Scaling:
    """Replace the moments of heavy-tailed columns by those of their winsorised values."""
    sample = np.sort(values[:: 1 + len(values) // _WINSORISED_ROWS].astype(np.float64).T)
    last = np.maximum(np.count_nonzero(sample == sample, axis=1) - 1, 0)
    low, high = sample[np.arange(len(sample)), [last // 20, last - last // 20]]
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
        with warnings.catch_warnings(action="ignore"):  # of columns that are entirely missing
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
    if len(values) > len(_SAMPLED):
        least, greatest = moments[:2]
        sample = np.empty((values.shape[1], len(_SAMPLED) + 2))
        sample[:, 2:] = values[(_SAMPLED * len(values)).astype(np.intp)].T
        sample[:, 0], sample[:, 1] = least, greatest
    else:
        sample = np.array(values.T, np.float64, order="C")
    sample.sort()
    # A sample may hold more than its share of wild values, and only estimates the deviation.
    tame = gap_limits(sample, _TAIL - 2)[2]
    return (numeric & (tame < moments[3] / _INFLATION**0.5)).nonzero()[0]


def _lower_limit(ordered: np.ndarray) -> float:
    """The limit below which ascending values are wild, or -inf if none are.

    A gap with a varied range of values beyond it sets no limit, but one further out still may.
    """
    tail, handful = _TAIL, max(_HANDFUL, len(ordered) // _ROWS_PER_ERROR)
    while True:
        limit = gap_limits(ordered[None], tail)[0].item()
        far = ordered[: ordered.searchsorted(limit)]
        if len(np.unique(far)) <= handful:
            return limit
        tail = len(ordered) // len(far) + 1


def _is_cluster(far: np.ndarray, unit: float) -> bool:
    spread = learn_scaling(far[:, None], "standard", 1).deviation.item()
    return len(np.unique(far)) >= _CLUSTER_VALUES and spread / _CLUSTER_SPREAD < unit
