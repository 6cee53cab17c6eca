"""The best test on one sorted column of one node."""

from libc.math cimport INFINITY, fabs, log, rint

from fastmine._core.bits cimport scramble
from fastmine._core.words cimport (
    class_of, count_below, count_present, end_of_run, row_of, sort_words,
)

cdef enum:
    BULK = 12           # from this many rows, and one more for each class, counting beats moving
    EXACT_LEVELS = 8    # every subset of this many levels is tried
    TABLE_SIZE = 4096

cdef double X_LOG_X[TABLE_SIZE]
for _x in range(TABLE_SIZE):
    X_LOG_X[_x] = _rounded_x_log_x(_x)


cdef inline double _rounded_x_log_x(double x) noexcept nogil:
    # On a grid, so that running sums do not drift and equal counts tie exactly.
    return rint(x * log(x) * 1048576.0) / 1048576.0 if x > 0 else 0


cdef inline double _x_log_x(const Sample* sample, double x) noexcept nogil:
    return X_LOG_X[<Py_ssize_t>x] if sample.whole and x < TABLE_SIZE else _rounded_x_log_x(x)


cdef double x_log_x(const Sample* sample, double x) noexcept nogil:
    return _x_log_x(sample, x)


cdef inline double _term(const Sample* sample, double x, Objective objective) noexcept nogil:
    return _x_log_x(sample, x) if objective == ENTROPY else x * x


cdef inline double _weight_of(const Sample* sample, Word word) noexcept nogil:
    return sample.weights[row_of(sample.layout, word)] if sample.weights else 1


cdef inline void _move(
    const Sample* sample, Tally* tally, Py_ssize_t label, double weight, Objective objective
) noexcept nogil:
    """Move some weight of one class to the left side, in O(1)."""
    cdef double left = tally.left[label], right = sample.totals[label] - left
    tally.left[label] = left + weight
    tally.weight += weight
    tally.left_sum += _term(sample, left + weight, objective) - _term(sample, left, objective)
    tally.right_sum += _term(sample, right - weight, objective) - _term(sample, right, objective)


cdef inline void _add_up(const Sample* sample, Tally* tally, Objective objective) noexcept nogil:
    cdef double weight = 0, left_sum = 0, right_sum = 0, left
    cdef Py_ssize_t i
    for i in range(sample.n_classes):
        left = tally.left[sample.classes[i]]
        weight += left
        left_sum += _term(sample, left, objective)
        right_sum += _term(sample, sample.totals[sample.classes[i]] - left, objective)
    tally.weight, tally.left_sum, tally.right_sum = weight, left_sum, right_sum


cdef inline void _clear(const Sample* sample, Tally* tally, Objective objective) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(sample.n_classes):
        tally.left[sample.classes[i]] = 0
    _add_up(sample, tally, objective)


cdef inline bint _improves(
    const Sample* sample, const Tally* tally, Objective objective, double squares, Cut* best
) noexcept nogil:
    """Record the tally's score in `best` if it is better. `squares` sums the squared totals."""
    cdef double left = tally.weight, right = sample.weight - left, score, broken = 0
    if objective == PAIRS:
        broken = (squares - tally.left_sum - tally.right_sum) / 2
        score = left * right - broken
    elif objective == GINI:
        score = tally.left_sum / left + tally.right_sum / right
    else:
        score = tally.left_sum + tally.right_sum - _x_log_x(sample, left) - _x_log_x(sample, right)
    if score < best.score or (score == best.score and -broken <= best.tie_break):
        return False
    best.score, best.tie_break = score, -broken
    return True


cdef double entropy_after(const Sample* sample, const Tally* tally) noexcept nogil:
    """The entropy of the two sides, in nats times weight."""
    cdef double total = _x_log_x(sample, tally.weight), left
    cdef Py_ssize_t i
    total += _x_log_x(sample, sample.weight - tally.weight)
    for i in range(sample.n_classes):
        left = tally.left[sample.classes[i]]
        total -= _x_log_x(sample, left) + _x_log_x(sample, sample.totals[sample.classes[i]] - left)
    return total


cdef void _count(
    const Sample* sample, Tally* tally, const Word* words, Py_ssize_t n, double sign
) noexcept nogil:
    """Add rows to `tally.left`, or take them from it."""
    cdef Layout layout = sample.layout
    cdef int32_t* counts = tally.counts
    cdef Py_ssize_t i, bank, low, high, label
    cdef Word total = 0, mask = layout.low_mask & ~layout.row_mask
    if sample.weights or n < BULK:
        for i in range(n):
            tally.left[class_of(layout, words[i])] += sign * _weight_of(sample, words[i])
    elif sample.n_classes == 2:
        low, high = sample.classes[0], sample.classes[1]
        for i in range(n):
            total += words[i] & mask
        i = (<Py_ssize_t>(total >> layout.class_shift) - n * low) // (high - low)
        tally.left[low] += sign * (n - i)
        tally.left[high] += sign * i
    else:
        # Neighbours often share a class, and would wait for each other in one counter.
        for i in range(n // BANKS):
            for bank in range(BANKS):
                counts[class_of(layout, words[i * BANKS + bank]) * BANKS + bank] += 1
        for i in range(n - n % BANKS, n):
            counts[class_of(layout, words[i]) * BANKS] += 1
        for i in range(sample.n_classes):
            label, total = sample.classes[i], 0
            for bank in range(BANKS):
                total += counts[label * BANKS + bank]
                counts[label * BANKS + bank] = 0
            tally.left[label] += sign * <Py_ssize_t>total


cdef void count_classes(
    Sample* sample, Tally* tally, const Word* words, Py_ssize_t n_classes
) noexcept nogil:
    """Fill in a sample's classes and their totals, from its rows in any order."""
    cdef Py_ssize_t label
    for label in range(n_classes):
        sample.classes[label] = label
        tally.left[label] = 0
    sample.n_classes = n_classes
    _count(sample, tally, words, sample.n_rows, 1)
    sample.n_classes, sample.weight = 0, 0
    for label in range(n_classes):
        sample.totals[label] = tally.left[label]
        sample.weight += tally.left[label]
        sample.classes[sample.n_classes] = label
        sample.n_classes += tally.left[label] > 0


cdef Cut cut_numbers(
    const Sample* sample, Tally* tally, const Word* words, Search search
) noexcept nogil:
    """The best threshold, with the missing values on the better side."""
    cdef Py_ssize_t n = count_present(sample.layout, words, sample.n_rows), position
    cdef Py_ssize_t n_missing = sample.n_rows - n
    cdef Cut best = Cut(-INFINITY, 0, 0, 0, 0, False)
    _clear(sample, tally, search.objective)
    cdef double squares = tally.right_sum
    position = _scan(sample, tally, words, n, False, search, squares, &best)
    if n_missing:
        _clear(sample, tally, search.objective)
        _count(sample, tally, words + n, n_missing, 1)
        _add_up(sample, tally, search.objective)
        position = _scan(sample, tally, words, n, True, search, squares, &best)
        if not best.missing_left:
            _count(sample, tally, words + n, n_missing, -1)
    if position > best.position:
        _count(sample, tally, words + best.position, position - best.position, -1)
    else:
        _count(sample, tally, words + position, best.position - position, 1)
    _add_up(sample, tally, GINI)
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
    cdef Py_ssize_t next_look = 0 if objective == PAIRS and n > 2 * bulk else n
    cdef double lead, least, most
    cdef bint improved = False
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
        if stop - position >= bulk:
            _count(sample, tally, words + position, stop - position, 1)
            _add_up(sample, tally, objective)
        else:
            for i in range(position, stop):
                _move(
                    sample, tally, class_of(layout, words[i]), _weight_of(sample, words[i]),
                    objective,
                )
        if improved:
            best.after = stop
        improved = first <= stop <= last and _improves(sample, tally, objective, squares, best)
        if improved:
            best.before, best.position, best.after = position, stop, stop
            best.missing_left = missing_left
        position = stop
    return position


cdef inline Py_ssize_t _step(
    const Sample* sample, const Word* words, Py_ssize_t position, Py_ssize_t last, double weight
) noexcept nogil:
    """The position after some more weight, a whole number."""
    if not sample.weights:
        return position + <Py_ssize_t>weight
    while weight > 0 and position < last:
        weight -= _weight_of(sample, words[position])
        position += 1
    return position


cdef Cut cut_symbols(
    const Sample* sample, Tally* tally, const Word* words, Objective objective
) noexcept nogil:
    """The best subset of a few levels, or the best start of a line-up of many."""
    _gather_levels(sample, tally, words)
    _clear(sample, tally, objective)
    cdef double squares = tally.right_sum
    cdef Cut best = Cut(-INFINITY, 0, 0, 0, 0, False)
    # For two classes and an impurity, the best subset is a start of the line-up (Breiman).
    cdef bint exact = tally.n_levels <= (
        3 if sample.n_classes == 2 and objective != PAIRS and sample.min_leaf == 1 else EXACT_LEVELS
    )
    cdef Py_ssize_t n_steps = (1 << (tally.n_levels - 1) if exact else tally.n_levels) - 1
    cdef Py_ssize_t n_left = 0, step, i
    cdef Level* level
    if not exact:
        _line_up(sample, tally)
    for step in range(1, n_steps + 1):
        if exact:       # a Gray code: one level changes sides at each step
            i = 0
            while not step >> i & 1:
                i += 1
        else:
            i = row_of(sample.layout, tally.order[step - 1])
        level = tally.levels + i
        _switch(sample, tally, level, objective)
        n_left += level.n_rows if level.left else -level.n_rows
        if (
            sample.min_leaf <= n_left <= sample.n_rows - sample.min_leaf
            and _improves(sample, tally, objective, squares, &best)
        ):
            best.position = step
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
        _move(sample, tally, shares[i].label, sign * shares[i].weight, objective)
    level.left = not level.left


cdef void _gather_levels(const Sample* sample, Tally* tally, const Word* words) noexcept nogil:
    """Tabulate levels against classes, sparsely. Words of one level are in order of class."""
    cdef Layout layout = sample.layout, by_class = sample.layout
    by_class.low_mask = layout.row_mask
    cdef Py_ssize_t start = 0, n_shares = 0, stop, end, i
    cdef Level* level
    cdef double weight
    tally.n_levels = 0
    while start < sample.n_rows:
        end = end_of_run(layout, words, start, sample.n_rows)
        level = tally.levels + tally.n_levels
        level[0] = Level(start, end - start, n_shares, 0, 0, 0, False)
        tally.n_levels += 1
        while start < end:
            stop = end_of_run(by_class, words, start, end)
            weight = stop - start
            if sample.weights:
                weight = 0
                for i in range(start, stop):
                    weight += _weight_of(sample, words[i])
            tally.shares[n_shares] = Share(class_of(layout, words[start]), weight)
            n_shares += 1
            level.n_shares += 1
            level.weight += weight
            start = stop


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
