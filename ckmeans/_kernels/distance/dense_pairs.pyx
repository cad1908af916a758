"""Float64 distances from rows to all centres: the whole matrix, or each row's nearest."""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t

from ..rows.access cimport read_rows
from ..rows.source cimport Source
from ..runtime.buffers cimport doubles, floats, ints, take_scratch
from ..runtime.simd cimport HALF, LANES, d_abs, d_add, d_fma, d_load, d_splat, d_store, d_sub, vd
from ..runtime.thread_pool cimport Block, Job, ThreadPool
from .all_pairs cimport BATCH, AllPairs, least

cnp.import_array()

cdef enum:
    TILE_ROWS = 4  # Rows in a register tile.


cdef class DensePairs(AllPairs):
    """Manhattan or squared Euclidean distances, by direct differences."""

    cdef bint manhattan

    def __init__(self, Source source not None, Py_ssize_t k, bint manhattan):
        AllPairs.__init__(self, source, k, HALF)
        self.manhattan = manhattan
        self.fill_scratch = BATCH * (self.rows.d + self.padded_k) * sizeof(double)

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t j, c, d = self.rows.d
        for c in range(self.k):
            for j in range(block.start, block.stop):
                self.columns[(c // HALF * d + j) * HALF + c % HALF] = self.centers[c * d + j]

    cdef inline void fill_tiles(
        self, const double* x, Py_ssize_t count, Py_ssize_t first, int wide, bint manhattan,
        double* out,
    ) noexcept nogil:
        cdef vd[TILE_ROWS][4] total
        cdef (const double*)[TILE_ROWS] row
        cdef vd value, gap
        cdef Py_ssize_t j, tile, d = self.rows.d
        cdef const double* columns = self.columns + first * HALF * d
        cdef int r, v
        for tile in range((count + TILE_ROWS - 1) // TILE_ROWS):
            for r in range(TILE_ROWS):
                row[r] = x + min(tile * TILE_ROWS + r, count - 1) * d
                for v in range(wide):
                    total[r][v] = d_splat(0)
            for j in range(d):
                for r in range(TILE_ROWS):
                    value = d_splat(row[r][j])
                    for v in range(wide):
                        gap = d_sub(value, d_load(columns + (v * d + j) * HALF))
                        total[r][v] = (
                            d_add(d_abs(gap), total[r][v]) if manhattan
                            else d_fma(gap, gap, total[r][v])
                        )
            for r in range(TILE_ROWS):
                for v in range(wide):
                    j = (tile * TILE_ROWS + r) * self.padded_k + (first + v) * HALF
                    d_store(out + j, total[r][v])

    cdef inline void fill_dense(
        self, const double* x, Py_ssize_t count, bint manhattan, double* out
    ) noexcept nogil:
        cdef Py_ssize_t first = 0, vectors = self.padded_k // HALF
        while LANES == 16 and first + 4 <= vectors:  # Needs 32 registers.
            self.fill_tiles(x, count, first, 4, manhattan, out)
            first += 4
        while first + 2 <= vectors:
            self.fill_tiles(x, count, first, 2, manhattan, out)
            first += 2
        if first < vectors:
            self.fill_tiles(x, count, first, 1, manhattan, out)

    cdef double* fill(self, Py_ssize_t start, Py_ssize_t count, char* scratch) noexcept nogil:
        cdef double* buffer = <double*>take_scratch(&scratch, BATCH * self.rows.d * sizeof(double))
        cdef double* out = <double*>scratch
        cdef Py_ssize_t r, c
        if self.manhattan:
            self.fill_dense(read_rows(&self.rows, start, count, buffer), count, True, out)
        else:
            self.fill_dense(read_rows(&self.rows, start, count, buffer), count, False, out)
        for c in range(self.k, self.padded_k):
            for r in range(count):
                out[r * self.padded_k + c] = INFINITY
        return out


cdef class Report(Job):
    """Writes the matrix, in float64 or float32, or else each row's nearest few."""

    cdef AllPairs pairs
    cdef bint root, failed
    cdef double* matrix
    cdef float* matrix32
    cdef int32_t* labels
    cdef double* leading
    cdef Py_ssize_t count

    def __init__(self, ThreadPool pool not None, AllPairs pairs not None, centers):
        self.pairs = pairs
        self.pairs.load(pool, doubles(centers, pairs.k * pairs.rows.d))
        self.cut(pairs.rows.n, self.pairs.row_cycles, 256, BATCH)
        self.scratch_size = self.pairs.fill_scratch

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t i, count, start = block.start
        cdef double* distances
        while start < block.stop:
            count = min(<Py_ssize_t>BATCH, block.stop - start)
            distances = self.pairs.fill(start, count, scratch)
            if self.root:
                for i in range(count * self.pairs.padded_k):
                    distances[i] = sqrt(distances[i])
            for i in range(count):
                self.write(start + i, distances + i * self.pairs.padded_k)
            start += count

    cdef inline void write(self, Py_ssize_t i, double* distances) noexcept nogil:
        cdef Py_ssize_t c, k = self.pairs.k
        cdef int32_t label
        if not distances[0] < INFINITY:
            self.failed = True
        if self.matrix:
            for c in range(k):
                self.matrix[i * k + c] = distances[c]
        elif self.matrix32:
            for c in range(k):
                self.matrix32[i * k + c] = <float>distances[c]
        else:
            for c in range(i * self.count, (i + 1) * self.count):
                label = self.labels[c] = least(distances, self.pairs.padded_k)
                self.leading[c] = distances[max(label, 0)]
                distances[max(label, 0)] = INFINITY


def matrix(ThreadPool pool not None, AllPairs pairs not None, centers, bint root, out):
    """Fill `out` with the distances, or their roots; say if the rows were finite."""
    cdef Report job = Report(pool, pairs, centers)
    job.root = root
    if out.dtype == np.float32:
        job.matrix32 = floats(out, pairs.rows.n * pairs.k)
    else:
        job.matrix = doubles(out, pairs.rows.n * pairs.k)
    pool.run(job)
    return not job.failed


def nearest(ThreadPool pool not None, AllPairs pairs not None, centers, Py_ssize_t count):
    """Return each row's `count` nearest centres, and its distances to them.

    A row that is not finite gets the label -1.
    """
    cdef Report job = Report(pool, pairs, centers)
    labels, distances = np.empty((pairs.rows.n, count), np.int32), np.empty((pairs.rows.n, count))
    job.labels, job.leading, job.count = ints(labels, 0), doubles(distances, 0), count
    pool.run(job)
    return labels, distances
