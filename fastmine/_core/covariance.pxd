# A Kalman filter's covariance: the lower triangle, in blocks of 8 x 8, block row after block row.
#
# One triangle is symmetric whatever the rounding, and a new parameter only appends to it. All
# entries and vector elements beyond `size` are zero.
#
# Downdates wait for a later sweep. Beyond the cache, a sweep that writes takes 1.6 times as long as
# one that only reads, so there every DEPTH-th applies them all.

from libc.math cimport sqrt
from libc.string cimport memcpy

from fastmine._core.lanes cimport dot, sum_of_eight

cdef enum:
    SIDE = 8
    BLOCK = SIDE * SIDE
    DEPTH = 6
    CACHED_SIZE = 400

cdef struct Covariance:
    double* blocks
    Py_ssize_t size
    double* pending     # the true matrix is blocks - u u' for each of these vectors
    Py_ssize_t n_pending, stride
    double* product     # P d, from `project`

# Tags, for a specialised loop each.
cdef struct Reading:
    char unused

cdef struct WritingOne:
    char unused

cdef struct WritingAll:
    char unused

ctypedef fused Access:
    Reading
    WritingOne
    WritingAll


cdef inline Py_ssize_t padded(Py_ssize_t size) noexcept nogil:
    return (size + SIDE - 1) // SIDE * SIDE


cdef inline double* entry(const Covariance* P, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    """Where P[i, j] is held. In a block on the diagonal, P[j, i] is held too."""
    if i // SIDE < j // SIDE:
        i, j = j, i
    cdef Py_ssize_t block = i // SIDE * (i // SIDE + 1) // 2 + j // SIDE
    return P.blocks + block * BLOCK + i % SIDE * SIDE + j % SIDE


cdef inline void set_entry(Covariance* P, Py_ssize_t i, Py_ssize_t j, double value) noexcept nogil:
    entry(P, i, j)[0] = value
    entry(P, j, i)[0] = value


cdef inline bint is_due(const Covariance* P) noexcept nogil:
    """Whether the next sweep leaves nothing pending, so that `settle` would change no result."""
    return P.n_pending == 0 or P.n_pending == DEPTH or P.size <= CACHED_SIZE


cdef inline double project(Covariance* P, const double* d) noexcept nogil:
    """Set `product` to P d and return d'P d."""
    cdef Py_ssize_t k, j, n = padded(P.size)
    cdef double share
    _sweep_all(P, d, is_due(P))
    for k in range(P.n_pending):
        share = dot(P.pending + k * P.stride, d, n)
        for j in range(n):
            P.product[j] -= share * P.pending[k * P.stride + j]
    return max(dot(P.product, d, n), 0)


cdef inline void settle(Covariance* P, double* zeros) noexcept nogil:
    """Apply the pending downdates, so that the entries can be read. It clears the given vector."""
    cdef Py_ssize_t j
    for j in range(padded(P.size)):
        zeros[j] = 0
    _sweep_all(P, zeros, True)


cdef inline void _sweep_all(Covariance* P, const double* d, bint writes) noexcept nogil:
    cdef Py_ssize_t row, k, j, n = padded(P.size), n_applied = P.n_pending if writes else 0
    for row in range(n // SIDE):
        if n_applied == 0:
            _sweep_row(P, d, row, <Reading*>NULL)
        elif n_applied == 1:
            _sweep_row(P, d, row, <WritingOne*>NULL)
        else:
            _sweep_row(P, d, row, <WritingAll*>NULL)
    for k in range(n_applied):
        for j in range(n):
            P.pending[k * P.stride + j] = 0
    P.n_pending -= n_applied


cdef inline void _sweep_row(
    Covariance* P, const double* d, Py_ssize_t row, Access* access
) noexcept nogil:
    cdef double across[BLOCK]
    cdef double row_u[DEPTH * SIDE]
    cdef double u[DEPTH * SIDE]     # copies, which the compiler knows that no block overlaps
    cdef double row_d[SIDE]
    cdef Py_ssize_t column, left, i, k, top = row * SIDE
    cdef Py_ssize_t depth = 0 if Access is Reading else 1 if Access is WritingOne else DEPTH
    cdef double* block = entry(P, top, 0)
    cdef double* product = P.product
    for i in range(BLOCK):
        across[i] = 0
    for i in range(SIDE):
        row_d[i], product[top + i] = d[top + i], 0
    for k in range(depth):
        memcpy(row_u + k * SIDE, P.pending + k * P.stride + top, sizeof(row_d))
    for column in range(row + 1):
        left = column * SIDE
        for k in range(depth):
            memcpy(u + k * SIDE, P.pending + k * P.stride + left, sizeof(row_d))
        _sweep(block, row_u, u, row_d, d + left, across, product + left, access)
        block += BLOCK
    # The block on the diagonal is whole, so its sums across are all that it adds.
    for i in range(SIDE):
        product[top + i] = sum_of_eight(across + i * SIDE)


cdef inline void _sweep(
    double* block, const double* row_u, const double* u, const double* row_d,
    const double* column_d, double* across, double* down, Access* access,
) noexcept nogil:
    cdef double d[SIDE]
    cdef double sums[SIDE]
    cdef double value
    cdef Py_ssize_t i, j, k, depth = 1 if Access is WritingOne else DEPTH
    memcpy(d, column_d, sizeof(d))
    memcpy(sums, down, sizeof(sums))
    for j in range(SIDE):  # outermost, or gcc unrolls it before it thinks of lanes
        for i in range(SIDE):
            value = block[i * SIDE + j]
            if Access is not Reading:
                for k in range(depth):
                    value -= row_u[k * SIDE + i] * u[k * SIDE + j]
                block[i * SIDE + j] = value
            across[i * SIDE + j] += value * d[j]
            sums[j] += value * row_d[i]
    memcpy(down, sums, sizeof(sums))


cdef inline void downdate(Covariance* P, double precision) noexcept nogil:
    """P -= precision * product product', which waits for a later sweep."""
    cdef double root = sqrt(precision)
    cdef Py_ssize_t j
    for j in range(padded(P.size)):
        P.pending[P.n_pending * P.stride + j] = root * P.product[j]
    P.n_pending += 1
