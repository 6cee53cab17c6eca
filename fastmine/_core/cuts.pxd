from libc.stdint cimport int32_t

from fastmine._core.words cimport Layout, Word

cdef enum Objective:
    PAIRS       # the SSV criterion
    GINI
    ENTROPY

# The rows of one node. Weights lie on a grid on which their sums are exact.
cdef struct Sample:
    Layout layout
    const double* weights       # by row; NULL if all are 1
    double max_weight
    bint whole                  # all weights are whole numbers
    Py_ssize_t min_leaf
    Py_ssize_t n_rows
    double weight
    double* totals              # by class
    int32_t* classes            # those with rows in the node
    Py_ssize_t n_classes

cdef struct Share:              # the weight of one class in one level of a symbol
    Py_ssize_t label
    double weight

cdef struct Level:              # one level of a symbol in a node; missing is a level too
    Py_ssize_t start, n_rows
    Py_ssize_t first_share, n_shares
    double weight, position
    bint left

# One thread's state in a search. Afterwards it describes the left side of the best cut.
cdef struct Tally:
    double* left                # by class
    double weight
    double left_sum, right_sum  # over classes, of weight^2 or of weight * log(weight)
    int32_t* counts             # by class, in several banks; all 0 between uses
    double* positions           # by class
    Level* levels
    Py_ssize_t n_levels
    Share* shares
    Word* order

# Which cuts to try, and how to score them. A position counts the present values that go left.
cdef struct Search:
    Objective objective
    double step                 # numbers: the least weight between two cuts
    Py_ssize_t first, last      # numbers: the range of positions

cdef struct Cut:
    double score                # -inf if the column allows no cut
    double tie_break
    Py_ssize_t position
    Py_ssize_t before, after    # the neighbouring positions that were tried
    bint missing_left

cdef enum:
    BANKS = 4


cdef void count_classes(
    Sample* sample, Tally* tally, const Word* words, Py_ssize_t n_classes
) noexcept nogil
cdef Cut cut_numbers(
    const Sample* sample, Tally* tally, const Word* words, Search search
) noexcept nogil
cdef Cut cut_symbols(
    const Sample* sample, Tally* tally, const Word* words, Objective objective
) noexcept nogil
cdef double x_log_x(const Sample* sample, double x) noexcept nogil
cdef double entropy_after(const Sample* sample, const Tally* tally) noexcept nogil
