"""Choosing the pairs of columns that get a table of their own."""

from heapq import heappop, heappush
from itertools import combinations

import numpy as np

from fastmine._core.hist.binning import MISSING
from fastmine.data.preprocessing.cross_fitting import sum_by

_COARSE_BINS = 12
_PRIOR_ROWS = 3


def best_pairs(
    bins: dict[int, np.ndarray], residuals: np.ndarray, weights: np.ndarray, n_pairs: int
) -> list[tuple[int, int]]:
    """The pairs of columns in whose coarse cells the residuals agree most, beyond chance.

    `bins` has some rows' bins by column, and `residuals` are by row and output. A cell's score sums
    the products of different rows' residuals, so for noise its mean is 0.
    """
    coarse = {j: _coarse(own) for j, own in bins.items()}
    prior = _PRIOR_ROWS * weights.mean()
    terms = np.asfortranarray(residuals * weights[:, None])
    squares = (terms * terms).sum(axis=1)

    def fit(a: int, b: int) -> tuple[float, np.ndarray, np.ndarray]:
        """The pair's score, each row's cell, and each cell's mean residual."""
        cells = (coarse[a] * (_COARSE_BINS + 1) + coarse[b]).astype(np.intp)
        sums, sizes = sum_by(cells, terms, 0), np.bincount(cells, weights) + prior
        excess = (sums * sums).sum(axis=1) - np.bincount(cells, squares)
        return float((excess / sizes).sum()), cells, sums / sizes[:, None]

    queue = sorted((-fit(*pair)[0], pair) for pair in combinations(sorted(coarse), 2))
    chosen: list[tuple[int, int]] = []
    # What a chosen pair explains is taken out, so the next is scored again before it is believed.
    while queue and queue[0][0] < 0 and len(chosen) < n_pairs:
        pair = heappop(queue)[1]
        score, cells, means = fit(*pair)
        if score > 0 and (not queue or score >= -queue[0][0]):
            chosen.append(pair)
            terms -= (means.T.take(cells, axis=1) * weights).T
            squares = (terms * terms).sum(axis=1)
        else:
            heappush(queue, (-score, pair))
    return chosen


def _coarse(bins: np.ndarray) -> np.ndarray:
    """Few bins stay apart, and many are joined into about equal groups. The last is for missing."""
    sizes = np.bincount(bins, minlength=MISSING + 1)[:MISSING]
    steps = sizes if np.count_nonzero(sizes) > _COARSE_BINS else sizes > 0
    groups = (steps.cumsum() - steps) * _COARSE_BINS // (steps.sum() or 1)
    return np.r_[groups, _COARSE_BINS].astype(np.uint8)[bins]
