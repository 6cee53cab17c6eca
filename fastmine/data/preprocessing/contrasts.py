"""Other columns whose effect on the target differs from level to level.

The mean of a level misses that: a discount may raise one product's sales and lower another's.
"""

import numpy as np

from fastmine.data.schema import Encoded, Kind

MAX_CONTRASTS = 2
_MAX_ROWS = 8000
_MAX_COLUMNS = 64
_MAX_TARGETS = 3
_LEAST_SHARE = 0.05  # of the residuals' variance
_LEAST_LEVEL_ROWS = 5  # in the level of an average row
_CLEAR = 4  # standard errors


def find_contrasts(
    table: Encoded, j: int, codes: np.ndarray, residuals: np.ndarray, weights: np.ndarray
) -> list[np.ndarray]:
    """Residuals times the side, 1 or -1, of another column, where their mean varies by level.

    `codes` are the levels of column j. The residuals are by row and target.
    """
    # All rows of some levels show more than some rows of all levels.
    rows = np.flatnonzero(codes % (1 + len(codes) // _MAX_ROWS) == 0)
    rows = rows[:: 1 + len(rows) // (2 * _MAX_ROWS)]
    levels, found = codes[rows], []
    sizes = np.maximum(np.bincount(levels), 1)
    # A row's target is in the residuals of its level's other rows, by way of their scores. In small
    # levels, a contrast would give it away.
    if not (n_pairs := (sizes - 1).sum()) or np.bincount(codes)[codes].mean() < _LEAST_LEVEL_ROWS:
        return []
    others = [k for k, kind in enumerate(table.schema.kinds) if kind is not Kind.IGNORED and k != j]
    sampled, row_shares = residuals[rows, :_MAX_TARGETS].T * weights[rows], 1 / sizes[levels]
    for k in others[:_MAX_COLUMNS]:
        for i, terms in enumerate(sampled * _sides(table, k, rows, rows)):
            terms -= terms.mean()
            # The covariance of two rows of one level, as in a one-way analysis of variance.
            squares = terms * terms
            excess = (np.bincount(levels, terms) ** 2 / sizes).sum() - (squares * row_shares).sum()
            share = excess / n_pairs / (squares.mean() or 1)
            if share > max(
                _LEAST_SHARE, _CLEAR * np.sqrt(2 * np.count_nonzero(sizes > 1)) / n_pairs
            ):
                found.append((share, k, i))
    best = sorted(found, reverse=True)[:MAX_CONTRASTS]
    return [residuals[:, i] * _sides(table, k, slice(None), rows) for _, k, i in best]


def _sides(table: Encoded, k: int, rows: np.ndarray | slice, sample: np.ndarray) -> np.ndarray:
    """1 or -1 for two halves of the column, as a sample shows them, and 0 for a missing value."""
    column, some = table.values[rows, k], table.values[sample[:: 1 + len(sample) // 256], k]
    if not len(some := np.sort(some[~np.isnan(some)])):
        return np.zeros(len(column))
    middle = some[len(some) // 2]
    upper = column >= middle if middle > some[0] else column > middle
    return np.where(np.isnan(column), 0.0, 2.0 * upper - 1)
