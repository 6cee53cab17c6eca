"""Calibrating a forest's probabilities on its out-of-bag votes.

Trees with pure leaves are too sure where the classes overlap, and give many a true class no vote
at all. Where the classes are far apart, they are not sure enough.
"""

from typing import NamedTuple

import numpy as np

from fastmine._core.forest.calibration import MAX_SLOPE, calibrate, fit_slopes
from fastmine.models.committees.sampling import Sampling
from fastmine.models.common.resampling import effective_weights

_MAX_CELLS, _MIN_ROWS = 2**15, 1000  # of the sample that the slopes are fitted to


class Calibration(NamedTuple):
    """As in _core/forest/calibration.pyx. It never changes which class is the most probable."""

    slopes: np.ndarray
    log_priors: np.ndarray
    weight: float  # of the calibrated probabilities; the plain shares have the rest

    @classmethod
    def fit(cls, shares: np.ndarray, sampling: Sampling, may_sharpen: bool) -> "Calibration | None":
        """From the sums of shares for the sampling's `oob_rows`, if any of them has a vote.

        Those say nothing of rows that have copies in training, whose shares are their copies'
        frequencies and need no change. So the weight is the share of the other rows.
        """
        totals = shares.sum(axis=1)
        judged = np.flatnonzero(totals)
        if not len(judged):
            return None
        labels = sampling.oob_rows["label"].astype(np.int32)
        weights = sampling.oob_rows["weight"].astype(np.float64)
        priors = np.bincount(labels, weights, shares.shape[1]) / weights.sum()
        log_priors = np.log(np.maximum(priors, 0.5 / len(labels)))
        rows = judged[:: len(judged) // max(_MAX_CELLS // len(priors), _MIN_ROWS) or 1]
        slopes = fit_slopes(
            shares[rows] / totals[rows, None],
            log_priors,
            labels[rows],
            effective_weights(weights[rows]),
            MAX_SLOPE if may_sharpen else 1,
        )
        return cls(slopes, log_priors, sampling.novelty)

    def apply(self, shares: np.ndarray) -> None:
        """Calibrate sums of shares in place."""
        calibrate(shares, *self)
