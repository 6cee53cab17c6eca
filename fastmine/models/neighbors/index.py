"""Exact nearest neighbours among fixed points, by whichever search suits them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastmine._core import dispatch
from fastmine._core.common.arrays import TILE
from fastmine._core.neighbors.distances import Form
from fastmine._core.neighbors.kdtree import kd_order
from fastmine._core.table.scan import factorize_records, hash_rows
from fastmine._core.threads import usable_threads
from fastmine.data.preprocessing.distance import Distance, Points
from fastmine.models.neighbors.prefilter import Prefilter

_N_PROBES = 8  # queries that are tried, to see whether a shortcut is faster
_SAMPLED_RUN = 32  # the search for repeats reads this many runs of this many rows
_MAX_TREE_COLUMNS = 32
_MIN_TREE_ROWS = 1000
_MIN_AXES_COLUMNS = 192
_MIN_AXES_ROWS = 5000
# Relative to one tile in a scan: the time of a tile in a descent, and of ranking one row exactly.
_COSTS = {"tree": 2.5, "axes": 3}


class Index:
    """Finds neighbours in order of float64 distance, and then of row.

    The method is a "scan", a "tree" or a scan on principal "axes". It changes only the time.
    """

    def __init__(
        self,
        distance: Distance,
        points: Points,
        k: int,
        n_threads: int | None,
        method: str = "auto",
    ) -> None:
        self.distance, self.points = distance, points
        self._arguments = distance, points, k, n_threads, method
        self._space, self._prefilter = distance.space(), Prefilter.learn(distance, points)
        self._n_threads = usable_threads(n_threads, 4 * points.rows.size)
        self._rows, self._next_copy = _distinct_rows(points)
        n_rows, n_numbers = len(self._rows), len(self._prefilter.centre)
        promising = {
            "tree": distance.form != Form.CANBERRA
            and 0 < n_numbers <= _MAX_TREE_COLUMNS
            and n_rows >= _MIN_TREE_ROWS,
            "axes": distance.form == Form.SQUARE
            and n_numbers >= _MIN_AXES_COLUMNS
            and n_rows >= _MIN_AXES_ROWS,
        }
        for shortcut, cost in _COSTS.items():
            forced = method == shortcut
            if not (forced or (method == "auto" and promising[shortcut])):
                continue
            if self._lay_out(shortcut) and (forced or self._probe(k) * cost < n_rows / TILE):
                return
        self._lay_out("scan")

    def __reduce__(self) -> tuple[Any, ...]:
        return Index, self._arguments

    @property
    def zoom(self) -> float:
        return self._prefilter.zoom

    def __len__(self) -> int:
        return len(self.points)

    def search(
        self,
        queries: Points,
        k: int,
        n_threads: int | None,
        left_out: np.ndarray | None = None,
        groups: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Distances and rows. No query finds the row, or any of the group, that it leaves out."""
        if not len(queries):
            return np.empty((0, k)), np.empty((0, k), dtype=np.int64)
        scanned = 8 * self.points.rows.size / 100  # in nanoseconds, for a group of queries
        work = len(queries) * 500 + (self.method != "tree") * scanned * (1 + len(queries) // 8)
        n_threads = usable_threads(n_threads, work)
        # With few queries it is the references that the threads share.
        n_parts = n_threads if self.method != "tree" and len(queries) < 16 * n_threads else 1
        distances, rows, _ = self._tiles.search(queries, k, n_threads, n_parts, left_out, groups)
        if n_parts == 1:
            return self.distance.from_space(distances[0]), rows[0]
        distances, rows = np.concatenate(distances, axis=1), np.concatenate(rows, axis=1)
        nearest = np.arange(len(rows))[:, None], np.lexsort((rows, distances))[:, :k]
        return self.distance.from_space(distances[nearest]), rows[nearest]

    def search_own(
        self, rows: np.ndarray, k: int, n_threads: int | None, groups: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The neighbours of some of the points among the others, or among other groups."""
        left_out = (rows if groups is None else groups[rows]).astype(np.int32)
        return self.search(self.points.take(rows), k, n_threads, left_out, groups)

    def _lay_out(self, method: str) -> bool:
        prefilter, rows = self._prefilter, self._rows
        if method == "axes":
            if not (projected := prefilter.on_leading_axes(self.distance, self.points)):
                return False
            prefilter = projected
        elif method == "tree":
            factors = self.distance.factors * prefilter.zoom
            rows = kd_order(self.points.rows, rows, prefilter.centre, factors, self._n_threads)
        vars(self).pop("_tiles", None)  # before the next takes as much memory
        self.method, boxed = method, method == "tree"
        self._tiles = dispatch.knn.Tiles(
            self._space, prefilter, self.points, rows, self._next_copy, boxed, self._n_threads
        )
        return True

    def _probe(self, k: int) -> float:
        """The work of a typical search."""
        rows = np.linspace(0, len(self) - 1, _N_PROBES).astype(np.int32)
        queries, k = self.points.take(rows), min(k, len(self) - 1)
        _, _, work = self._tiles.search(queries, k, self._n_threads, 1, rows)
        return work / len(rows)


def batches(n_rows: int, cells_per_row: int) -> Iterator[slice]:
    """Slices of rows whose working memory stays at some tens of megabytes.

    Each batch reads all reference points, so wide rows still come up to 1,024 at a time.
    """
    size = max(2**21 // cells_per_row, min(1024, 2**25 // cells_per_row + 1))
    return (slice(start, start + size) for start in range(0, max(n_rows, 1), size))


def is_repetitive(values: np.ndarray, scattered: bool) -> bool:
    """Whether, in a sample, a tenth of the rows repeat the row before them.

    With `scattered`, it is also enough that half of the rows repeat any other row.
    """
    if len(values) > _SAMPLED_RUN**2:
        starts = np.arange(_SAMPLED_RUN) * (len(values) // _SAMPLED_RUN)
        values = values[(starts[:, None] + np.arange(_SAMPLED_RUN)).ravel()]
    hashes = hash_rows(values, 1)
    if _count_repeats(hashes) > len(hashes) / 10:
        return True
    return scattered and _count_repeats(np.sort(hashes)) > len(hashes) / 2


def _count_repeats(hashes: np.ndarray) -> int:
    return int(np.count_nonzero(hashes[1:] == hashes[:-1]))


def _distinct_rows(points: Points) -> tuple[np.ndarray, np.ndarray | None]:
    """The first of each set of identical points, and each point's next copy.

    Copies tie, so each would need an exact distance. They are only sought if a sample has many.
    """
    n = len(points)
    if n < 1024 or not _has_many_copies(points.rows):
        return np.arange(n, dtype=np.int32), None
    records = points.rows if points.apart is None else np.c_[points.rows, points.apart]
    codes, first = factorize_records(records.view(np.uint32))
    order = np.argsort(codes, kind="stable")
    next_copy = np.full(n, -1, dtype=np.int32)
    next_copy[order[:-1]] = np.where(np.diff(codes[order]) == 0, order[1:], -1)
    return first.copy(), next_copy


def _has_many_copies(rows: np.ndarray) -> bool:
    """Estimate it from a sample, which holds the square of its share of the pairs of copies."""
    hashes = np.sort(hash_rows(rows[:: 1 + len(rows) // 1024], 1))
    return _count_repeats(hashes) >= max(len(hashes) ** 2 / len(rows) / 20, 3)
