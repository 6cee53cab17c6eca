"""Scores of predictions, by row weights if there are any."""

from statistics import NormalDist
from typing import Any

import numpy as np


def mean(values: np.ndarray, weights: np.ndarray | None) -> float:
    return float(values.mean() if weights is None else np.average(values, weights=weights))


def log_loss(probabilities: np.ndarray, labels: np.ndarray, weights: np.ndarray | None) -> float:
    return mean(row_log_losses(probabilities, labels), weights)


def row_log_losses(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """With scikit-learn's floor on a probability. The last two axes are rows and classes."""
    true = probabilities[..., np.arange(len(labels)), labels]
    return -np.log(np.maximum(true, np.finfo(float).eps))


def auc(probabilities: np.ndarray, labels: np.ndarray, weights: np.ndarray | None) -> float | None:
    """The area under the ROC curve: of over two classes, the mean of each against the rest.

    scikit-learn's function takes longer to check its input than a small cross-validation to run.
    """
    present = np.flatnonzero(np.bincount(labels))
    if len(present) < 2:
        return None
    present = present[1:] if probabilities.shape[1] == 2 else present
    return float(np.mean([_area(probabilities[:, c], labels == c, weights) for c in present]))


def _area(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray | None) -> float:
    """The chance that a positive row scores above a negative one, with a tie as a half."""
    negatives, positives = scores[~positive], scores[positive]
    if weights is None:
        negatives, below = np.sort(negatives), np.arange(len(negatives) + 1)
    else:
        order = np.argsort(negatives)
        negatives, below = negatives[order], np.r_[0, weights[~positive][order].cumsum()]
    low, high = negatives.searchsorted(positives), negatives.searchsorted(positives, "right")
    beaten = (below[low] + below[high]) / (2 * below[-1])
    return mean(beaten, None if weights is None else weights[positive])


def wilson_interval(share: Any, n: Any, level: float) -> tuple[Any, Any]:
    """The score interval of Wilson (1927) for a proportion, or for arrays of them."""
    spread = NormalDist().inv_cdf((1 + level) / 2) ** 2 / n
    centre = (share + spread / 2) / (1 + spread)
    margin = (spread * share * (1 - share) + spread**2 / 4) ** 0.5 / (1 + spread)
    return np.maximum(centre - margin, 0), np.minimum(centre + margin, 1)
