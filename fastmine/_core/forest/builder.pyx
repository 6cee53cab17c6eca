"""Growing a random forest: trees of classes or numbers on bootstrap samples, one to a thread.

The method is that of Breiman (2001), "Random forests". A node looks at only a few columns, so
summing those into histograms is several times faster than keeping all columns sorted, as the SSV
tree does. The small nodes of a tree for numbers are split as random_cuts.pxd describes.
"""

from cython.parallel cimport prange, threadid
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint64_t
from libc.string cimport memcpy, memset

from fastmine._core.common.memory cimport reserve
from fastmine._core.forest.importance cimport GAIN_UNIT, N_BATCHES, measure_gain
from fastmine._core.forest.nodes cimport CATEGORICAL, PURE_LEAF, PackedNode
from fastmine._core.forest.random_cuts cimport LANES, MAX_SMALL_ROWS, find_random_split
from fastmine._core.forest.targets cimport (
    Moments, count_classes, sum_rows, write_class_leaf, write_value_leaf
)
from fastmine._core.forest.worker cimport ForestData, OpenNode, SampleRow, Worker, random_below
from fastmine._core.hist.bins cimport N_BINS, BinSet, ColumnBins
from fastmine._core.hist.criteria cimport Gini, SquaredError, TwoClassGini
from fastmine._core.hist.histogram cimport clear_bins, fill_and_list
from fastmine._core.hist.partition cimport partition
from fastmine._core.hist.rows cimport LabelledRow, OutOfBagRow, ValuedRow
from fastmine._core.hist.split cimport Split, improve_split, order_levels

import numpy as np

from fastmine._core.threads import allow_interrupt

OUT_OF_BAG_ROW = np.dtype([("row", "u4"), ("label", "u2"), ("batch", "u2"), ("weight", "f4")])
GAIN_BATCHES = N_BATCHES

cdef enum:
    BATCH_CELLS = 1 << 23   # the work of a thread before it hands its trees over
    SIGNAL_CELLS = 1 << 23  # the work between two checks for Ctrl-C
    MIN_OUT_OF_BAG = 6      # the rows that a node needs for its gain to be worth measuring

cdef enum:                  # for trees of numbers
    MIN_DRAWS = 2000        # a sample draws half as many units as there are, if that is more
    MIN_SEARCHED_ROWS = 256     # that the search for a split reads, of a node that has more
    MAX_STEP = 8            # from one row that it reads to the next
    CUTS_PER_FEATURE = 3    # a random cut is weak, so more columns than `max_features` get one
    MIN_LEAF_ROWS = 4       # a small node of so many rows is a leaf,
    MAX_LEAF_ROWS = 9       # and in a large table one of so many

ctypedef fused Impurity:
    Gini
    TwoClassGini
    SquaredError


def grow(
    const uint8_t[:, :] codes, const uint8_t[::1] is_categorical, y,
    Py_ssize_t n_classes, Py_ssize_t max_features, const uint64_t[::1] seeds, sampling,
    uint8_t[:, ::1] in_bag, double[:, ::1] gains, Py_ssize_t n_measured, int n_threads,
):
    """Yield a tree for each seed, as the bytes of its nodes and of their covers.

    `y` holds the indices of classes as int32, or if `n_classes` is 0, numbers of about unit size as
    float32.

    `sampling` is a `Sampling` of models/committees/sampling.py. `in_bag`, by tree and out-of-bag
    slot, is set where the tree's sample has drawn a row of that slot. After the last tree, `gains`
    holds the out-of-bag gains of the first `n_measured` trees, by column and batch, as
    importance.pxd describes them.
    """
    cdef const int32_t[::1] columns = np.r_[np.ptp(codes, axis=0).nonzero()[0], 0].astype("i4")
    cdef const int32_t[::1] oob_slots = sampling.oob_slots, units = sampling.units
    cdef const float[::1] rates = sampling.rates
    cdef const OutOfBagRow[::1] oob_rows = sampling.oob_rows
    cdef const int32_t[::1] labels
    cdef const float[::1] targets
    cdef const uint8_t[:, ::1] lanes
    cdef bint interrupted = False
    cdef Py_ssize_t n_units = sampling.units.max() + 1
    cdef ForestData data = ForestData(
        &codes[0, 0], codes.strides[0], codes.strides[1], codes.shape[0], columns.shape[0] - 1,
        n_classes, max_features, NULL, NULL, &oob_slots[0], &units[0], NULL, &oob_rows[0],
        n_units, oob_rows.shape[0], &is_categorical[0], &columns[0], &interrupted,
        n_units, NULL, 0, 0, 0, 0,
    )
    if n_classes:
        labels = y
        data.labels = &labels[0]
    else:
        targets = y
        data.targets = &targets[0]
        data.n_draws = max(n_units // 2, min(n_units, <Py_ssize_t>MIN_DRAWS))
        data.small_rows = min(data.n_rows // 4, <Py_ssize_t>MAX_SMALL_ROWS)
        data.leaf_rows = min(MIN_LEAF_ROWS + data.n_rows // 512, <Py_ssize_t>MAX_LEAF_ROWS)
        data.n_lanes = (data.n_columns + LANES - 1) // LANES * LANES
        lanes = _by_lane(codes, columns[:max(data.n_columns, 1)], data.n_lanes or 1)
        data.lanes = &lanes[0, 0]
        data.lane_chance = min(256 * CUTS_PER_FEATURE * max_features // (data.n_columns or 1), 255)
    if rates is not None:
        data.rates = &rates[0]
    cdef list keep = []
    cdef Worker* workers = <Worker*>reserve(keep, n_threads * sizeof(Worker))
    cdef Py_ssize_t i, first, n = data.n_rows
    cdef Py_ssize_t batch = n_threads * min(max(BATCH_CELLS // (n * (max_features + 4)), 4), 32)
    cdef int64_t[:, :, ::1] sums = np.zeros((n_threads, codes.shape[1], N_BATCHES), np.int64)
    for i in range(n_threads):
        _allocate_worker(workers + i, &data, keep)
        workers[i].gains = &sums[i, 0, 0]
    for first in range(0, seeds.shape[0], batch):
        trees = [None] * min(batch, seeds.shape[0] - first)
        _grow_batch(
            &data, workers, trees, &seeds[first], in_bag[first:], n_measured - first, n_threads
        )
        if None in trees:
            raise MemoryError
        yield from trees
    np.divide(np.sum(sums, axis=0), GAIN_UNIT, out=np.asarray(gains))


cdef _by_lane(codes, columns, Py_ssize_t n_lanes):
    """Return the bins by row and lane. The columns are repeated until they fill the lanes."""
    return np.ascontiguousarray(np.asarray(codes)[:, np.resize(columns, n_lanes)])


cdef _allocate_worker(Worker* w, const ForestData* data, list keep):
    """Reserve room for the largest possible tree. Pages that no tree reaches are never touched."""
    cdef Py_ssize_t n = data.n_rows, k = data.n_classes
    cdef size_t sample_size = n * (sizeof(LabelledRow) if k else sizeof(ValuedRow))
    w.rows, w.spare_rows = reserve(keep, sample_size), reserve(keep, sample_size)
    w.draws = <uint16_t*>reserve(keep, n * sizeof(uint16_t))
    w.oob_rows = <OutOfBagRow*>reserve(keep, (2 * data.n_oob_rows + 2) * sizeof(OutOfBagRow))
    w.spare_oob_rows = w.oob_rows + data.n_oob_rows + 1
    w.nodes = <PackedNode*>reserve(keep, (7 * n + k + 8) * sizeof(PackedNode))
    w.covers = <float*>reserve(keep, (7 * n + k + 8) * sizeof(float))
    # The smaller child is split first, so at most one node waits for each halving of the rows.
    w.stack = <OpenNode*>reserve(keep, 34 * sizeof(OpenNode))
    w.class_stack = <int32_t*>reserve(keep, (37 * k + data.n_columns) * sizeof(int32_t))
    w.counts, w.columns = w.class_stack + 36 * k, w.class_stack + 37 * k
    w.gini.totals = w.totals = <float*>reserve(keep, (3 + N_BINS) * k * sizeof(float))
    w.gini.left, w.contrasts, w.gini.histogram = w.totals + k, w.totals + 2 * k, w.totals + 3 * k
    w.error.histogram = <float*>reserve(keep, 2 * N_BINS * sizeof(float))


cdef _grow_batch(
    const ForestData* data, Worker* workers, list trees, const uint64_t* seeds,
    uint8_t[:, ::1] in_bag, Py_ssize_t n_measured, int n_threads,
):
    cdef Py_ssize_t i, n_trees = len(trees)
    cdef Worker* w
    for i in prange(n_trees, nogil=True, num_threads=n_threads, schedule="dynamic"):
        w = workers + threadid()
        if data.n_classes:
            _grow_tree(data, w, <LabelledRow*>w.rows, seeds[i], &in_bag[i, 0], i < n_measured)
        else:
            _grow_tree(data, w, <ValuedRow*>w.rows, seeds[i], &in_bag[i, 0], i < n_measured)
        _store_tree(w, trees, i)


cdef void _store_tree(const Worker* w, list trees, Py_ssize_t i) noexcept with gil:
    nodes = (<char*>w.nodes)[:w.n_nodes * sizeof(PackedNode)]
    trees[i] = nodes, (<char*>w.covers)[:w.n_nodes * sizeof(float)]


cdef inline ColumnBins _column(const ForestData* data, Py_ssize_t j) noexcept nogil:
    return ColumnBins(data.bins + j * data.column_stride, data.row_stride)


cdef int _check_interrupt(const ForestData* data) except -1 with gil:
    try:
        allow_interrupt()
    except BaseException:
        data.interrupted[0] = True  # stops the other threads too
        raise
    return 0


cdef Py_ssize_t _draw_sample(
    const ForestData* data, Worker* w, SampleRow* rows, uint8_t* in_bag
) noexcept nogil:
    """Draw units with replacement, list their rows that get any weight, and return how many."""
    cdef Py_ssize_t i, n = 0
    cdef const int32_t* units = data.units
    cdef const int32_t* oob_slots = data.oob_slots
    cdef const int32_t* labels = data.labels
    cdef const float* targets = data.targets
    cdef const float* rates = data.rates
    cdef uint16_t* draws = w.draws
    cdef uint64_t weight
    memset(draws, 0, data.n_units * sizeof(uint16_t))
    for _ in range(data.n_draws):
        draws[random_below(w, data.n_units)] += 1
    for i in range(data.n_rows):
        weight = draws[units[i]]
        if oob_slots[i] >= 0:
            in_bag[oob_slots[i]] |= weight > 0
        if rates:   # a rate is rounded up or down at random, which keeps its mean
            weight *= <uint64_t>(rates[i] + random_below(w, 1 << 30) / <double>(1 << 30))
        if SampleRow is LabelledRow:
            rows[n] = LabelledRow(i, labels[i], min(weight, <uint64_t>65535))
        else:
            rows[n] = ValuedRow(i, <int64_t>weight, <int64_t>weight * targets[i])
        n += weight > 0
    return n


cdef Py_ssize_t _list_out_of_bag(const ForestData* data, Worker* w, uint8_t* in_bag) noexcept nogil:
    cdef Py_ssize_t i, n = 0
    for i in range(data.n_oob_rows):
        w.oob_rows[n] = data.oob_rows[i]
        n += not in_bag[data.oob_slots[data.oob_rows[i].index]]
    return n


cdef int _grow_tree(
    const ForestData* data, Worker* w, SampleRow* rows, uint64_t seed, uint8_t* in_bag,
    bint measures_gains,
) except -1 nogil:
    cdef Py_ssize_t i, n = 0, n_open = 1, k = 0, first_class = 0, middle, oob_middle
    cdef SampleRow* spare = <SampleRow*>w.spare_rows
    cdef OpenNode node, left, right
    cdef Split split = Split(0, 0, False, BinSet([0, 0, 0, 0]), 0, False)
    memset(w.covers, 0, w.n_nodes * sizeof(float))
    w.random_state, w.n_nodes = seed, data.n_classes + 1
    while not n:
        n = _draw_sample(data, w, rows, in_bag)
    for i in range(data.n_classes):
        w.class_stack[i], w.nodes[i] = i, PackedNode(i, 0, 255, PURE_LEAF)
    memcpy(w.columns, data.columns, data.n_columns * sizeof(int32_t))
    w.stack[0] = OpenNode(data.n_classes, 0, n, 0, data.n_classes, 0, 0)
    if measures_gains:
        w.stack[0].oob_stop = _list_out_of_bag(data, w, in_bag)
    while n_open and not data.interrupted[0]:
        n_open -= 1
        node, n = w.stack[n_open], w.stack[n_open].stop - w.stack[n_open].start
        w.n_cells += n * data.max_features * (1 + node.n_classes // 32)
        if w.n_cells > SIGNAL_CELLS:
            w.n_cells = _check_interrupt(data)
        if SampleRow is LabelledRow:
            # This node's classes go above those that the next node on the stack still needs.
            first_class = w.stack[n_open - 1].first_class + data.n_classes if n_open else 0
            k = count_classes(w, &node, first_class)
            if k == 1 or not _find_split(data, w, rows + node.start, n, &split):
                write_class_leaf(w, node.index, first_class, k)
                continue
        elif not _split_numbers(data, w, node.index, rows + node.start, n, &split):
            continue
        _write_split(w, node.index, &split)
        middle, oob_middle = node.start, node.oob_start
        middle += partition(rows + middle, n, _column(data, split.column), &split, spare)
        if node.oob_stop - node.oob_start >= MIN_OUT_OF_BAG:
            oob_middle += partition(
                w.oob_rows + node.oob_start, node.oob_stop - node.oob_start,
                _column(data, split.column), &split, w.spare_oob_rows,
            )
        left = OpenNode(
            w.n_nodes - 2, node.start, middle, first_class, k, node.oob_start, oob_middle
        )
        right = OpenNode(
            w.n_nodes - 1, middle, node.stop, first_class, k, oob_middle, node.oob_stop
        )
        if node.oob_start < oob_middle < node.oob_stop:
            measure_gain(data, w, &left, &right, split.column, rows)
        if middle - node.start < node.stop - middle:
            left, right = right, left
        w.stack[n_open], w.stack[n_open + 1] = left, right
        n_open += 2
    return 0


cdef inline bint _split_numbers(
    const ForestData* data, Worker* w, Py_ssize_t index, ValuedRow* rows, Py_ssize_t n, Split* split
) noexcept nogil:
    """Find a split of a node in a tree for numbers, or else make it a leaf and return False."""
    cdef ValuedRow* some = <ValuedRow*>w.spare_rows
    cdef Py_ssize_t i, first, step = min(n // MIN_SEARCHED_ROWS, <Py_ssize_t>MAX_STEP)
    if step > 1:    # some of a large node's rows show nearly as good a split as all do
        first = random_below(w, step)
        for i in range(n // step):
            some[i] = rows[first + i * step]
        if _find_by_error(data, w, some, n // step, sum_rows(data, some, n // step), split):
            return True
    cdef Moments node = sum_rows(data, rows, n)
    if n > data.small_rows:
        if _find_by_error(data, w, rows, n, node, split):
            return True
    elif n > data.leaf_rows and node.spread and find_random_split(data, w, rows, n, node, split):
        return True
    write_value_leaf(w, index, node.mean)
    w.covers[index] = node.weight
    return False


cdef bint _find_by_error(
    const ForestData* data, Worker* w, ValuedRow* rows, Py_ssize_t n, Moments sums, Split* split
) noexcept nogil:
    w.error.weight, w.error.mean = sums.weight, sums.mean
    return sums.spread > 0 and _find_split(data, w, rows, n, split)


cdef inline bint _find_split(
    const ForestData* data, Worker* w, SampleRow* rows, Py_ssize_t n_rows, Split* best
) noexcept nogil:
    """Find the best split on `max_features` random columns that vary in the node, if any does."""
    cdef Py_ssize_t i, j, n_tried = 0
    cdef TwoClassGini two = TwoClassGini(
        w.gini.histogram, w.totals, w.gini.weight, w.gini.squares, 0, 0, 0
    )
    best.score = -1
    for i in range(data.n_columns):
        j = i + random_below(w, data.n_columns - i)
        w.columns[i], w.columns[j] = w.columns[j], w.columns[i]
        if SampleRow is ValuedRow:
            n_tried += _try_column(w.error, data, w, rows, n_rows, w.columns[i], best)
        elif w.gini.n_classes == 2:     # as in most nodes, however many classes the table has
            n_tried += _try_column(two, data, w, rows, n_rows, w.columns[i], best)
        else:
            n_tried += _try_column(w.gini, data, w, rows, n_rows, w.columns[i], best)
        if n_tried == data.max_features:
            break
    return best.score > -1


cdef inline bint _try_column(
    Impurity c, const ForestData* data, Worker* w, SampleRow* rows, Py_ssize_t n_rows,
    Py_ssize_t j, Split* best,
) noexcept nogil:
    """Replace `best` if column j has a better split, and return whether the column varies."""
    cdef uint8_t room[1 + N_BINS]
    cdef uint8_t* filled = room + 1
    cdef Py_ssize_t n = fill_and_list(c, rows, n_rows, _column(data, j), filled)
    if n > 1:
        if data.is_categorical[j]:
            if Impurity is not SquaredError:
                c.sort_class = random_below(w, w.gini.n_classes)
            order_levels(c, filled, n)
        improve_split(c, c.weight, j, data.is_categorical[j], filled, n, best)
    clear_bins(c, filled, n)
    return n > 1


cdef inline void _write_split(Worker* w, Py_ssize_t index, const Split* split) noexcept nogil:
    """Write the split into its node, and reserve the next two nodes for its children."""
    if split.is_categorical:
        memcpy(w.nodes + w.n_nodes, &split.right, sizeof(BinSet))
        w.n_nodes += 4
        w.nodes[index] = PackedNode(w.n_nodes, split.column, 0, CATEGORICAL)
    else:
        w.nodes[index] = PackedNode(
            w.n_nodes, split.column, split.threshold + split.missing_left, split.missing_left
        )
    w.n_nodes += 2
