# The class weights at regular positions of a sorted column, and a bound on the information that
# any cut between two such checkpoints can gain.

from libc.math cimport INFINITY, sqrt

from fastmine._core.table.presort cimport SortKey, end_of_run
from fastmine._core.tree.criterion cimport NodeSample, SplitState, count_left

cdef enum:      # a checkpoint is a row of `state.checkpoints`
    POSITION
    WEIGHT      # on its left
    CLASSES     # that weight for each of the node's classes


cdef inline double* checkpoint(
    const NodeSample* sample, const SplitState* state, Py_ssize_t index
) noexcept nogil:
    return state.checkpoints + index * (CLASSES + sample.n_classes)


cdef inline Py_ssize_t place_checkpoints(
    const NodeSample* sample, SplitState* state, const SortKey* keys, Py_ssize_t n,
    Py_ssize_t first, Py_ssize_t last,
) noexcept nogil:
    """Place one at 0, and others between values from `first` to `last`. Returns the last index."""
    cdef Py_ssize_t spacing = CLASSES + sample.n_classes + <Py_ssize_t>(sqrt(n) / 2)
    cdef Py_ssize_t position = 0, index = 0, stop, i
    cdef double* point
    while True:
        point = checkpoint(sample, state, index)
        point[POSITION], point[WEIGHT] = position, 0
        for i in range(sample.n_classes):
            point[CLASSES + i] = state.left[sample.classes[i]]
            point[WEIGHT] += point[CLASSES + i]
        if position >= last:
            return index
        stop = end_of_run(sample.layout, keys, min(max(position + spacing, first), last) - 1, n)
        count_left(sample, state, keys + position, stop - position, 1)
        position, index = stop, index + 1


cdef inline Py_ssize_t go_to(
    const NodeSample* sample, SplitState* state, const double* point
) noexcept nogil:
    """Put a checkpoint's weights in `state.left`, and return its position."""
    cdef Py_ssize_t i
    for i in range(sample.n_classes):
        state.left[sample.classes[i]] = point[CLASSES + i]
    return <Py_ssize_t>point[POSITION]


cdef inline double gain_bound(
    const NodeSample* sample, const double* start, const double* stop
) noexcept nogil:
    """At least the gain of every cut from one checkpoint to another, in nats times weight.

    The gain sums x log(x / m) - x + m over both sides and all classes, where x is the class's
    weight on that side and m is what its share of the node would give it. Each such term is at most
    (x - m)^2 / (m + min(x, m)), which is tight where x is close to m and takes no logarithm.
    """
    cdef double left = start[WEIGHT], right = sample.weight - stop[WEIGHT]
    cdef double between = stop[WEIGHT] - left, unit = 1 / sample.weight, bound = 0
    cdef double total, share, own, excess, on_left, on_right
    cdef Py_ssize_t i
    if min(left, right) <= 0:
        return INFINITY
    for i in range(sample.n_classes):
        total, own = sample.totals[sample.classes[i]], stop[CLASSES + i] - start[CLASSES + i]
        share = total * unit
        # x - m is farthest from 0 if the class's rows in between all come first, or all last.
        excess = start[CLASSES + i] - share * left
        excess = max(excess + (1 - share) * own, share * (between - own) - excess)
        on_left = share * left + min(start[CLASSES + i], share * left)
        on_right = share * right + min(total - stop[CLASSES + i], share * right)
        bound += excess * excess * (on_left + on_right) / (on_left * on_right)
    return bound
