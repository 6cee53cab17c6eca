from fastmine._core.tally cimport Cut, Sample, Search, Tally
from fastmine._core.words cimport Word


cdef void gather_levels(const Sample* sample, Tally* tally, const Word* words) noexcept nogil
cdef Cut cut_symbols(const Sample* sample, Tally* tally, Search search) noexcept nogil
