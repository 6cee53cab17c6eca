"""The random forest that is the default bootstrap committee, held as flat arrays."""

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
from fastmine.models.committees.voting import VoteCounts
from fastmine.models.common.parameters import count_features
from fastmine.progress import track

_LIMIT = 2**16 - 1  # of columns and of classes
_COLUMNS_PER_TREE = 8
# Measuring gains costs about as much as trying one more column in each node. So where nodes try
# fewer than this many, only a share of the trees is measured.
_TRIED_FOR_MEASURING = 12
_MIN_MEASURED = 12
_FALSE_ALARMS = 0.05  # the expected number of noise columns whose gains pass as significant
_MIN_LEVEL = 0.001  # the least significance level, or no column of a wide table would pass


@dataclass(frozen=True, eq=False)
class Forest:
    encoding: TargetEncoding
    bins: Bins  # of the encoding's schema
    n_classes: int
    nodes: np.ndarray  # of all trees, as in _core/forest/nodes.pxd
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
    ) -> tuple["Forest", VoteCounts]:
        """Return the forest, and its out-of-bag votes on the sampling's `oob_rows`."""
        n_classes = len(labels.classes)
        encoding, table = TargetEncoding.learn(table, labels.codes, n_classes, sampling.weights)
        n_columns = len(table.schema)
        if max(n_classes, n_columns) > _LIMIT or len(table) > 2**29:
            raise DataError(f"a forest takes {_LIMIT:,} columns and classes and 2^29 rows at most")
        bins = Bins.learn(table, n_threads)
        in_bag = np.zeros((len(seeds), len(sampling.oob_rows)), np.uint8)
        gains = np.zeros((n_columns, builder.GAIN_BATCHES))
        n_used = max(n_columns - table.schema.kinds.count(Kind.IGNORED), 1)
        n_tried = count_features(max_features, n_used) or n_used
        growing = builder.grow(
            bins.code(table.values, n_threads, by_column=True),
            bins.is_categorical,
            labels.codes,
            n_classes,
            n_tried,
            seeds.astype(np.uint64),
            sampling,
            in_bag,
            gains,
            max(len(seeds) * n_tried // _TRIED_FOR_MEASURING, _MIN_MEASURED),
            min(usable_threads(n_threads, 100 * len(table) * len(seeds)), len(seeds)),
        )
        trees = list(track(growing, "Growing trees", verbose, len(seeds)))
        roots = np.cumsum([0, *map(len, trees[:-1])]) // 8
        nodes = np.frombuffer(b"".join(trees), np.uint64)
        importances = encoding.by_source(_significant_gains(gains[:, : sampling.n_batches]))
        grown = cls(encoding, bins, n_classes, nodes, roots, importances / (importances.sum() or 1))
        rows = sampling.oob_rows["row"]
        in_bag = in_bag.take(sampling.oob_slots[rows], axis=1)
        return grown, _vote_counts(*grown._vote(table.values[rows], n_threads, in_bag))

    def only(self, tree: int) -> "Forest":
        return replace(self, roots=self.roots[tree : tree + 1])

    def count_votes(self, table: Encoded, n_threads: int | None) -> VoteCounts:
        return _vote_counts(*self._vote(self.encoding.transform(table).values, n_threads))

    def decide(self, table: Encoded, voting: str, n_threads: int | None) -> np.ndarray:
        """Return each row's most probable class. Most rows need little over half the trees."""
        votes, corrections = self._vote(
            self.encoding.transform(table).values, n_threads, None, voting
        )
        if not corrections.any():
            return votes.argmax(axis=1)
        # Mixed leaves count too, and rounding must break a tie as it does in the probabilities.
        counts = _vote_counts(votes, corrections)
        return (counts.shares if voting == "soft" else counts.probabilities(voting)).argmax(axis=1)

    def _vote(
        self,
        values: np.ndarray,
        n_threads: int | None,
        in_bag: np.ndarray | None = None,
        early_exit: str | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """`early_exit` names a voting. A row gets no more votes once its winner is certain."""
        has_categorical = bool(self.bins.is_categorical.any())
        # Where the trees look at few of a row's cells, binning them all would be most of the work.
        unbinned = not has_categorical and values.shape[1] > _COLUMNS_PER_TREE * len(self.roots)
        return predictor.vote(
            self.nodes,
            self.roots,
            values if unbinned else self.bins.code(values, n_threads),
            self.n_classes,
            has_categorical,
            usable_threads(n_threads, 15 * len(values) * len(self.roots)),
            in_bag,
            early_exit is not None,
            self.bins if unbinned else None,
            early_exit == "soft",
        )


def _vote_counts(votes: np.ndarray, corrections: np.ndarray) -> VoteCounts:
    return VoteCounts(votes, np.maximum(votes + corrections, 0))


def _significant_gains(by_batch: np.ndarray) -> np.ndarray:
    """Shrink each column's gain, to 0 where chance could have given it.

    This is the garrote of Breiman (1995), "Better subset regression using the nonnegative garrote".
    """
    n_columns, n_batches = by_batch.shape
    gains = by_batch.sum(axis=1).clip(0)
    if n_batches < 2:
        return gains
    chance = stdtrit(n_batches - 1, 1 - max(_FALSE_ALARMS / n_columns, _MIN_LEVEL))
    squared_limits = chance**2 * n_batches * by_batch.var(axis=1, ddof=1)
    return (gains - squared_limits / np.maximum(gains, 1e-9)).clip(0)
