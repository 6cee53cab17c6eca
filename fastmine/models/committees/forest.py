"""The default bootstrap committee: trees on random columns, as flat arrays."""

from dataclasses import dataclass, replace

import numpy as np

from fastmine._core import ballots, forest
from fastmine._core.threads import usable_threads
from fastmine.data.bins import Bins
from fastmine.data.labels import Labels
from fastmine.data.schema import Encoded
from fastmine.errors import DataError
from fastmine.models.committees.voting import Tally
from fastmine.progress import track

_LIMIT = 2**16 - 1  # of columns and of classes
_COLUMNS_PER_TREE = 8


@dataclass(frozen=True, eq=False)
class Forest:
    bins: Bins
    n_classes: int
    twigs: np.ndarray  # of all trees, as in _core/forest.pxd
    roots: np.ndarray  # where each tree starts
    importances: np.ndarray

    @classmethod
    def grow(
        cls,
        table: Encoded,
        labels: Labels,
        max_features: int,
        seeds: np.ndarray,
        seats: np.ndarray,
        n_threads: int | None,
        verbose: bool,
    ) -> tuple["Forest", np.ndarray]:
        """Also returns, by tree and seat, whether the tree's sample has a row with that seat."""
        n_classes = len(labels.classes)
        if max(n_classes, len(table.schema)) > _LIMIT or len(table) > 2**29:
            raise DataError(f"a forest takes {_LIMIT:,} columns and classes and 2^29 rows at most")
        bins, seated = (
            Bins.learn(table, n_threads),
            np.zeros((len(seeds), seats.max() + 1), np.uint8),
        )
        growing = forest.grow(
            bins.code(table.values, n_threads, by_column=True),
            bins.symbolic,
            labels.codes,
            n_classes,
            max_features,
            seeds.astype(np.uint64),
            seats,
            seated,
            min(usable_threads(n_threads, 100 * len(table) * len(seeds)), len(seeds)),
        )
        trees, gains = zip(*track(growing, "Growing trees", verbose, len(seeds)), strict=True)
        roots, importances = (
            np.cumsum([0, *map(len, trees[:-1])]) // 8,
            np.sum(gains, axis=0).clip(0),
        )
        twigs = np.frombuffer(b"".join(trees), np.uint64)
        return cls(bins, n_classes, twigs, roots, importances / (importances.sum() or 1)), seated

    def only(self, tree: int) -> "Forest":
        return replace(self, roots=self.roots[tree : tree + 1])

    def tally(
        self, values: np.ndarray, n_threads: int | None, barred: np.ndarray | None = None
    ) -> Tally:
        votes, doubts = self._vote(values, n_threads, barred, False)
        return Tally(votes, np.maximum(votes + doubts, 0))

    def majority(self, values: np.ndarray, n_threads: int | None) -> np.ndarray:
        """Each row's decision by a majority vote, which most rows reach after half the trees."""
        votes, doubts = self._vote(values, n_threads, None, True)
        decisions = votes.argmax(axis=1)
        # Mixed leaves can break a tie, and rounding must do so as it does in the probabilities.
        if doubts.any():
            decisions = (
                Tally(votes, np.maximum(votes + doubts, 0)).probabilities("majority").argmax(axis=1)
            )
        return decisions

    def _vote(
        self, values: np.ndarray, n_threads: int | None, barred: np.ndarray | None, hurries: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        has_symbols = bool(self.bins.symbolic.any())
        # Where the trees look at few of a row's cells, binning them all would be most of the work.
        unbinned = not has_symbols and values.shape[1] > _COLUMNS_PER_TREE * len(self.roots)
        return ballots.vote(
            self.twigs,
            self.roots,
            values if unbinned else self.bins.code(values, n_threads),
            self.n_classes,
            has_symbols,
            usable_threads(n_threads, 15 * len(values) * len(self.roots)),
            barred,
            hurries,
            self.bins if unbinned else None,
        )
