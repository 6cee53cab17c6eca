# Converts points to the float32 coordinates of the prefilter, and writes them into tiles.
# models/neighbors/prefilter.py bounds the rounding errors.

from libc.math cimport INFINITY, copysign, fabs, pow
from libc.stdint cimport int32_t

from fastmine._core.common.matrix cimport cell
from fastmine._core.common.memory cimport reserve
from fastmine._core.common.simd cimport SIZES, SQUARES, TILE, VALUES, add_up
from fastmine._core.neighbors.distances cimport CANBERRA, POWER, SQUARE, Metric, Points, Space

cdef enum:
    AXES = 64       # principal axes come in groups of this many

cdef struct Prefilter:
    const Metric* metric
    const double* centre        # by numeric column
    double zoom
    double limit                # 2^50. As a constant it would turn the clamp into branches
    const float* axes           # [group, numeric column, AXES]; NULL to keep the columns
    const float* mismatch       # by column: the term for two different levels
    const float* unknown        # by column: the term for a missing level
    bint expanded               # scores are sums of products or minima, which cancel
    Py_ssize_t n_numbers        # coordinates; in a tile, the levels and a constant term follow
    Py_ssize_t width


cdef inline set_up(Prefilter* own, Space space, prefilter, list keep):
    """Fill in the struct from a Python `Prefilter`. `keep` takes what must outlive the call."""
    cdef const double[::1] centre = prefilter.centre
    cdef const float[:, :, ::1] axes = prefilter.axes
    cdef Py_ssize_t n = space.metric.n_columns, j
    cdef float* terms = <float*>reserve(keep, 2 * n * sizeof(float))
    keep += [space, centre, axes]
    own.metric, own.zoom, own.limit, own.expanded = &space.metric, prefilter.zoom, 2.0**50, False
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


cdef inline Py_ssize_t scratch_size(const Prefilter* prefilter) noexcept nogil:
    """The floats that `place` needs, and a gap to the next thread's."""
    return prefilter.metric.n_numbers + prefilter.n_numbers + 32


cdef inline double term_of(const Metric* metric, double difference) noexcept nogil:
    difference = min(fabs(difference), 2.0**50)
    if metric.form == POWER:
        return min(pow(difference, metric.p), 2.0**100)
    return difference * difference if metric.form == SQUARE else difference


cdef inline void to_coordinates(
    const Prefilter* prefilter, const Points* points, Py_ssize_t row, float* out
) noexcept nogil:
    # Clamping brings points closer together, so that scores stay lower bounds.
    cdef const Metric* metric = prefilter.metric
    cdef const char* source = points.rows.data + row * points.rows.row_stride
    cdef const double* centre = prefilter.centre
    cdef const double* factors = metric.factors
    cdef Py_ssize_t j
    cdef double value, zoom = prefilter.zoom, limit = prefilter.limit
    cdef bint single = points.rows.single, canberra = metric.form == CANBERRA
    for j in range(metric.n_numbers):
        value = (<const float*>source)[j] if single else (<const double*>source)[j]
        if canberra:
            value = copysign(max(fabs(value), 2.0**-60), value) if value else 0
        else:
            value = (value - centre[j]) * factors[j] * zoom
        out[j] = min(max(value, -limit), limit)


cdef inline void project(
    const Prefilter* prefilter, const float* coordinates, float* out
) noexcept nogil:
    cdef Py_ssize_t n = prefilter.metric.n_numbers, group, j, lane
    cdef const float* axes
    cdef float totals[AXES]
    for group in range(prefilter.n_numbers // AXES):
        axes = prefilter.axes + group * n * AXES
        for lane in range(AXES):
            totals[lane] = 0
        for j in range(n):
            for lane in range(AXES):
                totals[lane] += coordinates[j] * axes[j * AXES + lane]
        for lane in range(AXES):
            out[group * AXES + lane] = totals[lane]


cdef inline double norm_of(const Prefilter* prefilter, const float* coordinates) noexcept nogil:
    """The p-th power of a point's length, or more."""
    cdef Py_ssize_t j, n = 0 if prefilter.metric.form == CANBERRA else prefilter.metric.n_numbers
    cdef double norm = 0
    if prefilter.metric.form != POWER:
        return add_up(coordinates, n, SQUARES if prefilter.metric.form == SQUARE else SIZES)
    for j in range(n):
        norm += pow(fabs(coordinates[j]), prefilter.metric.p)
    return norm


cdef inline void place(
    const Prefilter* prefilter, const Points* points, Py_ssize_t row,
    float* scratch, float* out, Py_ssize_t stride,
) noexcept nogil:
    """Write a point to every `stride`-th float of `out`. `scratch` keeps its coordinates."""
    cdef const Metric* metric = prefilter.metric
    cdef float* numbers = scratch
    cdef Py_ssize_t j
    cdef double base = term_of(metric, points.apart[row] * prefilter.zoom) if points.apart else 0
    to_coordinates(prefilter, points, row, scratch)
    if prefilter.axes:
        numbers = scratch + metric.n_numbers
        project(prefilter, scratch, numbers)
    for j in range(prefilter.n_numbers):
        out[j * stride] = numbers[j]
    if prefilter.expanded:
        base += add_up(numbers, prefilter.n_numbers, SQUARES if metric.form == SQUARE else VALUES)
    out += prefilter.n_numbers * stride
    for j in range(metric.n_columns - metric.n_numbers):
        out[j * stride] = cell(&points.rows, row, metric.n_numbers + j)
    out[(metric.n_columns - metric.n_numbers) * stride] = base


cdef inline void fill_tile(
    const Prefilter* prefilter, const Points* points, const int32_t* rows, Py_ssize_t n,
    float* scratch, float* tile,
) noexcept nogil:
    """Place up to a tile's worth of rows. Spare lanes copy the first, infinitely far away."""
    cdef Py_ssize_t lane, j
    for lane in range(TILE):
        if lane < n:
            place(prefilter, points, rows[lane], scratch, tile + lane, TILE)
            continue
        for j in range(prefilter.width - 1):
            tile[j * TILE + lane] = tile[j * TILE]
        tile[(prefilter.width - 1) * TILE + lane] = INFINITY
