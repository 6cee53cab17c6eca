from fastmine._core.tally cimport Cut, Sample, Search, Tally
from fastmine._core.words cimport Word


cdef Cut cut_numbers(
    const Sample* sample, Tally* tally, const Word* words, Search search
) noexcept nogil
