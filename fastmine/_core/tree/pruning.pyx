"""Cost-complexity pruning: the strength of each split, and its gain on held-out rows."""

from libc.stdint cimport int32_t, uint8_t

from fastmine._core.tree.nodes cimport Node, cost_of, make_leaf

import numpy as np

from fastmine._core.tree.nodes import NODE

cdef struct Block:      # splits that are pruned at the same alpha; also a node of a skew heap
    double gain
    int32_t n_splits
    int32_t left, right     # heaps; -1 for none
    int32_t owner           # the node whose block absorbed this one; -1 for none


def weakest_links(const Node[::1] nodes, const double[:] risk):
    """For each node, the alpha at which cost-complexity pruning on `risk` removes its split.

    This is the weakest-link pruning of Breiman et al. (1984), in O(n log n). From the leaves up, a
    split absorbs the best blocks below it for as long as they raise its mean gain.
    """
    cdef Py_ssize_t n = nodes.shape[0], i
    cdef int32_t heap
    cdef uint8_t[::1] memory = np.empty(n * sizeof(Block), dtype=np.uint8)
    cdef Block* blocks = <Block*>&memory[0]
    cdef int32_t[::1] heaps = np.full(n, -1, dtype=np.int32)
    strengths = np.full(n, -np.inf)
    cdef double[::1] out = strengths
    with nogil:
        for i in range(n - 1, -1, -1):
            if not nodes[i].right:
                continue
            blocks[i] = Block(risk[i] - risk[i + 1] - risk[i + nodes[i].right], 1, -1, -1, -1)
            heap = _merge(blocks, heaps[i + 1], heaps[i + nodes[i].right])
            while heap >= 0 and _mean(blocks, heap) > _mean(blocks, i):
                blocks[i].gain += blocks[heap].gain
                blocks[i].n_splits += blocks[heap].n_splits
                blocks[heap].owner = i
                heap = _merge(blocks, blocks[heap].left, blocks[heap].right)
            heaps[i] = _merge(blocks, i, heap)
        for i in range(n):
            if nodes[i].right:
                out[i] = _mean(blocks, i) if blocks[i].owner < 0 else out[blocks[i].owner]
    return strengths


cdef inline double _mean(const Block* blocks, int32_t i) noexcept nogil:
    return blocks[i].gain / blocks[i].n_splits


cdef int32_t _merge(Block* blocks, int32_t a, int32_t b) noexcept nogil:
    """Merge two skew heaps, greatest mean gain on top."""
    cdef int32_t root = -1
    cdef int32_t* slot = &root
    while a >= 0 and b >= 0:
        if _mean(blocks, b) > _mean(blocks, a):
            a, b = b, a
        slot[0] = a
        slot = &blocks[a].left
        blocks[a].left, blocks[a].right = blocks[a].right, blocks[a].left
        a = slot[0]
    slot[0] = max(a, b)
    return root


def degrees(const Node[::1] nodes, const double[:] loss):
    """The greatest loss that any single split removes, at or below each node."""
    strengths = np.full(nodes.shape[0], -np.inf)
    cdef double[::1] out = strengths
    cdef Py_ssize_t i, right
    for i in range(nodes.shape[0] - 1, -1, -1):
        if nodes[i].right:
            right = i + nodes[i].right
            out[i] = max(loss[i] - loss[i + 1] - loss[right], out[i + 1], out[right])
    return strengths


def held_out_gains(
    const Node[::1] nodes, const int32_t[::1] leaves, const int32_t[::1] labels,
    const double[::1] weights, const double[:, ::1] costs,
):
    """For held-out rows in `leaves`: their cost at the root, and each split's reduction of it."""
    cdef Py_ssize_t n = nodes.shape[0], row, i, parent
    cdef int32_t[::1] parents = np.empty(n, dtype=np.int32)
    gains = np.zeros(n)
    cdef double[::1] out = gains
    cdef double at_root = 0, weight, cost, cost_above
    with nogil:
        for i in range(n):
            if nodes[i].right:
                parents[i + 1] = parents[i + nodes[i].right] = i
        for row in range(leaves.shape[0]):
            i = leaves[row]
            weight = 1 if weights is None else weights[row]
            cost = cost_of(costs, labels[row], nodes[i].label)
            while i:
                parent = parents[i]
                cost_above = cost_of(costs, labels[row], nodes[parent].label)
                out[parent] += weight * (cost_above - cost)
                i, cost = parent, cost_above
            at_root += weight * cost
    return at_root, gains


def collapse(const Node[::1] nodes, const uint8_t[::1] keep):
    """Prune all splits that are not in `keep`. The nodes still point to the same terms."""
    cdef Py_ssize_t n = nodes.shape[0], n_kept = 0, i
    cdef int32_t[::1] place = np.full(n, -1, dtype=np.int32)
    place[0] = 0
    for i in range(n):
        if place[i] >= 0:
            place[i] = n_kept
            n_kept += 1
            if nodes[i].right and keep[i]:
                place[i + 1] = place[i + nodes[i].right] = 0
    kept = np.empty(n_kept, dtype=NODE)
    cdef Node[::1] out = kept
    for i in range(n):
        if place[i] < 0:
            continue
        out[place[i]] = nodes[i]
        if nodes[i].right and keep[i]:
            out[place[i]].right = place[i + nodes[i].right] - place[i]
        else:
            make_leaf(&out[place[i]])
    return kept
