# What a list of boxes knows about a run of rows, and its steps over them.
#
# A thread keeps to its shards, which stay in its own cache. Their number depends on the table
# alone, so sums do not depend on the number of threads.

from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from fastmine._core.common.bits cimport lowest_bit, prefetch
from fastmine._core.fsm.box_bounds cimport MISSING, Column, Side, passes

cdef enum:
    MAX_SIDES = 20
    MAX_BOXES = 2048
    DEFAULT = MAX_BOXES     # the owner of a row that no box claims

cdef packed struct Box:
    int32_t label
    int32_t given           # the prior rule that it narrows, or -1
    int32_t n_sides
    Side sides[MAX_SIDES]

cdef struct Shard:
    Py_ssize_t n, n_columns, n_bins, n_classes
    const Column* columns
    const float* costs          # by decision and true class
    const uint8_t* by_row
    const uint8_t* by_column    # these two have lines of `stride` rows
    const uint8_t* outside      # by prior rule: 1 where it does not hold
    Py_ssize_t stride
    # By row:
    const int32_t* labels
    const float* weights        # NULL if all are 1
    int32_t* owners
    int32_t* decisions
    int32_t* claims
    uint8_t* fails
    # Lists of rows, with the gain of a new decision on each:
    int32_t* found
    float* gains
    Py_ssize_t count
    double good, bad            # the sums of their positive and negative gains
    float* sums                 # a step's result: by bin, class or place in the list
    char padding[64]

cdef struct Task:               # what a step needs, of these:
    const Box* box
    const Side* side
    int32_t label               # a class
    int32_t place               # in the list
    int32_t stride              # of a sample

ctypedef void (*Step)(Shard*, Task) noexcept nogil


cdef inline float weight_of(const Shard* s, Py_ssize_t row) noexcept nogil:
    return s.weights[row] if s.weights else <float>1


cdef inline void clear(Shard* s, Task task) noexcept nogil:
    """No box claims a row, and `label` decides."""
    cdef int32_t* claims = s.claims
    cdef int32_t* decisions = s.decisions
    cdef Py_ssize_t row
    for row in range(s.n):
        claims[row], decisions[row] = DEFAULT, task.label


cdef inline void claim(Shard* s, Task task) noexcept nogil:
    """The box takes its rows from those that claimed them before."""
    cdef Py_ssize_t i
    for i in range(_find(s, task.box, False)):
        s.claims[s.found[i]], s.decisions[s.found[i]] = task.place, task.box.label


cdef inline void confirm(Shard* s, Task task) noexcept nogil:
    """The claims make owners, counted from `place`."""
    cdef int32_t* owners = s.owners
    cdef Py_ssize_t row
    for row in range(s.n):
        owners[row] = DEFAULT if s.claims[row] == DEFAULT else s.claims[row] - task.place


cdef inline void count_unowned(Shard* s, Task task) noexcept nogil:
    """By class. The other rows leave a trace, for when there are none."""
    cdef Py_ssize_t row
    memset(s.sums, 0, s.n_classes * sizeof(float))
    for row in range(s.n):
        if s.owners[row] == DEFAULT:
            s.sums[s.labels[row]] += weight_of(s, row)
        elif row < 4096:
            s.sums[s.labels[row]] += 1e-6


cdef inline void decide_unowned(Shard* s, Task task) noexcept nogil:
    cdef int32_t* decisions = s.decisions
    cdef Py_ssize_t row
    for row in range(s.n):
        decisions[row] = task.label if s.owners[row] == DEFAULT else decisions[row]


cdef inline void insert(Shard* s, Task task) noexcept nogil:
    cdef int32_t* owners = s.owners
    cdef Py_ssize_t i, row
    for row in range(s.n):
        owners[row] += (task.place <= owners[row]) & (owners[row] < DEFAULT)
    for i in range(_find(s, task.box, False)):
        row = s.found[i]
        if owners[row] > task.place:
            owners[row], s.decisions[row] = task.place, task.box.label


cdef inline void weigh_places(Shard* s, Task task) noexcept nogil:
    """The box's gains by the rows' owners, of which the default has the number `place`."""
    cdef Py_ssize_t i
    memset(s.sums, 0, (task.place + 1) * sizeof(float))
    for i in range(_find(s, task.box, False)):
        s.sums[min(s.owners[s.found[i]], task.place)] += _gain(s, s.found[i], task.box.label, 0)


cdef inline void list_inside(Shard* s, Task task) noexcept nogil:
    """List the box's rows. Those that fail just one side go straight into that column's bins."""
    cdef const Box* box = task.box
    cdef const uint8_t* bins
    cdef float gain
    cdef Py_ssize_t i, k, row, count = 0
    memset(s.sums, 0, s.n_bins * sizeof(float))
    _list(s, s.found, _find(s, box, True), box.label, task.place)
    for i in range(s.count):
        row, gain = s.found[i], s.gains[i]
        if s.fails[row]:
            bins, k = s.by_row + row * s.n_columns, 0
            while passes(&box.sides[k], bins[box.sides[k].column]):
                k += 1
            s.sums[_slot(s.columns, box.sides[k].column, bins)] += gain
        else:
            s.found[count], s.gains[count], count = row, gain, count + 1
    _sum_up(s, count)


cdef inline void list_all(Shard* s, Task task) noexcept nogil:
    _list(s, NULL, s.n, task.label, task.place)
    _sum_up(s, s.count)


cdef inline void keep_passing(Shard* s, Task task) noexcept nogil:
    cdef const uint8_t* bins = s.by_column + task.side.column * s.stride
    cdef Py_ssize_t i, row, count = 0
    for i in range(s.count):
        row = s.found[i]
        s.found[count], s.gains[count] = row, s.gains[i]
        count += passes(task.side, bins[row])
    _sum_up(s, count)


cdef inline void tally(Shard* s, Task task) noexcept nogil:
    """Add the listed gains to each column's bins."""
    cdef Py_ssize_t i
    for i in range(s.count):
        _tally_row(s, i, s.sums, 1, s.gains[i])


cdef inline void tally_sides(Shard* s, Task task) noexcept nogil:
    """Likewise, in the box's own columns."""
    cdef const uint8_t* bins
    cdef Py_ssize_t i, k
    for i in range(s.count):
        bins = s.by_row + s.found[i] * s.n_columns
        for k in range(task.box.n_sides):
            s.sums[_slot(s.columns, task.box.sides[k].column, bins)] += s.gains[i]


cdef inline void tally_apart(Shard* s, Task task) noexcept nogil:
    """By bin, the listed gains and losses. Of the losses, one in `stride` stands for the others."""
    cdef Py_ssize_t i, due = 0
    memset(s.sums, 0, 2 * s.n_bins * sizeof(float))
    for i in range(s.count):
        if s.gains[i] > 0:
            _tally_row(s, i, s.sums, 2, s.gains[i])
        elif due:
            due -= 1
        else:
            _tally_row(s, i, s.sums + 1, 2, -task.stride * s.gains[i])
            due = task.stride - 1


cdef inline void _tally_row(
    const Shard* s, Py_ssize_t i, float* sums, Py_ssize_t width, float gain
) noexcept nogil:
    cdef const uint8_t* bins = s.by_row + s.found[i] * s.n_columns
    cdef Py_ssize_t j
    prefetch(s.by_row + s.found[min(i + 8, s.count - 1)] * s.n_columns)
    for j in range(s.n_columns):
        sums[width * _slot(s.columns, j, bins)] += gain


cdef inline Py_ssize_t _slot(
    const Column* columns, Py_ssize_t j, const uint8_t* bins
) noexcept nogil:
    return columns[j].start + min(<int32_t>bins[j], columns[j].n_bins)


cdef inline float _gain(
    const Shard* s, Py_ssize_t row, int32_t label, int32_t place
) noexcept nogil:
    """What a box of that class saves on a row, unless one before that place owns it."""
    cdef const float* costs = s.costs + s.labels[row]
    cdef int32_t decision = s.decisions[row]
    label = label if s.owners[row] >= place else decision
    return (costs[decision * s.n_classes] - costs[label * s.n_classes]) * weight_of(s, row)


cdef inline void _list(
    Shard* s, const int32_t* rows, Py_ssize_t n, int32_t label, int32_t place
) noexcept nogil:
    """Of `rows`, or of the first n, those with a gain or a loss."""
    cdef Py_ssize_t i, row, count = 0
    cdef float gain
    for i in range(n):
        row = rows[i] if rows else i
        gain = _gain(s, row, label, place)
        s.found[count], s.gains[count] = row, gain
        count += gain != 0
    s.count = count


cdef inline void _sum_up(Shard* s, Py_ssize_t count) noexcept nogil:
    cdef double[4] totals, sizes
    cdef Py_ssize_t i, lane
    for lane in range(4):
        totals[lane], sizes[lane], s.gains[count + lane] = 0, 0, 0
    for i in range((count + 3) // 4):
        for lane in range(4):
            totals[lane] += s.gains[4 * i + lane]
            sizes[lane] += abs(s.gains[4 * i + lane])
    s.count, s.good, s.bad = count, 0, 0
    for lane in range(4):
        s.good += (sizes[lane] + totals[lane]) / 2
        s.bad += (sizes[lane] - totals[lane]) / 2


cdef inline Py_ssize_t _find(Shard* s, const Box* box, bint near) noexcept nogil:
    """List the rows in a box, and with `near` those that fail just one side."""
    cdef uint64_t word = 0, bias = 0x7E7E7E7E7E7E7E7E if near else 0x7F7F7F7F7F7F7F7F
    cdef uint64_t passing
    cdef Py_ssize_t i, k, count = 0
    _count_fails(s, box)
    for i in range((s.n + 63) // 64):  # a word of bits for 64 rows leaves few loops to mispredict
        passing = 0
        for k in range(8):
            memcpy(&word, s.fails + 64 * i + 8 * k, 8)
            word = ~(word + bias) & 0x8080808080808080ULL
            passing |= word * 0x0002040810204081ULL >> 56 << 8 * k
        while passing:
            s.found[count] = 64 * i + lowest_bit(passing)
            count += 1
            passing &= passing - 1
    return count


cdef inline void _count_fails(Shard* s, const Box* box) noexcept nogil:
    cdef uint8_t* fails = s.fails
    cdef const uint8_t* bins
    cdef const Side* side
    cdef uint8_t table[256]
    cdef uint8_t low, span, hole
    cdef size_t i, n = s.n
    cdef Py_ssize_t k
    memset(fails, 0, max(s.n, 0))
    memset(fails + n, 2, 64)
    if box.given >= 0:
        bins = s.outside + box.given * s.stride
        for i in range(n):
            fails[i] = 2 * bins[i]
    for k in range(box.n_sides):
        side = &box.sides[k]
        bins = s.by_column + side.column * s.stride
        low, span = side.low, side.high - side.low
        hole = passes(side, MISSING) and s.columns[side.column].has_missing
        if side.low > side.high:
            for i in range(256):
                table[i] = not passes(side, i)
            for i in range(n):
                fails[i] += table[bins[i]]
        elif hole:
            for i in range(n):
                fails[i] += (<uint8_t>(bins[i] - low) > span) & (bins[i] != MISSING)
        else:
            for i in range(n):
                fails[i] += <uint8_t>(bins[i] - low) > span
