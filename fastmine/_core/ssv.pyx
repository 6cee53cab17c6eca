"""The tree grower: threads share the columns of large nodes, and take whole subtrees below."""

cimport cython
from cython.parallel cimport prange, threadid
from libc.stdint cimport int32_t, int64_t, uint8_t, uintptr_t
from libc.string cimport memcpy

from fastmine._core.tree.builder cimport (
    AUTO, GINI_INDEX, SSV, Bud, Candidate, Problem, Worker, new_root, release
)
from fastmine._core.common.matrix cimport as_matrix
from fastmine._core.common.memory cimport reserve
from fastmine._core.tree.nodes cimport Node, Term
from fastmine._core.tree.splitter cimport apply_test, rate_tests, split
from fastmine._core.tree.criterion cimport BANKS, Level, Sample, Share, rounded_x_log_x
from fastmine._core.table.presort cimport SortedColumns, Word

from operator import itemgetter

import numpy as np

from fastmine._core.tree.nodes import NODE, TERM
from fastmine._core.threads import allow_interrupt

CRITERIA = {"auto": AUTO, "ssv": SSV, "gini": GINI_INDEX}

cdef enum:
    SUBTREE_CELLS = 1 << 20     # at most, so that a subtree stays in cache and Ctrl-C is heard
    SUBTREES_PER_THREAD = 8     # at least, to even out the load
    TABLE_SIZE = 4096

cdef double X_LOG_X[TABLE_SIZE]
for _x in range(TABLE_SIZE):
    X_LOG_X[_x] = rounded_x_log_x(_x)


@cython.no_gc       # __dealloc__ reads the workers, so the collector must not clear `arrays` first
cdef class Grower:
    """Grows trees on subsets of the rows of `columns`, reusing its threads' memory.

    `weights` are by row, positive, and on a grid where their sums are exact. `symbolic`, `dated`
    and `summable` are by column; the last marks those that oblique tests may use.
    """

    cdef Problem problem
    cdef int n_threads
    cdef list arrays        # all that `problem` points into

    def __init__(
        self, SortedColumns columns, const uint8_t[::1] symbolic, *,
        const double[::1] weights=None, const double[:, ::1] costs=None,
        const uint8_t[::1] dated=None, const uint8_t[::1] summable=None, criterion="auto",
        min_leaf=1, min_share=0, max_depth=None, max_features=None, seed=0, int n_threads=1,
    ):
        cdef const int64_t[::1] n_distinct = columns.n_distinct
        cdef Problem* problem = &self.problem
        self.arrays = [columns.values, n_distinct, symbolic, weights, costs, dated, summable]
        problem.X, problem.n_classes = as_matrix(columns.values), columns.n_classes
        problem.n_distinct, problem.symbolic = &n_distinct[0], &symbolic[0]
        if dated is not None:
            problem.dated = &dated[0]
        if summable is not None:
            problem.summable = &summable[0]
        if costs is not None:
            problem.costs = &costs[0, 0]
        problem.criterion, problem.seed = CRITERIA[criterion], seed
        problem.max_depth = problem.X.n_rows if max_depth is None else max_depth
        problem.max_features = max_features or problem.X.n_columns

        cdef Sample sample
        sample.layout, sample.min_leaf = columns.layout, min_leaf
        sample.weights, sample.max_weight = NULL, 1
        sample.x_log_x, sample.table_size = X_LOG_X, TABLE_SIZE
        if weights is not None:
            sample.weights, sample.max_weight = &weights[0], np.max(weights)
            if not np.array_equal(np.floor(weights), weights):
                sample.table_size = 0
        sample.min_weight = min_share * (problem.X.n_rows if weights is None else np.sum(weights))

        cdef Py_ssize_t n_levels = 0, i
        for i in range(problem.X.n_columns):
            if symbolic[i]:
                n_levels = max(n_levels, n_distinct[i] + 1)
        problem.workers = <Worker**>self.memory(n_threads * sizeof(Worker*))
        for i in range(n_threads):
            problem.workers[i] = self.new_worker(sample, n_levels)
        self.n_threads = n_threads

    cdef void* memory(self, size_t size) except NULL:
        return reserve(self.arrays, size)

    cdef Worker* new_worker(self, Sample sample, Py_ssize_t n_levels) except NULL:
        cdef Py_ssize_t n_rows = self.problem.X.n_rows, n_columns = self.problem.X.n_columns
        cdef Py_ssize_t n_classes = self.problem.n_classes
        cdef Worker* worker = <Worker*>self.memory(sizeof(Worker))
        worker.sample = sample
        worker.sample.totals = <double*>self.memory(n_classes * sizeof(double))
        worker.sample.classes = <int32_t*>self.memory(n_classes * sizeof(int32_t))
        worker.tally.left = <double*>self.memory(n_classes * sizeof(double))
        worker.tally.counts = <int32_t*>self.memory(n_classes * BANKS * sizeof(int32_t))
        worker.candidates = <Candidate*>self.memory((n_columns + 1) * sizeof(Candidate))
        worker.columns = <int32_t*>self.memory(n_columns * sizeof(int32_t))
        worker.goes_left = <uint8_t*>self.memory(n_rows)
        worker.spare = <Word*>self.memory(n_rows * sizeof(Word))
        if n_levels:
            worker.tally.positions = <double*>self.memory(n_classes * sizeof(double))
            worker.tally.levels = <Level*>self.memory(n_levels * sizeof(Level))
            worker.tally.order = <Word*>self.memory(n_levels * sizeof(Word))
            worker.tally.shares = <Share*>self.memory(
                min(n_rows, n_levels * n_classes) * sizeof(Share)
            )
        if self.problem.summable:
            worker.class_goes_left = <uint8_t*>self.memory(n_classes)
            worker.projections = <double*>self.memory(n_rows * sizeof(double))
        return worker

    def __dealloc__(self):
        self.forget()

    def grow(self, SortedColumns columns, Py_ssize_t depth=0):
        """The nodes and terms of the full tree whose root is at `depth`. Uses `columns` up."""
        cdef const Problem* problem = &self.problem
        cdef Bud* root = self.plant(columns, depth)
        cdef Bud* bud
        cdef int n_threads = self.n_threads
        cdef Py_ssize_t limit = max(SUBTREE_CELLS // problem.X.n_columns, 2)
        if n_threads > 1:
            limit = min(limit, problem.n_rows // (SUBTREES_PER_THREAD * n_threads))

        large, subtrees = [<uintptr_t>root], []
        while large:
            bud = <Bud*><uintptr_t>large.pop()
            if not bud.open:
                continue
            if bud.n_rows <= limit:
                subtrees.append((bud.n_rows, <uintptr_t>bud))
                continue
            with nogil:
                split(problem, problem.workers[0], bud, n_threads)
            if bud.left:
                large += [<uintptr_t>bud.right, <uintptr_t>bud.left]
            allow_interrupt()
        subtrees.sort(reverse=True)
        self.grow_subtrees([address for _, address in subtrees])
        return self.flatten(root)

    cdef grow_subtrees(self, list addresses):
        cdef const Problem* problem = &self.problem
        cdef Py_ssize_t n = len(addresses), first = 0, stop, n_cells, i
        cdef uintptr_t[::1] buds = np.array(addresses, dtype=np.uintp)
        while first < n:
            stop, n_cells = first, 0
            while stop < n and n_cells < 4 * SUBTREE_CELLS * self.n_threads:
                n_cells += (<Bud*>buds[stop]).n_rows * problem.X.n_columns
                stop += 1
            for i in prange(
                first, stop, nogil=True, num_threads=self.n_threads, schedule="dynamic"
            ):
                _grow_subtree(problem, problem.workers[threadid()], <Bud*>buds[i])
            first = stop
            allow_interrupt()

    def stumps(self, SortedColumns columns, Py_ssize_t depth, Py_ssize_t limit):
        """The best few of the columns' best tests, in order of what they do to cost and entropy.

        Each is those two changes, and the bytes of the nodes and terms of its tree of two leaves.
        """
        cdef Bud* root = self.plant(columns, depth)
        cdef Worker* worker = self.problem.workers[0]
        cdef Bud bud
        cdef Node nodes[3]
        cdef Py_ssize_t n = 0, i
        if root.open:
            with nogil:
                n = rate_tests(&self.problem, worker, root, self.n_threads)
        ranking = sorted([
            (-worker.candidates[i].merit, -worker.candidates[i].tie_break, i) for i in range(n)
        ])
        cdef Py_ssize_t[::1] chosen = np.array([each[2] for each in ranking[:limit]], np.intp)
        cdef list keep = [], found = []
        cdef Bud* buds = <Bud*>reserve(keep, chosen.shape[0] * sizeof(Bud))
        with nogil:
            for i in range(chosen.shape[0]):
                buds[i] = root[0]
                apply_test(&self.problem, worker, buds + i, worker.candidates + chosen[i])
        for bud in buds[:chosen.shape[0]]:
            if not bud.left:
                raise MemoryError
            nodes[0], nodes[1], nodes[2] = bud.node, bud.left.node, bud.right.node
            nodes[0].right = 2
            nodes[1].first_term = nodes[2].first_term = bud.node.n_terms
            found.append((
                nodes[1].cost + nodes[2].cost - nodes[0].cost,
                nodes[1].entropy + nodes[2].entropy - nodes[0].entropy,
                (<char*>nodes)[:sizeof(nodes)],
                (<char*>bud.terms)[:bud.node.n_terms * sizeof(Term)],
            ))
        return sorted(found, key=itemgetter(0, 1))

    cdef Bud* plant(self, SortedColumns columns, Py_ssize_t depth) except NULL:
        cdef Word[:, ::1] words = columns.words
        self.forget()
        self.problem.words, self.problem.n_rows = &words[0, 0], words.shape[1]
        cdef Bud* root = new_root(&self.problem, self.problem.workers[0], depth)
        if not root:
            raise MemoryError
        return root

    cdef void forget(self) noexcept:
        for i in range(self.n_threads):
            release(self.problem.workers[i])

    cdef tuple flatten(self, Bud* root):
        cdef Py_ssize_t n_nodes = 0, n_terms = 0, i
        for i in range(self.n_threads):
            if self.problem.workers[i].out_of_memory:
                raise MemoryError("no memory left for the tree's nodes")
        # Thread the buds in preorder through `next`, numbering them on the way.
        cdef Bud* bud = root
        root.next = NULL
        while bud:
            bud.number, bud.node.first_term = n_nodes, n_terms
            n_nodes += 1
            n_terms += bud.node.n_terms
            if bud.left:
                bud.next, bud.left.next, bud.right.next = bud.left, bud.right, bud.next
            bud = bud.next

        node_array, term_array = np.empty(n_nodes, NODE), np.empty(n_terms + 1, TERM)
        cdef Node[::1] nodes = node_array
        cdef Term[::1] terms = term_array
        bud = root
        for i in range(n_nodes):
            nodes[i] = bud.node
            if bud.left:
                nodes[i].right = bud.right.number - i
                memcpy(&terms[bud.node.first_term], bud.terms, bud.node.n_terms * sizeof(Term))
            bud = bud.next
        return node_array, term_array[:n_terms]


cdef void _grow_subtree(const Problem* problem, Worker* worker, Bud* bud) noexcept nogil:
    while bud:
        if bud.open and split(problem, worker, bud, 1):
            bud.next, bud.left.next, bud.right.next = bud.left, bud.right, bud.next
        bud = bud.next
