# The Gini gain of a forest's splits on rows that are out of bag.
#
# In bag, a split gains nL nR / n |pL - pR|^2, where p holds a child's class shares. Here the counts
# and one of the two factors come from the out-of-bag rows: mL mR / m (pL - pR).(qL - qR). That is
# the covariance of a row's side with (pL - pR)[its class], whose mean is 0 for a column of noise.
# The rows' terms are summed by batch, and the batches' spread gives a standard error.

from libc.stdint cimport int64_t

from fastmine._core.hist.rows cimport OutOfBagRow

cdef enum:
    N_BATCHES = 32
    GAIN_UNIT = 1 << 24     # gains are whole numbers, so that no sum depends on the threads


cdef inline void add_gain(
    const OutOfBagRow* rows, Py_ssize_t n_left, Py_ssize_t n, const float* contrasts, int64_t* gains
) noexcept nogil:
    """Add one split's gain to `gains`, by batch.

    The first `n_left` of the `n` rows are in the left child. `contrasts` holds pL - pR by class.
    """
    cdef double weights[2]
    cdef double mean = 0, total, side
    cdef Py_ssize_t i, right
    for right in range(2):
        total = 0
        for i in range(n_left if right else 0, n if right else n_left):
            total += rows[i].weight
            mean += rows[i].weight * contrasts[rows[i].label]
        weights[right] = total
    total = weights[0] + weights[1]
    mean /= total
    for right in range(2):
        side = (-weights[0] if right else weights[1]) / total * <double>GAIN_UNIT
        for i in range(n_left if right else 0, n if right else n_left):
            gains[rows[i].batch] += <int64_t>(
                side * rows[i].weight * (contrasts[rows[i].label] - mean)
            )
