"""Passes over every cell of a table or a column: holes, infinities and equal values."""

from cython.parallel cimport prange
from libc.math cimport INFINITY, fabs, isnan
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t

from fastmine._core.bits cimport bits_of, scramble
from fastmine._core.matrix cimport Matrix, as_matrix, cell

import numpy as np

cdef enum:
    BLOCK = 256     # rows that stay in cache while their columns are read one by one


def find_nonfinite(values, int n_threads):
    """For each column, whether it holds a NaN, and whether it holds an infinity."""
    cdef Matrix X = as_matrix(values)
    cdef bint dense = values.flags.c_contiguous
    found = np.zeros((2, X.n_columns), dtype=bool)
    cdef uint8_t[:, ::1] flags = found
    cdef Py_ssize_t start, stop, row, column
    cdef bint holes, infinite
    cdef double value
    for start in prange(0, X.n_rows, BLOCK, nogil=True, num_threads=n_threads, schedule="static"):
        stop = min(start + BLOCK, X.n_rows)
        if dense and _finite(X.data + start * X.row_stride, (stop - start) * X.n_columns, X.single):
            continue
        for column in range(X.n_columns):
            if X.row_stride == (4 if X.single else 8) and _finite(
                X.data + start * X.row_stride + column * X.column_stride, stop - start, X.single
            ):
                continue
            holes = infinite = False
            for row in range(start, stop):
                value = cell(&X, row, column)
                holes = holes | isnan(value)
                infinite = infinite | (fabs(value) == INFINITY)
            # Threads may meet here, but all write the same value.
            if holes and not flags[0, column]:
                flags[0, column] = True
            if infinite:
                flags[1, column] = True
    return found[0], found[1]


cdef inline bint _finite(const char* data, Py_ssize_t n, bint single) noexcept nogil:
    # One more than an exponent of all ones carries into the sign. Unlike isfinite, it vectorises.
    cdef uint32_t singles = 0
    cdef uint64_t doubles = 0
    cdef Py_ssize_t i
    if single:
        for i in range(n):
            singles |= ((<const uint32_t*>data)[i] & 0x7F800000U) + 0x00800000U
    else:
        for i in range(n):
            doubles |= ((<const uint64_t*>data)[i] & (0x7FFULL << 52)) + (1ULL << 52)
    return not (singles >> 31 or doubles >> 63)


def hash_rows(values, int n_threads):
    """64 bits for each row, equal for rows of equal values and holes."""
    cdef Matrix X = as_matrix(values)
    hashes = np.zeros(X.n_rows, dtype=np.uint64)
    cdef uint64_t[::1] out = hashes
    cdef Py_ssize_t start, row, column
    cdef uint64_t state
    cdef double value
    for start in prange(0, X.n_rows, BLOCK, nogil=True, num_threads=n_threads, schedule="static"):
        for column in range(X.n_columns):
            for row in range(start, min(start + BLOCK, X.n_rows)):
                value = cell(&X, row, column)
                state = out[row] ^ (1 if isnan(value) else bits_of(value + 0.0))  # -0 + 0 is 0
                out[row] = (state ^ (state >> 32)) * 0x9E3779B97F4A7C15ULL + 1
    return hashes


def factorize_records(const uint32_t[:, ::1] records):
    """Number the distinct rows in order of appearance. Returns the codes and their first rows."""
    cdef Py_ssize_t n = records.shape[0], width = records.shape[1], n_distinct = 0, row, code, slot
    codes_array, first_array = np.empty(n, dtype=np.int32), np.empty(n, dtype=np.int32)
    cdef int32_t[::1] codes = codes_array, first = first_array
    cdef int32_t[::1] table = np.full(256, -1, dtype=np.int32)
    for row in range(n):
        slot = _find_slot(&records[0, 0], width, row, &first[0], &table[0], table.shape[0])
        if table[slot] < 0:
            table[slot] = n_distinct
            first[n_distinct] = row
            n_distinct += 1
        codes[row] = table[slot]
        if 2 * n_distinct > table.shape[0]:
            table = np.full(8 * table.shape[0], -1, dtype=np.int32)
            for code in range(n_distinct):
                slot = _find_slot(
                    &records[0, 0], width, first[code], &first[0], &table[0], table.shape[0]
                )
                table[slot] = code
    return codes_array, first_array[:n_distinct]


cdef inline Py_ssize_t _find_slot(
    const uint32_t* records, Py_ssize_t width, Py_ssize_t row,
    const int32_t* first, const int32_t* table, Py_ssize_t size,
) noexcept nogil:
    """The slot that holds the code of `row`'s record, or the empty one where it belongs."""
    cdef const uint32_t* record = records + row * width
    cdef uint64_t state = 0
    cdef uint32_t differs
    cdef Py_ssize_t i
    for i in range(width):
        state = state * 0x100000001B3ULL + record[i]
    cdef Py_ssize_t slot = scramble(state) & (size - 1)
    while table[slot] >= 0:
        differs = 0
        for i in range(width):
            differs |= record[i] ^ records[first[table[slot]] * width + i]
        if not differs:
            break
        slot = (slot + 1) & (size - 1)
    return slot


def factorize_objects(list items):
    """Number the distinct items in order of appearance. Returns the codes and those items."""
    codes_array = np.empty(len(items), dtype=np.int32)
    cdef int32_t[::1] codes = codes_array
    cdef dict seen = {}
    cdef Py_ssize_t row
    for row, item in enumerate(items):
        if isinstance(item, float) and isnan(item):
            item = None     # each NaN would be a key of its own
        code = seen.get(item)
        if code is None:
            code = seen[item] = len(seen)
        codes[row] = code
    return codes_array, list(seen)
