"""Single passes over the stored entries of CSR rows, and over the columns of their centres."""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from ..runtime.buffers cimport allocate, checked, doubles, ints, sizes
from ..runtime.simd cimport prefetch
from ..runtime.thread_pool cimport Block, Job, ThreadPool
from .access cimport Entries, entries_of, weight_of
from .rows cimport Rows
from .source cimport Source

cnp.import_array()

cdef enum:
    STRIP = 4096  # Columns whose bits are gathered at once.

ctypedef fused word:
    uint32_t
    uint64_t


cdef class IndexCheck(Job):
    cdef Py_ssize_t n, d, size
    cdef const int32_t* starts
    cdef const int32_t* columns
    cdef bint faulty

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef int32_t* last = <int32_t*>scratch  # Where each column was last seen.
        cdef const int32_t* columns = self.columns
        cdef Py_ssize_t i
        cdef uint32_t column, d = <uint32_t>self.d
        cdef int32_t j, first, stop
        memset(last, -1, d * sizeof(int32_t))
        for i in range(block.start, block.stop):
            first, stop = self.starts[i], self.starts[i + 1]
            if not 0 <= first <= stop <= self.size:
                self.faulty = True
                return
            for j in range(first, stop):
                column = columns[j]
                if column >= d or last[column] >= first:
                    self.faulty = True
                    return
                last[column] = j


def are_distinct(ThreadPool pool not None, starts, columns, Py_ssize_t d):
    """Say whether 32-bit CSR indices are all in range, with no column twice in a row."""
    cdef IndexCheck job = IndexCheck()
    job.n, job.d, job.size = len(starts) - 1, d, len(columns)
    job.starts, job.columns = ints(starts, 1), ints(columns, 0)
    job.cut(job.n, 20 + 3.0 * job.size / job.n, 1 + min(job.size // d, 32), 1)
    job.scratch_size = d * sizeof(int32_t)
    pool.run(job)
    return not job.faulty


def columns(Source source not None, double weight):
    """Return rows of the columns' lows, highs and means. `weight` is the rows' total."""
    cdef Rows rows = source.rows
    cdef list memory = []
    cdef Py_ssize_t* counts = <Py_ssize_t*>allocate(memory, rows.d * sizeof(Py_ssize_t), True)
    result = np.array([[INFINITY], [-INFINITY], [0]]).repeat(rows.d, axis=1)
    cdef double* low = doubles(result, 0)
    cdef double* high = low + rows.d
    cdef double* mean = high + rows.d
    cdef Py_ssize_t i, j, at
    cdef Entries row
    cdef double value, share
    with nogil:
        for i in range(rows.n):
            row, share = entries_of(&rows, i), weight_of(&rows, i)
            for j in range(row.count):
                at, value = row.columns[j], row.values[j]
                low[at], high[at] = min(low[at], value), max(high[at], value)
                mean[at] += share * value
                counts[at] += 1
        for at in range(rows.d):
            mean[at] /= weight
            if counts[at] < rows.n:
                low[at], high[at] = min(low[at], 0.0), max(high[at], 0.0)
    return result


cdef class CenterColumns(Job):
    """A job on C-ordered centres of float32 or float64, whose values it takes as words."""

    cdef Py_ssize_t k, d, itemsize
    cdef const void* values

    def __init__(self, cnp.ndarray centers not None):
        self.k, self.d = (<object>centers).shape
        self.itemsize = cnp.PyArray_ITEMSIZE(centers)
        cdef int kind = cnp.NPY_FLOAT32 if self.itemsize == 4 else cnp.NPY_FLOAT64
        self.values = checked(centers, kind, 0)


cdef inline void mark_strip(
    const word* values, Py_ssize_t k, Py_ssize_t d, Py_ssize_t count, uint8_t* used
) noexcept nogil:
    cdef uint64_t[STRIP] bits
    cdef Py_ssize_t c, j
    memset(bits, 0, sizeof(bits))
    for c in range(k):
        for j in range(count):
            bits[j] |= values[c * d + j]
    for j in range(count):
        used[j] |= bits[j] != 0


cdef class MarkUsed(CenterColumns):
    cdef uint8_t* used

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t at = block.start, count
        while at < block.stop:
            count = min(block.stop - at, <Py_ssize_t>STRIP)
            if self.itemsize == 4:
                mark_strip(<const uint32_t*>self.values + at, self.k, self.d, count, self.used + at)
            else:
                mark_strip(<const uint64_t*>self.values + at, self.k, self.d, count, self.used + at)
            at += count


def mark_used(ThreadPool pool not None, centers, used):
    """Set the flag of each column in which some centre has any bit set."""
    cdef MarkUsed job = MarkUsed(centers)
    job.used = <uint8_t*>checked(used, cnp.NPY_BOOL, job.d)
    job.cut(job.d, 2 * job.k, 256, STRIP)
    pool.run(job)


cdef inline void gather(
    const word* row, const Py_ssize_t* columns, Py_ssize_t count, word* out
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(count):
        prefetch(row + columns[min(j + 32, count - 1)])
        out[j] = row[columns[j]]


cdef class TakeColumns(CenterColumns):
    cdef Py_ssize_t count
    cdef const Py_ssize_t* columns
    cdef void* out

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t c, d = self.d, n = self.count
        for c in range(block.start, block.stop):
            if self.itemsize == 4:
                gather(<uint32_t*>self.values + c * d, self.columns, n, <uint32_t*>self.out + c * n)
            else:
                gather(<uint64_t*>self.values + c * d, self.columns, n, <uint64_t*>self.out + c * n)


def take_columns(ThreadPool pool not None, centers, columns):
    """Return `centers[:, columns]`."""
    cdef TakeColumns job = TakeColumns(centers)
    if not 0 <= columns.min() <= columns.max() < job.d:
        raise ValueError("a column is out of range")
    job.count, job.columns = len(columns), sizes(columns, 1)
    cdef cnp.ndarray taken = np.empty((job.k, job.count), centers.dtype)
    job.out = cnp.PyArray_DATA(taken)
    job.cut(job.k, 20 * job.count, 256, 1)
    pool.run(job)
    return taken
