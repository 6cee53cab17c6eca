"""The best threshold on one sorted numeric column of one node."""

from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int32_t, int64_t

from fastmine._core.tree.criterion cimport (
    BULK, GINI, PAIRS, Objective, Pair, add_up, beats, clear, count_left, count_ones, improves,
    move_left, pair_of, weight_of,
)
from fastmine._core.table.presort cimport (
    Layout, class_of, count_below, count_present, end_of_run, same_value,
)


cdef Cut cut_numbers(
    const Sample* sample, Tally* tally, const Word* words, Search search
) noexcept nogil:
    """The best threshold, with the missing values on the better side."""
    cdef Py_ssize_t n = count_present(sample.layout, words, sample.n_rows), position, i
    cdef Py_ssize_t n_missing = sample.n_rows - n
    cdef Cut best = Cut(-INFINITY, 0, 0, 0, 0, False)
    clear(sample, tally, search.objective)
    cdef double squares = tally.right_sum
    position = _scan(sample, tally, words, n, False, search, squares, &best)
    if n_missing:
        clear(sample, tally, search.objective)
        count_left(sample, tally, words + n, n_missing, 1)
        add_up(sample, tally, search.objective)
        position = _scan(sample, tally, words, n, True, search, squares, &best)
        if not best.missing_left:
            count_left(sample, tally, words + n, n_missing, -1)
    if search.step:
        return best
    if position > best.position:
        count_left(sample, tally, words + best.position, position - best.position, -1)
    else:
        count_left(sample, tally, words + position, best.position - position, 1)
    tally.weight = 0
    for i in range(sample.n_classes):
        tally.weight += tally.left[sample.classes[i]]
    return best


cdef inline Py_ssize_t _scan(
    const Sample* sample, Tally* tally, const Word* words, Py_ssize_t n, bint missing_left,
    Search search, double squares, Cut* best,
) noexcept nogil:
    """Try the cuts among n present values. Returns how many of them the tally has on its left.

    A row that moves left separates more pairs exactly while most of the other classes' weight is
    still on the right. So the SSV score rises until that fails for one class, and falls once it
    fails for all: only the rows in between, mostly few, are scored one by one.
    """
    cdef Layout layout = sample.layout
    cdef Objective objective = search.objective
    cdef Py_ssize_t already = sample.n_rows - n if missing_left else 0
    cdef Py_ssize_t first = max(1, search.first, sample.min_leaf - already)
    cdef Py_ssize_t last = min(n, search.last, sample.n_rows - sample.min_leaf - already)
    cdef Py_ssize_t bulk = BULK + sample.n_classes, position = 0, stop, ahead, label, i
    cdef bint may_skip = objective == PAIRS and not sample.min_weight
    cdef Py_ssize_t next_look = 0 if may_skip and n > 2 * bulk else n
    cdef double lead, least, most
    cdef bint improved = False
    if may_skip and sample.n_classes == 2 and not sample.weights:
        return _scan_pair(sample, tally, words, n, first, last, missing_left, best)
    if objective == GINI and not (sample.weights or sample.min_weight):
        return _scan_gini(sample, tally, words, n, first, last, missing_left, best)
    while position < last:
        stop = position
        if position >= next_look:
            least, most = INFINITY, -INFINITY
            for i in range(sample.n_classes):
                label = sample.classes[i]
                lead = (sample.weight - sample.totals[label]) / 2 - tally.weight + tally.left[label]
                least, most = min(least, lead), max(most, lead)
            if most < 0 and position >= first:
                break
            ahead = min(<Py_ssize_t>(least / sample.max_weight), last - position - 1)
            if ahead >= bulk:
                stop += count_below(
                    words + position, ahead, words[position + ahead] & ~layout.low_mask
                )
            else:
                next_look = position + bulk
        if stop == position:
            stop = _step(sample, words, position, last, search.step) if search.step else stop + 1
            stop = end_of_run(layout, words, min(max(stop, first), last) - 1, n)
        if stop - position >= (2 if search.step else bulk):
            count_left(sample, tally, words + position, stop - position, 1)
            add_up(sample, tally, objective)
        else:
            for i in range(position, stop):
                move_left(
                    sample, tally, class_of(layout, words[i]), weight_of(sample, words[i]),
                    objective,
                )
        if improved:
            best.after = stop
        improved = first <= stop <= last and improves(sample, tally, objective, squares, best)
        if improved:
            best.before, best.position, best.after = position, stop, stop
            best.missing_left = missing_left
        position = stop
    return position


cdef Py_ssize_t _scan_pair(
    const Sample* sample, Tally* tally, const Word* words, Py_ssize_t n,
    Py_ssize_t first, Py_ssize_t last, bint missing_left, Cut* best,
) noexcept nogil:
    """The SSV scan for two unweighted classes, as most nodes have, in registers: 4 times faster.

    With u and v the two classes' surpluses on the right, separated = (T0 T1 - u v) / 2 and
    broken = (T0^2 + T1^2 - u^2 - v^2) / 4.
    """
    cdef Layout layout = sample.layout
    cdef Pair pair = pair_of(sample)
    cdef int64_t zeros = <int64_t>sample.totals[pair.zero], ones = <int64_t>sample.totals[pair.one]
    cdef int64_t u = zeros - 2 * <int64_t>tally.left[pair.zero]
    cdef int64_t v = ones - 2 * <int64_t>tally.left[pair.one]
    cdef int64_t product, least = INT64_MAX, best_u = 0, best_v = 0, one
    cdef Py_ssize_t position = 0, best_position = 0, stop
    while position < last:
        # While both surpluses stay positive the score rises, and once both are negative it falls.
        if u < 0 and v < 0 and u * v > least:
            break
        stop = min(position + min(u, v) // 2, last - 1)
        if stop < position + BULK:
            stop = position
        elif same_value(layout, words[stop - 1], words[stop]):
            stop = position + count_below(
                words + position, stop - position, words[stop] & ~layout.low_mask
            )
        if stop == position and position + BULK < n and same_value(
            layout, words[position], words[position + BULK]
        ):
            stop = end_of_run(layout, words, position, n)
        if stop > position:     # all but the last of these rows, which is scored below
            one = count_ones(words + position, stop - 1 - position, pair.shift)
            u, v, position = u - 2 * (stop - 1 - position - one), v - 2 * one, stop - 1
        else:
            stop = min(position + 2 * BULK, last)
        while position < stop:
            one = words[position] >> pair.shift & 1
            u, v, position = u - 2 + 2 * one, v - 2 * one, position + 1
            product = u * v
            if product > least or not first <= position <= last:
                continue
            if position < n and same_value(layout, words[position - 1], words[position]):
                continue
            if product < least or u * u + v * v > best_u * best_u + best_v * best_v:
                least, best_u, best_v, best_position = product, u, v, position
    tally.left[pair.zero], tally.left[pair.one] = (zeros - u) // 2, (ones - v) // 2
    if best_position and beats(
        best, (zeros * ones - least) // 2,
        (zeros * zeros + ones * ones - best_u * best_u - best_v * best_v) // 4,
    ):
        best.position, best.missing_left = best_position, missing_left
    return position


cdef Py_ssize_t _scan_gini(
    const Sample* sample, Tally* tally, const Word* words, Py_ssize_t n,
    Py_ssize_t first, Py_ssize_t last, bint missing_left, Cut* best,
) noexcept nogil:
    """The Gini scan for unweighted rows, in integers, and with a division only near the best."""
    cdef Layout layout = sample.layout
    cdef int32_t* counts = tally.counts     # by class: its rows on the left, and on the right
    cdef int32_t* own
    cdef int64_t left_sum = <int64_t>tally.left_sum, right_sum = <int64_t>tally.right_sum
    cdef double left = tally.weight, right = sample.weight - left, bar = best.score * (1 - 1e-12)
    cdef Py_ssize_t position, label, i
    for i in range(sample.n_classes):
        label = sample.classes[i]
        counts[2 * label] = <int32_t>tally.left[label]
        counts[2 * label + 1] = <int32_t>(sample.totals[label] - tally.left[label])
    for position in range(1, last + 1):
        own = counts + 2 * class_of(layout, words[position - 1])
        left_sum += 2 * <int64_t>own[0] + 1
        right_sum -= 2 * <int64_t>own[1] - 1
        own[0], own[1], left, right = own[0] + 1, own[1] - 1, left + 1, right - 1
        if left_sum * right + right_sum * left < bar * (left * right) or position < first:
            continue
        if position < n and same_value(layout, words[position - 1], words[position]):
            continue
        if beats(best, left_sum / left + right_sum / right, 0):
            best.position, best.missing_left = position, missing_left
            bar = best.score * (1 - 1e-12)
    for i in range(sample.n_classes):
        label = sample.classes[i]
        tally.left[label] = counts[2 * label]
        counts[2 * label] = counts[2 * label + 1] = 0
    return max(last, 0)


cdef inline Py_ssize_t _step(
    const Sample* sample, const Word* words, Py_ssize_t position, Py_ssize_t last, double weight
) noexcept nogil:
    """The position after some more weight, a whole number."""
    if not sample.weights:
        return position + <Py_ssize_t>weight
    while weight > 0 and position < last:
        weight -= weight_of(sample, words[position])
        position += 1
    return position
