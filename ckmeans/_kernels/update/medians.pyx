"""The Manhattan distance's centres: weighted medians, by selection."""

import numpy as np

from ckmeans._kernels.runtime.counting_sort import group

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport uint64_t

from ..rows.access cimport prefetch_row, read_row, weight_of
from ..rows.rows cimport Rows
from ..rows.source cimport Source
from ..runtime.buffers cimport doubles, sizes, take_scratch
from ..runtime.thread_pool cimport Block, Job, ThreadPool

cnp.import_array()

cdef enum:
    STRIP = 8  # Columns gathered at once.


cdef double median(
    double* x, double* w, Py_ssize_t n, double half, double pivot, bint weighted
) noexcept nogil:
    """Return the value with `half` the weight on each side, midway in a gap. Reorders x and w.

    The first pivot is the previous median, which is often still right.
    """
    cdef double below, equal, value, weight, passed = 0, ceiling = INFINITY
    cdef double tie = 1e-12 * half if weighted else 0  # Rounding must not hide an even split.
    cdef Py_ssize_t i, kept, fewer, same
    cdef uint64_t state = 0x9e3779b97f4a7c15u
    cdef bint downward
    while True:
        below = equal = 0
        fewer = same = 0
        for i in range(n):
            fewer += x[i] < pivot
            same += x[i] == pivot
        if weighted:
            for i in range(n):
                below += w[i] * (x[i] < pivot)
                equal += w[i] * (x[i] == pivot)
        else:
            below, equal = fewer, same
        downward = fewer > 0 and (passed + below >= half - tie or fewer == n)
        if not downward and same:
            if passed + below + equal > half + tie:
                return pivot
            if passed + below + equal >= half - tie or fewer + same == n:
                for i in range(n):
                    ceiling = min(ceiling, x[i] if x[i] > pivot else INFINITY)
                return (pivot + ceiling) / 2 if ceiling < INFINITY else pivot
        if downward and same:
            ceiling = pivot
        elif downward:
            for i in range(n):
                ceiling = min(ceiling, x[i] if x[i] > pivot else INFINITY)
        else:
            passed += below + equal
        kept = 0
        for i in range(n):
            value = x[kept] = x[i]
            if weighted:
                weight = w[i]
                w[kept] = weight
            kept += value < pivot if downward else value > pivot
        n = kept
        state = state * 6364136223846793005u + 1442695040888963407u
        pivot = x[(state >> 33) % <uint64_t>n]


cdef class Medians(Job):
    cdef Rows rows
    cdef const Py_ssize_t* order
    cdef const Py_ssize_t* starts
    cdef const Py_ssize_t* clusters
    cdef double* centers
    cdef Py_ssize_t strips, largest

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t i, j, n = 0, cluster = self.clusters[block.index // self.strips]
        cdef Py_ssize_t first = block.index % self.strips * STRIP, stop = self.starts[cluster + 1]
        cdef double* weights = <double*>take_scratch(&scratch, self.largest * sizeof(double))
        cdef double* spent = <double*>take_scratch(&scratch, self.largest * sizeof(double))
        cdef double* columns = <double*>scratch
        cdef double* center = self.centers + cluster * self.rows.d + first
        cdef double[STRIP] buffer
        cdef const double* x
        cdef double total = 0
        cdef bint weighted = self.rows.weights != NULL
        cdef Rows strip = self.rows
        strip.data += first * strip.column_step
        strip.d = min(<Py_ssize_t>STRIP, strip.d - first)
        for i in range(self.starts[cluster], stop):
            if i + 12 < stop:
                prefetch_row(&strip, self.order[i + 12])
            weights[n] = weight_of(&strip, self.order[i])
            if weights[n] > 0:
                x = read_row(&strip, self.order[i], buffer)
                for j in range(strip.d):
                    columns[j * self.largest + n] = x[j]
                total += weights[n]
                n += 1
        for j in range(strip.d if n else 0):
            for i in range(n if weighted else 0):
                spent[i] = weights[i]
            center[j] = median(columns + j * self.largest, spent, n, total / 2, center[j], weighted)


def update(ThreadPool pool not None, Source source not None, labels, clusters, centers):
    """Move each of `clusters` that has any weight to its columns' weighted medians, in place."""
    cdef Medians job = Medians()
    job.rows = source.rows
    order, starts = group(pool, labels, len(centers))
    counts = np.diff(starts)[clusters]
    job.order, job.starts = sizes(order, job.rows.n), sizes(starts, 0)
    job.clusters, job.centers = sizes(clusters, 0), doubles(centers, len(centers) * job.rows.d)
    job.strips, job.largest = (job.rows.d + STRIP - 1) // STRIP, counts.max(initial=0) | 8
    job.blocks, job.cycles = len(clusters) * job.strips, 10.0 * counts.sum() * job.rows.d
    job.scratch_size = (min(job.rows.d, <Py_ssize_t>STRIP) + 2) * job.largest * sizeof(double)
    pool.run(job)
