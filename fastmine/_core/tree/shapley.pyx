"""Exact Shapley values of trees, by their own cover, in time linear in the number of nodes.

The game is that of Lundberg and others (2020), "From local explanations to global understanding
with explainable AI for trees". A row follows the splits of the players that are present, and at the
others goes both ways in proportion to the cover. On the path to a leaf of value v, let z be the
product of a player's shares of cover, and o be 1 if the row passes all of its tests, or else 0.
The leaf then gives player i

    v * integral from 0 to 1 of g_i * product of f_j over all players j, by t
    where f = z * (1 - t) + o * t, and g = (o - z) / f

Gauss-Legendre quadrature with half as many points as the path has players gives that exactly. The
products are carried down a tree, and their sums over the leaves up. Each edge credits its player
with the sum below it times the change in g, so that a player's edges on a path add up to its last
g, as in Yu and others (2022), "Linear TreeShap". Different rows fill the vector lanes.
"""

from cython.parallel cimport prange, threadid
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from fastmine._core.common.memory cimport reserve
from fastmine._core.hist.bins cimport BinSet, has_bin

from functools import cache

import numpy as np

from fastmine._core.threads import allow_interrupt

cdef enum:
    LANES = 64
    MAX_POINTS = 32         # exact for 64 players on a path, and close to it for hundreds
    SIGNAL_STEPS = 1 << 22  # splits times rows, for a thread between two checks for Ctrl-C

cdef struct Split:
    int32_t children[2]     # a later split, or ~leaf
    int32_t column, player
    int32_t bin_set         # of the bins that go right; if -1, those with bin + shift > threshold
    uint8_t shift, threshold
    # `link` sets the rest.
    int32_t earlier         # the depth of the player's last split above this one, or -1
    double share            # of the cover that goes left
    double reach            # the player's z above this split

SPLIT = np.dtype(
    [
        ("children", "i4", 2), ("column", "i4"), ("player", "i4"), ("bin_set", "i4"),
        ("shift", "u1"), ("threshold", "u1"), ("earlier", "i4"), ("share", "f8"), ("reach", "f8"),
    ],
    align=True,
)

cdef struct Level:          # a split on the path to the present node
    const Split* split
    int side                # on which the path goes on
    double right[LANES]     # 1 or 0, like the next two
    double passed[LANES]    # the player's o on that side
    double lost[LANES]      # whether o has fallen to 0 there
    double* products        # by point and lane, as the split is reached
    double* sums            # likewise, over the leaves below it

cdef struct Task:
    const Split* splits
    const BinSet* bin_sets
    const double* values
    const uint8_t* codes    # by column and row
    double* out             # by player and row
    Py_ssize_t n_rows
    double points[MAX_POINTS + 1][MAX_POINTS]   # by their number
    double weights[MAX_POINTS + 1][MAX_POINTS]


def link(Split[::1] splits, const int32_t[::1] roots, const double[::1] covers):
    """Complete the splits, given the leaves' covers.

    Return each leaf's share of its tree, and each tree's numbers of splits, levels and points.
    """
    cdef Py_ssize_t s, side, child, above, tree, n = splits.shape[0]
    cdef double[::1] totals = np.zeros(n), shares = np.ones(n), leaves = np.ones(covers.shape[0])
    cdef int32_t[::1] parents = np.full(n, -1, "i4"), trees = np.zeros(n, "i4")
    cdef int32_t[::1] depths = np.zeros(n, "i4"), n_players = np.zeros(n, "i4")
    cdef int64_t[:, ::1] sizes = np.zeros((roots.shape[0], 3), np.int64)
    cdef double[2] both = [0, 0]
    cdef Split* split
    for s in reversed(range(n)):
        for side in range(2):
            child = splits[s].children[side]
            both[side] = totals[child] if child >= 0 else covers[~child]
        totals[s] = both[0] + both[1]
        splits[s].share = both[0] / totals[s] if totals[s] else 0.5
    for tree in range(roots.shape[0]):
        if roots[tree] >= 0:
            trees[roots[tree]] = tree
    for s in range(n):
        split, child, above = &splits[s], s, parents[s]
        while above >= 0 and splits[above].player != split.player:
            child, above = above, parents[above]
        split.earlier, split.reach = -1, 1
        if above >= 0:
            side = splits[above].children[1] == child
            split.earlier = depths[above]
            split.reach = splits[above].reach * _share(&splits[above], side)
        n_players[s] += above < 0
        tree = trees[s]
        sizes[tree, 0] += 1
        sizes[tree, 1] = max(sizes[tree, 1], depths[s] + 2)
        sizes[tree, 2] = max(sizes[tree, 2], min((n_players[s] + 1) // 2, <int>MAX_POINTS))
        for side in range(2):
            child = split.children[side]
            if child < 0:
                leaves[~child] = shares[s] * _share(split, side)
            else:
                parents[child], trees[child], depths[child] = s, tree, depths[s] + 1
                n_players[child], shares[child] = n_players[s], shares[s] * _share(split, side)
    return leaves.base, sizes.base


def add_contributions(
    const Split[::1] splits, const uint64_t[:, ::1] bin_sets, const int32_t[::1] roots,
    const int64_t[:, ::1] sizes, const double[::1] values, const uint8_t[:, ::1] codes,
    double[:, ::1] out, int n_threads,
):
    """Add the Shapley values to `out`, by player and row. `codes` are bins by column and row."""
    cdef Py_ssize_t i, j, start, first = 0, last, n_steps, n = codes.shape[1]
    if not n or not splits.shape[0]:
        return
    cdef Task task
    task.splits, task.values, task.codes = &splits[0], &values[0], &codes[0, 0]
    task.bin_sets = <const BinSet*>&bin_sets[0, 0] if bin_sets.shape[0] else NULL
    task.out, task.n_rows = &out[0, 0], n
    cdef Py_ssize_t n_levels = np.max(sizes[:, 1]), n_points = np.max(sizes[:, 2])
    for i in range(1, n_points + 1):
        for j, (point, weight) in enumerate(_quadrature(i)):
            task.points[i][j], task.weights[i][j] = point, weight
    cdef list keep = []
    cdef Py_ssize_t size = n_points * LANES
    cdef Level* levels = <Level*>reserve(keep, n_threads * n_levels * sizeof(Level))
    cdef double* room = <double*>reserve(keep, n_threads * n_levels * 2 * size * sizeof(double))
    for i in range(n_threads * n_levels):
        levels[i].products, levels[i].sums = room + 2 * i * size, room + (2 * i + 1) * size
    while first < roots.shape[0]:
        last, n_steps = first, 0
        while last < roots.shape[0] and n_steps < <Py_ssize_t>SIGNAL_STEPS * n_threads:
            n_steps, last = n_steps + sizes[last, 0] * n, last + 1
        for start in prange(0, n, LANES, nogil=True, num_threads=n_threads, schedule="dynamic"):
            for i in range(first, last):
                if roots[i] >= 0:
                    _walk(&task, levels + threadid() * n_levels, roots[i], sizes[i, 2], start)
        allow_interrupt()
        first = last


@cache
def _quadrature(n_points):
    """Pairs of a point from 0 to 1 and its weight."""
    points, weights = np.polynomial.legendre.leggauss(n_points)
    return np.column_stack([(points + 1) / 2, weights / 2]).tolist()


cdef inline double _share(const Split* split, int side) noexcept nogil:
    return 1 - split.share if side else split.share


cdef void _walk(
    const Task* task, Level* path, Py_ssize_t root, Py_ssize_t n_points, Py_ssize_t start
) noexcept nogil:
    """Take the rows from `start` on through a tree, depth first."""
    cdef Py_ssize_t i, child, n = min(task.n_rows - start, <Py_ssize_t>LANES)
    cdef Level* level = path
    for i in range(n_points * LANES):
        path.products[i] = 1
    _enter(task, level, task.splits + root, start, n)
    while True:
        if level.side < 2:
            child = level.split.children[level.side]
            _choose_side(path, level, n)
            if child >= 0:
                _carry_down(task, level, n_points, n, 1, level[1].products)
                level += 1
                _enter(task, level, task.splits + child, start, n)
                continue
            _carry_down(task, level, n_points, n, task.values[~child], level[1].sums)
        elif level == path:
            return
        else:
            level -= 1
        _carry_up(task, level, n_points, n, task.out + level.split.player * task.n_rows + start)
        level.side += 1


cdef inline void _enter(
    const Task* task, Level* level, const Split* split, Py_ssize_t start, Py_ssize_t n
) noexcept nogil:
    cdef const uint8_t* bins = task.codes + split.column * task.n_rows + start
    cdef uint8_t shift = split.shift, threshold = split.threshold
    cdef Py_ssize_t i
    level.split, level.side = split, 0
    if split.bin_set >= 0:
        for i in range(n):
            level.right[i] = has_bin(task.bin_sets + split.bin_set, bins[i])
    else:
        for i in range(n):
            level.right[i] = <int>(<uint8_t>(bins[i] + shift) > threshold)


cdef inline void _choose_side(Level* path, Level* level, Py_ssize_t n) noexcept nogil:
    cdef const double* before = path[max(level.split.earlier, 0)].passed
    cdef double left = 1 - level.side, sign = 2 * level.side - 1
    cdef Py_ssize_t i
    if level.split.earlier < 0:
        for i in range(n):
            level.passed[i] = left + sign * level.right[i]
            level.lost[i] = 1 - level.passed[i]
    else:
        for i in range(n):
            level.passed[i] = before[i] * (left + sign * level.right[i])
            level.lost[i] = before[i] - level.passed[i]


cdef inline void _carry_down(
    const Task* task, const Level* level, Py_ssize_t n_points, Py_ssize_t n, double value,
    double* below,
) noexcept nogil:
    """Replace the player's f in the products by its f on this side, and multiply by `value`."""
    cdef double share = _share(level.split, level.side), reach = level.split.reach
    cdef double t, factor, if_passed, if_lost, otherwise = value * share
    cdef const double* products
    cdef Py_ssize_t i, q
    for q in range(n_points):
        t, products = task.points[n_points][q], level.products + q * LANES
        factor = value / (reach * (1 - t) + t)
        if_lost = factor * reach * share * (1 - t) - otherwise
        if_passed = if_lost + factor * t
        for i in range(n):
            below[i] = products[i] * (
                otherwise + level.passed[i] * if_passed + level.lost[i] * if_lost
            )
        below += LANES


cdef inline void _carry_up(
    const Task* task, Level* level, Py_ssize_t n_points, Py_ssize_t n, double* out
) noexcept nogil:
    """Credit the player with the sums of this side, and add those to the split's own."""
    cdef double reach = level.split.reach, z = reach * _share(level.split, level.side)
    cdef double t, weight, before, if_passed, if_lost
    cdef const double* below
    cdef Py_ssize_t i, q
    for q in range(n_points):
        t, weight = task.points[n_points][q], task.weights[n_points][q]
        before, below = (1 - reach) / (reach * (1 - t) + t), level[1].sums + q * LANES
        if_passed = weight * ((1 - z) / (z * (1 - t) + t) - before)
        if_lost = weight * (-1 / (1 - t) - before)
        for i in range(n):
            out[i] += below[i] * (level.passed[i] * if_passed + level.lost[i] * if_lost)
        for i in range(n if level.side else 0):
            level.sums[q * LANES + i] += below[i]
    if not level.side:
        level.sums, level[1].sums = level[1].sums, level.sums
