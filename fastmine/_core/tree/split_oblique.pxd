from libc.stdint cimport int32_t, uint8_t

from fastmine._core.common.matrix cimport Matrix
from fastmine._core.table.presort cimport SortKey
from fastmine._core.tree.criterion cimport NodeSample
from fastmine._core.tree.nodes cimport Term

cdef enum:
    MAX_CANDIDATES = 32     # columns that a hyperplane chooses from
    MAX_TERMS = 8           # columns that it uses


cdef Py_ssize_t fit_hyperplane(
    const NodeSample* sample, const Matrix* X, const SortKey* keys, const uint8_t* class_goes_left,
    const int32_t* columns, Py_ssize_t n_columns, Term* terms,
) noexcept nogil
