"""Improves small trees by hill climbing, and writes them as nodes with exact thresholds."""

from libc.math cimport INFINITY, frexp, ldexp
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from fastmine._core.beam.branches cimport (
    MAX_BRANCHES, MAX_LEAVES, Branch, Tree, copy_subtree, new_branch, settle, weigh_slots,
)
from fastmine._core.beam.cuts cimport FINE_SLOTS
from fastmine._core.beam.moves cimport coarse, grow, mutate, prune, refine
from fastmine._core.beam.problem cimport (
    ENTROPY, ERRORS, MISSING_SLOT, N_SLOTS, SQUARES, Problem, Row,
)
from fastmine._core.common.matrix cimport Matrix, as_matrix, cell
from fastmine._core.common.memory cimport reserve
from fastmine._core.common.rounding cimport date_between, threshold_between
from fastmine._core.tree.nodes cimport CATEGORICAL, NUMBER, Node, make_leaf

import numpy as np

from fastmine._core.threads import allow_interrupt
from fastmine._core.tree.nodes import NODE

HORIZON = MAX_LEAVES
_LOSSES = {"errors": ERRORS, "probability": ENTROPY, "squared": SQUARES}


cdef class Climber:
    """Searches trees for some `rows` of a `CodedTable`.

    It gives and takes a tree as a tuple of its loss, its number of leaves, a hash of how they part
    the rows, and the bytes of its branches. `labels`, `weights` and `amounts` cover all rows.
    problem.pxd describes the other arguments.
    """

    cdef Problem problem
    cdef Tree tree
    cdef Matrix X
    cdef const uint8_t[::1] is_date
    cdef list arrays        # all that the structs point into
    cdef readonly tuple leaf

    def __init__(
        self, table, const int64_t[::1] rows, objective, const int32_t[::1] labels,
        const double[::1] weights, const double[::1] amounts, const double[:, ::1] costs,
        const double[::1] prior, *, price, min_rows, min_weight, wanted_weight, max_depth,
        max_features, seed,
    ):
        cdef const uint32_t[:, ::1] codes = table.codes, edges = table.edges
        cdef const uint8_t[:, ::1] slots = table.slots
        cdef const int32_t[::1] n_slots = table.n_slots
        cdef const uint8_t[::1] categorical = table.categorical
        cdef const float[:, ::1] crowding = table.crowding
        cdef int32_t[::1] columns = np.arange(codes.shape[0], dtype=np.int32)
        cdef Problem* p = &self.problem
        cdef Py_ssize_t i, n = rows.shape[0], width = max(prior.shape[0], 3)
        self.arrays = [table, amounts, costs, prior, columns]
        self.X, self.is_date = as_matrix(table.values), table.is_date
        p.n_columns, p.n_rows = codes.shape[0], codes.shape[1]
        p.codes, p.slots, p.edges, p.n_slots = &codes[0, 0], &slots[0, 0], &edges[0, 0], &n_slots[0]
        p.categorical, p.crowding, p.columns = &categorical[0], &crowding[0, 0], &columns[0]
        p.loss, p.n_classes = _LOSSES[objective], prior.shape[0]
        p.prior, p.prior_weight, p.price = &prior[0], np.sum(prior), price
        if amounts is not None:
            p.amounts = &amounts[0]
        if costs is not None:
            p.costs = &costs[0, 0]
        p.min_rows, p.min_weight, p.wanted_weight = min_rows, min_weight, wanted_weight
        p.max_depth, p.max_features, p.random = max_depth, max_features, seed
        # A scan sums classes in pairs, so it may take one too many, and it needs two more rows.
        p.histogram = <float*>self.memory(
            (max(p.max_features * N_SLOTS, FINE_SLOTS) * width + 1) * sizeof(float)
        )
        p.left_sums = <float*>self.memory((width + 3) * FINE_SLOTS * sizeof(float))
        p.spare = <Row*>self.memory(n * sizeof(Row))

        cdef Tree* tree = &self.tree
        cdef float weight, total
        tree.problem, tree.n_sums = p, 3 if p.amounts else p.n_classes
        tree.rows = <Row*>self.memory(n * sizeof(Row))
        tree.routed = <Row*>self.memory(n * sizeof(Row))
        tree.sums = <double*>self.memory(MAX_BRANCHES * tree.n_sums * sizeof(double))
        tree.row_losses = <double*>self.memory(p.n_classes * sizeof(double))
        for i in range(n):
            weight = 1 if weights is None else weights[rows[i]]
            total = coarse(weight * p.amounts[rows[i]]) if p.amounts else 0
            tree.rows[i] = Row(rows[i], labels[rows[i]], weight, total)
        self.plant(n)

    cdef void* memory(self, size_t size) except NULL:
        return reserve(self.arrays, size)

    cdef plant(self, Py_ssize_t n_rows):
        """Make the tree of one leaf, whose loss sets the scale of ties."""
        cdef Tree* tree = &self.tree
        cdef Branch* root = tree.branches + new_branch(tree)
        cdef int exponent = 0
        root.n_rows, tree.grain = n_rows, 1
        settle(tree, 0)
        frexp(root.cost + root.entropy + 1, &exponent)
        tree.grain = ldexp(1, exponent - 36)
        tree.tie_break = 0.1 / (root.entropy + 1)
        settle(tree, 0)
        self.leaf = self.save()

    cdef tuple save(self):
        cdef Branch packed[MAX_BRANCHES]
        cdef Py_ssize_t n = copy_subtree(self.tree.branches, 0, packed, 0)
        cdef bytes branches = (<char*>packed)[:n * sizeof(Branch)]
        return packed[0].loss, packed[0].n_leaves, packed[0].key, branches

    cdef load(self, tuple saved, Py_ssize_t n_leaves):
        cdef bytes branches = saved[3]
        if not 1 <= n_leaves <= MAX_LEAVES:
            raise ValueError(f"a searched tree has from 1 to {HORIZON} leaves, not {n_leaves}")
        memcpy(self.tree.branches, <const char*>branches, len(branches))
        self.tree.n_branches = len(branches) // sizeof(Branch)

    def resize(self, tuple start, Py_ssize_t n_leaves, Py_ssize_t n_sweeps=1):
        """Prune or grow a tree to at most so many leaves, and refine it while that helps."""
        cdef Tree* tree = &self.tree
        cdef Py_ssize_t i, sweep
        cdef double loss
        self.load(start, n_leaves)
        with nogil:
            prune(tree, n_leaves)
            settle(tree, 0)
            grow(tree, 0, n_leaves)
            for sweep in range(n_sweeps):
                loss = tree.branches[0].loss
                refine(tree, 0)
                if sweep and tree.branches[0].loss >= loss:
                    break
                for i in range(tree.n_branches if sweep + 1 < n_sweeps else 0):
                    tree.branches[i].refined_key = 0
            prune(tree, n_leaves)
        return self.save()

    def restart(self, tuple start, Py_ssize_t n_leaves):
        """Return a tree with a new root, for better or worse."""
        self.load(start, n_leaves)
        with nogil:
            mutate(&self.tree, n_leaves, True)
        return self.save()

    def climb(self, tuple best, Py_ssize_t n_leaves, Py_ssize_t n_steps, dict seen=None):
        """Keep each random change that is no worse. `seen` gains all trees on the way, by hash."""
        cdef bint changed
        for _ in range(n_steps):
            self.load(best, n_leaves)
            with nogil:
                changed = mutate(&self.tree, n_leaves, False)
            if changed:
                found = self.save()
                best = found if found[0] <= best[0] else best
                if seen is not None and found[0] <= seen.get(found[2], found)[0]:
                    seen[found[2]] = found
            allow_interrupt()
        return best

    def nodes(self, tuple saved):
        """Return a tree's nodes, and for each a word with the slots that a categorical test lists.

        The nodes have no terms yet.
        """
        self.load(saved, MAX_LEAVES)
        cdef Node[::1] nodes = np.zeros(self.tree.n_branches, NODE)
        cdef uint32_t[::1] listed = np.zeros(self.tree.n_branches, np.uint32)
        with nogil:
            settle(&self.tree, 0)
            self.write(0, &nodes[0], &listed[0])
        return nodes.base, listed.base

    cdef void write(self, Py_ssize_t i, Node* node, uint32_t* listed) noexcept nogil:
        cdef const Branch* branch = self.tree.branches + i
        cdef Py_ssize_t left = branch.left, right = branch.right
        cdef bint swaps
        make_leaf(node)
        node.weight, node.cost, node.entropy = branch.weight, branch.cost, branch.entropy
        node.label = branch.label
        if not left:
            return
        node.column = branch.test.column
        if self.problem.categorical[node.column]:
            swaps = self.write_set(i, node, listed)
        else:
            swaps = self.write_threshold(i, node)
        if swaps:
            left, right = right, left
        node.right = 2 * self.tree.branches[left].n_leaves
        self.write(left, node + 1, listed + 1)
        self.write(right, node + node.right, listed + node.right)

    cdef bint write_set(self, Py_ssize_t i, Node* node, uint32_t* listed) noexcept nogil:
        """List the lighter side, and return whether that is the right one.

        Missing values alone are always listed, and the slot of rare levels never is.
        """
        cdef const Branch* branch = self.tree.branches + i
        cdef double weights[N_SLOTS]
        cdef uint32_t filled = 0, missing = 1U << MISSING_SLOT, left, right
        cdef Py_ssize_t slot
        weigh_slots(&self.tree, i, weights)
        for slot in range(N_SLOTS):
            filled |= <uint32_t>(weights[slot] > 0) << slot
        left, right = filled & branch.test.cut, filled & ~branch.test.cut
        cdef bint swaps = 2 * self.tree.branches[branch.left].weight > branch.weight
        if left == missing or right == missing:
            swaps = right == missing
        elif filled & 1:
            swaps = left & 1
        listed[0] = right if swaps else left
        node.kind, node.missing_left = CATEGORICAL, listed[0] >> MISSING_SLOT
        return swaps

    cdef bint write_threshold(self, Py_ssize_t i, Node* node) noexcept nogil:
        """Cut the gap between the sides, and return whether they must change places."""
        cdef const Branch* branch = self.tree.branches + i
        cdef const Branch* left = self.tree.branches + branch.left
        cdef double low = -INFINITY, high = INFINITY, value
        cdef bint has_missing = False
        cdef Py_ssize_t r
        for r in range(branch.start, branch.start + branch.n_rows):
            value = cell(&self.X, self.tree.rows[r].index, node.column)
            has_missing |= value != value
            if r < left.start + left.n_rows:
                low = value if value > low else low
            else:
                high = value if value < high else high
        node.kind, node.threshold = NUMBER, INFINITY
        if low == -INFINITY or high == INFINITY:    # the test is whether the value is missing
            return low == -INFINITY
        if self.is_date[node.column]:
            node.threshold = date_between(low, high)
        else:
            node.threshold = threshold_between(low, high)
        node.missing_left = branch.test.missing_left if has_missing else (
            2 * left.weight > branch.weight
        )
        return False
