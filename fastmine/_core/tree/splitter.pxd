from fastmine._core.tree.builder cimport Bud, Candidate, Problem, Worker


cdef Py_ssize_t rate_tests(
    const Problem* problem, Worker* worker, const Bud* bud, int n_threads
) noexcept nogil
cdef bint apply_test(
    const Problem* problem, Worker* worker, Bud* bud, const Candidate* candidate
) noexcept nogil
cdef bint split(const Problem* problem, Worker* worker, Bud* bud, int n_threads) noexcept nogil
