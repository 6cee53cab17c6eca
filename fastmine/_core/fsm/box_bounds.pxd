# A box's bound on one binned column, and the search for the best bound in a histogram.

from libc.stdint cimport int32_t, uint8_t

from fastmine._core.hist.bins cimport (
    MISSING_BIN, N_BINS, BinnedColumn, BinSet, add_bin, bin_set, has_bin
)
from fastmine._core.hist.criteria cimport Cut, FoilGain, NetGain, log_precision, subset_size
from fastmine._core.hist.histogram cimport list_filled
from fastmine._core.hist.split cimport best_cut, order_levels

cdef struct Bound:
    BinSet bins         # the bins that pass
    int32_t column
    int32_t low, high   # the first and the last of them if they are a range, or else low > high
    float size          # the number of premises that it counts as


cdef inline void set_size(Bound* bound, const BinnedColumn* column) noexcept nogil:
    """The size is 0 if every row passes."""
    cdef int bin, n_passing = 0
    for bin in range(column.n_bins):
        n_passing += has_bin(&bound.bins, bin)
    if n_passing == 0 or n_passing == column.n_bins:
        bound.size = n_passing == 0 or not has_bin(&bound.bins, MISSING_BIN)
    elif column.is_categorical:
        bound.size = subset_size(n_passing, column.n_bins)
    else:
        bound.size = (bound.low > 0) + (bound.high < column.n_bins - 1)


cdef inline Bound _make_bound(
    const BinnedColumn* columns, int j, const uint8_t* order, int low, int high, bint missing
) noexcept nogil:
    """The bins order[low] to order[high] pass, and missing values do if `missing` is set."""
    cdef Bound bound = Bound(bin_set(order + low, high + 1 - low), j, low, high, 0)
    if columns[j].is_categorical:
        bound.low, bound.high = 1, 0
    if missing or not columns[j].has_missing:
        add_bin(&bound.bins, MISSING_BIN)
    set_size(&bound, columns + j)
    return bound


cdef inline uint8_t* _all_bins(uint8_t* order, int n) noexcept nogil:
    cdef int bin
    for bin in range(n):
        order[bin] = bin
    return order


cdef inline float best_net_bound(
    const BinnedColumn* columns, int j, float* gains, float alpha, float to_beat, Bound* found
) noexcept nogil:
    """Find the range or set of bins with the greatest sum of `gains`, less `alpha` per premise.

    Returns that value, and sets `found`, if it is above `to_beat`. The best range is a maximum
    subarray, which Kadane's algorithm finds in one pass.
    """
    cdef int bin, n = columns[j].n_bins, low = 0, high = n - 1, start = 0, first, last
    cdef float total = 0, best, value, lowest = 0, positive = 0, missing_gain = max(gains[n], 0)
    cdef uint8_t order[N_BINS]
    cdef NetGain criterion = NetGain(gains, missing_gain, alpha, 0)
    cdef Cut cut
    for bin in range(n):
        total += gains[bin]
        positive += max(gains[bin], 0)
    if positive + max(gains[n], 0) <= to_beat:
        return to_beat
    # Shutting out the missing values alone costs a premise. Any other bound may do so for free.
    best = total + max(gains[n], -alpha)
    cdef bint missing = gains[n] > -alpha
    if columns[j].is_categorical:
        order_levels(criterion, _all_bins(order, n), n)
        cut = best_cut(criterion, order, n, 0, n - 1, best)
        if cut.position >= 0:
            best, high, missing = cut.score, cut.position - 1, missing_gain > 0
        if best > to_beat:
            found[0] = _make_bound(columns, j, order, 0, high, missing)
        return best
    total = 0
    for bin in range(n):
        total += gains[bin]
        value = total - lowest + missing_gain - alpha * (bin < n - 1)
        if value > best and (start or bin < n - 1):
            best, low, high, missing = value, start, bin, missing_gain > 0
        if total + alpha <= lowest:
            lowest, start = total + alpha, bin + 1
    if missing_gain - alpha > best:
        best, low, high, missing = missing_gain - alpha, 1, 0, True
    if best > to_beat:
        # Each end of the range goes to the middle of the bins that make no difference.
        first, last = low, high
        while 0 < low <= high and first < high and gains[first] == 0:
            first += 1
        while low <= high < n - 1 and last + 1 < n - 1 and gains[last + 1] == 0:
            last += 1
        low = first
        while first > 1 and gains[first - 1] == 0:
            first -= 1
        low, high = (low + first) // 2, (high + last + 1) // 2
        found[0] = _make_bound(columns, j, _all_bins(order, n), low, high, missing)
    return best


cdef inline float best_foil_bound(
    const BinnedColumn* columns, int j, float* sums, float to_beat, Bound* found
) noexcept nogil:
    """Find the one-sided test with the greatest FOIL gain. `sums` holds each bin's good and bad.

    Returns that gain, and sets `found`, if it is above `to_beat`.
    """
    cdef int bin, n = columns[j].n_bins, n_filled, middle = 0
    cdef bint missing = False, is_categorical = columns[j].is_categorical
    cdef FoilGain criterion = FoilGain(sums, 0, 0, 0, 0, 0, 0, not is_categorical, 0, 0)
    cdef uint8_t order[N_BINS]
    cdef uint8_t filled[N_BINS]
    for bin in range(n):
        criterion.good += sums[2 * bin]
        criterion.bad += sums[2 * bin + 1]
    cdef float good = criterion.good + sums[2 * n], bad = criterion.bad + sums[2 * n + 1]
    criterion.precision, criterion.log_precision = good / (good + bad), log_precision(good, bad)
    n_filled = list_filled(criterion, n, filled)
    if is_categorical:
        order_levels(criterion, filled, n_filled)
    cdef Cut other, cut = best_cut(criterion, filled, n_filled, 0, n_filled, to_beat)
    if sums[2 * n] > 0:
        criterion.missing_good, criterion.missing_bad = sums[2 * n], sums[2 * n + 1]
        other = best_cut(criterion, filled, n_filled, 0, n_filled, cut.score)
        if other.position >= 0:
            cut, missing = other, True
    if cut.position < 0:
        return to_beat
    # The cut goes to the middle of the empty bins between two filled ones.
    _all_bins(order, n)
    if is_categorical:
        order_levels(criterion, order, n)
    if 0 < cut.position < n_filled:
        middle = _index(order, filled[cut.position - 1]) + 1
        middle = (middle + _index(order, filled[cut.position])) // 2
    elif cut.position:
        middle = n
    if cut.keeps_right:
        found[0] = _make_bound(columns, j, order, middle, n - 1, missing)
    else:
        found[0] = _make_bound(columns, j, order, 0, middle - 1, missing)
    return cut.score


cdef inline int _index(const uint8_t* order, uint8_t bin) noexcept nogil:
    cdef int i = 0
    while order[i] != bin:
        i += 1
    return i
