"""Gradient boosting, after Friedman (2001), "Greedy function approximation".

For each tree, one pass over all rows adds the last tree to their scores and draws the next sample.
With many classes, the tree is grown on one random combination of their gradients, and each leaf
then gets a value for every class: see Iosipoi and Vakhrushev (2022), "SketchBoost".
"""

from cython.parallel cimport prange
from libc.math cimport fabsf
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memset

from fastmine._core.boosting.grower cimport BinnedTable, Candidate, Grower, Shard, grow_tree
from fastmine._core.boosting.leaves cimport SUM_UNIT, Step, Sums, add_by_leaf, leaf_values
from fastmine._core.boosting.losses cimport ABSOLUTE, Block, Loss, differentiate
from fastmine._core.boosting.sampling cimport Draw, Sizes, draw_rows, joined, plan_draw, total_size
from fastmine._core.boosting.trees cimport BLOCK, MAX_LEAVES, Node, find_leaves
from fastmine._core.common.bits cimport scramble
from fastmine._core.common.memory cimport reserve
from fastmine._core.common.pacing cimport Pacer, end_step, start_step
from fastmine._core.common.simd cimport bits_of, float_of
from fastmine._core.hist.gradients cimport STRIDE, Cell, cumulative_size, gradient_of, hessian_of
from fastmine._core.hist.rows cimport GradientRow

import numpy as np

from fastmine._core.threads import allow_interrupt

LOSSES = ("squared", "absolute", "poisson", "logistic", "softmax")

cdef enum:
    MIN_COLUMNS = 6     # a tree that never sees a few columns together cannot learn their product

cdef struct Tree:
    Node* nodes
    float* values           # by output and leaf
    Py_ssize_t n_leaves

cdef struct Worker:         # the memory of one thread, which takes a fixed range of blocks
    Py_ssize_t first, stop
    float* gradients        # of one block, by output and row
    float* hessians
    int64_t* totals         # by output and leaf, as `add_by_leaf` keeps them
    char padding[64]


cdef class Booster:
    """Grows trees one after another, and keeps every row's score.

    `rows`, `objective` and `settings` are the `BinnedRows`, `Objective` and `TreeSettings` of
    models/boosting. `y`, the `weights` and the `scores` are padded to a multiple of 64 rows. Rows
    of weight 0 are scored but not learnt from.
    """

    cdef list keep
    cdef Grower* grower
    cdef Worker* workers
    cdef const float* y
    cdef const float* weights
    cdef float* scores
    cdef uint8_t* leaves        # by row, in the last tree
    cdef Sizes* sizes           # by block
    cdef float* direction       # by output: how its gradients enter the sample's
    cdef float* ones            # the weights of a block of rows that have none, then 64 of padding
    cdef int32_t* columns
    cdef Py_ssize_t n_rows, n_padded, n_blocks, n_outputs, n_varying
    cdef double n_learnt, row_share
    cdef float knee
    cdef bint leaves_from_sample, has_sizes
    cdef Loss loss
    cdef Step step
    cdef Pacer pacer
    cdef uint64_t random_state

    def __init__(
        self, rows, const int8_t[::1] signs, const float[::1] y, const float[::1] weights,
        float[:, ::1] scores, objective, settings, uint64_t seed, int n_threads,
    ):
        cdef const uint8_t[:, ::1] by_row = rows.by_row, by_column = rows.by_column
        cdef const int32_t[::1] n_bins = rows.n_bins
        cdef const uint8_t[::1] is_categorical = rows.has_levels
        cdef const int64_t[::1] sources = rows.features.sources
        cdef const uint8_t[:, ::1] partners = settings.partners
        self.keep = [rows, signs, y, weights, scores, settings]
        self.n_rows, self.n_padded, self.n_outputs = by_row.shape[0], y.shape[0], scores.shape[0]
        self.n_blocks = (self.n_padded + BLOCK - 1) // BLOCK
        self.y, self.scores, self.n_learnt = &y[0], &scores[0, 0], self.n_rows
        if weights is not None:
            self.weights, self.n_learnt = &weights[0], np.count_nonzero(weights)
        self.loss, self.random_state = LOSSES.index(objective.loss), scramble(seed)
        self.row_share = settings.row_share
        self.step = Step(settings.l2, settings.parent_l2, objective.step_limit, 0)
        self.leaves_from_sample = self.n_outputs == 1 and self.loss != ABSOLUTE
        self.leaves = <uint8_t*>reserve(self.keep, self.n_padded)
        self.sizes = <Sizes*>reserve(self.keep, self.n_blocks * sizeof(Sizes))
        self.direction = <float*>reserve(self.keep, self.n_outputs * sizeof(float))
        self.ones = <float*>reserve(self.keep, (BLOCK + 64) * sizeof(float))
        np.asarray(<float[:BLOCK]>self.ones).fill(1)
        self.grower = <Grower*>reserve(self.keep, sizeof(Grower))
        self.grower.table = BinnedTable(
            &by_row[0, 0], &by_column[0, 0], by_row.shape[1], self.n_padded, &n_bins[0],
            &is_categorical[0], &signs[0], &sources[0], NULL, 0,
        )
        if partners is not None:
            self.grower.table.partners = &partners[0, 0]
            self.grower.table.n_sources = partners.shape[0]
        self._allocate_grower(np.asarray(n_bins), settings)
        self._allocate_workers(n_threads)

    cdef _allocate_grower(self, n_bins, settings):
        cdef Grower* g = self.grower
        cdef int32_t[::1] columns = np.r_[np.flatnonzero(n_bins), 0].astype(np.int32)
        self.keep.append(columns)
        self.columns, self.n_varying = &columns[0], columns.shape[0] - 1
        g.n_columns = round(settings.column_share * self.n_varying)
        g.n_columns = min(max(g.n_columns, <Py_ssize_t>MIN_COLUMNS), self.n_varying)
        g.columns = <int32_t*>reserve(self.keep, g.n_columns * sizeof(int32_t))
        g.max_leaves, g.max_depth = settings.max_leaves, settings.max_depth
        g.min_rows, g.random_cuts = settings.min_rows, settings.random_cuts
        g.offsets = <int64_t*>reserve(self.keep, (g.n_columns + 1) * sizeof(int64_t))
        g.cells = <Cell*>reserve(self.keep, g.n_columns * STRIDE * sizeof(Cell))
        g.found = <Candidate*>reserve(self.keep, 2 * g.n_columns * sizeof(Candidate))
        cdef Py_ssize_t size = g.n_columns * cumulative_size(n_bins.max())
        g.pool = <Cell*>reserve(self.keep, g.max_leaves * size * sizeof(Cell))

    cdef _allocate_workers(self, Py_ssize_t n):
        """A sample has room for all rows. Pages that it does not reach are never touched."""
        cdef Py_ssize_t i, n_rows, k = self.n_outputs
        cdef Shard* shards = <Shard*>reserve(self.keep, n * sizeof(Shard))
        cdef Worker* w
        self.grower.shards, self.grower.n_shards, self.grower.n_threads = shards, n, n
        self.workers = <Worker*>reserve(self.keep, n * sizeof(Worker))
        for i in range(n):
            w = self.workers + i
            w.first, w.stop = i * self.n_blocks // n, (i + 1) * self.n_blocks // n
            w.gradients = <float*>reserve(self.keep, 2 * k * BLOCK * sizeof(float))
            w.hessians = w.gradients + k * BLOCK
            w.totals = <int64_t*>reserve(self.keep, 2 * k * MAX_LEAVES * sizeof(int64_t))
            n_rows = (w.stop - w.first) * BLOCK + 17
            shards[i].rows = <GradientRow*>reserve(self.keep, n_rows * sizeof(GradientRow))
            shards[i].spare = <GradientRow*>reserve(self.keep, n_rows * sizeof(GradientRow))

    def grow(self, Py_ssize_t n_trees, double rate):
        """Add trees, and return their nodes, values, numbers of leaves, and the nodes' gains.

        A tree's values are by output and leaf.
        """
        cdef Py_ssize_t i, used = 0, room = n_trees * self.grower.max_leaves
        cdef uint64_t[::1] nodes = np.empty(room, np.uint64)
        cdef float[::1] values = np.empty(room * self.n_outputs, np.float32)
        cdef int64_t[::1] sizes = np.empty(n_trees, np.int64)
        cdef float[::1] gains = np.empty(room, np.float32)
        cdef Tree tree = Tree(NULL, NULL, 0)
        cdef Draw draw
        self.step.rate = rate
        with nogil:
            if not self.has_sizes:
                self._plan()
                self._sweep(tree, NULL)
                self.has_sizes = True
            for i in range(n_trees):
                self.grower.n_threads = start_step(&self.pacer, self.grower.n_shards)
                draw = self._plan()
                self._sweep(tree, &draw)
                tree = Tree(<Node*>&nodes[used], &values[used * self.n_outputs], 0)
                self._grow_tree(&tree, draw, &gains[used])
                end_step(&self.pacer)
                sizes[i], used = tree.n_leaves, used + tree.n_leaves
                self._hear_interrupt(i)
            self._sweep(tree, NULL)
        kept_values = values.base[:used * self.n_outputs].copy()
        return nodes.base[:used].copy(), kept_values, sizes.base, gains.base[:used].copy()

    def refit(self, const uint64_t[::1] nodes, const int64_t[::1] sizes, double rate):
        """Add trees that have these splits, and return their new values."""
        cdef float[::1] values = np.empty(nodes.shape[0] * self.n_outputs, np.float32)
        cdef Py_ssize_t i, block, used = 0
        cdef Grower* g = self.grower
        cdef Pacer pacer = Pacer(0, 0, 0, 0, False)
        cdef Tree tree
        self.step.rate = rate
        with nogil:
            for i in range(sizes.shape[0]):
                tree = Tree(<Node*>&nodes[used], &values[used * self.n_outputs], sizes[i])
                g.n_threads = start_step(&pacer, g.n_shards)
                self._update_knee()
                self._fit_values(tree)
                for block in prange(self.n_blocks, num_threads=g.n_threads, schedule="static"):
                    self._add_tree(block, tree)
                end_step(&pacer)
                used += sizes[i]
                self._hear_interrupt(i)
        return values.base

    cdef void _grow_tree(self, Tree* tree, Draw draw, float* gains) noexcept nogil:
        cdef double unit = draw.hessian_scale / draw.gradient_scale / draw.gradient_scale
        cdef Py_ssize_t i
        self.grower.l2 = self.step.l2 * draw.hessian_scale + 1e-3
        tree.n_leaves = grow_tree(self.grower, tree.nodes, gains)
        for i in range(1, tree.n_leaves):
            gains[i] *= unit
        if self.leaves_from_sample:
            self._sample_values(tree[0], draw)
        else:
            self._fit_values(tree[0])

    cdef int _hear_interrupt(self, Py_ssize_t tree) except -1 nogil:
        """Check for Ctrl-C about once in ten million cells."""
        cdef Py_ssize_t work = self.n_rows * (self.n_outputs + self.grower.n_columns)
        if (tree + 1) % (1 + 10000000 // work) == 0:
            with gil:
                allow_interrupt()
        return 0

    cdef uint64_t _random(self) noexcept nogil:
        self.random_state = scramble(self.random_state)
        return self.random_state

    cdef Draw _plan(self) noexcept nogil:
        """Draw the next tree's columns and direction, and plan the draw of its rows."""
        cdef Grower* g = self.grower
        cdef Py_ssize_t i, n = 0
        cdef Sizes sizes = Sizes(0, 0, 0, 0)
        for i in range(self.n_varying):
            if self._random() % (self.n_varying - i) < <uint64_t>(g.n_columns - n):
                (<int32_t*>g.columns)[n], n = self.columns[i], n + 1
        for i in range(self.n_outputs):
            self.direction[i] = 1 if self._random() & 1 else -1
        i = self._random() % self.n_outputs
        self.direction[i] = -self.direction[(i + 1) % self.n_outputs]
        for i in range(self.n_blocks):
            sizes = joined(sizes, self.sizes[i])
        g.seed = self._random()
        self._update_knee()
        return plan_draw(sizes, self.n_learnt, self.row_share, self._random())

    cdef void _update_knee(self) noexcept nogil:
        """Keep the absolute loss's knee at half the geometric mean of some rows' errors."""
        cdef Py_ssize_t i, row
        cdef int64_t bits = 0
        for i in range(256 if self.loss == ABSOLUTE else 0):
            row = i * self.n_rows // 256
            bits += bits_of(fabsf(self.scores[row] - self.y[row]) + <float>1e-3)
        self.knee = float_of(bits // 256) / 2

    cdef Block _differentiate(self, Worker* w, Py_ssize_t block) noexcept nogil:
        cdef Py_ssize_t start = block * BLOCK
        cdef Block b = Block(
            self.scores + start, self.y + start, self.ones + max(start + BLOCK - self.n_rows, 0),
            min(self.n_padded - start, <Py_ssize_t>BLOCK), self.n_outputs, self.n_padded,
            w.gradients, w.hessians,
        )
        if self.weights:
            b.weights = self.weights + start
        differentiate(self.loss, b, self.knee)
        return b

    cdef void _find_leaves(self, Py_ssize_t block, Tree tree) noexcept nogil:
        cdef Py_ssize_t start = block * BLOCK
        find_leaves(
            tree.nodes, tree.n_leaves, self.grower.table.by_column + start, self.n_padded,
            min(self.n_padded - start, <Py_ssize_t>BLOCK), self.leaves + start,
        )

    cdef void _add_tree(self, Py_ssize_t block, Tree tree) noexcept nogil:
        """Add a tree to a block's scores, once its rows' `leaves` are known."""
        cdef const uint8_t* leaves = self.leaves + block * BLOCK
        cdef const float* values = tree.values
        cdef float* scores = self.scores + block * BLOCK
        cdef Py_ssize_t i, n = min(self.n_padded - block * BLOCK, <Py_ssize_t>BLOCK)
        for _ in range(self.n_outputs):
            for i in range(n):
                scores[i] += values[leaves[i]]
            scores, values = scores + self.n_padded, values + tree.n_leaves

    cdef void _sweep(self, Tree tree, const Draw* draw) noexcept nogil:
        """Add any tree to the scores, and make any draw. With neither, only find the `sizes`."""
        cdef Py_ssize_t i
        for i in prange(self.grower.n_shards, num_threads=self.grower.n_threads, schedule="static"):
            self._sweep_shard(i, tree, draw)

    cdef void _sweep_shard(self, Py_ssize_t index, Tree tree, const Draw* draw) noexcept nogil:
        cdef Worker* w = self.workers + index
        cdef GradientRow* rows = self.grower.shards[index].rows
        cdef Py_ssize_t block, n = 0
        cdef Sizes* sizes
        cdef Block b
        for block in range(w.first, w.stop):
            if tree.n_leaves and self.leaves_from_sample:
                self._find_leaves(block, tree)
            if tree.n_leaves:
                self._add_tree(block, tree)
            if tree.n_leaves and not draw:
                continue
            b, sizes = self._differentiate(w, block), self.sizes + block
            self._project(b)
            sizes.gradient_sum = total_size(b.gradients, b.n_rows, &sizes.gradient_max)
            sizes.hessian_sum = total_size(b.hessians, b.n_rows, &sizes.hessian_max)
            if draw:
                n += draw_rows(draw[0], b.gradients, b.hessians, block * BLOCK, b.n_rows, rows + n)
        self.grower.shards[index].stops[0] = n

    cdef void _project(self, Block b) noexcept nogil:
        """Leave in the block's first output what the splits are chosen by."""
        cdef Py_ssize_t i, k
        cdef float factor
        for i in range(b.n_rows if self.loss == ABSOLUTE else 0):
            b.hessians[i] = b.weights[i]
        for k in range(1, b.n_outputs):
            factor = self.direction[k] * self.direction[0]
            for i in range(b.n_rows):
                b.gradients[i] += factor * b.gradients[k * BLOCK + i]
                b.hessians[i] += b.hessians[k * BLOCK + i]

    cdef void _sample_values(self, Tree tree, Draw draw) noexcept nogil:
        """Set the leaves' values from the sums that the tree was grown with."""
        cdef Sums sums[MAX_LEAVES]
        cdef Py_ssize_t i
        for i in range(tree.n_leaves):
            sums[i].gradient = gradient_of(self.grower.leaves[i].rule.total) / draw.gradient_scale
            sums[i].hessian = hessian_of(self.grower.leaves[i].rule.total) / draw.hessian_scale
        leaf_values(
            tree.nodes, tree.n_leaves, sums, self.grower.table.signs, self.step, tree.values
        )

    cdef void _fit_values(self, Tree tree) noexcept nogil:
        """Set the leaves' values from all rows."""
        cdef Sums sums[MAX_LEAVES]
        cdef const int64_t* totals
        cdef Py_ssize_t i, k, leaf, n_leaves = tree.n_leaves
        for i in prange(self.grower.n_shards, num_threads=self.grower.n_threads, schedule="static"):
            self._sum_shard(self.workers + i, tree)
        for k in range(self.n_outputs):
            memset(sums, 0, n_leaves * sizeof(Sums))
            for i in range(self.grower.n_shards):
                totals = self.workers[i].totals + 2 * k * n_leaves
                for leaf in range(n_leaves):
                    sums[leaf].gradient += totals[2 * leaf] / <double>SUM_UNIT
                    sums[leaf].hessian += totals[2 * leaf + 1] / <double>SUM_UNIT
            leaf_values(
                tree.nodes, n_leaves, sums, self.grower.table.signs, self.step,
                tree.values + k * n_leaves,
            )

    cdef void _sum_shard(self, Worker* w, Tree tree) noexcept nogil:
        cdef Py_ssize_t block, k, n_leaves = tree.n_leaves
        cdef Block b
        memset(w.totals, 0, 2 * self.n_outputs * n_leaves * sizeof(int64_t))
        for block in range(w.first, w.stop):
            self._find_leaves(block, tree)
            b = self._differentiate(w, block)
            for k in range(self.n_outputs):
                add_by_leaf(
                    self.leaves + block * BLOCK, b.gradients + k * BLOCK, b.hessians + k * BLOCK,
                    b.n_rows, n_leaves, w.totals + 2 * k * n_leaves,
                )
