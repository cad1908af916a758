"""Starts for 2-means: a row of each group, and its image through the group's centre."""

cimport numpy as cnp
from libc.string cimport memcpy

from ..rows.access cimport copy_row
from ..rows.rows cimport Rows
from ..rows.source cimport Source
from ..runtime.buffers cimport doubles, new_matrix, sizes
from ..runtime.thread_pool cimport Block, Job, ThreadPool

cnp.import_array()


cdef class Mirror(Job):
    cdef Rows rows
    cdef const double* centers
    cdef const Py_ssize_t* drawn
    cdef double* pairs

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t g, j, d = self.rows.d
        cdef const double* center
        cdef double* pair
        for g in range(block.start, block.stop):
            center, pair = self.centers + g * d, self.pairs + 2 * g * d
            if self.drawn[g] < 0:
                memcpy(pair + d, center, d * sizeof(double))
            else:
                copy_row(&self.rows, self.drawn[g], pair + d)
            for j in range(d):
                pair[j] = 2 * center[j] - pair[d + j]


def mirror(ThreadPool pool not None, Source source not None, centers, drawn):
    """Return for each centre the image of its drawn row, and then that row.

    A centre whose row is -1 is returned twice.
    """
    cdef Mirror job = Mirror()
    cdef Py_ssize_t count = len(drawn), d = source.rows.d
    pairs = new_matrix(2 * count, d)
    job.rows, job.pairs = source.rows, doubles(pairs, 0)
    job.centers, job.drawn = doubles(centers, count * d), sizes(drawn, count)
    job.cut(count, 100 + 4 * d, 256, 1)
    pool.run(job)
    return pairs
