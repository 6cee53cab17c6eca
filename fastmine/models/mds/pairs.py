"""All pairs of some rows, and the stress of a map over them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastmine._core import dispatch
from fastmine._core.common.arrays import TILE
from fastmine._core.threads import usable_threads
from fastmine.limits import require_memory
from fastmine.models.mds.dissimilarity import Dissimilarity, Items, row_starts

POWERS = {"sammon": 1, "global": 0, "local": 2}  # a pair's weight is 1 / R^power
# Float32 points cannot resolve a shorter distance (as a share of `unit`), and its weight would
# swamp all others. The kernels leave such close pairs out, and `score` adds them in float64.
_RESOLUTION = 2e-6
_MAX_ANCHORS = 16_384
_CHUNK_BYTES = 2**23  # of distances, which then stay in cache until they are used


class StressSums(NamedTuple):
    """Sums that are not yet divided by `Pairs.norm`."""

    total: float
    gradient: np.ndarray
    shares: np.ndarray  # by point: half of each of its pairs' terms


class StressShares(NamedTuple):
    """The stress is `shares.sum() / norm`. `slope` is the sum's derivative by the log scale."""

    shares: np.ndarray
    norm: float
    slope: float


class Pairs:
    """The distances between points, each of which stands for `masses` identical rows."""

    def __init__(
        self,
        dissimilarity: Dissimilarity,
        items: Items,
        masses: np.ndarray,
        power: int,
        n_threads: int | None,
    ) -> None:
        self.dissimilarity, self.items, self.masses, self.power = (
            dissimilarity,
            items,
            masses,
            power,
        )
        require_memory(
            4 * row_starts(len(items)),
            f"the exact map of {len(items):,} rows",
            "use the sampled method",
        )
        self.triangle = np.empty(row_starts(len(items)), dtype=np.float32)
        dissimilarity.measure(None, items, _resolution(power), self.triangle, n_threads)
        self._n_threads = usable_threads(n_threads, self.triangle.size / 4)
        self.weights, self.norm = dispatch.stress.total_weights(self.triangle, masses, power)

    def __len__(self) -> int:
        return len(self.masses)

    def __call__(self, points: np.ndarray) -> StressSums:
        kernel = dispatch.stress.stress_and_gradient
        return StressSums(*kernel(self.triangle, points, self.masses, self.power, self._n_threads))

    def score(self, points: np.ndarray) -> StressShares:
        """The stress over all pairs, including those that are too close for the kernels."""
        _, gradient, shares = self(points)
        norm, slope = self.norm, float(np.sum(gradient * points))
        for a, b in self._close_pairs():
            R = self.dissimilarity.between(self.items, a, b) / self.dissimilarity.unit
            ratio = np.linalg.norm(points[a] - points[b], axis=1) / R
            sizes = self.masses[a] * self.masses[b] * R ** (2 - self.power)
            for end in (a, b):
                shares += np.bincount(end, sizes * (1 - ratio) ** 2 / 2, len(self))
            norm, slope = norm + sizes.sum(), slope + 2 * np.sum(sizes * ratio * (ratio - 1))
        return StressShares(shares, norm, slope)

    def representatives(self) -> np.ndarray:
        """For each point, the first one that is too close to tell from it, or else itself."""
        representatives = np.arange(len(self))
        for a, b in self._close_pairs():
            np.minimum.at(representatives, a, b)
        while (representatives[representatives] != representatives).any():
            representatives = representatives[representatives]
        return representatives

    def _close_pairs(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for first in range(0, self.triangle.size, 2**20):
            band = self.triangle[first : first + 2**20]
            if band.min() < -1:
                places, starts = first + np.flatnonzero(band < -1), row_starts(np.arange(len(self)))
                rows = starts.searchsorted(places, "right") - 1
                yield rows, places - starts[rows]

    def subset(self, points: slice, n_threads: int | None) -> "Pairs":
        items, masses = self.items.take(points), self.masses[points]
        return Pairs(self.dissimilarity, items, masses, self.power, n_threads)

    def as_anchors(self, points: np.ndarray) -> "Anchors":
        """The mapped points as anchors: all of them, up to a limit that bounds the time.

        A map is at a minimum for all its points, but not for a sample of them. A sample would pull
        every placed row the same way, which cost up to 9% of the stress with 1,024 points of 4,096.
        """
        items, masses = self.items.take(slice(_MAX_ANCHORS)), self.masses[:_MAX_ANCHORS]
        return Anchors(self.dissimilarity, items, points[:_MAX_ANCHORS], masses, self.power)

    def distances(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The distances from the points `a` to the points `b`."""
        found = self.triangle[row_starts(np.maximum.outer(a, b)) + np.minimum.outer(a, b)]
        return np.maximum(found, 0, dtype=np.float64)

    def join_duplicates(self, keys: np.ndarray) -> None:
        """Put identical rows at distance 0, which missing values would make positive."""
        order = np.argsort(keys, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
            for i in range(1, len(rows)):
                self.triangle[row_starts(rows[i]) + rows[:i]] = -bool(self.power)
        self.weights, self.norm = dispatch.stress.total_weights(
            self.triangle, self.masses, self.power
        )


class Anchors(NamedTuple):
    """Points of a map that hold still while rows are placed among them."""

    dissimilarity: Dissimilarity
    items: Items
    points: np.ndarray
    masses: np.ndarray
    power: int

    def place(self, items: Items, n_threads: int | None, own: int | None = None) -> np.ndarray:
        """Place each item independently. Item `own + i` is anchor i, and ignores that anchor."""
        width, resolution = -(-len(self.points) // TILE) * TILE, _resolution(self.power)
        size = max(_CHUNK_BYTES // (4 * width), 64)
        buffer = np.empty((min(size, len(items)), width), dtype=np.float32)
        placed = np.empty((len(items), self.points.shape[1]))
        for start in range(0, len(items), size):
            chunk = items.take(slice(start, start + size))
            distances = buffer[: len(chunk)]
            self.dissimilarity.measure(chunk, self.items, resolution, distances, n_threads)
            if own is not None:
                np.fill_diagonal(distances[max(own - start, 0) :, max(start - own, 0) :], -1)
            n_usable = usable_threads(n_threads, 4 * distances.size)
            placed[start : start + size] = dispatch.stress.place(
                distances, self.points, self.masses, self.power, n_usable
            )
        return placed


def _resolution(power: int) -> float:
    return _RESOLUTION if power else 0
