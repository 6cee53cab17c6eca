from fastmine._core.tree.builder cimport OpenNode, TreeContext, Worker


cdef bint split(
    const TreeContext* context, Worker* worker, OpenNode* node, int n_threads
) noexcept nogil
