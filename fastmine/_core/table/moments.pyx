"""Statistics of columns, and narrow, scaled or coded copies of them."""

from cython cimport floating
from cython.parallel cimport prange
from libc.math cimport INFINITY, copysignf, fabsf, pow, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy

from fastmine._core.common.matrix cimport Matrix, as_matrix, cell

import numpy as np

cdef enum:
    N_PARTS = 16    # of the rows. Fixed, so that sums do not depend on the number of threads
    BLOCK = 64      # rows
    WIDTH = 128     # columns that go through a buffer together, so that the arithmetic vectorises
    FEW_VALUES = 20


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
    cdef Py_ssize_t part, first, row, j
    cdef double[WIDTH] values, lows, highs, counts, totals
    cdef double value
    for part in range((X.n_columns + WIDTH - 1) // WIDTH):
        first = part * WIDTH
        for j in range(WIDTH):
            lows[j], highs[j], counts[j], totals[j] = INFINITY, -INFINITY, 0, 0
        for row in range(start, stop):
            for j in range(_read(&X, row, NULL, first, X.n_columns, values)):
                value = values[j]
                lows[j] = value if value < lows[j] else lows[j]
                highs[j] = value if value > highs[j] else highs[j]
                counts[j] += 1.0 if value == value else 0.0
                totals[j] += (value if value == value else 0.0) / 4294967296.0  # cannot overflow
        for j in range(min(<Py_ssize_t>WIDTH, X.n_columns - first)):
            low[first + j], high[first + j] = lows[j], highs[j]
            count[first + j], total[first + j] = counts[j], totals[j]


cdef void _second_pass(
    Matrix X, Py_ssize_t start, Py_ssize_t stop,
    const double* half_mean, const double* factor, double* total,
) noexcept nogil:
    cdef Py_ssize_t part, first, row, j
    cdef double values[WIDTH]
    cdef double offset
    for part in range((X.n_columns + WIDTH - 1) // WIDTH):
        first = part * WIDTH
        for row in range(start, stop):
            for j in range(_read(&X, row, NULL, first, X.n_columns, values)):
                offset = (values[j] / 2 - half_mean[first + j]) * factor[first + j]
                total[first + j] += offset * offset if offset == offset else 0.0


cdef inline Py_ssize_t _read(
    const Matrix* X, Py_ssize_t row, const int64_t* columns, Py_ssize_t first, Py_ssize_t end,
    double* out,
) noexcept nogil:
    """Up to WIDTH of a row's `columns`, or of all its columns. Returns how many."""
    cdef Py_ssize_t j, n = min(<Py_ssize_t>WIDTH, end - first)
    if not columns and not X.single and X.column_stride == sizeof(double):
        memcpy(out, X.data + row * X.row_stride + first * sizeof(double), n * sizeof(double))
        return n
    for j in range(n):
        out[j] = cell(X, row, columns[first + j] if columns else first + j)
    return n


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

    Values are clipped to +-1e9, so that their squares fit in float32.
    """
    cdef Matrix X = as_matrix(values)
    cdef Py_ssize_t start, n = columns.shape[0]
    for start in prange(
        0, X.n_rows if n else 0, BLOCK, nogil=True, num_threads=n_threads, schedule="static"
    ):
        _scale(X, start, &columns[0], n, &centre[0], &factor[0], fill, 1e9, &out[0, 0])


cdef void _scale(
    Matrix X, Py_ssize_t start, const int64_t* columns, Py_ssize_t n, const double* centre,
    const double* factor, float fill, float limit, float* out,
) noexcept nogil:
    cdef Py_ssize_t row, part, first, j
    cdef double values[WIDTH]
    cdef float value
    for row in range(start, min(start + BLOCK, X.n_rows)):
        for part in range((n + WIDTH - 1) // WIDTH):
            first = part * WIDTH
            for j in range(_read(&X, row, columns, first, n, values)):
                value = <float>((values[j] / 2 - centre[first + j] / 2) * factor[first + j] * 2)
                out[row * n + first + j] = _clip(value, limit) if value == value else fill


cdef inline float _clip(float value, float limit) noexcept nogil:
    return copysignf(fabsf(value) if fabsf(value) < limit else limit, value)


def look_up_levels(
    values, const int64_t[::1] columns, const uint8_t[::1] categorical, const int64_t[::1] starts,
    const int32_t[::1] table, int n_threads,
):
    """By row, for each of `columns`, the entry of `table` at the column's start plus a code.

    That is 0 for a missing value, 1 for a new level, and 2 and up for the levels. A number is 2.
    """
    cdef Matrix X = as_matrix(values)
    cdef Py_ssize_t row, j, n = columns.shape[0]
    cdef double value
    cdef int32_t[:, ::1] out = np.empty((X.n_rows, n), np.int32)
    for row in prange(X.n_rows if n else 0, nogil=True, num_threads=n_threads, schedule="static"):
        for j in range(n):
            value = cell(&X, row, columns[j])
            out[row, j] = table[
                starts[j] + (_code(value) if categorical[j] else 2 * (value == value))
            ]
    return out.base


cdef inline int32_t _code(double level) noexcept nogil:
    return <int32_t>(level if level > -2 else -2) + 2


def gap_limits(const double[:, ::1] ordered, Py_ssize_t tail):
    """Find the limits that wide gaps set at both ends of each row of `ordered`.

    Each row holds one column's values in ascending order, with NaN last. The three rows of the
    result are the lower limits, the upper limits, and the standard deviations of the values within
    them. All are infinite where there is no gap.

    At most one value in `tail` lies beyond a limit. Measured from the opposite tail's quantile,
    those are at least 2.5 times as far as the last value before the gap.
    """
    cdef double[:, ::1] out = np.full((3, ordered.shape[0]), INFINITY)
    cdef const double* column
    cdef Py_ssize_t j, i, n, n_distinct
    with nogil:
        for j in range(ordered.shape[0]):
            column, n, n_distinct = &ordered[j, 0], ordered.shape[1], 1
            while n and column[n - 1] != column[n - 1]:
                n -= 1
            for i in range(1, n):
                n_distinct += column[i] > column[i - 1]
                if n_distinct > FEW_VALUES:
                    break
            out[0, j] = _lower_limit(column, 1, n, tail, n_distinct <= FEW_VALUES)
            out[1, j] = -_lower_limit(column + max(n - 1, 0), -1, n, tail, n_distinct <= FEW_VALUES)
            if out[0, j] > -INFINITY or out[1, j] < INFINITY:
                out[2, j] = _deviation_within(column, n, out[0, j], out[1, j])
    return out.base


cdef double _lower_limit(
    const double* column, Py_ssize_t step, Py_ssize_t n, Py_ssize_t tail, bint is_coarse
) noexcept nogil:
    """The limit in a gap after the k least of the ascending values `step * column[step * i]`."""
    if n < tail:
        return -INFINITY
    cdef double origin = step * column[step * (n - 1 - (n - 1) // tail)], end, beyond, ratio
    cdef Py_ssize_t k, i, n_tied = -1
    for k in range(n // tail, 0, -1):
        # A tenth of the k may lie in the gap.
        end, beyond = step * column[step * k], step * column[step * (k - 1 - k // 10)]
        if not (end < origin and beyond < origin - 2.5 * (origin - end)):
            continue
        # A heavy tail often ends in a few values that stand out, unless they are one and the same.
        # And a column of a few settings, such as 10, 20, 50 and 100, has gaps by nature.
        if step * column[step * (k // 10)] < beyond:
            ratio = 10 if is_coarse else pow(10, 1 / sqrt(k))
        else:
            ratio = pow(10, 1.0 / k)
        end = origin - max(ratio, 2.5) * (origin - end)
        if n_tied < 0:
            n_tied = 0
            for i in range(n):
                n_tied += step * column[step * i] == origin
        if beyond < end and k <= 2 * (n - n_tied - k):  # a sparse column must still vary
            return end
    return -INFINITY


cdef double _deviation_within(
    const double* column, Py_ssize_t n, double low, double high
) noexcept nogil:
    cdef double total = 0, squares = 0, offset
    cdef Py_ssize_t i
    while column[0] < low:
        column, n = column + 1, n - 1
    while column[n - 1] > high:
        n -= 1
    cdef double unit = max(column[n - 1] / 2 - column[0] / 2, 1e-300)  # so that no square overflows
    for i in range(n):
        offset = (column[i] / 2 - column[n // 2] / 2) / unit
        total, squares = total + offset, squares + offset * offset
    return unit * (2 * sqrt(max(squares / n - (total / n) * (total / n), 0.0)))
