# What a search works on: the coded table, the rows, the loss, and the tests that divide rows.

from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from fastmine._core.common.bits cimport scramble
from fastmine._core.common.simd cimport logarithm, most

cdef enum:
    N_SLOTS = 32        # of a column's histogram, so that a set of them is one word
    MISSING_SLOT = 31

cdef enum Loss:
    ERRORS
    ENTROPY
    SQUARES
    REGRET      # each row's `total` is what it loses by going left instead of right

cdef struct Row:
    uint32_t index
    int32_t label
    float weight
    float total     # the weight times the amount

cdef struct Test:
    int32_t column          # -1 for no test
    uint32_t cut            # the last rank that goes left, or a bit for each slot that does
    uint8_t missing_left    # for numbers only

cdef struct Problem:
    Py_ssize_t n_rows, n_columns    # of the whole table
    const uint32_t* codes       # [column, row]: a rank from 1, all ones if missing; or a slot
    const uint8_t* slots        # [row, column]
    const uint32_t* edges       # [column, slot]: its first rank
    const int32_t* n_slots      # without the missing one
    const uint8_t* categorical
    const float* crowding       # [column, slot]: its levels beyond the first, per unit of weight

    Loss loss
    Py_ssize_t n_classes
    const double* amounts
    const double* costs         # [true, predicted]; NULL for plain errors
    const double* prior         # by class: the weight that is added to it in every leaf
    double prior_weight         # their sum
    double price                # of each nat that it takes to describe a test
    Py_ssize_t min_rows, max_depth, max_features
    double min_weight
    double wanted_weight        # stands for both limits in a histogram, which counts no rows

    uint64_t random
    int32_t* columns            # a permutation, whose start is the last draw
    float* histogram            # all zero between uses
    float* left_sums
    Row* spare


cdef inline Py_ssize_t draw(Problem* p, Py_ssize_t n) noexcept nogil:
    """A random number below n."""
    p.random = scramble(p.random)
    return (p.random >> 32) * n >> 32


cdef inline double cost_of(const Problem* p, Py_ssize_t label, Py_ssize_t decision) noexcept nogil:
    return p.costs[label * p.n_classes + decision] if p.costs else label != decision


cdef inline const uint32_t* codes_of(const Problem* p, Test test) noexcept nogil:
    return p.codes + test.column * p.n_rows


cdef inline bint sends_left(Test test, bint categorical, uint32_t code) noexcept nogil:
    # Adding 1 wraps the code of a missing number round to 0, which is left of any cut.
    if categorical:
        return test.cut >> code & 1
    return <uint32_t>(code + test.missing_left) <= test.cut + test.missing_left


cdef inline Py_ssize_t divide(Problem* p, Test test, Row* rows, Py_ssize_t n) noexcept nogil:
    """Move the rows that go left to the front, stably, and return their number."""
    cdef const uint32_t* codes = codes_of(p, test)
    cdef bint left, categorical = p.categorical[test.column]
    cdef Row* spare = p.spare
    cdef Py_ssize_t i, n_left = 0
    for i in range(n):
        left = sends_left(test, categorical, codes[rows[i].index])
        spare[i - n_left] = rows[i]
        rows[n_left] = spare[i - n_left]
        n_left += left
    memcpy(rows + n_left, spare, (n - n_left) * sizeof(Row))
    return n_left


cdef inline float slot_size(
    const Problem* p, Py_ssize_t column, Py_ssize_t slot, float weight
) noexcept nogil:
    """About how many levels the rows of this weight in one slot have."""
    return 1 + weight * p.crowding[column * N_SLOTS + slot]


cdef inline float set_size(float left, float right) noexcept nogil:
    """The nats that it takes to say which levels go to which side, beyond those for two levels.

    That is also about what chance would gain by choosing them.
    """
    cdef float total = left + right, log_4 = 1.39
    right = most(right, 1e-6)
    return most(left * logarithm(total / left) + right * logarithm(total / right) - log_4, 0)
