"""Measures of how closely one column follows another."""

import numpy as np

_MIN_FREEDOM = 10  # degrees of freedom within groups, below which no variance is estimated


def relative_ranks(values: np.ndarray) -> np.ndarray:
    """Ranks between 0 and 1. Equal values share their mean rank."""
    _, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return ((sizes.cumsum() - sizes / 2) / len(values))[codes]


def absolute_correlation(a: np.ndarray, b: np.ndarray) -> float:
    """The size of Pearson's correlation, or 0 if either column is constant."""
    if len(a) < 2 or not (np.ptp(a) and np.ptp(b)):
        return 0
    return abs(float(np.corrcoef(a / np.abs(a).max(), b / np.abs(b).max())[0, 1]))


def explained_variance(groups: np.ndarray, values: np.ndarray) -> float:
    """The share of the variance that lies between groups, as an adjusted R squared."""
    sizes = np.bincount(groups)
    freedom = len(values) - np.count_nonzero(sizes)
    if freedom < _MIN_FREEDOM or values.min() == values.max():
        return 0
    means = np.bincount(groups, values) / sizes.clip(1)
    return 1 - ((values - means[groups]) ** 2).sum() / freedom / values.var(ddof=1)


def explained_impurity(groups: np.ndarray, classes: np.ndarray) -> float:
    """The same for classes: the share of the Gini impurity that lies between groups."""
    sizes, n_rows, n_classes = np.bincount(groups), len(classes), int(classes.max()) + 1
    freedom = n_rows - np.count_nonzero(sizes)
    if freedom < _MIN_FREEDOM or classes.min() == classes.max():
        return 0
    pairs, counts = np.unique(groups.astype(np.int64) * n_classes + classes, return_counts=True)
    within = n_rows - (counts**2 / sizes[pairs // n_classes]).sum()
    total = n_rows - (np.bincount(classes) ** 2).sum() / n_rows
    return 1 - (within / freedom) / (total / (n_rows - 1))
