# The gradient and the hessian of each loss with respect to the scores, for a block of rows.

from libc.math cimport fabsf
from libc.stdint cimport int32_t

from fastmine._core.boosting.trees cimport BLOCK
from fastmine._core.common.simd cimport bits_of, float_of, floored_decay, most, only_if

cdef enum Loss:
    SQUARED
    ABSOLUTE
    POISSON
    LOGISTIC
    SOFTMAX

cdef struct Block:          # all arrays are by output and row, or by row
    const float* scores
    const float* y          # a number, or the index of a class
    const float* weights
    Py_ssize_t n_rows, n_outputs, output_stride     # the stride is that of the scores
    float* gradients        # these have BLOCK rows for each output
    float* hessians


cdef inline void differentiate(Loss loss, Block b, float knee) noexcept nogil:
    """Fill the block's gradients and hessians, times the rows' weights.

    The absolute loss is taken as Huber's, which is quadratic up to `knee`. Its hessian is the
    weight of iteratively reweighted least squares, so that a Newton step moves towards the median.
    """
    cdef Py_ssize_t i
    cdef float small, p, ratio
    if loss == SQUARED:
        for i in range(b.n_rows):
            b.gradients[i], b.hessians[i] = b.weights[i] * (b.scores[i] - b.y[i]), b.weights[i]
    elif loss == ABSOLUTE:
        for i in range(b.n_rows):
            ratio = b.weights[i] / most(fabsf(b.scores[i] - b.y[i]), knee)
            b.gradients[i], b.hessians[i] = ratio * (b.scores[i] - b.y[i]), ratio
    elif loss == POISSON:
        for i in range(b.n_rows):
            p = <float>22026.466 * floored_decay(<float>10 - b.scores[i])   # e^10
            b.gradients[i], b.hessians[i] = b.weights[i] * (p - b.y[i]), b.weights[i] * p
    elif loss == LOGISTIC:
        for i in range(b.n_rows):
            small = floored_decay(fabsf(b.scores[i]))
            small /= <float>1 + small   # the probability of the less likely class
            p = small + only_if(<float>1 - <float>2 * small, bits_of(b.scores[i]) > 0)
            b.gradients[i] = b.weights[i] * (p - b.y[i])
            b.hessians[i] = b.weights[i] * small * (<float>1 - small)
    else:
        _softmax(b)


cdef inline void _softmax(Block b) noexcept nogil:
    """The hessian is the diagonal of the full one."""
    cdef float top[BLOCK]
    cdef float total[BLOCK]
    cdef const float* scores
    cdef float* gradients
    cdef float* hessians
    cdef float p
    cdef Py_ssize_t i
    cdef int32_t k
    for i in range(b.n_rows):
        top[i], total[i] = b.scores[i], 0
    for k in range(1, b.n_outputs):
        scores = b.scores + k * b.output_stride
        for i in range(b.n_rows):
            top[i] = most(top[i], scores[i])
    for k in range(b.n_outputs):
        scores, hessians = b.scores + k * b.output_stride, b.hessians + k * BLOCK
        for i in range(b.n_rows):
            hessians[i] = floored_decay(top[i] - scores[i])
            total[i] += hessians[i]
    for i in range(b.n_rows):
        total[i] = <float>1 / total[i]
    for k in range(b.n_outputs):
        gradients, hessians = b.gradients + k * BLOCK, b.hessians + k * BLOCK
        for i in range(b.n_rows):
            p = hessians[i] * total[i]
            gradients[i] = b.weights[i] * (p - only_if(1, <int32_t>b.y[i] == k))
            hessians[i] = b.weights[i] * p * fabsf(<float>1 - p)
