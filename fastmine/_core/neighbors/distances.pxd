from fastmine._core.common.matrix cimport Matrix

cpdef enum Form:
    SQUARE      # p = 2
    ABSOLUTE    # p = 1
    LARGEST     # p = infinity
    POWER       # any other p
    CANBERRA

# The distance of data/preprocessing/distance.py. Numeric columns come first, and contain no NaN.
cdef struct Metric:
    Form form
    double p
    Py_ssize_t n_numbers, n_columns
    const double* factors       # a number's weight over its unit; the difference of two levels
    const double* unknown       # by column: the difference between a missing level and any

cdef struct Points:
    Matrix rows                 # C-contiguous
    const double* apart         # by row: the norm of its missing numbers' terms; may be NULL


cdef class Space:
    cdef Metric metric
    cdef tuple arrays


cdef Points as_points(points) except *
cdef double distance(
    const Metric* metric, const Points* a, Py_ssize_t i, const Points* b, Py_ssize_t j
) noexcept nogil
