# Drawing the rows that one tree is grown from, and rounding their gradients to integers.
#
# A row's chance grows with its gradient and hessian, and a drawn row is weighted by the inverse of
# its chance: see Ibragimov and Gusev (2019), "Minimal variance sampling in stochastic gradient
# boosting". Random numbers are hashes of the row's index, so threads may draw in any order.

from libc.math cimport fabsf
from libc.stdint cimport int32_t, uint32_t

from fastmine._core.boosting.trees cimport BLOCK
from fastmine._core.common.simd cimport bits_of, float_of, least, most
from fastmine._core.hist.rows cimport GradientRow

cdef struct Sizes:          # of some rows' gradients and hessians
    double gradient_sum, hessian_sum
    float gradient_max, hessian_max

cdef struct Draw:
    float gradient_rate, hessian_rate       # a row's chance for each unit of these
    float gradient_scale, hessian_scale     # the integers for each unit
    uint32_t seed


cdef inline Draw plan_draw(Sizes sizes, double n_rows, double share, uint32_t seed) noexcept nogil:
    """Plan to draw about that share of the rows, whose `sizes` are those of the last tree."""
    cdef double n_drawn = n_rows * share
    cdef double gradients = max(sizes.gradient_sum, 1e-12), hessians = max(sizes.hessian_sum, 1e-12)
    cdef double rate = n_drawn / 2 if share < 1 else 1e15
    return Draw(
        rate / gradients, rate / hessians,
        _scale(gradients, sizes.gradient_max, n_drawn, rate),
        _scale(hessians, sizes.hessian_max, n_drawn, rate), seed,
    )


cdef inline double _scale(double total, double top, double n_drawn, double rate) noexcept nogil:
    """Let a node's sum fill a quarter of its 31 bits, and the largest row a quarter of its 15.

    A row that is thousands of times the mean is cut short, so that the others keep some digits.
    """
    top = min(max(top, total / rate), 2048 * total / n_drawn)
    return min(2.0 ** 29 / total, 8192 / max(top, 1e-12))


cdef inline Sizes joined(Sizes a, Sizes b) noexcept nogil:
    return Sizes(
        a.gradient_sum + b.gradient_sum, a.hessian_sum + b.hessian_sum,
        most(a.gradient_max, b.gradient_max), most(a.hessian_max, b.hessian_max),
    )


cdef inline double total_size(const float* values, Py_ssize_t n, float* top) noexcept nogil:
    """The sum of the absolute values, and in `top` the largest. `n` is a multiple of 32."""
    cdef float sums[32]
    cdef double total = 0
    cdef int32_t largest = 0
    cdef Py_ssize_t i, lane
    for lane in range(32):
        sums[lane] = 0
    for i in range(n // 32):
        for lane in range(32):
            sums[lane] += fabsf(values[32 * i + lane])
    for i in range(n):
        largest = max(largest, bits_of(values[i]) & 0x7FFFFFFF)
    for lane in range(32):
        total += sums[lane]
    top[0] = float_of(largest)
    return total


cdef inline Py_ssize_t draw_rows(
    Draw draw, const float* gradients, const float* hessians, uint32_t first, Py_ssize_t n,
    GradientRow* rows,
) noexcept nogil:
    """List the drawn ones among `n` rows from `first` on, and return their number."""
    cdef uint32_t pairs[BLOCK]
    cdef uint32_t i, noise, gradient, hessian
    cdef float chance, dither, weight
    cdef Py_ssize_t n_drawn = 0
    for i in range(<uint32_t>n):
        noise = (first + i) * 0x9E3779B1U + draw.seed
        noise = (noise ^ noise >> 16) * 0x85EBCA6BU
        noise = (noise ^ noise >> 13) * 0xC2B2AE35U
        chance = fabsf(gradients[i]) * draw.gradient_rate + hessians[i] * draw.hessian_rate
        chance = least(chance, 1)
        weight, dither = <float>1 / (chance + <float>1e-20), <float><int32_t>(noise & 1023) / 1024
        gradient = _rounded(gradients[i] * weight * draw.gradient_scale + <float>32768, dither)
        hessian = _rounded(hessians[i] * weight * draw.hessian_scale, dither)
        pairs[i] = (gradient ^ 32768 | hessian << 16) & -<uint32_t>(
            <int32_t>(noise >> 8) < <int32_t>(chance * <float>(1 << 24))
        )
    for i in range(<uint32_t>n):
        rows[n_drawn] = GradientRow(first + i, pairs[i] & 65535, pairs[i] >> 16)
        n_drawn += pairs[i] != 0
    return n_drawn


cdef inline uint32_t _rounded(float value, float dither) noexcept nogil:
    """Round up or down at random, into 16 bits."""
    return <int32_t>float_of(min(max(bits_of(value + dither), 0), bits_of(65535)))
