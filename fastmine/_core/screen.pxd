# Points in the float32 coordinates of the screen. models/neighbors/screen.py bounds its errors.

from libc.math cimport copysign, fabs, pow

from fastmine._core.distances cimport CANBERRA, POWER, SQUARE, Metric, Points
from fastmine._core.matrix cimport cell

cdef enum:
    AXES = 64       # principal axes come in groups of this many

cdef struct Screen:
    const Metric* metric
    const double* centre        # by numeric column
    double zoom
    double limit                # 2^50. As a constant it would turn the clamp into branches
    const float* axes           # [group, numeric column, AXES]; NULL to keep the columns
    const float* mismatch       # by column, as a term of the sum: two different symbols
    const float* unknown        # and a missing one
    bint expanded               # scores are sums of products or minima, which cancel
    Py_ssize_t n_numbers        # of a placed point, which has these, its symbols, and its base
    Py_ssize_t width


cdef inline double term_of(const Metric* metric, double difference) noexcept nogil:
    difference = min(fabs(difference), 2.0**50)
    if metric.form == POWER:
        return min(pow(difference, metric.p), 2.0**100)
    return difference * difference if metric.form == SQUARE else difference


cdef inline void to_coordinates(
    const Screen* screen, const Points* points, Py_ssize_t row, float* out
) noexcept nogil:
    # Clamping brings points closer together, so that scores stay lower bounds.
    cdef const Metric* metric = screen.metric
    cdef const char* source = points.rows.data + row * points.rows.row_stride
    cdef const double* centre = screen.centre
    cdef const double* factors = metric.factors
    cdef Py_ssize_t j
    cdef double value, zoom = screen.zoom, limit = screen.limit
    cdef bint single = points.rows.single, canberra = metric.form == CANBERRA
    for j in range(metric.n_numbers):
        value = (<const float*>source)[j] if single else (<const double*>source)[j]
        if canberra:
            value = copysign(max(fabs(value), 2.0**-60), value) if value else 0
        else:
            value = (value - centre[j]) * factors[j] * zoom
        out[j] = min(max(value, -limit), limit)


cdef inline void project(const Screen* screen, const float* coordinates, float* out) noexcept nogil:
    cdef Py_ssize_t n = screen.metric.n_numbers, group, j, lane
    cdef const float* axes
    cdef float totals[AXES]
    for group in range(screen.n_numbers // AXES):
        axes = screen.axes + group * n * AXES
        for lane in range(AXES):
            totals[lane] = 0
        for j in range(n):
            for lane in range(AXES):
                totals[lane] += coordinates[j] * axes[j * AXES + lane]
        for lane in range(AXES):
            out[group * AXES + lane] = totals[lane]


cdef inline double norm_of(const Screen* screen, const float* coordinates) noexcept nogil:
    """The p-th power of a point's length, or more."""
    cdef double norm = 0
    cdef Py_ssize_t j
    for j in range(0 if screen.metric.form == CANBERRA else screen.metric.n_numbers):
        if screen.metric.form == POWER:
            norm += pow(fabs(coordinates[j]), screen.metric.p)
        else:
            norm += term_of(screen.metric, coordinates[j])
    return norm


cdef inline void place(
    const Screen* screen, const Points* points, Py_ssize_t row,
    float* scratch, float* out, Py_ssize_t stride,
) noexcept nogil:
    """Write a point to every `stride`-th float of `out`. `scratch` keeps its coordinates."""
    cdef const Metric* metric = screen.metric
    cdef float* numbers = scratch
    cdef Py_ssize_t j
    cdef double base = term_of(metric, points.apart[row] * screen.zoom) if points.apart else 0
    to_coordinates(screen, points, row, scratch)
    if screen.axes:
        numbers = scratch + metric.n_numbers
        project(screen, scratch, numbers)
    for j in range(screen.n_numbers):
        out[j * stride] = numbers[j]
        if screen.expanded:
            base += <double>numbers[j] * (numbers[j] if metric.form == SQUARE else 1)
    out += screen.n_numbers * stride
    for j in range(metric.n_columns - metric.n_numbers):
        out[j * stride] = cell(&points.rows, row, metric.n_numbers + j)
    out[(metric.n_columns - metric.n_numbers) * stride] = base
