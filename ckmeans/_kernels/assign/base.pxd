from libc.stdint cimport int32_t

from ..rows.rows cimport Rows
from ..rows.source cimport Source
from ..runtime.thread_pool cimport Job, ThreadPool


cdef struct Move:
    Py_ssize_t row
    int32_t old
    int32_t new


cdef struct BlockLog:  # One block's moves, on a cache line of its own.
    Move* first
    Move* next  # NULL in a first pass, which records nothing.
    Py_ssize_t rechecks
    Py_ssize_t rescans
    Py_ssize_t compared
    bint failed
    char[20] padding


cdef class Pass(Job):
    cdef Source source
    cdef Rows rows
    cdef Py_ssize_t k
    cdef const double* centers
    cdef readonly object labels
    cdef int32_t* label
    cdef readonly bint fresh
    cdef BlockLog* logs
    cdef Move* moves
    cdef readonly Py_ssize_t moved
    cdef readonly Py_ssize_t passes
    cdef readonly Py_ssize_t rechecks
    cdef readonly Py_ssize_t rescans
    cdef readonly Py_ssize_t compared
    cdef readonly bint failed

    cdef int prepare(self, ThreadPool pool) except -1
    cdef Py_ssize_t first_row(self, Py_ssize_t block) noexcept


cdef inline void record(
    BlockLog* log, int32_t* labels, Py_ssize_t row, int32_t old, int32_t new
) noexcept nogil:
    log.next.row, log.next.old, log.next.new = row, old, new
    log.next += 1
    labels[row] = new


cdef inline void set_label(
    BlockLog* log, int32_t* labels, Py_ssize_t row, int32_t label
) noexcept nogil:
    """Give a row its label, which is negative if it has no finite distance."""
    if label < 0:
        log.failed, label = True, 0
    if not log.next:
        labels[row] = label
    elif labels[row] != label:
        record(log, labels, row, labels[row], label)
