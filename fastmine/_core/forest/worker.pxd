# What the threads that grow a forest share, and what each keeps for itself.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from fastmine._core.common.bits cimport scramble
from fastmine._core.forest.nodes cimport PackedNode
from fastmine._core.hist.criteria cimport Gini, SquaredError
from fastmine._core.hist.rows cimport LabelledRow, OutOfBagRow, ValuedRow

ctypedef fused SampleRow:   # the builder is compiled once for classes and once for numbers
    LabelledRow             # its label is an index among the classes of the row's node
    ValuedRow

cdef struct OpenNode:       # a node that is still to be split, or made a leaf
    Py_ssize_t index                    # in the tree
    Py_ssize_t start, stop              # its range of the worker's rows
    Py_ssize_t first_class, n_classes   # its parent's range of `class_stack`
    Py_ssize_t oob_start, oob_stop      # its range of the out-of-bag rows

cdef struct ForestData:     # what all trees share; `Sampling` describes the arrays of the draws
    const uint8_t* bins
    Py_ssize_t row_stride, column_stride
    Py_ssize_t n_rows, n_columns, n_classes, max_features
    const int32_t* labels   # NULL for numbers, where `n_classes` is 0
    const float* targets    # NULL for classes
    const int32_t* oob_slots
    const int32_t* units
    const float* rates      # NULL if all are 1
    const OutOfBagRow* oob_rows
    Py_ssize_t n_units, n_oob_rows
    const uint8_t* is_categorical
    const int32_t* columns  # the `n_columns` that are not constant
    bint* interrupted
    Py_ssize_t n_draws      # of units, for one sample
    const uint8_t* lanes    # for numbers: the bins by row and lane, where `columns` repeat
    Py_ssize_t n_lanes
    Py_ssize_t small_rows   # a node of at most so many is split by random cuts
    Py_ssize_t leaf_rows    # and one of at most so many is a leaf
    uint8_t lane_chance     # that a lane is chosen, in 256ths, less 1

cdef struct Worker:         # the memory of one thread
    void* rows              # the sample, as SampleRow
    void* spare_rows
    OutOfBagRow* oob_rows
    OutOfBagRow* spare_oob_rows
    int64_t* gains          # by column and batch
    float* contrasts        # by class; all 0 between uses
    uint16_t* draws         # by unit
    OpenNode* stack
    int32_t* class_stack    # the classes that are present in the parents of the open nodes
    int32_t* columns
    int32_t* counts         # scratch space, by class
    float* totals           # the current node's weight in each of its classes
    Gini gini               # of the current node; its histogram is all 0 between uses
    SquaredError error      # the same for numbers
    PackedNode* nodes
    float* covers           # by node: the weight of a leaf's rows, and otherwise 0
    Py_ssize_t n_nodes
    Py_ssize_t n_cells      # the work since the last check for Ctrl-C
    uint64_t random_state
    char padding[128]       # keeps two workers off one cache line


cdef inline uint64_t random_bits(Worker* w) noexcept nogil:
    w.random_state += 0x9E3779B97F4A7C15ULL
    return scramble(w.random_state)


cdef inline uint32_t random_below(Worker* w, uint64_t n) noexcept nogil:
    return (random_bits(w) >> 32) * n >> 32
