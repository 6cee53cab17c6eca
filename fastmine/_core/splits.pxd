from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from fastmine._core.matrix cimport Matrix
from fastmine._core.nodes cimport Node, Term
from fastmine._core.oblique cimport MAX_TERMS
from fastmine._core.tally cimport Sample, Search, Tally
from fastmine._core.words cimport Word

cdef enum Criterion:
    AUTO
    SSV
    GINI_INDEX

cdef enum:
    HYPERPLANE = -1     # in the place of a column

cdef struct Bud:        # a node of a growing tree
    Node node
    Term* terms
    Bud* left
    Bud* right
    Bud* next                   # in a stack of work
    Py_ssize_t start, n_rows    # its words in each line
    Py_ssize_t line             # a column whose words there are sure to be its own rows
    Py_ssize_t depth, number
    bint open                   # worth trying to split

cdef struct Candidate:
    double merit                # -inf if there is no test
    double tie_break
    Search search               # finds the test again
    Py_ssize_t column

cdef struct Worker:     # one thread's memory
    Sample sample
    Tally tally
    Candidate* candidates
    int32_t* columns
    uint8_t* goes_left          # by row
    uint8_t* class_goes_left
    Word* spare
    double* projections         # by row
    Term hyperplane[MAX_TERMS]
    Py_ssize_t n_terms
    char* chunk                 # the last of a list of chunks, each starting with the one before
    size_t used, capacity
    bint out_of_memory

cdef struct Problem:
    Matrix X
    Word* words
    Py_ssize_t n_rows, n_classes
    const int64_t* n_distinct
    const uint8_t* symbolic
    const uint8_t* summable     # NULL without oblique tests
    const double* costs         # [true, predicted]; NULL for plain errors
    Criterion criterion
    Py_ssize_t max_depth, max_features
    uint64_t seed
    Worker** workers


cdef Bud* new_root(const Problem* problem, Worker* worker, Py_ssize_t depth) noexcept nogil
cdef Py_ssize_t rate_tests(
    const Problem* problem, Worker* worker, const Bud* bud, int n_threads
) noexcept nogil
cdef bint apply_test(
    const Problem* problem, Worker* worker, Bud* bud, const Candidate* candidate
) noexcept nogil
cdef bint split(const Problem* problem, Worker* worker, Bud* bud, int n_threads) noexcept nogil
cdef void release(Worker* worker) noexcept nogil
