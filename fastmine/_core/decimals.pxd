# Short decimals, so that a rule prints exactly the numbers that the model applies.

from libc.math cimport fabs, floor, log10, pow, rint


cdef inline double round_to_power(double value, double exponent) noexcept nogil:
    """The nearest multiple of 10^exponent."""
    # Powers of ten up to 10^22 are exact, so the result is the float that its digits parse to.
    cdef double unit = 1 if fabs(exponent) <= 22 else pow(10, fabs(exponent))
    for _ in range(<int>fabs(exponent) if fabs(exponent) <= 22 else 0):
        unit *= 10
    return rint(value / unit) * unit if exponent >= 0 else rint(value * unit) / unit


cdef inline double round_to_digits(double value, int digits) noexcept nogil:
    return round_to_power(value, floor(log10(fabs(value))) + 1 - digits)


cdef inline double threshold_between(double low, double high) noexcept nogil:
    """A short decimal within 1% of the gap from its middle, such that low <= t < high."""
    cdef double middle = low / 2 + high / 2, half = high / 2 - low / 2, short
    cdef double exponent = floor(log10(half)) + 1
    for _ in range(4):
        short = round_to_power(middle, exponent) + 0.0      # never -0
        if fabs(short - middle) <= half / 50 and low <= short < high:
            return short
        exponent -= 1
    return middle if low <= middle < high else low
