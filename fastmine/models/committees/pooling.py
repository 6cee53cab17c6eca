"""Combines members' outputs by weights, and fits those weights to held-out rows.

Numbers are averaged. Probabilities are pooled in logarithms, as the softmax of a weighted sum.
Both losses are convex in the weights, so Newton's method finds the best that are not negative.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax, softmax

from fastmine._core.threads import serial_blas
from fastmine.data.folds import Fold
from fastmine.data.target import Target
from fastmine.models.common.resampling import effective_weights, sample_of

MIN_ROWS = 20  # fewer say nothing of the weights
SHARPNESS_RANGE = 0.01, 100
_MAX_ROWS, _MAX_CELLS = 20_000, 200_000  # of one member's output: more say nothing new
# The share of a member's probability that is spread evenly, so that it has no veto. The answers of
# saved models depend on it.
_FLOOR = 1e-4
_LEAST_WEIGHT = 0.08  # a member with less is not worth its time
# The prior is Gaussian. Its mean gives each member a share in proportion to a power of its loss.
_PRIOR_POWER = -4
_SHARE_PRECISION = 20.0
_SUM_PRECISION = 10.0
_MAX_STEPS = 50
_TOLERANCE = 1e-3  # of a step, after which the error is about its square

# For some weights: the negative log likelihood, its gradient and its Hessian.
Loss = Callable[[np.ndarray], tuple[float, np.ndarray, np.ndarray]]


class Pool(NamedTuple):
    """How the members' outputs are combined."""

    weights: np.ndarray  # by member, with a sum of 1; 0 for one that is dropped
    sharpness: float = 1.0  # the inverse temperature of pooled probabilities

    @classmethod
    def even(cls, n_members: int) -> "Pool":
        return cls(np.full(n_members, 1 / n_members))

    @classmethod
    def fit(
        cls,
        outputs: Sequence[np.ndarray],
        target: Target,
        weights: np.ndarray | None,
        least: float = _LEAST_WEIGHT,
    ) -> "Pool":
        """From each member's output for rows that it had not seen, and those rows' weights.

        While a member's share is below `least`, the weakest is dropped and the rest are refitted.
        """
        kept = np.flatnonzero([np.isfinite(each).all() for each in outputs])
        if len(target) < MIN_ROWS or not len(kept):
            return cls.even(len(outputs))
        rows = enough_of(np.arange(len(target)), target)
        stacked, target = np.stack([each[rows] for each in outputs]), target.take(rows)
        weights = np.ones(len(rows)) if weights is None else effective_weights(weights[rows])
        while True:
            found = _best_weights(stacked[kept], target, weights)
            if found.min() >= least * found.sum():
                break
            kept = kept[(found > 0) & (np.arange(len(kept)) != found.argmin())]
        shares = np.bincount(kept, found / found.sum(), len(outputs))
        is_sharpened = target.classes is not None
        return cls(shares, float(found.sum().clip(*SHARPNESS_RANGE)) if is_sharpened else 1.0)

    def combine(self, outputs: Iterable[np.ndarray]) -> np.ndarray:
        """The committee's output, from those of the members that have a weight."""
        pairs = zip(self.weights[self.weights > 0], outputs, strict=True)
        terms = (weight * (own if own.ndim == 1 else _logarithms(own)) for weight, own in pairs)
        total = sum(terms, np.zeros(1))
        return total if total.ndim == 1 else softmax(self.sharpness * total, axis=1)


def can_be_predicted(fold: Fold, target: Target) -> np.ndarray:
    """A mask of the test rows whose class the training rows have. The others tell nothing."""
    strata = target.strata
    return np.isin(strata[fold.test], strata[fold.train], kind="table")


def enough_of(rows: np.ndarray, target: Target) -> np.ndarray:
    """All the rows, or a sample of as many as are worth weighing by."""
    n_outputs = 1 if target.classes is None else len(target.classes)
    return sample_of(rows, int(np.clip(_MAX_CELLS // n_outputs, _MAX_ROWS // 10, _MAX_ROWS)))


def member_losses(outputs: np.ndarray, target: Target, weights: np.ndarray | None) -> np.ndarray:
    """Each member's mean log loss, or its mean squared error in a unit that they share."""
    if target.classes is None:
        return np.average(_errors(outputs, target.values) ** 2, 1, weights)
    return -np.average(_logarithms(outputs)[:, np.arange(len(target)), target.values], 1, weights)


def _logarithms(probabilities: np.ndarray) -> np.ndarray:
    return np.log((1 - _FLOOR) * probabilities + _FLOOR / probabilities.shape[-1])


def _errors(predictions: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """In a unit in which their squares neither overflow nor vanish."""
    errors = predictions / 2 - truth / 2
    return errors / (np.abs(errors).max() or 1)


def _best_weights(outputs: np.ndarray, target: Target, weights: np.ndarray) -> np.ndarray:
    """The posterior mode. For classes, the sum of these weights is the sharpness."""
    losses = member_losses(outputs, target, weights)
    losses = np.maximum(losses, 1e-8 * losses.max() or 1)  # which keeps the Hessian invertible
    prior = (losses / losses.min()) ** _PRIOR_POWER
    prior /= prior.sum()
    with serial_blas():
        if target.classes is None:
            errors = _errors(outputs, target.values)
            loss = partial(_squared_loss, (errors * weights) @ errors.T / losses.min())
            sum_precision = 1e4 * weights.sum()  # a mean's weights must add up to 1
        else:
            loss = partial(_log_loss, _logarithms(outputs), target.values, weights)
            sum_precision = _SUM_PRECISION
        precision = _SHARE_PRECISION * (np.eye(len(prior)) - 1 / len(prior)) + sum_precision
        found = _minimise(loss, prior, precision)
    # Where no member is better than a guess, all weights are 0.
    return found if found.any() else SHARPNESS_RANGE[0] * prior


def _squared_loss(products: np.ndarray, shares: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """From the sums of products of the members' errors, over the best member's variance."""
    return float(shares @ products @ shares / 2), products @ shares, products


def _log_loss(
    logs: np.ndarray, labels: np.ndarray, weights: np.ndarray, shares: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """From the logarithms of the probabilities by member, row and class."""
    rows, pooled_logs = np.arange(len(labels)), log_softmax(np.tensordot(shares, logs, 1), axis=1)
    pooled = np.exp(pooled_logs)
    centred = logs - np.einsum("mrc,rc->mr", logs, pooled)[..., None]
    hessian = np.tensordot(centred * (weights[:, None] * pooled), centred, ((1, 2), (1, 2)))
    return -pooled_logs[rows, labels] @ weights, -centred[:, rows, labels] @ weights, hessian


def _minimise(loss: Loss, prior: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Each step is a problem of non-negative least squares, and is halved until it gains."""
    from scipy.optimize import nnls  # slow to import

    best, least, step = prior, np.inf, np.zeros_like(prior)
    for _ in range(_MAX_STEPS):
        value, gradient, hessian = loss(trial := best + step)
        pull = precision @ (trial - prior)
        if (value := value + pull @ (trial - prior) / 2) > least:
            step /= 2
            continue
        best, least, lower = trial, value, np.linalg.cholesky(hessian + precision)
        aim = nnls(lower.T, lower.T @ best - np.linalg.solve(lower, gradient + pull))[0]
        if np.abs(step := aim - best).max() < _TOLERANCE:
            return aim
    return best
