from libc.stdint cimport int32_t


cdef struct Improvement:  # A candidate centre would lower this row's cost to `cost`.
    int32_t row
    int32_t candidate
    double cost
