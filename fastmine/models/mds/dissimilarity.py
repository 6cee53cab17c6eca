"""Where a map's distances come from: a table and a metric, or a matrix that the user computed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import issymmetric
from scipy.spatial.distance import is_valid_y, squareform

from fastmine._core import dispatch
from fastmine._core.common.arrays import TILE
from fastmine._core.table.scan import hash_rows
from fastmine._core.threads import usable_threads
from fastmine.data.preprocessing import scaling
from fastmine.data.preprocessing.distance import METRICS, Distance, Points, given_weights
from fastmine.data.schema import Encoded, learn_schema
from fastmine.errors import DataError
from fastmine.models.common.parameters import check_choice, check_power
from fastmine.models.neighbors.prefilter import Prefilter

BATCH_ROWS = 16_384
_ROUNDING = 1e-6  # what a given matrix may be off by, as a share of its greatest distance


def row_starts(rows: Any) -> Any:
    """Where rows start in a triangle, as in _core/mds/triangle.pxd."""
    tiles = rows // TILE
    return TILE * (tiles + 1) * (TILE * tiles // 2 + rows % TILE)


@dataclass(frozen=True)
class MetricDissimilarity:
    """Distances that a metric computes from a table's columns."""

    distance: Distance
    prefilter: Prefilter
    unit: float  # a power of 2 near the greatest distance, which the kernels' are divided by

    def embed(self, table: Encoded, rows: Any, n_threads: int | None) -> Points:
        """Some rows of a table, in the form that the other methods take."""
        return self.distance.embed(table.values[rows], table.has_missing, n_threads)

    @property
    def columns(self) -> Any:
        """The index of the table's columns that distances depend on."""
        return self.distance.columns

    def stored(self, anchors: Points) -> Points:
        """What a fitted model must keep of its anchors."""
        return anchors

    def between(self, points: Points, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The float64 distances of some pairs, in their own units."""
        return self.distance.from_space(self.distance.space().between(points, a, points, b, 1))

    def measure(
        self,
        rows: Points | None,
        columns: Points,
        resolution: float,
        out: np.ndarray,
        n_threads: int | None,
    ) -> None:
        """Fill a padded rectangle or, if `rows` is None, the triangle of the columns."""
        squared = self.distance.metric == "cosine"
        dispatch.pairwise.measure(
            self.distance.space(),
            self.prefilter,
            rows,
            columns,
            (0.5 if squared else 1) / self.unit,
            squared,
            resolution,
            out.reshape(-1),
            usable_threads(n_threads, out.size * (1 + columns.rows.shape[1] / 20)),
        )


@dataclass(frozen=True)
class MatrixRows:
    """Some rows of a matrix of distances to the training rows."""

    matrix: np.ndarray
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: np.ndarray | slice) -> "MatrixRows":
        return MatrixRows(self.matrix, self.rows[rows])


@dataclass(frozen=True)
class PrecomputedDissimilarity:
    """Distances from the user's matrix, with the methods of `MetricDissimilarity`."""

    unit: float

    @property
    def columns(self) -> Any:
        return slice(None)

    def embed(self, table: Encoded, rows: Any, n_threads: int | None) -> MatrixRows:
        lines = MatrixRows(table.values, np.arange(len(table))[rows])
        if table.has_missing.any():
            raise DataError("the matrix of distances has a missing value (NaN)")
        if table.schema.levels:
            raise DataError("the matrix of distances holds text")
        values = table.values[rows]
        if values.min(initial=0) < -_ROUNDING * values.max(initial=0):
            raise DataError(f"Negative values in data: a distance is {values.min():g}")
        return lines

    def stored(self, anchors: MatrixRows) -> MatrixRows:
        return MatrixRows(np.empty((0, 0)), anchors.rows)

    def between(self, lines: MatrixRows, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return lines.matrix[lines.rows[a], lines.rows[b]]

    def measure(
        self,
        rows: MatrixRows | None,
        columns: MatrixRows,
        resolution: float,
        out: np.ndarray,
        n_threads: int | None,
    ) -> None:
        def fill(block: np.ndarray, lines: MatrixRows, others: np.ndarray) -> None:
            found = lines.matrix[lines.rows].take(others, axis=1) / self.unit
            block[:, len(others) :] = -1
            unresolved = np.where(found > 0, -2, -1) if resolution else 0
            resolved = (found >= resolution) & (found > 0)
            block[:, : len(others)] = np.where(resolved, found.clip(max=1e9), unresolved)

        if rows is not None:
            fill(out, rows, columns.rows)
            return
        for start in range(0, len(columns), TILE):
            band = columns.take(slice(start, start + TILE))
            block = out[row_starts(start) : row_starts(start + len(band))].reshape(len(band), -1)
            fill(block, band, columns.rows[: start + TILE])
            block[:, start:][~np.tri(len(band), TILE, -1, dtype=bool)] = -1


Dissimilarity = MetricDissimilarity | PrecomputedDissimilarity
Items = Any  # rows as a dissimilarity embeds them, with `len` and `take`


def row_keys(dissimilarity: Dissimilarity, table: Encoded, rows: Any) -> np.ndarray:
    """A 64-bit hash of each row, by which identical rows are found."""
    return hash_rows(table.values[rows][:, dissimilarity.columns], 1)


def as_square(X: Any, metric: str) -> Any:
    """A condensed matrix of distances as a square one. All else stays as it is."""
    if metric != "precomputed" or np.asarray(X).ndim != 1:
        return X
    if not is_valid_y(X := np.asarray(X, dtype=np.float64)):
        raise DataError(f"a condensed matrix has n (n - 1) / 2 distances, which {len(X)} is not")
    return squareform(X)


def learn_table(X: Any, metric: str, categorical_features: Any, n_threads: int | None) -> Encoded:
    """Encode the table without the cycles of dates, and a matrix of distances verbatim."""
    X, verbatim = as_square(X, metric), metric == "precomputed"
    return learn_schema(X, categorical_features, n_threads, verbatim=verbatim).without_cycles()


def learn_dissimilarity(
    table: Encoded, metric: str, p: float, weights: Any, scale: str | None, n_threads: int | None
) -> Dissimilarity:
    check_choice("metric", metric, (*METRICS, "precomputed"))
    check_choice("scale", scale, scaling.METHODS)
    check_power("p", p)
    if metric == "precomputed":
        return learn_matrix(table)
    distance = Distance.learn(table, metric, float(p), scale, n_threads, keeps_clusters=True)
    if isinstance(weights, str):
        raise ValueError("feature_weights must be numbers: a map has no target to find them by")
    if weights is not None:
        distance = distance.but(weights=given_weights(weights, table.schema))
    sample = distance.embed(table.values[:: 1 + len(table) // 2048], table.has_missing, n_threads)
    space, reach = distance.space(), 0.0
    for start in range(0, len(table), BATCH_ROWS):
        points = sample
        if len(sample) < len(table):
            points = distance.embed(
                table.values[start : start + BATCH_ROWS], table.has_missing, n_threads
            )
        rows = np.arange(len(points))
        reach = max(reach, space.between(sample, 0 * rows, points, rows, 1).max())
    if reach == np.inf:
        raise DataError("the distances between rows overflow: scale the columns")
    return MetricDissimilarity(
        distance,
        Prefilter.learn(distance, sample),
        _unit(distance.from_space(np.array(reach)).item()),
    )


def learn_matrix(table: Encoded) -> PrecomputedDissimilarity:
    matrix = PrecomputedDissimilarity(1).embed(table, slice(None), 1).matrix
    if matrix.shape[0] != matrix.shape[1]:
        raise DataError(f"a matrix of distances must be square, but has shape {matrix.shape}")
    rounding = _ROUNDING * float(matrix.max())
    if not issymmetric(matrix, atol=rounding):
        row, column = np.unravel_index(np.abs(matrix - matrix.T).argmax(), matrix.shape)
        raise DataError(f"the matrix of distances is not symmetric: see [{row}, {column}]")
    if matrix.diagonal().max() > rounding:
        raise DataError("the matrix of distances is not 0 on its diagonal: is it of similarities?")
    return PrecomputedDissimilarity(_unit(float(matrix.max())))


def _unit(reach: float) -> float:
    return float(2.0 ** (np.frexp(reach)[1] - 1)) if reach else 1.0
