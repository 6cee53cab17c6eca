"""Sample weights for learners that take one row at a time, and for their validation scores."""

import numpy as np

from fastmine._core.table.scan import hash_rows
from fastmine.data.schema import Encoded

_MAX_ORDERED_ROWS = 100_000


def resample(
    rows: np.ndarray, weights: np.ndarray | None, generator: np.random.Generator, share: float = 1
) -> np.ndarray:
    """The rows in a random order; with weights, `share` times as many, in proportion to them.

    This is systematic resampling: a row's count is its expected count, rounded up or down.
    """
    rows = generator.permutation(rows)
    if weights is None:
        return rows
    ends = weights[rows].cumsum()
    ends = (ends * (share * len(rows) / ends[-1]) + generator.random()).astype(np.intp)
    return generator.permutation(rows.repeat(np.diff(ends, prepend=0)))


def sample_of(rows: np.ndarray, n_most: int) -> np.ndarray:
    """All the rows, or always the same `n_most` of them, in ascending order."""
    if len(rows) <= n_most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, n_most, replace=False))


def in_canonical_order(
    table: Encoded, y: np.ndarray, weights: np.ndarray | None
) -> tuple[Encoded, np.ndarray, np.ndarray | None]:
    """If most rows are duplicates, sort them by a hash of their values.

    A frequency table then gives the same model as its expanded rows, in whatever order either came.
    """
    order = canonical_order(table, y)
    if order is None:
        return table, y, weights
    return table.take(order), y[order], weights_of(weights, order)


def canonical_order(table: Encoded, y: np.ndarray) -> np.ndarray | None:
    """The order that `in_canonical_order` gives the rows, or None if they stay as they are."""
    if len(table) > _MAX_ORDERED_ROWS:
        return None
    hashes = hash_rows(table.values, 1)
    ordered = np.sort(hashes)
    if 2 * np.count_nonzero(ordered[1:] == ordered[:-1]) < len(table):
        return None
    return np.lexsort((y, hashes))


def effective_weights(weights: np.ndarray) -> np.ndarray:
    """The weights, scaled so that they add up to Kish's effective sample size."""
    return weights * (weights.sum() / (weights * weights).sum())


def weights_of(weights: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if weights is None else weights[rows]
