"""Turning a forest's shares of votes into probabilities.

A class with the share s, among k classes, gets a probability in proportion to exp(a f + b s + c r):

    f = log(1 + s / e) - s / (1 + e), where e = FLOOR / k
    r = log(its prior / the prior of the class with the largest share), or 0 if that is positive

The slopes (1, 1, 0) give about s + e. As f rises with s, and r is 0 for the leading class,
no positive slopes change which class leads. Without r, rare classes would get far too much.
"""

from libc.math cimport INFINITY, exp, log
from libc.stdint cimport int32_t
from libc.string cimport memset

import numpy as np

MIN_SLOPE = 0.01    # keeps unequal shares apart
MAX_SLOPE = 20.0    # keeps the exponentials in range, with priors of at least MIN_PRIOR
MIN_PRIOR = 1e-9

cdef double FLOOR = 0.03
cdef double PULL = 0.5          # the precision of the slopes' prior, whose mean is (1, 1, 0)
cdef double TOLERANCE = 0.05    # of the whole log likelihood

cdef enum:
    N = 3           # slopes
    MAX_STEPS = 40
    SWEEPS = 200

cdef struct Expansion:          # of the loss about some slopes
    double loss
    double gradient[N]
    double hessian[N][N]


def calibrate(
    double[:, ::1] shares, const double[::1] slopes, const double[::1] log_priors, double weight
):
    """Move each row's shares the part `weight` of the way to its probabilities. Its sum stays."""
    cdef Py_ssize_t i, j, leader, k = shares.shape[1]
    cdef double[::1] odds = np.empty(k), powers = np.exp(np.multiply(slopes[2], log_priors))
    cdef double share, n_votes, total
    with nogil:
        for i in range(shares.shape[0]):
            n_votes, total, leader = 0, 0, _leader(&shares[i, 0], k)
            for j in range(k):
                n_votes += shares[i, j]
                odds[j] = min(powers[j] / powers[leader], 1)
            for j in range(k):
                if shares[i, j]:
                    share = shares[i, j] / n_votes
                    odds[j] *= exp(slopes[0] * _bent(share, k) + slopes[1] * share)
                total += odds[j]
            total = weight * n_votes / total
            for j in range(k):
                shares[i, j] = (1 - weight) * shares[i, j] + total * odds[j]


def fit_slopes(
    const double[:, ::1] shares, const double[::1] log_priors, const int32_t[::1] labels,
    const double[::1] weights, double most,
):
    """Return the most probable slopes up to `most`, for rows of shares that add up to 1.

    The loss is convex. This is Newton's method, whose step is halved if it overshoots.
    """
    cdef Py_ssize_t i, j, leader, k = shares.shape[1]
    cdef double[:, :, ::1] terms = np.empty((shares.shape[0], k, N))
    cdef double[::1] slopes = np.array([1, 1, MIN_SLOPE])
    cdef double[N] tried = [1, 1, MIN_SLOPE]
    cdef double loss = INFINITY
    cdef Expansion near
    for i in range(shares.shape[0]):
        leader = _leader(&shares[i, 0], k)
        for j in range(k):
            terms[i, j, 0] = _bent(shares[i, j], k) if shares[i, j] else 0
            terms[i, j, 1] = shares[i, j]
            terms[i, j, 2] = min(log_priors[j] - log_priors[leader], 0)
    for _ in range(MAX_STEPS):
        near = _expand(terms, labels, weights, tried)
        if near.loss > loss:
            for i in range(N):
                tried[i] = (tried[i] + slopes[i]) / 2
            continue
        loss = near.loss
        for i in range(N):
            slopes[i] = tried[i]
        if _descend(near, tried, MIN_SLOPE, most) < TOLERANCE:
            break
    return slopes.base


cdef inline double _bent(double share, Py_ssize_t k) noexcept nogil:
    return log(1 + share * k / FLOOR) - share / (1 + FLOOR / k)


cdef inline Py_ssize_t _leader(const double* shares, Py_ssize_t k) noexcept nogil:
    cdef Py_ssize_t j, leader = 0
    for j in range(1, k):
        leader = j if shares[j] > shares[leader] else leader
    return leader


cdef Expansion _expand(
    const double[:, :, ::1] terms, const int32_t[::1] labels, const double[::1] weights,
    const double* slopes,
) noexcept:
    """The negative log posterior, for `terms` that hold f, s and r by row and class."""
    cdef Expansion total, row
    cdef const double* own
    cdef double odds, offset
    cdef Py_ssize_t i, j, u, v
    memset(&total, 0, sizeof(total))
    for u in range(N):
        offset = slopes[u] - (u < 2)
        total.loss += PULL * offset * offset / 2
        total.gradient[u], total.hessian[u][u] = PULL * offset, PULL
    for i in range(terms.shape[0]):
        memset(&row, 0, sizeof(row))    # here the sums of the odds, times no, one and two terms
        for j in range(terms.shape[1]):
            own = &terms[i, j, 0]
            odds = exp(slopes[0] * own[0] + slopes[1] * own[1] + slopes[2] * own[2])
            row.loss += odds
            for u in range(N):
                row.gradient[u] += odds * own[u]
                for v in range(N):
                    row.hessian[u][v] += odds * own[u] * own[v]
        own, odds = &terms[i, labels[i], 0], 1 / row.loss
        total.loss += weights[i] * log(row.loss)
        for u in range(N):
            total.loss -= weights[i] * slopes[u] * own[u]
            total.gradient[u] += weights[i] * (row.gradient[u] * odds - own[u])
            for v in range(N):
                total.hessian[u][v] += weights[i] * odds * (
                    row.hessian[u][v] - row.gradient[u] * odds * row.gradient[v]
                )
    return total


cdef double _descend(Expansion near, double* slopes, double least, double most) noexcept:
    """Move the slopes to the expansion's minimum within the bounds, and return how far it falls."""
    cdef double moved, step, fall = 0
    cdef Py_ssize_t u, v
    for _ in range(SWEEPS):
        for u in range(N):
            moved = min(max(slopes[u] - near.gradient[u] / near.hessian[u][u], least), most)
            step, slopes[u] = moved - slopes[u], moved
            fall -= step * (near.gradient[u] + step * near.hessian[u][u] / 2)
            for v in range(N):
                near.gradient[v] += step * near.hessian[u][v]
    return fall
