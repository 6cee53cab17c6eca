"""Passes over every cell of a table or a column: missing values, ranges and equal values."""

from cython cimport floating
from cython.parallel cimport prange
from libc.math cimport INFINITY, NAN, fabs, isnan
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t

from fastmine._core.common.bits cimport bits_of, scramble
from fastmine._core.common.matrix cimport Matrix, as_matrix, cell

import numpy as np

cdef enum:
    BLOCK = 256     # rows that stay in cache while their columns are read one by one
    LANES = 32      # independent running extremes of one column


def find_nonfinite(values, int n_threads):
    """For each column, whether it holds a NaN, and whether it holds an infinity."""
    cdef Matrix X = as_matrix(values)
    cdef bint dense = values.flags.c_contiguous
    found = np.zeros((2, X.n_columns), dtype=bool)
    cdef uint8_t[:, ::1] flags = found
    cdef Py_ssize_t start, stop, row, column
    cdef bint missing, infinite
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
            missing = infinite = False
            for row in range(start, stop):
                value = cell(&X, row, column)
                missing = missing | isnan(value)
                infinite = infinite | (fabs(value) == INFINITY)
            # Threads may meet here, but all write the same value.
            if missing and not flags[0, column]:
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


def profile_columns(values, int n_threads):
    """For each column its least and greatest value, NaN if it has none, and its share of NaN."""
    cdef Matrix X = as_matrix(values)
    cdef Py_ssize_t n = X.n_columns, part, column
    # The padding keeps each thread's running figures off the others' cache lines.
    cdef double[:, :, ::1] parts = np.empty((n_threads, 3, n + 16))
    for part in prange(n_threads, nogil=True, num_threads=n_threads, schedule="static"):
        _profile_rows(
            &X, X.n_rows * part // n_threads, X.n_rows * (part + 1) // n_threads,
            Profile(&parts[part, 0, 0], &parts[part, 1, 0], &parts[part, 2, 0]),
        )
    found = np.empty((3, n))
    cdef double[:, ::1] out = found
    cdef double low, high, missing
    for column in range(n):
        low, high, missing = INFINITY, -INFINITY, 0
        for part in range(n_threads):
            low = min(low, parts[part, 0, column])
            high = max(high, parts[part, 1, column])
            missing += parts[part, 2, column]
        out[0, column] = low + 0.0 if low <= high else NAN  # -0 + 0 is 0, whichever came first
        out[1, column] = high + 0.0 if low <= high else NAN
        out[2, column] = missing / max(X.n_rows, 1)
    return found[0], found[1], found[2]


cdef struct Profile:
    double* low
    double* high
    double* missing


cdef void _profile_rows(
    const Matrix* X, Py_ssize_t start, Py_ssize_t stop, Profile stats
) noexcept nogil:
    cdef Py_ssize_t size = 4 if X.single else 8, row, column, lane, n_swept = 0
    cdef const char* first = X.data + start * X.row_stride
    cdef double low[LANES]
    cdef double high[LANES]
    cdef double missing[LANES]
    cdef double value
    cdef Profile lanes = Profile(&low[0], &high[0], &missing[0])
    _reset(stats, X.n_columns)
    if X.column_stride == size and X.n_columns > 1:
        n_swept = _sweep(first, X.single, stop - start, X.n_columns, X.row_stride, stats)
    elif X.row_stride == size and stop - start >= 4 * LANES:
        # A column is folded into a table of LANES columns.
        for column in range(X.n_columns):
            _reset(lanes, LANES)
            n_swept = LANES * _sweep(
                first + column * X.column_stride, X.single,
                (stop - start) // LANES, LANES, LANES * size, lanes,
            )
            for lane in range(LANES):
                stats.low[column] = min(stats.low[column], low[lane])
                stats.high[column] = max(stats.high[column], high[lane])
                stats.missing[column] += missing[lane]
    for row in range(start + n_swept, stop):
        for column in range(X.n_columns):
            value = cell(X, row, column)
            _note(value, stats.low + column, stats.high + column, stats.missing + column)


cdef inline void _reset(Profile stats, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        stats.low[i], stats.high[i], stats.missing[i] = INFINITY, -INFINITY, 0


cdef inline void _note(double value, double* low, double* high, double* missing) noexcept nogil:
    low[0] = value if value < low[0] else low[0]
    high[0] = value if value > high[0] else high[0]
    missing[0] += 1.0 if value != value else 0.0


cdef inline Py_ssize_t _sweep(
    const char* data, bint single, Py_ssize_t n_rows, Py_ssize_t width, Py_ssize_t stride,
    Profile stats,
) noexcept nogil:
    """Takes contiguous rows by fours, and returns how many it took."""
    cdef Py_ssize_t four
    for four in range(n_rows // 4):
        if single:
            _four_rows(<const float*>(data + 4 * four * stride), width, stride // 4, stats)
        else:
            _four_rows(<const double*>(data + 4 * four * stride), width, stride // 8, stats)
    return n_rows // 4 * 4


cdef inline void _four_rows(
    const floating* data, Py_ssize_t width, Py_ssize_t step, Profile stats
) noexcept nogil:
    cdef Py_ssize_t lane
    cdef double low, high, missing
    for lane in range(width):
        low, high, missing = stats.low[lane], stats.high[lane], stats.missing[lane]
        _note(data[lane], &low, &high, &missing)
        _note(data[lane + step], &low, &high, &missing)
        _note(data[lane + 2 * step], &low, &high, &missing)
        _note(data[lane + 3 * step], &low, &high, &missing)
        stats.low[lane], stats.high[lane], stats.missing[lane] = low, high, missing


def hash_rows(values, int n_threads):
    """A 64-bit hash of each row. Rows with equal values and missing values have equal hashes."""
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
