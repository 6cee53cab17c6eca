"""Growing a forest: unpruned Gini trees on bootstrap samples of binned rows, a tree to a thread.

The SSV grower keeps every column in order in every node. A forest's node looks at only a few, so it
is several times faster to count just those into histograms.
"""

from cython.parallel cimport prange, threadid
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from fastmine._core.common.bits cimport lowest_bit, scramble
from fastmine._core.forest.importance cimport GAIN_UNIT, N_BATCHES, OutOfBagRow, add_gain
from fastmine._core.common.memory cimport reserve

import numpy as np

from fastmine._core.threads import allow_interrupt

OUT_OF_BAG_ROW = np.dtype([("row", "u4"), ("label", "u2"), ("batch", "u2"), ("weight", "f4")])
GAIN_BATCHES = N_BATCHES

cdef enum:
    MISSING = 255
    BATCH_CELLS = 1 << 23   # of a thread, before it hands its trees over
    SIGNAL_CELLS = 1 << 23  # between two looks for Ctrl-C
    MIN_OUT_OF_BAG = 6      # rows of a node, for its gain to be worth measuring

cdef struct Item:           # a row of the sample
    uint32_t row
    uint16_t label          # its place among the node's classes
    uint16_t weight

cdef struct Bud:
    Py_ssize_t twig, start, stop
    Py_ssize_t first_class, n_classes   # its parent's, which the items' labels refer to
    Py_ssize_t oob_start, oob_stop      # its out-of-bag rows

cdef struct Cut:
    double score
    Py_ssize_t column
    uint64_t right[4]       # of a symbol: a bit for each bin
    int threshold
    bint missing_left

cdef struct Problem:
    Codes codes
    Py_ssize_t n_rows, n_columns, n_classes, max_features
    const int32_t* labels
    const int32_t* seats    # by row: where its presence in a sample is noted, or -1
    const int32_t* units    # by row: what is drawn, such as its group
    const float* rates      # by row: its mean weight for each draw; NULL if all are 1
    const OutOfBagRow* scored
    Py_ssize_t n_units, n_scored
    const uint8_t* symbolic
    const int32_t* columns  # those that vary; `n_columns` counts them
    bint* interrupted

cdef struct Worker:
    Item* items
    Item* spare
    OutOfBagRow* out_of_bag
    OutOfBagRow* spare_out_of_bag
    int64_t* gains          # by column and batch
    float* contrasts        # by class; all 0 between uses
    uint16_t* draws         # by unit
    Bud* buds
    int32_t* lineage        # the classes of the open buds' parents
    int32_t* columns
    int32_t* places
    float* totals           # by class of the node
    float* left
    float* histogram        # by bin and class of the node; all 0 between uses
    Twig* twigs
    Py_ssize_t n_twigs
    Py_ssize_t n_cells      # counted since the last look for Ctrl-C
    uint64_t random
    double weight, squares  # of the node: the sum of `totals`, and of their squares
    char padding[128]       # keeps two workers off one cache line


def grow(
    const uint8_t[:, :] codes, const uint8_t[::1] symbolic, const int32_t[::1] labels,
    Py_ssize_t n_classes, Py_ssize_t max_features, const uint64_t[::1] seeds, sampling,
    uint8_t[:, ::1] seated, double[:, ::1] gains, Py_ssize_t n_measured, int n_threads,
):
    """Yields a tree for each seed. `sampling` is that of models/committees/sampling.py.

    `seated`, by tree and seat, is set where a sample has drawn a row with that seat. After the last
    tree, `gains` has the out-of-bag gains of the first `n_measured` trees, by column and batch, as
    importance.pxd describes them.
    """
    cdef const int32_t[::1] columns = np.r_[np.ptp(codes, axis=0).nonzero()[0], 0].astype("i4")
    cdef const int32_t[::1] seats = sampling.seats, units = sampling.units
    cdef const float[::1] rates = sampling.rates
    cdef const OutOfBagRow[::1] scored = sampling.scored
    cdef bint interrupted = False
    cdef Problem problem = Problem(
        Codes(&codes[0, 0], codes.strides[0], codes.strides[1]), codes.shape[0],
        columns.shape[0] - 1, n_classes, max_features, &labels[0], &seats[0], &units[0],
        NULL, &scored[0], sampling.units.max() + 1, scored.shape[0], &symbolic[0], &columns[0],
        &interrupted,
    )
    if rates is not None:
        problem.rates = &rates[0]
    cdef list keep = []
    cdef Worker* workers = <Worker*>reserve(keep, n_threads * sizeof(Worker))
    cdef Py_ssize_t i, first, n = problem.n_rows
    cdef Py_ssize_t batch = n_threads * min(max(BATCH_CELLS // (n * (max_features + 4)), 4), 32)
    cdef int64_t[:, :, ::1] sums = np.zeros((n_threads, codes.shape[1], N_BATCHES), np.int64)
    for i in range(n_threads):
        _equip(workers + i, &problem, keep)
        workers[i].gains = &sums[i, 0, 0]
    for first in range(0, seeds.shape[0], batch):
        trees = [None] * min(batch, seeds.shape[0] - first)
        _grow_batch(
            &problem, workers, trees, &seeds[first], seated[first:], n_measured - first, n_threads
        )
        if None in trees:
            raise MemoryError
        yield from trees
    np.divide(np.sum(sums, axis=0), GAIN_UNIT, out=np.asarray(gains))


cdef _equip(Worker* w, const Problem* problem, list keep):
    """Pages that a tree does not reach are never touched."""
    cdef Py_ssize_t n = problem.n_rows, k = problem.n_classes
    w.items = <Item*>reserve(keep, 2 * n * sizeof(Item))
    w.spare, w.draws = w.items + n, <uint16_t*>reserve(keep, n * sizeof(uint16_t))
    w.out_of_bag = <OutOfBagRow*>reserve(keep, (2 * problem.n_scored + 2) * sizeof(OutOfBagRow))
    w.spare_out_of_bag = w.out_of_bag + problem.n_scored + 1
    w.twigs = <Twig*>reserve(keep, (7 * n + k + 8) * sizeof(Twig))
    # The smaller child goes first, so at most one bud waits for each halving of the rows.
    w.buds = <Bud*>reserve(keep, 34 * sizeof(Bud))
    w.lineage = <int32_t*>reserve(keep, (37 * k + problem.n_columns) * sizeof(int32_t))
    w.places, w.columns = w.lineage + 36 * k, w.lineage + 37 * k
    w.totals = <float*>reserve(keep, 259 * k * sizeof(float))
    w.left, w.contrasts, w.histogram = w.totals + k, w.totals + 2 * k, w.totals + 3 * k


cdef _grow_batch(
    const Problem* problem, Worker* workers, list trees, const uint64_t* seeds,
    uint8_t[:, ::1] seated, Py_ssize_t n_measured, int n_threads,
):
    cdef Py_ssize_t i, n_trees = len(trees)
    cdef Worker* w
    for i in prange(n_trees, nogil=True, num_threads=n_threads, schedule="dynamic"):
        w = workers + threadid()
        _grow_tree(problem, w, seeds[i], &seated[i, 0], i < n_measured)
        _hand_over(w, trees, i)


cdef void _hand_over(const Worker* w, list trees, Py_ssize_t i) noexcept with gil:
    trees[i] = (<char*>w.twigs)[:w.n_twigs * sizeof(Twig)]


cdef inline uint32_t _below(Worker* w, uint64_t n) noexcept nogil:
    w.random += 0x9E3779B97F4A7C15ULL
    return (scramble(w.random) >> 32) * n >> 32


cdef int _listen(const Problem* problem) except -1 with gil:
    try:
        allow_interrupt()
    except BaseException:
        problem.interrupted[0] = True   # for the other threads
        raise
    return 0


cdef Py_ssize_t _draw(const Problem* problem, Worker* w, uint8_t* seated) noexcept nogil:
    """Draw the units with replacement, and list their rows. Returns how many have any weight."""
    cdef Py_ssize_t i, n = 0
    cdef const int32_t* units = problem.units
    cdef const int32_t* seats = problem.seats
    cdef const int32_t* labels = problem.labels
    cdef const float* rates = problem.rates
    cdef uint16_t* draws = w.draws
    cdef Item* items = w.items
    cdef uint64_t weight
    memset(draws, 0, problem.n_units * sizeof(uint16_t))
    for _ in range(problem.n_units):
        draws[_below(w, problem.n_units)] += 1
    for i in range(problem.n_rows):
        weight = draws[units[i]]
        if seats[i] >= 0:
            seated[seats[i]] |= weight > 0
        if rates:   # rounded up or down at random, which keeps the mean
            weight *= <uint64_t>(rates[i] + _below(w, 1 << 30) / <double>(1 << 30))
        items[n] = Item(i, labels[i], min(weight, <uint64_t>65535))
        n += weight > 0
    return n


cdef Py_ssize_t _find_out_of_bag(const Problem* problem, Worker* w, uint8_t* seated) noexcept nogil:
    cdef Py_ssize_t i, n = 0
    for i in range(problem.n_scored):
        w.out_of_bag[n] = problem.scored[i]
        n += not seated[problem.seats[problem.scored[i].row]]
    return n


cdef int _grow_tree(
    const Problem* problem, Worker* w, uint64_t seed, uint8_t* seated, bint measures
) except -1 nogil:
    cdef Py_ssize_t i, n = 0, n_buds = 1, k, middle, first_class, oob_middle
    cdef Bud bud, left, right
    cdef Cut cut
    w.random, w.n_twigs = seed, problem.n_classes + 1
    while not n:
        n = _draw(problem, w, seated)
    for i in range(problem.n_classes):
        w.lineage[i], w.twigs[i] = i, Twig(i, 0, 255, PURE)
    memcpy(w.columns, problem.columns, problem.n_columns * sizeof(int32_t))
    w.buds[0] = Bud(problem.n_classes, 0, n, 0, problem.n_classes, 0, 0)
    if measures:
        w.buds[0].oob_stop = _find_out_of_bag(problem, w, seated)
    while n_buds and not problem.interrupted[0]:
        n_buds -= 1
        bud = w.buds[n_buds]
        w.n_cells += (bud.stop - bud.start) * problem.max_features * (1 + bud.n_classes // 32)
        if w.n_cells > SIGNAL_CELLS:
            w.n_cells = _listen(problem)
        # A waiting bud's classes lie just above those of the one below it, or in the same place.
        first_class = w.buds[n_buds - 1].first_class + problem.n_classes if n_buds else 0
        k = _count_classes(w, &bud, first_class)
        if k == 1 or not _find_cut(problem, w, &bud, k, &cut):
            _make_leaf(w, bud.twig, first_class, k)
            continue
        middle = _split(problem, w, &bud, &cut)
        oob_middle = bud.oob_start
        if bud.oob_stop - bud.oob_start >= MIN_OUT_OF_BAG:
            oob_middle = _split_out_of_bag(problem, w, &bud, &cut)
        left = Bud(w.n_twigs - 2, bud.start, middle, first_class, k, bud.oob_start, oob_middle)
        right = Bud(w.n_twigs - 1, middle, bud.stop, first_class, k, oob_middle, bud.oob_stop)
        if bud.oob_start < oob_middle < bud.oob_stop:
            _measure_gain(w, &left, &right, cut.column)
        if middle - bud.start < bud.stop - middle:
            left, right = right, left
        w.buds[n_buds], w.buds[n_buds + 1] = left, right
        n_buds += 2
    return 0


cdef inline Py_ssize_t _count_classes(Worker* w, const Bud* bud, Py_ssize_t first) noexcept nogil:
    """Number the node's classes afresh, in `lineage` from `first` on. Returns how many it has."""
    cdef Item* items = w.items
    cdef int32_t* places = w.places
    cdef Py_ssize_t i, k = 0
    cdef int32_t total = 0, ones = 0
    if bud.n_classes == 2:
        for i in range(bud.start, bud.stop):
            total += items[i].weight
            ones += items[i].weight * items[i].label
        places[0], places[1] = total - ones, ones
    else:
        memset(places, 0, bud.n_classes * sizeof(int32_t))
        for i in range(bud.start, bud.stop):
            places[items[i].label] += items[i].weight
    w.weight, w.squares = 0, 0
    for i in range(bud.n_classes):
        total, places[i] = places[i], k
        w.totals[k], w.lineage[first + k] = total, w.lineage[bud.first_class + i]
        w.weight, w.squares = w.weight + total, w.squares + <double>total * total
        k += total > 0
    if 1 < k < bud.n_classes:
        for i in range(bud.start, bud.stop):
            items[i].label = places[items[i].label]
    return k


cdef inline void _make_leaf(
    Worker* w, Py_ssize_t twig, Py_ssize_t first, Py_ssize_t k
) noexcept nogil:
    cdef Share* shares = <Share*>w.twigs + w.n_twigs + 1
    cdef Py_ssize_t i
    w.twigs[twig] = Twig(w.lineage[first], 0, 255, PURE)
    if k > 1:
        w.twigs[twig] = Twig(w.n_twigs, 0, 255, MIXED)
        w.twigs[w.n_twigs], shares[k] = w.twigs[twig], Share(0, 0)
        for i in range(k):
            shares[i] = Share(w.lineage[first + i], w.totals[i] / w.weight)
        w.n_twigs += k + 2


cdef inline bint _find_cut(
    const Problem* problem, Worker* w, const Bud* bud, Py_ssize_t k, Cut* best
) noexcept nogil:
    """The best on `max_features` random columns, of those that vary in the node."""
    cdef Py_ssize_t i, j, n_tried = 0
    best.score = -1
    for i in range(problem.n_columns):
        j = i + _below(w, problem.n_columns - i)
        w.columns[i], w.columns[j] = w.columns[j], w.columns[i]
        if k == 2:  # as most nodes have; compiled apart
            n_tried += _try_column(problem, w, bud, w.columns[i], 2, best)
        else:
            n_tried += _try_column(problem, w, bud, w.columns[i], k, best)
        if n_tried == problem.max_features:
            break
    return n_tried > 0


cdef inline bint _try_column(
    const Problem* problem, Worker* w, const Bud* bud, Py_ssize_t j, Py_ssize_t k, Cut* best
) noexcept nogil:
    """Improve on `best` if the column can. Returns whether it varies."""
    cdef const uint8_t* bins = problem.codes.first + j * problem.codes.column_stride
    cdef const Item* items = w.items
    cdef float* histogram = w.histogram
    cdef uint8_t order[257]
    cdef uint64_t filled[4]
    cdef Py_ssize_t i, c, n = 0, stride = problem.codes.row_stride
    cdef uint8_t bin
    cdef uint8_t* own = order + 1
    cdef float total
    if bud.stop - bud.start < 128 * k:
        memset(filled, 0, sizeof(filled))
        for i in range(bud.start, bud.stop):
            bin = bins[items[i].row * stride]
            histogram[bin * k + items[i].label] += items[i].weight
            filled[bin >> 6] |= (<uint64_t>1) << (bin & 63)
        for i in range(4):
            while filled[i]:
                own[n], n = 64 * i + lowest_bit(filled[i]), n + 1
                filled[i] &= filled[i] - 1
    else:
        for i in range(bud.start, bud.stop):
            histogram[bins[items[i].row * stride] * k + items[i].label] += items[i].weight
        for i in range(256):
            total = 0
            for c in range(k):
                total += histogram[i * k + c]
            own[n] = i
            n += total > 0
    if n > 1 and problem.symbolic[j]:
        _line_up(w, own, n, k)
    if n > 1:
        _scan(w, j, own, n, k, problem.symbolic[j], best)
    if n > 2 and own[n - 1] == MISSING and not problem.symbolic[j]:
        order[0] = MISSING
        _scan(w, j, order, n, k, False, best)
    for i in range(n):
        for c in range(k):
            histogram[own[i] * k + c] = 0
    return n > 1


cdef void _line_up(Worker* w, uint8_t* order, Py_ssize_t n, Py_ssize_t k) noexcept nogil:
    """Order levels by their share of a random class: for two classes, a best subset is a prefix."""
    cdef float shares[256]
    cdef float total
    cdef Py_ssize_t i, place, c, chosen = _below(w, k)
    cdef uint8_t bin
    for i in range(n):
        bin, total, place = order[i], 0, i
        for c in range(k):
            total += w.histogram[bin * k + c]
        shares[bin] = w.histogram[bin * k + chosen] / total
        while place and shares[order[place - 1]] > shares[bin]:
            order[place] = order[place - 1]
            place -= 1
        order[place] = bin


cdef inline void _scan(
    Worker* w, Py_ssize_t j, const uint8_t* order, Py_ssize_t n, Py_ssize_t k, bint symbolic,
    Cut* best,
) noexcept nogil:
    """Try each prefix of the bins in `order`. Among equals the widest gap wins."""
    cdef const float* counts
    cdef float* left = w.left
    cdef double weight = 0, squares, cross, score, top = best.score, best_weight = 0
    cdef double zeros = 0, ones = 0
    cdef Py_ssize_t i, c, chosen = -1
    for c in range(k if k > 2 else 0):
        left[c] = 0
    for i in range(n - 1):
        counts = w.histogram + order[i] * k
        if k == 2:
            zeros, ones = zeros + counts[0], ones + counts[1]
            weight, squares = zeros + ones, zeros * zeros + ones * ones
            cross = zeros * w.totals[0] + ones * w.totals[1]
        else:
            weight, squares, cross = 0, 0, 0
            for c in range(k):
                left[c] += counts[c]
                weight += left[c]
                squares += <double>left[c] * left[c]
                cross += <double>left[c] * w.totals[c]
        score = (squares * (w.weight - weight) + (w.squares - 2 * cross + squares) * weight) / (
            weight * (w.weight - weight)
        ) + 1e-7 * <uint8_t>(order[i + 1] - order[i])
        chosen, best_weight = i if score > top else chosen, weight if score > top else best_weight
        top = max(top, score)
    if chosen < 0:
        return
    # Bins that the node lacks go to the heavier side, or for a number to the nearer.
    cdef bint heavy_left = 2 * best_weight > w.weight
    best.score, best.column = top, j
    if symbolic:
        memset(best.right, 0 if heavy_left else 255, sizeof(best.right))
        for i in range(chosen + 1 if heavy_left else 0, n if heavy_left else chosen + 1):
            best.right[order[i] >> 6] ^= (<uint64_t>1) << (order[i] & 63)
        return
    best.missing_left = order[0] == MISSING or heavy_left and order[n - 1] != MISSING
    best.threshold = (order[chosen] + order[chosen + 1] - 1) // 2
    if order[chosen] == MISSING:
        best.threshold = -1
    elif order[chosen + 1] == MISSING:
        best.threshold = MISSING - 1


cdef inline Py_ssize_t _split(
    const Problem* problem, Worker* w, const Bud* bud, const Cut* cut
) noexcept nogil:
    """Write the test, and put the left child's items first. Returns where the others start."""
    cdef const uint8_t* bins = problem.codes.first + cut.column * problem.codes.column_stride
    cdef bint symbolic = problem.symbolic[cut.column], right
    cdef const uint64_t* subset = <uint64_t*>cut.right if symbolic else NULL
    cdef uint8_t shift = cut.missing_left, threshold = cut.threshold + shift
    cdef Item* items = w.items
    cdef Item* spare = w.spare
    cdef Py_ssize_t i, n_left = bud.start, n_right = 0, stride = problem.codes.row_stride
    cdef Item item
    if symbolic:
        memcpy(w.twigs + w.n_twigs, cut.right, sizeof(cut.right))
        w.n_twigs += 4
    w.twigs[bud.twig] = Twig(
        w.n_twigs, cut.column, 0 if symbolic else threshold, CATEGORICAL if symbolic else shift
    )
    w.n_twigs += 2
    for i in range(bud.start, bud.stop):
        item = items[i]
        right = _goes_right(bins[item.row * stride], shift, threshold, subset)
        items[n_left] = spare[n_right] = item
        n_left, n_right = n_left + 1 - right, n_right + right
    memcpy(items + n_left, spare, n_right * sizeof(Item))
    return n_left


cdef inline bint _goes_right(
    uint8_t bin, uint8_t shift, uint8_t threshold, const uint64_t* subset
) noexcept nogil:
    return subset[bin >> 6] >> (bin & 63) & 1 if subset else <uint8_t>(bin + shift) > threshold


cdef Py_ssize_t _split_out_of_bag(
    const Problem* problem, Worker* w, const Bud* bud, const Cut* cut
) noexcept nogil:
    cdef const uint8_t* bins = problem.codes.first + cut.column * problem.codes.column_stride
    cdef const uint64_t* subset = <uint64_t*>cut.right if problem.symbolic[cut.column] else NULL
    cdef uint8_t shift = cut.missing_left, threshold = cut.threshold + shift
    cdef OutOfBagRow* rows = w.out_of_bag
    cdef OutOfBagRow* spare = w.spare_out_of_bag
    cdef Py_ssize_t i, n_left = bud.oob_start, n_right = 0, stride = problem.codes.row_stride
    cdef bint right
    for i in range(bud.oob_start, bud.oob_stop):
        right = _goes_right(bins[rows[i].row * stride], shift, threshold, subset)
        rows[n_left] = spare[n_right] = rows[i]
        n_left, n_right = n_left + 1 - right, n_right + right
    memcpy(rows + n_left, spare, n_right * sizeof(OutOfBagRow))
    return n_left


cdef void _measure_gain(Worker* w, const Bud* left, const Bud* right, Py_ssize_t j) noexcept nogil:
    cdef const Bud* small = left if left.stop - left.start < right.stop - right.start else right
    cdef const int32_t* classes = w.lineage + left.first_class
    cdef int32_t* counts = w.places
    cdef int32_t weight = 0
    cdef Py_ssize_t i
    memset(counts, 0, left.n_classes * sizeof(int32_t))
    for i in range(small.start, small.stop):
        counts[w.items[i].label] += w.items[i].weight
        weight += w.items[i].weight
    # The small child's shares less the other's, as a multiple of its shares less the node's.
    cdef double factor = (1 if small == left else -1) / (weight * (w.weight - weight))
    for i in range(left.n_classes):
        w.contrasts[classes[i]] = factor * (counts[i] * w.weight - <double>w.totals[i] * weight)
    add_gain(
        w.out_of_bag + left.oob_start, left.oob_stop - left.oob_start,
        right.oob_stop - left.oob_start, w.contrasts, w.gains + j * N_BATCHES,
    )
    for i in range(left.n_classes):
        w.contrasts[classes[i]] = 0
