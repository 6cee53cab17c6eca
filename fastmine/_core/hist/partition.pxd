# Dividing a list of rows by a split, stably and without a branch on the data.

from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from fastmine._core.hist.bins cimport ColumnBins, has_bin
from fastmine._core.hist.rows cimport AnyRow
from fastmine._core.hist.split cimport Split


cdef inline Py_ssize_t partition(
    AnyRow* rows, Py_ssize_t n_rows, ColumnBins bins, const Split* split, AnyRow* spare
) noexcept nogil:
    """Move the rows that go left to the front, and return their number.

    The other rows follow them, by way of `spare`. If that is NULL, they are dropped.
    """
    # Adding 1 in a byte wraps the missing bin round to 0, which is left of any threshold.
    cdef bint right, is_categorical = split.is_categorical
    cdef uint8_t bin, shift = split.missing_left, threshold = split.threshold + shift
    cdef Py_ssize_t i, n_left = 0, n_right = 0
    cdef AnyRow row
    for i in range(n_rows):
        row, bin = rows[i], bins.first[rows[i].index * bins.stride]
        right = has_bin(&split.right, bin) if is_categorical else <uint8_t>(bin + shift) > threshold
        rows[n_left] = row
        if spare:
            spare[n_right] = row
        n_left, n_right = n_left + 1 - right, n_right + right
    if spare:
        memcpy(rows + n_left, spare, n_right * sizeof(AnyRow))
    return n_left
