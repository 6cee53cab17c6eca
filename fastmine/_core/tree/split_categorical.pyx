"""The best subset of the levels of one categorical column in one node."""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t

from fastmine._core.common.bits cimport lowest_bit, scramble
from fastmine._core.table.presort cimport (
    KeyLayout, class_of, end_of_run, row_of, same_value, sort_keys,
)
from fastmine._core.tree.criterion cimport (
    GINI, MANY_LEVELS, ClassRun, Level, Objective, beats, empty_left, improves, move_left,
    weight_of,
)
from fastmine._core.tree.shrinkage cimport (
    ShrunkenSide, add_level, level_penalty, shrink_levels, shrunken_score, start_side,
    unsplit_score,
)

cdef enum:
    EXACT_LEVELS = 3    # up to this many levels, every search tries every subset


cdef void gather_levels(
    const NodeSample* sample, SplitState* state, const SortKey* keys, CutSearch search
) noexcept nogil:
    """Build the sparse table of levels by classes, and order the levels if there are many."""
    cdef Py_ssize_t n_runs = _find_runs(sample.layout, keys, sample.n_rows, state.runs)
    cdef Py_ssize_t start = 0, i, j
    cdef Level* level = NULL
    cdef ClassRun* run
    state.n_levels = 0
    for i in range(n_runs):
        run = state.runs + i
        run.label, run.weight = class_of(sample.layout, keys[start]), run.stop - start
        if sample.weights:
            run.weight = 0
            for j in range(start, run.stop):
                run.weight += weight_of(sample, keys[j])
        if not level or not same_value(sample.layout, keys[level.start], keys[start]):
            level = state.levels + state.n_levels
            level[0] = Level(start, 0, i, 0, 0, 0, 0, 0, 1, False)
            state.n_levels += 1
        level.n_rows = run.stop - level.start
        level.n_runs += 1
        level.weight += run.weight
        start = run.stop
    if sample.amounts:
        _sum_residuals(sample, state, keys)
    if search.shrinks:
        shrink_levels(sample, state, keys)
    if sample.amounts or search.shrinks or state.n_levels > EXACT_LEVELS:
        _order_levels(sample, state)


cdef void _sum_residuals(
    const NodeSample* sample, SplitState* state, const SortKey* keys
) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef int64_t total
    for i in range(state.n_levels):
        total = 0
        for j in range(state.levels[i].start, state.levels[i].start + state.levels[i].n_rows):
            total += sample.residuals[row_of(sample.layout, keys[j])]
        state.levels[i].residual = total


cdef Py_ssize_t _find_runs(
    KeyLayout layout, const SortKey* keys, Py_ssize_t n, ClassRun* runs
) noexcept nogil:
    """Find where each run of one level and class stops. A level's keys are sorted by class."""
    cdef Py_ssize_t position = 0, n_runs = 0, stop
    layout.low_mask = layout.row_mask
    while position < n - 1:
        stop = min(position + 16, n - 1)
        if same_value(layout, keys[position], keys[stop]):
            position = end_of_run(layout, keys, stop, n) - 1
            continue
        while position < stop:      # short runs, without a branch to mispredict at each end
            runs[n_runs].stop = position + 1
            n_runs += not same_value(layout, keys[position], keys[position + 1])
            position += 1
    runs[n_runs].stop = n
    return n_runs + 1


cdef Cut find_subset(const NodeSample* sample, SplitState* state, CutSearch search) noexcept nogil:
    """After `gather_levels`, try every subset of a few levels, or each prefix of their order."""
    if sample.amounts or search.shrinks:
        return _find_shrunken(sample, state, search.shrinks)
    cdef Objective objective = search.objective
    empty_left(sample, state, objective)
    cdef double squares = state.right_sum
    cdef Cut best = Cut(-INFINITY, 0, 0, 0, 0, False)
    cdef bint exact = state.n_levels <= max(search.exact_levels, EXACT_LEVELS)
    cdef Py_ssize_t n_steps = (1 << (state.n_levels - 1) if exact else state.n_levels) - 1
    cdef Py_ssize_t n_left = 0, step, i
    cdef Level* level
    for i in range(state.n_levels):
        state.levels[i].left = False
    for step in range(1, n_steps + 1):
        # Subsets come in a Gray code, in which one level changes sides at each step.
        i = lowest_bit(step) if exact else row_of(sample.layout, state.order[step - 1])
        level = state.levels + i
        _switch_side(sample, state, level, objective)
        n_left += level.n_rows if level.left else -level.n_rows
        if (
            sample.min_leaf <= n_left <= sample.n_rows - sample.min_leaf
            and improves(sample, state, objective, squares, &best)
        ):
            best.position = step
    if search.step:
        return best
    for i in range(state.n_levels):
        if exact:
            level = state.levels + i
            if level.left != (best.position ^ best.position >> 1) >> i & 1:
                _switch_side(sample, state, level, GINI)
        elif best.position <= i < n_steps:
            _switch_side(sample, state, state.levels + row_of(sample.layout, state.order[i]), GINI)
    return best


cdef Cut _find_shrunken(const NodeSample* sample, SplitState* state, bint shrinks) noexcept nogil:
    """The best prefix of the order by the levels' shrunken means, less a penalty for its size."""
    cdef Cut best = _best_prefix(sample, state, level_penalty(sample, state) if shrinks else 0)
    cdef Py_ssize_t i
    if shrinks and state.n_levels > MANY_LEVELS and -INFINITY < best.score < unsplit_score(sample):
        best.position = _halve_blindly(sample, state) or best.position
    empty_left(sample, state, GINI)
    for i in range(best.position):
        _switch_side(sample, state, state.levels + row_of(sample.layout, state.order[i]), GINI)
    return best


cdef Cut _best_prefix(const NodeSample* sample, SplitState* state, double penalty) noexcept nogil:
    cdef Cut best = Cut(-INFINITY, 0, 0, 0, 0, False)
    cdef Py_ssize_t n_left = 0, n_listed, step
    cdef const Level* level
    cdef ShrunkenSide left
    left.counts, left.drift = state.left, state.positions
    start_side(sample, state, &left)
    for step in range(1, state.n_levels):
        level = state.levels + row_of(sample.layout, state.order[step - 1])
        add_level(state, &left, level)
        n_left += level.n_rows
        n_listed = step if 2 * left.weight <= sample.weight else state.n_levels - step
        if _is_allowed(sample, n_left, left.weight) and beats(
            &best, shrunken_score(sample, &left) - penalty * n_listed, 0
        ):
            best.position = step
    return best


cdef Py_ssize_t _halve_blindly(const NodeSample* sample, SplitState* state) noexcept nogil:
    """Put the first half of the levels first in the order, and count them; or return 0.

    If no set earns its size, the best is the smallest. A tree that has no other test would peel
    the levels off one by one, in quadratic time. This cut is even, and learns nothing by luck.
    """
    cdef Py_ssize_t n = state.n_levels // 2, i
    cdef double weight = 0
    for i in range(n):
        weight += state.levels[i].weight
    if not _is_allowed(sample, state.levels[n].start, weight):
        return 0
    for i in range(n):
        state.order[i] = i
    return n


cdef inline bint _is_allowed(const NodeSample* sample, Py_ssize_t n, double weight) noexcept nogil:
    """Whether a side of n rows and this weight keeps the limits on both sides."""
    return (
        sample.min_leaf <= n <= sample.n_rows - sample.min_leaf
        and min(weight, sample.weight - weight) >= sample.min_weight
    )


cdef inline void _switch_side(
    const NodeSample* sample, SplitState* state, Level* level, Objective objective
) noexcept nogil:
    cdef const ClassRun* runs = state.runs + level.first_run
    cdef double sign = -1 if level.left else 1
    cdef Py_ssize_t i
    for i in range(level.n_runs):
        move_left(sample, state, runs[i].label, sign * runs[i].weight, objective)
    level.left = not level.left


cdef void _order_levels(const NodeSample* sample, SplitState* state) noexcept nogil:
    """Order the levels by their means, each of which counts as far as it is trusted."""
    cdef Py_ssize_t i
    if sample.amounts:
        _place_by_amounts(state)
    else:
        _place_by_classes(sample, state)
    for i in range(state.n_levels):
        state.order[i] = i | <SortKey>(
            (state.levels[i].position * state.levels[i].trust + 2) * 1073741824.0
        ) << 32
    sort_keys(state.order, state.n_levels)


cdef void _place_by_amounts(SplitState* state) noexcept nogil:
    cdef double spread = 1e-300
    cdef Py_ssize_t i
    for i in range(state.n_levels):
        state.levels[i].position = state.levels[i].residual / state.levels[i].weight
        spread = max(spread, fabs(state.levels[i].position))
    for i in range(state.n_levels):
        state.levels[i].position /= spread


cdef void _place_by_classes(const NodeSample* sample, SplitState* state) noexcept nogil:
    """Give levels with similar class distributions similar positions.

    This is correspondence analysis by reciprocal averaging (Hill, 1973): a level lies at the mean
    of its classes, and a class at the mean of its levels. For two classes it is the order of their
    proportion.
    """
    cdef double* positions = state.positions
    cdef double centre, spread
    cdef Py_ssize_t n_rounds = 1 if sample.n_classes == 2 else 8, i, j, label
    cdef Level* level
    cdef const ClassRun* run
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
        for i in range(state.n_levels):
            level = state.levels + i
            level.position = 0
            for j in range(level.n_runs):
                run = state.runs + level.first_run + j
                level.position += positions[run.label] * run.weight
            level.position /= level.weight * spread     # within [-1, 1]
        n_rounds -= 1
        if not n_rounds:
            break
        for i in range(sample.n_classes):
            positions[sample.classes[i]] = 0
        for i in range(state.n_levels):
            level = state.levels + i
            for j in range(level.n_runs):
                run = state.runs + level.first_run + j
                positions[run.label] += level.position * run.weight / sample.totals[run.label]
