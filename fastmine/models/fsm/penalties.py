"""What a list of boxes pays for its size.

Alpha is the penalty for a rule with one premise. It is counted in cheapest mistakes, or for
probabilities in nats of log loss.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import entr

from fastmine.data.preprocessing.bins import Bins
from fastmine.data.preprocessing.target_encoding import TargetEncoding
from fastmine.data.schema import Encoded
from fastmine.models.tree.training import Training

USUAL_MISTAKES = 2.8  # most small tables choose about this alpha
_USUAL_NATS = 5.0  # for two classes
_LEAST_SHARE = 5e-4  # of the classes' entropy; a rule that explains less is not worth reading
_NOISE_NATS = 5.0  # of the difference between two lists' held-out log loss
_MARGIN = 2.5  # enough rows are searched once that share is so many usual penalties
_MAX_SEARCHED_ROWS = 200_000
_FEW_LEVELS = 12
_PREMIUM = {"errors": 2, "probability": 1}  # for each doubling of a column's levels beyond those
_RUN_ROWS = 8  # the rows that may be alike because they are close in time


class Penalties(NamedTuple):
    n_rows: int  # that are searched at each alpha; the rest join in at the chosen one
    alphas: np.ndarray  # those to try, in falling order
    usual: tuple[float, float]  # the range of those that need no evidence from held-out rows
    box_share: float  # the share of alpha for the rule itself; the rest is paid for each premise
    noise: float | None  # of a difference in held-out costs; None if it grows as their square root

    @classmethod
    def suited_to(cls, training: Training, has_target: bool) -> Self:
        alike, n_rows = _rows_alike(training.table), len(training.labels)
        n_rows = n_rows if has_target else min(n_rows, _MAX_SEARCHED_ROWS)
        if training.objective == "probability":
            totals = np.bincount(training.labels, training.weights)
            by_row = entr(totals / totals.sum()).sum() * totals.sum() / len(training.labels)
            nats = _USUAL_NATS * max(training.n_classes - 1, 1) ** 0.5
            enough = _MARGIN * nats * alike / _LEAST_SHARE
            if n_rows * by_row > enough:
                n_rows = int(enough / by_row)
            entropy = n_rows * by_row
            lowest = max(_LEAST_SHARE * entropy, min(nats, entropy / 4), 1e-3)
            highest = max(8 * lowest, min(2 * nats * alike, entropy / 4))
            alphas = lowest * 2.0 ** np.arange(round(np.log2(highest / lowest)), -1, -1)
            usual = lowest, max(lowest, nats * alike)
            return cls(n_rows, alphas, usual, 0.4, _NOISE_NATS * alike**0.5)
        costs = training.costs
        dear = np.sqrt(np.mean(costs[costs > 0] ** 2)) if costs is not None and costs.any() else 1
        alike *= dear  # or one dear mistake would pay for a rule
        highest = max(n_rows / 500, 8, min(8 * alike, n_rows / 20))
        highest, lowest = (n_rows / 4, 0.3) if has_target else (highest, 0.7)
        highest = highest if n_rows >= 12 else lowest
        alphas = highest * 0.5 ** (np.arange(int(2 * np.log2(highest / lowest)) + 1) / 2)
        return cls(n_rows, alphas, (USUAL_MISTAKES * dear, USUAL_MISTAKES * alike), 0.7, None)

    def split(self, alpha: float) -> tuple[float, float]:
        """The penalties for a box and for a premise."""
        return self.box_share * alpha, (1 - self.box_share) * alpha

    def choose(self, costs: np.ndarray, sizes: np.ndarray) -> int:
        """Choose an alpha by smoothed held-out costs. An unusual one must beat their noise."""
        alphas, padded = self.alphas[: len(costs)], np.pad(costs, 1, mode="edge")
        distance = np.abs(np.log(alphas / alphas.clip(*self.usual)))
        noise = np.sqrt(costs + 1) if self.noise is None else np.array(self.noise)
        smooth = np.minimum((padded[:-2] + 2 * costs + padded[2:]) / 4, costs + noise)
        penalty = 1.5 * distance**2 / (1 + distance) + 0.6 * np.log(sizes + 1)
        return int(np.argmin(smooth + noise.min() * penalty))


def premiums(bins: Bins, encoding: TargetEncoding, objective: str) -> np.ndarray:
    """By column, a factor on the penalty for its premises, so that a set of levels earns its size.

    The more levels there are, the more a set of them gains by chance. A range of scores counts as
    one premise, but prints as a long set.
    """
    n_levels = np.where(bins.is_categorical, bins.counts, 1)
    for own in encoding.means:
        n_levels[encoding.places[own.column]] = len(own.counts)
    return 1 + _PREMIUM[objective] * np.log2(n_levels / _FEW_LEVELS).clip(0)


def _rows_alike(table: Encoded) -> float:
    """Estimate how many rows form one independent observation, which a rule could memorise."""
    if table.groups is not None:
        return float(np.bincount(table.groups)[table.groups].mean())
    return 1 if table.times is None else _RUN_ROWS
