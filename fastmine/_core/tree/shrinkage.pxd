# How far the mean of each level in a node is to be believed.
#
# The levels' means are taken as random effects, whose variance is estimated from the node. A set
# of levels is then scored on their posterior means, which luck does not inflate, however many
# levels there are to choose from. Each level that the test lists pays a penalty on top.

from libc.math cimport log, sqrt

from fastmine._core.table.presort cimport SortKey
from fastmine._core.tree.criterion cimport (
    ClassRun, Level, NodeSample, SplitState, variance_score, weight_of,
)

cdef struct ShrunkenSide:  # sums over some levels, in which each counts as far as it is trusted
    double weight       # in full
    double trusted, residual
    double* counts      # by class
    # Uneven trust moves the node's own mean, or each class's share, by this much:
    double mean
    double* drift


cdef inline void shrink_levels(
    const NodeSample* sample, SplitState* state, const SortKey* keys
) noexcept nogil:
    """Set each level's `evidence` and `trust`, by the moment estimate of intraclass correlation.

    `state.correlation` holds a lower limit for that, and receives it.
    """
    cdef double chi_square = 0, total = 0, squares = 0, n_free = state.n_levels - 1
    cdef double room, correlation = 0
    cdef Level* level
    cdef Py_ssize_t i
    for i in range(state.n_levels):
        level = state.levels + i
        level.evidence = _evidence(sample, level, keys)
        chi_square += level.evidence * _distance(sample, state, level)
        total += level.evidence
        squares += level.evidence * level.evidence
    if state.n_levels == 2:     # there is no set to choose
        return
    room = total - squares / total - n_free
    if room > 0.5:      # with 1.5 standard errors taken off
        correlation = (chi_square - n_free - 1.5 * sqrt(2 * n_free)) / room
    correlation = state.correlation = min(max(correlation, state.correlation, 1e-6), 1 - 1e-6)
    for i in range(state.n_levels):
        level = state.levels + i
        level.trust = level.evidence * correlation / (1 + (level.evidence - 1) * correlation)


cdef inline double _evidence(
    const NodeSample* sample, const Level* level, const SortKey* keys
) noexcept nogil:
    """Whole weights count as copies of rows. Others give Kish's effective number of rows."""
    cdef double squares = 0, share
    cdef Py_ssize_t i
    if sample.table_size:
        return level.weight
    for i in range(level.start, level.start + level.n_rows):
        share = weight_of(sample, keys[i]) / level.weight
        squares += share * share
    return 1 / squares


cdef inline double _distance(
    const NodeSample* sample, const SplitState* state, const Level* level
) noexcept nogil:
    """The squared distance of a level's mean from the node's, where one row is expected at 1."""
    cdef double total = 0, mean = level.residual / level.weight
    cdef const ClassRun* run
    cdef Py_ssize_t i
    if sample.amounts:
        return mean * mean / sample.variance
    for i in range(level.n_runs):
        run = state.runs + level.first_run + i
        total += run.weight * run.weight / sample.totals[run.label]
    return (total * sample.weight / (level.weight * level.weight) - 1) / (sample.n_classes - 1)


cdef inline double level_penalty(const NodeSample* sample, const SplitState* state) noexcept nogil:
    """What listing one level takes from a score: a quarter of a nat.

    Held-out loss is flat from 0.1 to 1, where sets are a quarter shorter.
    """
    cdef double evidence = 0
    cdef Py_ssize_t i
    if state.n_levels == 2:
        return 0
    for i in range(state.n_levels):
        evidence += state.levels[i].evidence
    return 0.25 / evidence * (2 * sample.variance if sample.amounts else sample.weight)


cdef inline void start_side(
    const NodeSample* sample, const SplitState* state, ShrunkenSide* side
) noexcept nogil:
    """Make the side empty, given memory in its two pointers."""
    cdef Py_ssize_t label, i
    _empty(sample, side)
    for i in range(state.n_levels):
        add_level(state, side, state.levels + i)
    side.mean = side.residual / sample.weight
    for i in range(sample.n_classes):
        label = sample.classes[i]
        side.drift[label] = _excess(sample, side, label) / sample.weight
    _empty(sample, side)


cdef inline void _empty(const NodeSample* sample, ShrunkenSide* side) noexcept nogil:
    cdef Py_ssize_t i
    side.weight = side.trusted = side.residual = 0
    for i in range(sample.n_classes):
        side.counts[sample.classes[i]] = 0


cdef inline void add_level(
    const SplitState* state, ShrunkenSide* side, const Level* level
) noexcept nogil:
    cdef Py_ssize_t i
    side.weight += level.weight
    side.trusted += level.trust * level.weight
    side.residual += level.trust * level.residual
    for i in range(level.first_run, level.first_run + level.n_runs):
        side.counts[state.runs[i].label] += level.trust * state.runs[i].weight


cdef inline double _excess(
    const NodeSample* sample, const ShrunkenSide* side, Py_ssize_t label
) noexcept nogil:
    """How far a class's trusted weight is above its share."""
    return side.counts[label] - side.trusted / sample.weight * sample.totals[label]


cdef inline double shrunken_score(
    const NodeSample* sample, const ShrunkenSide* side
) noexcept nogil:
    """The score by variance or entropy, if the levels' means were their shrunken ones."""
    cdef double left = side.weight, right = sample.weight - left, score = 0, total, own
    cdef Py_ssize_t label, i
    if sample.amounts:
        return variance_score(side.residual - left * side.mean, left, right)
    for i in range(sample.n_classes):
        label = sample.classes[i]
        total = sample.totals[label]
        own = left * (total / sample.weight - side.drift[label]) + _excess(sample, side, label)
        own = min(max(own, 0), total)
        score += _log_likelihood(own, left) + _log_likelihood(total - own, right)
    return score


cdef inline double unsplit_score(const NodeSample* sample) noexcept nogil:
    """The shrunken score of a test that gains nothing."""
    cdef double score = 0
    cdef Py_ssize_t i
    for i in range(sample.n_classes):
        score += _log_likelihood(sample.totals[sample.classes[i]], sample.weight)
    return score


cdef inline double _log_likelihood(double part, double whole) noexcept nogil:
    return part * log(part / whole) if part > 0 else 0
