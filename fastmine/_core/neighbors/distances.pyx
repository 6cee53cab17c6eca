"""The exact distance, in float64. It has one build, so that it is the same on every processor."""

from cython.parallel cimport prange
from libc.math cimport INFINITY, fabs, pow, sqrt
from libc.stdint cimport int64_t

from fastmine._core.common.matrix cimport as_matrix, cell

import numpy as np

ctypedef fused Left:
    float
    double

ctypedef fused Right:
    float
    double

cdef enum:
    LANES = 8


cdef class Space:
    """Owns a `Metric` and its arrays, and measures exact distances under it."""

    def __init__(self, form, p, n_numbers, const double[::1] factors, const double[::1] unknown):
        self.arrays = factors, unknown
        self.metric.form, self.metric.p = form, p
        self.metric.n_numbers, self.metric.n_columns = n_numbers, factors.shape[0]
        self.metric.factors, self.metric.unknown = &factors[0], &unknown[0]

    def between(self, a, const int64_t[::1] a_rows, b, const int64_t[::1] b_rows, int n_threads):
        """The distance of each pair of rows."""
        cdef Points left = as_points(a), right = as_points(b)
        cdef Py_ssize_t i
        found = np.empty(a_rows.shape[0])
        cdef double[::1] out = found
        for i in prange(out.shape[0], nogil=True, num_threads=n_threads, schedule="static"):
            out[i] = distance(&self.metric, &left, a_rows[i], &right, b_rows[i])
        return found

    def differences(
        self, points, const int64_t[::1] rows, const int64_t[:, ::1] others, int n_threads
    ):
        """In float32, each column's weighted difference between each row and each of its others."""
        cdef Points at = as_points(points)
        cdef Py_ssize_t i, j, column
        found = np.empty((rows.shape[0], others.shape[1], self.metric.n_columns), dtype=np.float32)
        cdef float[:, :, ::1] out = found
        for i in prange(rows.shape[0], nogil=True, num_threads=n_threads, schedule="static"):
            for j in range(others.shape[1]):
                for column in range(self.metric.n_columns):
                    out[i, j, column] = _difference(
                        &self.metric, column,
                        cell(&at.rows, rows[i], column), cell(&at.rows, others[i, j], column),
                    )
        return found


cdef Points as_points(points) except *:
    """The caller keeps `points` alive."""
    cdef const double[::1] apart = points.apart
    cdef Points result
    result.rows, result.apart = as_matrix(points.rows), NULL
    if apart is not None and apart.shape[0]:
        result.apart = &apart[0]
    return result


cdef double distance(
    const Metric* metric, const Points* a, Py_ssize_t i, const Points* b, Py_ssize_t j
) noexcept nogil:
    cdef const char* x = a.rows.data + i * a.rows.row_stride
    cdef const char* y = b.rows.data + j * b.rows.row_stride
    cdef Form form = metric.form
    cdef double total, largest
    if form == POWER or form == CANBERRA:
        total = _add_up(metric, form, 1, 0, a, i, b, j)
    else:
        if a.rows.single and b.rows.single:
            total = _add_numbers(metric, <const float*>x, <const float*>y)
        elif a.rows.single:
            total = _add_numbers(metric, <const float*>x, <const double*>y)
        elif b.rows.single:
            total = _add_numbers(metric, <const double*>x, <const float*>y)
        else:
            total = _add_numbers(metric, <const double*>x, <const double*>y)
        if metric.n_numbers < metric.n_columns or a.apart or b.apart:
            total = _join(form, total, _add_up(metric, form, 1, metric.n_numbers, a, i, b, j))
    if form != SQUARE and form != POWER or 1e-290 < total < INFINITY:
        return _root(metric, total)
    # The powers left float64's range, so measure in units of the largest difference.
    largest = _add_up(metric, LARGEST, 1, 0, a, i, b, j)
    if largest == 0 or largest == INFINITY:
        return largest
    return largest * _root(metric, _add_up(metric, form, largest, 0, a, i, b, j))


cdef inline double _difference(
    const Metric* metric, Py_ssize_t column, double x, double y
) noexcept nogil:
    cdef double choices[3]
    if column >= metric.n_numbers:  # from a table, since a branch would be mispredicted
        choices[0], choices[1], choices[2] = 0, metric.factors[column], metric.unknown[column]
        return choices[<int>(x != y) + <int>(x + y != x + y)]
    if metric.form == CANBERRA and x != y:
        return metric.factors[column] * (fabs(x - y) / (fabs(x) + fabs(y)))
    return metric.factors[column] * fabs(x - y)


cdef inline double _power(const Metric* metric, Form form, double difference) noexcept nogil:
    if form == POWER:
        return pow(difference, metric.p)
    return difference * difference if form == SQUARE else difference


cdef inline double _root(const Metric* metric, double total) noexcept nogil:
    if metric.form == POWER:
        return pow(total, 1 / metric.p)
    return sqrt(total) if metric.form == SQUARE else total


cdef inline double _join(Form form, double total, double term) noexcept nogil:
    return max(total, term) if form == LARGEST else total + term


cdef double _add_up(
    const Metric* metric, Form form, double unit, Py_ssize_t first,
    const Points* a, Py_ssize_t i, const Points* b, Py_ssize_t j,
) noexcept nogil:
    """The terms of the columns from `first` on, and of the missing numbers."""
    cdef double total = 0, difference
    cdef Py_ssize_t column
    if a.apart:
        total = _power(metric, form, a.apart[i] / unit)
    if b.apart:
        total = _join(form, total, _power(metric, form, b.apart[j] / unit))
    for column in range(first, metric.n_columns):
        difference = _difference(metric, column, cell(&a.rows, i, column), cell(&b.rows, j, column))
        total = _join(form, total, _power(metric, form, difference / unit))
    return total


cdef inline double _add_numbers(const Metric* metric, const Left* x, const Right* y) noexcept nogil:
    """`_add_up` for the numbers under p = 1, 2 or infinity, in sums that vectorise."""
    cdef const double* factors = metric.factors
    cdef Form form = metric.form
    cdef double totals[LANES]
    cdef double total = 0, difference
    cdef Py_ssize_t n = metric.n_numbers, n_blocks = n // LANES if n >= 2 * LANES else 0
    cdef Py_ssize_t block, lane, i
    if n_blocks and form != LARGEST:
        for lane in range(LANES):
            totals[lane] = 0
        for block in range(n_blocks):
            if form == SQUARE:
                for lane in range(LANES):
                    i = block * LANES + lane
                    difference = factors[i] * (<double>x[i] - <double>y[i])
                    totals[lane] += difference * difference
            else:
                for lane in range(LANES):
                    i = block * LANES + lane
                    totals[lane] += factors[i] * fabs(<double>x[i] - <double>y[i])
        for lane in range(LANES):
            total += totals[lane]
    for i in range(0 if form == LARGEST else n_blocks * LANES, n):
        difference = factors[i] * fabs(<double>x[i] - <double>y[i])
        total = _join(form, total, difference * difference if form == SQUARE else difference)
    return total
