# The outputs of trained IncNet networks, whose units share tiles, so that no lane is idle.

from libc.stdint cimport int64_t

from fastmine._core.common.simd cimport TILE
from fastmine._core.fuzzy.membership cimport BATCH, Batch, Row, Rows, TileLayout, activate, row_at

cdef enum:
    BLOCK = 32      # rows that pass a tile while it is in the first-level cache

cdef struct Predictor:
    TileLayout layout
    Rows rows
    Py_ssize_t n_rows, n_networks
    const float* tiles
    const double* weights       # by unit
    const double* biases        # by network
    const int64_t* ends         # of each network's units


cdef inline void predict_block(const Predictor* own, Py_ssize_t start, double* out) noexcept nogil:
    """Fill in `out`, which is by network and row, for a block of rows."""
    cdef Row rows[BLOCK]
    cdef float activations[BLOCK * TILE]
    cdef double sums[BLOCK]
    cdef Py_ssize_t n = min(own.n_rows - start, <Py_ssize_t>BLOCK)
    cdef Py_ssize_t network, unit, i, n_batches = (n + BATCH - 1) // BATCH
    for i in range(n_batches * BATCH):
        rows[i] = row_at(&own.rows, start + min(i, n - 1))
    for network in range(own.n_networks):
        for i in range(n):
            sums[i] = own.biases[network]
        for unit in range(own.ends[network - 1] if network else 0, own.ends[network]):
            for i in range(n_batches if unit % TILE == 0 else 0):
                activate(
                    &own.layout, own.tiles + unit * own.layout.height, rows + i * BATCH,
                    activations + i * BATCH * TILE, <Batch*>NULL,
                )
            for i in range(n):
                sums[i] += own.weights[unit] * activations[i * TILE + unit % TILE]
        for i in range(n):
            out[network * own.n_rows + start + i] = sums[i]
