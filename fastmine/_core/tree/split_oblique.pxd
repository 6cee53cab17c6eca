from libc.stdint cimport int32_t, uint8_t

from fastmine._core.common.matrix cimport Matrix
from fastmine._core.tree.nodes cimport Term
from fastmine._core.tree.criterion cimport Sample
from fastmine._core.table.presort cimport Word

cdef enum:
    MAX_CANDIDATES = 32     # columns that a hyperplane chooses from
    MAX_TERMS = 8           # columns that it uses


cdef Py_ssize_t fit_hyperplane(
    const Sample* sample, const Matrix* X, const Word* words, const uint8_t* class_goes_left,
    const int32_t* columns, Py_ssize_t n_columns, Term* terms,
) noexcept nogil
