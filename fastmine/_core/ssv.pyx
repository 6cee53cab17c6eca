"""Grows classification and regression trees on presorted columns.

Threads share the columns of a large node, and each takes whole subtrees below such nodes. The SSV
criterion is from Grabczewski and Duch (2000), "The separability of split value criterion".
"""

cimport cython
from cython.parallel cimport prange, threadid
from libc.stdint cimport int32_t, int64_t, uint8_t, uintptr_t

from fastmine._core.common.matrix cimport as_matrix
from fastmine._core.common.memory cimport reserve
from fastmine._core.table.presort cimport SortKey, SortedColumns
from fastmine._core.tree.arena cimport allocate, release, rewind
from fastmine._core.tree.builder cimport (
    AUTO, GINI_INDEX, INFORMATION, SQUARED_ERROR, SSV, ColumnTest, FlatTree, OpenNode, TreeContext,
    Worker, new_root,
)
from fastmine._core.tree.checkpoints cimport CLASSES
from fastmine._core.tree.criterion cimport BANKS, ClassRun, Level, NodeSample, rounded_x_log_x
from fastmine._core.tree.nodes cimport Node, Term
from fastmine._core.tree.preorder cimport copy_nodes, copy_subtree, number_nodes
from fastmine._core.tree.renumber cimport renumber_rows
from fastmine._core.tree.splitter cimport split

import math
import numpy as np

from fastmine._core.tree.nodes import NODE, TERM
from fastmine._core.threads import allow_interrupt

CRITERIA = {"auto": AUTO, "ssv": SSV, "gini": GINI_INDEX, "entropy": INFORMATION}
REGRESSION_CRITERIA = {"auto": AUTO, "variance": SQUARED_ERROR}

cdef enum:
    SUBTREE_CELLS = 1 << 20     # at most, so that it fits in cache and Ctrl-C is prompt
    SUBTREES_PER_THREAD = 8     # at least, to even out the load
    TABLE_SIZE = 4096

cdef double X_LOG_X[TABLE_SIZE]
for _x in range(TABLE_SIZE):
    X_LOG_X[_x] = rounded_x_log_x(_x)


@cython.no_gc       # __dealloc__ reads the workers, so the collector must not clear `arrays` first
cdef class Grower:
    """Grows trees on subsets of the rows of `columns`, reusing its threads' memory.

    `weights` are positive row weights, rounded so that their sums are exact. `categorical`,
    `is_date` and `summable` are masks of columns. The last marks those that oblique tests may use.

    `amounts` are finite numeric targets, for `columns` of one class. A node's `cost` and `entropy`
    are then both its squared error, and its `label` is one of its rows.
    """

    cdef TreeContext context
    cdef int n_threads
    cdef list arrays        # all that `context` points into

    def __init__(
        self, SortedColumns columns, const uint8_t[::1] categorical, *,
        const double[::1] amounts=None, const double[::1] weights=None,
        const double[:, ::1] costs=None, const uint8_t[::1] is_date=None,
        const uint8_t[::1] summable=None, criterion="auto", min_leaf=1, min_share=0,
        max_depth=None, max_features=None, seed=0, int n_threads=1,
    ):
        cdef const int64_t[::1] n_distinct = columns.n_distinct
        cdef TreeContext* context = &self.context
        self.arrays = [
            columns.values, n_distinct, categorical, amounts, weights, costs, is_date, summable
        ]
        context.X, context.n_classes = as_matrix(columns.values), columns.n_classes
        context.n_distinct, context.categorical = &n_distinct[0], &categorical[0]
        if is_date is not None:
            context.is_date = &is_date[0]
        if summable is not None:
            context.summable = &summable[0]
        if costs is not None:
            context.costs = &costs[0, 0]
        context.criterion = (CRITERIA if amounts is None else REGRESSION_CRITERIA)[criterion]
        context.seed = seed
        context.max_depth = context.X.n_rows if max_depth is None else max_depth
        context.max_features = max_features or context.X.n_columns

        cdef NodeSample sample
        sample.layout, sample.min_leaf = columns.layout, min_leaf
        sample.weights, sample.max_weight = NULL, 1
        sample.amounts = sample.rows = NULL
        if amounts is not None:
            sample.amounts = &amounts[0]
        sample.x_log_x, sample.table_size = X_LOG_X, TABLE_SIZE
        if weights is not None:
            sample.weights, sample.max_weight = &weights[0], np.max(weights)
            if not np.array_equal(np.floor(weights), weights):
                sample.table_size = 0
        sample.min_weight = min_share * (context.X.n_rows if weights is None else np.sum(weights))
        if amounts is not None and weights is None:     # that scan counts only rows
            sample.min_leaf = max(min_leaf, math.ceil(sample.min_weight))

        cdef Py_ssize_t n_levels = 0, i
        for i in range(context.X.n_columns):
            if categorical[i]:
                n_levels = max(n_levels, n_distinct[i] + 1)
        context.workers = <Worker**>self.memory(n_threads * sizeof(Worker*))
        for i in range(n_threads):
            context.workers[i] = self.new_worker(sample, n_levels)
        self.n_threads = n_threads

    cdef void* memory(self, size_t size) except NULL:
        return reserve(self.arrays, size)

    cdef Worker* new_worker(self, NodeSample sample, Py_ssize_t n_levels) except NULL:
        cdef Py_ssize_t n_rows = self.context.X.n_rows, n_columns = self.context.X.n_columns
        cdef Py_ssize_t n_classes = self.context.n_classes
        cdef Worker* worker = <Worker*>self.memory(sizeof(Worker))
        worker.sample = sample
        worker.sample.totals = <double*>self.memory(n_classes * sizeof(double))
        worker.sample.classes = <int32_t*>self.memory(n_classes * sizeof(int32_t))
        worker.state.left = <double*>self.memory(n_classes * sizeof(double))
        worker.state.counts = <int32_t*>self.memory(n_classes * BANKS * sizeof(int32_t))
        worker.state.checkpoints = <double*>self.memory(
            (n_rows + 2 * (CLASSES + n_classes)) * sizeof(double)
        )
        worker.candidates = <ColumnTest*>self.memory((n_columns + 1) * sizeof(ColumnTest))
        worker.columns = <int32_t*>self.memory(n_columns * sizeof(int32_t))
        worker.goes_left = <uint8_t*>self.memory(n_rows)
        worker.spare = <SortKey*>self.memory(n_rows * sizeof(SortKey))
        worker.renumbering.numbers = <int32_t*>self.memory(n_rows * sizeof(int32_t))
        worker.renumbering.rows = <int32_t*>self.memory(n_rows * sizeof(int32_t))
        if sample.weights:
            worker.renumbering.weights = <double*>self.memory(n_rows * sizeof(double))
        if sample.amounts:
            worker.renumbering.amounts = <double*>self.memory(n_rows * sizeof(double))
            worker.sample.residuals = <int64_t*>self.memory(n_rows * sizeof(int64_t))
            worker.sample.factors = <double*>self.memory(n_rows * sizeof(double))
            worker.sides = <SortKey*>self.memory(n_rows * sizeof(SortKey))
        if n_levels:
            worker.state.positions = <double*>self.memory(n_classes * sizeof(double))
            worker.state.levels = <Level*>self.memory(n_levels * sizeof(Level))
            worker.state.order = <SortKey*>self.memory(n_levels * sizeof(SortKey))
            worker.state.runs = <ClassRun*>self.memory(
                min(n_rows, n_levels * n_classes) * sizeof(ClassRun)
            )
        if self.context.summable:
            worker.class_goes_left = <uint8_t*>self.memory(n_classes)
            worker.projections = <double*>self.memory(n_rows * sizeof(double))
        return worker

    def __dealloc__(self):
        self.free_nodes()

    def grow(self, SortedColumns columns, Py_ssize_t depth=0):
        """Grow the full tree whose root is at `depth`, and return its nodes and terms.

        The keys of `columns` are reordered in place, so they cannot be used again.
        """
        cdef const TreeContext* context = &self.context
        cdef OpenNode* root = self.create_root(columns, depth)
        cdef OpenNode* node
        cdef int n_threads = self.n_threads
        cdef Py_ssize_t limit = max(SUBTREE_CELLS // context.X.n_columns, 2)
        if n_threads > 1:
            limit = min(limit, context.n_rows // (SUBTREES_PER_THREAD * n_threads))

        large, subtrees = [<uintptr_t>root], []
        while large:
            node = <OpenNode*><uintptr_t>large.pop()
            if not node.splittable:
                continue
            if node.n_rows <= limit:
                subtrees.append((node.n_rows, <uintptr_t>node))
                continue
            with nogil:
                split(context, context.workers[0], node, n_threads)
            if node.left:
                large += [<uintptr_t>node.right, <uintptr_t>node.left]
            allow_interrupt()
        subtrees.sort(reverse=True)
        addresses = np.array([address for _, address in subtrees], dtype=np.uintp)
        self.grow_subtrees(addresses)
        return self.flatten(root, addresses)

    cdef grow_subtrees(self, const uintptr_t[::1] open_nodes):
        """Give each subtree to one thread, in batches between which Ctrl-C is checked."""
        cdef const TreeContext* context = &self.context
        cdef Py_ssize_t n = open_nodes.shape[0], first = 0, stop, n_cells, i
        while first < n:
            stop, n_cells = first, 0
            while stop < n and n_cells < 4 * SUBTREE_CELLS * self.n_threads:
                n_cells += (<OpenNode*>open_nodes[stop]).n_rows * context.X.n_columns
                stop += 1
            for i in prange(
                first, stop, nogil=True, num_threads=self.n_threads, schedule="dynamic"
            ):
                _grow_subtree(context, context.workers[threadid()], <OpenNode*>open_nodes[i])
            first = stop
            allow_interrupt()

    cdef OpenNode* create_root(self, SortedColumns columns, Py_ssize_t depth) except NULL:
        cdef SortKey[:, ::1] keys = columns.keys
        self.free_nodes()
        self.context.keys, self.context.n_rows = &keys[0, 0], keys.shape[1]
        cdef OpenNode* root = new_root(&self.context, self.context.workers[0], depth)
        if not root:
            raise MemoryError
        return root

    cdef void free_nodes(self) noexcept:
        for i in range(self.n_threads):
            release(&self.context.workers[i].arena)
            release(&self.context.workers[i].scratch)

    cdef tuple flatten(self, OpenNode* root, const uintptr_t[::1] subtrees):
        """Copy the linked nodes into an array of nodes in preorder and an array of terms."""
        cdef Py_ssize_t i
        for i in range(self.n_threads):
            if self.context.workers[i].arena.failed or self.context.workers[i].scratch.failed:
                raise MemoryError("no memory left for the tree's nodes")
        cdef FlatTree tree = number_nodes(root)
        node_array, term_array = np.empty(tree.n_nodes, NODE), np.empty(tree.n_terms + 1, TERM)
        cdef Node[::1] nodes = node_array
        cdef Term[::1] terms = term_array
        tree.nodes, tree.terms = &nodes[0], &terms[0]
        copy_nodes(&self.context, root, tree)
        for i in prange(
            subtrees.shape[0], nogil=True, num_threads=self.n_threads, schedule="dynamic"
        ):
            copy_subtree(<OpenNode*>subtrees[i], tree)
        return node_array, term_array[:tree.n_terms]


cdef void _grow_subtree(const TreeContext* context, Worker* worker, OpenNode* root) noexcept nogil:
    """Grow it in scratch memory, which stays in cache, and keep only a flat copy."""
    cdef OpenNode* node = root
    cdef NodeSample sample = worker.sample
    # Oblique tests read the table by row. Unweighted classes look up too little to gain.
    if not context.summable and (sample.amounts or sample.weights):
        renumber_rows(context, worker, root)
    worker.arena, worker.scratch = worker.scratch, worker.arena
    while node:
        if node.splittable and split(context, worker, node, 1):
            node.next, node.left.next, node.right.next = node.left, node.right, node.next
        node = node.next
    worker.arena, worker.scratch = worker.scratch, worker.arena
    worker.sample = sample

    cdef FlatTree tree = number_nodes(root)
    cdef FlatTree* kept = <FlatTree*>allocate(
        &worker.arena, sizeof(FlatTree) + tree.n_nodes * sizeof(Node) + tree.n_terms * sizeof(Term)
    )
    if kept:
        tree.nodes = <Node*>(kept + 1)
        tree.terms = <Term*>(tree.nodes + tree.n_nodes)
        kept[0] = tree
        copy_nodes(context, root, tree)
    root.subtree, root.left = kept, NULL
    rewind(&worker.scratch)
