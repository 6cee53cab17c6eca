from libc.stdint cimport uint8_t

cdef extern from *:
    """
    #ifdef __SANITIZE_ADDRESS__
    #define SANITIZED 1
    #else
    #define SANITIZED 0
    #endif
    """
    bint SANITIZED


cdef inline void* reserve(list keep, size_t size) except NULL:
    """Zeroed memory on cache lines of its own, which lives as long as `keep`."""
    from numpy import zeros

    cdef uint8_t[::1] memory = zeros((size or 1) if SANITIZED else size + 128, "u1")
    keep.append(memory)
    # Margins would hide a small overrun from AddressSanitizer.
    return &memory[0 if SANITIZED else 64 - <size_t>&memory[0] % 64]
