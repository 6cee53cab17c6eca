# How far the mean of each level in a node is to be believed.
#
# The levels' means are taken as random effects, whose variance is estimated from the node. A set
# of levels is then scored on their posterior means, which luck does not inflate, however many
# levels there are to choose from. Each level that the test lists pays a penalty on top.

from libc.math cimport log

from fastmine._core.table.presort cimport SortKey
from fastmine._core.tree.criterion cimport (
    ClassRun, Level, NodeSample, SplitState, variance_score, weight_of,
)


cdef inline void shrink_levels(
    const NodeSample* sample, SplitState* state, const SortKey* keys
) noexcept nogil:
    """Set each level's `evidence` and `trust`, by the moment estimate of intraclass correlation."""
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
    if room > 0.5:
        correlation = (chi_square - n_free) / room
    correlation = min(max(correlation, 1e-6), 1 - 1e-6)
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
    """What listing one level takes from a score."""
    cdef double evidence = 0
    cdef Py_ssize_t i
    if state.n_levels == 2:
        return 0
    for i in range(state.n_levels):
        evidence += state.levels[i].evidence
    return 0.25 / evidence * (2 * sample.variance if sample.amounts else sample.weight)


cdef inline double shrunken_score(
    const NodeSample* sample, const double* counts, double residual, double trusted, double left
) noexcept nogil:
    """The score of a side of weight `left`, of which all but `trusted` is like the whole node.

    `counts`, by class, and `residual` are sums over the trusted part.
    """
    cdef double right = sample.weight - left, score = 0, total, own
    cdef Py_ssize_t i
    if sample.amounts:
        return variance_score(residual, left, right)
    for i in range(sample.n_classes):
        total = sample.totals[sample.classes[i]]
        own = counts[sample.classes[i]] + (left - trusted) * total / sample.weight
        score += _log_likelihood(own, left) + _log_likelihood(total - own, right)
    return score


cdef inline double _log_likelihood(double part, double whole) noexcept nogil:
    return part * log(part / whole) if part > 0 else 0
