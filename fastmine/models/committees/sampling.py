"""How bootstrap samples are drawn, and which rows are then out of bag."""

from typing import NamedTuple

import numpy as np

from fastmine._core import dispatch
from fastmine.data.folds import parting_groups, rows_together
from fastmine.data.schema import Encoded
from fastmine.data.target import Target
from fastmine.data.weights import are_large_counts

_MAX_OUT_OF_BAG_ROWS = 20_000
_MANY_COPIES = 3  # a row with so many is out of bag in only one sample of twenty
_FEW_COMBINATIONS = 200
_MIN_BATCHES = 5  # for a standard error
# The forest counts a sample in single precision, and a row's weight in 16 bits.
_MAX_TOTAL, _MAX_RATE = 2**22, 2**12


class Sampling(NamedTuple):
    """A sample draws as many units as there are, with replacement; a forest for numbers, fewer.

    A row of a drawn unit enters it `rate` times for each draw, rounded up or down at random.
    """

    units: np.ndarray  # by row: its group, or else the row itself
    weights: np.ndarray | None
    rates: np.ndarray | None  # for the forest, by row; None if all are 1
    oob_slots: np.ndarray  # by row: the slot that it shares with its group and copies, or -1
    oob_rows: np.ndarray  # the rows that are scored out of bag, as OUT_OF_BAG_ROW
    novelty: float = 1.0  # the share of new rows that, like those, will have no copy in a sample

    @classmethod
    def of(
        cls,
        table: Encoded,
        target: Target,
        weights: np.ndarray | None,
        generator: np.random.Generator,
        n_threads: int | None,
    ) -> "Sampling":
        rows, together = np.arange(len(table), dtype=np.int32), rows_together(table, n_threads)
        units, has_groups = rows, parting_groups(table) is not None
        if together is not None and target.classes is None and not has_groups:
            together = _copies_of_numbers(together, target.values)
        if together is None:
            together = rows
        elif has_groups or np.median(np.bincount(together)) >= _MANY_COPIES:
            # Drawn by row, every sample would hold some of each group, and none be out of bag.
            units = together.astype(np.int32)
        chosen = np.sort(generator.permutation(len(table))[:_MAX_OUT_OF_BAG_ROWS])
        oob_slots = np.full(len(table), -1, dtype=np.int32)
        oob_slots[together[chosen]] = np.arange(len(chosen))
        oob_rows = np.empty(len(chosen), dispatch.builder.OUT_OF_BAG_ROW)
        oob_rows["row"], oob_rows["label"] = chosen, target.strata[chosen]
        independent = together if together.max() >= _MIN_BATCHES else rows
        oob_rows["batch"] = independent[chosen] % dispatch.builder.GAIN_BATCHES
        oob_rows["weight"] = (
            1 if weights is None else np.fmax(weights[chosen] / weights.mean(), 1e-9)
        )
        rates = None if weights is None else _rates(weights, target)
        novelty = 1.0 if has_groups else np.count_nonzero(np.bincount(together)) / len(table)
        return cls(units, weights, rates, oob_slots[together], oob_rows, novelty)

    @property
    def n_batches(self) -> int:
        return int(self.oob_rows["batch"].max()) + 1

    def draw(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Return a sample about as long as the table, and a mask of the `oob_rows` it lacks."""
        generator, n_units = np.random.default_rng(seed), self.units.max() + 1
        counts = np.zeros(1, dtype=np.intp)
        while not counts.any():
            draws = np.bincount(generator.integers(n_units, size=n_units), minlength=n_units)
            counts = draws = draws[self.units]
            if self.weights is not None:
                rates = self.weights / self.weights.mean()
                counts = draws * (rates + generator.random(len(rates))).astype(np.intp)
        seen = np.isin(
            self.oob_slots[self.oob_rows["row"]], self.oob_slots[draws > 0], kind="table"
        )
        return np.arange(len(counts)).repeat(counts), ~seen


def _copies_of_numbers(copies: np.ndarray, y: np.ndarray) -> np.ndarray | None:
    """Return codes for the rows that share their target too, or None to treat all as distinct.

    A sample that lacks all rows of one combination of values has to borrow its neighbours' mean.
    So where few combinations come again and again, as new rows will, they are not drawn as one.
    """
    codes = np.unique(copies + 1j * y, return_inverse=True)[1]
    sizes = np.bincount(codes)
    return None if len(sizes) < _FEW_COMBINATIONS and np.median(sizes) >= _MANY_COPIES else codes


def _rates(weights: np.ndarray, target: Target) -> np.ndarray:
    """Return how many times each row enters a forest's sample for each draw, on average.

    A pure leaf ignores how heavy its rows are, so weights must act through their presence. The mean
    weight of the heaviest class becomes a rate of 1, and rows of lighter classes are often absent,
    which keeps the probabilities calibrated. Weights that are large counts are used as they are.
    The quarters of a numeric target stand for classes.
    """
    rates = weights
    if not are_large_counts(weights):
        labels = target.values
        if target.classes is None:
            labels = np.quantile(labels, [0.25, 0.5, 0.75], method="lower").searchsorted(labels)
        means = np.bincount(labels, weights) / np.maximum(np.bincount(labels), 1)
        rates = weights / min(means.max(), np.quantile(weights, 0.99))  # ignores a few outliers
    shrunk = rates * min(1, max(_MAX_TOTAL, len(rates)) / rates.sum(), _MAX_RATE / rates.max())
    return np.maximum(shrunk, np.minimum(rates, 1)).astype(np.float32)
