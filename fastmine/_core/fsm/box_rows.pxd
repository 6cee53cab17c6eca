# The state of a list of boxes on one block of rows, and the steps that the search takes on a block.
#
# A row's owner is the first box in the list that contains it. Each thread keeps to its own blocks,
# which stay in its cache. The number of blocks depends on the table alone, so that no sum depends
# on the number of threads.

from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from fastmine._core.common.bits cimport lowest_bit
from fastmine._core.fsm.box_bounds cimport Bound
from fastmine._core.hist.bins cimport (
    MISSING_BIN, N_BINS, BinnedColumn, ColumnBins, complement, has_bin
)
from fastmine._core.hist.criteria cimport FoilGain, NetGain
from fastmine._core.hist.histogram cimport fill_column, fill_table, slot_of
from fastmine._core.hist.partition cimport partition
from fastmine._core.hist.rows cimport GainRow
from fastmine._core.hist.split cimport Split

cdef enum:
    MAX_BOUNDS = 20
    MAX_BOXES = 2048
    DEFAULT = MAX_BOXES     # the owner of a row that is in no box

cdef struct Box:
    int32_t label           # its decision, which is a line of the cost matrix
    int32_t prior           # the prior rule that it narrows, or -1
    int32_t n_bounds
    float worth             # what it saved in the last sweep, less its penalty
    Bound bounds[MAX_BOUNDS]

cdef struct RowBlock:
    Py_ssize_t n, n_columns, n_bins, n_classes
    const BinnedColumn* columns
    const float* costs          # by decision and true class
    const uint8_t* by_row
    const uint8_t* by_column    # these two have lines of `stride` rows
    const uint8_t* outside      # by prior rule: 1 where it does not hold
    Py_ssize_t stride
    Py_ssize_t first_real       # the rows before this one are synthetic
    # By row:
    const int32_t* labels
    const float* weights        # NULL if all are 1
    int32_t* owners
    int32_t* decisions
    int32_t* claims             # the owners in a list that is being rebuilt
    uint8_t* fails              # how many bounds of a box the row fails
    # Lists of rows:
    int32_t* found              # the result of `_find`
    GainRow* listed             # `count` rows on which a new decision gains or loses
    GainRow* sampled
    Py_ssize_t count
    double good, bad            # the sums of the listed gains and of the listed losses
    float* sums                 # a step's result: by bin, class or position in the list
    char padding[64]

cdef struct StepArgs:           # each step reads only those that it needs
    const Box* box
    const Bound* bound
    int32_t label               # a decision
    int32_t position            # in the list
    int32_t stride              # of a sample
    int32_t n_boxes

ctypedef void (*Step)(RowBlock*, StepArgs) noexcept nogil


cdef inline float weight_of(const RowBlock* b, Py_ssize_t row) noexcept nogil:
    return b.weights[row] if b.weights else <float>1


cdef inline void clear(RowBlock* b, StepArgs args) noexcept nogil:
    """Drop all claims, and give every row the decision `label`."""
    cdef int32_t* claims = b.claims
    cdef int32_t* decisions = b.decisions
    cdef Py_ssize_t row
    for row in range(b.n):
        claims[row], decisions[row] = DEFAULT, args.label


cdef inline void claim(RowBlock* b, StepArgs args) noexcept nogil:
    """Let the box at `position` claim its rows, in place of any box that did before."""
    cdef Py_ssize_t i
    for i in range(_find(b, args.box, False)):
        b.claims[b.found[i]], b.decisions[b.found[i]] = args.position, args.box.label


cdef inline void confirm(RowBlock* b, StepArgs args) noexcept nogil:
    """Turn the claims into owners, for a list that begins at `position`."""
    cdef int32_t* owners = b.owners
    cdef Py_ssize_t row
    for row in range(b.n):
        owners[row] = DEFAULT if b.claims[row] == DEFAULT else b.claims[row] - args.position


cdef inline void count_unowned(RowBlock* b, StepArgs args) noexcept nogil:
    """Sum the rows without an owner by class. The others add a trace, in case there are none."""
    cdef Py_ssize_t row
    memset(b.sums, 0, b.n_classes * sizeof(float))
    for row in range(b.n):
        if b.owners[row] == DEFAULT:
            b.sums[b.labels[row]] += weight_of(b, row)
        elif row < 4096:
            b.sums[b.labels[row]] += 1e-6


cdef inline void decide_unowned(RowBlock* b, StepArgs args) noexcept nogil:
    cdef int32_t* decisions = b.decisions
    cdef Py_ssize_t row
    for row in range(b.n):
        decisions[row] = args.label if b.owners[row] == DEFAULT else decisions[row]


cdef inline void insert(RowBlock* b, StepArgs args) noexcept nogil:
    """Update the owners and decisions for a new box at `position`."""
    cdef int32_t* owners = b.owners
    cdef Py_ssize_t i, row
    for row in range(b.n):
        owners[row] += (args.position <= owners[row]) & (owners[row] < DEFAULT)
    for i in range(_find(b, args.box, False)):
        row = b.found[i]
        if owners[row] > args.position:
            owners[row], b.decisions[row] = args.position, args.box.label


cdef inline void sum_by_owner(RowBlock* b, StepArgs args) noexcept nogil:
    """Sum the box's gains by the rows' owners. The default counts as the owner `position`."""
    cdef Py_ssize_t i, row
    memset(b.sums, 0, (args.position + 1) * sizeof(float))
    for i in range(_find(b, args.box, False)):
        row = b.found[i]
        b.sums[min(b.owners[row], args.position)] += _gain(b, row, args.box.label, 0)


cdef inline void count_classes(RowBlock* b, StepArgs args) noexcept nogil:
    """Sum the rows with no owner before `position`: by claim, outside or inside, and class."""
    cdef Py_ssize_t row, line
    memset(b.sums, 0, 2 * (args.n_boxes + 1) * b.n_classes * sizeof(float))
    _count_fails(b, args.box)
    for row in range(b.n):
        line = 2 * min(b.claims[row], args.n_boxes) + (b.fails[row] == 0)
        b.sums[line * b.n_classes + b.labels[row]] += (
            weight_of(b, row) * <float>(b.owners[row] >= args.position)
        )


cdef inline void list_inside(RowBlock* b, StepArgs args) noexcept nogil:
    """List the box's rows. A row that fails just one bound goes into that column's histogram."""
    cdef const Box* box = args.box
    cdef const uint8_t* bins
    cdef GainRow row
    cdef Py_ssize_t i, j, k, count = 0
    memset(b.sums, 0, b.n_bins * sizeof(float))
    _list(b, b.found, _find(b, box, True), box.label, args.position)
    for i in range(b.count):
        row = b.listed[i]
        if b.fails[row.index]:
            bins, k = b.by_row + row.index * b.n_columns, 0
            while has_bin(&box.bounds[k].bins, bins[box.bounds[k].column]):
                k += 1
            j = box.bounds[k].column
            b.sums[slot_of(b.columns + j, bins[j])] += row.gain
        else:
            b.listed[count], count = row, count + 1
    _sum_up(b, count)


cdef inline void count_covered(RowBlock* b, StepArgs args) noexcept nogil:
    """Count the real rows that the box at `position` decides."""
    cdef Py_ssize_t row, count = 0
    _count_fails(b, args.box)
    for row in range(max(b.first_real, 0), b.n):
        count += (b.fails[row] == 0) & (b.owners[row] >= args.position)
    b.count = count


cdef inline void list_all(RowBlock* b, StepArgs args) noexcept nogil:
    _list(b, NULL, b.n, args.label, args.position)
    _sum_up(b, b.count)


cdef inline void keep_passing(RowBlock* b, StepArgs args) noexcept nogil:
    """Drop the listed rows that fail the bound."""
    cdef Split split = Split(0, args.bound.column, True, complement(args.bound.bins), 0, False)
    _sum_up(b, partition(b.listed, b.count, _column(b, split.column), &split, <GainRow*>NULL))


cdef inline void fill_histograms(RowBlock* b, StepArgs args) noexcept nogil:
    """Add the listed rows' gains to the histograms of all columns."""
    fill_table(NetGain(b.sums, 0, 0, 0), b.listed, b.count, b.by_row, b.columns, b.n_columns)


cdef inline void fill_bound_histograms(RowBlock* b, StepArgs args) noexcept nogil:
    """Add the listed rows' gains to the histograms of the columns that the box bounds."""
    cdef Py_ssize_t j, k
    for k in range(args.box.n_bounds):
        j = args.box.bounds[k].column
        fill_column(NetGain(b.sums, 0, 0, 0), b.listed, b.count, _column(b, j), b.columns[j])


cdef inline void fill_foil_histograms(RowBlock* b, StepArgs args) noexcept nogil:
    """Sum the listed gains and losses separately. One loss in `stride` stands for the others."""
    cdef FoilGain criterion = FoilGain(b.sums, 0, 0, 0, 0, 0, 0, False, 0, 0)
    cdef Py_ssize_t i, n = 0, due = 0
    for i in range(b.count):
        if b.listed[i].gain > 0:
            b.sampled[n], n = b.listed[i], n + 1
        elif due:
            due -= 1
        else:
            b.sampled[n], n = GainRow(b.listed[i].index, args.stride * b.listed[i].gain), n + 1
            due = args.stride - 1
    memset(b.sums, 0, 2 * b.n_bins * sizeof(float))
    fill_table(criterion, b.sampled, n, b.by_row, b.columns, b.n_columns)


cdef inline ColumnBins _column(const RowBlock* b, Py_ssize_t j) noexcept nogil:
    return ColumnBins(b.by_column + j * b.stride, 1)


cdef inline float _gain(
    const RowBlock* b, Py_ssize_t row, int32_t label, int32_t position
) noexcept nogil:
    """The cost that a box that decides `label` at `position` saves on a row that it contains."""
    cdef const float* costs = b.costs + b.labels[row]
    cdef int32_t decision = b.decisions[row]
    label = label if b.owners[row] >= position else decision
    return (costs[decision * b.n_classes] - costs[label * b.n_classes]) * weight_of(b, row)


cdef inline void _list(
    RowBlock* b, const int32_t* rows, Py_ssize_t n, int32_t label, int32_t position
) noexcept nogil:
    """List those of the `n` rows that have a gain or a loss. NULL stands for the first `n`."""
    cdef Py_ssize_t i, row, count = 0
    cdef float gain
    for i in range(n):
        row = rows[i] if rows else i
        gain = _gain(b, row, label, position)
        b.listed[count] = GainRow(row, gain)
        count += gain != 0
    b.count = count


cdef inline void _sum_up(RowBlock* b, Py_ssize_t count) noexcept nogil:
    """Set `count`, `good` and `bad` for a new list."""
    cdef double[4] totals, sizes
    cdef Py_ssize_t i, lane
    for lane in range(4):
        totals[lane], sizes[lane], b.listed[count + lane].gain = 0, 0, 0
    for i in range((count + 3) // 4):
        for lane in range(4):
            totals[lane] += b.listed[4 * i + lane].gain
            sizes[lane] += abs(b.listed[4 * i + lane].gain)
    b.count, b.good, b.bad = count, 0, 0
    for lane in range(4):
        b.good += (sizes[lane] + totals[lane]) / 2
        b.bad += (sizes[lane] - totals[lane]) / 2


cdef inline Py_ssize_t _find(RowBlock* b, const Box* box, bint near) noexcept nogil:
    """Find the rows in a box, and with `near` those that fail one bound. Return their number."""
    cdef uint64_t word = 0, bias = 0x7E7E7E7E7E7E7E7E if near else 0x7F7F7F7F7F7F7F7F
    cdef uint64_t passing
    cdef Py_ssize_t i, k, count = 0
    _count_fails(b, box)
    # The bias sets a byte's top bit if its count is too high, and the product gathers those bits.
    # With one word of bits for 64 rows, few branches are mispredicted.
    for i in range((b.n + 63) // 64):
        passing = 0
        for k in range(8):
            memcpy(&word, b.fails + 64 * i + 8 * k, 8)
            word = ~(word + bias) & 0x8080808080808080ULL
            passing |= word * 0x0002040810204081ULL >> 56 << 8 * k
        while passing:
            b.found[count] = 64 * i + lowest_bit(passing)
            count += 1
            passing &= passing - 1
    return count


cdef inline void _count_fails(RowBlock* b, const Box* box) noexcept nogil:
    cdef uint8_t* fails = b.fails
    cdef const uint8_t* bins
    cdef const Bound* bound
    cdef uint8_t table[N_BINS]
    cdef uint8_t low, span, keeps_missing
    cdef size_t i, n = b.n
    cdef Py_ssize_t k, bin
    memset(fails, 0, max(b.n, 0))
    memset(fails + n, 2, 64)
    if box.prior >= 0:
        bins = b.outside + box.prior * b.stride
        for i in range(n):
            fails[i] = 2 * bins[i]
    for k in range(box.n_bounds):
        bound = &box.bounds[k]
        bins = _column(b, bound.column).first
        low, span = bound.low, bound.high - bound.low
        keeps_missing = has_bin(&bound.bins, MISSING_BIN) and b.columns[bound.column].has_missing
        if bound.low > bound.high:
            for bin in range(N_BINS):
                table[bin] = not has_bin(&bound.bins, bin)
            for i in range(n):
                fails[i] += table[bins[i]]
        elif keeps_missing:
            for i in range(n):
                fails[i] += (<uint8_t>(bins[i] - low) > span) & (bins[i] != MISSING_BIN)
        else:
            for i in range(n):
                fails[i] += <uint8_t>(bins[i] - low) > span
