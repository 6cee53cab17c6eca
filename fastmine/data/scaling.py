"""The one scaler: a centre and a unit for each column."""

import warnings
from typing import NamedTuple

import numpy as np

from fastmine._core.moments import column_moments
from fastmine._core.threads import usable_threads

METHODS = ("standard", "range", "trimmed", None)


class Scaling(NamedTuple):
    """A scaled value is `(x - centre) * factor`. Statistics are of the values that are present."""

    centre: np.ndarray
    factor: np.ndarray  # 0 for a constant column, unless nothing is scaled
    mean: np.ndarray
    deviation: np.ndarray


def learn_scaling(values: np.ndarray, method: str | None, n_threads: int | None) -> Scaling:
    low, high, mean, deviation = column_moments(values, usable_threads(n_threads, values.size))
    if method is None:
        return Scaling(np.zeros(len(mean)), np.ones(len(mean)), mean, deviation)
    if method == "trimmed":
        with warnings.catch_warnings(action="ignore"):  # of columns that are all holes
            ends = [np.nanpercentile(column.astype(np.float64), [5, 95]) for column in values.T]
        inner = np.transpose(ends)
        low, high = np.where(inner[0] < inner[1], inner, [low, high])
    centre, unit = low / 2 + high / 2, high / 2 - low / 2
    if method == "standard":
        centre, unit = mean, deviation
    factor = np.where(low < high, 1 / np.maximum(unit, 1e-308), 0)
    return Scaling(centre, factor, mean, deviation)
