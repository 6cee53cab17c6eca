# Numeric targets: the summary of a node's rows, and the residuals that its cuts are scored on.
#
# Each node scales its residuals afresh and rounds them to integers. So their sums are exact in any
# order, and an outlier costs precision only in the nodes that hold it.

from libc.float cimport DBL_MIN
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from fastmine._core.common.bits cimport bits_of
from fastmine._core.table.presort cimport SortKey, row_of
from fastmine._core.tree.criterion cimport NodeSample, table_row, variance_score, weight_of
from fastmine._core.tree.nodes cimport Node

cdef struct Span:
    double low, high


cdef inline Span summarise_amounts(
    const NodeSample* sample, const SortKey* keys, Py_ssize_t n, Node* record
) noexcept nogil:
    """Write the weight and the squared error of n rows into `record`, and one row as its label."""
    record.label = table_row(sample, keys[n // 2])
    cdef double origin = sample.amounts[row_of(sample.layout, keys[n // 2])]
    cdef double total = 0, squares = 0, weight = 0, amount, own
    cdef Span span = Span(origin, origin)
    cdef Py_ssize_t i
    for i in range(n):
        amount, own = sample.amounts[row_of(sample.layout, keys[i])], weight_of(sample, keys[i])
        span.low, span.high = min(span.low, amount), max(span.high, amount)
        weight += own
        total += own * (amount - origin)
        squares += own * (amount - origin) * (amount - origin)
    record.weight = weight
    record.cost = record.entropy = (
        max(squares - total / weight * total, 1e-16 * squares, DBL_MIN)
        if span.low < span.high else 0
    )
    return span


cdef inline void load_residuals(
    NodeSample* sample, const SortKey* keys, const Node* record, Span span
) noexcept nogil:
    """Fill in the sample of a node, given the results of `summarise_amounts`."""
    cdef Py_ssize_t exponent = 60 - _exponent(span.high - span.low) - _exponent(record.weight)
    cdef double scale = _power_of_two(min(exponent, 1023)), mean
    # Whole weights are applied after rounding, while that leaves enough bits.
    cdef bint whole = sample.table_size and record.weight < 1 << 24
    cdef int64_t total = 0
    cdef Py_ssize_t row, i
    for i in range(sample.n_rows):
        row = row_of(sample.layout, keys[i])
        total += _weighted(sample, row, (sample.amounts[row] - span.low) * scale, whole)
    mean = total / record.weight
    for i in range(sample.n_rows):
        row = row_of(sample.layout, keys[i])
        sample.residuals[row] = _weighted(
            sample, row, (sample.amounts[row] - span.low) * scale - mean, whole
        )
    if not sample.weights:
        for i in range(1, sample.n_rows):
            sample.factors[i] = variance_score(
                min(i, sample.n_rows - i) >= sample.min_leaf, i, sample.n_rows - i
            )
    sample.weight = sample.totals[0] = record.weight
    cdef double width = (span.high - span.low) * scale      # bounds a cost that has underflowed
    sample.variance = min(record.cost * scale / record.weight * scale, width * width)
    sample.n_classes = 1


cdef inline int64_t _weighted(
    const NodeSample* sample, Py_ssize_t row, double value, bint whole
) noexcept nogil:
    if not sample.weights:
        return <int64_t>value
    if whole:       # rounded first, so that the row counts exactly as its copies would
        return <int64_t>value * <int64_t>sample.weights[row]
    return <int64_t>(value * sample.weights[row])


cdef inline Py_ssize_t _exponent(double value) noexcept nogil:
    return <Py_ssize_t>(bits_of(value) >> 52) - 1023


cdef inline double _power_of_two(int64_t exponent) noexcept nogil:
    cdef int64_t bits = (exponent + 1023) << 52
    cdef double value = 0
    memcpy(&value, &bits, sizeof(double))
    return value
