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
    SIGNAL_CELLS = 1 << 22      # cells that a thread sorts between two looks for Ctrl-C


def fits_in_words(n_rows, n_classes):
    return 2 * n_rows.bit_length() + (n_classes - 1).bit_length() <= 64


cdef class SortedColumns:
    """Some rows of a matrix, in the order of each column."""

    @staticmethod
    def sort(values, const int32_t[::1] labels, n_classes, int n_threads):
        """Sort all rows.

        A word starts with as much of its value as fits in the rank's place, so NumPy's vectorised
        sort of plain integers does nearly all the work. Ranking then settles what was cut off.
        """
        cdef SortedColumns self = SortedColumns.__new__(SortedColumns)
        cdef Matrix X = as_matrix(values)
        cdef Layout layout
        layout.class_shift = len(values).bit_length()
        layout.rank_shift = layout.class_shift + (n_classes - 1).bit_length()
        layout.row_mask = (<Word>1 << layout.class_shift) - 1
        layout.low_mask = (<Word>1 << layout.rank_shift) - 1
        self.values, self.layout, self.n_classes = values, layout, n_classes
        self.words = np.empty((X.n_columns, X.n_rows), dtype=np.uint64)
        self.n_distinct = np.empty(X.n_columns, dtype=np.int64)

        cdef Word[:, ::1] words = self.words
        cdef int64_t[::1] n_distinct = self.n_distinct
        cdef uint8_t[::1] cut_short = np.zeros(X.n_columns, dtype=bool)
        cdef Py_ssize_t start, row, column
        cdef Word key, lost
        for start in prange(
            0, X.n_rows, BLOCK, nogil=True, num_threads=n_threads, schedule="static"
        ):
            for column in range(X.n_columns):
                lost = 0
                for row in range(start, min(start + BLOCK, X.n_rows)):
                    key = _key(cell(&X, row, column))
                    lost = lost | (key if key != ~<Word>0 else 0)
                    words[column, row] = (
                        key & ~layout.low_mask | <Word>labels[row] << layout.class_shift | row
                    )
                if lost & layout.low_mask and not cut_short[column]:
                    cut_short[column] = True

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
                _sort_lines(&words[start, 0], stop - start, X.n_rows)
                for column in range(start, stop):
                    n_distinct[column] = _rank(
                        layout, &words[column, 0],
                        count_present(layout, &words[column, 0], X.n_rows), &X, column,
                        64 - layout.rank_shift if cut_short[column] else 64, 0,
                    )
            first += batch
            allow_interrupt()
        return self

    def subset(self, const uint8_t[::1] keep, int n_threads, buffer=None):
        """The rows where `keep` is true, in `buffer` if one of sufficient size is given."""
        cdef const Word[:, ::1] words = self.words
        cdef Py_ssize_t n_columns = words.shape[0], n_kept = 0, column, i
        cdef Layout layout = self.layout
        with nogil:
            for i in range(words.shape[1]):
                n_kept += keep[row_of(layout, words[0, i])]
        if buffer is None:
            buffer = np.empty(n_columns * n_kept, dtype=np.uint64)

        cdef SortedColumns part = SortedColumns.__new__(SortedColumns)
        part.values, part.layout = self.values, layout
        part.n_classes, part.n_distinct = self.n_classes, self.n_distinct
        part.words = buffer[:n_columns * n_kept].reshape(n_columns, n_kept)
        cdef Word[:, ::1] kept = part.words
        for column in prange(n_columns, nogil=True, num_threads=n_threads, schedule="static"):
            _filter(layout, &words[column, 0], &keep[0], &kept[column, 0], n_kept)
        return part

    def medians(self):
        """Each column's lower median, or NaN where it has a hole."""
        cdef const Word[:, ::1] words = self.words
        cdef Matrix X = as_matrix(self.values)
        cdef Py_ssize_t n = words.shape[1], column
        medians = np.empty(X.n_columns)
        cdef double[::1] out = medians
        for column in range(X.n_columns):
            out[column] = NAN
            if count_present(self.layout, &words[column, 0], n) == n:
                out[column] = cell(&X, row_of(self.layout, words[column, (n - 1) // 2]), column)
        return medians


cdef void _filter(
    Layout layout, const Word* words, const uint8_t* keep, Word* out, Py_ssize_t n_kept
) noexcept nogil:
    cdef Py_ssize_t i = 0, n = 0
    cdef Word word
    while n < n_kept:
        word = words[i]
        out[n] = word
        n += keep[row_of(layout, word)]
        i += 1


cdef inline Word _key(double value) noexcept nogil:
    """An integer that sorts as `value` does, NaN last. Trailing zeros stay zeros."""
    cdef Word sign = <Word>1 << 63, bits = bits_of(value)
    cdef Word negative = <int64_t>bits >> 63
    return ~<Word>0 if isnan(value) else sign + ((bits & ~sign ^ negative) - negative)


cdef Py_ssize_t sort_by(
    Layout layout, Word* words, Py_ssize_t n, const Matrix* X, Py_ssize_t column
) noexcept nogil:
    """Sort and rank `words` by their rows' values in a column without holes."""
    _load_keys(layout, words, n, X, column, 0)
    sort_words(words, n)
    return _rank(layout, words, n, X, column, 64 - layout.rank_shift, 0)


cdef Py_ssize_t _rank(
    Layout layout, Word* words, Py_ssize_t n, const Matrix* X, Py_ssize_t column,
    int sorted_bits, Py_ssize_t rank,
) noexcept nogil:
    """Give ranks from `rank` up to words in order of their keys' first bits. Returns the next."""
    cdef Py_ssize_t start = 0, stop, i
    while start < n:
        stop = end_of_run(layout, words, start, n)
        if (
            stop - start > 1
            and sorted_bits < 64
            and _load_keys(layout, words + start, stop - start, X, column, sorted_bits)
        ):
            sort_words(words + start, stop - start)
            rank = _rank(
                layout, words + start, stop - start, X, column,
                sorted_bits + 64 - layout.rank_shift, rank,
            )
        else:
            for i in range(start, stop):
                words[i] = words[i] & layout.low_mask | <Word>rank << layout.rank_shift
            rank += 1
        start = stop
    return rank


cdef bint _load_keys(
    Layout layout, Word* words, Py_ssize_t n, const Matrix* X, Py_ssize_t column, int skipped_bits
) noexcept nogil:
    """Put the next bits of each row's key in the rank's place. Returns whether any keys differ."""
    cdef Word first = _key(cell(X, row_of(layout, words[0]), column)), differs = 0, key
    cdef Py_ssize_t i
    for i in range(n):
        key = _key(cell(X, row_of(layout, words[i]), column))
        differs |= key ^ first
        words[i] = key << skipped_bits & ~layout.low_mask | words[i] & layout.low_mask
    return differs != 0


cdef void sort_words(Word* words, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef Word word
    if n > 48:      # below that, insertion takes less time than the call into NumPy
        _sort_lines(words, 1, n)
        return
    for i in range(1, n):
        word, j = words[i], i
        while j > 0 and words[j - 1] > word:
            words[j] = words[j - 1]
            j -= 1
        words[j] = word


cdef void _sort_lines(Word* words, Py_ssize_t n_lines, Py_ssize_t n) noexcept with gil:
    # NumPy lets go of the GIL while it sorts.
    memory = PyMemoryView_FromMemory(<char*>words, n_lines * n * sizeof(Word), PyBUF_WRITE)
    np.ndarray((n_lines, n), np.uint64, memory).sort()
