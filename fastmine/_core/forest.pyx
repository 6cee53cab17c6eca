"""Growing a forest: unpruned Gini trees on bootstrap samples of binned rows, a tree to a thread.

The SSV grower keeps every column in order in every node. A forest's node looks at only a few, so it
is several times faster to count just those into histograms.
"""

from cython.parallel cimport prange, threadid
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from fastmine._core.bits cimport lowest_bit, scramble
from fastmine._core.memory cimport reserve

import numpy as np

from fastmine._core.threads import allow_interrupt

cdef enum:
    MISSING = 255
    BATCH_CELLS = 1 << 23   # of a thread, before it hands its trees over
    SIGNAL_CELLS = 1 << 23  # between two looks for Ctrl-C

cdef struct Item:           # a row of the sample
    uint32_t row
    uint16_t label          # its place among the node's classes
    uint16_t weight

cdef struct Bud:
    Py_ssize_t twig, start, stop
    Py_ssize_t first_class, n_classes   # its parent's, which the items' labels refer to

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
    const uint8_t* symbolic
    const int32_t* columns  # those that vary; `n_columns` counts them
    bint* interrupted

cdef struct Worker:
    Item* items
    Item* spare
    uint16_t* draws         # by row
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
    Py_ssize_t n_classes, Py_ssize_t max_features, const uint64_t[::1] seeds,
    const int32_t[::1] seats, uint8_t[:, ::1] seated, int n_threads,
):
    """Yields a tree for each seed, with each column's gain in it.

    `seated`, by tree and seat, is set where a sample has a row with that seat.
    """
    cdef const int32_t[::1] columns = np.r_[np.ptp(codes, axis=0).nonzero()[0], 0].astype("i4")
    cdef bint interrupted = False
    cdef Problem problem = Problem(
        Codes(&codes[0, 0], codes.strides[0], codes.strides[1]), codes.shape[0],
        columns.shape[0] - 1, n_classes, max_features, &labels[0], &seats[0], &symbolic[0],
        &columns[0], &interrupted,
    )
    cdef list keep = []
    cdef Worker* workers = <Worker*>reserve(keep, n_threads * sizeof(Worker))
    cdef Py_ssize_t i, first, n = problem.n_rows
    cdef Py_ssize_t batch = n_threads * min(max(BATCH_CELLS // (n * (max_features + 4)), 4), 32)
    cdef double[:, ::1] gains = np.zeros((seeds.shape[0], codes.shape[1] + 8))
    for i in range(n_threads):
        _equip(workers + i, &problem, keep)
    for first in range(0, seeds.shape[0], batch):
        trees = [None] * min(batch, seeds.shape[0] - first)
        _grow_batch(
            &problem, workers, trees, &seeds[first], seated[first:], gains[first:], n_threads
        )
        if None in trees:
            raise MemoryError
        yield from zip(trees, gains.base[first:, :codes.shape[1]])


cdef _equip(Worker* w, const Problem* problem, list keep):
    """Pages that a tree does not reach are never touched."""
    cdef Py_ssize_t n = problem.n_rows, k = problem.n_classes
    w.items = <Item*>reserve(keep, 2 * n * sizeof(Item))
    w.spare, w.draws = w.items + n, <uint16_t*>reserve(keep, n * sizeof(uint16_t))
    w.twigs = <Twig*>reserve(keep, (7 * n + k + 8) * sizeof(Twig))
    # The smaller child goes first, so at most one bud waits for each halving of the rows.
    w.buds = <Bud*>reserve(keep, 34 * sizeof(Bud))
    w.lineage = <int32_t*>reserve(keep, (37 * k + problem.n_columns) * sizeof(int32_t))
    w.places, w.columns = w.lineage + 36 * k, w.lineage + 37 * k
    w.totals = <float*>reserve(keep, 258 * k * sizeof(float))
    w.left, w.histogram = w.totals + k, w.totals + 2 * k


cdef _grow_batch(
    const Problem* problem, Worker* workers, list trees, const uint64_t* seeds,
    uint8_t[:, ::1] seated, double[:, ::1] gains, int n_threads,
):
    cdef Py_ssize_t i, n_trees = len(trees)
    cdef Worker* w
    for i in prange(n_trees, nogil=True, num_threads=n_threads, schedule="dynamic"):
        w = workers + threadid()
        _grow_tree(problem, w, seeds[i], &seated[i, 0], &gains[i, 0])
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


cdef int _grow_tree(
    const Problem* problem, Worker* w, uint64_t seed, uint8_t* seated, double* gains
) except -1 nogil:
    cdef Py_ssize_t i, n = 0, n_buds = 1, k, middle, first_class
    cdef Bud bud, left, right
    cdef Cut cut
    w.random, w.n_twigs = seed, problem.n_classes + 1
    memset(w.draws, 0, problem.n_rows * sizeof(uint16_t))
    for _ in range(problem.n_rows):
        w.draws[_below(w, problem.n_rows)] += 1
    for i in range(problem.n_rows):
        w.items[n] = Item(i, problem.labels[i], w.draws[i])
        n += w.draws[i] > 0
        if problem.seats[i] >= 0:
            seated[problem.seats[i]] |= w.draws[i] > 0
    for i in range(problem.n_classes):
        w.lineage[i], w.twigs[i] = i, Twig(i, 0, 255, PURE)
    memcpy(w.columns, problem.columns, problem.n_columns * sizeof(int32_t))
    w.buds[0] = Bud(problem.n_classes, 0, n, 0, problem.n_classes)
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
        gains[cut.column] += cut.score - w.squares / w.weight
        middle = _split(problem, w, &bud, &cut)
        left = Bud(w.n_twigs - 2, bud.start, middle, first_class, k)
        right = Bud(w.n_twigs - 1, middle, bud.stop, first_class, k)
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
    cdef uint8_t bin, shift = cut.missing_left, threshold = cut.threshold + shift
    cdef Item* items = w.items
    cdef Item* spare = w.spare
    cdef Py_ssize_t i, n_left = bud.start, n_right = 0, stride = problem.codes.row_stride
    cdef Item item
    if symbolic:
        memcpy(w.twigs + w.n_twigs, cut.right, sizeof(cut.right))
        w.n_twigs += 4
    w.twigs[bud.twig] = Twig(
        w.n_twigs, cut.column, 0 if symbolic else threshold, SYMBOL if symbolic else shift
    )
    w.n_twigs += 2
    for i in range(bud.start, bud.stop):
        item = items[i]
        bin = bins[item.row * stride]
        right = <uint8_t>(bin + shift) > threshold
        if symbolic:
            right = cut.right[bin >> 6] >> (bin & 63) & 1
        items[n_left] = spare[n_right] = item
        n_left, n_right = n_left + 1 - right, n_right + right
    memcpy(items + n_left, spare, n_right * sizeof(Item))
    return n_left
