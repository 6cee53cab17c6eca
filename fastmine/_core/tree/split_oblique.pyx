"""The direction of an oblique test: a sparse regression of amounts, or of a group of classes."""

from libc.math cimport isfinite, log
from libc.string cimport memset

from fastmine._core.common.matrix cimport cell
from fastmine._core.common.rounding cimport round_to_digits
from fastmine._core.table.presort cimport class_of, row_of

cdef enum:
    WIDTH = MAX_CANDIDATES + 1      # the candidates, then the target
    MAX_ROWS = 16384                # enough for the three digits that a weight keeps

ctypedef double[WIDTH] ScatterRow


cdef Py_ssize_t fit_hyperplane(
    const NodeSample* sample, const Matrix* X, const SortKey* keys, const uint8_t* class_goes_left,
    const int32_t* columns, Py_ssize_t n_columns, Term* terms,
) noexcept nogil:
    """Write the terms, the first with weight 1, and return their number.

    Regressing a group on the columns gives Fisher's direction. Columns enter by forward
    selection, and the extended BIC (Chen and Chen, 2008) decides how many stay.
    """
    cdef ScatterRow scatter[WIDTH]
    cdef Py_ssize_t entered[MAX_TERMS]
    cdef double weights[MAX_TERMS]
    cdef double weight = _scatter(sample, X, keys, class_goes_left, columns, n_columns, scatter)
    cdef Py_ssize_t n_terms = _select(scatter, n_columns, weight, entered), i, j
    for i in range(n_terms - 1, -1, -1):
        weights[i] = scatter[entered[i]][n_columns]
        for j in range(i + 1, n_terms):
            weights[i] -= scatter[entered[i]][entered[j]] * weights[j]
        weights[i] /= scatter[entered[i]][entered[i]]
    for i in range(n_terms):
        terms[i] = Term(columns[entered[i]], round_to_digits(weights[i] / weights[0], 3))
        if not isfinite(terms[i].weight):
            return 0
    return n_terms


cdef double _scatter(
    const NodeSample* sample, const Matrix* X, const SortKey* keys, const uint8_t* class_goes_left,
    const int32_t* columns, Py_ssize_t n, ScatterRow* scatter,
) noexcept nogil:
    """Sums of centred products of the columns and the target. Returns the rows' weight."""
    cdef ScatterRow origin, offsets, sums
    cdef Py_ssize_t position = 0, row, i, j
    cdef double total = 0, weight, factor
    memset(scatter, 0, (n + 1) * sizeof(ScatterRow))
    memset(sums, 0, sizeof(ScatterRow))
    for i in range(n):
        origin[i] = cell(X, row_of(sample.layout, keys[sample.n_rows // 2]), columns[i])
    while position < sample.n_rows:
        row = row_of(sample.layout, keys[position])
        weight = sample.weights[row] if sample.weights else 1
        for i in range(n):
            offsets[i] = cell(X, row, columns[i]) - origin[i]
        if sample.amounts:
            offsets[n] = sample.residuals[row] / weight
        else:
            offsets[n] = class_goes_left[class_of(sample.layout, keys[position])]
        for i in range(n + 1):
            factor = weight * offsets[i]
            sums[i] += factor
            for j in range(i + 1):
                scatter[i][j] += factor * offsets[j]
        total += weight
        position += 1 + sample.n_rows // MAX_ROWS
    for i in range(n + 1):
        for j in range(i + 1):
            scatter[i][j] -= sums[i] * sums[j] / total
            scatter[j][i] = scatter[i][j]
    return total


cdef Py_ssize_t _select(
    ScatterRow* scatter, Py_ssize_t n, double weight, Py_ssize_t* entered
) noexcept nogil:
    """Forward selection by Gaussian elimination, which leaves the entered rows triangular."""
    # A small gain does not end it: for a thin diagonal band, only the second column helps.
    cdef ScatterRow floor
    cdef bint[WIDTH] waiting
    cdef double start = scatter[n][n], penalty = log(weight) + 2 * log(n), best_merit = 0
    cdef double gain, best_gain, merit, factor
    cdef Py_ssize_t n_kept = 0, step, best, i, j
    for i in range(n + 1):
        floor[i] = 1e-10 * scatter[i][i]      # what is left below this is rounding
        waiting[i] = True
    for step in range(min(MAX_TERMS, <Py_ssize_t>(weight / 5))):
        best, best_gain = -1, 0
        for i in range(n):
            if waiting[i] and scatter[i][i] > floor[i]:
                gain = scatter[i][n] / scatter[i][i] * scatter[i][n]
                if gain > best_gain:
                    best, best_gain = i, gain
        if best < 0:
            break
        entered[step], waiting[best] = best, False
        for i in range(n + 1):
            if waiting[i]:
                factor = scatter[i][best] / scatter[best][best]
                for j in range(n + 1):
                    scatter[i][j] -= factor * scatter[best][j]
        merit = weight * log(start / max(scatter[n][n], floor[n])) - penalty * (step + 1)
        if merit > best_merit:
            n_kept, best_merit = step + 1, merit
    return n_kept
