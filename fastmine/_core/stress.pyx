"""The stress of a map and its gradient in one pass, and the placing of new points.

R is the distance between two rows, and r that between their points. A pair adds mass * mass * (R -
r)^2 / R^power, where a point's mass is its number of identical rows. A power of 1 gives the stress
of Sammon (1969). Points lie in tiles of 32, with a line for each dimension and one of masses.
"""

from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY, sqrt, sqrtf
from libc.stdint cimport UINT32_MAX, uint32_t
from libc.string cimport memcpy

from fastmine._core.common.simd cimport TILE, bits_of, float_of
from fastmine._core.mds.triangle cimport row_start

import numpy as np

# Empty types select a loop for the number of dimensions. With 2 or 3, sums stay in registers.
cdef struct Two:
    char _
cdef struct Three:
    char _
cdef struct Any:
    char _

ctypedef fused Dims:
    Two
    Three
    Any

cdef enum:
    MAX_PARTS = 16      # of the rows. Fixed, so that sums do not depend on the number of threads
    N_STARTS = 4
    ROUGH_TILES = 4
    MAX_STEPS = 40

cdef struct Map:
    const float* tiles
    Py_ssize_t n_dims
    int power


def stress_and_gradient(
    const float[::1] triangle, const double[:, ::1] points, const double[::1] masses, int power,
    int n_threads,
):
    """The sum over all pairs, its gradient, and each point's half of its pairs' terms."""
    cdef Py_ssize_t n = points.shape[0], n_dims = points.shape[1], part, row, k
    cdef Py_ssize_t n_parts = min(MAX_PARTS, 2 + 2 * (n // 1000))
    cdef const float[:, :, ::1] tiles = _tiled(points, masses)
    cdef Map layout = Map(&tiles[0, 0, 0], n_dims, power)
    # A row's own sums go to the results. What it adds to earlier points goes to its part's tiles.
    cdef float[:, :, :, ::1] earlier = np.zeros((n_parts, tiles.shape[0], n_dims + 1, TILE), "f4")
    cdef float[:, ::1] scratch = np.empty((n_threads, (2 + n_dims) * 2 * TILE), "f4")
    gradient_array, shares_array = np.empty((n, n_dims)), np.empty(n)
    cdef double[:, ::1] gradient = gradient_array
    cdef double[::1] shares = shares_array
    cdef double total = 0
    for part in prange(n_parts, nogil=True, num_threads=n_threads, schedule="dynamic"):
        for row in range(_part_start(n, part, n_parts), _part_start(n, part + 1, n_parts)):
            shares[row] = _sum_row(
                &layout, &triangle[row_start(row)], row // TILE + 1, &points[row, 0], masses[row],
                &earlier[part, 0, 0, 0], &gradient[row, 0], &scratch[threadid(), 0],
            )
    with nogil:
        for row in range(n):
            total += shares[row]
        for part in range(n_parts):
            for row in range(_part_start(n, part + 1, n_parts)):
                shares[row] += earlier[part, row // TILE, n_dims, row % TILE]
                for k in range(n_dims):
                    gradient[row, k] -= 2 * earlier[part, row // TILE, k, row % TILE]
        for row in range(n):
            shares[row] /= 2
    return total, gradient_array, shares_array


def total_weights(const float[::1] triangle, const double[::1] masses, int power):
    """The weight of each point's pairs, and the sum over all pairs of the weight times R^2."""
    cdef Py_ssize_t n = masses.shape[0], row
    cdef const float[:, :, ::1] tiles = _tiled(np.empty((n, 0)), masses)
    cdef float[::1] earlier = np.zeros(tiles.shape[0] * TILE, "f4")
    weights_array = np.empty(n)
    cdef double[::1] weights = weights_array
    cdef double squares = 0, square
    with nogil:
        for row in range(n):
            weights[row] = _sum_weights(
                &triangle[row_start(row)], &tiles[0, 0, 0], TILE, row // TILE + 1, power,
                masses[row], &earlier[0], &square,
            )
            squares += square
    return weights_array + earlier[:n], squares


def place(
    const float[:, ::1] distances, const double[:, ::1] anchors, const double[::1] masses,
    int power, int n_threads,
):
    """For each row of distances to fixed anchors, the point of least stress."""
    cdef Py_ssize_t n_dims = anchors.shape[1], row
    cdef const float[:, :, ::1] tiles = _tiled(anchors, masses)
    cdef Map layout = Map(&tiles[0, 0, 0], n_dims, power)
    cdef float[:, ::1] scratch = np.empty((n_threads, (2 + n_dims) * 2 * TILE), "f4")
    cdef double[:, ::1] vectors = np.empty((n_threads, 4 * n_dims + 16))
    placed = np.empty((distances.shape[0], n_dims))
    cdef double[:, ::1] out = placed
    for row in prange(
        distances.shape[0], nogil=True, num_threads=n_threads, schedule="dynamic", chunksize=16
    ):
        _place(
            &layout, &distances[row, 0], tiles.shape[0], &out[row, 0],
            &vectors[threadid(), 0], &scratch[threadid(), 0],
        )
    return placed


cdef _tiled(const double[:, ::1] points, const double[::1] masses):
    cdef Py_ssize_t n = points.shape[0], n_dims = points.shape[1], row, k
    tiled = np.zeros(((n + TILE - 1) // TILE, n_dims + 1, TILE), "f4")
    cdef float[:, :, ::1] out = tiled
    for row in range(n):
        out[row // TILE, n_dims, row % TILE] = masses[row]
        for k in range(n_dims):
            out[row // TILE, k, row % TILE] = points[row, k]
    return tiled


cdef inline Py_ssize_t _part_start(
    Py_ssize_t n, Py_ssize_t part, Py_ssize_t n_parts
) noexcept nogil:
    """The first row of a part, such that all parts of the triangle have the same area."""
    return <Py_ssize_t>(n * sqrt(<double>part / n_parts))


cdef inline float _if_counted(float value, float distance) noexcept nogil:
    """The value, or 0 for a pair that is marked as left out by a negative distance."""
    return float_of(bits_of(value) & ~(bits_of(distance) >> 31))


cdef inline float _divisor(float distance, float a, float b, float c) noexcept nogil:
    """R^power, where the power's coefficient is 1 and the others are 0."""
    return a + distance * (b + distance * c)


cdef double _sum_row(
    const Map* layout, const float* distances, Py_ssize_t n_tiles, const double* point, float mass,
    float* earlier, double* gradient, float* scratch,
) noexcept nogil:
    """One point's stress against the first tiles, and its gradient. `earlier` may be NULL."""
    if layout.n_dims == 2:
        return _sum(<Two*>NULL, layout, distances, n_tiles, point, mass, earlier, gradient, NULL)
    if layout.n_dims == 3:
        return _sum(<Three*>NULL, layout, distances, n_tiles, point, mass, earlier, gradient, NULL)
    return _sum(<Any*>NULL, layout, distances, n_tiles, point, mass, earlier, gradient, scratch)


cdef inline double _sum(
    Dims* tag, const Map* layout, const float* distances, Py_ssize_t n_tiles, const double* point,
    float mass, float* earlier, double* gradient, float* scratch,
) noexcept nogil:
    cdef Py_ssize_t n_dims = 2 if Dims is Two else 3 if Dims is Three else layout.n_dims
    cdef float in_registers[7 * TILE]
    cdef float* sums = scratch if Dims is Any else in_registers      # then the differences
    cdef float* differences = sums + (n_dims + 1) * TILE
    cdef float pulls[TILE]
    cdef float terms[TILE]
    cdef float a = layout.power == 0, b = layout.power == 1, c = layout.power == 2
    cdef float x, r, distance
    cdef const float* tile = layout.tiles
    cdef Py_ssize_t k, lane, _
    for k in range(n_dims + 1):
        for lane in range(TILE):
            sums[k * TILE + lane] = 0
    for _ in range(n_tiles):
        for lane in range(TILE):
            terms[lane] = 1e-30     # so that coincident points do not divide by zero
        for k in range(n_dims):
            x = <float>point[k]
            for lane in range(TILE):
                differences[k * TILE + lane] = x - tile[k * TILE + lane]
                terms[lane] += differences[k * TILE + lane] * differences[k * TILE + lane]
        for lane in range(TILE):
            r, distance = sqrtf(terms[lane]), distances[lane]
            pulls[lane] = _if_counted(mass * tile[n_dims * TILE + lane], distance) * (
                (r - distance) / (r * _divisor(distance, a, b, c))
            )
            terms[lane] = pulls[lane] * r * (r - distance)
            sums[n_dims * TILE + lane] += terms[lane]
        for k in range(n_dims):
            for lane in range(TILE):
                sums[k * TILE + lane] += pulls[lane] * differences[k * TILE + lane]
        if earlier:
            for k in range(n_dims):
                for lane in range(TILE):
                    earlier[k * TILE + lane] += pulls[lane] * differences[k * TILE + lane]
            for lane in range(TILE):
                earlier[n_dims * TILE + lane] += terms[lane]
            earlier += (n_dims + 1) * TILE
        tile += (n_dims + 1) * TILE
        distances += TILE
    for k in range(n_dims):
        gradient[k] = 2 * _sum_lanes(sums + k * TILE)
    return _sum_lanes(sums + n_dims * TILE)


cdef inline double _sum_lanes(const float* lanes) noexcept nogil:
    cdef double halves[16]
    cdef Py_ssize_t lane
    for lane in range(16):
        halves[lane] = <double>lanes[lane] + lanes[lane + 16]
    for lane in range(8):
        halves[lane] += halves[lane + 8]
    for lane in range(4):
        halves[lane] += halves[lane + 4]
    return (halves[0] + halves[2]) + (halves[1] + halves[3])


cdef double _sum_weights(
    const float* distances, const float* masses, Py_ssize_t stride, Py_ssize_t n_tiles, int power,
    float mass, float* earlier, double* squares,
) noexcept nogil:
    cdef float sums[2 * TILE]
    cdef float weights[TILE]
    cdef float a = power == 0, b = power == 1, c = power == 2, distance
    cdef Py_ssize_t tile, lane
    for lane in range(2 * TILE):
        sums[lane] = 0
    for tile in range(n_tiles):
        for lane in range(TILE):
            distance = distances[tile * TILE + lane]
            weights[lane] = _if_counted(mass * masses[tile * stride + lane], distance) / _divisor(
                distance, a, b, c
            )
            sums[lane] += weights[lane]
            sums[TILE + lane] += weights[lane] * distance * distance
        if earlier:
            for lane in range(TILE):
                earlier[tile * TILE + lane] += weights[lane]
    squares[0] = _sum_lanes(sums + TILE)
    return _sum_lanes(sums)


cdef void _place(
    const Map* layout, const float* distances, Py_ssize_t n_tiles, double* best, double* vectors,
    float* scratch,
) noexcept nogil:
    """Descend roughly from the nearest anchor in each quarter of them, then finely from the best.
    """
    cdef Py_ssize_t n_dims = layout.n_dims, n_starts = min(N_STARTS, n_tiles), start, anchor, k
    cdef Py_ssize_t n_rough = min(ROUGH_TILES, n_tiles), stride = (n_dims + 1) * TILE
    cdef const float* masses = layout.tiles + n_dims * TILE
    cdef double* point = vectors + 3 * n_dims
    cdef double least = INFINITY, found, gap
    cdef int power = layout.power
    cdef double rough = _sum_weights(distances, masses, stride, n_rough, power, 1, NULL, &found)
    cdef double fine = _sum_weights(distances, masses, stride, n_tiles, power, 1, NULL, &found)
    for start in range(n_starts):
        anchor = _nearest(distances, n_tiles * start // n_starts, n_tiles * (start + 1) // n_starts)
        for k in range(n_dims):
            point[k] = layout.tiles[anchor // TILE * stride + k * TILE + anchor % TILE]
        # On the anchor itself the gradient is undefined, so start beside it.
        point[start % n_dims] += (-0.5 if start & 2 else 0.5) * max(distances[anchor], 0)
        found = _descend(layout, distances, n_rough, rough, 1e-2, point, vectors, scratch)
        if start:
            # Most starts end in one minimum: closer to each other than the typical residual.
            gap = 0
            for k in range(n_dims):
                gap += (point[k] - best[k]) * (point[k] - best[k])
            if gap < found / rough:
                continue
            if least == INFINITY:
                least = _sum_row(layout, distances, n_tiles, best, 1, NULL, vectors, scratch)
            found = _sum_row(layout, distances, n_tiles, point, 1, NULL, vectors, scratch)
            if not found < least:
                continue
            least = found
        memcpy(best, point, n_dims * sizeof(double))
    _descend(layout, distances, n_tiles, fine, 1e-5, best, vectors, scratch)


cdef inline Py_ssize_t _nearest(
    const float* distances, Py_ssize_t first_tile, Py_ssize_t last_tile
) noexcept nogil:
    # Distances sort as their bits do, with negative ones last. The low bits hold the index.
    cdef uint32_t least = UINT32_MAX, i
    cdef const uint32_t* bits = <const uint32_t*>distances + first_tile * TILE
    for i in range(<uint32_t>min((last_tile - first_tile) * TILE, 4096)):
        least = min(least, bits[i] & ~<uint32_t>4095 | i)
    return first_tile * TILE + (least & 4095)


cdef double _descend(
    const Map* layout, const float* distances, Py_ssize_t n_tiles, double weight, double tolerance,
    double* point, double* vectors, float* scratch,
) noexcept nogil:
    """Barzilai-Borwein steps, with a SMACOF step after one that fails. Returns the stress."""
    cdef Py_ssize_t n_dims = layout.n_dims, k, _
    cdef double* gradient = vectors
    cdef double* trial = vectors + n_dims
    cdef double* slope = vectors + 2 * n_dims
    cdef double safe = 0.5 / weight, step = 2 * safe, found, square, curvature
    cdef double stress = _sum_row(layout, distances, n_tiles, point, 1, NULL, gradient, scratch)
    for _ in range(MAX_STEPS):
        square = 0
        for k in range(n_dims):
            trial[k] = point[k] - step * gradient[k]
            square += gradient[k] * gradient[k]
        if not step * square > tolerance * stress:
            break
        found = _sum_row(layout, distances, n_tiles, trial, 1, NULL, slope, scratch)
        if not found < stress:
            if step == safe:
                break
            step = safe
            continue
        curvature = 0
        for k in range(n_dims):
            curvature += gradient[k] * (gradient[k] - slope[k])
            point[k], gradient[k] = trial[k], slope[k]
        step = min(max(step * square / curvature, safe), 30 * safe) if curvature > 0 else 4 * step
        stress = found
    return stress
