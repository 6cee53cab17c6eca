# The records by which a kernel lists rows. Each holds the row's index beside what is summed for
# it, so that filling a histogram reads the list in order.

from libc.stdint cimport int16_t, uint16_t, uint32_t

cdef struct LabelledRow:
    uint32_t index
    uint16_t label
    uint16_t weight

cdef struct ValuedRow:
    uint32_t index
    float weight
    float total     # the weight times the row's target

cdef struct OutOfBagRow:
    uint32_t index
    uint16_t label
    uint16_t batch
    float weight

cdef struct GainRow:
    uint32_t index
    float gain      # the cost that a new decision saves on this row; negative for a loss

cdef struct GradientRow:    # is summed by gradients.pxd, and not by a `Criterion`
    uint32_t index
    int16_t gradient
    uint16_t hessian

ctypedef fused Row:
    LabelledRow
    ValuedRow
    OutOfBagRow
    GainRow

ctypedef fused AnyRow:
    Row
    GradientRow
