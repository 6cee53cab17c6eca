from fastmine._core.tree.criterion cimport Cut, Sample, Search, Tally
from fastmine._core.table.presort cimport Word


cdef void gather_levels(const Sample* sample, Tally* tally, const Word* words) noexcept nogil
cdef Cut cut_symbols(const Sample* sample, Tally* tally, Search search) noexcept nogil
