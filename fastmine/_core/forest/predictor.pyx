"""Predicting with a forest. A block of rows stays in cache while it passes through every tree."""

from cython.parallel cimport prange
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from fastmine._core.common.matrix cimport Matrix, as_matrix, cell
from fastmine._core.forest.nodes cimport CATEGORICAL, PURE_LEAF, VALUE_LEAF, ClassShare, PackedNode
from fastmine._core.hist.bins cimport MISSING_BIN, BinSet, has_bin

import numpy as np

cdef enum:
    GROUP = 512     # the rows that descend a tree together
    LEVELS = 5      # the steps down between two removals of the rows that have reached a leaf

cdef uint32_t NO_LEAF = 0xFFFFFFFF

# Each of these tags compiles its own version of the descent.
cdef struct NumericBins:
    char unused

cdef struct CategoricalBins:
    char unused

cdef struct RawValues:
    char unused

ctypedef fused InputKind:
    NumericBins
    CategoricalBins
    RawValues

cdef struct ClassLeaves:
    char unused

cdef struct ValueLeaves:
    char unused

ctypedef fused LeafKind:
    ClassLeaves
    ValueLeaves

cdef struct VoteTask:
    const PackedNode* nodes
    const int64_t* roots
    const uint8_t* codes        # the binned rows, or NULL for raw values with these bins:
    Matrix X
    const double* keys
    const int64_t* starts
    const double* fills
    const uint8_t* in_bag       # by tree and row; or NULL
    Py_ssize_t n_trees, n_rows, n_columns, n_classes    # no classes for numbers
    bint has_categorical, early_exit, soft
    uint8_t* settled            # by row: the remaining trees cannot change its class
    int32_t* votes
    float* corrections
    double* sums                # by row, for numbers


def vote(
    const uint64_t[::1] nodes, const int64_t[::1] roots, rows, Py_ssize_t n_classes,
    bint has_categorical, int n_threads, const uint8_t[:, ::1] in_bag=None,
    bint early_exit=False, bins=None, bint soft=False,
):
    """Return the votes by row and class, and the corrections that turn them into sums of shares.

    A mixed leaf votes for its largest class, and only such leaves give corrections. A tree does not
    vote on the rows that `in_bag` marks for it. With `early_exit`, a row gets no more votes once
    they could not change its winner: the class with most votes, or if `soft` the largest share.

    `rows` holds bins. If the `bins` of an all-numeric table are given, it holds raw values instead.
    """
    shape = rows.shape[0], n_classes
    results = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    cdef int32_t[:, ::1] votes = results[0]
    cdef float[:, ::1] corrections = results[1]
    cdef VoteTask task
    if rows.shape[0]:
        task.n_classes, task.early_exit, task.soft = n_classes, early_exit, soft
        task.votes, task.corrections = &votes[0, 0], &corrections[0, 0]
        _run(&task, nodes, roots, rows, has_categorical, n_threads, in_bag, bins)
    return results


def sum_leaves(
    const uint64_t[::1] nodes, const int64_t[::1] roots, rows, bint has_categorical, int n_threads,
    const uint8_t[:, ::1] in_bag=None, bins=None,
):
    """Return the sum of each row's leaves in a forest for numbers. See `vote` for the arguments."""
    cdef double[::1] sums = np.zeros(rows.shape[0])
    cdef VoteTask task
    if rows.shape[0]:
        task.n_classes, task.early_exit, task.sums = 0, False, &sums[0]
        _run(&task, nodes, roots, rows, has_categorical, n_threads, in_bag, bins)
    return sums.base


cdef _run(
    VoteTask* task, const uint64_t[::1] nodes, const int64_t[::1] roots, rows,
    bint has_categorical, int n_threads, const uint8_t[:, ::1] in_bag, bins,
):
    """Complete the task, whose outputs are set, and pass all rows through the trees."""
    cdef Py_ssize_t n = rows.shape[0], n_columns = rows.shape[1]
    cdef uint8_t[::1] settled = np.zeros(n, np.uint8)
    cdef const uint8_t[:, ::1] codes
    cdef const double[::1] keys, fills
    cdef const int64_t[::1] starts
    task.nodes, task.roots, task.n_trees = <const PackedNode*>&nodes[0], &roots[0], roots.shape[0]
    task.n_rows, task.n_columns, task.has_categorical = n, n_columns, has_categorical
    task.codes, task.in_bag, task.settled = NULL, NULL, &settled[0]
    if bins is None:
        codes = rows
        task.codes = &codes[0, 0]
    else:
        keys, starts, fills = bins.keys, bins.starts, bins.fills
        task.X = as_matrix(rows)
        task.keys, task.starts, task.fills = &keys[0], &starts[0], &fills[0]
    if in_bag is not None:
        task.in_bag = &in_bag[0, 0]
    # Every thread gets the same number of blocks, each of at most 300 kB.
    cdef Py_ssize_t n_bytes = n * (n_columns + 4 * (task.n_classes or 2))
    cdef Py_ssize_t n_blocks = n_threads * (1 + n_bytes // (300000 * n_threads))
    cdef Py_ssize_t block, size = (n + n_blocks - 1) // n_blocks
    for block in prange(n_blocks, nogil=True, num_threads=n_threads, schedule="dynamic"):
        if task.n_classes:
            _vote(task, block * size, min(n, block * size + size), <ClassLeaves*>NULL)
        else:
            _vote(task, block * size, min(n, block * size + size), <ValueLeaves*>NULL)


cdef void _vote(
    const VoteTask* task, Py_ssize_t start, Py_ssize_t stop, LeafKind* leaf_tag
) noexcept nogil:
    cdef Py_ssize_t tree, group, first, n
    for tree in range(task.n_trees):
        if task.early_exit and 2 * tree > task.n_trees and (tree - task.n_trees // 2) % 8 == 2:
            _settle(task, start, stop, task.n_trees - tree)
        for group in range((stop - start + GROUP - 1) // GROUP):
            first = start + group * GROUP
            n = min(stop - first, <Py_ssize_t>GROUP)
            if not task.codes:
                _descend(task, tree, first, n, <RawValues*>NULL, leaf_tag)
            elif task.has_categorical:
                _descend(task, tree, first, n, <CategoricalBins*>NULL, leaf_tag)
            else:
                _descend(task, tree, first, n, <NumericBins*>NULL, leaf_tag)


cdef void _settle(
    const VoteTask* task, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t n_left
) noexcept nogil:
    """Mark the rows whose leading class is ahead by more than the `n_left` remaining votes."""
    # Shares are compared in whole 256ths of a vote, because integers need no branches. The margin
    # covers their rounding.
    cdef const int32_t* votes = task.votes
    cdef const float* corrections = task.corrections
    cdef float unit = 256 * task.soft
    cdef int64_t top, second, own, margin = 256 * n_left + 4 * task.soft
    cdef Py_ssize_t row, i, k = task.n_classes
    for row in range(start, stop):
        if task.settled[row]:
            continue
        top, second = 0, 0
        for i in range(row * k, row * k + k):
            own = 256 * <int64_t>votes[i] + <int64_t>(unit * corrections[i])
            top, second = max(top, own), max(second, min(top, own))
        task.settled[row] = top - second > margin


cdef inline void _descend(
    const VoteTask* task, Py_ssize_t tree, Py_ssize_t first, Py_ssize_t n_rows, InputKind* tag,
    LeafKind* leaf_tag,
) noexcept nogil:
    # Rows descend side by side, with no branch on the data. Those at a leaf are removed only
    # every few levels, because doing so at each level would halve the speed.
    cdef const PackedNode* nodes = task.nodes + task.roots[tree]
    cdef const uint8_t* codes = task.codes
    cdef const uint8_t* skipped = task.settled + first
    cdef uint32_t reached[GROUP]
    cdef uint32_t rows[GROUP]
    cdef uint32_t leaves[GROUP]
    cdef PackedNode node
    cdef Py_ssize_t i, n = 0, n_active, n_levels = 2 * LEVELS, n_columns = task.n_columns
    cdef uint8_t bin
    cdef bint right
    cdef uint32_t stays
    cdef float value
    if InputKind is not RawValues:
        codes += first * n_columns
    if task.in_bag:
        skipped = task.in_bag + tree * task.n_rows + first
    for i in range(n_rows):
        reached[n], rows[n], leaves[i] = task.n_classes, i, NO_LEAF
        if LeafKind is ValueLeaves:
            leaves[i] = 0   # which a skipped row adds to its sum
        n += not skipped[i]
    while n:
        for _ in range(n_levels):
            for i in range(n):
                node = nodes[reached[i]]
                if InputKind is RawValues:
                    bin = _bin_near(task, first + rows[i], node)
                else:
                    bin = codes[rows[i] * n_columns + node.column]
                if InputKind is CategoricalBins and node.kind == CATEGORICAL:
                    right = has_bin(<const BinSet*>(nodes + node.child - 4), bin)
                else:
                    right = <uint8_t>(bin + node.kind) > node.threshold
                if LeafKind is ClassLeaves:
                    reached[i] = node.child + right
                else:
                    stays = -<uint32_t>(node.kind == VALUE_LEAF)
                    reached[i] = reached[i] & stays | (node.child + right) & ~stays
        n_active, n_levels = 0, LEVELS
        for i in range(n):
            node = nodes[reached[i]]
            leaves[rows[i]] = node.child if node.kind >= PURE_LEAF else NO_LEAF
        for i in range(n):
            reached[n_active], rows[n_active] = reached[i], rows[i]
            n_active += leaves[rows[i]] == NO_LEAF
        n = n_active
    for i in range(n_rows):
        if LeafKind is ValueLeaves:
            memcpy(&value, leaves + i, sizeof(value))
            task.sums[first + i] += value
        elif leaves[i] < task.n_classes:
            task.votes[(first + i) * task.n_classes + leaves[i]] += 1
        elif leaves[i] != NO_LEAF:
            _add_shares(task, <const ClassShare*>nodes + leaves[i] + 1, first + i)


cdef inline uint8_t _bin_near(const VoteTask* task, Py_ssize_t row, PackedNode node) noexcept nogil:
    """Return a bin on the same side of the node's threshold as the row's own.

    The node's `kind`, 0 or 1, is part of its stored threshold, and is taken off to find the key.
    """
    cdef double value = cell(&task.X, row, node.column)
    cdef Py_ssize_t start = task.starts[node.column], stop = task.starts[node.column + 1]
    cdef Py_ssize_t key = max(min(node.threshold - node.kind, stop - start - 1), 0)
    value = value if value == value else task.fills[node.column]
    return key + (value > task.keys[start + key]) if value == value else MISSING_BIN


cdef inline void _add_shares(
    const VoteTask* task, const ClassShare* shares, Py_ssize_t row
) noexcept nogil:
    """Add a mixed leaf's vote, and its correction, to a row."""
    # Floats that are not negative are in the order of their bits, which compare without a branch.
    cdef float* corrections = task.corrections + row * task.n_classes
    cdef uint32_t bits, top = 0, best = shares.label
    while shares.share > 0:
        memcpy(&bits, &shares.share, sizeof(bits))
        corrections[shares.label] += shares.share
        best, top = shares.label if bits > top else best, max(top, bits)
        shares += 1
    task.votes[row * task.n_classes + best] += 1
    corrections[best] -= 1
