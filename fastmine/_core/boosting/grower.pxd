# Growing one tree from a sample of rows, always splitting the leaf that gains most.
#
# The sample lies in shards, one to a thread, which are partitioned side by side. Threads then share
# the columns: each fills the smaller child's histograms, finds the larger child's by subtraction,
# and scans both.

from cython.parallel cimport prange
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint64_t

from fastmine._core.boosting.trees cimport MAX_LEAVES, Node
from fastmine._core.common.bits cimport scramble
from fastmine._core.common.simd cimport float_of
from fastmine._core.hist.bins cimport MISSING_BIN, BinSet, ColumnBins, bin_set, complement
from fastmine._core.hist.gradients cimport (
    STRIDE, Cell, CutRule, accumulate, best_level, best_threshold, bin_at, cell_of, cumulative_size,
    cut_key, fill_columns, hessian_of, side_score,
)
from fastmine._core.hist.partition cimport partition
from fastmine._core.hist.rows cimport GradientRow
from fastmine._core.hist.split cimport Split

cdef enum:
    CHUNK = 1024            # rows whose bins stay in the cache while all columns are filled
    THREAD_CELLS = 8192     # the least work that is worth sharing

cdef struct BinnedTable:
    const uint8_t* by_row
    const uint8_t* by_column
    Py_ssize_t n_columns, column_stride
    const int32_t* n_bins
    const uint8_t* is_categorical
    const int8_t* signs     # by column: its monotonic constraint
    # Unless `partners` is NULL, all splits above a leaf must be on one source, or on two partners.
    const int64_t* sources  # by column
    const uint8_t* partners     # by source and source
    Py_ssize_t n_sources

cdef struct Shard:
    GradientRow* rows
    GradientRow* spare
    Py_ssize_t starts[MAX_LEAVES]       # by leaf: the range of its rows
    Py_ssize_t stops[MAX_LEAVES]

cdef struct Candidate:      # the best split of a leaf, or of one of its columns
    int32_t key             # as `cut_key` gives it
    int32_t position        # among the drawn columns
    bint missing_left, single_level

cdef struct Leaf:
    CutRule rule
    Cell* sums              # its cumulative histograms
    Py_ssize_t n_rows, depth
    int64_t first_source, second_source     # of the splits above it, or -1
    Candidate best
    float gain

cdef struct Grower:
    BinnedTable table
    Py_ssize_t max_leaves, max_depth
    float min_rows, l2      # `l2` is in the units of the rounded hessians
    bint random_cuts
    uint64_t seed
    int n_shards, n_threads
    Shard* shards
    const int32_t* columns  # those that are drawn for this tree
    int64_t* offsets        # of each one's cumulative histogram, and the end
    Py_ssize_t n_columns
    Cell* cells             # STRIDE for each drawn column; all 0 between uses
    Cell* pool              # room for the cumulative histograms of all leaves
    Candidate* found        # by drawn column: for the smaller child, and for the larger
    Leaf leaves[MAX_LEAVES]


cdef inline Py_ssize_t grow_tree(Grower* g, Node* nodes, float* gains) noexcept nogil:
    """Write a node and its gain for each leaf, and return their number. Leaf 0 has all rows."""
    cdef Py_ssize_t i, j, parent, n_leaves = 1
    cdef Cell total = 0
    for j in range(g.n_columns):
        g.offsets[j + 1] = g.offsets[j] + cumulative_size(g.table.n_bins[g.columns[j]])
    for j in range(g.n_shards):
        for i in range(g.shards[j].stops[0]):
            total += cell_of(g.shards[j].rows[i])
    nodes[0], gains[0], g.leaves[0].sums = Node(0, 0, 0, 0, 0), 0, g.pool
    g.leaves[0].first_source = g.leaves[0].second_source = -1
    _open_leaf(g, 0, total, 0)
    _search(g, 0, -1)
    while n_leaves < g.max_leaves:
        parent = 0
        for i in range(1, n_leaves):
            parent = i if g.leaves[i].gain > g.leaves[parent].gain else parent
        if g.leaves[parent].gain <= 0:
            break
        gains[n_leaves] = g.leaves[parent].gain
        _split(g, parent, n_leaves, nodes + n_leaves)
        n_leaves += 1
    return n_leaves


cdef inline void _open_leaf(
    Grower* g, Py_ssize_t index, Cell total, Py_ssize_t depth
) noexcept nogil:
    cdef Leaf* leaf = g.leaves + index
    cdef Py_ssize_t i
    leaf.n_rows, leaf.depth, leaf.gain = 0, depth, 0
    for i in range(g.n_shards):
        leaf.n_rows += g.shards[i].stops[index] - g.shards[i].starts[index]
    # Histograms hold no counts, so the least number of rows is taken as a share of the hessians.
    cdef float min_hessian = g.min_rows * hessian_of(total) / max(leaf.n_rows, 1)
    leaf.rule = CutRule(total, g.l2, max(min_hessian, <float>1), 0)


cdef inline void _split(Grower* g, Py_ssize_t left, Py_ssize_t right, Node* node) noexcept nogil:
    """Split the leaf `left` as planned, into itself and `right`."""
    cdef Leaf* parent = g.leaves + left
    cdef Split split
    cdef Cell total = parent.rule.total, left_total = _describe(g, parent, &split, node)
    cdef Py_ssize_t i, depth = parent.depth + 1
    node.parent = left
    if depth == g.max_depth or right + 1 == g.max_leaves:     # neither child's rows are needed
        parent.gain, parent.rule.total = 0, left_total
        g.leaves[right].gain, g.leaves[right].rule.total = 0, total - left_total
        return
    if g.n_threads > 1 and 4 * parent.n_rows > THREAD_CELLS:
        for i in prange(g.n_shards, num_threads=g.n_threads, schedule="static"):
            _partition(g, g.shards + i, left, right, &split)
    else:
        for i in range(g.n_shards):
            _partition(g, g.shards + i, left, right, &split)
    if parent.first_source < 0:
        parent.first_source = g.table.sources[split.column]
    elif parent.first_source != g.table.sources[split.column]:
        parent.second_source = g.table.sources[split.column]
    g.leaves[right] = parent[0]
    _open_leaf(g, left, left_total, depth)
    _open_leaf(g, right, total - left_total, depth)
    g.leaves[right].sums = g.pool + right * g.offsets[g.n_columns]
    if parent.n_rows < g.leaves[right].n_rows:
        # The larger child takes over the parent's histograms.
        parent.sums, g.leaves[right].sums = g.leaves[right].sums, parent.sums
        left, right = right, left
    if g.leaves[left].n_rows >= 2 * g.min_rows:
        _search(g, right, left)


cdef inline Cell _describe(
    const Grower* g, const Leaf* leaf, Split* split, Node* node
) noexcept nogil:
    """Spell out a leaf's best split for the partition and for the tree. Return its left sum."""
    cdef Candidate best = leaf.best
    cdef const Cell* sums = leaf.sums + g.offsets[best.position]
    cdef Py_ssize_t column = g.columns[best.position], n_bins = g.table.n_bins[column]
    cdef uint8_t bin = 255 - (best.key & 255), last = bin
    split.column, split.is_categorical, split.missing_left = column, False, best.missing_left
    if best.single_level:
        split.is_categorical, split.right = True, complement(bin_set(&bin, 1))
        node[0] = Node(column, 0, -bin, 0, 0)
        return sums[bin + 1] - sums[bin]
    # The threshold goes to the middle of the bins that the leaf lacks.
    while last + 1 < n_bins and sums[last + 2] == sums[bin + 1]:
        last += 1
    split.threshold = (bin + last) // 2 if last + 1 < n_bins else MISSING_BIN - 1
    cdef Cell missing = leaf.rule.total - sums[n_bins]
    if not missing:     # missing values that turn up later go to the heavier side
        split.missing_left = hessian_of(sums[bin + 1]) > hessian_of(leaf.rule.total) // 2
    node[0] = Node(column, 0, split.missing_left, split.threshold + split.missing_left, 0)
    return sums[bin + 1] + (missing if split.missing_left else 0)


cdef inline void _partition(
    const Grower* g, Shard* shard, Py_ssize_t left, Py_ssize_t right, const Split* split
) noexcept nogil:
    cdef Py_ssize_t start = shard.starts[left], stop = shard.stops[left]
    cdef ColumnBins bins = ColumnBins(g.table.by_column + split.column * g.table.column_stride, 1)
    start += partition(shard.rows + start, stop - start, bins, split, shard.spare)
    shard.stops[left], shard.starts[right], shard.stops[right] = start, start, stop


cdef inline void _search(Grower* g, Py_ssize_t small, Py_ssize_t large) noexcept nogil:
    """Find the best splits of two siblings, or of the root if `large` is -1."""
    cdef Py_ssize_t i, n = g.n_columns, n_parts = min(g.n_threads, n)
    g.seed = scramble(g.seed)
    if n_parts > 1 and g.leaves[small].n_rows * n + 4 * g.offsets[n] > THREAD_CELLS:
        for i in prange(n_parts, num_threads=g.n_threads, schedule="static"):
            _search_columns(g, small, large, i * n // n_parts, (i + 1) * n // n_parts)
    else:
        _search_columns(g, small, large, 0, n)
    _choose(g, g.leaves + small, g.found)
    if large >= 0:
        _choose(g, g.leaves + large, g.found + n)


cdef inline void _search_columns(
    Grower* g, Py_ssize_t small, Py_ssize_t large, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    cdef Py_ssize_t i, j, start
    cdef Shard* shard
    cdef Cell* own
    cdef Cell* rest
    for i in range(g.n_shards):
        shard, start = g.shards + i, g.shards[i].starts[small]
        while start < shard.stops[small]:
            fill_columns(
                g.cells + first * STRIDE, shard.rows + start,
                min(shard.stops[small] - start, <Py_ssize_t>CHUNK), g.table.by_row,
                g.table.n_columns, g.columns + first, stop - first,
            )
            start += CHUNK
    for j in range(first, stop):
        own = g.leaves[small].sums + g.offsets[j]
        accumulate(g.cells + j * STRIDE, g.table.n_bins[g.columns[j]], own)
        if large >= 0:
            rest = g.leaves[large].sums + g.offsets[j]
            for i in range(1, g.offsets[j + 1] - g.offsets[j]):
                rest[i] -= own[i]
    for j in range(first, stop):
        g.found[j] = _scan(g, g.leaves + small, j, g.seed + 2 * j)
    for j in range(first, stop if large >= 0 else 0):
        g.found[g.n_columns + j] = _scan(g, g.leaves + large, j, g.seed + 2 * j + 1)


cdef inline bint _may_split(
    const BinnedTable* table, const Leaf* leaf, Py_ssize_t column
) noexcept nogil:
    cdef int64_t source = table.sources[column]
    if not table.partners or leaf.first_source < 0:
        return True
    if leaf.second_source < 0:
        return table.partners[leaf.first_source * table.n_sources + source]
    return source == leaf.first_source or source == leaf.second_source


cdef inline Candidate _scan(
    const Grower* g, const Leaf* leaf, Py_ssize_t position, uint64_t seed
) noexcept nogil:
    """The best split of one column, or with `random_cuts` the better side for a random one."""
    cdef Candidate best = Candidate(0, position, False, False)
    if leaf.n_rows < 2 * g.min_rows or not _may_split(&g.table, leaf, g.columns[position]):
        return best
    cdef Py_ssize_t bin = 0, column = g.columns[position], n_bins = g.table.n_bins[column]
    cdef const Cell* sums = leaf.sums + g.offsets[position]
    cdef CutRule rule = leaf.rule
    cdef Cell missing = rule.total - sums[n_bins]
    cdef int32_t key = 0
    rule.sign = g.table.signs[column]
    if g.random_cuts:
        # Half the cuts fall evenly among the leaf's rows, and half among all the column's bins.
        seed = scramble(seed)
        bin = bin_at(sums, n_bins, seed) if seed >> 63 else (seed >> 32 & 0xFFFF) * n_bins >> 16
        if bin > 0 and sums[bin + 1] == rule.total:
            bin -= 1
        best.key = cut_key(rule, sums[bin + 1], bin)
        key = cut_key(rule, sums[bin + 1] + missing, bin) if missing else 0
    else:
        best.key = best_threshold(rule, sums, n_bins, 0)
        key = best_threshold(rule, sums, n_bins, missing) if missing else 0
    if key > best.key:
        best = Candidate(key, position, True, False)
    if g.table.is_categorical[column] and n_bins > 2:
        if g.random_cuts:
            key = cut_key(rule, sums[bin + 1] - sums[bin], bin)
        else:
            key = best_level(rule, sums, n_bins)
        if key > best.key:
            best = Candidate(key, position, False, True)
    return best


cdef inline void _choose(const Grower* g, Leaf* leaf, const Candidate* found) noexcept nogil:
    cdef float gain, unsplit = side_score(leaf.rule.total, leaf.rule.l2)
    cdef Py_ssize_t j
    for j in range(g.n_columns):
        gain = float_of(found[j].key & ~255) - unsplit
        if gain > leaf.gain:
            leaf.gain, leaf.best = gain, found[j]
