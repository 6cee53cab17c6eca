# Short decimals and round dates, so that a rule prints exactly the numbers that the model applies.

from libc.math cimport INFINITY, fabs, floor, log10, pow, rint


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


cdef inline double date_between(double low, double high) noexcept nogil:
    """The roundest time with low <= t < high, in days since 1970, and of those the most central.

    That is the start of a year, or else of a month, a day, an hour, a minute or a second.
    """
    cdef double middle = low / 2 + high / 2, first, candidate
    cdef double n_months = 12
    cdef int unit
    for _ in range(2):
        # The estimate of the month is a few days off at most, so the nearest is among three.
        first, candidate = rint(middle / 30.436875 / n_months), INFINITY
        for unit in range(-1, 2):
            candidate = _better(candidate, _start_of_month((first + unit) * n_months), low, high)
        if candidate < high:
            return candidate
        n_months = 1
    cdef double[6] microseconds = [864e8, 36e8, 6e7, 1e6, 1e3, 1]
    for unit in range(6):
        first, candidate = floor(middle * (864e8 / microseconds[unit])), INFINITY
        # Dividing whole microseconds gives the very float that a date is encoded as.
        candidate = _better(candidate, first * microseconds[unit] / 864e8, low, high)
        candidate = _better(candidate, (first + 1) * microseconds[unit] / 864e8, low, high)
        if candidate < high:
            return candidate
    return low


cdef inline double _better(double best, double other, double low, double high) noexcept nogil:
    cdef double middle = low / 2 + high / 2
    return other if low <= other < high and fabs(other - middle) < fabs(best - middle) else best


cdef inline double _start_of_month(double month) noexcept nogil:
    """In days, for months since January 1970. Years count from March, so a leap day ends one."""
    cdef double year = floor((month - 2) / 12), since_march = month - 2 - 12 * year
    year += 1970
    cdef double n_leap_days = floor(year / 4) - floor(year / 100) + floor(year / 400)
    return 365 * year + n_leap_days + floor(30.6 * since_march + 0.5) - 719468
