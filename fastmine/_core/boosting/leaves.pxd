# The values of a tree's leaves: Newton steps from the sums of their rows' gradients and hessians.

from libc.stdint cimport int8_t, int64_t, uint8_t

from fastmine._core.boosting.trees cimport MAX_LEAVES, Node

cdef enum:
    SUM_UNIT = 1 << 24      # sums are whole numbers, so that none depends on the threads

cdef struct Sums:
    double gradient, hessian

cdef struct Step:
    double l2, parent_l2    # hessians that draw a value towards 0, and towards its parent's
    double limit            # of a value, before the rate
    double rate


cdef inline void add_by_leaf(
    const uint8_t* leaves, const float* gradients, const float* hessians, Py_ssize_t n_rows,
    Py_ssize_t n_leaves, int64_t* totals,
) noexcept nogil:
    """Add a block's gradients and hessians to two `totals` for each leaf."""
    # Rows take turns among four copies, so that one need not wait for the last to be stored.
    cdef float sums[8 * MAX_LEAVES]
    cdef float* own
    cdef Py_ssize_t i, turn
    for i in range(8 * n_leaves):
        sums[i] = 0
    for i in range(n_rows // 4):
        for turn in range(4):
            own = sums + 8 * leaves[4 * i + turn] + 2 * turn
            own[0], own[1] = own[0] + gradients[4 * i + turn], own[1] + hessians[4 * i + turn]
    for i in range(2 * n_leaves):
        own = sums + 8 * (i // 2) + i % 2
        totals[i] += <int64_t>((own[0] + own[2] + (own[4] + own[6])) * <double>SUM_UNIT)


cdef inline double _newton(
    Sums sums, Step step, double low, double high, double parent
) noexcept nogil:
    cdef double hessian = sums.hessian + step.l2 + step.parent_l2
    return min(max((step.parent_l2 * parent - sums.gradient) / hessian, low), high)


cdef inline void leaf_values(
    const Node* nodes, Py_ssize_t n_leaves, Sums* sums, const int8_t* signs, Step step,
    float* values,
) noexcept nogil:
    """Set the values of one output, and overwrite the leaves' `sums`.

    A split on a monotonic column bounds all values on each side by a point between the two sides.
    """
    cdef Sums lefts[MAX_LEAVES]
    cdef double low[MAX_LEAVES]
    cdef double high[MAX_LEAVES]
    cdef double own[MAX_LEAVES]
    cdef Py_ssize_t i, parent
    cdef double middle
    # Undoing the splits from the last leaves each node with the sums of the two sides it made.
    for i in range(n_leaves - 1, 0, -1):
        parent = nodes[i].parent
        lefts[i] = sums[parent]
        sums[parent].gradient += sums[i].gradient
        sums[parent].hessian += sums[i].hessian
    low[0], high[0] = -step.limit, step.limit
    own[0] = _newton(sums[0], step, low[0], high[0], 0)
    for i in range(1, n_leaves):
        parent = nodes[i].parent
        low[i], high[i] = low[parent], high[parent]
        own[i] = _newton(sums[i], step, low[i], high[i], own[parent])
        own[parent] = _newton(lefts[i], step, low[i], high[i], own[parent])
        middle = (own[i] + own[parent]) / 2
        if signs[nodes[i].column] > 0:
            low[i] = high[parent] = middle
        elif signs[nodes[i].column] < 0:
            high[i] = low[parent] = middle
    for i in range(n_leaves):
        values[i] = step.rate * min(max(own[i], low[i]), high[i])
