"""An order of points in which every aligned run of 32, 32^2, ... of them fills a compact box."""

from cython.parallel cimport prange
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from fastmine._core.common.matrix cimport Matrix, as_matrix, cell

import numpy as np

cdef enum:
    FAN_OUT = 32
    SAMPLE = 12     # rows that choose the column to split

cdef struct PointSet:
    Matrix X
    Py_ssize_t n_numbers
    const double* centre
    const double* factors


def kd_order(
    values, const int32_t[::1] rows, const double[::1] centre, const double[::1] factors,
    int n_threads,
):
    """`rows` in the order of a k-d tree's leaves, on the columns that have a centre."""
    cdef PointSet points
    points.X, points.n_numbers = as_matrix(values), centre.shape[0]
    points.centre, points.factors = &centre[0], &factors[0]
    key_array = np.asarray(rows).astype(np.uint64)      # [key | row]
    cdef uint64_t[::1] keys = key_array
    cdef int64_t[::1] edges = np.array([0, rows.shape[0]]), finer
    cdef Py_ssize_t n_parts = 1, i
    while n_parts < 4 * n_threads and n_parts * FAN_OUT * FAN_OUT < rows.shape[0]:
        finer = np.repeat(edges, 2)[:2 * n_parts + 1]
        for i in prange(n_parts, nogil=True, num_threads=n_threads, schedule="dynamic"):
            finer[2 * i + 1] += _halve(&points, &keys[0] + edges[i], edges[i + 1] - edges[i])
        edges, n_parts = finer, 2 * n_parts
    for i in prange(n_parts, nogil=True, num_threads=n_threads, schedule="dynamic"):
        _arrange(&points, &keys[0] + edges[i], edges[i + 1] - edges[i])
    return key_array.astype(np.uint32).view(np.int32)


cdef void _arrange(const PointSet* points, uint64_t* keys, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t half
    while n > FAN_OUT:
        half = _halve(points, keys, n)
        _arrange(points, keys, half)
        keys, n = keys + half, n - half


cdef Py_ssize_t _halve(const PointSet* points, uint64_t* keys, Py_ssize_t n) noexcept nogil:
    """Partition the rows on their widest column, between two whole runs. Returns the position."""
    if n <= FAN_OUT:
        return 0
    cdef Py_ssize_t run = FAN_OUT, column = _widest(points, keys, n), i
    while run * FAN_OUT < n:
        run *= FAN_OUT
    cdef Py_ssize_t half = max(1, (n + run) // (2 * run)) * run
    cdef Matrix X = points.X
    cdef double centre = points.centre[column], factor = points.factors[column]
    cdef float value
    cdef uint32_t bits = 0, row
    for i in range(n):
        row = <uint32_t>keys[i]
        value = (cell(&X, row, column) - centre) * factor
        memcpy(&bits, &value, sizeof(float))
        bits ^= <uint32_t>(<int32_t>bits >> 31) | 0x80000000U      # sorts as the float does
        keys[i] = <uint64_t>bits << 32 | row
    _select(keys, n, half)
    return half


cdef Py_ssize_t _widest(const PointSet* points, const uint64_t* keys, Py_ssize_t n) noexcept nogil:
    cdef uint32_t rows[SAMPLE]
    cdef Py_ssize_t best = 0, column, i
    cdef double widest = -1, width, previous, value
    for i in range(SAMPLE):     # far apart in any order that an earlier split has left
        rows[i] = <uint32_t>keys[(i * 5 % SAMPLE) * (n // SAMPLE)]
    for column in range(points.n_numbers):
        width, previous = 0, cell(&points.X, rows[SAMPLE - 1], column)
        for i in range(SAMPLE):
            value = cell(&points.X, rows[i], column)
            width, previous = width + fabs(value - previous), value
        width *= points.factors[column]
        best, widest = (column if width > widest else best), max(width, widest)
    return best


cdef void _select(uint64_t* keys, Py_ssize_t n, Py_ssize_t k) noexcept nogil:
    """Put the k least of n different keys first: quickselect, with no branch in its passes."""
    cdef uint64_t a, b, c, pivot, key, state = n
    cdef Py_ssize_t n_less, i
    while 0 < k < n:
        state = state * 6364136223846793005ULL + 1442695040888963407ULL
        i = (state >> 32) * <uint64_t>(n - n // 2) >> 32
        a, b, c = keys[i], keys[i + n // 4], keys[i + n // 2]
        # Above the least of the three, so that both sides get something.
        pivot = max(min(a, b), min(max(a, b), c)) if n > 3 else max(keys[0], keys[1])
        n_less = 0
        for i in range(n):
            key = keys[i]
            keys[i] = keys[n_less]
            keys[n_less] = key
            n_less += key < pivot
        if k <= n_less:
            n = n_less
        else:
            keys, n, k = keys + n_less, n - n_less, k - n_less
