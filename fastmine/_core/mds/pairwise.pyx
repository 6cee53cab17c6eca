"""Distances between all of some points and all of others, to float32's precision.

The neighbours' prefilter gives most of them. Where its rounding could show, as between close
points, the exact distance takes over.
"""

from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY, sqrtf
from libc.stdint cimport int32_t, uint32_t

from fastmine._core.common.bits cimport lowest_bit
from fastmine._core.common.memory cimport reserve
from fastmine._core.common.simd cimport ROWS_IN_FLIGHT, TILE
from fastmine._core.mds.triangle cimport row_start
from fastmine._core.neighbors.distances cimport (
    ABSOLUTE, CANBERRA, LARGEST, POWER, SQUARE, Points, Space, as_points, distance,
)
from fastmine._core.neighbors.prefilter cimport (
    Prefilter, fill_tile, norm_of, place, scratch_size, set_up,
)
from fastmine._core.neighbors.tile_distances cimport (
    Absolute, Canberra, Largest, Square, score_group,
)

import numpy as np

from fastmine._core.threads import allow_interrupt

cdef enum:
    SIGNAL_WORK = 1 << 25       # terms that a thread adds between two checks for Ctrl-C

cdef struct PairwiseJob:
    Prefilter prefilter
    Points rows, columns
    const float* tiles          # of the columns
    bint triangle, squared
    double factor
    float resolution
    float* out


def measure(
    Space space, prefilter, rows, columns, double factor, bint squared, float resolution,
    float[::1] out, int n_threads,
):
    """Write `factor` times the distances, or their squares, up to 10^9.

    Given a `resolution`, a distance of 0 becomes -1, and any other below it becomes -2.
    Without `rows` they form the triangle of the columns, and otherwise a rectangle that is padded
    to whole tiles.
    """
    cdef PairwiseJob job
    keep = []
    set_up(&job.prefilter, space, prefilter, keep)
    job.triangle, job.squared, job.factor, job.out = rows is None, squared, factor, &out[0]
    job.columns, job.resolution = as_points(columns), resolution
    job.rows = job.columns if job.triangle else as_points(rows)

    cdef Py_ssize_t n = job.columns.rows.n_rows, n_tiles = (n + TILE - 1) // TILE, tile, group
    cdef Py_ssize_t width = job.prefilter.width, size = scratch_size(&job.prefilter)
    cdef float* tiles = <float*>reserve(keep, n_tiles * width * TILE * sizeof(float))
    cdef float[:, ::1] scratch = np.empty((n_threads, size + (width + 16) * ROWS_IN_FLIGHT), "f4")
    cdef const int32_t[::1] order = np.arange(n, dtype=np.int32)
    job.tiles = tiles
    for tile in prange(n_tiles, nogil=True, num_threads=n_threads, schedule="static"):
        fill_tile(
            &job.prefilter, &job.columns, &order[tile * TILE], n - tile * TILE,
            &scratch[threadid(), 0], tiles + tile * width * TILE,
        )

    cdef Py_ssize_t n_groups = (job.rows.rows.n_rows + ROWS_IN_FLIGHT - 1) // ROWS_IN_FLIGHT
    cdef Py_ssize_t work = SIGNAL_WORK * (1 if space.metric.form == POWER else 64)
    cdef Py_ssize_t batch = n_threads * max(1, work // (ROWS_IN_FLIGHT * n * (width + 64)))
    cdef Py_ssize_t first = 0, last
    while first < n_groups:
        last = min(first + batch, n_groups)
        for group in prange(first, last, nogil=True, num_threads=n_threads, schedule="dynamic"):
            _measure_group(
                &job, group * ROWS_IN_FLIGHT, &scratch[threadid(), 0], &scratch[threadid(), size]
            )
        first = last
        allow_interrupt()


cdef void _measure_group(
    const PairwiseJob* job, Py_ssize_t first, float* scratch, float* queries
) noexcept nogil:
    cdef const Prefilter* prefilter = &job.prefilter
    cdef int form = prefilter.metric.form
    cdef Py_ssize_t n_rows = min(ROWS_IN_FLIGHT, job.rows.rows.n_rows - first)
    cdef Py_ssize_t n_columns = job.columns.rows.n_rows, n_tiles = (n_columns + TILE - 1) // TILE
    cdef float scores[ROWS_IN_FLIGHT][TILE]
    cdef float everything[ROWS_IN_FLIGHT]
    cdef float close[ROWS_IN_FLIGHT]
    cdef const float* tile
    cdef Py_ssize_t i, start
    for i in range(ROWS_IN_FLIGHT):
        place(
            prefilter, &job.rows, first + min(i, n_rows - 1), scratch, queries + i, ROWS_IN_FLIGHT
        )
        everything[i] = INFINITY
        # Rounding grows with a point's norm, so distances below 1% of it are recomputed exactly.
        close[i] = (1e-4 if form == SQUARE else 1e-2) * (norm_of(prefilter, scratch) + 1)
    start = 0
    while start < (first + n_rows if job.triangle else n_columns):
        tile = job.tiles + start * prefilter.width
        if form == SQUARE:
            score_group(<Square*>NULL, prefilter, tile, queries, everything, &scores[0][0])
        elif form == ABSOLUTE:
            score_group(<Absolute*>NULL, prefilter, tile, queries, everything, &scores[0][0])
        elif form == LARGEST:
            score_group(<Largest*>NULL, prefilter, tile, queries, everything, &scores[0][0])
        elif form == CANBERRA:
            score_group(<Canberra*>NULL, prefilter, tile, queries, everything, &scores[0][0])
        for i in range(first, first + n_rows):
            if not job.triangle:
                _store(
                    job, scores[i - first], close[i - first], i, start, n_columns - start,
                    job.out + i * n_tiles * TILE + start,
                )
            elif start <= i:
                _store(
                    job, scores[i - first], close[i - first], i, start, i - start,
                    job.out + row_start(i) + start,
                )
        start += TILE


cdef inline void _store(
    const PairwiseJob* job, const float* scores, float close, Py_ssize_t row, Py_ssize_t start,
    Py_ssize_t n, float* out,
) noexcept nogil:
    """Write one row's distances to the first n points of a tile."""
    cdef const Prefilter* prefilter = &job.prefilter
    cdef bint root = prefilter.metric.form == SQUARE and not job.squared
    cdef float factor = job.factor / prefilter.zoom / (prefilter.zoom if job.squared else 1)
    cdef float far = 1e4 * close + 1e8, resolution = job.resolution, found
    cdef float resolved = (resolution / factor) ** 2 if root else resolution / factor
    cdef float least = max(close, 1.01 * resolved)
    cdef uint32_t inexact = ~<uint32_t>0
    cdef int lane
    cdef double exact
    if prefilter.metric.form != POWER and 1e-5 < factor < 1e3 and close < 1e4:
        inexact = 0
        for lane in range(TILE):
            found = scores[lane]
            out[lane] = factor * (sqrtf(found) if root else found)
            inexact |= <uint32_t>((found < least) | (found > far)) << lane
    if n < TILE:
        inexact &= (<uint32_t>1 << n) - 1
        for lane in range(n, TILE):
            out[lane] = -1
    while inexact:
        lane = lowest_bit(inexact)
        inexact &= inexact - 1
        exact = distance(prefilter.metric, &job.rows, row, &job.columns, start + lane)
        exact *= job.factor * (exact if job.squared else 1)
        out[lane] = min(exact, 1e9) if exact >= resolution else -2 if exact else -1
