"""Each row's Manhattan distance to its centre."""

import numpy as np

cimport numpy as cnp
from libc.math cimport fabs
from libc.stdint cimport int32_t

from ..rows.access cimport read_row
from ..rows.rows cimport Rows
from ..rows.source cimport Source
from ..runtime.buffers cimport doubles, ints
from ..runtime.thread_pool cimport Block, Job, ThreadPool

cnp.import_array()


cdef class Errors(Job):
    cdef Rows rows
    cdef const double* centers
    cdef const int32_t* labels
    cdef double* out

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t i, j, d = self.rows.d
        cdef const double* x
        cdef const double* center
        cdef double total
        for i in range(block.start, block.stop):
            x = read_row(&self.rows, i, <double*>scratch)
            center = self.centers + (self.labels[i] if self.labels else 0) * d
            total = 0
            for j in range(d):
                total += fabs(x[j] - center[j])
            self.out[i] = total


def row_errors(ThreadPool pool not None, Source source not None, centers, labels):
    """Return each row's Manhattan distance to its centre, or to the first if `labels` is None."""
    cdef Errors job = Errors()
    job.rows = source.rows
    errors = np.empty(job.rows.n)
    job.centers, job.labels = doubles(centers, len(centers) * job.rows.d), ints(labels, job.rows.n)
    job.out = doubles(errors, 0)
    job.cut(job.rows.n, 4 + 2 * job.rows.d, 64, 8)
    job.scratch_size = job.rows.d * sizeof(double)
    pool.run(job)
    return errors
