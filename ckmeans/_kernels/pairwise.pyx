"""Float64 distances from rows to all centres: the whole matrix, or each row's nearest."""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t

from .buffers cimport carve, doubles, floats, ints
from .crew cimport Crew, Job
from .passes cimport Pass, settle
from .reading cimport read_rows
from .rows cimport Source
from .ruler cimport BATCH, Ruler, least
from .simd cimport HALF, LANES, d_abs, d_add, d_fma, d_load, d_splat, d_store, d_sub, vd

cnp.import_array()

cdef enum:
    TALL = 4  # Rows in a register tile.


cdef class Dense(Ruler):
    """Manhattan or squared Euclidean distances, by direct differences."""

    cdef bint manhattan

    def __init__(self, Source source not None, Py_ssize_t k, bint manhattan):
        Ruler.__init__(self, source, k, HALF)
        self.manhattan = manhattan
        self.fill_scratch = BATCH * (self.rows.d + self.padded_k) * sizeof(double)

    cdef void work(self, Py_ssize_t block, char* scratch) noexcept nogil:
        cdef Py_ssize_t j, c, d = self.rows.d, start = block * self.block_rows
        for c in range(self.k):
            for j in range(start, min(start + self.block_rows, d)):
                self.columns[(c // HALF * d + j) * HALF + c % HALF] = self.centers[c * d + j]

    cdef inline void fill_tiles(
        self, const double* x, Py_ssize_t count, Py_ssize_t first, int wide, bint manhattan,
        double* out,
    ) noexcept nogil:
        cdef vd[TALL][4] total
        cdef (const double*)[TALL] row
        cdef vd value, gap
        cdef Py_ssize_t j, tile, d = self.rows.d
        cdef const double* columns = self.columns + first * HALF * d
        cdef int r, v
        for tile in range((count + TALL - 1) // TALL):
            for r in range(TALL):
                row[r] = x + min(tile * TALL + r, count - 1) * d
                for v in range(wide):
                    total[r][v] = d_splat(0)
            for j in range(d):
                for r in range(TALL):
                    value = d_splat(row[r][j])
                    for v in range(wide):
                        gap = d_sub(value, d_load(columns + (v * d + j) * HALF))
                        total[r][v] = (
                            d_add(d_abs(gap), total[r][v]) if manhattan
                            else d_fma(gap, gap, total[r][v])
                        )
            for r in range(TALL):
                for v in range(wide):
                    d_store(
                        out + (tile * TALL + r) * self.padded_k + (first + v) * HALF, total[r][v]
                    )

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
        cdef double* buffer = <double*>carve(&scratch, BATCH * self.rows.d * sizeof(double))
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


cdef class Manhattan(Pass):
    cdef Dense ruler

    def __init__(self, Source source not None, Py_ssize_t k):
        Pass.__init__(self, source, k)
        self.ruler = Dense(source, k, True)
        self.cut(self.rows.n, self.ruler.row_cycles, 256, BATCH)
        self.scratch_size = self.ruler.fill_scratch

    cdef int prepare(self, Crew crew) except -1:
        return self.ruler.load(crew, self.centers)

    cdef void work(self, Py_ssize_t block, char* scratch) noexcept nogil:
        cdef Py_ssize_t r, count, start = block * self.block_rows, width = self.ruler.padded_k
        cdef Py_ssize_t stop = min(start + self.block_rows, self.rows.n)
        cdef const double* distances
        cdef int32_t label
        while start < stop:
            count = min(<Py_ssize_t>BATCH, stop - start)
            distances = self.ruler.fill(start, count, scratch)
            for r in range(count):
                label = least(distances + r * width, width)
                settle(&self.logs[block], self.label, start + r, label)
            start += count


cdef class Report(Job):
    """Writes the matrix, in float64 or float32, or else each row's nearest two."""

    cdef Ruler ruler
    cdef bint root, failed
    cdef double* matrix
    cdef float* matrix32
    cdef int32_t* labels
    cdef double* leading

    def __init__(self, Crew crew not None, Ruler ruler not None, centers):
        self.ruler = ruler
        self.ruler.load(crew, doubles(centers, ruler.k * ruler.rows.d))
        self.cut(ruler.rows.n, self.ruler.row_cycles, 256, BATCH)
        self.scratch_size = self.ruler.fill_scratch

    cdef void work(self, Py_ssize_t block, char* scratch) noexcept nogil:
        cdef Py_ssize_t i, count, start = block * self.block_rows
        cdef Py_ssize_t stop = min(start + self.block_rows, self.ruler.rows.n)
        cdef double* distances
        while start < stop:
            count = min(<Py_ssize_t>BATCH, stop - start)
            distances = self.ruler.fill(start, count, scratch)
            if self.root:
                for i in range(count * self.ruler.padded_k):
                    distances[i] = sqrt(distances[i])
            for i in range(count):
                self.write(start + i, distances + i * self.ruler.padded_k)
            start += count

    cdef inline void write(self, Py_ssize_t i, double* distances) noexcept nogil:
        cdef Py_ssize_t c, k = self.ruler.k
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
            for c in range(2):
                label = max(least(distances, self.ruler.padded_k), 0)
                self.labels[2 * i + c], self.leading[2 * i + c] = label, distances[label]
                distances[label] = INFINITY


def matrix(Crew crew not None, Ruler ruler not None, centers, bint root, out):
    """Fill `out` with the ruler's distances, or their roots; say if the rows were finite."""
    cdef Report job = Report(crew, ruler, centers)
    job.root = root
    if out.dtype == np.float32:
        job.matrix32 = floats(out, ruler.rows.n * ruler.k)
    else:
        job.matrix = doubles(out, ruler.rows.n * ruler.k)
    crew.run(job)
    return not job.failed


def nearest_two(Crew crew not None, Ruler ruler not None, centers):
    """Return each row's two nearest centres, and its distances to them."""
    cdef Report job = Report(crew, ruler, centers)
    labels, distances = np.empty((ruler.rows.n, 2), np.int32), np.empty((ruler.rows.n, 2))
    job.labels, job.leading = ints(labels, 0), doubles(distances, 0)
    crew.run(job)
    return labels, distances
