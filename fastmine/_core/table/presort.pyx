"""Columns sorted once, for every node, fold and member that will need them in order."""

from cpython.buffer cimport PyBUF_WRITE
from cpython.memoryview cimport PyMemoryView_FromMemory
from cython.parallel cimport prange
from libc.math cimport NAN, isnan
from libc.stdint cimport int32_t, int64_t, uint8_t

from fastmine._core.common.bits cimport bits_of
from fastmine._core.common.matrix cimport as_matrix, cell

import numpy as np

from fastmine._core.threads import allow_interrupt

cdef enum:
    BLOCK = 256                 # rows that stay in cache while their columns are read one by one
    SIGNAL_CELLS = 1 << 22      # cells that a thread sorts between two checks for Ctrl-C


def fits_in_keys(n_rows, n_classes):
    return 2 * n_rows.bit_length() + (n_classes - 1).bit_length() <= 64


cdef class SortedColumns:
    """Some rows of a matrix, in the order of each column."""

    @staticmethod
    def sort(values, const int32_t[::1] labels, n_classes, int n_threads):
        """Sort all rows by each column.

        A key starts with as many leading bits of its value as fit in the rank's place, so NumPy's
        vectorised sort of integers does nearly all the work. `_rank` then sorts the ties by the
        bits that were cut off.
        """
        cdef SortedColumns self = SortedColumns.__new__(SortedColumns)
        cdef Matrix X = as_matrix(values)
        cdef KeyLayout layout
        layout.class_shift = len(values).bit_length()
        layout.rank_shift = layout.class_shift + (n_classes - 1).bit_length()
        layout.row_mask = (<SortKey>1 << layout.class_shift) - 1
        layout.low_mask = (<SortKey>1 << layout.rank_shift) - 1
        self.values, self.layout, self.n_classes = values, layout, n_classes
        self.keys = np.empty((X.n_columns, X.n_rows), dtype=np.uint64)
        self.n_distinct = np.empty(X.n_columns, dtype=np.int64)

        cdef SortKey[:, ::1] keys = self.keys
        cdef int64_t[::1] n_distinct = self.n_distinct
        cdef uint8_t[::1] truncated = np.zeros(X.n_columns, dtype=bool)
        cdef Py_ssize_t start, row, column
        cdef SortKey bits, lost
        for start in prange(
            0, X.n_rows, BLOCK, nogil=True, num_threads=n_threads, schedule="static"
        ):
            for column in range(X.n_columns):
                lost = 0
                for row in range(start, min(start + BLOCK, X.n_rows)):
                    bits = _ordered_bits(cell(&X, row, column))
                    lost = lost | (bits if bits != ~<SortKey>0 else 0)
                    keys[column, row] = (
                        bits & ~layout.low_mask | <SortKey>labels[row] << layout.class_shift | row
                    )
                if lost & layout.low_mask and not truncated[column]:
                    truncated[column] = True

        # A thread takes the GIL once for many short columns.
        cdef Py_ssize_t group = max(1, min(65536 // X.n_rows, X.n_columns // n_threads))
        cdef Py_ssize_t batch = n_threads * group * max(1, SIGNAL_CELLS // (group * X.n_rows))
        cdef Py_ssize_t first = 0, last, stop
        while first < X.n_columns:
            last = min(first + batch, X.n_columns)
            for start in prange(
                first, last, group, nogil=True, num_threads=n_threads, schedule="dynamic"
            ):
                stop = min(start + group, X.n_columns)
                _sort_columns(&keys[start, 0], stop - start, X.n_rows)
                for column in range(start, stop):
                    n_distinct[column] = _rank(
                        layout, &keys[column, 0],
                        count_present(layout, &keys[column, 0], X.n_rows), &X, column,
                        64 - layout.rank_shift if truncated[column] else 64, 0,
                    )
            first += batch
            allow_interrupt()
        return self

    def subset(self, const uint8_t[::1] keep, int n_threads, buffer=None):
        """The rows where `keep` is true, in `buffer` if one of sufficient size is given."""
        cdef const SortKey[:, ::1] keys = self.keys
        cdef Py_ssize_t n_columns = keys.shape[0], n_kept = 0, column, i
        cdef KeyLayout layout = self.layout
        with nogil:
            for i in range(keys.shape[1]):
                n_kept += keep[row_of(layout, keys[0, i])]
        if buffer is None:
            buffer = np.empty(n_columns * n_kept, dtype=np.uint64)

        cdef SortedColumns part = SortedColumns.__new__(SortedColumns)
        part.values, part.layout = self.values, layout
        part.n_classes, part.n_distinct = self.n_classes, self.n_distinct
        part.keys = buffer[:n_columns * n_kept].reshape(n_columns, n_kept)
        cdef SortKey[:, ::1] kept = part.keys
        for column in prange(n_columns, nogil=True, num_threads=n_threads, schedule="static"):
            _filter(layout, &keys[column, 0], &keep[0], &kept[column, 0], n_kept)
        return part

    def medians(self):
        """Each column's lower median, or NaN if it has a missing value."""
        cdef const SortKey[:, ::1] keys = self.keys
        cdef Matrix X = as_matrix(self.values)
        cdef Py_ssize_t n = keys.shape[1], column
        medians = np.empty(X.n_columns)
        cdef double[::1] out = medians
        for column in range(X.n_columns):
            out[column] = NAN
            if count_present(self.layout, &keys[column, 0], n) == n:
                out[column] = cell(&X, row_of(self.layout, keys[column, (n - 1) // 2]), column)
        return medians


cdef void _filter(
    KeyLayout layout, const SortKey* keys, const uint8_t* keep, SortKey* out, Py_ssize_t n_kept
) noexcept nogil:
    cdef Py_ssize_t i = 0, n = 0
    cdef SortKey key
    while n < n_kept:
        key = keys[i]
        out[n] = key
        n += keep[row_of(layout, key)]
        i += 1


cdef inline SortKey _ordered_bits(double value) noexcept nogil:
    """An integer that sorts as `value` does, NaN last. Trailing zeros stay zeros."""
    cdef SortKey sign = <SortKey>1 << 63, bits = bits_of(value)
    cdef SortKey negative = <int64_t>bits >> 63
    return ~<SortKey>0 if isnan(value) else sign + ((bits & ~sign ^ negative) - negative)


cdef Py_ssize_t sort_by(
    KeyLayout layout, SortKey* keys, Py_ssize_t n, const Matrix* X, Py_ssize_t column
) noexcept nogil:
    """Sort and rank `keys` by their rows' values in a column that has no missing values."""
    _load_value_bits(layout, keys, n, X, column, 0)
    sort_keys(keys, n)
    return _rank(layout, keys, n, X, column, 64 - layout.rank_shift, 0)


cdef Py_ssize_t _rank(
    KeyLayout layout, SortKey* keys, Py_ssize_t n, const Matrix* X, Py_ssize_t column,
    int sorted_bits, Py_ssize_t rank,
) noexcept nogil:
    """Rank keys that are sorted by their values' first bits, from `rank` up. Returns the next."""
    cdef Py_ssize_t start = 0, stop, i
    while start < n:
        while start + 1 < n and not same_value(layout, keys[start], keys[start + 1]):
            keys[start] = keys[start] & layout.low_mask | <SortKey>rank << layout.rank_shift
            start, rank = start + 1, rank + 1
        stop = end_of_run(layout, keys, start, n)
        if (
            stop - start > 1
            and sorted_bits < 64
            and _load_value_bits(layout, keys + start, stop - start, X, column, sorted_bits)
        ):
            sort_keys(keys + start, stop - start)
            rank = _rank(
                layout, keys + start, stop - start, X, column,
                sorted_bits + 64 - layout.rank_shift, rank,
            )
        else:
            for i in range(start, stop):
                keys[i] = keys[i] & layout.low_mask | <SortKey>rank << layout.rank_shift
            rank += 1
        start = stop
    return rank


cdef bint _load_value_bits(
    KeyLayout layout, SortKey* keys, Py_ssize_t n, const Matrix* X, Py_ssize_t column,
    int skipped_bits,
) noexcept nogil:
    """Put the next bits of each row's value in the rank's place. Returns whether values differ."""
    cdef SortKey first = _ordered_bits(cell(X, row_of(layout, keys[0]), column)), differs = 0, bits
    cdef Py_ssize_t i
    for i in range(n):
        bits = _ordered_bits(cell(X, row_of(layout, keys[i]), column))
        differs |= bits ^ first
        keys[i] = bits << skipped_bits & ~layout.low_mask | keys[i] & layout.low_mask
    return differs != 0


cdef void sort_keys(SortKey* keys, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef SortKey key
    if n > 48:      # below that, insertion takes less time than the call into NumPy
        _sort_columns(keys, 1, n)
        return
    for i in range(1, n):
        key, j = keys[i], i
        while j > 0 and keys[j - 1] > key:
            keys[j] = keys[j - 1]
            j -= 1
        keys[j] = key


cdef void _sort_columns(SortKey* keys, Py_ssize_t n_columns, Py_ssize_t n) noexcept with gil:
    # NumPy lets go of the GIL while it sorts.
    memory = PyMemoryView_FromMemory(<char*>keys, n_columns * n * sizeof(SortKey), PyBUF_WRITE)
    np.ndarray((n_columns, n), np.uint64, memory).sort()
