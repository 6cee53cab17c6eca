# The best threshold on one sorted numeric column, for numeric targets.
#
# Every column is searched for its best score alone. Only the column that wins is searched again,
# for the position of that score.

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t, uint64_t

from fastmine._core.table.presort cimport KeyLayout, SortKey, count_present, row_of, same_value
from fastmine._core.tree.criterion cimport Cut, NodeSample, variance_score, weight_of

cdef enum:
    BLOCK = 16      # rows
    SMALL = 48      # up to this many rows, too few blocks are skipped to pay for trying

cdef struct Scan:  # the rows on the left of a cut
    int64_t residual
    double weight


cdef inline double best_variance_score(
    const NodeSample* sample, const SortKey* keys, double floor
) noexcept nogil:
    """The score of the best threshold or `floor`, whichever is higher."""
    cdef Py_ssize_t n = sample.n_rows
    cdef double best = max(floor, 0), weight
    cdef Scan scan = Scan(0, 0)
    if n <= SMALL and not sample.weights and keys[n - 1] < ~sample.layout.low_mask:
        best = max(_score_rows(sample, keys, n - 1, &scan, 0), best)
    else:
        n = count_present(sample.layout, keys, n)
        best = _best_score(sample, keys, n, False, best)
        if n < sample.n_rows:
            best = _best_score(sample, keys, n, True, best)
    if best == 0 and not find_variance_cut(sample, keys, 0, &weight).position:
        return floor
    return best


cdef inline Cut find_variance_cut(
    const NodeSample* sample, const SortKey* keys, double score, double* weight
) noexcept nogil:
    """The first cut that reaches `score`, and its weight on the left."""
    cdef Py_ssize_t n = count_present(sample.layout, keys, sample.n_rows), first, last, position
    cdef int missing_left
    cdef Scan scan
    for missing_left in range(1 + (n < sample.n_rows)):
        first, last = _start(sample, keys, n, missing_left, &scan)
        while first <= last:
            if last + 1 - first < BLOCK or not _skip_block(sample, keys + first - 1, &scan, score):
                for position in range(first, min(first + BLOCK, last + 1)):
                    if _reaches(sample, keys + position - 1, &scan, score):
                        weight[0] = scan.weight
                        return Cut(score, 0, position, 0, 0, missing_left)
            first += BLOCK
    return Cut(-INFINITY, 0, 0, 0, 0, False)


cdef inline bint _reaches(
    const NodeSample* sample, const SortKey* keys, Scan* scan, double score
) noexcept nogil:
    """Advance by a row, and tell whether a cut after it is allowed and has this score."""
    _advance(sample, scan, keys[0])
    cdef double right = sample.weight - scan.weight
    return (
        variance_score(scan.residual, scan.weight, right) >= score
        and min(scan.weight, right) >= sample.min_weight
        and not same_value(sample.layout, keys[0], keys[1])
    )


cdef inline (Py_ssize_t, Py_ssize_t) _start(
    const NodeSample* sample, const SortKey* keys, Py_ssize_t n, bint missing_left, Scan* scan
) noexcept nogil:
    """The first and last cut among n present values. `scan` is left one row before the first."""
    cdef Py_ssize_t n_fixed = sample.n_rows - n if missing_left else 0, i
    cdef Py_ssize_t first = max(1, sample.min_leaf - n_fixed)
    cdef Py_ssize_t last = min(n, sample.n_rows - sample.min_leaf - n_fixed)
    scan.residual, scan.weight = 0, 0
    for i in range(n, n + n_fixed):
        _advance(sample, scan, keys[i])
    for i in range(min(first - 1, last)):
        _advance(sample, scan, keys[i])
    return first, last


cdef inline void _advance(const NodeSample* sample, Scan* scan, SortKey key) noexcept nogil:
    scan.residual += sample.residuals[row_of(sample.layout, key)]
    scan.weight += weight_of(sample, key)


cdef inline double _best_score(
    const NodeSample* sample, const SortKey* keys, Py_ssize_t n, bint missing_left, double best
) noexcept nogil:
    cdef Scan scan
    cdef Py_ssize_t first, last
    first, last = _start(sample, keys, n, missing_left, &scan)
    while last + 1 - first >= BLOCK:
        if not _skip_block(sample, keys + first - 1, &scan, best):
            best = _score_rows(sample, keys + first - 1, BLOCK, &scan, best)
        first += BLOCK
    return _score_rows(sample, keys + first - 1, last + 1 - first, &scan, best)


cdef inline bint _skip_block(
    const NodeSample* sample, const SortKey* keys, Scan* scan, double best
) noexcept nogil:
    """Advance by a block, unless a sum of residuals in it is so large that it may reach `best`.

    L R is least at one of the block's ends. This costs an addition and a comparison for a row.
    """
    cdef double first = scan.weight + weight_of(sample, keys[0]), last = scan.weight + BLOCK
    cdef Py_ssize_t i
    if sample.weights:
        last = scan.weight
        for i in range(BLOCK):
            last += weight_of(sample, keys[i])
    cdef double least = min(first * (sample.weight - first), last * (sample.weight - last))
    cdef int64_t limit = <int64_t>sqrt(best * (1 - 1e-9) * least)
    cdef int64_t shifted = scan.residual + limit
    for i in range(BLOCK):
        shifted += sample.residuals[row_of(sample.layout, keys[i])]
        if <uint64_t>shifted >= <uint64_t>(2 * limit):
            return False
    scan.residual, scan.weight = shifted - limit, last
    return True


cdef inline double _score_rows(
    const NodeSample* sample, const SortKey* keys, Py_ssize_t n, Scan* scan, double best
) noexcept nogil:
    """Advance by n rows and score each cut, without a branch. One that is not allowed scores 0."""
    cdef KeyLayout layout = sample.layout
    cdef double right, residual
    cdef int64_t allowed
    cdef Py_ssize_t i
    if sample.weights:
        for i in range(n):
            _advance(sample, scan, keys[i])
            right = sample.weight - scan.weight
            allowed = not same_value(layout, keys[i], keys[i + 1])
            allowed &= min(scan.weight, right) >= sample.min_weight
            best = max(best, variance_score(scan.residual & -allowed, scan.weight, right))
        return best
    cdef const double* factors = sample.factors + <Py_ssize_t>scan.weight + 1
    for i in range(n):
        scan.residual += sample.residuals[row_of(layout, keys[i])]
        residual = scan.residual & -<int64_t>(not same_value(layout, keys[i], keys[i + 1]))
        best = max(residual * residual * factors[i], best)
    scan.weight += n
    return best
