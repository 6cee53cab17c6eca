# The derivatives of FSM's log terms by the lines of a tile, summed over a chunk of rows.
#
# A column's sums stay in registers for the whole chunk: that is three times as fast as row by row.

from libc.math cimport copysignf, fabsf

from fastmine._core.common.simd cimport TILE, most, only_if
from fastmine._core.fsm.mixture cimport RANK, Mixture, line_of, project_row
from fastmine._core.fuzzy.membership cimport CENTRE, LINEAR, SHARPNESS, Row

cdef enum:
    CHUNK = 64

cdef struct Chunk:      # the rows whose weights in one tile are not negligible
    Py_ssize_t n_rows
    bint has_missing
    const Row* rows
    const float* weights    # [row, lane]

# Empty types select a specialised loop at compile time.
cdef struct Gaussian:
    char unused

cdef struct GaussianWithMissing:
    char unused

cdef struct Linear:
    char unused

ctypedef fused Membership:
    Gaussian
    GaussianWithMissing
    Linear


cdef inline void add_gradients(
    const Mixture* m, Py_ssize_t t, Chunk chunk, float* sums
) noexcept nogil:
    """Add the rows' weights times their derivatives to `sums`, which is laid out as `tiles`."""
    cdef float own[TILE]
    cdef float* out
    cdef Py_ssize_t i, j, lane
    if m.layout.shape == LINEAR:
        _add_numbers(m, t, chunk, sums, <Linear*>NULL)
    elif chunk.has_missing:
        _add_numbers(m, t, chunk, sums, <GaussianWithMissing*>NULL)
    else:
        _add_numbers(m, t, chunk, sums, <Gaussian*>NULL)
    for i in range(chunk.n_rows):
        for lane in range(TILE):
            own[lane] = chunk.weights[i * TILE + lane]
        out = line_of(m, sums, t, m.layout.height - 1)
        for lane in range(TILE):
            out[lane] += own[lane]
        for j in range(m.layout.n_categoricals):
            out = line_of(m, sums, t, m.layout.first_slot + chunk.rows[i].slots[j])
            for lane in range(TILE):
                out[lane] -= own[lane]
        if m.rotated:
            _add_rotations(m, t, chunk.rows[i], own, sums)


cdef inline void _add_numbers(
    const Mixture* m, Py_ssize_t t, Chunk chunk, float* sums, Membership* tag
) noexcept nogil:
    cdef float[TILE] pulls, moments, missing
    cdef const float* line
    cdef const float* weights
    cdef float* out
    cdef float x, offset, weight, pull, grade, sharpness, factor
    cdef float steepness = m.layout.steepness, top = m.layout.top, knee = m.layout.knee
    cdef Py_ssize_t i, j, lane
    for j in range(m.layout.n_numbers):
        line, out = line_of(m, m.tiles, t, 2 * j), line_of(m, sums, t, 2 * j)
        for lane in range(TILE):
            pulls[lane], moments[lane], missing[lane] = 0, 0, 0
        for i in range(chunk.n_rows):
            x, weights = chunk.rows[i].numbers[j], chunk.weights + i * TILE
            for lane in range(TILE):
                offset, weight = x - line[CENTRE + lane], weights[lane]
                if Membership is not Gaussian:
                    missing[lane] += only_if(weight, offset != offset)
                if Membership is Linear:
                    grade = steepness * (top - fabsf(offset) * line[SHARPNESS + lane])
                    pull = weight * copysignf(steepness, offset) / most(grade, knee)
                    pull = only_if(pull, grade < top)
                if Membership is not Gaussian:
                    offset = only_if(offset, offset == offset)
                if Membership is not Linear:
                    pull = weight * offset
                pulls[lane] += pull
                moments[lane] += pull * offset
        for lane in range(TILE):
            sharpness = line[SHARPNESS + lane]
            factor = 1 if Membership is Linear else <float>2 * sharpness
            pulls[lane], moments[lane] = factor * sharpness * pulls[lane], factor * moments[lane]
            moments[lane] += missing[lane] if Membership is Gaussian else missing[lane] / sharpness
        for lane in range(TILE):
            out[CENTRE + lane] += pulls[lane]
            out[SHARPNESS + lane] -= moments[lane]


cdef inline void _add_rotations(
    const Mixture* m, Py_ssize_t t, Row row, const float* weights, float* sums
) noexcept nogil:
    cdef float projections[RANK * TILE]
    cdef const float* line
    cdef const float* u
    cdef float* out
    cdef float* by_u
    cdef float x, offset, sharpness, pull
    cdef Py_ssize_t j, r, lane
    project_row(m, t, row, projections)
    for r in range(RANK):
        for lane in range(TILE):
            projections[r * TILE + lane] *= <float>2 * weights[lane]
    for j in range(m.layout.n_numbers):
        x = row.numbers[j]
        if x != x:
            continue
        line, out = line_of(m, m.tiles, t, 2 * j), line_of(m, sums, t, 2 * j)
        u = line_of(m, m.tiles, t, m.first_rotation + RANK * j)
        by_u = line_of(m, sums, t, m.first_rotation + RANK * j)
        for lane in range(TILE):
            offset, sharpness, pull = x - line[CENTRE + lane], line[SHARPNESS + lane], 0
            for r in range(RANK):
                pull += u[r * TILE + lane] * projections[r * TILE + lane]
            out[CENTRE + lane] += pull * sharpness
            out[SHARPNESS + lane] -= pull * offset
        for r in range(RANK):
            for lane in range(TILE):
                offset = (x - line[CENTRE + lane]) * line[SHARPNESS + lane]
                by_u[r * TILE + lane] -= projections[r * TILE + lane] * offset
