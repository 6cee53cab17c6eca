"""The best threshold on one sorted numeric column of one node."""

from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int32_t, int64_t

from fastmine._core.table.presort cimport (
    KeyLayout, class_of, count_below, count_present, end_of_run, same_value,
)
from fastmine._core.tree.checkpoints cimport (
    POSITION, checkpoint, gain_bound, go_to, place_checkpoints,
)
from fastmine._core.tree.criterion cimport (
    BULK, ENTROPY, GINI, PAIRS, ClassPair, Objective, beats, count_left, count_ones, empty_left,
    improves, move_left, pair_of, update_sums, weight_of, x_log_x,
)

cdef struct EntropyScan:
    const SortKey* keys
    Py_ssize_t n
    CutSearch search
    bint missing_left
    double unsplit      # the score of no gain, with a margin for rounding
    Cut* best


cdef Cut find_threshold(
    const NodeSample* sample, SplitState* state, const SortKey* keys, CutSearch search
) noexcept nogil:
    """The best threshold, with the missing values on the better side."""
    cdef Py_ssize_t n = count_present(sample.layout, keys, sample.n_rows), position, i
    cdef Py_ssize_t n_missing = sample.n_rows - n
    cdef Cut best = Cut(-INFINITY, 0, 0, 0, 0, False)
    empty_left(sample, state, search.objective)
    cdef double squares = state.right_sum
    position = _scan(sample, state, keys, n, False, search, squares, &best)
    if n_missing:
        empty_left(sample, state, search.objective)
        count_left(sample, state, keys + n, n_missing, 1)
        update_sums(sample, state, search.objective)
        position = _scan(sample, state, keys, n, True, search, squares, &best)
        if not best.missing_left:
            count_left(sample, state, keys + n, n_missing, -1)
    if search.step:
        return best
    if position > best.position:
        count_left(sample, state, keys + best.position, position - best.position, -1)
    else:
        count_left(sample, state, keys + position, best.position - position, 1)
    state.weight = 0
    for i in range(sample.n_classes):
        state.weight += state.left[sample.classes[i]]
    return best


cdef inline Py_ssize_t _scan(
    const NodeSample* sample, SplitState* state, const SortKey* keys, Py_ssize_t n,
    bint missing_left, CutSearch search, double squares, Cut* best,
) noexcept nogil:
    """Try the cuts among n present values. Returns how many of them `state` has on its left."""
    cdef Py_ssize_t n_fixed = sample.n_rows - n if missing_left else 0
    cdef Py_ssize_t first = max(1, search.first, sample.min_leaf - n_fixed)
    cdef Py_ssize_t last = min(n, search.last, sample.n_rows - sample.min_leaf - n_fixed)
    if not (sample.weights or sample.min_weight):
        if search.objective == PAIRS and sample.n_classes == 2:
            return _scan_pair(sample, state, keys, n, first, last, missing_left, best)
        if search.objective == GINI:
            return _scan_gini(sample, state, keys, n, first, last, missing_left, best)
    search.first, search.last = first, last
    if search.objective == ENTROPY and not search.step:
        return _scan_entropy(sample, state, EntropyScan(keys, n, search, missing_left, 0, best))
    return _scan_rows(sample, state, keys, n, 0, missing_left, search, squares, best)


cdef inline Py_ssize_t _scan_rows(
    const NodeSample* sample, SplitState* state, const SortKey* keys, Py_ssize_t n,
    Py_ssize_t position, bint missing_left, CutSearch search, double squares, Cut* best,
) noexcept nogil:
    """The scan for any criterion and weights, from the `position` that `state` is at.

    Moving a row left raises the SSV score exactly while most of the other classes' weight is still
    on the right. So the score rises until that fails for one class, and falls once it fails for
    all. Only the rows in between, which are usually few, are scored one by one.
    """
    cdef KeyLayout layout = sample.layout
    cdef Objective objective = search.objective
    cdef Py_ssize_t first = search.first, last = search.last
    cdef Py_ssize_t bulk = BULK + sample.n_classes, stop, ahead, label, i
    cdef bint may_skip = objective == PAIRS and not sample.min_weight
    cdef Py_ssize_t next_skip = 0 if may_skip and n > 2 * bulk else n
    cdef double lead, least, most
    cdef bint improved = False
    while position < last:
        stop = position
        if position >= next_skip:
            least, most = INFINITY, -INFINITY
            for i in range(sample.n_classes):
                label = sample.classes[i]
                lead = (sample.weight - sample.totals[label]) / 2 - state.weight + state.left[label]
                least, most = min(least, lead), max(most, lead)
            if most < 0 and position >= first:
                break
            ahead = min(<Py_ssize_t>(least / sample.max_weight), last - position - 1)
            if ahead >= bulk:
                stop += count_below(
                    keys + position, ahead, keys[position + ahead] & ~layout.low_mask
                )
            else:
                next_skip = position + bulk
        if stop == position:
            stop = _step(sample, keys, position, last, search.step) if search.step else stop + 1
            stop = end_of_run(layout, keys, min(max(stop, first), last) - 1, n)
        if stop - position >= (2 if search.step else bulk):
            count_left(sample, state, keys + position, stop - position, 1)
            update_sums(sample, state, objective)
        else:
            for i in range(position, stop):
                move_left(
                    sample, state, class_of(layout, keys[i]), weight_of(sample, keys[i]),
                    objective,
                )
        if improved:
            best.after = stop
        improved = first <= stop <= last and improves(sample, state, objective, squares, best)
        if improved:
            best.before, best.position, best.after = position, stop, stop
            best.missing_left = missing_left
        position = stop
    return position


cdef Py_ssize_t _scan_entropy(
    const NodeSample* sample, SplitState* state, EntropyScan scan
) noexcept nogil:
    """The entropy scan, by branch and bound. It scores few rows, and none in most columns."""
    cdef Py_ssize_t index = place_checkpoints(
        sample, state, scan.keys, scan.n, scan.search.first, scan.search.last
    )
    cdef Py_ssize_t i
    scan.unsplit = 4e-6 * sample.n_classes + 1e-12 * sample.weight - x_log_x(sample, sample.weight)
    for i in range(sample.n_classes):
        scan.unsplit += x_log_x(sample, sample.totals[sample.classes[i]])
    if index:
        _bisect(sample, state, &scan, 0, index)
    while checkpoint(sample, state, index)[POSITION] > scan.best.position:
        index -= 1
    return go_to(sample, state, checkpoint(sample, state, index))


cdef void _bisect(
    const NodeSample* sample, SplitState* state, EntropyScan* scan, Py_ssize_t low, Py_ssize_t high
) noexcept nogil:
    """Try the cuts after one checkpoint and up to another, from left to right."""
    cdef const double* start = checkpoint(sample, state, low)
    cdef const double* stop = checkpoint(sample, state, high)
    cdef const double* middle = checkpoint(sample, state, (low + high) // 2)
    cdef double needed = max(scan.search.floor, scan.best.score) - scan.unsplit
    cdef CutSearch search
    cdef Cut probe
    if gain_bound(sample, start, stop) < needed:
        return
    if high == low + 1:
        search = scan.search
        search.objective, search.step = ENTROPY, 0
        search.last = min(search.last, <Py_ssize_t>stop[POSITION])
        go_to(sample, state, start)
        update_sums(sample, state, ENTROPY)
        _scan_rows(
            sample, state, scan.keys, scan.n, <Py_ssize_t>start[POSITION], scan.missing_left,
            search, 0, scan.best,
        )
        return
    if gain_bound(sample, middle, middle) > needed:     # it may raise the floor
        go_to(sample, state, middle)
        update_sums(sample, state, ENTROPY)
        probe.score, probe.tie_break = scan.search.floor, 0
        improves(sample, state, ENTROPY, 0, &probe)
        scan.search.floor = probe.score
    _bisect(sample, state, scan, low, (low + high) // 2)
    _bisect(sample, state, scan, (low + high) // 2, high)


cdef Py_ssize_t _scan_pair(
    const NodeSample* sample, SplitState* state, const SortKey* keys, Py_ssize_t n,
    Py_ssize_t first, Py_ssize_t last, bint missing_left, Cut* best,
) noexcept nogil:
    """The SSV scan for two unweighted classes, which stays in registers and is 4 times faster.

    Let T0 and T1 be the classes' totals, and u and v their counts on the right minus those on the
    left. Then (T0 T1 - u v) / 2 pairs of different classes are separated, and (T0^2 + T1^2 - u^2 -
    v^2) / 4 pairs of the same class.
    """
    cdef KeyLayout layout = sample.layout
    cdef ClassPair pair = pair_of(sample)
    cdef int64_t zeros = <int64_t>sample.totals[pair.zero], ones = <int64_t>sample.totals[pair.one]
    cdef int64_t u = zeros - 2 * <int64_t>state.left[pair.zero]
    cdef int64_t v = ones - 2 * <int64_t>state.left[pair.one]
    cdef int64_t product, least = INT64_MAX, best_u = 0, best_v = 0, one
    cdef Py_ssize_t position = 0, best_position = 0, stop
    while position < last:
        # The score rises while u and v are positive, and falls once both are negative.
        if u < 0 and v < 0 and u * v > least:
            break
        stop = min(position + min(u, v) // 2, last - 1)
        if stop < position + BULK:
            stop = position
        elif same_value(layout, keys[stop - 1], keys[stop]):
            stop = position + count_below(
                keys + position, stop - position, keys[stop] & ~layout.low_mask
            )
        if stop == position and position + BULK < n and same_value(
            layout, keys[position], keys[position + BULK]
        ):
            stop = end_of_run(layout, keys, position, n)
        if stop > position:     # all but the last of these rows, which is scored below
            one = count_ones(keys + position, stop - 1 - position, pair.shift)
            u, v, position = u - 2 * (stop - 1 - position - one), v - 2 * one, stop - 1
        else:
            stop = min(position + 2 * BULK, last)
        while position < stop:
            one = keys[position] >> pair.shift & 1
            u, v, position = u - 2 + 2 * one, v - 2 * one, position + 1
            product = u * v
            if product > least or not first <= position <= last:
                continue
            if position < n and same_value(layout, keys[position - 1], keys[position]):
                continue
            if product < least or u * u + v * v > best_u * best_u + best_v * best_v:
                least, best_u, best_v, best_position = product, u, v, position
    state.left[pair.zero], state.left[pair.one] = (zeros - u) // 2, (ones - v) // 2
    if best_position and beats(
        best, (zeros * ones - least) // 2,
        (zeros * zeros + ones * ones - best_u * best_u - best_v * best_v) // 4,
    ):
        best.position, best.missing_left = best_position, missing_left
    return position


cdef Py_ssize_t _scan_gini(
    const NodeSample* sample, SplitState* state, const SortKey* keys, Py_ssize_t n,
    Py_ssize_t first, Py_ssize_t last, bint missing_left, Cut* best,
) noexcept nogil:
    """The Gini scan for unweighted rows, in integers, and with a division only near the best."""
    cdef KeyLayout layout = sample.layout
    cdef int32_t* counts = state.counts     # by class: its rows on the left, and on the right
    cdef int32_t* own
    cdef int64_t left_sum = <int64_t>state.left_sum, right_sum = <int64_t>state.right_sum
    cdef double left = state.weight, right = sample.weight - left, cutoff = best.score * (1 - 1e-12)
    cdef Py_ssize_t position, label, i
    for i in range(sample.n_classes):
        label = sample.classes[i]
        counts[2 * label] = <int32_t>state.left[label]
        counts[2 * label + 1] = <int32_t>(sample.totals[label] - state.left[label])
    for position in range(1, last + 1):
        own = counts + 2 * class_of(layout, keys[position - 1])
        left_sum += 2 * <int64_t>own[0] + 1
        right_sum -= 2 * <int64_t>own[1] - 1
        own[0], own[1], left, right = own[0] + 1, own[1] - 1, left + 1, right - 1
        if left_sum * right + right_sum * left < cutoff * (left * right) or position < first:
            continue
        if position < n and same_value(layout, keys[position - 1], keys[position]):
            continue
        if beats(best, left_sum / left + right_sum / right, 0):
            best.position, best.missing_left = position, missing_left
            cutoff = best.score * (1 - 1e-12)
    for i in range(sample.n_classes):
        label = sample.classes[i]
        state.left[label] = counts[2 * label]
        counts[2 * label] = counts[2 * label + 1] = 0
    return max(last, 0)


cdef inline Py_ssize_t _step(
    const NodeSample* sample, const SortKey* keys, Py_ssize_t position, Py_ssize_t last,
    double weight,
) noexcept nogil:
    """The position that lies `weight` further on, where `weight` is a whole number."""
    if not sample.weights:
        return position + <Py_ssize_t>weight
    while weight > 0 and position < last:
        weight -= weight_of(sample, keys[position])
        position += 1
    return position
