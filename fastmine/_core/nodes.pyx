"""The records that make a tree, and the way of a row through them."""

from cython.parallel cimport prange

from fastmine._core.matrix cimport as_matrix

import numpy as np

NODE = np.dtype([
    ("threshold", "f8"), ("column", "i4"), ("right", "i4"), ("kind", "i2"), ("negated", "i1"),
    ("missing_left", "i1"), ("label", "i4"), ("first_term", "i4"), ("n_terms", "i4"),
    ("weight", "f8"), ("cost", "f8"), ("entropy", "f8"),
])
TERM = np.dtype([("index", "i8"), ("weight", "f8")])

cdef enum:
    BLOCK = 128     # rows that descend together


def find_leaves(
    const Node[::1] nodes, const Term[::1] terms, values, int n_threads,
    const int64_t[::1] rows=None,
):
    """The index of the leaf that each row, or each of `rows`, ends in."""
    cdef Matrix X = as_matrix(values)
    cdef Py_ssize_t n = X.n_rows if rows is None else rows.shape[0], start
    cdef const Term* pool = &terms[0] if terms.shape[0] else NULL
    cdef const int64_t* chosen = NULL
    if rows is not None and n:
        chosen = &rows[0]
    leaves = np.empty(n, dtype=np.int32)
    cdef int32_t[::1] out = leaves
    for start in prange(
        0, n, BLOCK, nogil=True, num_threads=n_threads, schedule="dynamic", chunksize=16
    ):
        _descend(&nodes[0], pool, X, chosen, start, min(BLOCK, n - start), &out[start])
    return leaves


cdef void _descend(
    const Node* nodes, const Term* terms, Matrix X, const int64_t* rows, Py_ssize_t start,
    Py_ssize_t n, int32_t* leaves,
) noexcept nogil:
    # Each pass takes every unfinished row down one level. The steps are independent and have no
    # branch on the data, so the processor overlaps their loads instead of guessing at one path.
    cdef int32_t active[BLOCK]
    cdef int64_t source[BLOCK]
    cdef Py_ssize_t i, n_active, slot
    cdef const Node* node
    cdef int32_t left
    for i in range(n):
        active[i] = i
        leaves[i] = 0
        source[i] = rows[start + i] if rows else start + i
    while n:
        n_active = 0
        for i in range(n):
            slot = active[i]
            node = nodes + leaves[slot]
            left = goes_left(node, terms, &X, source[slot])
            leaves[slot] += node.right + (-left & (1 - node.right))
            active[n_active] = slot
            n_active += node.right != 0
        n = n_active
