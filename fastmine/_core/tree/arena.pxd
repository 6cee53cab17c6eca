# Memory that is taken in small pieces and given back all at once.

from libc.stdlib cimport free, malloc

cdef enum:
    CHUNK = 1 << 16     # bytes

cdef struct Chunk:      # followed by its memory
    Chunk* next
    size_t capacity

cdef struct Arena:      # starts as all 0
    Chunk* first
    Chunk* current
    size_t used         # of the current chunk
    bint failed


cdef inline void* allocate(Arena* arena, size_t size) noexcept nogil:
    """Memory that lasts until `rewind` or `release`, or NULL."""
    cdef Chunk** link
    cdef Chunk* chunk
    if not arena.current or arena.used + size > arena.current.capacity:
        link = &arena.current.next if arena.current else &arena.first
        if not link[0] or link[0].capacity < size:
            chunk = <Chunk*>malloc(sizeof(Chunk) + max(<size_t>CHUNK, size))
            if not chunk:
                arena.failed = True
                return NULL
            chunk.next, chunk.capacity = link[0], max(<size_t>CHUNK, size)
            link[0] = chunk
        arena.current, arena.used = link[0], 0
    arena.used += size
    return <char*>(arena.current + 1) + arena.used - size


cdef inline void rewind(Arena* arena) noexcept nogil:
    """Use the same memory again."""
    arena.current = NULL


cdef inline void release(Arena* arena) noexcept nogil:
    while arena.first:
        arena.current, arena.first = arena.first, arena.first.next
        free(arena.current)
    arena.current, arena.failed = NULL, False
