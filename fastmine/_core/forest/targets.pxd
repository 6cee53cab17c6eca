# What a node of a growing tree knows of its rows' classes or numbers, and what its leaf stores.

from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy, memset

from fastmine._core.forest.nodes cimport MIXED_LEAF, PURE_LEAF, VALUE_LEAF, ClassShare, PackedNode
from fastmine._core.forest.worker cimport ForestData, OpenNode, Worker
from fastmine._core.hist.rows cimport LabelledRow, ValuedRow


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
    if k > 1:
        w.nodes[index] = PackedNode(w.n_nodes, 0, 255, MIXED_LEAF)
        w.nodes[w.n_nodes], shares[k] = w.nodes[index], ClassShare(0, 0)
        for i in range(k):
            shares[i] = ClassShare(w.class_stack[first_class + i], w.totals[i] / w.gini.weight)
        w.n_nodes += k + 2


cdef inline void set_class_contrasts(
    Worker* w, const OpenNode* child, bint is_left
) noexcept nogil:
    """Set the left child's share less the right child's, for each class of the current node."""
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


cdef inline (double, double) sum_rows(const Worker* w, const OpenNode* node) noexcept nogil:
    """Return the node's weight, and the sum of its weighted targets."""
    cdef const ValuedRow* rows = <ValuedRow*>w.rows
    cdef double weight = 0, total = 0
    cdef Py_ssize_t i
    for i in range(node.start, node.stop):
        weight, total = weight + rows[i].weight, total + rows[i].total
    return weight, total


cdef inline bint average_targets(
    const ForestData* data, Worker* w, const OpenNode* node
) noexcept nogil:
    """Set the node's weight and mean, and return whether it is worth looking for a split."""
    cdef const ValuedRow* rows = <ValuedRow*>w.rows
    cdef double weight, total
    cdef Py_ssize_t i
    weight, total = sum_rows(w, node)
    w.error.weight, w.error.mean = weight, total / weight
    if weight >= 2 * w.error.min_weight:
        for i in range(node.start + 1, node.stop):
            if data.targets[rows[i].index] != data.targets[rows[node.start].index]:
                return True
    return False


cdef inline void write_value_leaf(Worker* w, Py_ssize_t index) noexcept nogil:
    cdef uint32_t bits = 0
    cdef float value = w.error.mean
    memcpy(&bits, &value, sizeof(bits))
    w.nodes[index] = PackedNode(bits, 0, 255, VALUE_LEAF)


cdef inline double mean_contrast(
    const Worker* w, const OpenNode* child, bint is_left
) noexcept nogil:
    """Return the left child's mean less the right child's."""
    cdef double weight, total
    weight, total = sum_rows(w, child)
    cdef double excess = total / weight - w.error.mean
    return (excess if is_left else -excess) * w.error.weight / (w.error.weight - weight)
