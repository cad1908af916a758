"""Where rows lie in memory."""

from libc.stdint cimport int32_t

ctypedef void (*Widen)(const void* rows, const char*, Py_ssize_t, double, double*) noexcept nogil


cdef struct Rows:
    Py_ssize_t n
    Py_ssize_t d
    double width  # Values in a typical row, for estimates of work.
    const char* data
    Py_ssize_t row_step  # In bytes.
    Py_ssize_t column_step
    int kind  # NumPy's type number.
    int itemsize
    Widen widen  # Converts a run of values, column_step apart, and multiplies them.
    const double* table  # The value of each bit pattern, for a small type that C lacks.
    bint swapped
    bint adjacent  # A row's values are native, aligned and next to each other.
    bint columnar  # Instead, that holds for each column's values.
    const Py_ssize_t* starts  # With `columns`, the CSR structure. NULL for dense rows.
    const int32_t* columns
    const Py_ssize_t* index  # Row i is stored row index[i]. NULL for all rows in order.
    const double* factors  # Multiplies each stored dense row. NULL for none.
    const double* weights  # NULL for all ones.
    # Screens see (x - origin) * scale, where a typical row has a length near 1.
    const double* origin
    const float* origin32
    double scale
