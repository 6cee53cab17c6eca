"""A forest's votes, in one pass: a block of rows stays in cache while every tree decides it."""

from cython.parallel cimport prange
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from fastmine._core.forest.builder cimport PURE, CATEGORICAL, Share, Twig
from fastmine._core.common.matrix cimport Matrix, as_matrix, cell

import numpy as np

cdef enum:
    GROUP = 512     # descents that go on together
    LEVELS = 5      # between two weedings

cdef uint32_t BARRED = 0xFFFFFFFF

# Tags, for a specialised loop each.
cdef struct Numbers:
    char unused

cdef struct CategoricalBins:
    char unused

cdef struct Values:
    char unused

ctypedef fused Cells:
    Numbers
    CategoricalBins
    Values

cdef struct Job:
    const Twig* twigs
    const int64_t* roots
    const uint8_t* codes        # or NULL, where the rows are values that have these bins:
    Matrix X
    const double* keys
    const int64_t* starts
    const double* fills
    const uint8_t* barred       # by tree and row; or NULL
    Py_ssize_t n_trees, n_rows, n_columns, n_classes
    bint has_symbols, hurries, soft
    uint8_t* settled            # by row
    int32_t* votes
    float* doubts


def vote(
    const uint64_t[::1] twigs, const int64_t[::1] roots, rows, Py_ssize_t n_classes,
    bint has_symbols, int n_threads, const uint8_t[:, ::1] barred=None, bint hurries=False,
    bins=None, bint soft=False,
):
    """By row and class: the trees that name it, and what mixed leaves add to make that their sum
    of shares. A tree has no say on the rows that are `barred` to it. If it `hurries`, a row gets no
    more votes once they could not change its winner: that of the votes, or if `soft` of the shares.

    The rows are codes; or, given the `bins` of a table of numbers, its values.
    """
    cdef Py_ssize_t n = rows.shape[0], n_columns = rows.shape[1]
    results = np.zeros((n, n_classes), np.int32), np.zeros((n, n_classes), np.float32)
    if not n:
        return results
    cdef int32_t[:, ::1] votes = results[0]
    cdef float[:, ::1] doubts = results[1]
    cdef uint8_t[::1] settled = np.zeros(n, np.uint8)
    cdef const uint8_t[:, ::1] codes
    cdef const double[::1] keys, fills
    cdef const int64_t[::1] starts
    cdef Job job
    job.twigs, job.roots, job.n_trees = <const Twig*>&twigs[0], &roots[0], roots.shape[0]
    job.n_rows, job.n_columns, job.n_classes = n, n_columns, n_classes
    job.has_symbols, job.hurries, job.codes, job.barred = has_symbols, hurries, NULL, NULL
    job.settled, job.votes, job.doubts, job.soft = &settled[0], &votes[0, 0], &doubts[0, 0], soft
    if bins is None:
        codes = rows
        job.codes = &codes[0, 0]
    else:
        keys, starts, fills = bins.keys, bins.starts, bins.fills
        job.X, job.keys, job.starts, job.fills = as_matrix(rows), &keys[0], &starts[0], &fills[0]
    if barred is not None:
        job.barred = &barred[0, 0]
    # Each thread gets as many blocks, of at most 300 kB.
    cdef Py_ssize_t n_bytes = n * (n_columns + 4 * n_classes)
    cdef Py_ssize_t n_blocks = n_threads * (1 + n_bytes // (300000 * n_threads))
    cdef Py_ssize_t block, size = (n + n_blocks - 1) // n_blocks
    for block in prange(n_blocks, nogil=True, num_threads=n_threads, schedule="dynamic"):
        _vote(&job, block * size, min(n, block * size + size))
    return results


cdef void _vote(const Job* job, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t tree, group, first, n
    for tree in range(job.n_trees):
        if job.hurries and 2 * tree > job.n_trees and (tree - job.n_trees // 2) % 8 == 2:
            _settle(job, start, stop, job.n_trees - tree)
        for group in range((stop - start + GROUP - 1) // GROUP):
            first = start + group * GROUP
            n = min(stop - first, <Py_ssize_t>GROUP)
            if not job.codes:
                _descend(job, tree, first, n, <Values*>NULL)
            elif job.has_symbols:
                _descend(job, tree, first, n, <CategoricalBins*>NULL)
            else:
                _descend(job, tree, first, n, <Numbers*>NULL)


cdef void _settle(
    const Job* job, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t n_left
) noexcept nogil:
    # Shares are compared in whole 256ths of a vote, because integers need no branches. The margin
    # covers their rounding.
    cdef const int32_t* votes = job.votes
    cdef const float* doubts = job.doubts
    cdef float unit = 256 * job.soft
    cdef int64_t top, second, own, margin = 256 * n_left + 4 * job.soft
    cdef Py_ssize_t row, i, k = job.n_classes
    for row in range(start, stop):
        if job.settled[row]:
            continue
        top, second = 0, 0
        for i in range(row * k, row * k + k):
            own = 256 * <int64_t>votes[i] + <int64_t>(unit * doubts[i])
            top, second = max(top, own), max(second, min(top, own))
        job.settled[row] = top - second > margin


cdef inline void _descend(
    const Job* job, Py_ssize_t tree, Py_ssize_t first, Py_ssize_t n_rows, Cells* tag
) noexcept nogil:
    # Rows descend side by side, with no branch on the data. Those that have arrived are weeded out
    # only now and then: that writes to places which depend on loads, and halves the speed.
    cdef const Twig* twigs = job.twigs + job.roots[tree]
    cdef const uint8_t* codes = job.codes
    cdef const uint8_t* barred = job.settled + first
    cdef uint32_t reached[GROUP]
    cdef uint32_t rows[GROUP]
    cdef uint32_t leaves[GROUP]
    cdef Twig twig
    cdef Py_ssize_t i, n = 0, n_active, n_levels = 2 * LEVELS, n_columns = job.n_columns
    cdef uint8_t bin
    cdef bint right
    if Cells is not Values:
        codes += first * n_columns
    if job.barred:
        barred = job.barred + tree * job.n_rows + first
    for i in range(n_rows):
        reached[n], rows[n], leaves[i] = job.n_classes, i, BARRED
        n += not barred[i]
    while n:
        for _ in range(n_levels):
            for i in range(n):
                twig = twigs[reached[i]]
                if Cells is Values:
                    bin = _bin_near(job, first + rows[i], twig)
                else:
                    bin = codes[rows[i] * n_columns + twig.column]
                right = <uint8_t>(bin + twig.sort) > twig.threshold
                if Cells is CategoricalBins and twig.sort == CATEGORICAL:
                    right = (<const uint8_t*>(twigs + twig.next - 4))[bin >> 3] >> (bin & 7) & 1
                reached[i] = twig.next + right
        n_active, n_levels = 0, LEVELS
        for i in range(n):
            leaves[rows[i]] = twigs[reached[i]].next if twigs[reached[i]].sort >= PURE else BARRED
        for i in range(n):
            reached[n_active], rows[n_active] = reached[i], rows[i]
            n_active += leaves[rows[i]] == BARRED
        n = n_active
    for i in range(n_rows):
        if leaves[i] < job.n_classes:
            job.votes[(first + i) * job.n_classes + leaves[i]] += 1
        elif leaves[i] != BARRED:
            _share_out(job, <const Share*>twigs + leaves[i] + 1, (first + i) * job.n_classes)


cdef inline uint8_t _bin_near(const Job* job, Py_ssize_t row, Twig twig) noexcept nogil:
    """A bin on the same side of the twig's threshold as the row's own.

    A test adds its `sort`, 0 or 1, to the bin: so that much comes off the threshold's key.
    """
    cdef double value = cell(&job.X, row, twig.column)
    cdef Py_ssize_t start = job.starts[twig.column], stop = job.starts[twig.column + 1]
    cdef Py_ssize_t key = max(min(twig.threshold - twig.sort, stop - start - 1), 0)
    value = value if value == value else job.fills[twig.column]
    return key + (value > job.keys[start + key]) if value == value else 255


cdef inline void _share_out(const Job* job, const Share* shares, Py_ssize_t start) noexcept nogil:
    # Floats that are not negative are in the order of their bits, which compare without a branch.
    cdef float* doubts = job.doubts + start
    cdef uint32_t bits, top = 0, best = shares.label
    while shares.share > 0:
        memcpy(&bits, &shares.share, sizeof(bits))
        doubts[shares.label] += shares.share
        best, top = shares.label if bits > top else best, max(top, bits)
        shares += 1
    job.votes[start + best] += 1
    doubts[best] -= 1
