# Membership functions, and units that are products of them, for IncNet and FSM.
#
# A tile holds 32 units, one in each SIMD lane, and a line of it is one parameter of all 32. The
# lines are the parameters of each numeric column in turn, and then one for each slot (a level of a
# categorical column), which holds minus the logarithm of that level's grade. With z = (x - centre)
# * sharpness, a number's grade, or degree of membership, is
#
#     GAUSSIAN    exp(-z^2)
#     BICENTRAL   1 / (1 + (skirt * sinh z)^2), with 0 < skirt <= 1
#     LINEAR      steepness * (1 - |z|), at most 1. Below 1/16 it goes on as an exponential foot
#
# The second is the bicentral function of Duch and Jankowski, "Survey of neural transfer functions"
# (1999): sig(2z + h) * (1 - sig(2z - h)) over its peak, for cosh(h / 2) = 1 / skirt. The third is a
# triangle, a trapezoid or nearly a rectangle. A missing number is left out of the product.

from libc.math cimport copysignf, fabsf
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from fastmine._core.common.bits cimport prefetch
from fastmine._core.common.simd cimport (
    TILE, bits_of, decay, floored_decay, least, logarithm, most, only_if
)

cdef enum:
    GAUSSIAN = 0
    BICENTRAL = 1
    LINEAR = 2

cdef enum:  # a numeric column's lines
    CENTRE = 0
    SHARPNESS = TILE
    SKIRT = 2 * TILE

cdef struct TileLayout:
    int shape
    float steepness, top, knee      # variables, since comparisons with constants become branches
    Py_ssize_t n_numbers, n_categoricals
    Py_ssize_t per_number       # lines
    Py_ssize_t first_slot       # the line of slot 0
    Py_ssize_t height           # all lines

cdef struct Row:
    const float* numbers
    const int32_t* slots

cdef struct Rows:
    Row first
    Py_ssize_t n_numbers, n_categoricals

# Empty types select a specialised loop at compile time. Rows in a batch share a tile's loads.
cdef enum:
    BATCH = 4

cdef struct One:
    char unused

cdef struct Batch:
    char unused

ctypedef fused Count:
    One
    Batch


cdef inline TileLayout make_layout(
    int shape, float steepness, Py_ssize_t n_numbers, Py_ssize_t n_categoricals, Py_ssize_t height
) noexcept nogil:
    cdef Py_ssize_t per_number = 3 if shape == BICENTRAL else 2
    return TileLayout(
        shape, steepness, 1, 1.0 / 16, n_numbers, n_categoricals, per_number,
        per_number * n_numbers, height,
    )


cdef inline Rows as_rows(inputs) except *:
    """Point into a `CodedRows` of data/preprocessing/coder.py, which the caller keeps alive."""
    cdef const float[:, ::1] numbers = inputs.numbers
    cdef const int32_t[:, ::1] slots = inputs.slots
    cdef Rows rows
    rows.first.numbers, rows.first.slots = NULL, NULL
    rows.n_numbers, rows.n_categoricals = numbers.shape[1], slots.shape[1]
    if numbers.shape[0] and numbers.shape[1]:
        rows.first.numbers = &numbers[0, 0]
    if slots.shape[0] and slots.shape[1]:
        rows.first.slots = &slots[0, 0]
    return rows


cdef inline Row row_at(const Rows* rows, Py_ssize_t i) noexcept nogil:
    cdef Row row = rows.first
    row.numbers += i * rows.n_numbers
    row.slots += i * rows.n_categoricals
    return row


cdef inline void prefetch_row(const Rows* rows, Py_ssize_t i) noexcept nogil:
    prefetch(row_at(rows, i).numbers)
    prefetch(row_at(rows, i).numbers + max(rows.n_numbers - 1, 0))
    prefetch(row_at(rows, i).slots)


cdef inline int32_t count_missing(Row row, Py_ssize_t n_numbers) noexcept nogil:
    cdef int32_t count = 0
    cdef Py_ssize_t j
    for j in range(n_numbers):
        count += row.numbers[j] != row.numbers[j]
    return count


cdef inline void penalise(
    const TileLayout* layout, const float* tile, const Row* rows, bint has_missing,
    float* penalties, Count* count,
) noexcept nogil:
    """Minus the logarithm of each unit's product of grades, for one row or for BATCH rows.

    Numbers may be missing only with `has_missing`. Bicentral grades are left to `activate`, which
    needs no logarithm for them.
    """
    cdef float penalty[BATCH][TILE]
    cdef const float* line
    cdef float x, z
    cdef Py_ssize_t j, i, lane, n_rows = 1 if Count is One else BATCH
    cdef Py_ssize_t n_gaussians = layout.n_numbers if layout.shape == GAUSSIAN else 0
    for i in range(n_rows):
        for lane in range(TILE):
            penalty[i][lane] = 0
    for j in range(layout.n_categoricals):
        for i in range(n_rows):
            line = tile + (layout.first_slot + rows[i].slots[j]) * TILE
            for lane in range(TILE):
                penalty[i][lane] += line[lane]
    for j in range(0 if has_missing else n_gaussians):
        line = tile + 2 * j * TILE
        for i in range(n_rows):
            x = rows[i].numbers[j]
            for lane in range(TILE):
                z = (x - line[CENTRE + lane]) * line[SHARPNESS + lane]
                penalty[i][lane] += z * z
    for j in range(n_gaussians if has_missing else 0):  # a branch would be mispredicted
        line = tile + 2 * j * TILE
        for i in range(n_rows):
            x = rows[i].numbers[j]
            for lane in range(TILE):
                z = (x - line[CENTRE + lane]) * line[SHARPNESS + lane]
                z = only_if(z, z == z)
                penalty[i][lane] += z * z
    for i in range(n_rows):
        for lane in range(TILE):
            penalties[i * TILE + lane] = penalty[i][lane]
    for i in range(n_rows if layout.shape == LINEAR else 0):
        _penalise_linear(layout, tile, rows[i].numbers, penalties + i * TILE)


cdef inline void _penalise_linear(
    const TileLayout* layout, const float* tile, const float* numbers, float* penalties
) noexcept nogil:
    cdef float product[TILE]
    cdef float feet[TILE]
    cdef const float* line
    cdef float x, grade, steepness = layout.steepness, top = layout.top, knee = layout.knee
    cdef Py_ssize_t group, j, lane
    for group in range((layout.n_numbers + 29) // 30):  # 16^-30 is still a normal float
        for lane in range(TILE):
            product[lane], feet[lane] = 1, 0
        for j in range(30 * group, min(30 * group + 30, layout.n_numbers)):
            x, line = numbers[j], tile + 2 * j * TILE
            for lane in range(TILE):
                grade = steepness * (top - fabsf(x - line[CENTRE + lane]) * line[SHARPNESS + lane])
                grade = least(grade, top)   # which is also that of a missing number
                product[lane] *= most(grade, knee)
                feet[lane] += most(grade, knee) - grade
        for lane in range(TILE):
            penalties[lane] += feet[lane] / knee - logarithm(product[lane])


cdef inline void activate(
    const TileLayout* layout, const float* tile, const Row* rows, float* activations, Count* count
) noexcept nogil:
    """Each unit's product of grades, for one row or for BATCH rows without missing numbers."""
    cdef float divisor[TILE]
    cdef const float* line
    cdef float x, z, e
    cdef Py_ssize_t j, i, lane, n_rows = 1 if Count is One else BATCH
    penalise(layout, tile, rows, False, activations, count)
    for lane in range(n_rows * TILE):
        activations[lane] = decay(activations[lane])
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
            activations[i * TILE + lane] = only_if(e, bits_of(e) > bits_of(1e-9))


cdef inline void differentiate(
    const TileLayout* layout, const float* tile, Row row, const float* terms, float* gradients
) noexcept nogil:
    """The gradient of each unit's log activation by its numeric parameters, times `terms`.

    It covers Gaussian and bicentral units. The derivative by each of the row's slots is always -1.
    """
    cdef float own[TILE]
    cdef float lines[2 * TILE]      # a copy, so the compiler knows that no output overlaps it
    cdef const float* line
    cdef float* out
    cdef float x, offset, sharpness, e, sinh, z, pull
    cdef Py_ssize_t j, lane
    for lane in range(TILE):
        own[lane] = <float>2 * terms[lane]
    for j in range(layout.n_numbers if layout.shape == GAUSSIAN else 0):
        x, out = row.numbers[j], gradients + 2 * j * TILE
        memcpy(lines, tile + 2 * j * TILE, sizeof(lines))
        for lane in range(TILE):
            offset, sharpness = x - lines[CENTRE + lane], lines[SHARPNESS + lane]
            pull = own[lane] * offset * sharpness
            out[CENTRE + lane], out[SHARPNESS + lane] = pull * sharpness, -pull * offset
    for j in range(layout.n_numbers if layout.shape == BICENTRAL else 0):
        x, line, out = row.numbers[j], tile + 3 * j * TILE, gradients + 3 * j * TILE
        for lane in range(TILE):
            offset, sharpness = x - line[CENTRE + lane], line[SHARPNESS + lane]
            e = floored_decay(fabsf(offset * sharpness))
            sinh = copysignf(<float>0.5 * (<float>1 / e - e), offset * sharpness)
            z = line[SKIRT + lane] * sinh
            pull = own[lane] * z / (<float>1 + z * z)
            z = pull * line[SKIRT + lane] * (fabsf(sinh) + e)
            out[CENTRE + lane], out[SHARPNESS + lane] = z * sharpness, -z * offset
            out[SKIRT + lane] = -pull * sinh
