# The distances between all points of a map, in float32. Each row lists the points before it, up to
# the end of its own tile of 32. A pair that the kernels leave out has a negative distance.

from fastmine._core.common.simd cimport TILE


cdef inline Py_ssize_t row_start(Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t tile = row // TILE
    return TILE * (tile + 1) * (TILE * tile // 2 + row % TILE)
