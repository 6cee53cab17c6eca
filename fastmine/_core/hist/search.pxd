# Finding the bin of each value.

from libc.stdint cimport int64_t, uint8_t

from fastmine._core.common.bits cimport prefetch
from fastmine._core.common.matrix cimport Matrix
from fastmine._core.hist.bins cimport MISSING_BIN

cdef enum:
    BIN_BLOCK = 256     # the most rows of one call
    FEW_KEYS = 12       # comparing with so many in vector lanes is quicker than a search

cdef struct BinKeys:
    # Column j has the keys from starts[j] to starts[j + 1]. Those of a numeric column are its
    # thresholds. Those of a categorical one are the bin for unseen levels, and then each level's.
    const double* keys
    const int64_t* starts
    const uint8_t* is_categorical
    const double* fills     # by column: what replaces a missing value


cdef inline void bin_rows(
    const BinKeys* all_keys, const Matrix* X, Py_ssize_t start, Py_ssize_t n, Py_ssize_t column,
    Py_ssize_t j, uint8_t* out, Py_ssize_t stride,
) noexcept nogil:
    """Write the bins of `n` rows of a column from `start` on, by the keys of column j."""
    # The binary searches of all rows advance together, so that none waits for its own last load.
    cdef double values[BIN_BLOCK]
    cdef int64_t bins[BIN_BLOCK]
    cdef const double* keys = all_keys.keys + all_keys.starts[j]
    cdef Py_ssize_t i, k, half, n_keys = all_keys.starts[j + 1] - all_keys.starts[j]
    cdef bint is_categorical = all_keys.is_categorical[j]
    cdef double fill = all_keys.fills[j]
    cdef const char* first = X.data + start * X.row_stride + column * X.column_stride
    # In a wide table of rows, the processor does not foresee the columns that come next.
    for i in range(n if X.row_stride > 256 and column % 8 == 0 else 0):
        prefetch(first + i * X.row_stride + 128)
    for i in range(n if X.single else 0):
        values[i] = (<const float*>(first + i * X.row_stride))[0]
    for i in range(0 if X.single else n):
        values[i] = (<const double*>(first + i * X.row_stride))[0]
    for i in range(n):
        values[i], bins[i] = values[i] if values[i] == values[i] else fill, 0
    for i in range(n if is_categorical else 0):
        if -1 <= values[i] < n_keys - 1:
            bins[i] = <int>keys[<Py_ssize_t>values[i] + 1]
    if n_keys <= FEW_KEYS and not is_categorical:
        for k in range(n_keys):
            for i in range(n):
                bins[i] += keys[k] < values[i]
        n_keys = 0
    while n_keys > 0 and not is_categorical:
        half = (n_keys + 1) // 2
        for i in range(n):
            bins[i] += half if keys[bins[i] + half - 1] < values[i] else 0
        n_keys -= half
    for i in range(n):
        out[i * stride] = bins[i] if values[i] == values[i] else MISSING_BIN
