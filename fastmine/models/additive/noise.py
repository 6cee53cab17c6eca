"""How far chance would move the effect of a cell that was learnt from its own rows alone."""

from typing import NamedTuple

import numpy as np

from fastmine.data.preprocessing.cross_fitting import sum_by
from fastmine.models.boosting.objective import Objective

_PRIOR_ROWS = 10  # of the average variance, which each cell has besides its own
_LEAST_VARIANCE = 0.1  # of a class that is all but certain, as a share of that without a model
_LEAST_ROWS = 0.1


class Noise(NamedTuple):
    """The arrays are by training row, and then by output."""

    weights: np.ndarray
    groups: np.ndarray | None
    residuals: np.ndarray  # times the weight
    variances: np.ndarray  # of the target, times the weight
    is_logit: bool

    @classmethod
    def of(
        cls,
        objective: Objective,
        scores: np.ndarray,
        weights: np.ndarray,
        groups: np.ndarray | None,
    ) -> "Noise":
        residuals = objective.residuals(scores.T, objective.y)
        variances = residuals**2
        if is_logit := objective.n_classes is not None:
            # A residual's size is p or 1 - p, so this gives p (1 - p) either way.
            first = objective.residuals(objective.origins[:, None], objective.y[:1])
            variances = abs(residuals) - variances + _LEAST_VARIANCE * (abs(first) - first**2)
        return cls(weights, groups, (weights * residuals).T, (weights * variances).T, is_logit)

    def by_cell(self, cells: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """The variance by cell and output, given each row's cell and each cell's share."""
        sums, total = sum_by(cells, self.variances, len(shares)), self.weights.sum()
        sizes = total * shares[:, None]
        means = (sums + _PRIOR_ROWS * sums.sum(axis=0) / total) / (sizes + _PRIOR_ROWS) + 1e-30
        of_one_row = 1 / means if self.is_logit else means
        return self._design_effect(cells) * of_one_row / np.maximum(sizes, _LEAST_ROWS)

    def _design_effect(self, cells: np.ndarray) -> float:
        """The factor by which uneven weights, and groups whose rows err together, add variance."""
        weights, sums = self.weights, self.residuals
        factor = float(np.mean((weights / weights.mean()) ** 2))
        if self.groups is not None and (apart := (sums**2).sum()):
            keys = cells.astype(np.int64) * len(cells) + self.groups
            together = sum_by(np.unique(keys, return_inverse=True)[1], sums, 0)
            factor *= max((together**2).sum() / apart, 1)
        return factor
