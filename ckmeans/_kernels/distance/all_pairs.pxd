from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from ..rows.rows cimport Rows
from ..rows.source cimport Source
from ..runtime.simd cimport HALF, d_above, d_least, d_load, d_min, d_splat, lowest_bit, vd
from ..runtime.thread_pool cimport Job, ThreadPool

cdef enum:
    BATCH = 24  # The most rows in one call of `fill`.


cdef class AllPairs(Job):
    cdef Source source
    cdef Rows rows
    cdef Py_ssize_t k
    cdef Py_ssize_t padded_k  # Whole vectors.
    cdef const double* centers
    cdef double* columns  # The centres, one a lane.
    cdef Py_ssize_t fill_scratch
    cdef double row_cycles

    cdef int load(self, ThreadPool pool, const double* centers) except -1
    cdef double* fill(self, Py_ssize_t start, Py_ssize_t count, char* scratch) noexcept nogil


cdef inline double lowest(const double* distances, Py_ssize_t padded_k) noexcept nogil:
    cdef vd low = d_splat(INFINITY)
    cdef Py_ssize_t v
    for v in range(padded_k // HALF):
        low = d_min(d_load(distances + v * HALF), low)
    return d_least(low)


cdef inline int32_t least(const double* distances, Py_ssize_t padded_k) noexcept nogil:
    return position_of(lowest(distances, padded_k), distances, padded_k)


cdef inline int32_t position_of(
    double value, const double* distances, Py_ssize_t padded_k
) noexcept nogil:
    """Return where the least distance, `value`, first stands, or -1 if it is not finite."""
    cdef Py_ssize_t v, first = 0
    cdef unsigned above = 0
    if not value < INFINITY:
        return -1
    while True:  # A word of bits at a time: a branch for each vector would be mispredicted.
        for v in range(min(padded_k - first, 32) // HALF):
            above |= d_above(d_load(distances + first + v * HALF), d_splat(value)) << (v * HALF)
        if ~above:
            return <int32_t>(first + lowest_bit(~above))
        first, above = first + 32, 0
