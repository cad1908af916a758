from cpython.pythread cimport PyThread_type_lock
from libc.stdint cimport int64_t


cdef class Job:
    cdef list memory  # Owns whatever the job's pointers point into.
    cdef Py_ssize_t blocks
    cdef Py_ssize_t block_rows
    cdef Py_ssize_t scratch_size
    cdef double cycles  # A rough total. It decides who does the work, never the result.

    cdef void cut(self, Py_ssize_t n, double row_cycles, Py_ssize_t most, Py_ssize_t unit) noexcept
    cdef void work(self, Py_ssize_t block, char* scratch) noexcept nogil


cdef struct Seat:
    int64_t asleep
    PyThread_type_lock bell
    char* scratch


cdef class Crew:
    cdef readonly int size
    cdef int hired
    cdef double cycles_alone
    cdef Seat* seats
    cdef list memory
    cdef Py_ssize_t scratch_size
    cdef void* job
    cdef int64_t waiting  # Blocks that no thread has taken.
    cdef int64_t unfinished
    cdef int64_t closed

    cdef int run(self, Job job) except -1
    cdef int share(self, Job job) except -1
    cdef bint take_block(self, int seat) noexcept nogil
    cdef void wake(self) noexcept nogil
