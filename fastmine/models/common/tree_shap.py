"""The one form in which single trees, forests and boosted trees get their Shapley values."""

from collections.abc import Callable

import numpy as np

from fastmine._core import dispatch
from fastmine._core.threads import usable_threads

_BATCH_STEPS = 2**22  # splits or columns, times rows
_MIN_ROWS, _MAX_ROWS = 128, 2048  # of a batch, for each thread
_NO_SETS = np.zeros((0, 4), np.uint64)


def new_splits(n: int) -> np.ndarray:
    """Blank splits with thresholds, as _core/tree/shapley.pyx describes them."""
    splits = np.zeros(n, dispatch.shapley.SPLIT)
    splits["bin_set"] = -1
    return splits


class CoveredTrees:
    """Trees as splits on bins, with the training weight that reaches each leaf.

    A split's player is the input that it reads, so features that come from one input act as one.
    """

    def __init__(
        self,
        splits: np.ndarray,
        roots: np.ndarray,
        covers: np.ndarray,
        bin_sets: np.ndarray = _NO_SETS,
    ) -> None:
        self.splits, self.roots, self.bin_sets = splits, roots.astype(np.int32), bin_sets
        self.shares, self.sizes = dispatch.shapley.link(splits, self.roots, covers.astype(float))

    def contributions(
        self,
        leaves: np.ndarray,
        values: np.ndarray,
        code: Callable[[np.ndarray], np.ndarray],
        n_inputs: int,
        n_threads: int | None,
    ) -> tuple[np.ndarray, float]:
        """The Shapley values of the sum of the trees, by row and input, and its mean.

        `leaves` are the leaves' values. `code` turns some rows of `values` into bins by column.
        """
        # The kernel's terms can be much larger than their sums, and must not overflow.
        unit = 2.0 ** (np.frexp(float(abs(leaves).max()))[1] - 1)
        leaves, found = leaves.astype(float) / unit, np.empty((len(values), n_inputs))
        n_threads = usable_threads(n_threads, 5 * len(values) * len(self.splits))
        size = _BATCH_STEPS // max(self.sizes[:, 0].max(), values.shape[1])
        size = n_threads * int(np.clip(size - size % 64, _MIN_ROWS, _MAX_ROWS))
        trees = self.splits, self.bin_sets, self.roots, self.sizes, leaves
        for start in range(0, len(values), size):
            codes = code(values[start : start + size])
            out = np.zeros((n_inputs, codes.shape[1]))
            dispatch.shapley.add_contributions(*trees, codes, out, n_threads)
            np.multiply(out.T, unit, out=found[start : start + size])
        return found, unit * float((leaves * self.shares).sum())
