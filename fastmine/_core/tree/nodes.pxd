# The nodes that trees and rule sets are compiled to, and the test that sends a row left or right.

from libc.math cimport INFINITY
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t

from fastmine._core.common.matrix cimport Matrix, cell

cpdef enum Kind:
    LEAF
    NUMBER       # left if value <= threshold
    CATEGORICAL  # left if the value is the index of one of the terms, which are in rising order
    OBLIQUE      # left if the sum of weight * column[index] over the terms <= threshold

# A tree is an array of nodes in preorder, so the left child is the next node. A leaf is a test
# that sends every row right by 0 nodes.
cdef struct Node:
    double threshold
    int32_t column
    int32_t right           # distance to the right child
    int16_t kind
    int8_t negated          # rules only: left and right change places for present values
    int8_t missing_left
    int32_t label           # the class of least cost among the node's training rows
    int32_t first_term, n_terms
    double weight, cost, entropy    # of those rows: sums, not means

cdef struct Term:
    int64_t index
    double weight


cdef inline double project(
    const Matrix* X, Py_ssize_t row, const Term* terms, Py_ssize_t n_terms
) noexcept nogil:
    # Rules add the terms in this order too, so they round alike.
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(n_terms):
        total += terms[i].weight * cell(X, row, terms[i].index)
    return total


cdef inline bint is_listed(double level, const Term* terms, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t half
    while n > 4:
        half = n >> 1
        terms += half * (terms[half].index <= level)
        n -= half
    # Up to four terms are left, which these comparisons cover without a loop to mispredict.
    return n > 0 and (
        (terms[0].index == level) | (terms[(n - 1) >> 1].index == level)
        | (terms[n >> 1].index == level) | (terms[n - 1].index == level)
    )


cdef inline int32_t goes_left(
    const Node* node, const Term* terms, const Matrix* X, Py_ssize_t row
) noexcept nogil:
    """Return 1 or 0, without branching on the value. `terms` is NULL if the tree has none."""
    cdef double value
    cdef int32_t left
    if terms and node.kind == OBLIQUE:
        value = project(X, row, terms + node.first_term, node.n_terms)
    else:
        value = cell(X, row, node.column)
    if terms and node.kind == CATEGORICAL:
        left = is_listed(value, terms + node.first_term, node.n_terms)
    else:
        left = value <= node.threshold
    return left ^ node.negated ^ (<int32_t>(value != value) & (node.missing_left ^ node.negated))


cdef inline void make_leaf(Node* node) noexcept nogil:
    node.kind, node.threshold = LEAF, -INFINITY
    node.column = node.right = node.first_term = node.n_terms = 0
    node.negated = node.missing_left = False


cdef inline double cost_of(
    const double[:, ::1] costs, Py_ssize_t label, Py_ssize_t decision
) noexcept nogil:
    return label != decision if costs is None else costs[label, decision]
