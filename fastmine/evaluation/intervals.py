"""Confidence intervals for scores from folds that share training rows."""

import numpy as np
from scipy.special import ndtri, stdtrit


def standard_error(scores: np.ndarray, test_to_train: float) -> float:
    """Nadeau and Bengio's, for the mean. With `test_to_train` = 0 it is the textbook's."""
    return float(np.sqrt((1 / len(scores) + test_to_train) * np.var(scores, ddof=1)))


def t_interval(scores: np.ndarray, test_to_train: float, level: float) -> tuple[float, float]:
    if len(scores) < 2:
        return np.nan, np.nan
    mean = float(np.mean(scores))
    margin = float(stdtrit(len(scores) - 1, (1 + level) / 2)) * standard_error(
        scores, test_to_train
    )
    return mean - margin, mean + margin


def wilson_interval(share: float, n: int, level: float) -> tuple[float, float]:
    spread = float(ndtri((1 + level) / 2)) ** 2 / n
    centre = (share + spread / 2) / (1 + spread)
    margin = (spread * share * (1 - share) + spread**2 / 4) ** 0.5 / (1 + spread)
    return centre - margin, centre + margin
