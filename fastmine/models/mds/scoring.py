"""The stress of any embedding: over all pairs, or estimated within random groups of rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastmine.data.folds import as_generator
from fastmine.data.schema import Encoded
from fastmine.errors import DataError
from fastmine.models.common.parameters import check_choice, check_count
from fastmine.models.mds.dissimilarity import (
    Dissimilarity,
    learn_dissimilarity,
    learn_table,
    row_keys,
)
from fastmine.models.mds.pairs import POWERS, Anchors, Pairs

MAX_EXACT_ROWS = 15_000  # whose pairs take 450 MB
_GROUP_ROWS = 1024
_MAX_NEWTON_STEPS = 8


def stress(
    X: Any,
    embedding: Any,
    kind: str = "sammon",
    *,
    metric: str = "minkowski",
    p: float = 2,
    feature_weights: Any = None,
    scale: str | None = "standard",
    categorical_features: Any = "auto",
    n_threads: int | None = None,
) -> float:
    """Measure how badly an embedding keeps the distances between the rows of a table.

    The embedding is first scaled to the size that suits it best, so any method's can be compared.
    Above 15,000 rows the result is an estimate, from about 500 pairs for each row.

    Parameters
    ----------
    X : DataFrame or array-like of shape (n_rows, n_columns)
        The table, or its distances if they are precomputed.
    embedding : array-like of shape (n_rows, n_components)
        A point for each row.
    kind : {"sammon", "global", "local"}, default="sammon"
        A pair's squared error is weighted by 1 / R, 1 or 1 / R^2, where R is its distance.
    metric : {"minkowski", "chebyshev", "canberra", "cosine", "precomputed"}, default="minkowski"
        The distance between rows. With "precomputed", X is a square or a condensed matrix.
    p : float, default=2
        The power of the Minkowski distance.
    feature_weights : array-like, dict or None, default=None
        A weight for each column in the distance. None weighs them equally.
    scale : {"standard", "range", "trimmed"} or None, default="standard"
        How numeric columns are scaled before distances are taken.
    categorical_features : "auto" or array-like, default="auto"
        The names, positions or mask of the columns to treat as categorical. "auto" goes by
        their types.
    n_threads : int or None, default=None
        None uses all usable cores.

    Returns
    -------
    float
        The stress, from 0 for a perfect embedding to 1.

    References
    ----------
    J. W. Sammon, "A nonlinear mapping for data structure analysis", IEEE Transactions on
    Computers C-18(5), 1969.

    Examples
    --------
    >>> from fastmine import stress
    >>> square = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> round(stress(square, square), 3)
    0.0
    >>> round(stress(square, [0, 1, 2, 3], "global"), 2)
    0.15
    """
    check_choice("kind", kind, POWERS)
    check_count("n_threads", n_threads, optional=True)
    table = learn_table(X, metric, categorical_features, n_threads)
    dissimilarity = learn_dissimilarity(table, metric, p, feature_weights, scale, n_threads)
    points = np.array(embedding, dtype=np.float64, order="C")
    points = points[:, None] if points.ndim == 1 else points
    if points.ndim != 2 or len(points) != len(table) or not points.size:
        raise DataError(f"the embedding has shape {points.shape} for {len(table)} rows")
    if not np.isfinite(points).all():
        raise DataError("the embedding holds a missing value or infinity")
    points -= np.median(points, axis=0)
    points /= np.abs(points).max() or 1

    exact, power = len(table) <= MAX_EXACT_ROWS, POWERS[kind]
    order = np.arange(len(table)) if exact else as_generator(0).permutation(len(table))
    kept = list(_groups(dissimilarity, table, [order], power, n_threads)) if exact else None

    def measure(size: float) -> np.ndarray:
        """The unnormalised stress, a parabola in `size`; its value at 0; its slope times `size`."""
        sums = np.zeros(3)
        for rows, pairs in kept or _groups(dissimilarity, table, _split(order), power, n_threads):
            shares, norm, slope = pairs.score(size * points[rows])
            sums += shares.sum(), norm, slope
        return sums

    # The first Newton step is only rough, since float32 sums cancel far from the best size.
    size = 1.0
    for _ in range(_MAX_NEWTON_STEPS):
        total, norm, slope = measure(size)
        curvature = norm - total + slope
        if not norm or not curvature > 1e-7 * norm:
            break
        size *= (step := max(1 - slope / (2 * curvature), 1e-4))
        if abs(step - 1) < 1e-5:
            break
    return float(total / norm) if norm else 0.0


def estimate_shares(
    anchors: Anchors, table: Encoded, points: np.ndarray, generator: Any, n_threads: int | None
) -> np.ndarray:
    """Each row's share of a map's stress, from its pairs within a random group."""
    shares, norm = np.empty(len(table)), 0.0
    parts = _split(generator.permutation(len(table)))
    for rows, pairs in _groups(anchors.dissimilarity, table, parts, anchors.power, n_threads):
        score = pairs.score(points[rows])
        shares[rows], norm = score.shares, norm + score.norm
    return shares / (norm or 1)


def _split(order: np.ndarray) -> list[np.ndarray]:
    return np.array_split(order, -(-len(order) // _GROUP_ROWS))


def _groups(
    dissimilarity: Dissimilarity,
    table: Encoded,
    parts: list[np.ndarray],
    power: int,
    n_threads: int | None,
) -> Iterator[tuple[np.ndarray, Pairs]]:
    for rows in parts:
        items = dissimilarity.embed(table, rows, n_threads)
        pairs = Pairs(dissimilarity, items, np.ones(len(rows)), power, n_threads)
        if getattr(items, "apart", None) is not None:
            pairs.join_duplicates(row_keys(dissimilarity, table, rows))
        yield rows, pairs
