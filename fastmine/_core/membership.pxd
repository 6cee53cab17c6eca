# Membership functions, and units that are products of them, for IncNet and FSM.
#
# A tile holds 32 units, one in each lane. Its lines are the parameters of each numeric column in
# turn, and then one line for each slot: minus the logarithm of the grade of a symbol's level.
# With z = (x - centre) * sharpness, a number's grade is
#
#     GAUSSIAN    exp(-z^2)
#     BICENTRAL   1 / (1 + (skirt * sinh z)^2), with 0 < skirt <= 1
#
# The second is sig(2z + h) * (1 - sig(2z - h)) over its peak, for cosh(h / 2) = 1 / skirt.

from libc.math cimport copysignf, fabsf
from libc.stdint cimport int32_t

from fastmine._core.lanes cimport TILE, bits_of, decay, float_of, floored_decay

cdef enum:
    GAUSSIAN = 0
    BICENTRAL = 1

cdef enum:  # a numeric column's lines
    CENTRE = 0
    SHARPNESS = TILE
    SKIRT = 2 * TILE

cdef struct Layout:
    int shape
    Py_ssize_t n_numbers, n_symbols
    Py_ssize_t per_number       # lines
    Py_ssize_t first_slot       # the line of slot 0
    Py_ssize_t height           # all lines

cdef struct Row:
    const float* numbers
    const int32_t* slots

# Tags, for a specialised loop each. Rows in a batch share the loads of a tile's lines.
cdef enum:
    BATCH = 4

cdef struct One:
    char unused

cdef struct Batch:
    char unused

ctypedef fused Count:
    One
    Batch


cdef inline Layout make_layout(
    int shape, Py_ssize_t n_numbers, Py_ssize_t n_symbols, Py_ssize_t height
) noexcept nogil:
    cdef Py_ssize_t per_number = 3 if shape == BICENTRAL else 2
    return Layout(shape, n_numbers, n_symbols, per_number, per_number * n_numbers, height)


cdef inline void activate(
    const Layout* layout, const float* tile, const Row* rows, float* activations, Count* count
) noexcept nogil:
    """Each unit's product of grades, for one row or for BATCH rows in turn."""
    cdef float penalty[BATCH][TILE]
    cdef float divisor[TILE]
    cdef const float* line
    cdef float x, z, e
    cdef Py_ssize_t j, i, lane, n_rows = 1 if Count is One else BATCH
    for i in range(n_rows):
        for lane in range(TILE):
            penalty[i][lane] = 0
    for j in range(layout.n_symbols):
        for i in range(n_rows):
            line = tile + (layout.first_slot + rows[i].slots[j]) * TILE
            for lane in range(TILE):
                penalty[i][lane] += line[lane]
    for j in range(layout.n_numbers if layout.shape == GAUSSIAN else 0):
        line = tile + 2 * j * TILE
        for i in range(n_rows):
            x = rows[i].numbers[j]
            for lane in range(TILE):
                z = (x - line[CENTRE + lane]) * line[SHARPNESS + lane]
                penalty[i][lane] += z * z
    for i in range(n_rows):
        for lane in range(TILE):
            activations[i * TILE + lane] = decay(penalty[i][lane])
    for i in range(n_rows if layout.shape == BICENTRAL else 0):
        for lane in range(TILE):
            divisor[lane] = 1
        for j in range(layout.n_numbers):
            x, line = rows[i].numbers[j], tile + 3 * j * TILE
            for lane in range(TILE):
                e = floored_decay(fabsf((x - line[CENTRE + lane]) * line[SHARPNESS + lane]))
                z = line[SKIRT + lane] * <float>0.5 * (<float>1 / e - e)
                divisor[lane] *= <float>1 + z * z
        for lane in range(TILE):
            e = activations[i * TILE + lane] / divisor[lane]
            activations[i * TILE + lane] = float_of(bits_of(e) & -(bits_of(e) > bits_of(1e-9)))


cdef inline void differentiate(
    const Layout* layout, const float* tile, Row row, const float* terms, float* slopes
) noexcept nogil:
    """The derivatives of each unit's term, weight * activation, in lines like the tile's.

    The last line is the one by the slot of any of the row's symbols.
    """
    cdef float own[TILE]
    cdef const float* line
    cdef float* out
    cdef float x, offset, sharpness, e, sinh, z, pull
    cdef Py_ssize_t j, lane
    for lane in range(TILE):
        own[lane] = <float>2 * terms[lane]
    for lane in range(TILE):
        slopes[layout.first_slot * TILE + lane] = <float>-0.5 * own[lane]
    for j in range(layout.n_numbers):
        x = row.numbers[j]
        line, out = tile + layout.per_number * j * TILE, slopes + layout.per_number * j * TILE
        if layout.shape == GAUSSIAN:
            for lane in range(TILE):
                offset, sharpness = x - line[CENTRE + lane], line[SHARPNESS + lane]
                pull = own[lane] * offset * sharpness
                out[CENTRE + lane], out[SHARPNESS + lane] = pull * sharpness, -pull * offset
            continue
        for lane in range(TILE):
            offset, sharpness = x - line[CENTRE + lane], line[SHARPNESS + lane]
            e = floored_decay(fabsf(offset * sharpness))
            sinh = copysignf(<float>0.5 * (<float>1 / e - e), offset * sharpness)
            z = line[SKIRT + lane] * sinh
            pull = own[lane] * z / (<float>1 + z * z)
            z = pull * line[SKIRT + lane] * (fabsf(sinh) + e)
            out[CENTRE + lane], out[SHARPNESS + lane] = z * sharpness, -z * offset
            out[SKIRT + lane] = -pull * sinh
