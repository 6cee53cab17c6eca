# How a network changes its size: units are added, pruned and merged.

from libc.math cimport fabs

from fastmine._core.fuzzy.membership cimport BICENTRAL, Row, TileLayout
from fastmine._core.incnet.covariance cimport Covariance, apply_downdate, entry, project, set_entry
from fastmine._core.incnet.network cimport Network, Unit, correct_coupled, index_of, variance_of


cdef inline double prior(const Network* net, Py_ssize_t unit, Py_ssize_t line) noexcept nogil:
    """The variance that a new unit's parameter starts with."""
    cdef double square = net.units[unit].sharpness ** 2
    if line >= net.layout.first_slot:
        return net.settings.slot_prior
    if line % net.layout.per_number == 0:
        return net.settings.centre_prior / square
    return net.settings.sharpness_prior * (square if line % net.layout.per_number == 1 else 0.25)


cdef inline void set_variance(
    Network* net, Py_ssize_t unit, Py_ssize_t line, double value
) noexcept nogil:
    cdef Py_ssize_t i = 2 + unit * net.stride + line
    if net.stride == 1:
        net.variances[index_of(net, unit, line)] = value
    else:
        entry(&net.covariance, i, i)[0] = value


cdef inline void add_unit(Network* net, Row row) noexcept nogil:
    """Add a unit of weight 0 that is centred on the row. `output` must have been called.

    It is wide, unless another unit is already very active there: then it is narrower than that one.
    Its relative widths are the mean of the other units', which have learnt which columns matter.
    """
    cdef const TileLayout* layout = net.layout
    cdef Py_ssize_t j, line, k, unit = net.state.n_units, first = net.covariance.size
    cdef bint bicentral = layout.shape == BICENTRAL
    cdef double relative, learnt, share = net.settings.inheritance if unit else 0
    cdef double sharpness = net.settings.sharpness, top = net.settings.core
    for k in range(unit):
        if net.activations[k] > top:
            top, sharpness = net.activations[k], net.units[k].sharpness * net.settings.narrowing
    sharpness = min(sharpness, 1e4 * net.settings.sharpness)
    net.units[unit] = Unit(net.state.n_steps, sharpness)
    for j in range(layout.n_numbers):
        line = j * layout.per_number
        relative = (1 - share) * (1 + bicentral)
        for k in range(unit):
            learnt = fabs(net.tiles[index_of(net, k, line + 1)]) / net.units[k].sharpness
            relative += share * learnt / unit
        net.tiles[index_of(net, unit, line)] = row.numbers[j]
        net.tiles[index_of(net, unit, line + 1)] = sharpness * relative
        if bicentral:
            net.tiles[index_of(net, unit, line + 2)] = 0.5
    # Two levels start as far apart as two standardised numbers typically are.
    for line in range(layout.first_slot, layout.height):
        net.tiles[index_of(net, unit, line)] = 2 * sharpness * sharpness
    for j in range(layout.n_categoricals):
        net.tiles[index_of(net, unit, layout.first_slot + row.slots[j])] = 0
    net.covariance.size += net.stride
    entry(&net.covariance, first, first)[0] = net.settings.weight_prior
    for line in range(layout.height):
        set_variance(net, unit, line, prior(net, unit, line))
    net.state.n_units += 1
    net.state.n_added += 1
    net.state.last_birth = net.state.n_steps


cdef inline void merge_and_prune(Network* net) noexcept nogil:
    """Merge and prune what the tests allow, and add the process noise since the last review."""
    cdef double drift = min(net.settings.drift * (net.state.n_steps - net.state.last_review), 1)
    cdef double variance
    cdef Py_ssize_t unit, line, i
    apply_downdate(&net.covariance, net.jacobian)
    _merge_duplicates(net)
    while _prune_weakest(net):
        pass
    for unit in range(-1, net.state.n_units):
        i = max(1 + unit * net.stride, 0)
        variance = entry(&net.covariance, i, i)[0]
        entry(&net.covariance, i, i)[0] += drift * max(net.settings.weight_prior - variance, 0)
    for unit in range(net.state.n_units):
        for line in range(net.layout.height):
            variance = variance_of(net, unit, line)
            set_variance(net, unit, line, variance + drift * (prior(net, unit, line) - variance))
    net.state.last_review = net.state.n_steps


cdef inline bint _prune_weakest(Network* net) noexcept nogil:
    """Remove the unit of least significant weight, by Wald's test. The newest ones are spared."""
    cdef double statistic, variance, lowest = net.settings.pruning
    cdef Py_ssize_t unit, i, weakest = -1
    for unit in range(net.state.n_units):
        i = 1 + unit * net.stride
        statistic = net.weights[1 + unit] ** 2 / entry(&net.covariance, i, i)[0]
        if statistic < lowest and net.units[unit].birth < net.state.last_review:
            lowest, weakest = statistic, unit
    if weakest < 0:
        return False
    # The filter observes that the weight is zero, so the other units compensate for it, as in
    # Optimal Brain Surgeon (Hassibi and Stork, 1993).
    i = 1 + weakest * net.stride
    net.jacobian[i] = 1
    variance = project(&net.covariance, net.jacobian)
    correct_coupled(net, -net.weights[1 + weakest] / variance, 1 / variance)
    apply_downdate(&net.covariance, net.jacobian)
    _remove(net, weakest)
    net.state.n_pruned += 1
    return True


cdef inline void _merge_duplicates(Network* net) noexcept nogil:
    """Where two units' shapes differ insignificantly, the heavier takes both weights."""
    cdef Py_ssize_t a, b, kept, gone, i, j, k
    cdef Covariance* P = &net.covariance
    cdef double variance
    for b in range(net.state.n_units - 1, 0, -1):
        for a in range(b):
            if not _are_duplicates(net, a, b):
                continue
            kept, gone = (a, b) if fabs(net.weights[1 + a]) >= fabs(net.weights[1 + b]) else (b, a)
            i, j = 1 + kept * net.stride, 1 + gone * net.stride
            variance = entry(P, i, i)[0] + 2 * entry(P, i, j)[0] + entry(P, j, j)[0]
            for k in range(P.size):
                set_entry(P, i, k, entry(P, i, k)[0] + entry(P, j, k)[0])
            entry(P, i, i)[0] = variance
            net.weights[1 + kept] += net.weights[1 + gone]
            _remove(net, gone)
            net.state.n_merged += 1
            break


cdef inline bint _are_duplicates(const Network* net, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    cdef double difference, statistic = 0
    cdef Py_ssize_t line
    for line in range(net.layout.height):
        difference = net.tiles[index_of(net, a, line)] - net.tiles[index_of(net, b, line)]
        statistic += difference**2 / (variance_of(net, a, line) + variance_of(net, b, line))
        if not statistic < net.settings.merging:
            return False
    return True


cdef inline void _remove(Network* net, Py_ssize_t unit) noexcept nogil:
    """Remove a unit by moving the last one into its place."""
    cdef Covariance* P = &net.covariance
    cdef Py_ssize_t line, i, j, last = net.state.n_units - 1
    cdef Py_ssize_t vacated = 1 + unit * net.stride, end = P.size - net.stride
    for line in range(net.layout.height):
        i, j = index_of(net, unit, line), index_of(net, last, line)
        net.tiles[i], net.variances[i] = net.tiles[j], net.variances[j]
        net.tiles[j], net.variances[j] = 0, 0
    net.units[unit] = net.units[last]
    net.weights[1 + unit] = net.weights[1 + last]
    net.weights[1 + last] = 0
    for i in range(net.stride if unit < last else 0):
        for j in range(end):
            line = j - vacated + end if vacated <= j < vacated + net.stride else j
            set_entry(P, vacated + i, j, entry(P, end + i, line)[0])
    for i in range(end, P.size):
        P.product[i] = 0
        for j in range(i + 1):
            set_entry(P, i, j, 0)
    P.size = end
    net.state.n_units = last
