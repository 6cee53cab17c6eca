"""Rows' weights for learners that take a row at a time, and for the scores that judge them."""

import numpy as np

from fastmine._core.table.scan import hash_rows
from fastmine.data.schema import Encoded

_MAX_ORDERED_ROWS = 100_000


def resample(
    rows: np.ndarray, weights: np.ndarray | None, generator: np.random.Generator, share: float = 1
) -> np.ndarray:
    """The rows in a random order; with weights, `share` times as many, in proportion to them.

    The sampling is systematic: each row comes as often as is expected, rounded up or down.
    """
    rows = generator.permutation(rows)
    if weights is None:
        return rows
    ends = weights[rows].cumsum()
    ends = (ends * (share * len(rows) / ends[-1]) + generator.random()).astype(np.intp)
    return generator.permutation(rows.repeat(np.diff(ends, prepend=0)))


def in_settled_order(
    table: Encoded, y: np.ndarray, weights: np.ndarray | None
) -> tuple[Encoded, np.ndarray, np.ndarray | None]:
    """If most rows are repeats, the rows in an order that depends on their values alone.

    A frequency table then gives the very model of its rows, however either was listed.
    """
    if len(table) > _MAX_ORDERED_ROWS:
        return table, y, weights
    hashes = hash_rows(table.values, 1)
    ordered = np.sort(hashes)
    if 2 * np.count_nonzero(ordered[1:] == ordered[:-1]) < len(table):
        return table, y, weights
    order = np.lexsort((y, hashes))
    return table.take(order), y[order], weights_of(weights, order)


def effective_weights(weights: np.ndarray) -> np.ndarray:
    """Scaled to add up to Kish's effective sample size, so that sums are as noisy as counts."""
    return weights * (weights.sum() / (weights * weights).sum())


def weights_of(weights: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if weights is None else weights[rows]
