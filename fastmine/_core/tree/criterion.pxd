# The class counts on the two sides of a cut, and the criteria that score them.

from libc.math cimport log, rint
from libc.stdint cimport int32_t

from fastmine._core.common.bits cimport lowest_bit
from fastmine._core.table.presort cimport Layout, Word, class_of, row_of

cdef enum:
    BULK = 12       # from this many rows, and one more for each class, counting beats moving
    BANKS = 4

cdef enum Objective:
    PAIRS       # the SSV criterion
    GINI
    ENTROPY

# The rows of one node. Weights lie on a grid on which their sums are exact.
cdef struct Sample:
    Layout layout
    const double* weights       # by row; NULL if all are 1
    double max_weight
    const double* x_log_x       # a table for whole numbers
    Py_ssize_t table_size       # 0 unless all weights are whole
    Py_ssize_t min_leaf         # the least rows and weight on each side
    double min_weight
    Py_ssize_t n_rows
    double weight
    double* totals              # by class
    int32_t* classes            # those with rows in the node
    Py_ssize_t n_classes

cdef struct Share:              # the weight of one class in one level of a symbol
    Py_ssize_t stop, label
    double weight

cdef struct Level:              # one level of a symbol in a node; missing is a level too
    Py_ssize_t start, n_rows
    Py_ssize_t first_share, n_shares
    double weight, position
    bint left

# One thread's state in a search. Afterwards it describes the left side of the best cut.
cdef struct Tally:
    double* left                # by class
    double weight
    double left_sum, right_sum  # over classes, of weight^2 or of weight * log(weight)
    int32_t* counts             # by class, in several banks; all 0 between uses
    double* positions           # by class
    Level* levels
    Py_ssize_t n_levels
    Share* shares
    Word* order

# Which cuts to try, and how to score them. A position counts the present values that go left.
cdef struct Search:
    Objective objective
    Py_ssize_t exact_levels     # symbols: up to this many, every subset is tried
    double step                 # least weight between thresholds; if any, only a score is due
    Py_ssize_t first, last      # numbers: the range of positions

cdef struct Cut:
    double score                # -inf if the column allows no cut
    double tie_break
    Py_ssize_t position
    Py_ssize_t before, after    # the neighbouring positions that were tried
    bint missing_left

cdef struct Pair:       # the two classes of a node, and a bit of the words that tells them apart
    int32_t zero, one
    int shift


cdef inline double rounded_x_log_x(double x) noexcept nogil:
    # On a grid, so that running sums do not drift and equal counts tie exactly.
    return rint(x * log(x) * 1048576.0) / 1048576.0 if x > 0 else 0


cdef inline double x_log_x(const Sample* sample, double x) noexcept nogil:
    return sample.x_log_x[<Py_ssize_t>x] if x < sample.table_size else rounded_x_log_x(x)


cdef inline double _term(const Sample* sample, double x, Objective objective) noexcept nogil:
    return x_log_x(sample, x) if objective == ENTROPY else x * x


cdef inline double weight_of(const Sample* sample, Word word) noexcept nogil:
    return sample.weights[row_of(sample.layout, word)] if sample.weights else 1


cdef inline void move_left(
    const Sample* sample, Tally* tally, Py_ssize_t label, double weight, Objective objective
) noexcept nogil:
    """Move some weight of one class to the left side, in O(1)."""
    cdef double left = tally.left[label], right = sample.totals[label] - left
    tally.left[label] = left + weight
    tally.weight += weight
    tally.left_sum += _term(sample, left + weight, objective) - _term(sample, left, objective)
    tally.right_sum += _term(sample, right - weight, objective) - _term(sample, right, objective)


cdef inline void add_up(const Sample* sample, Tally* tally, Objective objective) noexcept nogil:
    cdef double weight = 0, left_sum = 0, right_sum = 0, left
    cdef Py_ssize_t i
    for i in range(sample.n_classes):
        left = tally.left[sample.classes[i]]
        weight += left
        left_sum += _term(sample, left, objective)
        right_sum += _term(sample, sample.totals[sample.classes[i]] - left, objective)
    tally.weight, tally.left_sum, tally.right_sum = weight, left_sum, right_sum


cdef inline void clear(const Sample* sample, Tally* tally, Objective objective) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(sample.n_classes):
        tally.left[sample.classes[i]] = 0
    add_up(sample, tally, objective)


cdef inline bint improves(
    const Sample* sample, const Tally* tally, Objective objective, double squares, Cut* best
) noexcept nogil:
    """Record the tally's score in `best` if it is better. `squares` sums the squared totals."""
    cdef double left = tally.weight, right = sample.weight - left, score, broken = 0
    if min(left, right) < sample.min_weight:
        return False
    if objective == PAIRS:
        broken = (squares - tally.left_sum - tally.right_sum) / 2
        score = left * right - broken
    elif objective == GINI:
        score = tally.left_sum / left + tally.right_sum / right
    else:
        score = tally.left_sum + tally.right_sum - x_log_x(sample, left) - x_log_x(sample, right)
    return beats(best, score, broken)


cdef inline bint beats(Cut* best, double score, double broken) noexcept nogil:
    if score < best.score or (score == best.score and -broken <= best.tie_break):
        return False
    best.score, best.tie_break = score, -broken
    return True


cdef inline double entropy_after(const Sample* sample, const Tally* tally) noexcept nogil:
    """The entropy of the two sides, in nats times weight."""
    cdef double total = x_log_x(sample, tally.weight), left
    cdef Py_ssize_t i
    total += x_log_x(sample, sample.weight - tally.weight)
    for i in range(sample.n_classes):
        left = tally.left[sample.classes[i]]
        total -= x_log_x(sample, left) + x_log_x(sample, sample.totals[sample.classes[i]] - left)
    return total


cdef inline Pair pair_of(const Sample* sample) noexcept nogil:
    cdef int32_t a = sample.classes[0], b = sample.classes[1]
    cdef int bit = lowest_bit(a ^ b), shift = sample.layout.class_shift + bit
    return Pair(b, a, shift) if a >> bit & 1 else Pair(a, b, shift)


cdef inline Py_ssize_t count_ones(const Word* words, Py_ssize_t n, int shift) noexcept nogil:
    cdef Word total = 0, mask = <Word>1 << shift
    cdef Py_ssize_t i
    for i in range(n):
        total += words[i] & mask
    return total >> shift


cdef inline void count_left(
    const Sample* sample, Tally* tally, const Word* words, Py_ssize_t n, double sign
) noexcept nogil:
    """Add rows to `tally.left`, or take them from it."""
    cdef Layout layout = sample.layout
    cdef int32_t* counts = tally.counts
    cdef Py_ssize_t i, bank, label, total = 0
    cdef Pair pair
    if sample.n_classes == 2 and not sample.weights:
        pair = pair_of(sample)
        total = count_ones(words, n, pair.shift)
        tally.left[pair.zero] += sign * (n - total)
        tally.left[pair.one] += sign * total
    elif sample.weights or n < BULK + 2 * sample.n_classes:
        for i in range(n):
            tally.left[class_of(layout, words[i])] += sign * weight_of(sample, words[i])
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
            tally.left[label] += sign * total


cdef inline void count_classes(
    Sample* sample, Tally* tally, const Word* words, Py_ssize_t n_classes
) noexcept nogil:
    """Fill in a sample's classes and their totals, from its rows in any order."""
    cdef Py_ssize_t label
    for label in range(n_classes):
        sample.classes[label] = label
        tally.left[label] = 0
    sample.n_classes = n_classes
    count_left(sample, tally, words, sample.n_rows, 1)
    sample.n_classes, sample.weight = 0, 0
    for label in range(n_classes):
        sample.totals[label] = tally.left[label]
        sample.weight += tally.left[label]
        sample.classes[sample.n_classes] = label
        sample.n_classes += tally.left[label] > 0
