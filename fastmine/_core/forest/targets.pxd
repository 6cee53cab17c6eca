# What a node of a growing tree knows of its rows' classes or numbers, and what its leaf stores.

from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy, memset

from fastmine._core.forest.nodes cimport MIXED_LEAF, PURE_LEAF, VALUE_LEAF, ClassShare, PackedNode
from fastmine._core.forest.worker cimport ForestData, OpenNode, Worker
from fastmine._core.hist.rows cimport LabelledRow, ValuedRow

cdef struct Moments:    # of the targets of some rows
    double weight, mean
    double spread       # at least the sum of weight * |target - mean|, and 0 if they are equal


cdef inline Py_ssize_t count_classes(
    Worker* w, const OpenNode* node, Py_ssize_t first
) noexcept nogil:
    """Set the node's class totals, and return the number of classes that it has.

    Only those classes are kept, in `class_stack` from `first` on, and the rows' labels are
    renumbered to match. Histograms thus get narrower as the tree gets deeper.
    """
    cdef LabelledRow* rows = <LabelledRow*>w.rows
    cdef int32_t* counts = w.counts
    cdef Py_ssize_t i, k = 0
    cdef int32_t total = 0, ones = 0
    cdef double weight = 0, squares = 0
    if node.n_classes == 2:
        for i in range(node.start, node.stop):
            total += rows[i].weight
            ones += rows[i].weight * rows[i].label
        counts[0], counts[1] = total - ones, ones
    else:
        memset(counts, 0, node.n_classes * sizeof(int32_t))
        for i in range(node.start, node.stop):
            counts[rows[i].label] += rows[i].weight
    for i in range(node.n_classes):
        total, counts[i] = counts[i], k     # from here on, `counts` holds the new labels
        w.totals[k], w.class_stack[first + k] = total, w.class_stack[node.first_class + i]
        weight, squares = weight + total, squares + <double>total * total
        k += total > 0
    if 1 < k < node.n_classes:
        for i in range(node.start, node.stop):
            rows[i].label = counts[rows[i].label]
    w.gini.weight, w.gini.squares, w.gini.n_classes = weight, squares, k
    return k


cdef inline void write_class_leaf(
    Worker* w, Py_ssize_t index, Py_ssize_t first_class, Py_ssize_t k
) noexcept nogil:
    cdef ClassShare* shares = <ClassShare*>w.nodes + w.n_nodes + 1
    cdef Py_ssize_t i
    w.nodes[index] = PackedNode(w.class_stack[first_class], 0, 255, PURE_LEAF)
    w.covers[index] = w.gini.weight
    if k > 1:
        w.nodes[index] = PackedNode(w.n_nodes, 0, 255, MIXED_LEAF)
        w.nodes[w.n_nodes], shares[k] = w.nodes[index], ClassShare(0, 0)
        for i in range(k):
            shares[i] = ClassShare(w.class_stack[first_class + i], w.totals[i] / w.gini.weight)
        w.n_nodes += k + 2


cdef inline void set_class_contrasts(
    Worker* w, const OpenNode* left, const OpenNode* right
) noexcept nogil:
    """Set the left child's share less the right child's, for each class of the current node."""
    # That is a multiple of the difference between the smaller child's share and the node's, so the
    # larger child need not be counted.
    cdef bint is_left = left.stop - left.start < right.stop - right.start
    cdef const OpenNode* child = left if is_left else right
    cdef const LabelledRow* rows = <LabelledRow*>w.rows
    cdef const int32_t* classes = w.class_stack + child.first_class
    cdef int32_t* counts = w.counts
    cdef int32_t weight = 0
    cdef Py_ssize_t i
    memset(counts, 0, child.n_classes * sizeof(int32_t))
    for i in range(child.start, child.stop):
        counts[rows[i].label] += rows[i].weight
        weight += rows[i].weight
    cdef double total = w.gini.weight
    cdef double factor = (1 if is_left else -1) / (weight * (total - weight))
    for i in range(child.n_classes):
        w.contrasts[classes[i]] = factor * (counts[i] * total - <double>w.totals[i] * weight)


cdef inline Moments sum_rows(
    const ForestData* data, const ValuedRow* rows, Py_ssize_t n
) noexcept nogil:
    # Sums about one of the targets keep their digits, and are exactly 0 if all are the same.
    cdef float excess, origin = data.targets[rows[0].index]
    cdef double weight = 0, total = 0, spread = 0
    cdef Py_ssize_t i
    for i in range(n):
        excess = rows[i].total - origin * rows[i].weight
        weight += rows[i].weight
        total, spread = total + excess, spread + abs(<double>excess)
    return Moments(weight, origin + total / weight, spread + abs(total))


cdef inline void write_value_leaf(Worker* w, Py_ssize_t index, float value) noexcept nogil:
    cdef uint32_t bits = 0
    memcpy(&bits, &value, sizeof(bits))
    w.nodes[index] = PackedNode(bits, 0, 255, VALUE_LEAF)
