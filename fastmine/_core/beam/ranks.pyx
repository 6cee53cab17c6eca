"""Codes each value by its rank in its column, and by a slot of the column's histogram."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from fastmine._core.beam.problem cimport MISSING_SLOT, N_SLOTS
from fastmine._core.table.presort cimport SortKey, SortedColumns, count_present, row_of

import numpy as np

from fastmine._core.threads import allow_interrupt

N_LEVEL_SLOTS = MISSING_SLOT


def rank_columns(SortedColumns columns):
    """Return the `codes`, `slots`, `edges` and `n_slots` of problem.pxd, for numeric columns.

    Slots are evenly spaced in a mix of rows and distinct values, so rare values keep some.
    """
    cdef const SortKey[:, ::1] keys = columns.keys
    cdef const int64_t[::1] n_distinct = columns.n_distinct
    cdef Py_ssize_t n_columns = keys.shape[0], n_rows = keys.shape[1], i, j, n, row, slot
    cdef uint32_t[:, ::1] codes = np.full((n_columns, n_rows), 2**32 - 1, np.uint32)
    cdef uint8_t[:, ::1] slots = np.full((n_columns, n_rows), MISSING_SLOT, np.uint8)
    cdef uint32_t[:, ::1] edges = np.ones((n_columns, N_SLOTS), np.uint32)
    cdef int32_t[::1] n_slots = np.empty(n_columns, np.int32)
    cdef uint32_t rank, last
    cdef double progress, due
    for j in range(n_columns):
        with nogil:
            n = count_present(columns.layout, &keys[j, 0], n_rows)
            slot, last, due = 0, 1, 1
            for i in range(n):
                rank = (keys[j, i] >> columns.layout.rank_shift) + 1
                if rank != last:
                    progress = MISSING_SLOT * (0.5 * i / n + 0.5 * (rank - 1) / n_distinct[j])
                    if progress >= due or n_distinct[j] <= MISSING_SLOT:
                        slot, due = slot + 1, <int>progress + 1
                        edges[j, slot] = rank
                row, last = row_of(columns.layout, keys[j, i]), rank
                codes[j, row], slots[j, row] = rank, slot
            n_slots[j], edges[j, slot + 1] = slot + 1, last + 1
        allow_interrupt()
    return codes.base, np.ascontiguousarray(slots.base.T), edges.base, n_slots.base
