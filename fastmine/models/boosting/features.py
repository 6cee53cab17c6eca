"""The columns of bins that boosted trees split.

Each column of the table gives one feature. A few levels are put in the order of the target's means.
Many levels are put in the order of their frequency, and their cross-fitted means are further
features. For new rows, every feature of a categorical column is just a bin for each level.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastmine._core.hist.binning import MISSING, cut_columns, find_bins
from fastmine._core.table.presort import SortedColumns
from fastmine._core.threads import usable_threads
from fastmine.data.preprocessing.cross_fitting import CrossFitting, sum_by
from fastmine.data.preprocessing.target_encoding import MAX_LEVELS, learn_level_means, level_codes
from fastmine.data.schema import Encoded, Kind
from fastmine.models.boosting.objective import Objective

FEW_LEVELS = 12
_SAMPLED_ROWS = 30_000  # from which thresholds are chosen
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


def has_many_levels(table: Encoded) -> bool:
    return any(len(levels) > FEW_LEVELS for levels in table.schema.levels.values())


def bin_rows(
    table: Encoded,
    objective: Objective,
    weights: np.ndarray | None,
    fitting: CrossFitting | None,
    max_bins: int,
    n_threads: int | None,
) -> BinnedRows:
    """`fitting` is needed if the table `has_many_levels`."""
    schema, (n_rows, n_columns) = table.schema, table.values.shape
    features = _numeric(
        table.values, schema.mask(Kind.DATE), table.has_missing, max_bins, n_threads
    )
    has_levels, encoded = np.zeros(n_columns, bool), []
    for j, levels in schema.levels.items():
        codes, n_codes = level_codes(table, j), len(levels) + 2
        if len(levels) <= FEW_LEVELS:
            bins = _ranks(_leading_means(codes, n_codes, objective, weights))
        else:
            assert fitting
            bins = _by_frequency(np.bincount(codes, minlength=n_codes))
            means, scores = learn_level_means(
                table, j, objective.y, objective.n_classes, fitting, len(levels) > MAX_LEVELS
            )
            if scores.size:
                encoded.append((j, means.scores, scores))
        features[j], has_levels[j] = _Feature.of_levels(j, bins), 2 < n_codes <= MISSING

    width = n_columns + sum(scores.shape[1] for *_, scores in encoded)
    by_row, by_column = (
        np.empty((n_rows, width), np.uint8),
        np.zeros((width, n_rows + 63 & ~63), "u1"),
    )
    own = slice(n_columns)
    Features.of(features).code(table.values, by_column.T[:n_rows, own], by_row[:, own], n_threads)
    n_bins = [int(f.keys.max()) + 1 if f.is_categorical else len(f.keys) + 1 for f in features]
    for j, by_level, scores in encoded:
        own, plain = (
            slice(len(features), len(features) + scores.shape[1]),
            np.zeros(scores.shape[1], bool),
        )
        cuts = _numeric(scores, plain, plain, max_bins, n_threads)
        Features.of(cuts).code(scores, by_column.T[:n_rows, own], by_row[:, own], n_threads)
        for cut, level_scores in zip(cuts, by_level.T, strict=True):
            features.append(_Feature.of_levels(j, cut.keys.searchsorted(level_scores)))
            n_bins.append(len(cut.keys) + 1)
    varies = np.ptp(by_column[:, :n_rows], axis=1) > 0
    has_levels = np.r_[has_levels, np.zeros(width - n_columns, bool)]
    return BinnedRows(
        Features.of(features), by_row, by_column, np.array(n_bins, np.int32) * varies, has_levels
    )


def _numeric(
    values: np.ndarray,
    dated: np.ndarray,
    has_missing: np.ndarray,
    max_bins: int,
    n_threads: int | None,
) -> list[_Feature]:
    """Every column as one of numbers. Where training had no missing value, the median fills one."""
    if len(values) > _SAMPLED_ROWS:
        values = values[np.sort(np.random.default_rng(0).integers(len(values), size=_SAMPLED_ROWS))]
    n_threads = usable_threads(n_threads, 10 * values.size)
    columns = SortedColumns.sort(values, np.zeros(len(values), np.int32), 1, n_threads)
    thresholds, n_cuts = cut_columns(columns, dated, n_threads, max_bins - 1)
    fills = np.where(has_missing, np.nan, columns.medians()).tolist()
    return [_Feature(j, thresholds[j, :n], False, fills[j]) for j, n in enumerate(n_cuts.tolist())]


def _leading_means(
    codes: np.ndarray, n_codes: int, objective: Objective, weights: np.ndarray | None
) -> np.ndarray:
    """By level, the shrunk mean of the target, or of the mix of classes that differs most."""
    weights = np.ones(len(codes)) if weights is None else weights
    if (n_classes := objective.n_classes or 0) > 2:
        cells = np.bincount(codes * n_classes + objective.y, weights, n_codes * n_classes)
        sums = cells.reshape(n_codes, n_classes)
    else:
        sums = sum_by(codes, (weights * objective.y)[:, None], n_codes)
    sizes = np.bincount(codes, weights, n_codes)[:, None]
    sums, sizes = sums - sizes * sums.sum(axis=0) / sizes.sum(), sizes + _PRIOR_ROWS
    axis = np.linalg.svd(sums / np.sqrt(sizes), full_matrices=False)[2][0] if n_classes > 2 else [1]
    return (sums / sizes * axis).sum(axis=1)


def _by_frequency(sizes: np.ndarray) -> np.ndarray:
    if len(sizes) <= MISSING:
        return _ranks(sizes)
    return (_BINS_PER_DOUBLING * np.log2(1 + sizes)).astype(np.intp)


def _ranks(values: np.ndarray) -> np.ndarray:
    return np.argsort(values, kind="stable").argsort()
