from libc.stdint cimport int32_t, uint8_t

from fastmine._core.fsm.box_bounds cimport Bound
from fastmine._core.fsm.box_rows cimport Box, RowBlock, Step, StepArgs
from fastmine._core.hist.bins cimport BinnedColumn


cdef class BoxList:
    cdef Py_ssize_t n, n_columns, n_bins, n_classes, max_boxes, n_blocks
    cdef float[:, ::1] costs            # by decision and true class
    cdef BinnedColumn* columns
    cdef const float[::1] premiums
    cdef RowBlock* blocks               # those of the training rows, then one of all other rows
    cdef Box* boxes
    cdef readonly Py_ssize_t n_boxes
    cdef readonly int32_t default
    cdef float box_alpha, premise_alpha
    cdef Py_ssize_t min_rows
    cdef uint8_t* exhausted             # by class and end of the list: no box was found to add
    cdef int n_threads
    cdef list keep

    # What a list of risks does in its own way.
    cdef Py_ssize_t grow(self, Py_ssize_t room) except -1 nogil
    cdef void refit(self) noexcept nogil
    cdef float adapt(self, Box* box, int32_t position) noexcept nogil
    cdef float best_position(self, const Box* box, int32_t* position) noexcept nogil

    cdef allocate_block(self, RowBlock* b, Py_ssize_t start, Py_ssize_t stop, list tables)
    cdef int check_interrupt(self) except -1 nogil
    cdef void run(self, Step step, StepArgs args, Py_ssize_t n_rows) noexcept nogil
    cdef float* add_sums(self, Py_ssize_t n) noexcept nogil
    cdef Py_ssize_t count_listed(self, double* good, double* bad) noexcept nogil
    cdef void assign(self, RowBlock* b) noexcept nogil
    cdef void assign_all(self) noexcept nogil
    cdef float penalty(self, const Box* box) noexcept nogil
    cdef bint is_thin(self, const Box* box, int32_t position) noexcept nogil
    cdef bint gather(self, const Box* box, int32_t position, float* inside) noexcept nogil
    cdef int sweep(self) except -1 nogil
    cdef Box draft(self, int32_t label, int32_t position) noexcept nogil
    cdef void place(self, Box* box, int32_t* position) noexcept nogil
    cdef void insert(self, const Box* box, int32_t position) noexcept nogil
    cdef void narrow(self, Box* box, Bound* bound) noexcept nogil
