# FSM's nodes as a mixture density, p(x, C) = sum over the nodes of C of mass * density.
#
# A tile has the lines of membership.pxd, then RANK lines for each number if the nodes are rotated,
# and last a line for the mass. A rotated Gaussian has RANK more grades, exp(-(u . z)^2).
#
#     line        in `parameters`, which training moves     in `tiles`, which follow from them
#     sharpness   its logarithm                             itself
#     slot        the level's logit                         minus the logarithm of its probability
#     mass        the node's logit                          the logarithm of mass * peak density

from libc.stdint cimport int32_t, int64_t, uint64_t

from fastmine._core.common.bits cimport lowest_bit
from fastmine._core.common.simd cimport TILE, floored_decay, lane_max, lane_sum, logarithm, most
from fastmine._core.fuzzy.membership cimport (
    BATCH, CENTRE, SHARPNESS, Batch, Row, Rows, TileLayout, count_missing, make_layout, penalise
)

cdef enum:
    RANK = 4

cdef struct Mixture:
    TileLayout layout
    Py_ssize_t n_tiles, n_slots
    Py_ssize_t first_rotation       # the line of u; that of the mass if nothing is rotated
    bint rotated
    float log_area              # under one grade of sharpness 1
    float* parameters
    float* tiles
    const int32_t* labels       # by lane; -1 for an empty one
    const int64_t* bounds       # each categorical column's first slot, and the end
    const float* shares         # by slot: of the training rows. At 0 the slot's grade is `fixed`
    const float* fixed


cdef inline Mixture as_mixture(nodes, Rows rows) except *:
    """Point into a `TiledNodes` of models/fsm/nodes.py, which the caller keeps alive."""
    cdef const float[:, :, ::1] parameters = nodes.parameters, tiles = nodes.tiles
    cdef const int32_t[::1] labels = nodes.labels
    cdef const int64_t[::1] bounds = nodes.spec.bounds
    cdef const float[::1] shares = nodes.spec.shares, fixed = nodes.spec.fixed
    cdef Mixture m
    m.layout = make_layout(
        nodes.spec.shape, nodes.spec.steepness, rows.n_numbers, rows.n_categoricals, tiles.shape[1]
    )
    m.n_tiles, m.n_slots = tiles.shape[0], shares.shape[0]
    m.first_rotation, m.rotated = m.layout.first_slot + m.n_slots, nodes.spec.rotated
    m.log_area = nodes.spec.log_area
    m.parameters, m.tiles = <float*>&parameters[0, 0, 0], <float*>&tiles[0, 0, 0]
    m.labels, m.bounds, m.shares, m.fixed = &labels[0], &bounds[0], &shares[0], &fixed[0]
    return m


cdef inline float greatest(const float* terms, Py_ssize_t n_tiles) noexcept nogil:
    cdef float tops[TILE]
    cdef Py_ssize_t t, lane
    for lane in range(TILE):
        tops[lane] = terms[lane]
    for t in range(1, n_tiles):
        for lane in range(TILE):
            tops[lane] = most(tops[lane], terms[t * TILE + lane])
    return lane_max(tops)


cdef inline float* line_of(
    const Mixture* m, float* tiles, Py_ssize_t tile, Py_ssize_t line
) noexcept nogil:
    return tiles + (tile * m.layout.height + line) * TILE


cdef inline void derive(Mixture* m, float* inverses) noexcept nogil:
    """Compute `tiles` from `parameters`, and for rotated nodes (I + U U')^-1 into `inverses`."""
    cdef float peak[TILE]
    cdef float total = 0, top = -1e30
    cdef const float* given
    cdef float* line
    cdef Py_ssize_t t, j, lane, last = m.layout.height - 1
    for t in range(m.n_tiles):
        top = max(top, lane_max(line_of(m, m.parameters, t, last)))
    for t in range(m.n_tiles):
        given = line_of(m, m.parameters, t, last)
        for lane in range(TILE):
            peak[lane] = floored_decay(top - given[lane]) * (m.labels[t * TILE + lane] >= 0)
        total += lane_sum(peak)
    total = top + logarithm(total) + m.layout.n_numbers * m.log_area
    for t in range(m.n_tiles):
        given = line_of(m, m.parameters, t, last)
        for lane in range(TILE):
            peak[lane] = given[lane] - total
        for j in range(m.layout.n_numbers):
            given, line = line_of(m, m.parameters, t, 2 * j), line_of(m, m.tiles, t, 2 * j)
            for lane in range(TILE):
                line[CENTRE + lane] = given[CENTRE + lane]
                line[SHARPNESS + lane] = <float>1202604.3 * floored_decay(  # e^14
                    <float>14 - given[SHARPNESS + lane]
                )
                peak[lane] += given[SHARPNESS + lane]
        for j in range(m.layout.n_categoricals):
            _derive_categorical(m, t, m.bounds[j], m.bounds[j + 1])
        if m.rotated:
            _derive_rotations(m, t, peak, inverses + t * RANK * RANK * TILE)
        line = line_of(m, m.tiles, t, last)
        for lane in range(TILE):
            line[lane] = peak[lane] if m.labels[t * TILE + lane] >= 0 else -3e38


cdef inline void _derive_categorical(
    Mixture* m, Py_ssize_t t, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Minus the log softmax of the logits of one column's levels."""
    cdef float top[TILE]
    cdef float total[TILE]
    cdef const float* logits = line_of(m, m.parameters, t, m.layout.first_slot)
    cdef float* penalties = line_of(m, m.tiles, t, m.layout.first_slot)
    cdef Py_ssize_t slot, lane
    for lane in range(TILE):
        top[lane], total[lane] = -1e30, 1e-30
    for slot in range(start, stop):
        if m.shares[slot] > 0:
            for lane in range(TILE):
                top[lane] = most(top[lane], logits[slot * TILE + lane])
    for slot in range(start, stop):
        if m.shares[slot] > 0:
            for lane in range(TILE):
                total[lane] += floored_decay(top[lane] - logits[slot * TILE + lane])
    for lane in range(TILE):
        total[lane] = top[lane] + logarithm(total[lane])
    for slot in range(start, stop):
        if m.shares[slot] > 0:
            for lane in range(TILE):
                penalties[slot * TILE + lane] = total[lane] - logits[slot * TILE + lane]
        else:
            for lane in range(TILE):
                penalties[slot * TILE + lane] = m.fixed[slot]


cdef inline void _derive_rotations(
    Mixture* m, Py_ssize_t t, float* peak, float* inverse
) noexcept nogil:
    """Multiply the peak density by sqrt(det(I + U U')), found by Gauss-Jordan elimination."""
    cdef double A[RANK][RANK][TILE]
    cdef double pivot[TILE]
    cdef double factor[TILE]
    cdef const float* u = line_of(m, m.parameters, t, m.first_rotation)
    cdef float* copy = line_of(m, m.tiles, t, m.first_rotation)
    cdef Py_ssize_t j, a, b, k, lane
    for j in range(RANK * m.layout.n_numbers * TILE):
        copy[j] = u[j]
    for a in range(RANK):
        for b in range(RANK):
            for lane in range(TILE):
                A[a][b][lane] = a == b
            for j in range(m.layout.n_numbers):
                for lane in range(TILE):
                    A[a][b][lane] += (
                        <double>u[(j * RANK + a) * TILE + lane] * u[(j * RANK + b) * TILE + lane]
                    )
    for k in range(RANK):
        for lane in range(TILE):
            peak[lane] += <float>0.5 * logarithm(<float>A[k][k][lane])
            pivot[lane], A[k][k][lane] = 1 / A[k][k][lane], 1
        for b in range(RANK):
            for lane in range(TILE):
                A[k][b][lane] *= pivot[lane]
        for a in range(RANK):
            if a != k:
                for lane in range(TILE):
                    factor[lane], A[a][k][lane] = A[a][k][lane], 0
                for b in range(RANK):
                    for lane in range(TILE):
                        A[a][b][lane] -= factor[lane] * A[k][b][lane]
    for a in range(RANK):
        for b in range(RANK):
            for lane in range(TILE):
                inverse[(a * RANK + b) * TILE + lane] = <float>A[a][b][lane]


cdef inline void project_row(const Mixture* m, Py_ssize_t t, Row row, float* out) noexcept nogil:
    """Each u . z, to which a missing number adds nothing."""
    cdef float sums[RANK][TILE]
    cdef const float* line
    cdef const float* u
    cdef float x, z
    cdef Py_ssize_t j, r, lane
    for r in range(RANK):
        for lane in range(TILE):
            sums[r][lane] = 0
    for j in range(m.layout.n_numbers):
        x, line = row.numbers[j], line_of(m, m.tiles, t, 2 * j)
        u = line_of(m, m.tiles, t, m.first_rotation + RANK * j)
        if x == x:
            for lane in range(TILE):
                z = (x - line[CENTRE + lane]) * line[SHARPNESS + lane]
                for r in range(RANK):
                    sums[r][lane] += u[r * TILE + lane] * z
    for r in range(RANK):
        for lane in range(TILE):
            out[r * TILE + lane] = sums[r][lane]


cdef inline bint log_terms(
    const Mixture* m, const Row* rows, Py_ssize_t n_rows, float* out
) noexcept nogil:
    """Write log(mass * density) by row and node, and return whether any number is missing.

    `rows` is padded to whole batches.
    """
    cdef float penalties[BATCH * TILE]
    cdef float projections[RANK * TILE]
    cdef const float* line
    cdef float* own
    cdef Py_ssize_t t, i, j, lane, n_lanes = m.n_tiles * TILE
    cdef bint has_missing = False
    for i in range(n_rows):
        has_missing |= count_missing(rows[i], m.layout.n_numbers) > 0
    for t in range(m.n_tiles):
        line = line_of(m, m.tiles, t, m.layout.height - 1)
        for i in range(n_rows):
            if i % BATCH == 0:
                penalise(
                    &m.layout, line_of(m, m.tiles, t, 0), rows + i, has_missing, penalties,
                    <Batch*>NULL,
                )
            own = out + i * n_lanes + t * TILE
            for lane in range(TILE):
                own[lane] = line[lane] - penalties[i % BATCH * TILE + lane]
            if m.rotated:
                project_row(m, t, rows[i], projections)
                for j in range(RANK):
                    for lane in range(TILE):
                        own[lane] -= projections[j * TILE + lane] * projections[j * TILE + lane]
    for i in range(n_rows if has_missing else 0):
        _marginalise_missing(m, rows[i].numbers, out + i * n_lanes)
    return has_missing


cdef inline void _marginalise_missing(
    const Mixture* m, const float* numbers, float* terms
) noexcept nogil:
    """Integrate out each missing number, by removing its factor from the normalising constant."""
    cdef float sums[TILE]
    cdef const float* line
    cdef uint64_t missing, rest
    cdef Py_ssize_t group, j, t, lane
    for group in range((m.layout.n_numbers + 63) // 64):
        missing = 0
        for j in range(min(m.layout.n_numbers - 64 * group, 64)):
            missing |= <uint64_t>(numbers[64 * group + j] != numbers[64 * group + j]) << j
        for t in range(m.n_tiles if missing else 0):
            rest = missing
            for lane in range(TILE):
                sums[lane] = terms[t * TILE + lane]
            while rest:
                line = line_of(m, m.parameters, t, 2 * (64 * group + lowest_bit(rest)) + 1)
                rest &= rest - 1
                for lane in range(TILE):
                    sums[lane] += m.log_area - line[lane]
            for lane in range(TILE):
                terms[t * TILE + lane] = sums[lane]
