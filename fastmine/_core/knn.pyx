"""Exact nearest neighbours: a float32 prefilter over tiles of 32 points, then a float64 ranking.

A tile holds its points feature by feature, so that different points fill the lanes of a vector. A
scan compares a few queries at a time with every tile. A descent takes one query down a k-d tree
whose nodes are tiles of 32 bounding boxes.
"""

from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, UINT32_MAX, int32_t, int64_t, uint32_t

from fastmine._core.common.bits cimport lowest_bit
from fastmine._core.common.memory cimport reserve
from fastmine._core.common.simd cimport ROWS_IN_FLIGHT, TILE, bits_of, float_of, least, most
from fastmine._core.neighbors.candidates cimport (
    Candidate, CandidateList, SearchContext, begin, finish, offer,
)
from fastmine._core.neighbors.distances cimport (
    ABSOLUTE, CANBERRA, LARGEST, POWER, SQUARE, Space, as_points,
)
from fastmine._core.neighbors.prefilter cimport (
    Prefilter, fill_tile, norm_of, place, scratch_size, set_up,
)
from fastmine._core.neighbors.tile_distances cimport (
    Absolute, Canberra, Largest, Minimum, Power, Product, Square, add, categorical_term, join,
    score_group,
)

import numpy as np

from fastmine._core.threads import allow_interrupt

ctypedef fused Scanned:
    Product
    Minimum
    Largest
    Power
    Canberra

ctypedef fused Boxed:
    Square
    Absolute
    Largest
    Power

cdef enum:
    BLOCK = 192             # queries that pass a tile while it is in the first-level cache
    MAX_LEVELS = 7

# Terms that a thread adds between two checks for Ctrl-C. An enum would overflow.
cdef Py_ssize_t SIGNAL_WORK = 1LL << 31

cdef struct TileIndex:
    Prefilter prefilter
    const float* tiles              # [tile, width, TILE]
    const int32_t* rows             # [tile, TILE]
    Py_ssize_t n_tiles
    const float* boxes[MAX_LEVELS]  # [node, number, (low, high), TILE], from the lowest level up
    Py_ssize_t n_boxes[MAX_LEVELS]
    Py_ssize_t n_levels

cdef struct Workspace:  # one thread's memory
    CandidateList* lists
    float* queries
    float* scratch


cdef class Tiles:
    """Reference points in tiles. With `boxed`, `rows` are in `kd_order` and get bounding boxes."""

    cdef TileIndex index
    cdef SearchContext context
    cdef list arrays

    def __init__(self, Space space, prefilter, points, rows, next_copy, bint boxed, int n_threads):
        cdef const int32_t[::1] order = rows, copies = next_copy
        cdef Prefilter* own = &self.index.prefilter
        cdef SearchContext* context = &self.context
        self.arrays = [space, points, order, copies]
        set_up(own, space, prefilter, self.arrays)
        boxed = boxed and order.shape[0] > TILE
        own.expanded = not boxed and space.metric.form in (SQUARE, ABSOLUTE)

        context.metric, context.zoom, context.references = own.metric, own.zoom, as_points(points)
        bounds = prefilter.bounds(own.expanded)
        context.growth, context.slack, context.slack_per_norm, context.trusted = bounds
        if copies is not None:
            context.next_copy = &copies[0]
        self.index.rows, self.index.n_tiles = &order[0], (order.shape[0] + TILE - 1) // TILE
        self.fill_tiles(order.shape[0], n_threads)
        if boxed:
            self.fill_boxes(order.shape[0], n_threads)

    cdef fill_tiles(self, Py_ssize_t n, int n_threads):
        cdef const TileIndex* index = &self.index
        cdef Py_ssize_t size = index.prefilter.width * TILE, tile
        cdef float* tiles = <float*>reserve(self.arrays, index.n_tiles * size * sizeof(float))
        cdef float[:, ::1] scratch = np.empty((n_threads, scratch_size(&index.prefilter)), "f4")
        self.index.tiles = tiles
        for tile in prange(index.n_tiles, nogil=True, num_threads=n_threads, schedule="static"):
            fill_tile(
                &index.prefilter, &self.context.references, index.rows + tile * TILE,
                n - tile * TILE, &scratch[threadid(), 0], tiles + tile * size,
            )

    cdef fill_boxes(self, Py_ssize_t n, int n_threads):
        cdef TileIndex* index = &self.index
        cdef Py_ssize_t d = index.prefilter.n_numbers, box, j, level = 0
        # A tile of points is a tile of boxes whose low and high corners are the same.
        cdef const float* below = index.tiles
        cdef Py_ssize_t size = index.prefilter.width * TILE, line = TILE, high = 0
        cdef float* boxes
        cdef float* out
        while n > TILE:
            n = (n + TILE - 1) // TILE
            boxes = <float*>reserve(self.arrays, (n + TILE) * d * 2 * 4)
            for box in prange(
                (n + TILE - 1) // TILE * TILE, nogil=True, num_threads=n_threads, schedule="static"
            ):
                out = boxes + box // TILE * d * 2 * TILE + box % TILE
                for j in range(d):
                    _span(below + min(box, n - 1) * size + j * line, high, out + j * 2 * TILE)
            index.boxes[level], index.n_boxes[level] = boxes, n
            below, size, line, high, level = boxes, d * 2 * TILE, 2 * TILE, TILE, level + 1
        index.n_levels = level

    def search(
        self, points, Py_ssize_t k, int n_threads, Py_ssize_t n_parts=1,
        const int32_t[::1] left_out=None, const int32_t[::1] groups=None,
    ):
        """The distances and rows of each query's k nearest in each of `n_parts` of a scan.

        Also returns the work done: tiles visited in a descent, and rows ranked in a scan.
        """
        cdef const TileIndex* index = &self.index
        cdef SearchContext context = self.context
        context.queries, context.k = as_points(points), k
        context.capacity = 4 * k + (32 if context.trusted else 1024)
        if left_out is not None:
            context.left_out = &left_out[0]
        if groups is not None:
            context.groups = &groups[0]

        cdef Py_ssize_t n = context.queries.rows.n_rows, width = index.prefilter.width
        cdef Py_ssize_t terms = max(index.n_tiles * TILE * width // n_parts, 1)  # for one query
        terms *= 16 if index.prefilter.metric.form == POWER else 1
        cdef Py_ssize_t longest = min(max(8 * SIGNAL_WORK // terms, ROWS_IN_FLIGHT), BLOCK)
        cdef Py_ssize_t n_blocks = max((n + longest - 1) // longest, n_threads // n_parts)
        cdef Py_ssize_t block = ((n - 1) // (n_blocks * ROWS_IN_FLIGHT) + 1) * ROWS_IN_FLIGHT
        n_blocks = (n + block - 1) // block
        keep = []
        cdef Workspace* workspaces = <Workspace*>reserve(keep, n_threads * sizeof(Workspace))
        cdef Py_ssize_t n_lists = 1 if index.n_levels else block, work = 0, task, i
        for i in range(n_threads):
            workspaces[i].lists = _new_lists(keep, n_lists, &context)
            workspaces[i].queries = <float*>reserve(keep, n_lists * width * 4)
            workspaces[i].scratch = <float*>reserve(keep, scratch_size(&index.prefilter) * 4)

        all_distances, all_rows = np.empty((n_parts, n, k)), np.empty((n_parts, n, k), np.int64)
        cdef double[:, :, ::1] distances = all_distances
        cdef int64_t[:, :, ::1] rows = all_rows
        cdef Py_ssize_t batch = n_threads * max(1, SIGNAL_WORK // (block * terms))
        cdef Py_ssize_t first = 0, last, start, part
        while first < n_blocks * n_parts:
            last = min(first + batch, n_blocks * n_parts)
            for task in prange(first, last, nogil=True, num_threads=n_threads, schedule="dynamic"):
                start, part = task // n_parts * block, task % n_parts
                work += _search_block(
                    index, &context, workspaces + threadid(), start, min(block, n - start),
                    index.n_tiles * part // n_parts, index.n_tiles * (part + 1) // n_parts,
                    &distances[part, start, 0], &rows[part, start, 0],
                )
            first = last
            allow_interrupt()
        return all_distances, all_rows, work


cdef CandidateList* _new_lists(list keep, Py_ssize_t n, const SearchContext* context) except NULL:
    cdef Py_ssize_t k = context.k, capacity = context.capacity, i
    cdef CandidateList* lists = <CandidateList*>reserve(keep, n * sizeof(CandidateList))
    cdef float* heaps = <float*>reserve(keep, n * k * sizeof(float))
    cdef Candidate* waiting = <Candidate*>reserve(keep, n * capacity * sizeof(Candidate))
    for i in range(n):
        lists[i].least, lists[i].waiting = heaps + i * k, waiting + i * capacity
    return lists


cdef inline void _span(const float* lows, Py_ssize_t high, float* out) noexcept nogil:
    cdef float low_end = INFINITY, high_end = -INFINITY
    cdef Py_ssize_t lane
    for lane in range(TILE):
        low_end, high_end = least(lows[lane], low_end), most(lows[high + lane], high_end)
    out[0], out[TILE] = low_end, high_end


cdef Py_ssize_t _search_block(
    const TileIndex* index, const SearchContext* context, const Workspace* workspace,
    Py_ssize_t start, Py_ssize_t n, Py_ssize_t first_tile, Py_ssize_t last_tile, double* distances,
    int64_t* rows,
) noexcept nogil:
    """Search for n queries from `start`, by descent if there are boxes. Returns the work done."""
    cdef const Prefilter* prefilter = &index.prefilter
    cdef int form = prefilter.metric.form
    cdef Py_ssize_t top = index.n_levels, k = context.k, work = 0, i, query
    cdef double norm
    cdef CandidateList* candidates = workspace.lists
    cdef float* queries = workspace.queries
    if top:
        for i in range(n):
            place(prefilter, &context.queries, start + i, workspace.scratch, queries, 1)
            norm = norm_of(prefilter, workspace.scratch)
            begin(context, candidates, start + i, norm, distances + i * k, rows + i * k)
            if form == SQUARE:
                work += _descend(<Square*>NULL, index, context, candidates, queries, top - 1, 0)
            elif form == ABSOLUTE:
                work += _descend(<Absolute*>NULL, index, context, candidates, queries, top - 1, 0)
            elif form == LARGEST:
                work += _descend(<Largest*>NULL, index, context, candidates, queries, top - 1, 0)
            else:
                work += _descend(<Power*>NULL, index, context, candidates, queries, top - 1, 0)
            finish(context, candidates)
        return work

    # Queries are interleaved in groups. The last is padded with copies that nothing can pass.
    cdef Py_ssize_t n_groups = (n + ROWS_IN_FLIGHT - 1) // ROWS_IN_FLIGHT
    for i in range(n_groups * ROWS_IN_FLIGHT):
        query = i % ROWS_IN_FLIGHT
        place(
            prefilter, &context.queries, start + min(i, n - 1), workspace.scratch,
            queries + (i - query) * prefilter.width + query, ROWS_IN_FLIGHT,
        )
        candidates[i].limit = -INFINITY
        if i < n:
            norm = norm_of(prefilter, workspace.scratch)
            begin(context, candidates + i, start + i, norm, distances + i * k, rows + i * k)
    if form == SQUARE:
        for i in range(n_groups):
            for query in range(prefilter.n_numbers * ROWS_IN_FLIGHT):
                queries[i * prefilter.width * ROWS_IN_FLIGHT + query] *= -2
        _scan(<Product*>NULL, index, context, workspace, n_groups, first_tile, last_tile)
    elif form == ABSOLUTE:
        _scan(<Minimum*>NULL, index, context, workspace, n_groups, first_tile, last_tile)
    elif form == LARGEST:
        _scan(<Largest*>NULL, index, context, workspace, n_groups, first_tile, last_tile)
    elif form == CANBERRA:
        _scan(<Canberra*>NULL, index, context, workspace, n_groups, first_tile, last_tile)
    else:
        _scan(<Power*>NULL, index, context, workspace, n_groups, first_tile, last_tile)
    for i in range(n):
        finish(context, candidates + i)
        work += candidates[i].n_measured
    return work


cdef void _scan(
    Scanned* tag, const TileIndex* index, const SearchContext* context, const Workspace* workspace,
    Py_ssize_t n_groups, Py_ssize_t first_tile, Py_ssize_t last_tile,
) noexcept nogil:
    # In sorted data each tile would be nearer than the last, and pass the prefilter. So the tiles
    # are visited with a stride that is coprime to their number.
    cdef Py_ssize_t n = last_tile - first_tile, stride = <Py_ssize_t>(0.618 * n) + 1, tile = 0
    cdef Py_ssize_t width = index.prefilter.width, group, query, _
    cdef float scores[ROWS_IN_FLIGHT][TILE]
    cdef float limits[ROWS_IN_FLIGHT]
    cdef uint32_t hits
    while _gcd(stride, n) > 1 and n:
        stride += 1
    for _ in range(n):
        tile = (tile + stride) % n
        for group in range(n_groups):
            for query in range(ROWS_IN_FLIGHT):
                limits[query] = workspace.lists[group * ROWS_IN_FLIGHT + query].limit
            hits = score_group(
                tag, &index.prefilter, index.tiles + (first_tile + tile) * width * TILE,
                workspace.queries + group * ROWS_IN_FLIGHT * width, limits, &scores[0][0],
            )
            while hits:
                query = lowest_bit(hits)
                hits &= hits - 1
                _offer_tile(
                    context, workspace.lists + group * ROWS_IN_FLIGHT + query, scores[query],
                    index.rows + (first_tile + tile) * TILE,
                )


cdef inline Py_ssize_t _gcd(Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    return _gcd(b, a % b) if b else a


cdef inline void _offer_tile(
    const SearchContext* context, CandidateList* candidates, const float* scores,
    const int32_t* rows,
) noexcept nogil:
    cdef uint32_t passed = 0
    cdef float limit = candidates.limit
    cdef int lane
    for lane in range(TILE):
        passed |= <uint32_t>(scores[lane] <= limit) << lane
    while passed:
        lane = lowest_bit(passed)
        passed &= passed - 1
        if scores[lane] <= candidates.limit:
            offer(context, candidates, scores[lane], rows[lane])


cdef Py_ssize_t _descend(
    Boxed* tag, const TileIndex* index, const SearchContext* context, CandidateList* candidates,
    const float* query, Py_ssize_t level, Py_ssize_t node,
) noexcept nogil:
    """Visit a node's boxes, or at level -1 a tile's points, nearest first while they are in reach.

    Returns the number of tiles visited.
    """
    cdef const Prefilter* prefilter = &index.prefilter
    cdef Py_ssize_t last = prefilter.width - 1, work = 1, j
    cdef float totals[TILE]
    cdef uint32_t keys[TILE]
    cdef const float* line
    cdef float x, p = prefilter.metric.p, mismatch, unknown
    cdef int32_t lane, n = TILE
    cdef uint32_t floor = 0, step, nearest
    for lane in range(TILE):
        totals[lane] = query[last]
    if level >= 0:
        n = min(TILE, index.n_boxes[level] - node * TILE)
        for j in range(prefilter.n_numbers):
            x, line = query[j], index.boxes[level] + (node * prefilter.n_numbers + j) * 2 * TILE
            for lane in range(TILE):
                totals[lane] = add(
                    tag, totals[lane], x, least(most(x, line[lane]), line[TILE + lane]), p
                )
    else:
        line = index.tiles + node * prefilter.width * TILE
        for lane in range(TILE):
            totals[lane] = join(tag, totals[lane], line[last * TILE + lane])
        for j in range(prefilter.n_numbers):
            x = query[j]
            for lane in range(TILE):
                totals[lane] = add(tag, totals[lane], x, line[j * TILE + lane], p)
        for j in range(prefilter.n_numbers, last):
            x, mismatch, unknown = query[j], prefilter.mismatch[j], prefilter.unknown[j]
            for lane in range(TILE):
                totals[lane] = join(
                    tag, totals[lane], categorical_term(x, line[j * TILE + lane], mismatch, unknown)
                )
    # Scores are not negative, so their bits sort as they do. The lane replaces the lowest five.
    for lane in range(TILE):
        keys[lane] = bits_of(totals[lane]) & -TILE | lane if lane < n else INT32_MAX
    while True:
        step = UINT32_MAX       # keys that were already visited wrap around
        for lane in range(TILE):
            step = min(step, keys[lane] - floor)
        nearest = floor + step
        if nearest < floor or not float_of(nearest & ~<uint32_t>(TILE - 1)) <= candidates.limit:
            return work
        lane, floor = nearest % TILE, nearest + 1
        if level >= 0:
            work += _descend(tag, index, context, candidates, query, level - 1, node * TILE + lane)
        else:
            offer(context, candidates, totals[lane], index.rows[node * TILE + lane])
