from libc.stdint cimport uint8_t, uint16_t, uint32_t

# A tree is an array of twigs: one for each class, then the root. A test sends a row to the twig
# `next`, or to the one after it. A leaf is a test that no row fails, and leads to a twig that leads
# to itself, so a descent needs no branch to stop.
cdef enum Sort:
    NUMBER          # left if bin <= threshold
    NUMBER_OR_HOLE  # left if bin + 1 <= threshold, in a byte: a missing value wraps round to 0
    CATEGORICAL          # the four twigs before `next` have a bit for each bin that goes right
    PURE            # `next` is the class
    MIXED           # `next` is followed by its classes' shares, up to one of 0

cdef packed struct Twig:
    uint32_t next
    uint16_t column
    uint8_t threshold
    uint8_t sort

cdef struct Share:
    uint32_t label
    float share

cdef struct Codes:  # a matrix of bins
    const uint8_t* first
    Py_ssize_t row_stride, column_stride
