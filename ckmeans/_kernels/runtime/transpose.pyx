"""Copy a column-major array to rows. NumPy does that on one thread, and not in cache blocks."""

import numpy as np

cimport numpy as cnp
from libc.string cimport memcpy

from .thread_pool cimport Block, Job, ThreadPool

cnp.import_array()

cdef enum:
    TILE_ROWS = 128
    TILE_COLUMNS = 8  # Their cache lines may all compete for one set.


cdef class Transpose(Job):
    cdef const char* values
    cdef char* out
    cdef Py_ssize_t d, row_step, column_step, item_size

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        if self.item_size == 4:
            self.copy(block, 4)
        elif self.item_size == 8:
            self.copy(block, 8)
        elif self.item_size == 1:
            self.copy(block, 1)
        elif self.item_size == 2:
            self.copy(block, 2)
        else:
            self.copy(block, self.item_size)

    cdef inline void copy(self, Block block, Py_ssize_t size) noexcept nogil:
        cdef Py_ssize_t i, j, first, start = block.start, d = self.d
        cdef Py_ssize_t row_step = self.row_step, column_step = self.column_step
        cdef const char* values = self.values
        cdef const char* value
        cdef char* out = self.out
        while start < block.stop:
            first = 0
            while first < d:
                for i in range(start, min(start + TILE_ROWS, block.stop)):
                    for j in range(first, min(first + TILE_COLUMNS, d)):
                        value = values + i * row_step + j * column_step
                        memcpy(out + (i * d + j) * size, value, size)
                first += TILE_COLUMNS
            start += TILE_ROWS


def row_major(ThreadPool pool not None, cnp.ndarray values not None):
    """Return a C-ordered copy of a 2-D array of numbers."""
    cdef Transpose job = Transpose()
    n, job.d = (<object>values).shape
    cdef cnp.ndarray rows = np.empty((n, job.d), values.dtype)
    job.values, job.out = <char*>cnp.PyArray_DATA(values), <char*>cnp.PyArray_DATA(rows)
    job.row_step, job.column_step = values.strides[0], values.strides[1]
    job.item_size = cnp.PyArray_ITEMSIZE(values)
    job.cut(n, 3 * job.d, 256, TILE_ROWS)
    pool.run(job)
    return rows
