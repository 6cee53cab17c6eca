# Points in the float32 coordinates of the screen. models/neighbors/prefilter.py bounds its errors.

from libc.math cimport INFINITY, copysign, fabs, pow
from libc.stdint cimport int32_t

from fastmine._core.neighbors.distances cimport CANBERRA, POWER, SQUARE, Metric, Points, Space
from fastmine._core.common.simd cimport SIZES, SQUARES, TILE, VALUES, add_up
from fastmine._core.common.matrix cimport cell
from fastmine._core.common.memory cimport reserve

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


cdef inline set_up(Screen* own, Space space, screen, list keep):
    """From a Python `Screen`. `keep` takes what must outlive the call."""
    cdef const double[::1] centre = screen.centre
    cdef const float[:, :, ::1] axes = screen.axes
    cdef Py_ssize_t n = space.metric.n_columns, j
    cdef float* terms = <float*>reserve(keep, 2 * n * sizeof(float))
    keep += [space, centre, axes]
    own.metric, own.zoom, own.limit, own.expanded = &space.metric, screen.zoom, 2.0**50, False
    own.centre, own.axes, own.n_numbers = NULL, NULL, centre.shape[0]
    own.mismatch, own.unknown = terms, terms + n
    for j in range(n):
        terms[j] = term_of(own.metric, own.zoom * space.metric.factors[j])
        terms[n + j] = term_of(own.metric, own.zoom * space.metric.unknown[j])
    if own.n_numbers:
        own.centre = &centre[0]
    if axes is not None:
        own.axes, own.n_numbers = &axes[0, 0, 0], axes.shape[0] * AXES
    own.width = own.n_numbers + n - space.metric.n_numbers + 1


cdef inline Py_ssize_t scratch_size(const Screen* screen) noexcept nogil:
    """The floats that `place` needs, and a gap to the next thread's."""
    return screen.metric.n_numbers + screen.n_numbers + 32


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
    cdef Py_ssize_t j, n = 0 if screen.metric.form == CANBERRA else screen.metric.n_numbers
    cdef double norm = 0
    if screen.metric.form != POWER:
        return add_up(coordinates, n, SQUARES if screen.metric.form == SQUARE else SIZES)
    for j in range(n):
        norm += pow(fabs(coordinates[j]), screen.metric.p)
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
        base += add_up(numbers, screen.n_numbers, SQUARES if metric.form == SQUARE else VALUES)
    out += screen.n_numbers * stride
    for j in range(metric.n_columns - metric.n_numbers):
        out[j * stride] = cell(&points.rows, row, metric.n_numbers + j)
    out[(metric.n_columns - metric.n_numbers) * stride] = base


cdef inline void fill_tile(
    const Screen* screen, const Points* points, const int32_t* rows, Py_ssize_t n,
    float* scratch, float* tile,
) noexcept nogil:
    """Place up to a tile's worth of rows. Spare lanes copy the first, infinitely far away."""
    cdef Py_ssize_t lane, j
    for lane in range(TILE):
        if lane < n:
            place(screen, points, rows[lane], scratch, tile + lane, TILE)
            continue
        for j in range(screen.width - 1):
            tile[j * TILE + lane] = tile[j * TILE]
        tile[(screen.width - 1) * TILE + lane] = INFINITY
