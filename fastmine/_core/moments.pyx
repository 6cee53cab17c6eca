"""Statistics of columns, and narrow or scaled copies of them."""

from cython cimport floating
from cython.parallel cimport prange
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from fastmine._core.matrix cimport Matrix, as_matrix, cell

import numpy as np

cdef enum:
    N_PARTS = 16    # of the rows. Fixed, so that sums do not depend on the number of threads
    BLOCK = 64


def column_moments(values, int n_threads):
    """Each column's least, greatest and mean value and standard deviation; 0 if it has none."""
    cdef Matrix X = as_matrix(values)
    cdef Py_ssize_t part, n_parts = min(N_PARTS, 1 + X.n_rows // 256)
    # Padded, so that two parts share no cache line.
    parts = np.zeros((n_parts, 5, X.n_columns + 8))
    parts[:, 0], parts[:, 1] = INFINITY, -INFINITY
    cdef double[:, :, ::1] out = parts
    for part in prange(n_parts, nogil=True, num_threads=n_threads, schedule="static"):
        _first_pass(
            X, X.n_rows * part // n_parts, X.n_rows * (part + 1) // n_parts,
            &out[part, 0, 0], &out[part, 1, 0], &out[part, 2, 0], &out[part, 3, 0],
        )
    parts = parts[:, :, :X.n_columns]
    counts = parts[:, 2].sum(axis=0)
    present, counts = counts > 0, np.maximum(counts, 1)
    low, high = np.where(present, [parts[:, 0].min(axis=0), parts[:, 1].max(axis=0)], 0)
    mean = np.clip(parts[:, 3].sum(axis=0) / counts, low / 2.0**32, high / 2.0**32) * 2.0**32
    mean = np.clip(mean, low, high)

    # In units of half the range, where no square overflows or vanishes.
    unit = np.maximum(high / 2 - low / 2, 1e-300)
    cdef const double[::1] half_mean = mean / 2, factor = 2 / unit
    for part in prange(n_parts, nogil=True, num_threads=n_threads, schedule="static"):
        _second_pass(
            X, X.n_rows * part // n_parts, X.n_rows * (part + 1) // n_parts,
            &half_mean[0], &factor[0], &out[part, 4, 0],
        )
    return low, high, mean, unit * np.sqrt(parts[:, 4].sum(axis=0) / counts)


cdef void _first_pass(
    Matrix X, Py_ssize_t start, Py_ssize_t stop,
    double* low, double* high, double* count, double* total,
) noexcept nogil:
    cdef Py_ssize_t row, j
    cdef double value
    for row in range(start, stop):
        for j in range(X.n_columns):
            value = cell(&X, row, j)
            low[j] = value if value < low[j] else low[j]
            high[j] = value if value > high[j] else high[j]
            count[j] += 1.0 if value == value else 0.0
            total[j] += (value if value == value else 0.0) / 4294967296.0     # cannot overflow


cdef void _second_pass(
    Matrix X, Py_ssize_t start, Py_ssize_t stop,
    const double* half_mean, const double* factor, double* total,
) noexcept nogil:
    cdef Py_ssize_t row, j
    cdef double offset
    for row in range(start, stop):
        for j in range(X.n_columns):
            offset = (cell(&X, row, j) / 2 - half_mean[j]) * factor[j]
            total[j] += offset * offset if offset == offset else 0.0


def copy_columns(values, const int64_t[::1] columns, floating[:, ::1] out, int n_threads):
    """Copy some columns into `out`. Returns whether its type held every value."""
    cdef Matrix X = as_matrix(values)
    cdef Py_ssize_t n_rounded = 0, start, row, j
    cdef double value
    for start in prange(0, X.n_rows, BLOCK, nogil=True, num_threads=n_threads, schedule="static"):
        for row in range(start, min(start + BLOCK, X.n_rows)):
            for j in range(columns.shape[0]):
                value = cell(&X, row, columns[j])
                out[row, j] = <floating>value
                if floating is float:
                    n_rounded += (<float>value < value) | (<float>value > value)
    return n_rounded == 0


def scale_columns(
    values, const int64_t[::1] columns, const double[::1] centre, const double[::1] factor,
    float fill, float[:, ::1] out, int n_threads,
):
    """Copy (x - centre) * factor of some columns into `out`, with `fill` for a missing value.

    Values are held within +-1e9, so that float32 has room for their squares.
    """
    cdef Matrix X = as_matrix(values)
    cdef Py_ssize_t start, row, j
    cdef double value, limit = 1e9
    for start in prange(0, X.n_rows, BLOCK, nogil=True, num_threads=n_threads, schedule="static"):
        for row in range(start, min(start + BLOCK, X.n_rows)):
            for j in range(columns.shape[0]):
                value = (cell(&X, row, columns[j]) / 2 - centre[j] / 2) * factor[j] * 2
                out[row, j] = max(min(value, limit), -limit) if value == value else fill
