"""Confidence intervals and tests for scores from folds that share training rows."""

from typing import Any

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit


def standard_error(scores: np.ndarray, test_to_train: float, weights: Any = None) -> float:
    """Nadeau and Bengio's, for the mean. With `test_to_train` = 0 it is the textbook's."""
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
    """Kish's effective number of scores."""
    return len(scores) if weights is None else weights.sum() ** 2 / (weights @ weights)


def wilson_interval(share: float, n: int, level: float) -> tuple[float, float]:
    spread = float(ndtri((1 + level) / 2)) ** 2 / n
    centre = (share + spread / 2) / (1 + spread)
    margin = (spread * share * (1 - share) + spread**2 / 4) ** 0.5 / (1 + spread)
    return centre - margin, centre + margin


def paired_p_value(
    differences: np.ndarray, test_to_train: float, n_rows: int, weights: Any = None
) -> float:
    """Two-sided, for the mean of two models' differences on the same folds."""
    if len(differences) < 2:
        return np.nan
    mean = abs(np.average(differences, weights=weights))
    error = standard_error(differences, test_to_train, weights)
    if error <= 1e-12 * mean:
        # The same in every fold, as for a perfect model. That leaves a sign test on the rows.
        return float(min(2.0 ** (1 - n_rows * min(mean, 1)), 1))
    return float(2 * stdtr(max(_count(differences, weights) - 1, 1), -mean / error))


def holm(p_values: np.ndarray) -> np.ndarray:
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    steps = p_values[order] * np.arange(len(p_values), 0, -1)
    adjusted[order] = np.minimum(np.maximum.accumulate(steps), 1)
    return adjusted
