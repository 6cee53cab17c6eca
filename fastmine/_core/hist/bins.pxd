# A binned value is one byte. A column has up to 255 bins, and one more for its missing values.

from libc.stdint cimport int32_t, uint8_t, uint64_t

from fastmine._core.common.bits cimport lowest_bit

cdef enum:
    MISSING_BIN = 255
    N_BINS = 256

cdef struct BinSet:
    uint64_t words[4]           # one bit for each bin

cdef struct ColumnBins:         # the bin of row i is first[i * stride]
    const uint8_t* first
    Py_ssize_t stride

cdef struct BinnedColumn:
    int32_t n_bins              # without the missing bin
    int32_t start               # its first slot in a histogram of all columns
    bint is_categorical, has_missing


cdef inline bint has_bin(const BinSet* bins, uint8_t bin) noexcept nogil:
    return bins.words[bin >> 6] >> (bin & 63) & 1


cdef inline void add_bin(BinSet* bins, uint8_t bin) noexcept nogil:
    bins.words[bin >> 6] |= (<uint64_t>1) << (bin & 63)


cdef inline BinSet bin_set(const uint8_t* members, Py_ssize_t n) noexcept nogil:
    cdef BinSet bins = BinSet([0, 0, 0, 0])
    cdef Py_ssize_t i
    for i in range(n):
        add_bin(&bins, members[i])
    return bins


cdef inline BinSet complement(BinSet bins) noexcept nogil:
    return BinSet([~bins.words[0], ~bins.words[1], ~bins.words[2], ~bins.words[3]])


cdef inline Py_ssize_t list_bins(BinSet* bins, uint8_t* members) noexcept nogil:
    """Move the set's bins into `members` in ascending order, and return their number."""
    cdef Py_ssize_t i, n = 0
    for i in range(4):
        while bins.words[i]:
            members[n], n = 64 * i + lowest_bit(bins.words[i]), n + 1
            bins.words[i] &= bins.words[i] - 1
    return n
