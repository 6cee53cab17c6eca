from fastmine._core.tree.builder cimport ColumnTest, OpenNode, TreeContext, Worker


cdef Py_ssize_t score_columns(
    const TreeContext* context, Worker* worker, const OpenNode* node, int n_threads, bint only_best
) noexcept nogil
cdef bint apply_test(
    const TreeContext* context, Worker* worker, OpenNode* node, const ColumnTest* candidate
) noexcept nogil
cdef bint split(
    const TreeContext* context, Worker* worker, OpenNode* node, int n_threads
) noexcept nogil
