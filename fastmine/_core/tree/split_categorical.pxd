from fastmine._core.table.presort cimport SortKey
from fastmine._core.tree.criterion cimport Cut, CutSearch, NodeSample, SplitState


cdef void gather_levels(
    const NodeSample* sample, SplitState* state, const SortKey* keys, CutSearch search
) noexcept nogil
cdef Cut find_subset(const NodeSample* sample, SplitState* state, CutSearch search) noexcept nogil
