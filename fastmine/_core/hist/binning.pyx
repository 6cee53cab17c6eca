"""Choosing the thresholds between bins, and finding the bin of each value."""

from cython.parallel cimport prange
from libc.stdint cimport int64_t, uint8_t

from fastmine._core.common.matrix cimport Matrix, as_matrix, cell
from fastmine._core.common.rounding cimport date_between, threshold_between
from fastmine._core.hist.bins cimport MISSING_BIN
from fastmine._core.hist.search cimport BIN_BLOCK, BinKeys, bin_rows
from fastmine._core.table.presort cimport (
    KeyLayout, SortKey, SortedColumns, count_present, end_of_run, row_of,
)

import numpy as np

MISSING = MISSING_BIN

cdef enum:
    MAX_CUTS = MISSING_BIN - 1

cdef struct SortedColumn:
    KeyLayout layout
    const SortKey* keys
    const Matrix* X
    Py_ssize_t n_bins
    Py_ssize_t j, n, n_distinct     # of the values that are present
    double low, span                # the least value and the range, halved against overflow


def cut_columns(
    SortedColumns columns, const uint8_t[::1] dated, int n_threads, Py_ssize_t max_cuts=MAX_CUTS
):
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
            columns.layout, &keys[j, 0], &X, j, n_distinct[j], dated[j], max_cuts,
            &thresholds[j, 0],
        )
    return thresholds.base, counts.base


cdef Py_ssize_t _cut(
    KeyLayout layout, const SortKey* keys, const Matrix* X, Py_ssize_t j, Py_ssize_t n_distinct,
    bint dated, Py_ssize_t max_cuts, double* thresholds,
) noexcept nogil:
    cdef Py_ssize_t n = count_present(layout, keys, X.n_rows), start = 0, n_cuts = 0
    cdef Py_ssize_t skip = n // 4096 if n_distinct > max_cuts + 1 else 0
    cdef double below, above, progress, due = 1, low = cell(X, row_of(layout, keys[0]), j) / 2
    cdef double span = max(cell(X, row_of(layout, keys[max(n - 1, 0)]), j) / 2 - low, 1e-300)
    cdef SortedColumn column = SortedColumn(
        layout, keys, X, max_cuts + 1, j, n, n_distinct, low, span
    )
    while n and n_cuts < max_cuts:
        # Each value that is read misses the cache, so stretches where no cut is due are skipped.
        while skip and start + skip < n and _progress(&column, start + skip) < due:
            start += skip
        for _ in range(skip + 1):
            start = end_of_run(layout, keys, start, n)
            if start == n:
                return n_cuts
            progress = _progress(&column, start)
            if n_distinct <= max_cuts + 1 or progress >= due:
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
    return column.n_bins * (
        0.4 * position / column.n + 0.4 * rank / column.n_distinct + 0.2 * distance
    )


cdef inline double _value(const SortedColumn* column, Py_ssize_t position) noexcept nogil:
    return cell(column.X, row_of(column.layout, column.keys[position]), column.j)


def find_bins(
    values, const double[::1] keys, const int64_t[::1] starts, const uint8_t[::1] is_categorical,
    const double[::1] fills, uint8_t[:, :] out, int n_threads, uint8_t[:, :] copy=None,
):
    """Write each value's bin to `out`, and to any `copy`. search.pxd describes the keys."""
    cdef Matrix X = as_matrix(values)
    cdef BinKeys own = BinKeys(&keys[0], &starts[0], &is_categorical[0], &fills[0])
    cdef Py_ssize_t start, i, j, n, n_rows = X.n_rows
    cdef bint copies = copy is not None
    for start in prange(0, n_rows, BIN_BLOCK, nogil=True, num_threads=n_threads, schedule="static"):
        n = min(n_rows - start, <Py_ssize_t>BIN_BLOCK)
        for j in range(X.n_columns):
            bin_rows(&own, &X, start, n, j, j, &out[start, j], out.strides[0])
            for i in range(start, start + n * copies):
                copy[i, j] = out[i, j]
