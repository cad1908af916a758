"""Copy rows and their gaps between scattered runs of two long arrays and two joined ones.

Run g starts at starts[g] in the long arrays, and is edges[g] to edges[g + 1] in the joined ones.
"""

import numpy as np

cimport numpy as cnp

from .buffers cimport doubles, sizes
from .thread_pool cimport Block, Job, ThreadPool

cnp.import_array()


cdef class Runs(Job):
    cdef const Py_ssize_t* starts
    cdef const Py_ssize_t* edges
    cdef Py_ssize_t count
    cdef Py_ssize_t* rows
    cdef double* gaps
    cdef Py_ssize_t* joined_rows
    cdef double* joined_gaps
    cdef const Py_ssize_t* order  # NULL while joining.

    def __init__(self, rows, gaps, starts, edges):
        self.memory += [rows, gaps, starts, edges]
        self.count = len(starts)
        self.starts, self.edges = sizes(starts, 0), sizes(edges, self.count + 1)
        self.rows, self.gaps = sizes(rows, 0), doubles(gaps, len(rows))
        self.cut(self.edges[self.count], 3, 64, 8)

    def join(self, ThreadPool pool not None):
        """Return the runs' rows and gaps, one run after another."""
        rows, gaps = np.empty(self.all_rows, np.intp), np.empty(self.all_rows)
        self.joined_rows, self.joined_gaps, self.order = sizes(rows, 0), doubles(gaps, 0), NULL
        pool.run(self)
        return rows, gaps

    def store(self, ThreadPool pool not None, rows, gaps, order):
        """Overwrite the runs with `rows[order]` and `gaps[order]`."""
        self.joined_rows, self.order = sizes(rows, self.all_rows), sizes(order, self.all_rows)
        self.joined_gaps = doubles(gaps, self.all_rows)
        pool.run(self)

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t g, i, start, stop
        cdef Py_ssize_t* rows
        cdef double* gaps
        cdef Py_ssize_t* joined_rows = self.joined_rows
        cdef double* joined_gaps = self.joined_gaps
        cdef const Py_ssize_t* order = self.order
        for g in range(self.count):
            start, stop = max(self.edges[g], block.start), min(self.edges[g + 1], block.stop)
            rows = self.rows + (self.starts[g] - self.edges[g])
            gaps = self.gaps + (self.starts[g] - self.edges[g])
            for i in range(start, stop if order else start):
                rows[i], gaps[i] = joined_rows[order[i]], joined_gaps[order[i]]
            for i in range(start, start if order else stop):
                joined_rows[i], joined_gaps[i] = rows[i], gaps[i]
