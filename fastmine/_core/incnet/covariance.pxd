# A Kalman filter's covariance: the lower triangle, in blocks of 8 x 8, block row after block row.
#
# Storing one triangle keeps the matrix symmetric despite rounding, and a new parameter only appends
# to it. All entries and vector elements beyond `size` are zero.
#
# A sweep is bound by its three multiply-adds for each entry, and not by memory: an entry takes as
# long at 800 parameters as at 200. So gathering several downdates for one sweep gains nothing.

from libc.math cimport sqrt
from libc.string cimport memcpy

from fastmine._core.common.simd cimport dot, sum_of_eight

cdef enum:
    SIDE = 8
    BLOCK = SIDE * SIDE

cdef struct Covariance:
    double* blocks
    Py_ssize_t size
    double* pending     # the true matrix is blocks - pending pending'. NULL if it is only read
    double* product     # P d, from `project`

# Empty types select a specialised loop at compile time.
cdef struct Reading:
    char unused

cdef struct Writing:
    char unused

ctypedef fused Access:
    Reading
    Writing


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


cdef inline double project(Covariance* P, const double* d) noexcept nogil:
    """Set `product` to P d and return d'P d. The same sweep applies the pending downdate."""
    cdef Py_ssize_t row, j, n = padded(P.size)
    for row in range(n // SIDE):
        if P.pending == NULL:
            _sweep_row(P, d, row, <Reading*>NULL)
        else:
            _sweep_row(P, d, row, <Writing*>NULL)
    for j in range(n if P.pending else 0):
        P.pending[j] = 0
    return max(dot(P.product, d, n), 0)


cdef inline void apply_downdate(Covariance* P, double* zeros) noexcept nogil:
    """Apply the pending downdate, so that the entries can be read. `zeros` is overwritten."""
    cdef Py_ssize_t j
    for j in range(padded(P.size)):
        zeros[j] = 0
    project(P, zeros)


cdef inline void _sweep_row(
    Covariance* P, const double* d, Py_ssize_t row, Access* access
) noexcept nogil:
    cdef double across[BLOCK]
    cdef double row_u[SIDE]
    cdef double row_d[SIDE]
    cdef Py_ssize_t column, left, i, top = row * SIDE
    cdef double* block = entry(P, top, 0)
    cdef double* product = P.product
    cdef const double* u = P.pending if Access is Writing else product
    for i in range(BLOCK):
        across[i] = 0
    for i in range(SIDE):
        row_u[i], row_d[i], product[top + i] = u[top + i], d[top + i], 0
    for column in range(row + 1):
        left = column * SIDE
        _sweep(block, row_u, u + left, row_d, d + left, across, product + left, access)
        block += BLOCK
    # The block on the diagonal is stored whole, so only its row sums count.
    for i in range(SIDE):
        product[top + i] = sum_of_eight(across + i * SIDE)


cdef inline void _sweep(
    double* block, const double* row_u, const double* column_u, const double* row_d,
    const double* column_d, double* across, double* down, Access* access,
) noexcept nogil:
    # Copies, which the compiler knows that the block does not overlap.
    cdef double u[SIDE]
    cdef double d[SIDE]
    cdef double sums[SIDE]
    cdef double value
    cdef Py_ssize_t i, j
    memcpy(u, column_u, sizeof(u))
    memcpy(d, column_d, sizeof(d))
    memcpy(sums, down, sizeof(sums))
    for j in range(SIDE):  # outermost, or gcc unrolls it instead of vectorising
        for i in range(SIDE):
            value = block[i * SIDE + j]
            if Access is Writing:
                value -= row_u[i] * u[j]
                block[i * SIDE + j] = value
            across[i * SIDE + j] += value * d[j]
            sums[j] += value * row_d[i]
    memcpy(down, sums, sizeof(sums))


cdef inline void downdate(Covariance* P, double precision) noexcept nogil:
    """P -= precision * product product', which is deferred until the next sweep."""
    cdef double root = sqrt(precision)
    cdef Py_ssize_t j
    for j in range(padded(P.size)):
        P.pending[j] = root * P.product[j]
