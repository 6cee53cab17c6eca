"""The two-loop recursion of L-BFGS (Nocedal, 1980).

SciPy's optimiser spends longer on a step than a small map's whole stress takes.
"""

from fastmine._core.common.simd cimport dot

import numpy as np

cdef enum:
    DEPTH = 8


cdef class Memory:
    """Estimates Newton's step from the last few, starting from a diagonal `scaling`."""

    cdef double[:, ::1] steps, changes
    cdef const double[::1] scaling
    cdef double curvatures[DEPTH]
    cdef double gain
    cdef Py_ssize_t n_seen

    def __init__(self, const double[::1] scaling):
        self.steps, self.changes = np.empty((2, DEPTH, scaling.shape[0]))
        self.scaling, self.gain = scaling, 1

    def record(self, const double[::1] step, const double[::1] change):
        """Remember a step and the gradient's change over it, if the curvature is positive."""
        cdef Py_ssize_t n = step.shape[0], slot = self.n_seen % DEPTH, i
        cdef double curvature = dot(&step[0], &change[0], n), scaled = 0
        if not curvature > 0:
            return
        for i in range(n):
            self.steps[slot, i], self.changes[slot, i] = step[i], change[i]
            scaled += change[i] * change[i] * self.scaling[i]
        self.curvatures[slot], self.gain = curvature, curvature / scaled
        self.n_seen += 1

    def direction(self, const double[::1] gradient):
        """The step to take, and the slope along it."""
        cdef Py_ssize_t n = gradient.shape[0], age, slot, i
        cdef double shares[DEPTH]
        cdef double share
        result = np.negative(gradient)
        cdef double[::1] out = result
        for age in range(min(self.n_seen, DEPTH)):
            slot = (self.n_seen - 1 - age) % DEPTH
            shares[slot] = dot(&self.steps[slot, 0], &out[0], n) / self.curvatures[slot]
            _add(&out[0], -shares[slot], &self.changes[slot, 0], n)
        for i in range(n):
            out[i] *= self.gain * self.scaling[i]
        for age in range(min(self.n_seen, DEPTH) - 1, -1, -1):
            slot = (self.n_seen - 1 - age) % DEPTH
            share = dot(&self.changes[slot, 0], &out[0], n) / self.curvatures[slot]
            _add(&out[0], shares[slot] - share, &self.steps[slot, 0], n)
        return result, dot(&out[0], &gradient[0], n)


cdef inline void _add(double* out, double factor, const double* x, Py_ssize_t n) noexcept:
    for i in range(n):
        out[i] += factor * x[i]
