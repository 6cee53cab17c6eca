# A float32 or float64 matrix of any strides, read where it lies.

cdef struct Matrix:
    const char* data
    Py_ssize_t n_rows, n_columns
    Py_ssize_t row_stride, column_stride    # in bytes
    bint single


cdef inline Matrix as_matrix(values) except *:
    """The caller keeps `values` alive."""
    cdef const float[:, :] singles
    cdef const double[:, :] doubles
    cdef Matrix X
    X.n_rows, X.n_columns = values.shape
    X.row_stride, X.column_stride = values.strides
    X.single = values.itemsize == sizeof(float)
    if values.size == 0:
        X.data = NULL
    elif X.single:
        singles = values
        X.data = <const char*>&singles[0, 0]
    else:
        doubles = values
        X.data = <const char*>&doubles[0, 0]
    return X


cdef inline double cell(const Matrix* X, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    cdef const char* address = X.data + row * X.row_stride + column * X.column_stride
    return (<const float*>address)[0] if X.single else (<const double*>address)[0]
