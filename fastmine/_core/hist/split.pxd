# The search for the best cut in one column's histogram.

from libc.stdint cimport uint8_t

from fastmine._core.hist.bins cimport MISSING_BIN, N_BINS, BinSet, bin_set, complement
from fastmine._core.hist.criteria cimport Criterion, Cut, advance, clear_left, level_key

cdef struct Split:
    double score
    Py_ssize_t column
    bint is_categorical
    BinSet right            # in a categorical column, the bins that go right
    int threshold           # in a numeric column, the last bin that goes left, or -1
    bint missing_left


cdef inline void order_levels(Criterion c, uint8_t* order, Py_ssize_t n) noexcept nogil:
    """Sort the listed levels by the criterion's key, with a stable insertion sort.

    For two classes, a best subset of levels is then a prefix: see Breiman, Friedman, Olshen and
    Stone (1984), "Classification and Regression Trees".
    """
    cdef float keys[N_BINS]
    cdef Py_ssize_t i, place
    cdef uint8_t bin
    for i in range(n):
        bin, place = order[i], i
        keys[bin] = level_key(c, bin)
        while place and keys[order[place - 1]] > keys[bin]:
            order[place] = order[place - 1]
            place -= 1
        order[place] = bin


cdef inline Cut best_cut(
    Criterion c, const uint8_t* order, Py_ssize_t n, Py_ssize_t first, Py_ssize_t last,
    double to_beat,
) noexcept nogil:
    """Scan the `n` bins in `order`, and return the first cut with the highest score.

    A cut leaves from `first`, which is 0 or 1, to `last` bins on the left. If none scores above
    `to_beat`, the result has that score and the position -1.
    """
    cdef Cut cut, best = Cut(to_beat, -1, 0, False)
    cdef Py_ssize_t position
    clear_left(&c)
    for position in range(first, last + 1):
        cut = advance(&c, order, position, n)
        if cut.score > best.score:
            best = cut
    return best


cdef inline void improve_split(
    Criterion c, double weight, Py_ssize_t column, bint is_categorical, uint8_t* order,
    Py_ssize_t n, Split* best,
) noexcept nogil:
    """Replace `best` if this column has a better split of a tree's node, of the given `weight`.

    `order` lists the node's `n` filled bins, and must have room for one more in front. Missing
    numbers are tried on the right, and then on the left.
    """
    cdef Cut cut = best_cut(c, order, n, 1, n - 1, best.score)
    if cut.position > 0:
        _set_split(best, cut, weight, column, is_categorical, order, n)
    if n > 2 and order[n - 1] == MISSING_BIN and not is_categorical:
        order -= 1
        order[0] = MISSING_BIN
        cut = best_cut(c, order, n, 1, n - 1, best.score)
        if cut.position > 0:
            _set_split(best, cut, weight, column, False, order, n)


cdef inline void _set_split(
    Split* split, Cut cut, double weight, Py_ssize_t column, bint is_categorical,
    const uint8_t* order, Py_ssize_t n,
) noexcept nogil:
    """Turn a cut into a test that also places the bins which the node lacks.

    Absent levels and missing values go to the heavier side, and absent numbers to the nearer one.
    """
    cdef bint heavy_left = 2 * cut.left_weight > weight
    cdef uint8_t below = order[cut.position - 1], above = order[cut.position]
    split.score, split.column, split.is_categorical = cut.score, column, is_categorical
    if is_categorical and heavy_left:
        split.right = bin_set(order + cut.position, n - cut.position)
    elif is_categorical:
        split.right = complement(bin_set(order, cut.position))
    else:
        split.missing_left = order[0] == MISSING_BIN or heavy_left and order[n - 1] != MISSING_BIN
        split.threshold = (below + above - 1) // 2
        if below == MISSING_BIN or above == MISSING_BIN:
            split.threshold = -1 if below == MISSING_BIN else MISSING_BIN - 1
