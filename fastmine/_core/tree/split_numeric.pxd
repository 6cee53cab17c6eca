from fastmine._core.table.presort cimport SortKey
from fastmine._core.tree.criterion cimport Cut, CutSearch, NodeSample, SplitState


cdef Cut find_threshold(
    const NodeSample* sample, SplitState* state, const SortKey* keys, CutSearch search
) noexcept nogil
