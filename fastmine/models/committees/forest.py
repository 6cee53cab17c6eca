"""The random forest that is the default bootstrap committee, held as flat arrays."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import stdtrit

from fastmine._core import dispatch
from fastmine._core.forest import predictor
from fastmine._core.threads import usable_threads
from fastmine.data.folds import ordering_times
from fastmine.data.preprocessing.bins import Bins
from fastmine.data.preprocessing.scaling import learn_scaling
from fastmine.data.preprocessing.target_encoding import TargetEncoding
from fastmine.data.schema import Encoded, Kind
from fastmine.data.target import Labels
from fastmine.errors import DataError
from fastmine.models.committees.calibration import Calibration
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
# A whole bootstrap sample lacks nearly this share of the rows. Smaller samples lack more, and then
# only so many trees are asked out of bag as give a row the usual number of answers.
_UNSEEN = 0.4
_FALSE_ALARMS = 0.05  # the expected number of noise columns whose gains pass as significant
_MIN_LEVEL = 0.001  # the least significance level, or no column of a wide table would pass


class Plan(NamedTuple):
    """How to grow a forest."""

    max_features: int | float | str | None
    seeds: np.ndarray  # one for each tree
    sampling: Sampling
    n_threads: int | None
    verbose: bool


@dataclass(frozen=True, eq=False)
class Forest:
    """The trees and the coding of their input, whatever the leaves hold."""

    encoding: TargetEncoding
    bins: Bins  # of the encoding's schema
    nodes: np.ndarray  # of all trees, as in _core/forest/nodes.pxd
    roots: np.ndarray  # where each tree starts
    importances: np.ndarray
    covers: np.ndarray | None  # float32, by node: the weight of a leaf's sample. Format 1 has none

    def only(self, tree: int) -> Self:
        return replace(self, roots=self.roots[tree : tree + 1])

    def _descend(
        self, kernel: Callable[..., Any], values: np.ndarray, n_threads: int | None, **options: Any
    ) -> Any:
        """Call one of the predictor's kernels on rows of the encoding's schema."""
        has_categorical = bool(self.bins.is_categorical.any())
        # Where the trees look at few of a row's cells, binning them all would be most of the work.
        unbinned = not has_categorical and values.shape[1] > _COLUMNS_PER_TREE * len(self.roots)
        return kernel(
            self.nodes,
            self.roots,
            values if unbinned else self.bins.code(values, n_threads),
            has_categorical=has_categorical,
            n_threads=usable_threads(n_threads, 15 * len(values) * len(self.roots)),
            bins=self.bins if unbinned else None,
            **options,
        )


@dataclass(frozen=True, eq=False)
class ClassForest(Forest):
    n_classes: int
    calibration: Calibration | None

    @classmethod
    def grow(cls, table: Encoded, labels: Labels, plan: Plan) -> tuple[Self, VoteCounts]:
        """Return the forest, and its out-of-bag votes on the sampling's `oob_rows`."""
        n_classes = len(labels.classes)
        trees, oob_values, in_bag = _grow(table, labels.codes, n_classes, plan)
        forest = cls(**vars(trees), n_classes=n_classes, calibration=None)
        counts = _vote_counts(*forest._vote(oob_values, plan.n_threads, in_bag=in_bag))
        # A row out of bag has later rows in bag, which makes a series look easier than it is.
        calibration = Calibration.fit(counts.shares, plan.sampling, ordering_times(table) is None)
        return replace(forest, calibration=calibration), counts

    def only(self, tree: int) -> Self:
        return replace(super().only(tree), calibration=None)

    def count_votes(self, table: Encoded, n_threads: int | None) -> VoteCounts:
        return _vote_counts(*self._vote(self.encoding.transform(table).values, n_threads))

    def decide(self, table: Encoded, voting: str, n_threads: int | None) -> np.ndarray:
        """Return each row's most probable class. Most rows need little over half the trees."""
        votes, corrections = self._vote(
            self.encoding.transform(table).values, n_threads, early_exit=True, soft=voting == "soft"
        )
        if not corrections.any():
            return votes.argmax(axis=1)
        # Mixed leaves count too, and rounding must break a tie as it does in the probabilities.
        counts = _vote_counts(votes, corrections)
        return (counts.shares if voting == "soft" else counts.probabilities(voting)).argmax(axis=1)

    def _vote(
        self, values: np.ndarray, n_threads: int | None, **options: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        return self._descend(predictor.vote, values, n_threads, n_classes=self.n_classes, **options)


@dataclass(frozen=True, eq=False)
class NumberForest(Forest):
    """Its leaves hold `(y - centre) / unit` in single precision."""

    centre: float
    unit: float
    low: float  # the least target, which rounding must not pass
    high: float

    @classmethod
    def grow(cls, table: Encoded, y: np.ndarray, plan: Plan) -> tuple[Self, np.ndarray]:
        """Return the forest, and its out-of-bag predictions for the sampling's `oob_rows`.

        A row that every tree has seen gets NaN.
        """
        # The median keeps the digits of ordinary targets, however wild a few others are.
        centre = float(np.quantile(y, 0.5, method="lower"))
        unit = learn_scaling(y[:, None], "standard", 1).deviation.item() or 1.0
        scaled = (y / unit - centre / unit).astype(np.float32)
        trees, oob_values, in_bag = _grow(table, scaled, 0, plan)
        forest = cls(**vars(trees), centre=centre, unit=unit, low=y.min(), high=y.max())
        unseen = 1 - np.count_nonzero(in_bag) / in_bag.size
        n_asked = int(np.ceil(len(in_bag) * min(_UNSEEN / (unseen or 1), 1)))
        asked, in_bag = replace(forest, roots=forest.roots[:n_asked]), in_bag[:n_asked]
        sums = asked._descend(predictor.sum_leaves, oob_values, plan.n_threads, in_bag=in_bag)
        with np.errstate(invalid="ignore"):
            return forest, forest._unscaled(sums / (n_asked - in_bag.sum(axis=0, dtype="i4")))

    def predict(self, table: Encoded, n_threads: int | None) -> np.ndarray:
        sums = self._descend(predictor.sum_leaves, self.encoding.transform(table).values, n_threads)
        return self._unscaled(sums / len(self.roots))

    def _unscaled(self, means: np.ndarray) -> np.ndarray:
        return (self.centre + self.unit * means).clip(self.low, self.high)


def _grow(
    table: Encoded, y: np.ndarray, n_classes: int, plan: Plan
) -> tuple[Forest, np.ndarray, np.ndarray]:
    """Return the trees, the sampling's `oob_rows` as the trees read them, and who has seen each.

    `y` and `n_classes` are as the builder takes them.
    """
    max_features, seeds, sampling, n_threads, verbose = plan
    encoding, table = TargetEncoding.learn(table, y, n_classes or None, sampling.weights)
    n_columns = len(table.schema)
    if max(n_classes, n_columns) > _LIMIT or len(table) > 2**29:
        raise DataError(f"a forest takes {_LIMIT:,} columns and classes and 2^29 rows at most")
    bins = Bins.learn(table, n_threads)
    in_bag = np.zeros((len(seeds), len(sampling.oob_rows)), np.uint8)
    gains = np.zeros((n_columns, dispatch.builder.GAIN_BATCHES))
    n_used = max(n_columns - table.schema.kinds.count(Kind.IGNORED), 1)
    n_tried = count_features(max_features, n_used) or n_used
    n_costly = n_tried if n_classes else 1  # random cuts try all columns for the cost of one
    growing = dispatch.builder.grow(
        bins.code(table.values, n_threads, by_column=True),
        bins.is_categorical,
        y,
        n_classes,
        n_tried,
        seeds.astype(np.uint64),
        sampling,
        in_bag,
        gains,
        max(len(seeds) * n_costly // _TRIED_FOR_MEASURING, _MIN_MEASURED),
        min(usable_threads(n_threads, 100 * len(table) * len(seeds)), len(seeds)),
    )
    trees, weights = zip(*track(growing, "Growing trees", verbose, len(seeds)), strict=True)
    roots = np.cumsum([0, *map(len, trees[:-1])]) // 8
    nodes = np.frombuffer(b"".join(trees), np.uint64)
    covers = np.frombuffer(b"".join(weights), np.float32)
    importances = encoding.by_source(_significant_gains(gains[:, : sampling.n_batches]))
    forest = Forest(encoding, bins, nodes, roots, importances / (importances.sum() or 1), covers)
    rows = sampling.oob_rows["row"]
    return forest, table.values[rows], in_bag.take(sampling.oob_slots[rows], axis=1)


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
