"""The dtypes of a tree's nodes and terms, and the routing of rows to their leaves."""

from cython.parallel cimport prange

from fastmine._core.common.bits cimport prefetch
from fastmine._core.common.matrix cimport as_matrix

import numpy as np

NODE = np.dtype([
    ("threshold", "f8"), ("column", "i4"), ("right", "i4"), ("kind", "i2"), ("negated", "i1"),
    ("missing_left", "i1"), ("label", "i4"), ("first_term", "i4"), ("n_terms", "i4"),
    ("weight", "f8"), ("cost", "f8"), ("entropy", "f8"),
])
TERM = np.dtype([("index", "i8"), ("weight", "f8")])

cdef enum:
    BLOCK = 128             # rows that descend together
    PREFETCH_BYTES = 512    # rows up to this size are prefetched whole

cdef struct Walker:
    const Node* node
    Py_ssize_t row
    const Node** leaf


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


def find_sides(const Node[::1] tests, const Term[::1] terms, values):
    """By test and row: 1 if the row would go right, and else 0."""
    cdef Matrix X = as_matrix(values)
    cdef const Term* pool = &terms[0] if terms.shape[0] else NULL
    cdef Py_ssize_t i, row
    sides = np.empty((tests.shape[0], X.n_rows), np.uint8)
    cdef unsigned char[:, ::1] out = sides
    with nogil:
        for i in range(tests.shape[0]):
            for row in range(X.n_rows):
                out[i, row] = 1 - goes_left(&tests[i], pool, &X, row)
    return sides


cdef void _descend(
    const Node* nodes, const Term* terms, Matrix X, const int64_t* rows, Py_ssize_t start,
    Py_ssize_t n, int32_t* leaves,
) noexcept nogil:
    # Each pass takes every unfinished row down one level. The steps are independent and have no
    # branch on the data, so the processor overlaps their loads instead of guessing at one path.
    cdef Walker walkers[BLOCK]
    cdef const Node* reached[BLOCK]
    cdef Py_ssize_t n_active = n, i, line
    for i in range(n):
        walkers[i] = Walker(nodes, rows[start + i] if rows else start + i, &reached[i])
    if 0 < X.column_stride <= X.row_stride <= PREFETCH_BYTES:
        for i in range(n):
            for line in range((X.row_stride + 63) // 64):
                prefetch(X.data + walkers[i].row * X.row_stride + 64 * line)
    while n_active:
        if terms:
            n_active = _step(terms, &X, walkers, n_active)
        else:   # compiled apart, without the kinds of test that need terms
            n_active = _step(NULL, &X, walkers, n_active)
    for i in range(n):
        leaves[i] = reached[i] - nodes


cdef inline Py_ssize_t _step(
    const Term* terms, const Matrix* X, Walker* walkers, Py_ssize_t n
) noexcept nogil:
    """Take each row down one level, and keep those that were not yet at a leaf."""
    cdef Py_ssize_t n_active = 0, right, i
    cdef Walker walker
    for i in range(n):
        walker = walkers[i]
        right = walker.node.right
        walker.node += right + (-goes_left(walker.node, terms, X, walker.row) & (1 - right))
        walkers[n_active] = walker
        n_active += right != 0
        walker.leaf[0] = walker.node
    return n_active
