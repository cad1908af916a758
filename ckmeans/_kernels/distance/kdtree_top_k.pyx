"""Each row's few nearest centres, by searching a kd-tree of the centres. For narrow rows.

A node's box holds its centres, so it is skipped when the box itself is out of reach.
"""

import numpy as np

from ckmeans._kernels.assign import kdtree_build

cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t

from ..assign.kdtree_nodes cimport Nodes
from ..rows.access cimport read_row
from ..rows.rows cimport Rows
from ..rows.source cimport Source
from ..runtime.buffers cimport doubles, ints, take_scratch
from ..runtime.thread_pool cimport Block, Job, ThreadPool
from ..screen.rounding cimport MIN_LENGTH
from .exact cimport distance
from .ranking cimport insert, start_ranking

cnp.import_array()


cdef extern from *:
    const double SEARCH_ROUNDING "1e-12"  # For float64 rounding, relative to what is rounded.


cdef struct Query:
    const double* row
    double* shifted  # In the tree's frame.
    double* errors
    int32_t* labels


cdef class Search(Job):
    cdef Rows rows
    cdef Rows frame  # The centres' own.
    cdef const Nodes* tree
    cdef const double* centers
    cdef Py_ssize_t count
    cdef int32_t* labels
    cdef double* errors

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t i, j, d = self.rows.d
        cdef Query query
        query.shifted = <double*>take_scratch(&scratch, 8 * d)
        for i in range(block.start, block.stop):
            query.row = read_row(&self.rows, i, <double*>scratch)
            query.errors, query.labels = self.errors + i * self.count, self.labels + i * self.count
            for j in range(d):
                query.shifted[j] = (query.row[j] - self.frame.origin[j]) * self.frame.scale
            start_ranking(query.errors, query.labels, self.count)
            self.visit(&query, 1)

    cdef inline double gap_to(self, const Query* query, Py_ssize_t node) noexcept nogil:
        """Return at most the squared distance to a node's centres. Overflow gives zero."""
        cdef Py_ssize_t j, d = self.rows.d
        cdef const float* box = self.tree.boxes + node * (2 * d + 1)
        cdef double gap, total = 0
        for j in range(d):
            gap = fabs(query.shifted[j] - box[j]) * (1 - SEARCH_ROUNDING) - box[d + j] - MIN_LENGTH
            total += gap * gap if gap > 0 else 0
        total = total * (1 - SEARCH_ROUNDING) / self.frame.scale / self.frame.scale
        return total if total < INFINITY else 0

    cdef void visit(self, Query* query, Py_ssize_t node) noexcept nogil:
        cdef const Nodes* tree = self.tree
        cdef Py_ssize_t i, leaf = node - tree.leaves, d = self.rows.d
        cdef const int32_t* members
        cdef double[2] gaps
        cdef int side
        if leaf >= 0:
            members = tree.order + tree.slots_before[leaf]
            for i in range(tree.rows_before[leaf + 1] - tree.rows_before[leaf]):
                insert(
                    query.errors, query.labels, self.count,
                    distance(query.row, self.centers + members[i] * d, d), members[i],
                )
            return
        gaps[0], gaps[1] = self.gap_to(query, 2 * node), self.gap_to(query, 2 * node + 1)
        side = gaps[1] < gaps[0]
        for i in range(2):
            if not gaps[side ^ i] > query.errors[self.count - 1]:
                self.visit(query, 2 * node + (side ^ i))


def nearest(ThreadPool pool not None, Source source not None, centers, Py_ssize_t count):
    """Return each row's `count` nearest centres in order, and their squared distances.

    A row that is not finite gets the label -1.
    """
    cdef Search job = Search()
    cdef Py_ssize_t n = source.rows.n, d = source.rows.d
    cdef Source points = Source(centers)
    if not 0 < count <= len(centers):
        raise ValueError("count must be from 1 to the number of centres")
    job.rows, job.centers, job.count = source.rows, doubles(centers, len(centers) * d), count
    tree = kdtree_build.KdTree(pool, points, (len(centers) // 16).bit_length())
    job.frame, job.tree = points.rows, <Nodes*>PyCapsule_GetPointer(tree.address, b"Nodes")
    labels, errors = np.empty((n, count), np.int32), np.empty((n, count))
    job.labels, job.errors = ints(labels, 0), doubles(errors, 0)
    job.cut(n, 200 * d * (2 + count / 4.0), 1024, 8)
    job.scratch_size = 16 * d
    pool.run(job)
    return labels, errors
