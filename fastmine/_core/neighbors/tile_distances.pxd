# Float32 scores of queries against a tile. A score approximates the p-th power of the distance.

from libc.math cimport fabsf
from libc.stdint cimport uint32_t

from fastmine._core.common.simd cimport ROWS_IN_FLIGHT, TILE, least, most, only_if, rough_power
from fastmine._core.neighbors.prefilter cimport Prefilter

# A tag for each kind of term, so that each gets a loop of its own. Two are expansions that save an
# instruction: (x - y)^2 = x^2 + y^2 - 2 x y, and |x - y| = x + y - 2 min(x, y).
cdef struct Square:
    char _
cdef struct Absolute:
    char _
cdef struct Largest:
    char _
cdef struct Power:
    char _
cdef struct Canberra:
    char _
cdef struct Product:
    char _
cdef struct Minimum:
    char _

ctypedef fused Term:
    Square
    Absolute
    Largest
    Power
    Canberra
    Product
    Minimum


cdef inline float add(Term* tag, float total, float x, float y, float parameter) noexcept nogil:
    if Term is Product:
        return total + x * y        # x was multiplied by -2
    elif Term is Minimum:
        return total - parameter * least(x, y)      # 2, unknown to the compiler, so that it fuses
    elif Term is Square:
        return total + (x - y) * (x - y)
    elif Term is Absolute:
        return total + fabsf(x - y)
    elif Term is Largest:
        return most(total, fabsf(x - y))
    elif Term is Power:
        return total + rough_power(x - y, parameter)
    else:
        return total + parameter * (fabsf(x - y) / (fabsf(x) + fabsf(y) + <float>1e-37))


cdef inline float join(Term* tag, float total, float term) noexcept nogil:
    if Term is Largest:
        return most(total, term)
    else:
        return total + term


cdef inline float categorical_term(float x, float y, float mismatch, float unknown) noexcept nogil:
    """0 for equal levels, else `mismatch`, or the smaller `unknown` if either is missing."""
    return only_if(
        least(most(only_if(mismatch, x == x), unknown), most(only_if(mismatch, y == y), unknown)),
        x != y,
    )


cdef inline uint32_t score_group(
    Term* tag, const Prefilter* prefilter, const float* tile, const float* queries,
    const float* limits, float* scores,
) noexcept nogil:
    """Score a group of queries against a tile. Returns a bit for each that has a candidate."""
    cdef float totals[ROWS_IN_FLIGHT][TILE]
    cdef Py_ssize_t shift = prefilter.metric.n_numbers - prefilter.n_numbers
    cdef Py_ssize_t last = prefilter.width - 1, j, query, lane
    cdef float x, parameter = prefilter.metric.p, mismatch, unknown
    cdef uint32_t hits = 0, lane_hits
    if Term is Minimum:
        parameter *= 2
    for query in range(ROWS_IN_FLIGHT):
        x = queries[last * ROWS_IN_FLIGHT + query]
        for lane in range(TILE):
            totals[query][lane] = join(tag, x, tile[last * TILE + lane])
    for j in range(prefilter.n_numbers, last):
        mismatch, unknown = prefilter.mismatch[j + shift], prefilter.unknown[j + shift]
        for query in range(ROWS_IN_FLIGHT):
            x = queries[j * ROWS_IN_FLIGHT + query]
            for lane in range(TILE):
                totals[query][lane] = join(
                    tag, totals[query][lane],
                    categorical_term(x, tile[j * TILE + lane], mismatch, unknown),
                )
    for j in range(prefilter.n_numbers):
        if Term is Canberra:
            parameter = prefilter.mismatch[j]
        for query in range(ROWS_IN_FLIGHT):
            x = queries[j * ROWS_IN_FLIGHT + query]
            for lane in range(TILE):
                totals[query][lane] = add(
                    tag, totals[query][lane], x, tile[j * TILE + lane], parameter
                )
    for lane in range(TILE):
        lane_hits = 0
        for query in range(ROWS_IN_FLIGHT):
            lane_hits |= <uint32_t>(totals[query][lane] <= limits[query]) << query
        hits |= lane_hits
    if hits:
        for query in range(ROWS_IN_FLIGHT):
            for lane in range(TILE):
                scores[query * TILE + lane] = totals[query][lane]
    return hits
