from cpython.pythread cimport PyThread_type_lock
from libc.stdint cimport int64_t


cdef struct Block:
    Py_ssize_t index
    Py_ssize_t start  # With `stop`, its rows, if the job was cut.
    Py_ssize_t stop


cdef class Job:
    cdef list memory  # Owns whatever the job's pointers point into.
    cdef Py_ssize_t blocks
    cdef Py_ssize_t block_rows
    cdef Py_ssize_t all_rows
    cdef Py_ssize_t scratch_size
    cdef double cycles  # A rough total. It decides who does the work, never the result.

    cdef void cut(self, Py_ssize_t n, double row_cycles, Py_ssize_t most, Py_ssize_t unit) noexcept
    cdef Block block_at(self, Py_ssize_t index) noexcept nogil
    cdef void work(self, Block block, char* scratch) noexcept nogil


cdef struct Worker:
    int64_t asleep
    PyThread_type_lock wakeup
    char* scratch


cdef class ThreadPool:
    cdef readonly int size
    cdef int started
    cdef double cycles_alone
    cdef Worker* workers
    cdef list memory
    cdef Py_ssize_t scratch_size
    cdef void* job
    cdef int64_t waiting  # Blocks that no thread has taken.
    cdef int64_t unfinished
    cdef int64_t closed

    cdef int run(self, Job job) except -1
    cdef int share(self, Job job) except -1
    cdef bint take_block(self, int worker) noexcept nogil
    cdef void wake(self) noexcept nogil
