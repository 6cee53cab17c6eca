# The sides of a rectangle over binned columns, and the best side for a histogram.

from libc.stdint cimport int32_t, uint8_t, uint64_t

from fastmine._core.common.simd cimport logarithm

cdef enum:
    MISSING = 255   # the bin

cdef packed struct Side:
    uint64_t bins[4]    # a bit for each bin that passes
    int32_t column
    int32_t low, high   # of a number: the first and the last that do. Above `high` if none
    float size          # in premises

cdef struct Column:
    int32_t n_bins
    int32_t start       # of its bins in a histogram. The missing values come last
    bint symbolic, has_missing


cdef inline bint passes(const Side* side, uint8_t bin) noexcept nogil:
    return side.bins[bin >> 6] >> (bin & 63) & 1


cdef inline void let_pass(Side* side, int bin) noexcept nogil:
    side.bins[bin >> 6] |= (<uint64_t>1) << (bin & 63)


cdef inline Side make_range(
    const Column* columns, int j, int low, int high, bint missing
) noexcept nogil:
    cdef Side side = Side([0, 0, 0, 0], j, low, high, 0)
    cdef int bin
    for bin in range(low, high + 1):
        let_pass(&side, bin)
    if missing or not columns[j].has_missing:
        let_pass(&side, MISSING)
    measure(&side, columns + j)
    return side


cdef inline void measure(Side* side, const Column* column) noexcept nogil:
    """Set `size`. It is 0 if every row passes."""
    cdef int bin, n_passing = 0
    for bin in range(column.n_bins):
        n_passing += passes(side, bin)
    if n_passing == 0 or n_passing == column.n_bins:
        side.size = n_passing == 0 or not passes(side, MISSING)
    elif column.symbolic:
        side.size = 0.5 + 0.5 * min(n_passing, column.n_bins - n_passing)
    else:
        side.size = (side.low > 0) + (side.high < column.n_bins - 1)


cdef inline Side _make_subset(
    const Column* columns, int j, const uint8_t* order, int n, bint missing
) noexcept nogil:
    cdef Side side = make_range(columns, j, 1, 0, missing)
    cdef int i
    for i in range(n):
        let_pass(&side, order[i])
    measure(&side, columns + j)
    return side


cdef inline void _rank(const float* keys, int n, uint8_t* order) noexcept nogil:
    """The greatest first."""
    cdef int i, k
    for i in range(n):
        k = i
        while k and keys[order[k - 1]] < keys[i]:
            order[k] = order[k - 1]
            k -= 1
        order[k] = i


cdef inline float richest_side(
    const Column* columns, int j, const float* gains, float price, float to_beat, Side* found
) noexcept nogil:
    """The greatest sum of a side's gains, less its price. Sets `found` if that beats `to_beat`."""
    cdef const Column* column = columns + j
    cdef int bin, n = column.n_bins, low = 0, high = n - 1, start = 0, first, last
    cdef float total = 0, best, value, lowest = 0, hole = gains[n], positive = 0
    cdef uint8_t order[256]
    for bin in range(n):
        total += gains[bin]
        positive += max(gains[bin], 0)
    if positive + max(hole, 0) <= to_beat:
        return to_beat
    # Any side but the whole column may let the missing values pass or not.
    best, hole = total + max(hole, -price), max(hole, 0)
    cdef bint missing = gains[n] > -price
    if column.symbolic:
        _rank(gains, n, order)
        total, high = 0, n
        for bin in range(n):
            value = total + hole - price * (0.5 + 0.5 * max(min(bin, n - bin), 1))
            if value > best:
                best, high, missing = value, bin, hole > 0
            total += gains[order[bin]]
        if best > to_beat:
            found[0] = _make_subset(columns, j, order, high, missing)
        return best
    total = 0
    for bin in range(n):
        total += gains[bin]
        value = total - lowest + hole - price * (bin < n - 1)
        if value > best and (start or bin < n - 1):
            best, low, high, missing = value, start, bin, hole > 0
        if total + price <= lowest:
            lowest, start = total + price, bin + 1
    if hole - price > best:
        best, low, high, missing = hole - price, 1, 0, True
    if best > to_beat:
        # A bound goes to the middle of the bins that make no difference.
        first, last = low, high
        while 0 < low <= high and first < high and gains[first] == 0:
            first += 1
        while low <= high < n - 1 and last + 1 < n - 1 and gains[last + 1] == 0:
            last += 1
        low = first
        while first > 1 and gains[first - 1] == 0:
            first -= 1
        found[0] = make_range(columns, j, (low + first) // 2, (high + last + 1) // 2, missing)
    return best


cdef inline float _information(float good, float bad, float before) noexcept nogil:
    """Quinlan's gain: what the good rows that stay have learnt."""
    return good * (logarithm((good + <float>1e-6) / (good + bad + <float>1)) - before)


cdef inline float purest_side(
    const Column* columns, int j, const float* counts, float to_beat, Side* found
) noexcept nogil:
    """The one-sided test of most information, likewise. `counts` has pairs: good and bad."""
    cdef const Column* column = columns + j
    cdef int i, bin, n = column.n_bins, holes, cut = -1, first, middle
    cdef bint missing = False, upper = False
    cdef float all_good = 0, all_bad = 0, good = 0, bad = 0, value, before, best = to_beat
    cdef float more_good, more_bad
    cdef float purity[256]
    cdef uint8_t order[256]
    for bin in range(n):
        all_good, all_bad = all_good + counts[2 * bin], all_bad + counts[2 * bin + 1]
        order[bin] = bin
    good, bad = all_good + counts[2 * n], all_bad + counts[2 * n + 1]
    before = logarithm((good + <float>1e-6) / (good + bad + <float>1))
    if column.symbolic:
        for bin in range(n):
            purity[bin] = (counts[2 * bin] + good / (good + bad)) / (
                counts[2 * bin] + counts[2 * bin + 1] + 1
            )
        _rank(purity, n, order)
    for holes in range(1 + (counts[2 * n] > 0)):
        more_good, more_bad = holes * counts[2 * n], holes * counts[2 * n + 1]
        good, bad, first = 0, 0, 0
        for i in range(n + 1):  # the cut is before the i-th bin
            if i < n and counts[2 * order[i]] + counts[2 * order[i] + 1] == 0:
                continue
            middle = 0 if first == 0 else n if i == n else (first + i) // 2
            value = _information(good + more_good, bad + more_bad, before)
            if value > best:
                best, cut, upper, missing = value, middle, False, holes
            value = _information(all_good - good + more_good, all_bad - bad + more_bad, before)
            if value > best and 0 < middle < n and not column.symbolic:
                best, cut, upper, missing = value, middle, True, holes
            if i < n:
                good, bad = good + counts[2 * order[i]], bad + counts[2 * order[i] + 1]
                first = i + 1
    if cut >= 0 and column.symbolic:
        found[0] = _make_subset(columns, j, order, cut, missing)
    elif cut >= 0:
        found[0] = make_range(columns, j, cut if upper else 0, n - 1 if upper else cut - 1, missing)
    return best
