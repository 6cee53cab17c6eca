"""What the nodes of a tree predict: their rows' class shares or mean, shrunk towards their parent.

Each function takes `parents`, in which a node comes after its parent. Node 0 is the root.
"""

from libc.math cimport isfinite, log
from libc.stdint cimport int64_t

from fastmine._core.common.rounding cimport round_to_power

import numpy as np


def sum_upwards(const int64_t[::1] parents, double[:, ::1] totals):
    """Add each node's totals to those of all its ancestors, in place."""
    cdef Py_ssize_t i, k
    with nogil:
        for i in range(parents.shape[0] - 1, 0, -1):
            for k in range(totals.shape[1]):
                totals[parents[i], k] += totals[i, k]


def shrunk_shares(
    const int64_t[::1] parents, const double[:, ::1] totals, const double[::1] doubts
):
    """Each node's class probabilities, from its weight by class.

    A node moves from its parent's probabilities to its own shares by G / (G + doubt), where G is
    the likelihood ratio statistic between the two.
    """
    cdef Py_ssize_t n_classes = totals.shape[1], i, k
    estimates = np.zeros((totals.shape[0], n_classes))
    cdef double[:, ::1] out = estimates
    cdef double weight, statistic, step
    with nogil:
        for i in range(totals.shape[0]):
            weight, statistic, step = 0, 0, 1
            for k in range(n_classes):
                weight += totals[i, k]
            for k in range(n_classes if i else 0):
                if totals[i, k] > 0:
                    statistic += 2 * totals[i, k] * log(totals[i, k] / weight / out[parents[i], k])
            if i:
                step = statistic / (statistic + doubts[i]) if statistic > 0 else 0
            for k in range(n_classes):
                out[i, k] = (1 - step) * out[parents[i], k] + step * totals[i, k] / (weight or 1)
    return estimates


def shrunk_means(
    const int64_t[::1] parents, const double[:, ::1] totals, const double[::1] doubts
):
    """Each node's value, from its weight and its weighted sums of the target and of its square.

    A node moves from its parent's value to its own mean by z^2 / (z^2 + doubt), where z is their
    distance in standard errors of that mean.
    """
    estimates = np.zeros(totals.shape[0])
    cdef double[::1] out = estimates
    cdef double mean, gap, signal, noise
    cdef Py_ssize_t i
    with nogil:
        for i in range(totals.shape[0]):
            mean = totals[i, 1] / totals[i, 0] if totals[i, 0] else out[parents[i]]
            gap = mean - out[parents[i]]
            signal = totals[i, 0] * totals[i, 0] * gap * gap
            noise = doubts[i] * (totals[i, 2] - totals[i, 1] * mean)
            out[i] = mean - gap * noise / (signal + noise) if i and noise > 0 else mean
    return estimates


def round_to_powers(double[::1] values, const double[::1] exponents):
    """Round each value in place to a multiple of a power of ten, unless that is not finite."""
    cdef Py_ssize_t i
    cdef double short
    for i in range(values.shape[0]):
        short = round_to_power(values[i], exponents[i]) + 0.0      # never -0
        if isfinite(short):
            values[i] = short
