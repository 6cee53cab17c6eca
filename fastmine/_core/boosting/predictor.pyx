"""Predicting with boosted trees. A block of rows is binned, and then passes through every tree."""

from cython.parallel cimport prange, threadid
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memset

from fastmine._core.boosting.trees cimport Node, find_leaf, find_leaves
from fastmine._core.common.matrix cimport Matrix, as_matrix
from fastmine._core.hist.search cimport BIN_BLOCK, BinKeys, bin_rows

import numpy as np

cdef enum:
    ROWS = 2 * BIN_BLOCK
    FEW_ROWS = 4        # so many are quicker one by one

cdef struct Trees:
    const Node* nodes
    const float* values
    const int64_t* sizes
    const int64_t* sources      # by feature: its column in the table
    const double* offsets
    double unit
    Py_ssize_t n_trees, n_outputs, n_features


cdef class Predictor:
    """The trees as `Booster.grow` gives them, and the rest of an `Ensemble`."""

    cdef list keep
    cdef Trees trees
    cdef BinKeys keys

    def __init__(
        self, const uint64_t[::1] nodes, const float[::1] values, const int64_t[::1] sizes,
        features, const double[::1] offsets, double unit,
    ):
        cdef const double[::1] keys = features.keys, fills = features.fills
        cdef const int64_t[::1] starts = features.starts, sources = features.sources
        cdef const uint8_t[::1] is_categorical = features.is_categorical
        self.keep = [nodes, values, sizes, features, offsets]
        self.keys = BinKeys(&keys[0], &starts[0], &is_categorical[0], &fills[0])
        self.trees = Trees(
            <const Node*>&nodes[0], &values[0], &sizes[0], &sources[0], &offsets[0], unit,
            sizes.shape[0], offsets.shape[0], sources.shape[0],
        )

    def outputs(self, rows, int n_threads):
        """Return the outputs, by output and row."""
        cdef Matrix X = as_matrix(rows)
        result = np.zeros((self.trees.n_outputs, X.n_rows))
        cdef double[:, ::1] sums = result
        cdef Py_ssize_t start, stride = 1 if X.n_rows <= FEW_ROWS else ROWS
        cdef uint8_t[:, ::1] bins = np.empty((n_threads, self.trees.n_features * stride), np.uint8)
        if X.n_rows <= FEW_ROWS:
            for start in range(X.n_rows):
                _add_row(&self.trees, &self.keys, &X, start, &bins[0, 0], &sums[0, start])
            return result
        for start in prange(
            0, X.n_rows, ROWS, nogil=True, num_threads=n_threads, schedule="dynamic"
        ):
            _add_block(&self.trees, &self.keys, &X, start, &bins[threadid(), 0], &sums[0, start])
        return result


def weigh_leaves(
    const uint64_t[::1] nodes, const int64_t[::1] sizes, const uint8_t[:, ::1] bins,
    const double[::1] weights,
):
    """Return the weight that reaches each leaf. `bins` are by feature and row, in whole 64s."""
    cdef double[::1] covers = np.zeros(nodes.shape[0])
    cdef uint8_t leaves[ROWS]
    cdef double sums[4][256]    # in turn, so that no addition waits for the last
    cdef Py_ssize_t i, block, tree, start, n, first = 0, n_rows = bins.shape[1]
    with nogil:
        for tree in range(sizes.shape[0]):
            for i in range(4):
                memset(sums[i], 0, sizes[tree] * sizeof(double))
            for block in range((n_rows + ROWS - 1) // ROWS):
                start = block * ROWS
                n = min(n_rows - start, <Py_ssize_t>ROWS)
                find_leaves(
                    <const Node*>&nodes[first], sizes[tree], &bins[0, start], n_rows, n, leaves
                )
                for i in range(n):
                    sums[i & 3][leaves[i]] += weights[start + i]
            for i in range(sizes[tree]):
                covers[first + i] = sums[0][i] + sums[1][i] + sums[2][i] + sums[3][i]
            first += sizes[tree]
    return covers.base


cdef void _add_row(
    const Trees* t, const BinKeys* keys, const Matrix* X, Py_ssize_t row, uint8_t* bins,
    double* sums,
) noexcept nogil:
    cdef Py_ssize_t j, k, tree, leaf, first = 0
    for j in range(t.n_features):
        bin_rows(keys, X, row, 1, t.sources[j], j, bins + j, 1)
    for tree in range(t.n_trees):
        leaf = find_leaf(t.nodes + first, t.sizes[tree], bins, 1)
        for k in range(t.n_outputs):
            sums[k * X.n_rows] += t.values[first * t.n_outputs + k * t.sizes[tree] + leaf]
        first += t.sizes[tree]
    _finish(t, sums, 1, X.n_rows)


cdef void _add_block(
    const Trees* t, const BinKeys* keys, const Matrix* X, Py_ssize_t start, uint8_t* bins,
    double* sums,
) noexcept nogil:
    cdef uint8_t leaves[4][ROWS]
    cdef double own[4][256]
    cdef Py_ssize_t firsts[5]
    cdef Py_ssize_t i, j, k, size, n_taken, tree = 0, n = min(X.n_rows - start, <Py_ssize_t>ROWS)
    for i in range((n + BIN_BLOCK - 1) // BIN_BLOCK):
        for j in range(t.n_features):
            bin_rows(
                keys, X, start + i * BIN_BLOCK, min(n - i * BIN_BLOCK, <Py_ssize_t>BIN_BLOCK),
                t.sources[j], j, bins + j * ROWS + i * BIN_BLOCK, 1,
            )
    firsts[0] = 0
    while tree < t.n_trees:     # four at a time, which spares loading and storing the sums
        n_taken = min(t.n_trees - tree, 4)
        for j in range(4):
            size = t.sizes[tree + j] if j < n_taken else 0
            find_leaves(t.nodes + firsts[j], size, bins, ROWS, n, leaves[j])
            firsts[j + 1] = firsts[j] + size
        for k in range(t.n_outputs):
            for j in range(4):
                size, own[j][0] = firsts[j + 1] - firsts[j], 0
                for i in range(size):
                    own[j][i] = t.values[firsts[j] * t.n_outputs + k * size + i]
            for i in range(n):
                sums[k * X.n_rows + i] = (
                    sums[k * X.n_rows + i] + own[0][leaves[0][i]] + own[1][leaves[1][i]]
                    + own[2][leaves[2][i]] + own[3][leaves[3][i]]
                )
        firsts[0], tree = firsts[4], tree + 4
    _finish(t, sums, n, X.n_rows)


cdef inline void _finish(
    const Trees* t, double* sums, Py_ssize_t n_rows, Py_ssize_t stride
) noexcept nogil:
    cdef Py_ssize_t i, k
    for k in range(t.n_outputs):
        for i in range(n_rows):
            sums[k * stride + i] = t.offsets[k] + t.unit * sums[k * stride + i]
