# The search for the best test of some rows.
#
# Histograms of 32 slots choose the column, at first on a sample of the rows. Finer histograms
# around its best cut then find the exact threshold. All cuts of a histogram are scored at once, in
# vector lanes.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memset

from fastmine._core.beam.problem cimport (
    ENTROPY, ERRORS, MISSING_SLOT, N_SLOTS, REGRET, SQUARES, Loss, Problem, Row, Test, codes_of,
    cost_of, draw, set_size, slot_size,
)
from fastmine._core.common.bits cimport prefetch
from fastmine._core.common.simd cimport bits_of, float_of, least, logarithm, most, only_if

cdef enum:
    FINE_SLOTS = 128
    MAX_ZOOMS = 5
    N_FINALISTS = 2     # the columns that are scored on all rows
    SAMPLE_ROWS = 400   # at least
    MAX_STRIDE = 16
    SHRINKAGE = 5       # the weight of the node's mean in that of a level

cdef struct Goal:
    Loss loss
    float price         # of each nat that it takes to describe a set of levels

cdef struct Cut:
    float gain          # 0 if there is no cut
    int32_t last, next  # the positions of the filled slots on its two sides
    bint heavy_left

cdef struct Candidate:
    Test test
    float gain
    int64_t low, high   # the ranks among which a better threshold may lie, without `high`


cdef inline bint _by_class(Loss loss) noexcept nogil:
    """Whether a slot sums the weight of each class, or else the weights and the totals."""
    return loss == ERRORS or loss == ENTROPY


cdef inline Py_ssize_t _sums_per_slot(const Problem* p, Loss loss) noexcept nogil:
    return p.n_classes if _by_class(loss) else 2


cdef inline void _add(float* sums, Row row, bint by_class) noexcept nogil:
    if by_class:
        sums[row.label] += row.weight
    else:
        sums[0], sums[1] = sums[0] + row.weight, sums[1] + row.total


cdef inline Candidate best_test(
    Problem* p, Goal goal, const Row* rows, Py_ssize_t n, Py_ssize_t n_columns
) noexcept nogil:
    """The best test in so many random columns. Its gain is 0 if none gains anything."""
    cdef Candidate top[N_FINALISTS]
    cdef int32_t finalists[N_FINALISTS]
    cdef Py_ssize_t i, j, stride = min(n // SAMPLE_ROWS, MAX_STRIDE)
    for i in range(n_columns if n_columns < p.n_columns else 0):
        j = i + draw(p, p.n_columns - i)
        p.columns[i], p.columns[j] = p.columns[j], p.columns[i]
    if stride > 1 and n_columns > 2 * N_FINALISTS:
        i = draw(p, stride)
        n_columns = _rank_columns(p, goal, rows + i, n - i, stride, p.columns, n_columns, top)
        for i in range(n_columns):
            finalists[i] = top[i].test.column
        n_columns = _rank_columns(p, goal, rows, n, 1, finalists, n_columns, top)
    else:
        n_columns = _rank_columns(p, goal, rows, n, 1, p.columns, n_columns, top)
    for i in range(n_columns):
        if top[i].gain >= 0.9 * top[0].gain:
            _zoom(p, goal, rows, n, top + i)
        if top[i].gain > top[0].gain:
            top[0] = top[i]
    return top[0]


cdef inline Py_ssize_t _rank_columns(
    Problem* p, Goal goal, const Row* rows, Py_ssize_t n, Py_ssize_t stride,
    const int32_t* columns, Py_ssize_t n_columns, Candidate* top,
) noexcept nogil:
    """List the best columns' coarse tests on every `stride`-th row, and return their number."""
    cdef Py_ssize_t i, place, n_found = 0, width = _sums_per_slot(p, goal.loss)
    cdef Candidate candidate
    if not _by_class(goal.loss):    # each of the three calls is compiled for its own constants
        _fill(p, rows, n, stride, columns, n_columns, 2, False)
    elif width == 2:
        _fill(p, rows, n, stride, columns, n_columns, 2, True)
    else:
        _fill(p, rows, n, stride, columns, n_columns, width, True)
    top[0].gain, top[0].test.column = 0, -1
    for i in range(n_columns):
        if p.categorical[columns[i]]:
            candidate = _best_set(p, goal, p.histogram + i * N_SLOTS * width, columns[i], stride)
        else:
            candidate = _best_edge(p, goal, p.histogram + i * N_SLOTS * width, columns[i], stride)
        if candidate.gain > (top[n_found - 1].gain if n_found == N_FINALISTS else 0):
            n_found = min(n_found + 1, N_FINALISTS)
            place = n_found - 1
            while place and top[place - 1].gain < candidate.gain:
                top[place] = top[place - 1]
                place -= 1
            top[place] = candidate
    memset(p.histogram, 0, n_columns * N_SLOTS * width * sizeof(float))
    return n_found


cdef inline void _fill(
    Problem* p, const Row* rows, Py_ssize_t n, Py_ssize_t stride, const int32_t* columns,
    Py_ssize_t n_columns, Py_ssize_t width, bint by_class,
) noexcept nogil:
    cdef const uint8_t* slots
    cdef float* histogram = p.histogram
    cdef Py_ssize_t i = 0, j
    cdef Row row
    while i < n:
        row, slots = rows[i], p.slots + rows[i].index * p.n_columns
        prefetch(p.slots + rows[min(i + 8 * stride, n - 1)].index * p.n_columns)
        for j in range(n_columns):
            _add(histogram + (j * N_SLOTS + slots[columns[j]]) * width, row, by_class)
        i += stride


cdef inline float _weight_of(
    const Problem* p, Loss loss, const float* histogram, Py_ssize_t slot
) noexcept nogil:
    cdef Py_ssize_t k, width = _sums_per_slot(p, loss)
    cdef float weight = 0
    for k in range(width if _by_class(loss) else 1):
        weight += histogram[slot * width + k]
    return weight


cdef inline Candidate _best_edge(
    Problem* p, Goal goal, const float* histogram, int32_t column, Py_ssize_t stride
) noexcept nogil:
    """The best cut between two slots of a numeric column, with missing values on either side."""
    cdef uint8_t slots[N_SLOTS + 1]
    cdef const uint32_t* edges = p.edges + column * N_SLOTS
    cdef Py_ssize_t i, n = p.n_slots[column]
    cdef bint has_missing = _weight_of(p, goal.loss, histogram, MISSING_SLOT) > 0
    for i in range(n):
        slots[i + 1] = i
    slots[0] = slots[n + 1] = MISSING_SLOT
    cdef Cut other, cut = _scan(p, goal, histogram, slots + 1, n + has_missing, NULL, stride)
    cdef Candidate best
    best.test = Test(column, 0, cut.heavy_left and not has_missing)
    if has_missing:
        other = _scan(p, goal, histogram, slots, n + 1, NULL, stride)
        if other.gain > cut.gain and other.last > 0:
            cut, best.test.missing_left = Cut(other.gain, other.last - 1, other.next - 1, 0), True
    best.gain, best.low, best.high = cut.gain, edges[cut.last], edges[min(cut.next + 1, n)]
    if cut.gain > 0:
        best.test.cut = (edges[cut.last + 1] + edges[cut.next]) // 2 - 1
    # Slots of one rank each hide no other threshold, and nor does a test for missing values.
    if best.high - best.low <= cut.next + 1 - cut.last or cut.next == n:
        best.high = best.low
    return best


cdef inline Candidate _best_set(
    Problem* p, Goal goal, const float* histogram, int32_t column, Py_ssize_t stride
) noexcept nogil:
    """The best cut in the order of the levels' means, or of their shares of a random class.

    Means are shrunk, so that levels of few rows stay in the middle and off a short list.
    """
    cdef uint8_t order[N_SLOTS]
    cdef float keys[N_SLOTS]
    cdef float sizes[N_SLOTS]
    cdef float weights[N_SLOTS]
    cdef Py_ssize_t i, slot, place, n = 0, width = _sums_per_slot(p, goal.loss), k = 1
    cdef float weight = 0, total = 0
    for i in range(p.n_slots[column] + 1):
        slot = i if i < p.n_slots[column] else MISSING_SLOT
        order[n], weights[slot] = slot, _weight_of(p, goal.loss, histogram, slot)
        weight += weights[slot]
        n += weights[slot] > 0
    if width > 2 and n > 2:
        k = _draw_class(p, histogram, order, n, weight)
    for i in range(n):
        total += histogram[order[i] * width + k]
    for i in range(n):
        slot, place = order[i], i
        keys[slot] = histogram[slot * width + k]
        if goal.loss != REGRET:
            keys[slot] = (keys[slot] - weights[slot] * total / weight) / (weights[slot] + SHRINKAGE)
        while place and keys[order[place - 1]] > keys[slot]:
            order[place] = order[place - 1]
            place -= 1
        order[place] = slot
    sizes[0] = total = 0
    for i in range(n):
        total += slot_size(p, column, order[i], stride * weights[order[i]])
        sizes[i] = total
    cdef Cut cut = _scan(p, goal, histogram, order, n, sizes, stride)
    # Levels that the rows lack go to the heavier side.
    cdef Candidate best = Candidate(Test(column, -<uint32_t>cut.heavy_left, False), cut.gain, 0, 0)
    for i in range(n):
        best.test.cut ^= <uint32_t>((i <= cut.last) != cut.heavy_left) << order[i]
    return best


cdef inline Py_ssize_t _draw_class(
    Problem* p, const float* histogram, const uint8_t* slots, Py_ssize_t n, float weight
) noexcept nogil:
    """A class, with a chance in proportion to its weight."""
    cdef Py_ssize_t i, k
    weight *= (draw(p, 1024) + <float>0.5) / 1024
    for k in range(p.n_classes):
        for i in range(n):
            weight -= histogram[slots[i] * p.n_classes + k]
        if weight <= 0:
            return k
    return 0


cdef inline void _zoom(
    Problem* p, Goal goal, const Row* rows, Py_ssize_t n, Candidate* best
) noexcept nogil:
    """Improve a threshold within its range of ranks. The outer slots take all other rows."""
    cdef uint8_t order[FINE_SLOTS]
    cdef const uint32_t* codes = codes_of(p, best.test)
    cdef Py_ssize_t i, width = _sums_per_slot(p, goal.loss)
    cdef bint by_class = _by_class(goal.loss)
    cdef uint32_t wrap = best.test.missing_left
    cdef int64_t origin, last, slot, shift
    cdef Cut cut
    for _ in range(MAX_ZOOMS if best.low < best.high else 0):
        shift = 0
        while (best.high - 1 - best.low) >> shift > FINE_SLOTS - 3:
            shift += 1
        origin, last = best.low - (1LL << shift), ((best.high - 1 - best.low) >> shift) + 2
        for i in range(n):
            slot = (<uint32_t>(codes[rows[i].index] + wrap) - (origin + wrap)) >> shift
            _add(p.histogram + min(max(slot, 0), last) * width, rows[i], by_class)
        for i in range(last + 1):
            order[i] = i
        cut = _scan(p, goal, p.histogram, order, last + 1, NULL, 1)
        memset(p.histogram, 0, (last + 1) * width * sizeof(float))
        if cut.gain > best.gain or cut.gain > 0 and shift == 0:
            best.gain = cut.gain
            best.test.cut = origin + ((cut.last + 1 + cut.next) << shift) // 2 - 1
        if shift == 0 or cut.gain == 0:
            break
        best.low = max(best.low, origin + (<int64_t>cut.last << shift))
        best.high = origin + (min(<int64_t>cut.next + 1, last) << shift)


cdef inline Cut _scan(
    Problem* p, Goal goal, const float* histogram, const uint8_t* order, Py_ssize_t n,
    const float* sizes, Py_ssize_t stride,
) noexcept nogil:
    """The first best cut among the slots in `order`. For levels, `sizes` counts them so far."""
    cdef Py_ssize_t i, k, width = _sums_per_slot(p, goal.loss), lanes = (n + 7) // 8 * 8
    cdef float* sums = p.left_sums
    cdef float* weights = sums + (width + 1) * lanes
    cdef float* losses = weights + lanes
    cdef float total, other
    if n < 2:
        return Cut(0, 0, 0, False)
    # Two sums run together, since each addition waits for the one before.
    for k in range(0, width, 2):
        total = other = 0
        for i in range(n):
            total += histogram[order[i] * width + k]
            other += histogram[order[i] * width + k + 1]
            sums[k * lanes + i], sums[(k + 1) * lanes + i] = total, other
        for i in range(n, lanes):
            sums[k * lanes + i], sums[(k + 1) * lanes + i] = total, other
    for i in range(lanes):
        weights[i] = sums[i]
    for k in range(1, width if _by_class(goal.loss) else 0):
        for i in range(lanes):
            weights[i] += sums[k * lanes + i]
    _score(p, goal.loss, weights, lanes, losses)

    # The last cut leaves all rows on the left, so it has the loss before the split.
    cdef float weight = weights[n - 1], before = losses[n - 1], scale = stride
    cdef float wanted = 0 if goal.loss == REGRET else p.wanted_weight / stride
    cdef int32_t best = 0
    for i in range(n if sizes else 0):
        losses[i] += goal.price / scale * set_size(sizes[i], sizes[n - 1] - sizes[i])
    for i in range(lanes):
        losses[i] = only_if(before - losses[i], least(weights[i], weight - weights[i]) > wanted)
        best = max(best, bits_of(losses[i]))    # positive floats are in the order of their bits
    if not best:
        return Cut(0, 0, 0, False)
    i = 0
    while bits_of(losses[i]) != best:
        i += 1
    k = i + 1
    while weights[k] == weights[i]:
        k += 1
    return Cut(scale * float_of(best), i, k, 2 * weights[i] > weight)


cdef inline void _score(
    const Problem* p, Loss loss, const float* weights, Py_ssize_t lanes, float* losses
) noexcept nogil:
    """The loss of each cut, up to a constant, from the rows of cumulative sums."""
    cdef float lefts[FINE_SLOTS]
    cdef float rights[FINE_SLOTS]
    cdef float costs[FINE_SLOTS]
    cdef const float* sums = p.left_sums + lanes
    cdef float weight = weights[lanes - 1], total = sums[lanes - 1], tiny = 1e-20, prior, cost
    cdef Py_ssize_t i, k, decision
    if loss == REGRET:
        for i in range(lanes):
            losses[i] = sums[i]
    elif loss == SQUARES:
        for i in range(lanes):
            cost = sums[i] - weights[i] * (total / weight)
            losses[i] = -only_if(
                cost * cost * weight / (weights[i] * (weight - weights[i]) + tiny),
                weights[i] < weight,
            )
    elif loss == ENTROPY:
        prior = p.prior_weight
        for i in range(lanes):
            losses[i] = 0
            lefts[i] = <float>1 / (weights[i] + prior)
            rights[i] = <float>1 / (weight - weights[i] + prior)
        for k in range(p.n_classes):
            sums, prior = p.left_sums + k * lanes, p.prior[k]
            total = sums[lanes - 1]
            for i in range(lanes if total else 0):
                losses[i] -= sums[i] * logarithm((sums[i] + prior) * lefts[i]) + (
                    (total - sums[i]) * logarithm((total - sums[i] + prior) * rights[i])
                )
    else:
        for i in range(lanes):
            lefts[i] = rights[i] = 1e30
        for decision in range(p.n_classes):
            # Without costs, the errors on the left are a constant less the rows that are right.
            sums = p.left_sums + decision * lanes
            for i in range(lanes):
                costs[i] = 0 if p.costs else -sums[i]
            for k in range(p.n_classes if p.costs else 0):
                sums, cost = p.left_sums + k * lanes, cost_of(p, k, decision)
                for i in range(lanes):
                    costs[i] += cost * sums[i]
            total = costs[lanes - 1]
            for i in range(lanes):
                lefts[i], rights[i] = least(lefts[i], costs[i]), least(rights[i], total - costs[i])
        for i in range(lanes):
            losses[i] = lefts[i] + rights[i]
