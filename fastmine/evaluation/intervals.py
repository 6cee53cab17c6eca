"""Confidence intervals and tests for scores from folds that share training rows."""

from typing import Any

import numpy as np
from scipy.special import betainc, stdtr, stdtrit


def standard_error(scores: np.ndarray, test_to_train: float, weights: Any = None) -> float:
    """Of the mean score, after Nadeau and Bengio (2003). `test_to_train` = 0 gives the usual."""
    variance = np.cov(scores, aweights=weights)
    return float(np.sqrt((1 / _count(scores, weights) + test_to_train) * variance))


def t_interval(
    scores: np.ndarray, test_to_train: float, level: float, weights: Any = None
) -> tuple[float, float]:
    if len(scores) < 2:
        return np.nan, np.nan
    mean = float(np.average(scores, weights=weights))
    quantile = float(stdtrit(max(_count(scores, weights) - 1, 1), (1 + level) / 2))
    margin = quantile * standard_error(scores, test_to_train, weights)
    return mean - margin, mean + margin


def _count(scores: np.ndarray, weights: Any) -> float:
    return len(scores) if weights is None else effective_count(weights)


def effective_count(weights: np.ndarray) -> float:
    """Kish's effective sample size: how many equal weights would give as certain a mean."""
    shares = weights / weights.sum()
    return float(1 / (shares * shares).sum())


def serial_variance(scores: np.ndarray) -> float:
    """What the likeness of neighbouring periods adds to the variance of their mean, over `s^2`.

    The scores are taken as an autoregression of order 1. The estimate of its coefficient gets
    Kendall's correction, since a short series hides much of its own persistence.
    """
    n, centred = len(scores), scores - scores.mean()
    if n < 4 or not centred @ centred > 0:
        return 0.0
    raw = centred[1:] @ centred[:-1] / (centred @ centred)
    persistence = float(np.clip(raw + (1 + 3 * raw) / n, 0, 0.8))
    return min((1 + persistence) / (1 - persistence), n) / n - 1 / n


def period_differences(scores: np.ndarray) -> np.ndarray:
    """By period, the first row of scores less the second. Losses are taken as shares of their sum.

    Errors can be ten times larger in one season than in another, and that spread would hide a model
    that is better in all of them. Shares are not used if they would favour the other model.
    """
    differences, sizes = scores[0] - scores[1], -scores.sum(axis=0)
    shares = differences / np.where(sizes > 0, sizes, 1)
    return shares if (scores <= 0).all() and shares.sum() * differences.sum() > 0 else differences


def paired_p_value(
    differences: np.ndarray, test_to_train: float, weights: Any = None
) -> float | None:
    """Two-sided, for the mean of two models' differences on the same folds.

    None if every fold shows the same difference, as for a perfect model: that leaves a sign test.
    """
    if len(differences) < 2:
        return np.nan
    mean = abs(np.average(differences, weights=weights))
    error = standard_error(differences, test_to_train, weights)
    if error <= 1e-12 * mean:
        return None if mean else 1.0
    return float(2 * stdtr(max(_count(differences, weights) - 1, 1), -mean / error))


def sign_p_value(wins: float, losses: float) -> float:
    """Two-sided, of the exact binomial test that a win is as likely as a loss."""
    more, fewer = max(wins, losses), min(wins, losses)
    return float(min(2 * betainc(more, fewer + 1, 0.5), 1)) if more else 1.0


def holm(p_values: np.ndarray) -> np.ndarray:
    """Adjust p-values for multiple tests by the step-down method of Holm (1979)."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    steps = p_values[order] * np.arange(len(p_values), 0, -1)
    adjusted[order] = np.minimum(np.maximum.accumulate(steps), 1)
    return adjusted
