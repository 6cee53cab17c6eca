from libc.stdint cimport uint64_t
from libc.string cimport memcpy

cdef extern from * nogil:
    int lowest_bit "__builtin_ctzll" (uint64_t word)
    void prefetch "__builtin_prefetch" (const void* address)


cdef inline uint64_t bits_of(double value) noexcept nogil:
    cdef uint64_t bits = 0
    memcpy(&bits, &value, sizeof(double))
    return bits


cdef inline uint64_t scramble(uint64_t state) noexcept nogil:
    """SplitMix64's output function: a hash, and on a counter a random number."""
    state += 0x9E3779B97F4A7C15ULL
    state = (state ^ (state >> 30)) * 0xBF58476D1CE4E5B9ULL
    state = (state ^ (state >> 27)) * 0x94D049BB133111EBULL
    return state ^ (state >> 31)
