# One IncNet network, f(x) = bias + sum of weight * activation, and its filter's step.
#
# The covariance P covers the bias (index 0) and `stride` parameters of each unit: its weight, and
# in the full filter its centres, widths and grades too. In the fast filter each of those has only a
# variance of its own. fuzzy/membership.pxd describes tiles and their lines.

from libc.stdint cimport int64_t

from fastmine._core.common.simd cimport TILE, lane_sum, least, most, sum_of_eight
from fastmine._core.fuzzy.membership cimport (
    BICENTRAL, SKIRT, One, Row, TileLayout, activate, differentiate
)
from fastmine._core.incnet.covariance cimport Covariance, downdate, entry, project

cdef struct IncNetSettings:
    # models/incnet/settings.py says what each one means.
    double sharpness, narrowing, core, inheritance
    double weight_prior, centre_prior, sharpness_prior, slot_prior, drift
    double growth, pruning, merging, pause, period, skip

cdef packed struct State:
    int64_t n_units, n_steps, last_birth, last_review
    int64_t n_added, n_pruned, n_merged
    int64_t label           # the class to tell from the others, or -1 for a numeric target
    int64_t held_out        # the fold that it does not learn from
    double noise            # the variance of a numeric target about f

cdef packed struct Unit:
    int64_t birth           # the step at which it was added
    double sharpness        # at birth

cdef struct Network:
    const TileLayout* layout
    const IncNetSettings* settings
    State* state
    Unit* units
    double* weights         # the bias first
    float* tiles
    float* variances
    Covariance covariance
    Py_ssize_t stride, max_units
    # Of the present row:
    float* activations
    float* gradients           # by tile: the numeric lines, and one for all of the row's slots
    double* jacobian


cdef inline Py_ssize_t count_tiles(const Network* net) noexcept nogil:
    return (net.state.n_units + TILE - 1) // TILE


cdef inline Py_ssize_t index_of(
    const Network* net, Py_ssize_t unit, Py_ssize_t line
) noexcept nogil:
    """The index of a unit's parameter in `tiles` and `variances`."""
    return (unit // TILE * net.layout.height + line) * TILE + unit % TILE


cdef inline double variance_of(const Network* net, Py_ssize_t unit, Py_ssize_t line) noexcept nogil:
    cdef Py_ssize_t i = 2 + unit * net.stride + line
    if net.stride == 1:
        return net.variances[index_of(net, unit, line)]
    return entry(&net.covariance, i, i)[0]


cdef inline double output(const Network* net, Row row) noexcept nogil:
    """The output f(x). The activations stay in `net`."""
    cdef double sums[TILE]
    cdef float* activations
    cdef Py_ssize_t t, lane
    for lane in range(TILE):
        sums[lane] = 0
    for t in range(count_tiles(net)):
        activations = net.activations + t * TILE
        activate(net.layout, net.tiles + index_of(net, t * TILE, 0), &row, activations, <One*>NULL)
        for lane in range(TILE):
            sums[lane] += net.weights[1 + t * TILE + lane] * activations[lane]
    for lane in range(8):
        sums[lane] = (sums[lane] + sums[lane + 16]) + (sums[lane + 8] + sums[lane + 24])
    return net.weights[0] + sum_of_eight(sums)


cdef inline double output_variance(Network* net, Row row) noexcept nogil:
    """The variance d'P d, after `output`. The Jacobian d and P d stay in `net`."""
    cdef const TileLayout* layout = net.layout
    cdef Py_ssize_t t, lane, unit, j, n_lines = layout.first_slot + 1
    cdef float terms[TILE]
    cdef float sums[TILE]
    cdef const float* variances
    cdef float* gradients
    for lane in range(TILE):
        sums[lane] = 0
    for t in range(count_tiles(net)):
        for lane in range(TILE):
            terms[lane] = <float>net.weights[1 + t * TILE + lane] * net.activations[t * TILE + lane]
        gradients = net.gradients + t * n_lines * TILE
        differentiate(layout, net.tiles + t * layout.height * TILE, row, terms, gradients)
        for lane in range(TILE):
            gradients[layout.first_slot * TILE + lane] = -terms[lane]
        if net.stride > 1:
            continue
        variances = net.variances + t * layout.height * TILE
        for _ in range(layout.first_slot):
            for lane in range(TILE):
                sums[lane] += variances[lane] * gradients[lane] * gradients[lane]
            variances += TILE
            gradients += TILE
        for j in range(layout.n_categoricals):
            for lane in range(TILE):
                sums[lane] += variances[row.slots[j] * TILE + lane] * terms[lane] * terms[lane]
    net.jacobian[0] = 1
    if net.stride == 1:
        for unit in range(net.state.n_units):
            net.jacobian[1 + unit] = net.activations[unit]
    else:
        _gather(net, row)
    return project(&net.covariance, net.jacobian) + lane_sum(sums)


cdef inline void _gather(Network* net, Row row) noexcept nogil:
    """Assemble the full filter's Jacobian, in the covariance's order."""
    cdef Py_ssize_t unit, j, first_slot = net.layout.first_slot
    cdef const float* gradients
    cdef double* d
    for unit in range(net.state.n_units):
        d = net.jacobian + 1 + unit * net.stride
        gradients = net.gradients + unit // TILE * (first_slot + 1) * TILE + unit % TILE
        d[0] = net.activations[unit]
        for j in range(net.layout.height):
            d[1 + j] = gradients[j * TILE] if j < first_slot else 0
        for j in range(net.layout.n_categoricals):
            d[1 + first_slot + row.slots[j]] = gradients[first_slot * TILE]


cdef inline void correct_coupled(Network* net, double gain, double precision) noexcept nogil:
    """parameters += gain * P d and P -= precision * P d d'P, for what the covariance couples."""
    cdef const double* product = net.covariance.product
    cdef Py_ssize_t unit, line
    downdate(&net.covariance, precision)
    if net.stride == 1:
        for unit in range(net.state.n_units + 1):
            net.weights[unit] += gain * product[unit]
        return
    net.weights[0] += gain * product[0]
    for unit in range(net.state.n_units):
        net.weights[1 + unit] += gain * product[1 + unit * net.stride]
        for line in range(net.layout.height):
            net.tiles[index_of(net, unit, line)] += gain * product[2 + unit * net.stride + line]


cdef inline void correct(Network* net, Row row, double gain, double precision) noexcept nogil:
    """The filter's update after `output_variance`: gain is e / Ry, and precision 1 / Ry."""
    cdef const TileLayout* layout = net.layout
    cdef Py_ssize_t t, j, lane, start, n = layout.first_slot * TILE
    cdef float* tile
    cdef float* line
    cdef float* variances
    cdef const float* gradients
    cdef float zero = 0, lowest = 1e-3, highest = 1
    correct_coupled(net, gain, precision)
    for t in range(count_tiles(net)):
        start = t * layout.height * TILE
        tile, variances = net.tiles + start, net.variances + start
        gradients = net.gradients + t * (n + TILE)
        if net.stride == 1:
            _correct_each(tile, variances, gradients, n, gain, precision)
        for j in range(layout.n_categoricals):
            start = n + row.slots[j] * TILE
            if net.stride == 1:
                _correct_each(tile + start, variances + start, gradients + n, TILE, gain, precision)
        for j in range(layout.n_numbers if layout.shape == BICENTRAL else 0):
            line = tile + 3 * j * TILE + SKIRT
            for lane in range(TILE):
                line[lane] = least(most(line[lane], lowest), highest)
        for j in range(layout.n_categoricals):
            line = tile + n + row.slots[j] * TILE
            for lane in range(TILE):
                line[lane] = most(line[lane], zero)


cdef inline void _correct_each(
    float* parameters, float* variances, const float* gradients, Py_ssize_t n, float gain,
    float precision,
) noexcept nogil:
    cdef float product
    cdef Py_ssize_t i
    for i in range(n):
        product = variances[i] * gradients[i]
        parameters[i] += gain * product
        variances[i] -= precision * product * product
