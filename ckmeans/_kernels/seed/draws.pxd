from libc.stdint cimport int32_t


cdef struct Improvement:  # A candidate centre would lower this row's cost to `cost`.
    int32_t row
    int32_t candidate
    double cost


cdef inline Py_ssize_t best_gain(const double* gains, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t c, best = 0
    for c in range(count):
        if gains[c] > gains[best] * (1 + 1e-6):  # Rounding must not choose between equals.
            best = c
    return best
