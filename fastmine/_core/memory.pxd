from libc.stdint cimport uint8_t


cdef inline void* reserve(list keep, size_t size) except NULL:
    """Zeroed memory on cache lines of its own, which lives as long as `keep`."""
    from numpy import zeros

    cdef uint8_t[::1] memory = zeros(size + 128, "u1")
    keep.append(memory)
    return &memory[64 - <size_t>&memory[0] % 64]
