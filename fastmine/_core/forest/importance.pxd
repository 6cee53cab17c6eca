# The gain of a forest's splits on rows that are out of bag.
#
# In bag, a split gains nL nR / n |pL - pR|^2, where p holds a child's class shares or its mean.
# Here the counts and one of the two factors come from the out-of-bag rows:
# mL mR / m (pL - pR).(qL - qR). That is the covariance of a row's side with its contrast, which is
# (pL - pR)[its class] or (pL - pR) times its number. Its mean is 0 for a column of noise. The rows'
# terms are summed by batch, and the batches' spread gives a standard error.

from libc.stdint cimport int64_t

from fastmine._core.forest.targets cimport set_class_contrasts, sum_rows
from fastmine._core.forest.worker cimport ForestData, OpenNode, SampleRow, Worker
from fastmine._core.hist.rows cimport LabelledRow, OutOfBagRow

cdef enum:
    N_BATCHES = 32
    GAIN_UNIT = 1 << 24     # gains are whole numbers, so that no sum depends on the threads

cdef struct ClassContrasts:
    const float* by_class

cdef struct MeanContrast:
    const float* targets
    double difference

ctypedef fused Contrasts:
    ClassContrasts
    MeanContrast


cdef inline void measure_gain(
    const ForestData* data, Worker* w, const OpenNode* left, const OpenNode* right, Py_ssize_t j,
    SampleRow* sample,
) noexcept nogil:
    """Add the out-of-bag gain of the split into these children to that of column j."""
    cdef const OutOfBagRow* rows = w.oob_rows + left.oob_start
    cdef Py_ssize_t i, n_left = left.oob_stop - left.oob_start, n = right.oob_stop - left.oob_start
    cdef ClassContrasts classes = ClassContrasts(w.contrasts)
    cdef MeanContrast means
    if SampleRow is LabelledRow:
        set_class_contrasts(w, left, right)
        _add_gain(rows, n_left, n, classes, w.gains + j * N_BATCHES)
        for i in range(left.n_classes):
            w.contrasts[w.class_stack[left.first_class + i]] = 0
    else:
        means = MeanContrast(
            data.targets,
            sum_rows(data, sample + left.start, left.stop - left.start).mean
            - sum_rows(data, sample + right.start, right.stop - right.start).mean,
        )
        _add_gain(rows, n_left, n, means, w.gains + j * N_BATCHES)


cdef inline float _contrast(Contrasts contrasts, OutOfBagRow row) noexcept nogil:
    if Contrasts is ClassContrasts:
        return contrasts.by_class[row.label]
    else:
        return contrasts.difference * contrasts.targets[row.index]


cdef inline void _add_gain(
    const OutOfBagRow* rows, Py_ssize_t n_left, Py_ssize_t n, Contrasts contrasts, int64_t* gains
) noexcept nogil:
    """Add one split's gain to `gains`, by batch. The first `n_left` of the `n` rows go left."""
    cdef double weights[2]
    cdef double mean = 0, total, side
    cdef Py_ssize_t i, right
    for right in range(2):
        total = 0
        for i in range(n_left if right else 0, n if right else n_left):
            total += rows[i].weight
            mean += rows[i].weight * _contrast(contrasts, rows[i])
        weights[right] = total
    total = weights[0] + weights[1]
    mean /= total
    for right in range(2):
        side = (-weights[0] if right else weights[1]) / total * <double>GAIN_UNIT
        for i in range(n_left if right else 0, n if right else n_left):
            gains[rows[i].batch] += <int64_t>(
                side * rows[i].weight * (_contrast(contrasts, rows[i]) - mean)
            )
