# Splitting a small node of a tree for numbers by the best of some random cuts.
#
# See Geurts, Ernst and Wehenkel (2006), "Extremely randomized trees". Most nodes are small. There a
# histogram costs more to scan than to fill, and its best cut mostly fits noise. Random cuts need
# no scan, so all columns are tried side by side, each in a lane of a vector of integers.

from libc.stdint cimport int16_t, int32_t, uint8_t, uint16_t, uint64_t
from libc.string cimport memcpy

from fastmine._core.forest.targets cimport Moments
from fastmine._core.forest.worker cimport ForestData, Worker, random_bits
from fastmine._core.hist.bins cimport MISSING_BIN
from fastmine._core.hist.rows cimport ValuedRow
from fastmine._core.hist.split cimport Split

cdef enum:
    LANES = 32
    MAX_SMALL_ROWS = 512
    CHOSEN = 1 << 30            # see `_best_key`

cdef struct Draws:              # random bytes
    uint8_t places[LANES]       # of each lane's cut in its range
    uint8_t chances[LANES]      # a lane is chosen if its byte is small enough

cdef struct Cuts:               # one for each lane
    uint8_t thresholds[LANES]   # the last bin that goes left
    uint8_t highest[LANES]      # of the node's bins
    int16_t n_left[LANES]
    int16_t left_excess[LANES]


cdef inline bint find_random_split(
    const ForestData* data, Worker* w, const ValuedRow* rows, Py_ssize_t n, Moments node,
    Split* best,
) noexcept nogil:
    """Set `best` to the best of one random cut for each lane, if any column varies in the node."""
    cdef int16_t excesses[MAX_SMALL_ROWS]
    cdef Draws draws
    cdef Cuts cuts
    cdef Py_ssize_t block, first, i, lane
    cdef uint64_t bits
    cdef int32_t key, top = LANES
    # A row's excess is weight * (target - mean), in a unit that keeps any sum of them in 16 bits.
    cdef float mean = node.mean, factor = 32000 / (node.spread + 1e-30)
    for i in range(n):
        excesses[i] = <int16_t><int32_t>(factor * (rows[i].total - mean * rows[i].weight))
    for block in range(data.n_lanes // LANES):
        first = block * LANES
        for i in range(<Py_ssize_t>sizeof(Draws) // 8):
            bits = random_bits(w)
            memcpy(<char*>&draws + 8 * i, &bits, 8)
        _draw_cuts(data.lanes + first, data.n_lanes, rows, n, draws.places, &cuts)
        _sum_left(data.lanes + first, data.n_lanes, rows, n, excesses, &cuts)
        key = _best_key(&cuts, n, draws.chances, data.lane_chance)
        if key > top:
            top, lane = key, (key ^ draws.chances[0]) % LANES
            best.column, best.is_categorical = data.columns[(first + lane) % data.n_columns], False
            best.threshold = cuts.thresholds[lane]
            best.missing_left = 2 * cuts.n_left[lane] > n and cuts.highest[lane] != MISSING_BIN
    return top > LANES


cdef inline void _draw_cuts(
    const uint8_t* table, Py_ssize_t stride, const ValuedRow* rows, Py_ssize_t n,
    const uint8_t* places, Cuts* cuts,
) noexcept nogil:
    """Draw each lane's threshold evenly from its range, in which missing values are one bin."""
    cdef uint8_t low[LANES]
    cdef uint8_t high[LANES]
    cdef uint8_t beyond[LANES]      # the highest bin that is not missing, plus 1
    cdef const uint8_t* bins
    cdef Py_ssize_t i, j
    cdef uint8_t bin, span
    for j in range(LANES):
        low[j], high[j], beyond[j] = 255, 0, 0
    for i in range(n):
        bins = table + rows[i].index * stride
        for j in range(LANES):
            bin = bins[j]
            low[j], high[j] = min(low[j], bin), max(high[j], bin)
            beyond[j] = max(beyond[j], <uint8_t>(bin + 1))
    for j in range(LANES):
        span = min(high[j], beyond[j]) - low[j]
        cuts.thresholds[j] = low[j] + (<uint16_t>(places[j] * span) >> 8)
        cuts.highest[j] = high[j]


cdef inline void _sum_left(
    const uint8_t* table, Py_ssize_t stride, const ValuedRow* rows, Py_ssize_t n,
    const int16_t* excesses, Cuts* cuts,
) noexcept nogil:
    cdef int16_t counts[LANES]
    cdef int16_t sums[LANES]
    cdef int16_t limits[LANES]
    cdef int16_t left, excess
    cdef const uint8_t* bins
    cdef Py_ssize_t i, j
    for j in range(LANES):
        counts[j], sums[j], limits[j] = 0, 0, cuts.thresholds[j] + 1
    for i in range(n):
        bins, excess = table + rows[i].index * stride, excesses[i]
        for j in range(LANES):
            left = -<int16_t>(<int16_t>bins[j] < limits[j])
            counts[j] -= left
            sums[j] += left & excess
    for j in range(LANES):
        cuts.n_left[j], cuts.left_excess[j] = counts[j], sums[j]


cdef inline int32_t _best_key(
    const Cuts* cuts, int16_t n, const uint8_t* chances, uint8_t chance
) noexcept nogil:
    """Return the greatest of the lanes' keys, which are below LANES for cuts that part no rows.

    From its top bit down, a key tells whether the lane is chosen, its score, and which lane it is.
    That last part is shuffled, so that ties fall at random. Positive floats are in the order of
    their bits.
    """
    cdef int32_t j, key = 0, top = 0, shuffle = chances[0] % LANES
    cdef int16_t n_left, n_right
    cdef float score
    for j in range(LANES):
        n_left, n_right, score = cuts.n_left[j], n - cuts.n_left[j], cuts.left_excess[j]
        score = (score * score + <float>1) / (<float>n_left * <float>n_right)
        memcpy(&key, &score, sizeof(key))
        key = (key >> 1) + (-<int32_t>(chances[j] <= chance) & CHOSEN)
        key &= -<int32_t>(min(n_left, n_right) > 0) & -LANES
        top = max(top, key | j ^ shuffle)
    return top
