# Summing listed rows into a criterion's histogram.
#
# A column of n bins takes n + 1 slots, of which the last is for its missing values. With
# n = MISSING_BIN, every bin is its own slot.

from libc.stdint cimport int32_t, uint8_t

from fastmine._core.common.bits cimport prefetch
from fastmine._core.hist.bins cimport (
    MISSING_BIN, N_BINS, BinnedColumn, BinSet, ColumnBins, add_bin, list_bins
)
from fastmine._core.hist.criteria cimport Criterion, add_row, bin_weight, sums_per_bin
from fastmine._core.hist.rows cimport Row


cdef inline Py_ssize_t slot_of(const BinnedColumn* column, uint8_t bin) noexcept nogil:
    return column.start + min(<int32_t>bin, column.n_bins)


cdef inline void fill_table(
    Criterion c, Row* rows, Py_ssize_t n_rows, const uint8_t* table, const BinnedColumn* columns,
    Py_ssize_t n_columns,
) noexcept nogil:
    """Add the rows to the histograms of all columns of a row-major table."""
    cdef const uint8_t* bins
    cdef Py_ssize_t i, j
    cdef Row row
    for i in range(n_rows):
        row, bins = rows[i], table + rows[i].index * n_columns
        prefetch(table + rows[min(i + 8, n_rows - 1)].index * n_columns)
        for j in range(n_columns):
            add_row(c, slot_of(columns + j, bins[j]), row)


cdef inline void fill_column(
    Criterion c, Row* rows, Py_ssize_t n_rows, ColumnBins bins, BinnedColumn column
) noexcept nogil:
    """Add the rows to the histogram of one column."""
    cdef Py_ssize_t i
    for i in range(n_rows):
        add_row(c, slot_of(&column, bins.first[rows[i].index * bins.stride]), rows[i])


cdef inline Py_ssize_t fill_and_list(
    Criterion c, Row* rows, Py_ssize_t n_rows, ColumnBins bins, uint8_t* filled
) noexcept nogil:
    """Fill an empty histogram of N_BINS slots, and then do as `list_filled` does."""
    cdef BinSet seen = BinSet([0, 0, 0, 0])
    cdef Py_ssize_t i
    cdef uint8_t bin
    if n_rows >= 128 * sums_per_bin(c):
        fill_column(c, rows, n_rows, bins, BinnedColumn(MISSING_BIN, 0, False, False))
        return list_filled(c, N_BINS, filled)
    # For few rows, noting their bins is quicker than searching the whole histogram.
    for i in range(n_rows):
        bin = bins.first[rows[i].index * bins.stride]
        add_row(c, bin, rows[i])
        add_bin(&seen, bin)
    return list_bins(&seen, filled)


cdef inline Py_ssize_t list_filled(Criterion c, Py_ssize_t n_bins, uint8_t* filled) noexcept nogil:
    """List the bins that have any weight in ascending order, and return their number."""
    cdef Py_ssize_t bin, n = 0
    for bin in range(n_bins):
        filled[n] = bin
        n += bin_weight(c, bin) > 0
    return n


cdef inline void clear_bins(Criterion c, const uint8_t* filled, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, k, width = sums_per_bin(c)
    for i in range(n):
        for k in range(width):
            c.histogram[filled[i] * width + k] = 0
