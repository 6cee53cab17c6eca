"""Predictions from neighbours: for one k, for every k at once, and as a smooth loss."""

from typing import NamedTuple

import numpy as np

from fastmine.data.preprocessing.relevance import strata_of
from fastmine.models.base import decide
from fastmine.models.common.resampling import weights_of


class Voting(NamedTuple):
    by_distance: bool
    breaks_ties: bool  # in favour of the class whose neighbours are nearer

    def weights(self, distances: np.ndarray) -> np.ndarray:
        """1 each, or in proportion to 1 / distance, in which case exact matches take all."""
        weights = np.ones(distances.shape)
        if self.by_distance:
            nearest = distances[:, :1]
            np.divide(nearest, distances, out=weights, where=distances > nearest)
        elif self.breaks_ties:
            weights += 2.0**-40 * np.rint(256 / np.arange(1, distances.shape[1] + 1))
        return weights


class ClassOutcomes(NamedTuple):
    """The class labels of the training rows, and how neighbours vote on them."""

    y: np.ndarray  # by training row: the index of its class
    n_classes: int
    costs: np.ndarray | None
    row_weights: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "ClassOutcomes":
        return self._replace(y=self.y[rows], row_weights=weights_of(self.row_weights, rows))

    @property
    def width(self) -> int:
        return self.n_classes

    def combine(self, neighbours: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The classes' shares of the votes."""
        weights = _weighted(weights, self.row_weights, neighbours)
        cells = self.y[neighbours] + self.n_classes * np.arange(len(neighbours))[:, None]
        votes = np.bincount(cells.ravel(), weights.ravel(), len(neighbours) * self.n_classes)
        shares = votes.reshape(-1, self.n_classes) / weights.sum(axis=1, keepdims=True)
        return np.minimum(shares, 1, out=shares)  # the two sums round differently

    def by_k(
        self, rows: np.ndarray, neighbours: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The score for each k, and each row's loss for each k.

        Errors are a noisy step function, so the loss is their mean with the Brier score.
        """
        weights, shares = _weighted(weights, self.row_weights, neighbours), shares_of(self, rows)
        truth, each = self.y[rows], np.arange(len(rows))
        votes, squares = np.zeros((len(rows), self.n_classes)), np.zeros(len(rows))
        scores, losses, decisions = [], [], self.y[neighbours[:, 0]]
        totals = weights.cumsum(axis=1).T
        for labels, weight, total in zip(self.y[neighbours].T, weights.T, totals, strict=True):
            own = votes[each, labels]
            squares += weight * (2 * own + weight)
            votes[each, labels] = own = own + weight
            if self.costs is None:  # only the class that gains a vote can take the lead
                lead = own - votes[each, decisions]
                overtakes = (lead > 0) | (lead == 0) & (labels < decisions)
                decisions = np.where(overtakes, labels, decisions)
            else:
                decisions = decide(votes, self.costs)
            errors = decisions != truth
            scores.append(1 - (errors if shares is None else errors * shares).mean())
            if self.costs is not None:
                errors = self.costs[truth, decisions] / (self.costs.mean() or 1) / 2
            losses.append((errors + squares / total**2 - 2 * votes[each, truth] / total + 1) / 2)
        return np.array(scores), np.array(losses) if shares is None else shares * losses

    def strata(self) -> np.ndarray:
        return self.y

    def agreement(self, rows: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
        return (self.y[neighbours] == self.y[rows, None]).astype(np.float32)

    @staticmethod
    def soft_loss(mean_agreement: np.ndarray, shares: np.ndarray) -> tuple[float, np.ndarray]:
        """The negative log likelihood of soft votes, and its slope for each row."""
        share = mean_agreement + 0.05  # so that a wrong label has a finite loss
        return -(shares * np.log(share)).sum(dtype=np.float64), -shares / share


class NumericOutcomes(NamedTuple):
    """The numeric targets of the training rows, and how neighbours average them."""

    y: np.ndarray
    row_weights: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "NumericOutcomes":
        return NumericOutcomes(self.y[rows], weights_of(self.row_weights, rows))

    @property
    def width(self) -> int:
        return 1

    def combine(self, neighbours: np.ndarray, weights: np.ndarray) -> np.ndarray:
        weights = _weighted(weights, self.row_weights, neighbours)
        return (self.y[neighbours] * weights).sum(axis=1) / weights.sum(axis=1)

    def by_k(
        self, rows: np.ndarray, neighbours: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """R^2 for each k, and each row's squared error for each k, in units of the variance."""
        weights, shares = _weighted(weights, self.row_weights, neighbours), shares_of(self, rows)
        residuals = (self._offsets(rows, neighbours) * weights).cumsum(axis=1)
        losses = (residuals / weights.cumsum(axis=1)).T ** 2
        losses = losses if shares is None else shares * losses
        return 1 - losses.mean(axis=1), losses

    def strata(self) -> np.ndarray:
        return strata_of(self.y)

    def agreement(self, rows: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
        return self._offsets(rows, neighbours).astype(np.float32)

    @staticmethod
    def soft_loss(residuals: np.ndarray, shares: np.ndarray) -> tuple[float, np.ndarray]:
        """The Gaussian negative log likelihood at its best variance, and its slope for each row."""
        variance = np.mean(shares * residuals**2, dtype=np.float64) + 1e-9
        return len(residuals) / 2 * np.log(variance), shares * residuals / np.float32(variance)

    def _offsets(self, rows: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
        y = self.y / (np.abs(self.y).max() or 1)  # so that no square overflows
        variance = np.average(
            (y - np.average(y, None, self.row_weights)) ** 2, None, self.row_weights
        )
        return (y[neighbours] - y[rows, None]) / (np.sqrt(variance) or 1)


Outcomes = ClassOutcomes | NumericOutcomes


def shares_of(target: Outcomes, rows: np.ndarray) -> np.ndarray | None:
    """The weights of some rows, with a mean of 1."""
    weights = weights_of(target.row_weights, rows)
    return None if weights is None else weights / weights.mean()


def _weighted(votes: np.ndarray, weights: np.ndarray | None, neighbours: np.ndarray) -> np.ndarray:
    return votes if weights is None else votes * weights[neighbours]
