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
    cdef const char* common  # Newly written bytes that all blocks read in no order, or NULL.
    cdef Py_ssize_t common_size

    cdef void cut(self, Py_ssize_t n, double row_cycles, Py_ssize_t most, Py_ssize_t unit) noexcept
    cdef Block block_at(self, Py_ssize_t index) noexcept nogil
    cdef void work(self, Block block, char* scratch) noexcept nogil


cdef struct Shared:  # What a pool shares with its threads. The last of them to leave frees it.
    void* job
    int64_t unfinished  # Blocks.
    char[128] padding  # Idle threads keep reading what follows.
    int64_t closed
    int64_t caller_cpu
    int64_t references
    int size
    Worker* workers
    char[128] end_padding


cdef struct Worker:
    # Its share of a job's blocks. It takes them from `first` up, and others from `stop` down.
    int64_t waiting  # Those that no thread has taken.
    int64_t first
    int64_t stop
    int sharers  # Workers that have a share.
    Shared* shared
    int64_t asleep
    PyThread_type_lock wakeup
    char* scratch
    Py_ssize_t scratch_size
    char[128] padding


cdef class ThreadPool:
    cdef readonly int size
    cdef readonly int started
    cdef int limit  # `size`, until the pool is closed or a thread fails to start.
    cdef double cycles  # Of the jobs so far that could be shared.
    cdef Shared* shared
    cdef list memory  # Each worker's scratch space.

    cdef int run(self, Job job) except -1
    cdef void start_thread(self) noexcept
    cdef int provide_scratch(self, int index, Py_ssize_t size) except -1
    cdef int run_observed(self, Job job) except -1
    cdef int share(self, Job job) except -1
