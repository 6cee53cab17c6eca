"""The columns of bins that boosted trees split.

Each column of the table gives one feature. A few levels are put in the order of the target's means.
Many levels are put in the order of their frequency, and their cross-fitted means are further
features. For new rows, every feature of a categorical column is just a bin for each level.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastmine._core.hist.binning import MISSING, cut_columns, find_bins
from fastmine._core.table.presort import SortedColumns
from fastmine._core.threads import usable_threads
from fastmine.data.preprocessing.cross_fitting import CrossFitting, sum_by
from fastmine.data.preprocessing.target_encoding import MAX_LEVELS, learn_level_means, level_codes
from fastmine.data.profile import profile_of
from fastmine.data.schema import Encoded, Kind
from fastmine.models.boosting.objective import Objective

FEW_LEVELS = 12
_MIN_SAMPLE, _MAX_SAMPLE = 10_000, 50_000  # the bounds of the sample that gives the thresholds
_PRIOR_ROWS = 5  # of average target, which each level has besides its own
_BINS_PER_DOUBLING = 4  # of the frequency, where levels are too many for a bin each


@dataclass(frozen=True, eq=False)
class Features:
    """How a row becomes bins. _core/hist/search.pxd describes all fields but the first."""

    sources: np.ndarray  # by feature: its column in the table
    keys: np.ndarray
    starts: np.ndarray
    is_categorical: np.ndarray
    fills: np.ndarray

    @classmethod
    def of(cls, features: "list[_Feature]") -> "Features":
        return cls(
            np.array([each.source for each in features], np.int64),
            np.concatenate([*(each.keys for each in features), [0.0]]),
            np.cumsum([0, *(len(each.keys) for each in features)]),
            np.array([each.is_categorical for each in features], bool),
            np.array([each.fill for each in features], np.float64),
        )

    def take(self, kept: np.ndarray, kept_keys: np.ndarray) -> "Features":
        """With only some features and their keys, both given as masks."""
        starts = np.r_[0, kept_keys.cumsum()][self.starts[np.r_[kept, True]]]
        keys = np.r_[self.keys[kept_keys], 0]
        return Features(
            self.sources[kept], keys, starts, self.is_categorical[kept], self.fills[kept]
        )

    def code(
        self, values: np.ndarray, out: np.ndarray, copy: np.ndarray | None, n_threads: int | None
    ) -> None:
        """Write the bins of a matrix that has a column for each feature."""
        n_threads = usable_threads(n_threads, 3 * values.size)
        keys = self.keys, self.starts, self.is_categorical, self.fills
        find_bins(values, *keys, out, n_threads, copy)

    def by_column(self, values: np.ndarray, n_threads: int | None) -> np.ndarray:
        """The bins of a table's matrix, by feature and row."""
        bins = np.empty((len(self.sources), len(values)), np.uint8)
        self.code(values[:, self.sources], bins.T, None, n_threads)
        return bins


class _Feature(NamedTuple):
    source: int
    keys: np.ndarray
    is_categorical: bool
    fill: float

    @classmethod
    def of_levels(cls, source: int, bins: np.ndarray) -> "_Feature":
        """`bins` are those of a missing value, a new level and each level."""
        # A missing value is filled with the code of one more level.
        return cls(source, np.roll(bins, -1).astype(np.float64), True, len(bins) - 2)


class BinnedRows(NamedTuple):
    """The training rows, as the booster takes them."""

    features: Features
    by_row: np.ndarray
    by_column: np.ndarray  # padded to a multiple of 64 rows
    n_bins: np.ndarray  # by feature; 0 if it is not to be split
    has_levels: np.ndarray  # by feature: whether one bin may be parted from all others
    owners: np.ndarray  # by feature: the index of the cross-fitting that gave it, or else -1

    def of_member(self, index: int) -> "BinnedRows":
        return self._replace(n_bins=self.n_bins * np.isin(self.owners, (-1, index)))


def has_many_levels(table: Encoded) -> bool:
    return any(len(levels) > FEW_LEVELS for levels in table.schema.levels.values())


def bin_rows(
    table: Encoded,
    objective: Objective,
    weights: np.ndarray | None,
    fittings: list[CrossFitting],
    max_bins: int,
    n_threads: int | None,
) -> BinnedRows:
    """Each of the `fittings` gives features of its own to the columns with many levels."""
    schema, (n_rows, n_columns) = table.schema, table.values.shape
    dated = schema.mask(Kind.DATE)
    features = _numeric(table.values, dated, table.has_missing, max_bins, n_threads)
    encoded = []
    for j, levels in schema.levels.items():
        codes, n_codes = level_codes(table, j), len(levels) + 2
        if len(levels) <= FEW_LEVELS:
            bins = _by_mean(codes, n_codes, objective, weights)
        else:
            bins = _by_frequency(np.bincount(codes, minlength=n_codes))
            for owner, fitting in enumerate(fittings):
                encoded += [
                    (owner, *each) for each in _encoded(table, j, objective, fitting, max_bins)
                ]
        features[j] = _Feature.of_levels(j, bins)

    width = n_columns + len(encoded)
    by_row = np.empty((n_rows, width), np.uint8)
    by_column = np.zeros((width, n_rows + -n_rows % 64), np.uint8)
    outputs = by_column.T[:n_rows, :n_columns], by_row[:, :n_columns]
    Features.of(features).code(table.values, *outputs, n_threads)
    n_bins = [int(f.keys.max()) + 1 if f.is_categorical else len(f.keys) + 1 for f in features]
    has_levels, owners = np.zeros(width, bool), np.full(width, -1)
    has_levels[[j for j, levels in schema.levels.items() if len(levels) + 2 <= MISSING]] = True
    for j, (owner, feature, bins) in enumerate(encoded, n_columns):
        owners[j], by_row[:, j], by_column[j, :n_rows] = owner, bins, bins
        features.append(feature)
        n_bins.append(int(bins.max()) + 1)
    counts = np.array(n_bins, np.int32) * (np.ptp(by_column[:, :n_rows], axis=1) > 0)
    return BinnedRows(Features.of(features), by_row, by_column, counts, has_levels, owners)


def bin_numbers(values: np.ndarray, max_bins: int, n_sampled: int) -> BinnedRows:
    """A quick binning, which takes levels' codes for numbers and looks at every nth row only."""
    (n_rows, width), sample = values.shape, values[:: 1 + len(values) // n_sampled]
    plain = np.zeros(width, bool)
    features = Features.of(_numeric(sample, plain, np.isnan(sample).any(axis=0), max_bins, 1))
    by_row = np.empty((n_rows, width), np.uint8)
    by_column = np.zeros((width, n_rows + -n_rows % 64), np.uint8)
    features.code(values, by_column.T[:n_rows], by_row, 1)
    counts = (np.diff(features.starts) + 1) * (np.ptp(by_column[:, :n_rows], axis=1) > 0)
    return BinnedRows(
        features, by_row, by_column, counts.astype(np.int32), plain, np.full(width, -1)
    )


def _encoded(
    table: Encoded, j: int, objective: Objective, fitting: CrossFitting, max_bins: int
) -> Iterator[tuple[_Feature, np.ndarray]]:
    """For each of a column's scores: its feature, and the training rows' cross-fitted bins."""
    seeks_contrasts = len(table.schema.levels[j]) > MAX_LEVELS
    y, n_classes = objective.y, objective.n_classes
    means, scores = learn_level_means(table, j, y, n_classes, fitting, seeks_contrasts)
    if scores.size:
        plain, bins = np.zeros(scores.shape[1], bool), np.empty(scores.shape, np.uint8, order="F")
        cuts = _numeric(scores, plain, plain, max_bins, 1)
        Features.of(cuts).code(scores, bins, None, 1)
        for cut, by_level, own in zip(cuts, means.scores.T, bins.T, strict=True):
            yield _Feature.of_levels(j, cut.keys.searchsorted(by_level)), own


def _numeric(
    values: np.ndarray,
    dated: np.ndarray,
    has_missing: np.ndarray,
    max_bins: int,
    n_threads: int | None,
) -> list[_Feature]:
    """Every column as one of numbers. Where training had no missing value, the median fills one."""
    n_sampled = min(max(len(values) // 8, _MIN_SAMPLE), _MAX_SAMPLE)
    if len(values) > 2 * n_sampled:
        # With each column's extremes, a flag that the sample misses still gets its threshold.
        rows = np.sort(np.random.default_rng(0).integers(len(values), size=n_sampled))
        profile, values = profile_of(values, n_threads), values[rows]
        values[0], values[1] = profile.low, profile.high
    n_threads = usable_threads(n_threads, 10 * values.size)
    columns = SortedColumns.sort(values, np.zeros(len(values), np.int32), 1, n_threads)
    thresholds, n_cuts = cut_columns(columns, dated, n_threads, max_bins - 1)
    fills = np.where(has_missing, np.nan, columns.medians()).tolist()
    return [_Feature(j, thresholds[j, :n], False, fills[j]) for j, n in enumerate(n_cuts.tolist())]


def _by_mean(
    codes: np.ndarray, n_codes: int, objective: Objective, weights: np.ndarray | None
) -> np.ndarray:
    """The levels' ranks by the target's mean, or that of the mix of classes that differs most.

    A level without rows joins the one that is nearest to the average.
    """
    weights = np.ones(len(codes)) if weights is None else weights
    if (n_classes := objective.n_classes or 0) > 2:
        cells = np.bincount(codes * n_classes + objective.y, weights, n_codes * n_classes)
        sums = cells.reshape(n_codes, n_classes)
    else:
        sums = sum_by(codes, (weights * objective.y)[:, None], n_codes)
    sizes = np.bincount(codes, weights, n_codes)[:, None]
    sums, sizes = sums - sizes * sums.sum(axis=0) / sizes.sum(), sizes + _PRIOR_ROWS
    axis = np.linalg.svd(sums / np.sqrt(sizes), full_matrices=False)[2][0] if n_classes > 2 else [1]
    means, is_seen = (sums / sizes * axis).sum(axis=1), sizes[:, 0] > _PRIOR_ROWS
    ranks = _ranks(means)
    return np.where(is_seen, ranks, ranks[np.where(is_seen, abs(means), np.inf).argmin()])


def _by_frequency(sizes: np.ndarray) -> np.ndarray:
    if len(sizes) <= MISSING:
        return _ranks(sizes)
    return (_BINS_PER_DOUBLING * np.log2(1 + sizes)).astype(np.intp)


def _ranks(values: np.ndarray) -> np.ndarray:
    return np.argsort(values, kind="stable").argsort()
