"""The density of FSM's nodes, with a faint background for the rows that none of them covers.

`nodes` is a `fastmine.models.fsm.nodes.TiledNodes`.
"""

from cython.parallel cimport prange, threadid
from libc.math cimport exp, log
from libc.stdint cimport int32_t, int64_t

from fastmine._core.common.memory cimport reserve
from fastmine._core.common.simd cimport SIZES, TILE, VALUES, add_up, floored_decay
from fastmine._core.fsm.mixture cimport RANK, Mixture, as_mixture, derive, greatest, log_terms
from fastmine._core.fuzzy.membership cimport Row, Rows, as_rows, count_missing, row_at

import numpy as np

cdef enum:
    BLOCK = 32      # rows that pass a tile while it is in the first-level cache

# The background has each categorical column's overall shares, and for each numeric one a wide
# Laplace density, whose tails are heavier than any node's.
cdef double BACKGROUND_MASS = 1e-4, BACKGROUND_SCALE = 3
cdef double LOG_BACKGROUND_AREA = log(2 * BACKGROUND_SCALE)

cdef struct DensityJob:
    Mixture mixture
    Rows rows
    Py_ssize_t n_rows, n_classes
    const int64_t* ends         # of each class's nodes
    const double* priors        # by class
    const float* usual          # by slot: minus the logarithm of the background's grade
    double* probabilities
    double* log_densities
    int32_t* winners


def derive_tiles(nodes, inputs):
    """Set `tiles` from `parameters`."""
    cdef Mixture m = as_mixture(nodes, as_rows(inputs))
    cdef float[::1] inverses = np.empty(m.n_tiles * RANK * RANK * TILE, np.float32)
    derive(&m, &inverses[0])


def evaluate(nodes, inputs, int n_threads):
    """By row: p(C|x), the logarithm of p(x), and the node of the greatest term.

    In the background, p(C|x) is midway between the nodes' and the classes' shares.
    """
    cdef const double[::1] priors = nodes.spec.priors
    cdef const float[::1] usual = nodes.spec.usual
    cdef const int64_t[::1] ends = nodes.labels.view(np.uint32).searchsorted(
        np.arange(priors.shape[0], dtype=np.uint32), "right"
    )
    cdef DensityJob job
    cdef Py_ssize_t start, n = len(inputs.numbers)
    job.rows, job.n_rows, job.n_classes = as_rows(inputs), n, priors.shape[0]
    job.mixture = as_mixture(nodes, job.rows)
    results = np.empty((n, job.n_classes)), np.empty(n), np.empty(n, np.int32)
    if not n:
        return results
    cdef double[:, ::1] probabilities = results[0]
    cdef double[::1] log_densities = results[1]
    cdef int32_t[::1] winners = results[2]
    cdef list keep = []
    cdef Py_ssize_t size = min(n, <Py_ssize_t>BLOCK) * len(nodes.labels)
    cdef float* scratch = <float*>reserve(keep, n_threads * size * sizeof(float))
    job.ends, job.priors, job.usual = &ends[0], &priors[0], &usual[0]
    job.probabilities, job.log_densities = &probabilities[0, 0], &log_densities[0]
    job.winners = &winners[0]
    for start in prange(0, n, BLOCK, nogil=True, schedule="static", num_threads=n_threads):
        _evaluate_block(&job, start, scratch + threadid() * size)
    return results


cdef void _evaluate_block(const DensityJob* job, Py_ssize_t start, float* terms) noexcept nogil:
    cdef Row rows[BLOCK]
    cdef Py_ssize_t i, n = min(job.n_rows - start, <Py_ssize_t>BLOCK)
    for i in range(BLOCK):
        rows[i] = row_at(&job.rows, start + min(i, n - 1))
    log_terms(&job.mixture, rows, n, terms)
    for i in range(n):
        _evaluate_row(job, start + i, terms + i * job.mixture.n_tiles * TILE)


cdef inline void _evaluate_row(const DensityJob* job, Py_ssize_t row, float* terms) noexcept nogil:
    cdef int32_t lane, n_lanes = job.mixture.n_tiles * TILE, winner = n_lanes
    cdef float top = greatest(terms, job.mixture.n_tiles)
    cdef double* shares = job.probabilities + row * job.n_classes
    cdef double total = 0, of_nodes, of_background, higher, prior_share
    cdef Py_ssize_t first, c
    for lane in range(n_lanes):
        winner = min(winner, lane if terms[lane] == top else n_lanes)
    for lane in range(n_lanes):
        terms[lane] = floored_decay(top - terms[lane])
    for c in range(job.n_classes):
        first = job.ends[c - 1] if c else 0
        shares[c] = add_up(terms + first, job.ends[c] - first, VALUES)
        total += shares[c]
    of_background = _log_background(job, row_at(&job.rows, row))
    if top > of_background:
        higher, of_nodes, of_background = top, 1, exp(of_background - top)
    else:
        higher, of_nodes, of_background = of_background, exp(top - of_background), 1
    of_nodes *= (1 - BACKGROUND_MASS) * total
    of_background *= BACKGROUND_MASS
    prior_share = of_background / (of_nodes + of_background) / 2
    for c in range(job.n_classes):
        shares[c] = shares[c] * ((1 - prior_share) / total) + prior_share * job.priors[c]
    job.log_densities[row], job.winners[row] = higher + log(of_nodes + of_background), winner


cdef inline double _log_background(const DensityJob* job, Row row) noexcept nogil:
    cdef double distance = add_up(row.numbers, job.rows.n_numbers, SIZES), penalty = 0
    cdef Py_ssize_t j, n_present = job.rows.n_numbers - count_missing(row, job.rows.n_numbers)
    for j in range(job.rows.n_categoricals):
        penalty += job.usual[row.slots[j]]
    return -penalty - distance / BACKGROUND_SCALE - n_present * LOG_BACKGROUND_AREA
