# What a histogram sums in each bin, and how a cut is scored from those sums.
#
# This is the only file of the engine that tells the criteria apart. A new kind of sum is one more
# member of `Criterion`, with its branch in the functions below. The branches are resolved at
# compile time. Fields whose names begin with `left` are the running sums of a scan.

from libc.stdint cimport uint8_t

from fastmine._core.common.simd cimport logarithm
from fastmine._core.hist.rows cimport GainRow, Row, ValuedRow

cdef struct Gini:               # sums the weight of each class
    float* histogram
    const float* totals         # the node's weight in each class
    double weight, squares      # the sum of `totals`, and the sum of their squares
    Py_ssize_t sort_class       # levels are ordered by their share of this class
    Py_ssize_t n_classes
    float* left

cdef struct TwoClassGini:       # the same for two classes, whose running sums stay in registers
    float* histogram
    const float* totals
    double weight, squares
    Py_ssize_t sort_class
    double left_0, left_1

cdef struct SquaredError:       # sums the weights, and the weighted targets
    float* histogram
    float weight, mean          # of the node
    float left_weight, left_excess      # the excess is the sum of weight * (target - mean)

cdef struct FoilGain:           # sums the gains (good) and the losses (bad) separately
    float* histogram
    float good, bad             # the totals of the rows that have a value
    float missing_good, missing_bad     # are added to whichever side is kept
    float precision, log_precision      # of all rows, before the cut
    bint may_keep_right
    float left_good, left_bad

cdef struct NetGain:            # sums the gains less the losses
    float* histogram
    float missing               # is added to the left side, which is the one that is kept
    float alpha                 # the penalty for one premise
    float left

ctypedef fused Criterion:
    Gini
    TwoClassGini
    SquaredError
    FoilGain
    NetGain

cdef struct Cut:
    double score
    Py_ssize_t position         # the number of bins on the left
    double left_weight          # is set by the criteria of trees
    bint keeps_right            # is set by the criteria of rules, which keep only one side


cdef inline Py_ssize_t sums_per_bin(Criterion c) noexcept nogil:
    if Criterion is Gini:
        return c.n_classes
    elif Criterion is NetGain:
        return 1
    else:
        return 2


cdef inline void add_row(Criterion c, Py_ssize_t slot, Row row) noexcept nogil:
    cdef float* sums
    if Row is ValuedRow:
        sums = c.histogram + 2 * slot   # reading both before writing either makes one addition
        sums[0], sums[1] = sums[0] + row.weight, sums[1] + row.total
    elif Row is not GainRow:
        c.histogram[slot * sums_per_bin(c) + row.label] += row.weight
    elif Criterion is FoilGain:
        c.histogram[2 * slot + (row.gain < 0)] += abs(row.gain)
    else:
        c.histogram[slot] += row.gain


cdef inline float bin_weight(Criterion c, Py_ssize_t bin) noexcept nogil:
    cdef Py_ssize_t i, width = sums_per_bin(c)
    cdef float total = 0
    for i in range(1 if Criterion is SquaredError else width):
        total += c.histogram[bin * width + i]
    return total


cdef inline float level_key(Criterion c, Py_ssize_t bin) noexcept nogil:
    """The key by which the levels of a categorical column are put in ascending order."""
    if Criterion is NetGain:
        return -c.histogram[bin]
    elif Criterion is FoilGain:     # the level's precision, smoothed by one average row
        return -(c.histogram[2 * bin] + c.precision) / (bin_weight(c, bin) + 1)
    elif Criterion is SquaredError:
        return c.histogram[2 * bin + 1] / c.histogram[2 * bin]
    else:
        return c.histogram[bin * sums_per_bin(c) + c.sort_class] / bin_weight(c, bin)


cdef inline void clear_left(Criterion* c) noexcept nogil:
    cdef Py_ssize_t i
    if Criterion is Gini:
        for i in range(c.n_classes):
            c.left[i] = 0
    elif Criterion is TwoClassGini:
        c.left_0 = c.left_1 = 0
    elif Criterion is SquaredError:
        c.left_weight = c.left_excess = 0
    elif Criterion is FoilGain:
        c.left_good = c.left_bad = 0
    else:
        c.left = 0


cdef inline Cut advance(
    Criterion* c, const uint8_t* order, Py_ssize_t position, Py_ssize_t n
) noexcept nogil:
    """Add the bin just before `position` to the left side, and score the cut at that position.

    `order` lists the `n` bins that are scanned. At position 0 there is no bin to add.
    """
    cdef Py_ssize_t i, bin = order[position - 1] if position else 0
    cdef const float* sums = c.histogram + bin * sums_per_bin(c[0])
    cdef double weight = 0, squares = 0, cross = 0
    cdef float left, right
    if Criterion is NetGain:
        if position:
            c.left += sums[0]
        left = c.left + c.missing - c.alpha * subset_size(position, n)
        return Cut(left, position, 0, False)
    elif Criterion is FoilGain:
        if position:
            c.left_good, c.left_bad = c.left_good + sums[0], c.left_bad + sums[1]
        left = right = _foil_gain(c, c.left_good, c.left_bad)
        if c.may_keep_right and 0 < position < n:
            right = _foil_gain(c, c.good - c.left_good, c.bad - c.left_bad)
        return Cut(max(left, right), position, 0, right > left)
    elif Criterion is SquaredError:
        # The squared error falls by this score times the node's weight.
        c.left_weight += sums[0]
        c.left_excess += sums[1] - c.mean * sums[0]
        left, right = c.left_weight, c.weight - c.left_weight
        return Cut(c.left_excess * c.left_excess / (left * right), position, left, False)
    else:
        if Criterion is TwoClassGini:
            c.left_0, c.left_1 = c.left_0 + sums[0], c.left_1 + sums[1]
            weight, squares = c.left_0 + c.left_1, c.left_0 * c.left_0 + c.left_1 * c.left_1
            cross = c.left_0 * c.totals[0] + c.left_1 * c.totals[1]
        else:
            for i in range(c.n_classes):
                c.left[i] += sums[i]
                weight += c.left[i]
                squares += <double>c.left[i] * c.left[i]
                cross += <double>c.left[i] * c.totals[i]
        # The children's Gini impurity is least where |L|^2 / sum(L) + |R|^2 / sum(R) is greatest,
        # for their class weights L and R. Among equal cuts, the widest gap between bins wins.
        return Cut(
            (squares * (c.weight - weight) + (c.squares - 2 * cross + squares) * weight)
            / (weight * (c.weight - weight))
            + 1e-7 * <uint8_t>(order[position] - order[position - 1]),
            position, weight, False,
        )


cdef inline double subset_size(Py_ssize_t n_kept, Py_ssize_t n_levels) noexcept nogil:
    """A set of levels counts as one premise, and half a premise for each further level named."""
    return 0.5 + 0.5 * max(min(n_kept, n_levels - n_kept), 1)


cdef inline float log_precision(float good, float bad) noexcept nogil:
    return logarithm((good + <float>1e-6) / (good + bad + <float>1))


cdef inline float _foil_gain(const FoilGain* c, float good, float bad) noexcept nogil:
    """The information gain of Quinlan (1990), "Learning logical definitions from relations"."""
    good, bad = good + c.missing_good, bad + c.missing_bad
    return good * (log_precision(good, bad) - c.log_precision)
