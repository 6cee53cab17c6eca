# Arithmetic for loops over lanes, mostly the 32 floats of a tile. All of it vectorises.

from libc.math cimport fabsf
from libc.stdint cimport int32_t
from libc.string cimport memcpy

cdef extern from *:
    enum: ROWS_IN_FLIGHT    # how many rows of sums fit the level's registers; see setup.py

cdef enum:
    TILE = 32

cdef enum Addends:
    VALUES
    SIZES
    SQUARES


cdef inline int32_t bits_of(float value) noexcept nogil:
    cdef int32_t bits = 0
    memcpy(&bits, &value, sizeof(float))
    return bits


cdef inline float float_of(int32_t bits) noexcept nogil:
    cdef float value = 0
    memcpy(&value, &bits, sizeof(float))
    return value


cdef inline float least(float a, float b) noexcept nogil:
    return a if a < b else b


cdef inline float most(float a, float b) noexcept nogil:
    return a if a > b else b


cdef inline float only_if(float value, bint condition) noexcept nogil:
    """The value or 0, with no branch."""
    return float_of(bits_of(value) & -<int32_t>condition)


cdef inline float rough_power(float x, float p) noexcept nogil:
    """|x|^p within (p + 2) / 10^4 of itself, held between 2^-100 and 2^100."""
    # Chebyshev interpolants of log2(1 + m) and 2^f on [0, 1], each within 1.2e-4.
    cdef int32_t bits = bits_of(fabsf(x))
    cdef float m = float_of(bits & 0x7FFFFF | 0x3F800000) - <float>1
    cdef float y = <float>((bits >> 23) - 127) + <float>0.0001146 + m * (
        <float>1.4368749 + m * (<float>-0.6708827 + m * (<float>0.3122695 + m * <float>-0.0784407))
    )
    y = p * y + <float>127
    # Clamped as integers: comparisons of floats with constants end up as branches.
    y = float_of(min(max(bits_of(y), bits_of(27)), bits_of(227)))
    cdef int32_t whole = <int32_t>y
    cdef float f = y - <float>whole
    return float_of(whole << 23) * (
        <float>0.9999003 + f * (<float>0.6963248 + f * (<float>0.2246932 + f * <float>0.0789673))
    )


cdef inline float decay(float x) noexcept nogil:
    """e^-x, and 0 from x = 21 on, so that products with its square stay normal."""
    return only_if(floored_decay(x), bits_of(x) < bits_of(21))


cdef inline float floored_decay(float x) noexcept nogil:
    """e^-x within 2e-6 of itself, for x held between 0 and 22."""
    cdef float y = float_of(min(max(bits_of(x), 0), bits_of(22))) * <float>1.442695
    cdef int32_t whole = <int32_t>(y + <float>0.5)
    cdef float f = (<float>whole - y) * <float>0.6931472
    cdef float series = <float>1 + f * (<float>1 + f * (<float>0.5 + f * (<float>0.16666667 + f * (
        <float>0.041666667 + f * (<float>0.008333333 + f * <float>0.0013888889)
    ))))
    return series * float_of((127 - whole) << 23)


cdef inline float logarithm(float x) noexcept nogil:
    """ln x within 3e-7, and that share of itself, for a normal x above 0."""
    cdef int32_t exponent = (bits_of(x) - bits_of(0.70710677)) >> 23
    cdef float m = float_of(bits_of(x) - exponent * (1 << 23))
    cdef float s = (m - <float>1) / (m + <float>1), q = s * s
    return <float>0.6931472 * <float>exponent + s * (
        <float>2 + q * (<float>0.6666667 + q * (<float>0.4 + q * <float>0.2857143))
    )


cdef inline float lane_max(const float* values) noexcept nogil:
    cdef float part[8]
    cdef Py_ssize_t i
    for i in range(8):
        part[i] = most(most(values[i], values[i + 16]), most(values[i + 8], values[i + 24]))
    for i in range(4):
        part[i] = most(part[i], part[i + 4])
    return most(most(part[0], part[2]), most(part[1], part[3]))


cdef inline float lane_sum(const float* values) noexcept nogil:
    """The sum of a tile's lanes, by halves."""
    cdef float part[8]
    cdef Py_ssize_t i
    for i in range(8):
        part[i] = (values[i] + values[i + 16]) + (values[i + 8] + values[i + 24])
    return ((part[0] + part[4]) + (part[2] + part[6])) + ((part[1] + part[5]) + (part[3] + part[7]))


cdef inline double add_up(const float* values, Py_ssize_t n, Addends addends) noexcept nogil:
    """A sum in float64 over the values that are not NaN."""
    cdef double totals[8]
    cdef double total = 0
    cdef Py_ssize_t lane, i
    if n >= 16:
        for lane in range(8):
            totals[lane] = 0
        for i in range(n // 8):
            for lane in range(8):
                totals[lane] += _addend(values[8 * i + lane], addends)
        total = sum_of_eight(totals)
    for i in range(n - n % 8 if n >= 16 else 0, n):
        total += _addend(values[i], addends)
    return total


cdef inline double _addend(float value, Addends addends) noexcept nogil:
    cdef double own = only_if(fabsf(value) if addends == SIZES else value, value == value)
    return own * own if addends == SQUARES else own


cdef inline double dot(const double* x, const double* y, Py_ssize_t n) noexcept nogil:
    cdef double sums[8]
    cdef double rest = 0
    cdef Py_ssize_t i, lane
    for lane in range(8):
        sums[lane] = 0
    for i in range(n // 8):
        for lane in range(8):
            sums[lane] += x[8 * i + lane] * y[8 * i + lane]
    for i in range(n - n % 8, n):
        rest += x[i] * y[i]
    return sum_of_eight(sums) + rest


cdef inline double sum_of_eight(const double* v) noexcept nogil:
    return ((v[0] + v[4]) + (v[2] + v[6])) + ((v[1] + v[5]) + (v[3] + v[7]))
