from fastmine._core.tree.criterion cimport Cut, Sample, Search, Tally
from fastmine._core.table.presort cimport Word


cdef Cut cut_numbers(
    const Sample* sample, Tally* tally, const Word* words, Search search
) noexcept nogil
