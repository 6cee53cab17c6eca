"""The best subset of the levels of one symbolic column of one node."""

from libc.math cimport INFINITY, fabs

from fastmine._core.common.bits cimport lowest_bit, scramble
from fastmine._core.tree.criterion cimport (
    GINI, Level, Objective, Share, clear, improves, move_left, weight_of,
)
from fastmine._core.table.presort cimport Layout, class_of, end_of_run, row_of, same_value, sort_words

cdef enum:
    EXACT_LEVELS = 3    # up to this many levels, every search tries every subset


cdef void gather_levels(const Sample* sample, Tally* tally, const Word* words) noexcept nogil:
    """Tabulate levels against classes, sparsely, and line the levels up."""
    cdef Py_ssize_t n_shares = _find_shares(sample.layout, words, sample.n_rows, tally.shares)
    cdef Py_ssize_t start = 0, i, j
    cdef Level* level = NULL
    cdef Share* share
    tally.n_levels = 0
    for i in range(n_shares):
        share = tally.shares + i
        share.label, share.weight = class_of(sample.layout, words[start]), share.stop - start
        if sample.weights:
            share.weight = 0
            for j in range(start, share.stop):
                share.weight += weight_of(sample, words[j])
        if not level or not same_value(sample.layout, words[level.start], words[start]):
            level = tally.levels + tally.n_levels
            level[0] = Level(start, 0, i, 0, 0, 0, False)
            tally.n_levels += 1
        level.n_rows = share.stop - level.start
        level.n_shares += 1
        level.weight += share.weight
        start = share.stop
    if tally.n_levels > EXACT_LEVELS:
        _line_up(sample, tally)


cdef Py_ssize_t _find_shares(
    Layout layout, const Word* words, Py_ssize_t n, Share* shares
) noexcept nogil:
    """Note where each run of one level and class stops. A level's words are in order of class."""
    cdef Py_ssize_t position = 0, n_shares = 0, stop
    layout.low_mask = layout.row_mask
    while position < n - 1:
        stop = min(position + 16, n - 1)
        if same_value(layout, words[position], words[stop]):
            position = end_of_run(layout, words, stop, n) - 1
            continue
        while position < stop:      # short runs, without a branch to mispredict at each end
            shares[n_shares].stop = position + 1
            n_shares += not same_value(layout, words[position], words[position + 1])
            position += 1
    shares[n_shares].stop = n
    return n_shares + 1


cdef Cut cut_symbols(const Sample* sample, Tally* tally, Search search) noexcept nogil:
    """The best subset of a few gathered levels, or the best start of the line-up of many."""
    cdef Objective objective = search.objective
    clear(sample, tally, objective)
    cdef double squares = tally.right_sum
    cdef Cut best = Cut(-INFINITY, 0, 0, 0, 0, False)
    cdef bint exact = tally.n_levels <= max(search.exact_levels, EXACT_LEVELS)
    cdef Py_ssize_t n_steps = (1 << (tally.n_levels - 1) if exact else tally.n_levels) - 1
    cdef Py_ssize_t n_left = 0, step, i
    cdef Level* level
    for i in range(tally.n_levels):
        tally.levels[i].left = False
    for step in range(1, n_steps + 1):
        # Subsets come in a Gray code, in which one level changes sides at each step.
        i = lowest_bit(step) if exact else row_of(sample.layout, tally.order[step - 1])
        level = tally.levels + i
        _switch(sample, tally, level, objective)
        n_left += level.n_rows if level.left else -level.n_rows
        if (
            sample.min_leaf <= n_left <= sample.n_rows - sample.min_leaf
            and improves(sample, tally, objective, squares, &best)
        ):
            best.position = step
    if search.step:
        return best
    for i in range(tally.n_levels):
        if exact:
            level = tally.levels + i
            if level.left != (best.position ^ best.position >> 1) >> i & 1:
                _switch(sample, tally, level, GINI)
        elif best.position <= i < n_steps:
            _switch(sample, tally, tally.levels + row_of(sample.layout, tally.order[i]), GINI)
    return best


cdef inline void _switch(
    const Sample* sample, Tally* tally, Level* level, Objective objective
) noexcept nogil:
    cdef const Share* shares = tally.shares + level.first_share
    cdef double sign = -1 if level.left else 1
    cdef Py_ssize_t i
    for i in range(level.n_shares):
        move_left(sample, tally, shares[i].label, sign * shares[i].weight, objective)
    level.left = not level.left


cdef void _line_up(const Sample* sample, Tally* tally) noexcept nogil:
    """Order the levels so that those with like classes are neighbours.

    This is correspondence analysis by reciprocal averaging: a level lies at the mean of its
    classes, and a class at the mean of its levels. Two classes give the order of their proportion.
    """
    cdef double* positions = tally.positions
    cdef double centre, spread
    cdef Py_ssize_t n_rounds = 1 if sample.n_classes == 2 else 8, i, j, label
    cdef Level* level
    cdef const Share* share
    for i in range(sample.n_classes):
        positions[sample.classes[i]] = scramble(i) >> 11
    while True:
        centre, spread = 0, 1e-300
        for i in range(sample.n_classes):
            centre += positions[sample.classes[i]] * sample.totals[sample.classes[i]]
        for i in range(sample.n_classes):
            label = sample.classes[i]
            positions[label] -= centre / sample.weight
            spread = max(spread, fabs(positions[label]))
        for i in range(tally.n_levels):
            level = tally.levels + i
            level.position = 0
            for j in range(level.n_shares):
                share = tally.shares + level.first_share + j
                level.position += positions[share.label] * share.weight
            level.position /= level.weight * spread     # within [-1, 1]
        n_rounds -= 1
        if not n_rounds:
            break
        for i in range(sample.n_classes):
            positions[sample.classes[i]] = 0
        for i in range(tally.n_levels):
            level = tally.levels + i
            for j in range(level.n_shares):
                share = tally.shares + level.first_share + j
                positions[share.label] += level.position * share.weight / sample.totals[share.label]
    for i in range(tally.n_levels):
        tally.order[i] = <Word>((tally.levels[i].position + 2) * 1073741824.0) << 32 | i
    sort_words(tally.order, tally.n_levels)
