# Histograms of gradients and hessians, for boosting.
#
# Both are rounded to integers and share one 64-bit cell, so a row costs one addition in each
# column, and sums are exact in any order: see Shi and others (2022), "Quantized training of
# gradient boosting decision trees". Finished histograms are cumulative. That lets a child's be
# subtracted from its parent's, and all cuts be scored, in vector lanes.

from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t

from fastmine._core.common.bits cimport prefetch
from fastmine._core.common.simd cimport bits_of
from fastmine._core.hist.bins cimport MISSING_BIN, N_BINS
from fastmine._core.hist.rows cimport GradientRow

ctypedef uint64_t Cell      # the gradient in the upper half, and the hessian in the lower

cdef enum:
    STRIDE = N_BINS + 8     # cells from one column's to the next, which staggers them in the cache
    GROUP = 8               # the most columns that one pass over the rows fills

cdef struct CutRule:        # what decides among the cuts of one node
    Cell total
    float l2, min_hessian
    float sign              # 1 if values must rise to the right, -1 if they must fall, or 0


cdef inline Cell cell_of(GradientRow row) noexcept nogil:
    return (<Cell>row.gradient << 32) + row.hessian


cdef inline int32_t gradient_of(Cell cell) noexcept nogil:
    return <int32_t>(cell >> 32)


cdef inline int32_t hessian_of(Cell cell) noexcept nogil:
    return <int32_t>cell


cdef inline void fill_columns(
    Cell* cells, const GradientRow* rows, Py_ssize_t n_rows, const uint8_t* table,
    Py_ssize_t row_stride, const int32_t* columns, Py_ssize_t n_columns,
) noexcept nogil:
    """Add the rows to STRIDE cells for each listed column of a row-major table."""
    cdef Py_ssize_t width, n_groups = (n_columns + GROUP - 1) // GROUP
    while n_groups:
        width = n_columns // n_groups
        # Each width is compiled by itself, so that the columns' offsets stay in registers.
        if width == 8:
            _fill_group(cells, rows, n_rows, table, row_stride, columns, 8)
        elif width == 7:
            _fill_group(cells, rows, n_rows, table, row_stride, columns, 7)
        elif width == 6:
            _fill_group(cells, rows, n_rows, table, row_stride, columns, 6)
        elif width == 5:
            _fill_group(cells, rows, n_rows, table, row_stride, columns, 5)
        elif width == 4:
            _fill_group(cells, rows, n_rows, table, row_stride, columns, 4)
        else:
            _fill_group(cells, rows, n_rows, table, row_stride, columns, width & 3)
        cells, columns = cells + width * STRIDE, columns + width
        n_columns, n_groups = n_columns - width, n_groups - 1


cdef inline void _fill_group(
    Cell* cells, const GradientRow* rows, Py_ssize_t n_rows, const uint8_t* table,
    Py_ssize_t row_stride, const int32_t* columns, Py_ssize_t width,
) noexcept nogil:
    """Reads the indices of 16 rows beyond the last, to fetch their bins ahead."""
    cdef Py_ssize_t offsets[GROUP]
    cdef const uint8_t* bins
    cdef Py_ssize_t i, j
    cdef Cell cell
    table += columns[width - 1]
    for j in range(width):
        offsets[j] = columns[j] - columns[width - 1]
    for i in range(n_rows):
        prefetch(table + rows[i + 16].index * row_stride)
        bins, cell = table + rows[i].index * row_stride, cell_of(rows[i])
        for j in range(width):
            cells[j * STRIDE + bins[offsets[j]]] += cell


cdef inline Py_ssize_t cumulative_size(Py_ssize_t n_bins) noexcept nogil:
    """A 0, and then the sum up to each bin, repeated to fill whole vectors."""
    return 1 + (n_bins + 7) // 8 * 8


cdef inline Cell accumulate(Cell* cells, Py_ssize_t n_bins, Cell* sums) noexcept nogil:
    """Move one column's cells into cumulative `sums`, and return their total with the missing."""
    cdef Cell total = 0, missing = cells[MISSING_BIN]
    cdef Py_ssize_t i, lane
    cells[MISSING_BIN], sums[0] = 0, 0
    for i in range((n_bins + 7) // 8):
        for lane in range(8):
            total += cells[8 * i + lane]
            sums[8 * i + lane + 1] = total
        for lane in range(8):
            cells[8 * i + lane] = 0
    return total + missing


cdef inline float side_score(Cell side, float l2) noexcept nogil:
    return <float>gradient_of(side) * gradient_of(side) / (hessian_of(side) + l2)


cdef inline int32_t cut_key(CutRule rule, Cell left, Py_ssize_t bin) noexcept nogil:
    """The cut's score, with its bin in the last byte. The first of the best cuts has the top key.

    The score is G^2 / (H + l2), summed over both sides, as in Chen and Guestrin (2016), "XGBoost: a
    scalable tree boosting system". It is 0 for a cut that is not allowed. Floats that are not
    negative are in the order of their bits.
    """
    cdef float g_left = gradient_of(left), h_left = hessian_of(left)
    cdef float g_right = gradient_of(rule.total) - gradient_of(left)
    cdef float h_right = hessian_of(rule.total) - hessian_of(left)
    cdef int32_t lacking = bits_of(h_left - rule.min_hessian) | bits_of(h_right - rule.min_hessian)
    h_left, h_right = h_left + rule.l2, h_right + rule.l2
    cdef float a = g_left * h_right, b = g_right * h_left
    lacking |= bits_of(rule.sign * (a - b) + <float>0.5)
    cdef int32_t score = bits_of((g_left * a + g_right * b) / (h_left * h_right))
    return (score | 255) - <int32_t>bin & ~(lacking >> 31)


cdef inline int32_t best_threshold(
    CutRule rule, const Cell* sums, Py_ssize_t n_bins, Cell also_left
) noexcept nogil:
    """The greatest key among the cuts after each bin."""
    cdef int32_t bin, best = 0
    for bin in range(cumulative_size(n_bins) - 1):
        best = max(best, cut_key(rule, sums[bin + 1] + also_left, bin))
    return best


cdef inline int32_t best_level(CutRule rule, const Cell* sums, Py_ssize_t n_bins) noexcept nogil:
    """The greatest key among the cuts that part one bin from all others."""
    cdef int32_t bin, best = 0
    for bin in range(cumulative_size(n_bins) - 1):
        best = max(best, cut_key(rule, sums[bin + 1] - sums[bin], bin))
    return best


cdef inline Py_ssize_t bin_at(const Cell* sums, Py_ssize_t n_bins, uint32_t share) noexcept nogil:
    """The bin that holds the quantile `share` / 2^32 of the hessians."""
    cdef int32_t wanted = <uint64_t>hessian_of(sums[n_bins]) * share >> 32
    cdef Py_ssize_t half, bin = 0
    while n_bins > 1:
        half = n_bins // 2
        bin += half if hessian_of(sums[bin + half]) <= wanted else 0
        n_bins -= half
    return bin
