# The class weights on the two sides of a cut, and the criteria that score them.
#
# With L_c and R_c for the weights of class c on the left and right, and L and R for their totals,
# SSV maximises the separated pairs of rows from different classes, L R - sum(L_c R_c). Among equal
# cuts it separates the fewest pairs of the same class, sum(L_c R_c).
#
# Numeric targets count as one class. With S for the sum of the weighted residuals on the left, a
# cut lowers the squared error in proportion to S^2 / (L R).

from libc.math cimport log, rint
from libc.stdint cimport int32_t, int64_t

from fastmine._core.common.bits cimport lowest_bit
from fastmine._core.table.presort cimport KeyLayout, SortKey, class_of, row_of

cdef enum:
    BULK = 12       # from this many rows, plus one per class, recounting beats `move_left`
    BANKS = 4
    MANY_LEVELS = 32

cdef enum Objective:
    PAIRS       # the SSV criterion
    GINI
    ENTROPY
    VARIANCE

# The rows of one node. Weights are rounded so that their sums are exact in any order.
cdef struct NodeSample:
    KeyLayout layout
    const int32_t* rows    # of the table, by their numbers in the keys; NULL if those are the same
    const double* weights  # by row; NULL if all are 1
    double max_weight
    const double* x_log_x  # a table for whole numbers
    Py_ssize_t table_size  # 0 unless all weights are whole
    Py_ssize_t min_leaf    # the least rows and weight on each side
    double min_weight
    Py_ssize_t n_rows
    double weight
    double* totals         # by class
    int32_t* classes       # those with rows in the node
    Py_ssize_t n_classes
    const double* amounts  # by row; NULL for classes
    int64_t* residuals     # by row: the amount less the node's mean, weighted and scaled
    double* factors        # 1 / (L R) by L, or 0 where a side is too small; unused with weights
    double variance        # on that scale, which is also the score of a perfect cut

cdef struct ClassRun:  # the rows of one class in one level of a categorical column
    Py_ssize_t stop, label
    double weight

cdef struct Level:  # one level in a node; the missing values form a level too
    Py_ssize_t start, n_rows
    Py_ssize_t first_run, n_runs
    double weight, position
    double residual   # summed over its rows
    double evidence   # the number of equally weighted rows that it is worth
    double trust      # the share of its distance from the node's mean that shrinkage leaves
    bint left

# One thread's state in the search for a cut. Afterwards it describes the best cut's left side.
cdef struct SplitState:
    double* left                # by class
    double weight
    double left_sum, right_sum  # over classes, of weight^2 or of weight * log(weight)
    double floor                # a score that a column must beat to be of interest
    int32_t* counts             # by class, in several banks; all 0 between uses
    double* checkpoints
    double* positions           # by class
    Level* levels
    Py_ssize_t n_levels
    double correlation          # of the targets within a level
    ClassRun* runs
    SortKey* order

# Which cuts to try, and how to score them. A position counts the present values that go left.
cdef struct CutSearch:
    Objective objective
    Py_ssize_t exact_levels  # up to this many levels, every subset is tried
    double step              # least weight between probes, which return only a score; or 0
    Py_ssize_t first, last   # the range of positions for a numeric column
    bint shrinks             # whether a set of levels must earn its size
    double floor             # thresholds that score less by entropy or variance may be skipped

cdef struct Cut:
    double score              # -inf if the column allows no cut
    double tie_break
    Py_ssize_t position
    Py_ssize_t before, after  # the neighbouring positions that were tried
    bint missing_left

cdef struct ClassPair:  # the two classes of a node, and the bit of a key that tells them apart
    int32_t zero, one
    int shift


cdef inline double rounded_x_log_x(double x) noexcept nogil:
    # Rounded to a multiple of 2^-20, so that running sums do not drift and equal counts tie.
    return rint(x * log(x) * 1048576.0) / 1048576.0 if x > 0 else 0


cdef inline double x_log_x(const NodeSample* sample, double x) noexcept nogil:
    return sample.x_log_x[<Py_ssize_t>x] if x < sample.table_size else rounded_x_log_x(x)


cdef inline double _term(const NodeSample* sample, double x, Objective objective) noexcept nogil:
    return x_log_x(sample, x) if objective == ENTROPY else x * x


cdef inline Py_ssize_t table_row(const NodeSample* sample, SortKey key) noexcept nogil:
    return sample.rows[row_of(sample.layout, key)] if sample.rows else row_of(sample.layout, key)


cdef inline double weight_of(const NodeSample* sample, SortKey key) noexcept nogil:
    return sample.weights[row_of(sample.layout, key)] if sample.weights else 1


cdef inline void move_left(
    const NodeSample* sample, SplitState* state, Py_ssize_t label, double weight,
    Objective objective,
) noexcept nogil:
    """Move some weight of one class to the left side, in O(1)."""
    cdef double left = state.left[label], right = sample.totals[label] - left
    state.left[label] = left + weight
    state.weight += weight
    state.left_sum += _term(sample, left + weight, objective) - _term(sample, left, objective)
    state.right_sum += _term(sample, right - weight, objective) - _term(sample, right, objective)


cdef inline void update_sums(
    const NodeSample* sample, SplitState* state, Objective objective
) noexcept nogil:
    """Recompute the left weight and both sums from `state.left`."""
    cdef double weight = 0, left_sum = 0, right_sum = 0, left
    cdef Py_ssize_t i
    for i in range(sample.n_classes):
        left = state.left[sample.classes[i]]
        weight += left
        left_sum += _term(sample, left, objective)
        right_sum += _term(sample, sample.totals[sample.classes[i]] - left, objective)
    state.weight, state.left_sum, state.right_sum = weight, left_sum, right_sum


cdef inline void empty_left(
    const NodeSample* sample, SplitState* state, Objective objective
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(sample.n_classes):
        state.left[sample.classes[i]] = 0
    update_sums(sample, state, objective)


cdef inline bint improves(
    const NodeSample* sample, const SplitState* state, Objective objective, double squares,
    Cut* best,
) noexcept nogil:
    """Record the present cut in `best` if it is better. `squares` sums the squared totals."""
    cdef double left = state.weight, right = sample.weight - left, score, same_class = 0
    if min(left, right) < sample.min_weight:
        return False
    if objective == PAIRS:
        same_class = (squares - state.left_sum - state.right_sum) / 2
        score = left * right - same_class
    elif objective == GINI:
        score = state.left_sum / left + state.right_sum / right
    else:
        score = state.left_sum + state.right_sum - x_log_x(sample, left) - x_log_x(sample, right)
    return beats(best, score, same_class)


cdef inline double variance_score(double residual, double left, double right) noexcept nogil:
    return residual * residual * (1 / (left * right))


cdef inline bint beats(Cut* best, double score, double same_class) noexcept nogil:
    if score < best.score or (score == best.score and -same_class <= best.tie_break):
        return False
    best.score, best.tie_break = score, -same_class
    return True


cdef inline double entropy_after(const NodeSample* sample, const SplitState* state) noexcept nogil:
    """The entropy of the two sides, in nats times weight."""
    cdef double total = x_log_x(sample, state.weight), left
    cdef Py_ssize_t i
    total += x_log_x(sample, sample.weight - state.weight)
    for i in range(sample.n_classes):
        left = state.left[sample.classes[i]]
        total -= x_log_x(sample, left) + x_log_x(sample, sample.totals[sample.classes[i]] - left)
    return total


cdef inline ClassPair pair_of(const NodeSample* sample) noexcept nogil:
    cdef int32_t a = sample.classes[0], b = sample.classes[1]
    cdef int bit = lowest_bit(a ^ b), shift = sample.layout.class_shift + bit
    return ClassPair(b, a, shift) if a >> bit & 1 else ClassPair(a, b, shift)


cdef inline Py_ssize_t count_ones(const SortKey* keys, Py_ssize_t n, int shift) noexcept nogil:
    cdef SortKey total = 0, mask = <SortKey>1 << shift
    cdef Py_ssize_t i
    for i in range(n):
        total += keys[i] & mask
    return total >> shift


cdef inline void count_left(
    const NodeSample* sample, SplitState* state, const SortKey* keys, Py_ssize_t n, double sign
) noexcept nogil:
    """Add n rows to `state.left`, or with a `sign` of -1 take them from it."""
    cdef KeyLayout layout = sample.layout
    cdef int32_t* counts = state.counts
    cdef Py_ssize_t i, bank, label, total = 0
    cdef ClassPair pair
    if sample.n_classes == 1 and not sample.weights:
        state.left[sample.classes[0]] += sign * n
    elif sample.n_classes == 2 and not sample.weights:
        pair = pair_of(sample)
        total = count_ones(keys, n, pair.shift)
        state.left[pair.zero] += sign * (n - total)
        state.left[pair.one] += sign * total
    elif sample.weights or n < BULK + 2 * sample.n_classes:
        for i in range(n):
            state.left[class_of(layout, keys[i])] += sign * weight_of(sample, keys[i])
    else:
        # Consecutive rows often share a class, and increments of one counter cannot overlap.
        for i in range(n // BANKS):
            for bank in range(BANKS):
                counts[class_of(layout, keys[i * BANKS + bank]) * BANKS + bank] += 1
        for i in range(n - n % BANKS, n):
            counts[class_of(layout, keys[i]) * BANKS] += 1
        for i in range(sample.n_classes):
            label, total = sample.classes[i], 0
            for bank in range(BANKS):
                total += counts[label * BANKS + bank]
                counts[label * BANKS + bank] = 0
            state.left[label] += sign * total


cdef inline void count_classes(
    NodeSample* sample, SplitState* state, const SortKey* keys, Py_ssize_t n_classes
) noexcept nogil:
    """Fill in a sample's classes and their totals, from its rows in any order."""
    cdef Py_ssize_t label
    for label in range(n_classes):
        sample.classes[label] = label
        state.left[label] = 0
    sample.n_classes = n_classes
    count_left(sample, state, keys, sample.n_rows, 1)
    sample.n_classes, sample.weight = 0, 0
    for label in range(n_classes):
        sample.totals[label] = state.left[label]
        sample.weight += state.left[label]
        sample.classes[sample.n_classes] = label
        sample.n_classes += state.left[label] > 0
