"""Columns as bytes: at most 255 bins each, and one for missing values."""

from cython.parallel cimport prange
from libc.stdint cimport int64_t, uint8_t

from fastmine._core.common.matrix cimport Matrix, as_matrix, cell
from fastmine._core.common.rounding cimport date_between, threshold_between
from fastmine._core.table.presort cimport (
    KeyLayout, SortKey, SortedColumns, count_present, end_of_run, row_of,
)

import numpy as np

cdef enum:
    BLOCK = 256     # rows
    MAX_CUTS = 254
    MISSING = 255

cdef struct Column:
    KeyLayout layout
    const SortKey* keys
    const Matrix* X
    Py_ssize_t j, n, n_distinct     # of the values that are present
    double low, span                # halved


def cut_columns(SortedColumns columns, const uint8_t[::1] dated, int n_threads):
    """Each column's thresholds, and their number. Those of `dated` columns are round dates.

    Where there are too many values, the cuts go evenly by rows, by distinct values and by distance
    at once, so that rare values and wide gaps keep some.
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
    cdef Py_ssize_t leap = n // 4096 if n_distinct > MAX_CUTS + 1 else 0
    cdef double below, above, progress, due = 1, low = cell(X, row_of(layout, keys[0]), j) / 2
    cdef double span = max(cell(X, row_of(layout, keys[max(n - 1, 0)]), j) / 2 - low, 1e-300)
    cdef Column column = Column(layout, keys, X, j, n, n_distinct, low, span)
    while n and n_cuts < MAX_CUTS:
        # Each value that is read misses the cache, so stretches where no cut is due are leapt over.
        while leap and start + leap < n and _progress(&column, start + leap) < due:
            start += leap
        for _ in range(leap + 1):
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


cdef inline double _progress(const Column* column, Py_ssize_t position) noexcept nogil:
    """In bins."""
    cdef double rank = column.keys[position] >> column.layout.rank_shift
    cdef double way = (_value(column, position) / 2 - column.low) / column.span
    return (MAX_CUTS + 1) * (0.4 * position / column.n + 0.4 * rank / column.n_distinct + 0.2 * way)


cdef inline double _value(const Column* column, Py_ssize_t position) noexcept nogil:
    return cell(column.X, row_of(column.layout, column.keys[position]), column.j)


def find_bins(
    values, const double[::1] keys, const int64_t[::1] starts, const uint8_t[::1] symbolic,
    const double[::1] fills, uint8_t[:, :] out, int n_threads,
):
    """Each cell's bin, after a missing value has taken its column's fill.

    A column's `keys` begin at its start. A number's are its thresholds, and a symbol's are the bins
    of a new level and then of each level.
    """
    cdef Matrix X = as_matrix(values)
    cdef Py_ssize_t start, j
    for start in prange(0, X.n_rows, BLOCK, nogil=True, num_threads=n_threads, schedule="static"):
        for j in range(X.n_columns):
            _find(
                &X, start, j, &keys[starts[j]], starts[j + 1] - starts[j], symbolic[j], fills[j],
                &out[start, j], out.strides[0],
            )


cdef inline void _find(
    const Matrix* X, Py_ssize_t start, Py_ssize_t j, const double* keys, Py_ssize_t n_keys,
    bint symbolic, double fill, uint8_t* out, Py_ssize_t stride,
) noexcept nogil:
    # All rows halve their range in step, so that no search waits for another.
    cdef double values[BLOCK]
    cdef int bins[BLOCK]
    cdef Py_ssize_t i, half, n = min(<Py_ssize_t>BLOCK, X.n_rows - start)
    for i in range(n):
        values[i], bins[i] = cell(X, start + i, j), 0
        values[i] = values[i] if values[i] == values[i] else fill
    for i in range(n if symbolic else 0):
        if -1 <= values[i] < n_keys - 1:
            bins[i] = <int>keys[<Py_ssize_t>values[i] + 1]
    while n_keys and not symbolic:
        half = (n_keys + 1) // 2
        for i in range(n):
            bins[i] += half if keys[bins[i] + half - 1] < values[i] else 0
        n_keys -= half
    for i in range(n):
        out[i * stride] = bins[i] if values[i] == values[i] else MISSING
