"""Sums by level in which no row counts for itself, and what such sums are worth as predictions."""

from typing import NamedTuple

import numpy as np

from fastmine.data.folds import ordering_times, rows_together
from fastmine.data.schema import Encoded

N_FOLDS = 10
_N_PERIODS = 10
_STRENGTHS = 2.0 ** np.arange(-3, 11)  # in rows
_MAX_SCORED_ROWS = 30_000
_CLEAR = 2.5  # standard errors, by which scores must predict the target better than its mean does


class CrossFitting(NamedTuple):
    """A row is scored from the other folds, and if there are times, from earlier periods only."""

    folds: np.ndarray  # by row
    periods: list[np.ndarray] | None  # the rows of each
    groups: np.ndarray | None
    weights: np.ndarray
    validation: np.ndarray | None  # a mask of held-out rows, whose targets enter no score

    @classmethod
    def of(
        cls, table: Encoded, weights: np.ndarray, validation: np.ndarray | None
    ) -> "CrossFitting":
        groups = rows_together(table, 1)
        # Folds are not stratified: equal shares in each would tie a row's target to the others'.
        n_dealt = len(table) if groups is None else groups.max() + 1
        folds = np.random.default_rng(0).permutation(n_dealt) % N_FOLDS
        periods = None
        if (times := ordering_times(table)) is not None:
            # A row without a time counts as late, so it enters no other row's score.
            ordered = np.sort(times[~np.isnan(times)])
            starts = ordered[np.arange(1, _N_PERIODS) * len(ordered) // _N_PERIODS]
            period = starts.searchsorted(times, side="right")
            periods = [np.flatnonzero(period == each) for each in np.unique(period)]
        return cls(folds if groups is None else folds[groups], periods, groups, weights, validation)

    def ordered(self) -> "CrossFitting":
        """One that scores a row from earlier folds only, unless there are periods already.

        The scores are noisier, but a model that tells the levels apart cannot read a row's target
        from what its score lacks. See Prokhorenkova and others (2018), "CatBoost: unbiased boosting
        with categorical features".
        """
        by_fold = [np.flatnonzero(self.folds == fold) for fold in range(N_FOLDS)]
        return self._replace(periods=self.periods or by_fold)

    def totals(self, codes: np.ndarray, terms: np.ndarray, n_codes: int) -> np.ndarray:
        """By row: the sums of the terms over those rows of its level that it may be scored from."""
        terms = terms if self.validation is None else terms * ~self.validation[:, None]
        cells, n_cells = codes * N_FOLDS + self.folds, n_codes * N_FOLDS

        def in_other_folds(totals: np.ndarray) -> np.ndarray:
            by_fold = totals.reshape(n_codes, N_FOLDS, -1)
            return (by_fold.sum(axis=1, keepdims=True) - by_fold).reshape(n_cells, -1)

        if self.periods is None:
            return in_other_folds(sum_by(cells, terms, n_cells)).take(cells, axis=0)
        found, earlier = np.empty_like(terms), np.zeros((n_cells, terms.shape[1]))
        for rows in self.periods:
            found[rows] = in_other_folds(earlier)[cells[rows]]
            earlier += sum_by(cells[rows], terms[rows], n_cells)
        return found

    def choose_strengths(
        self, targets: np.ndarray, totals: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """By score: the strength of the least squared error, and whether the score then helps."""
        rows = slice(None, None, 1 + len(targets) // _MAX_SCORED_ROWS)
        targets, counts, sums = targets[rows], totals[rows, :1], totals[rows, 1:]

        def gains(strengths: np.ndarray | float) -> np.ndarray:
            scores = sums / (counts + strengths)
            return self.weights[rows, None] * scores * (2 * targets - scores)

        strengths = _STRENGTHS[np.argmax([gains(each).sum(axis=0) for each in _STRENGTHS], axis=0)]
        best = gains(strengths)
        if self.groups is not None:  # the rows of a group are one piece of evidence
            best = sum_by(self.groups[rows], best, self.groups.max() + 1)
        return strengths, best.sum(axis=0) > _CLEAR * np.sqrt(len(best)) * best.std(axis=0)


def sum_by(codes: np.ndarray, terms: np.ndarray, n_codes: int) -> np.ndarray:
    """By code, the sum of each column of terms."""
    return np.column_stack([np.bincount(codes, each, n_codes) for each in terms.T])
