from fastmine._core.common.matrix cimport Matrix

cpdef enum Form:
    SQUARE      # p = 2
    ABSOLUTE    # p = 1
    LARGEST     # p = infinity
    POWER       # any other p
    CANBERRA

# The distance of data/preprocessing/distance.py. Numeric columns come first and have no holes.
cdef struct Metric:
    Form form
    double p
    Py_ssize_t n_numbers, n_columns
    const double* factors       # a number's weight over its unit; the difference of two symbols
    const double* unknown       # by column: the difference between a missing symbol and any

cdef struct Points:
    Matrix rows                 # C-contiguous
    const double* apart         # by row: how far its missing numbers set it from all; may be NULL


cdef class Space:
    cdef Metric metric
    cdef tuple arrays


cdef Points as_points(points) except *
cdef double distance(
    const Metric* metric, const Points* a, Py_ssize_t i, const Points* b, Py_ssize_t j
) noexcept nogil
