from libc.stdint cimport uint64_t

from fastmine._core.common.matrix cimport Matrix

# One cell of a sorted column: [rank of its value | class | row], from the highest bit down.
# A missing value has the rank of all ones. So a scan reads nothing but the words, in order.
ctypedef uint64_t Word

cdef struct Layout:
    int class_shift, rank_shift
    Word row_mask
    Word low_mask       # class and row


cdef inline Py_ssize_t row_of(Layout layout, Word word) noexcept nogil:
    return word & layout.row_mask


cdef inline Py_ssize_t class_of(Layout layout, Word word) noexcept nogil:
    return (word & layout.low_mask) >> layout.class_shift


cdef inline bint same_value(Layout layout, Word a, Word b) noexcept nogil:
    return (a ^ b) <= layout.low_mask


cdef inline Py_ssize_t count_below(const Word* words, Py_ssize_t n, Word bound) noexcept nogil:
    """How many of n > 0 sorted words are less than `bound`."""
    cdef Py_ssize_t base = 0, half
    while n > 1:
        half = n >> 1
        base = base + half if words[base + half - 1] < bound else base
        n -= half
    return base + (words[base] < bound)


cdef inline Py_ssize_t count_present(Layout layout, const Word* words, Py_ssize_t n) noexcept nogil:
    return n if words[n - 1] < ~layout.low_mask else count_below(words, n, ~layout.low_mask)


cdef inline Py_ssize_t end_of_run(
    Layout layout, const Word* words, Py_ssize_t start, Py_ssize_t n
) noexcept nogil:
    """Where the value of `words[start]` ends."""
    cdef Py_ssize_t stop = start + 1
    cdef Word last = words[start] | layout.low_mask     # no word has this class and row
    if start + 16 < n and words[start + 16] < last:
        return start + count_below(words + start, n - start, last)
    while stop < n and words[stop] < last:
        stop += 1
    return stop


cdef class SortedColumns:
    cdef readonly object values     # the matrix that the rows refer to
    cdef readonly object words      # one line for each column
    cdef readonly object n_distinct
    cdef readonly Py_ssize_t n_classes
    cdef Layout layout


cdef void sort_words(Word* words, Py_ssize_t n) noexcept nogil
cdef Py_ssize_t sort_by(
    Layout layout, Word* words, Py_ssize_t n, const Matrix* X, Py_ssize_t column
) noexcept nogil
