from libc.stdint cimport uint64_t

from fastmine._core.common.matrix cimport Matrix

# One cell of a sorted column, packed as [rank of its value | class | row] from the highest bit
# down. A missing value has the rank of all ones. The search for a cut reads only these keys.
ctypedef uint64_t SortKey

cdef struct KeyLayout:
    int class_shift, rank_shift
    SortKey row_mask
    SortKey low_mask  # class and row


cdef inline Py_ssize_t row_of(KeyLayout layout, SortKey key) noexcept nogil:
    return key & layout.row_mask


cdef inline Py_ssize_t class_of(KeyLayout layout, SortKey key) noexcept nogil:
    return (key & layout.low_mask) >> layout.class_shift


cdef inline bint same_value(KeyLayout layout, SortKey a, SortKey b) noexcept nogil:
    return (a ^ b) <= layout.low_mask


cdef inline Py_ssize_t count_below(const SortKey* keys, Py_ssize_t n, SortKey bound) noexcept nogil:
    """How many of n > 0 sorted keys are less than `bound`."""
    cdef Py_ssize_t base = 0, half
    while n > 1:
        half = n >> 1
        base = base + half if keys[base + half - 1] < bound else base
        n -= half
    return base + (keys[base] < bound)


cdef inline Py_ssize_t count_present(
    KeyLayout layout, const SortKey* keys, Py_ssize_t n
) noexcept nogil:
    return n if keys[n - 1] < ~layout.low_mask else count_below(keys, n, ~layout.low_mask)


cdef inline Py_ssize_t end_of_run(
    KeyLayout layout, const SortKey* keys, Py_ssize_t start, Py_ssize_t n
) noexcept nogil:
    """The end of the run of keys that have the same value as `keys[start]`."""
    cdef Py_ssize_t stop = start + 1
    cdef SortKey last = keys[start] | layout.low_mask     # no key has this class and row
    if start + 16 < n and keys[start + 16] < last:
        return start + count_below(keys + start, n - start, last)
    while stop < n and keys[stop] < last:
        stop += 1
    return stop


cdef class SortedColumns:
    cdef readonly object values  # the matrix that the rows refer to
    cdef readonly object keys    # [column, position]
    cdef readonly object n_distinct
    cdef readonly Py_ssize_t n_classes
    cdef KeyLayout layout


cdef void sort_keys(SortKey* keys, Py_ssize_t n) noexcept nogil
cdef Py_ssize_t sort_by(
    KeyLayout layout, SortKey* keys, Py_ssize_t n, const Matrix* X, Py_ssize_t column
) noexcept nogil
