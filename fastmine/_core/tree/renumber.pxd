# Numbers the rows of a subtree from 0, so that what is looked up by row lies together in cache.

from libc.stdint cimport int32_t

from fastmine._core.table.presort cimport KeyLayout, SortKey, row_of
from fastmine._core.tree.builder cimport (
    OpenNode, Renumbering, TreeContext, Worker, column_keys, is_constant,
)


cdef inline void renumber_rows(
    const TreeContext* context, Worker* worker, const OpenNode* node
) noexcept nogil:
    """Rewrite the node's keys, and point the worker's sample to copies of its rows' values."""
    cdef Renumbering* local = &worker.renumbering
    cdef KeyLayout layout = worker.sample.layout
    cdef int32_t* numbers = local.numbers
    cdef SortKey* keys = column_keys(context, node, node.key_column)
    cdef Py_ssize_t n = node.n_rows, column, row, i
    for i in range(n):
        row = row_of(layout, keys[i])
        local.rows[i], numbers[row] = row, i
        if worker.sample.amounts:
            local.amounts[i] = worker.sample.amounts[row]
        if worker.sample.weights:
            local.weights[i] = worker.sample.weights[row]
    for column in range(context.X.n_columns):
        keys = column_keys(context, node, column)
        if column == node.key_column or not is_constant(layout, keys, n):
            for i in range(n):
                keys[i] = keys[i] & ~layout.row_mask | numbers[row_of(layout, keys[i])]
    worker.sample.rows = local.rows
    if worker.sample.amounts:
        worker.sample.amounts = local.amounts
    if worker.sample.weights:
        worker.sample.weights = local.weights
