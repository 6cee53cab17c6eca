"""Choosing the thresholds between bins, and finding the bin of each value."""

from cython.parallel cimport prange
from libc.stdint cimport int64_t, uint8_t

from fastmine._core.common.matrix cimport Matrix, as_matrix, cell
from fastmine._core.common.rounding cimport date_between, threshold_between
from fastmine._core.hist.bins cimport MISSING_BIN
from fastmine._core.table.presort cimport (
    KeyLayout, SortKey, SortedColumns, count_present, end_of_run, row_of,
)

import numpy as np

MISSING = MISSING_BIN

cdef enum:
    BLOCK = 256     # rows
    MAX_CUTS = MISSING_BIN - 1

cdef struct SortedColumn:
    KeyLayout layout
    const SortKey* keys
    const Matrix* X
    Py_ssize_t j, n, n_distinct     # of the values that are present
    double low, span                # the least value and the range, halved against overflow


def cut_columns(SortedColumns columns, const uint8_t[::1] dated, int n_threads):
    """Return each column's thresholds and their number. Those of `dated` columns are round dates.

    Where a column has more values than bins, the cuts are evenly spaced in a mix of three measures:
    rows, distinct values and distance. Rare values and wide gaps thus keep some cuts.
    """
    cdef const SortKey[:, ::1] keys = columns.keys
    cdef const int64_t[::1] n_distinct = columns.n_distinct
    cdef Matrix X = as_matrix(columns.values)
    cdef double[:, ::1] thresholds = np.empty((X.n_columns, MAX_CUTS))
    cdef int64_t[::1] counts = np.empty(X.n_columns, np.int64)
    cdef Py_ssize_t j
    for j in prange(X.n_columns, nogil=True, num_threads=n_threads, schedule="static"):
        counts[j] = _cut(
            columns.layout, &keys[j, 0], &X, j, n_distinct[j], dated[j], &thresholds[j, 0]
        )
    return thresholds.base, counts.base


cdef Py_ssize_t _cut(
    KeyLayout layout, const SortKey* keys, const Matrix* X, Py_ssize_t j, Py_ssize_t n_distinct,
    bint dated, double* thresholds,
) noexcept nogil:
    cdef Py_ssize_t n = count_present(layout, keys, X.n_rows), start = 0, n_cuts = 0
    cdef Py_ssize_t skip = n // 4096 if n_distinct > MAX_CUTS + 1 else 0
    cdef double below, above, progress, due = 1, low = cell(X, row_of(layout, keys[0]), j) / 2
    cdef double span = max(cell(X, row_of(layout, keys[max(n - 1, 0)]), j) / 2 - low, 1e-300)
    cdef SortedColumn column = SortedColumn(layout, keys, X, j, n, n_distinct, low, span)
    while n and n_cuts < MAX_CUTS:
        # Each value that is read misses the cache, so stretches where no cut is due are skipped.
        while skip and start + skip < n and _progress(&column, start + skip) < due:
            start += skip
        for _ in range(skip + 1):
            start = end_of_run(layout, keys, start, n)
            if start == n:
                return n_cuts
            progress = _progress(&column, start)
            if n_distinct <= MAX_CUTS + 1 or progress >= due:
                below, above = _value(&column, start - 1), _value(&column, start)
                thresholds[n_cuts] = (
                    date_between(below, above) if dated else threshold_between(below, above)
                )
                n_cuts, due = n_cuts + 1, <int>progress + 1
                break
    return n_cuts


cdef inline double _progress(const SortedColumn* column, Py_ssize_t position) noexcept nogil:
    """How far along the column a position lies, in bins."""
    cdef double rank = column.keys[position] >> column.layout.rank_shift
    cdef double distance = (_value(column, position) / 2 - column.low) / column.span
    return (MAX_CUTS + 1) * (
        0.4 * position / column.n + 0.4 * rank / column.n_distinct + 0.2 * distance
    )


cdef inline double _value(const SortedColumn* column, Py_ssize_t position) noexcept nogil:
    return cell(column.X, row_of(column.layout, column.keys[position]), column.j)


def find_bins(
    values, const double[::1] keys, const int64_t[::1] starts, const uint8_t[::1] is_categorical,
    const double[::1] fills, uint8_t[:, :] out, int n_threads,
):
    """Write each value's bin to `out`, after replacing a missing value by its column's fill.

    Column j has the keys from starts[j] to starts[j + 1]. Those of a numeric column are its
    thresholds. Those of a categorical one are the bin for unseen levels, and then each level's bin.
    """
    cdef Matrix X = as_matrix(values)
    cdef Py_ssize_t start, j
    for start in prange(0, X.n_rows, BLOCK, nogil=True, num_threads=n_threads, schedule="static"):
        for j in range(X.n_columns):
            _find(
                &X, start, j, &keys[starts[j]], starts[j + 1] - starts[j], is_categorical[j],
                fills[j], &out[start, j], out.strides[0],
            )


cdef inline void _find(
    const Matrix* X, Py_ssize_t start, Py_ssize_t j, const double* keys, Py_ssize_t n_keys,
    bint is_categorical, double fill, uint8_t* out, Py_ssize_t stride,
) noexcept nogil:
    # The binary searches of all rows advance together, so that none waits for its own last load.
    cdef double values[BLOCK]
    cdef int bins[BLOCK]
    cdef Py_ssize_t i, half, n = min(<Py_ssize_t>BLOCK, X.n_rows - start)
    for i in range(n):
        values[i], bins[i] = cell(X, start + i, j), 0
        values[i] = values[i] if values[i] == values[i] else fill
    for i in range(n if is_categorical else 0):
        if -1 <= values[i] < n_keys - 1:
            bins[i] = <int>keys[<Py_ssize_t>values[i] + 1]
    while n_keys and not is_categorical:
        half = (n_keys + 1) // 2
        for i in range(n):
            bins[i] += half if keys[bins[i] + half - 1] < values[i] else 0
        n_keys -= half
    for i in range(n):
        out[i * stride] = bins[i] if values[i] == values[i] else MISSING_BIN
