# A tree is the list of its splits in the order in which they were made, with one node to a leaf.
#
# All rows start in leaf 0, whose node is not used. Node i then moves those rows of the leaf
# `parent` that pass its test to leaf i. Replaying every node for every row is more work than a
# descent, but it is done on bytes, 32 or 64 to an instruction, and with no branch. Saved models
# hold this layout.

from libc.stdint cimport int8_t, uint8_t, uint32_t
from libc.string cimport memset

cdef enum:
    MAX_LEAVES = 256
    BLOCK = 1024        # the rows that pass through a tree together

cdef struct Node:
    # A row passes if bin + shift > threshold, in a byte. A shift of 0 passes the missing bin, 1
    # wraps it round to 0, and -b with a threshold of 0 passes every bin but b.
    uint32_t column
    uint8_t parent, shift, threshold, unused


cdef inline void find_leaves(
    const Node* nodes, Py_ssize_t n_leaves, const uint8_t* table, Py_ssize_t column_stride,
    Py_ssize_t n_rows, uint8_t* leaves,
) noexcept nogil:
    """Write the leaf of each row of a column-major table. `n_rows` is rounded up to 64."""
    cdef const uint8_t* bins
    cdef uint8_t parent, shift, own, moved
    cdef int8_t threshold
    cdef Py_ssize_t i, leaf
    n_rows = (n_rows + 63) & ~63
    memset(leaves, 0, n_rows)
    for leaf in range(1, n_leaves):
        bins, parent, own = table + nodes[leaf].column * column_stride, nodes[leaf].parent, leaf
        # Vector instructions compare signed bytes.
        shift, threshold = nodes[leaf].shift ^ 128, nodes[leaf].threshold ^ 128
        for i in range(n_rows):
            moved = -(leaves[i] == parent) & -(<int8_t>(bins[i] + shift) > threshold)
            leaves[i] = max(leaves[i], <uint8_t>(own & moved))


cdef inline Py_ssize_t find_leaf(
    const Node* nodes, Py_ssize_t n_leaves, const uint8_t* bins, Py_ssize_t column_stride
) noexcept nogil:
    """The same for a single row."""
    cdef Py_ssize_t i, parent, leaf = 0
    cdef uint8_t bin
    for i in range(1, n_leaves):
        bin = bins[nodes[i].column * column_stride] + nodes[i].shift
        parent = nodes[i].parent | -(bin <= nodes[i].threshold)
        leaf = i if leaf == parent else leaf
    return leaf
