"""The default bootstrap committee: trees on random columns, as flat arrays."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from fastmine._core.forest import builder, predictor
from fastmine._core.threads import usable_threads
from fastmine.data.preprocessing.bins import Bins
from fastmine.data.preprocessing.target_encoding import TargetEncoding
from fastmine.data.schema import Encoded, Kind
from fastmine.data.target import Labels
from fastmine.errors import DataError
from fastmine.models.committees.sampling import Sampling
from fastmine.models.committees.voting import Tally
from fastmine.models.common.parameters import count_features
from fastmine.progress import track

_LIMIT = 2**16 - 1  # of columns and of classes
_COLUMNS_PER_TREE = 8
# Measuring gains costs about as much as trying one more column in each node. So where nodes try
# fewer than this many, only a share of the trees is measured.
_TRIED_FOR_MEASURING = 12
_MIN_MEASURED = 12
_FALSE_ALARMS = 0.05  # the columns of noise whose gains may pass for real, on average
_MIN_LEVEL = 0.001  # of that test for one column: a stricter one would pass none of a wide table


@dataclass(frozen=True, eq=False)
class Forest:
    encoding: TargetEncoding
    bins: Bins  # of the encoding's schema
    n_classes: int
    twigs: np.ndarray  # of all trees, as in _core/forest/builder.pxd
    roots: np.ndarray  # where each tree starts
    importances: np.ndarray

    @classmethod
    def grow(
        cls,
        table: Encoded,
        labels: Labels,
        max_features: int | float | str | None,
        seeds: np.ndarray,
        sampling: Sampling,
        n_threads: int | None,
        verbose: bool,
    ) -> tuple["Forest", Tally]:
        """Also returns the votes on the sampling's scored rows, of the trees that lacked them."""
        n_classes = len(labels.classes)
        encoding, table = TargetEncoding.learn(table, labels.codes, n_classes, sampling.weights)
        n_columns = len(table.schema)
        if max(n_classes, n_columns) > _LIMIT or len(table) > 2**29:
            raise DataError(f"a forest takes {_LIMIT:,} columns and classes and 2^29 rows at most")
        bins = Bins.learn(table, n_threads)
        seated = np.zeros((len(seeds), len(sampling.scored)), np.uint8)
        gains = np.zeros((n_columns, builder.GAIN_BATCHES))
        n_used = max(n_columns - table.schema.kinds.count(Kind.IGNORED), 1)
        n_tried = count_features(max_features, n_used) or n_used
        growing = builder.grow(
            bins.code(table.values, n_threads, by_column=True),
            bins.symbolic,
            labels.codes,
            n_classes,
            n_tried,
            seeds.astype(np.uint64),
            sampling,
            seated,
            gains,
            max(len(seeds) * n_tried // _TRIED_FOR_MEASURING, _MIN_MEASURED),
            min(usable_threads(n_threads, 100 * len(table) * len(seeds)), len(seeds)),
        )
        trees = list(track(growing, "Growing trees", verbose, len(seeds)))
        roots = np.cumsum([0, *map(len, trees[:-1])]) // 8
        twigs = np.frombuffer(b"".join(trees), np.uint64)
        importances = encoding.by_source(_clear_gains(gains[:, : sampling.n_batches]))
        grown = cls(encoding, bins, n_classes, twigs, roots, importances / (importances.sum() or 1))
        rows = sampling.scored["row"]
        barred = seated.take(sampling.seats[rows], axis=1)
        return grown, _tally(*grown._vote(table.values[rows], n_threads, barred))

    def only(self, tree: int) -> "Forest":
        return replace(self, roots=self.roots[tree : tree + 1])

    def tally(self, table: Encoded, n_threads: int | None) -> Tally:
        return _tally(*self._vote(self.encoding.transform(table).values, n_threads))

    def decide(self, table: Encoded, voting: str, n_threads: int | None) -> np.ndarray:
        """Each row's most probable class, which most rows reach after half the trees."""
        votes, doubts = self._vote(self.encoding.transform(table).values, n_threads, None, voting)
        if not doubts.any():
            return votes.argmax(axis=1)
        # Mixed leaves count too, and rounding must break a tie as it does in the probabilities.
        tally = _tally(votes, doubts)
        return (tally.shares if voting == "soft" else tally.probabilities(voting)).argmax(axis=1)

    def _vote(
        self,
        values: np.ndarray,
        n_threads: int | None,
        barred: np.ndarray | None = None,
        deciding: str | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """If it is only `deciding`, by that voting, it stops once a row's winner is certain."""
        has_symbols = bool(self.bins.symbolic.any())
        # Where the trees look at few of a row's cells, binning them all would be most of the work.
        unbinned = not has_symbols and values.shape[1] > _COLUMNS_PER_TREE * len(self.roots)
        return predictor.vote(
            self.twigs,
            self.roots,
            values if unbinned else self.bins.code(values, n_threads),
            self.n_classes,
            has_symbols,
            usable_threads(n_threads, 15 * len(values) * len(self.roots)),
            barred,
            deciding is not None,
            self.bins if unbinned else None,
            deciding == "soft",
        )


def _tally(votes: np.ndarray, doubts: np.ndarray) -> Tally:
    return Tally(votes, np.maximum(votes + doubts, 0))


def _clear_gains(by_batch: np.ndarray) -> np.ndarray:
    """Each column's gain, shrunk by Breiman's garrote: to 0 where chance could have given it."""
    n_columns, n_batches = by_batch.shape
    gains = by_batch.sum(axis=1).clip(0)
    if n_batches < 2:
        return gains
    chance = stdtrit(n_batches - 1, 1 - max(_FALSE_ALARMS / n_columns, _MIN_LEVEL))
    squared_limits = chance**2 * n_batches * by_batch.var(axis=1, ddof=1)
    return (gains - squared_limits / np.maximum(gains, 1e-9)).clip(0)
