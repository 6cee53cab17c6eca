"""Univariate relevance: how much of the target's Gini impurity each column removes by itself."""

from typing import NamedTuple

import numpy as np

from fastmine.data.schema import Encoded

MAX_RANKED_ROWS = 5000
_MIN_KEPT = 64
_CLEAR = 8  # a score that chance seldom reaches, even among thousands of columns
_LEAN = 3  # standard errors


class Relevance(NamedTuple):
    gains: np.ndarray  # the share of the Gini impurity that a column removes beyond chance
    scores: np.ndarray  # that gain in standard deviations of chance; 0 for a constant column

    def promising(self) -> np.ndarray | None:
        """A mask of the best columns, if a few stand out and the others together say nothing."""
        n_clear = int((self.scores > _CLEAR).sum())
        lean = np.minimum(self.scores, _CLEAR / 2).sum()
        if not n_clear or lean > _LEAN * np.sqrt(np.count_nonzero(self.scores)):
            return None
        return (-self.scores).argsort(kind="stable").argsort() < max(2 * n_clear, _MIN_KEPT)


def relevance(table: Encoded, strata: np.ndarray) -> Relevance:
    """Score each column. Numbers are cut at up to nine quantiles, and NaN has a bin of its own."""
    values, n = table.values, len(table)
    n_bins = int(np.clip(np.sqrt(n / 10), 3, 10))
    bins = np.isnan(values) * (n_bins + 1)
    edges = np.sort(values, axis=0)[np.arange(1, n_bins) * n // n_bins]
    # Without this, a column whose top value fills the first quantile would look constant.
    bins += values >= edges[0]
    for edge in edges:
        bins += values > edge
    for j in table.schema.levels:
        bins[:, j] = np.unique(values[:, j], return_inverse=True)[1]
    sizes = bins.max(axis=0) + 1
    starts = sizes.cumsum() - sizes
    bins += starts
    counts, squares = np.bincount(bins.ravel()), np.zeros(sizes.sum())
    for stratum in np.unique(strata):
        squares += np.bincount(bins[strata == stratum].ravel(), minlength=len(squares)) ** 2
    purity = np.add.reduceat(squares / np.maximum(counts, 1), starts) / n
    shares = np.bincount(strata) / n
    prior, freedom = shares @ shares, np.add.reduceat(counts > 0, starts, dtype=np.intp) - 1
    removed = np.maximum(purity - prior, 0) / max(1 - prior, 1e-12)
    # Light and Margolin's chi-square, with Satterthwaite's count of the classes.
    n_contrasts = (1 - prior) ** 2 / max(prior - 2 * (shares**3).sum() + prior**2, 1e-12)
    scores = ((n - 1) * removed - freedom) * np.sqrt(n_contrasts / np.maximum(2 * freedom, 1))
    return Relevance(np.maximum(removed - freedom / n, 0), scores * (freedom > 0))


def strata_of(targets: np.ndarray) -> np.ndarray:
    """A numeric target as six equally filled classes."""
    return np.quantile(targets, np.linspace(0, 1, 7)[1:-1]).searchsorted(targets)
