"""A stable counting sort: each block counts its keys, then places its rows."""

import numpy as np

cimport numpy as cnp
from libc.stdint cimport int32_t

from .buffers cimport allocate, ints, sizes
from .simd cimport round_up
from .thread_pool cimport Block, Job, ThreadPool

cnp.import_array()


cdef class Sort(Job):
    cdef const int32_t* keys
    cdef Py_ssize_t stride
    cdef Py_ssize_t* cursors  # For each block and key: a count, then the next free slot.
    cdef Py_ssize_t* order  # Both are NULL while counting.
    cdef int32_t* order32

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t* cursors = self.cursors + block.index * self.stride
        cdef const int32_t* keys = self.keys
        cdef Py_ssize_t* order = self.order
        cdef int32_t* order32 = self.order32
        cdef Py_ssize_t i, slot
        for i in range(block.start, block.stop):
            slot = cursors[keys[i]]
            cursors[keys[i]] = slot + 1
            if order:
                order[slot] = i
            elif order32:
                order32[slot] = <int32_t>i


def group_padded(ThreadPool pool not None, keys, Py_ssize_t k, Py_ssize_t unit, dtype):
    """As `group`, with each run starting at a multiple of `unit`; also return the runs' lengths.

    `dtype` is intp or int32. The slots between runs are left unset.
    """
    cdef Sort job = Sort()
    cdef Py_ssize_t key, block, count, slot = 0, n = len(keys)
    job.keys, job.stride = ints(keys, n), round_up(k, 8)
    job.cut(n, 3, min(4 * pool.size, 1 + n // (16 * k)), 16)
    job.cursors = <Py_ssize_t*>allocate(job.memory, job.blocks * job.stride * sizeof(size_t), True)
    pool.run(job)
    starts, counts = np.zeros(k + 1, np.intp), np.empty(k, np.intp)
    cdef Py_ssize_t* start = sizes(starts, k + 1)
    cdef Py_ssize_t* length = sizes(counts, k)
    for key in range(k):
        for block in range(job.blocks):
            count = job.cursors[block * job.stride + key]
            job.cursors[block * job.stride + key] = slot
            slot += count
        length[key] = slot - start[key]
        start[key + 1] = slot = round_up(slot, unit)
    order = np.empty(slot, dtype)
    if order.itemsize == 4:
        job.order32 = ints(order, slot)
    else:
        job.order = sizes(order, slot)
    pool.run(job)
    return order, starts, counts


def group(ThreadPool pool not None, keys, Py_ssize_t k):
    """Return the rows in order of their keys, 0 to k - 1, and the k + 1 edges of the keys' runs."""
    return group_padded(pool, keys, k, 1, np.intp)[:2]
