"""The extended Kalman filter that trains IncNet, in whole passes with one network to a thread.

`networks` is a `fastmine.models.incnet.networks.Networks`, whose arrays are changed in place. For a
row, f is the output, d its gradient by the parameters, P their covariance, and Ry = noise + d'P d
the variance of the error. See Jankowski and Kadirkamanathan, "Statistical control of RBF-like
networks for classification" (1997).
"""

from cpython.time cimport monotonic
from cython.parallel cimport prange, threadid
from libc.math cimport M_PI, exp, sqrt
from libc.stdint cimport int32_t, int64_t

from fastmine._core.common.bits cimport prefetch
from fastmine._core.common.memory cimport reserve
from fastmine._core.common.simd cimport TILE
from fastmine._core.fuzzy.membership cimport (
    Row, Rows, TileLayout, as_rows, make_layout, prefetch_row, row_at
)
from fastmine._core.incnet.covariance cimport Covariance, apply_downdate, downdate, padded, project
from fastmine._core.incnet.network cimport (
    IncNetSettings, Network, State, Unit, correct, output, output_variance
)
from fastmine._core.incnet.predictor cimport BLOCK, Predictor, predict_block
from fastmine._core.incnet.structure cimport add_unit, merge_and_prune

import numpy as np

from fastmine._core.threads import allow_interrupt

cdef double SLICE_SECONDS = 0.003
cdef Py_ssize_t ROWS_BETWEEN_CHECKS = 8     # of the clock, for the fast filter

cdef struct Pass:
    Rows rows
    const double* targets
    const int32_t* folds
    const int64_t* order
    Py_ssize_t n_rows
    double deadline


cdef class _View:
    """Networks and rows as the kernels take them, with working memory for each thread."""

    cdef TileLayout layout
    cdef IncNetSettings settings
    cdef Rows rows
    cdef Network* networks
    cdef Network* workspaces
    cdef Py_ssize_t n_networks, vector_size
    cdef list keep

    def __init__(self, networks, inputs, int n_threads):
        cdef const float[:, :, :, ::1] tiles = networks.tiles
        cdef const float[:, :, :, ::1] variances = networks.variances
        cdef const double[:, ::1] weights = networks.weights, blocks = networks.covariance
        cdef const unsigned char[:, ::1] states = networks.states.view("u1").reshape(len(tiles), -1)
        cdef const unsigned char[:, ::1] units = networks.units.view("u1")
        cdef Py_ssize_t i, stride = networks.stride, lanes = tiles.shape[1] * TILE
        cdef Py_ssize_t max_units = networks.max_units
        self.vector_size = padded(1 + max_units * stride)
        cdef Py_ssize_t vector = self.vector_size * sizeof(double)
        cdef Network* net
        cdef char* memory
        self.keep, self.settings, self.n_networks = [], networks.settings, len(tiles)
        self.rows = as_rows(inputs)
        self.layout = make_layout(
            networks.shape, 0, self.rows.n_numbers, self.rows.n_categoricals, tiles.shape[2]
        )
        self.networks = <Network*>reserve(self.keep, (len(tiles) + n_threads) * sizeof(Network))
        self.workspaces = self.networks + self.n_networks
        for i in range(self.n_networks):
            net = self.networks + i
            net.layout, net.settings = &self.layout, &self.settings
            net.state, net.units = <State*>&states[i, 0], <Unit*>&units[i, 0]
            net.tiles, net.variances = <float*>&tiles[i, 0, 0, 0], <float*>&variances[i, 0, 0, 0]
            net.weights, net.covariance.blocks = <double*>&weights[i, 0], <double*>&blocks[i, 0]
            net.stride, net.max_units = stride, max_units
        for i in range(n_threads):
            net = self.workspaces + i
            memory = <char*>reserve(
                self.keep,
                3 * vector + lanes * (self.layout.first_slot + 2) * sizeof(float),
            )
            net.jacobian = <double*>memory
            net.covariance.product = <double*>(memory + vector)
            net.covariance.pending = <double*>(memory + 2 * vector)
            net.activations = <float*>(memory + 3 * vector)
            net.gradients = net.activations + lanes

    cdef inline Network network(self, Py_ssize_t i, int thread) noexcept nogil:
        cdef Network net = self.networks[i], own = self.workspaces[thread]
        cdef Py_ssize_t j
        net.activations, net.gradients, net.jacobian = own.activations, own.gradients, own.jacobian
        own.covariance.blocks = net.covariance.blocks
        net.covariance = own.covariance
        net.covariance.size = 1 + net.state.n_units * net.stride
        for j in range(self.vector_size):  # clear what the thread's last network left
            net.jacobian[j], net.covariance.product[j] = 0, 0
        return net


def outputs(predictor, inputs, int n_threads):
    """f by network and row, from a `fastmine.models.incnet.networks.Predictor`."""
    cdef const float[:, :, ::1] tiles = predictor.tiles
    cdef const double[::1] weights = predictor.weights, biases = predictor.biases
    cdef const int64_t[::1] ends = predictor.ends
    cdef Predictor own
    cdef Py_ssize_t start, n = len(inputs.numbers)
    own.rows, own.n_rows, own.n_networks = as_rows(inputs), n, biases.shape[0]
    own.layout = make_layout(
        predictor.shape, 0, own.rows.n_numbers, own.rows.n_categoricals, tiles.shape[1]
    )
    own.tiles, own.weights = &tiles[0, 0, 0], &weights[0]
    own.biases, own.ends = &biases[0], &ends[0]
    result = np.empty((own.n_networks, n))
    cdef double[:, ::1] out = result
    for start in prange(0, n, BLOCK, nogil=True, schedule="static", num_threads=n_threads):
        predict_block(&own, start, &out[0, 0])
    return result


def learn(
    networks, inputs, const double[::1] targets, const int32_t[::1] folds,
    const int64_t[::1] order, int n_threads,
):
    """One pass of each network over the rows in `order`. A class's target is its index.

    The networks that are furthest behind run for a slice of time each, so that three networks keep
    two threads busy. Where a slice ends makes no difference to the result.
    """
    cdef _View view = _View(networks, inputs, n_threads)
    cdef Pass job = Pass(view.rows, &targets[0], &folds[0], &order[0], order.shape[0], 0)
    cdef int64_t[::1] n_done = np.zeros(view.n_networks, np.int64), waiting
    cdef Py_ssize_t k, i
    while n_done.base.min() < job.n_rows:
        waiting, job.deadline = n_done.base.argsort(kind="stable"), monotonic() + SLICE_SECONDS
        for k in prange(view.n_networks, nogil=True, schedule="dynamic", num_threads=n_threads):
            i = waiting[k]
            if n_done[i] < job.n_rows and (k == 0 or monotonic() < job.deadline):
                n_done[i] = _learn(view.network(i, threadid()), &job, n_done[i])
        allow_interrupt()


cdef Py_ssize_t _learn(Network net, const Pass* job, Py_ssize_t start) noexcept nogil:
    """Learn from position `start` of the order until the deadline, and return the next position."""
    # A copy, since the states of two threads' networks share a cache line.
    cdef State* stored = net.state
    cdef State state = stored[0]
    cdef const int64_t* order = job.order
    cdef Py_ssize_t k = start, next_check = start, i, ahead
    cdef Py_ssize_t step = -1 if state.label % 2 == 1 else 1
    net.state = &state
    if step < 0:  # in one order, two classes' networks would be mirror images
        order += job.n_rows - 1
    while k < job.n_rows:
        if k > next_check:
            if monotonic() > job.deadline:
                break
            next_check = k + (ROWS_BETWEEN_CHECKS if net.stride == 1 else 0)
        i = order[k * step]
        if k + 8 < job.n_rows:
            ahead = order[(k + 8) * step]
            prefetch_row(&job.rows, ahead)
            prefetch(job.targets + ahead)
            prefetch(job.folds + ahead)
        if job.folds[i] != state.held_out:
            _step(&net, row_at(&job.rows, i), job.targets[i])
        k += 1
    apply_downdate(&net.covariance, net.jacobian)
    stored[0] = state
    return k


cdef struct Innovation:
    double precision            # 1 / Ry
    double gain                 # error / Ry, in the units of f
    double statistic             # error^2 / Ry, which the test for a new unit uses


cdef inline Innovation _innovation(
    const State* state, double f, double variance, double target
) noexcept nogil:
    cdef double error, precision, share, slope
    if state.label < 0:
        # The lower limits keep an exact fit finite, and a downdate from cancelling all digits.
        error, precision = target - f, 1 / (variance + max(state.noise, 1e-3 * variance, 1e-8))
        return Innovation(precision, error * precision, error * error * precision)
    # The logistic output, averaged over the variance of f as in MacKay, "The evidence framework
    # applied to classification networks" (1992).
    slope = 1 / sqrt(1 + M_PI / 8 * variance)
    share = 1 / (1 + exp(-slope * f))
    error, precision = (target == state.label) - share, share * (1 - share)
    return Innovation(slope**2 * precision, slope * error, error**2 / (precision + 1e-12))


cdef inline void _step(Network* net, Row row, double target) noexcept nogil:
    """Learn one row: add a unit if the error is significant, and update the filter."""
    cdef State* state = net.state
    cdef const IncNetSettings* settings = net.settings
    cdef double variance, f = output(net, row)
    if state.label >= 0 and (f if target == state.label else -f) > settings.skip:
        return
    if state.label < 0:  # first, so that an outlier is taken for noise
        state.noise += ((target - f) ** 2 - state.noise) / min(state.n_steps + 20, 500)
    variance = output_variance(net, row)
    cdef Innovation innovation = _innovation(state, f, variance, target)
    if (
        (innovation.statistic > settings.growth or not state.n_units)
        and state.n_units < net.max_units
        and state.n_steps - state.last_birth >= settings.pause * state.n_units
    ):
        add_unit(net, row)
        f = output(net, row)
        variance = output_variance(net, row)
        innovation = _innovation(state, f, variance, target)
    correct(net, row, innovation.gain, innovation.precision)
    state.n_steps += 1
    if state.n_steps - state.last_review > settings.period * (state.n_units + 4):
        merge_and_prune(net)


def output_variances(networks, inputs, int n_threads):
    """The variance d'P d of the output, by network and row."""
    cdef _View view = _View(networks, inputs, n_threads)
    cdef Py_ssize_t job, i, n = len(inputs.numbers), n_jobs = (n + 255) // 256 * view.n_networks
    result = np.empty((view.n_networks, n))
    cdef double[:, ::1] out = result
    for job in prange(n_jobs, nogil=True, schedule="guided", num_threads=n_threads):
        i = job % view.n_networks
        _variances(
            view.network(i, threadid()), &view.rows, job // view.n_networks * 256, n, &out[i, 0]
        )
    return result


cdef void _variances(
    Network net, const Rows* rows, Py_ssize_t start, Py_ssize_t n_rows, double* out
) noexcept nogil:
    cdef Py_ssize_t i
    net.covariance.pending = NULL
    for i in range(start, min(start + 256, n_rows)):
        output(&net, row_at(rows, i))
        out[i] = output_variance(&net, row_at(rows, i))


def filter_linear(
    double[::1] blocks, double[::1] parameters, const double[:, ::1] jacobians,
    const double[::1] targets, double noise,
):
    """The full filter alone, on a linear model. Rows of `jacobians` are padded to whole blocks."""
    cdef Py_ssize_t i, j, n = jacobians.shape[1]
    cdef list keep = []
    cdef double* memory = <double*>reserve(keep, 3 * n * sizeof(double))
    cdef Covariance P = Covariance(&blocks[0], n, &memory[2 * n], &memory[n])
    cdef double error, precision
    with nogil:
        for i in range(jacobians.shape[0]):
            error = targets[i]
            for j in range(n):
                error -= jacobians[i, j] * parameters[j]
            precision = 1 / (noise + project(&P, &jacobians[i, 0]))
            for j in range(n):
                parameters[j] += error * precision * P.product[j]
            downdate(&P, precision)
        apply_downdate(&P, memory)
