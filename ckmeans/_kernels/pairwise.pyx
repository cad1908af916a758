"""Float64 distances from rows to all centres: the whole matrix, or each row's nearest two."""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t

from .buffers cimport allocate, carve, doubles, floats, ints
from .crew cimport Crew, Job
from .exact cimport HALF, closest, sparse_distance, square
from .passes cimport Pass, settle
from .reading cimport Entries, entries_of, read_row, read_rows
from .rows cimport Rows, Source
from .simd cimport (
    LANES,
    d_above,
    d_abs,
    d_add,
    d_fma,
    d_least,
    d_load,
    d_min,
    d_splat,
    d_store,
    d_sub,
    lowest_bit,
    round_up,
    vd,
)

cnp.import_array()

cdef enum:
    TALL = 4  # Rows in a register tile.
    BATCH = 6 * TALL
    DENSE_LIMIT = 512  # Sparse rows this narrow settle near ties just as dense ones do.


cdef class Table(Job):
    """The centres with one centre a lane, and the distances to them. Its own work transposes."""

    cdef Rows rows
    cdef Py_ssize_t k, padded_k, batch
    cdef bint manhattan
    cdef const double* centers
    cdef double* columns
    cdef double* squares
    cdef Py_ssize_t user_scratch
    cdef double row_cycles

    def __init__(self, Source source not None, Py_ssize_t k, bint manhattan):
        self.rows, self.k, self.manhattan = source.rows, k, manhattan
        cdef Py_ssize_t d = self.rows.d
        if manhattan and self.rows.starts:
            raise ValueError("sparse rows have no Manhattan kernel")
        self.padded_k = round_up(k, HALF)
        self.columns = <double*>allocate(self.memory, self.padded_k * d * sizeof(double), True)
        self.squares = <double*>allocate(self.memory, self.padded_k * sizeof(double), True)
        self.batch = 1 if self.rows.starts else BATCH
        self.user_scratch = self.batch * (d + self.padded_k) * sizeof(double)
        self.row_cycles = 20 + self.padded_k * (self.rows.width + 8) / LANES
        self.cut(d, 2 * k, 64, 64)

    cdef int load(self, Crew crew, const double* centers) except -1:
        cdef Py_ssize_t c
        self.centers = centers
        crew.run(self)
        for c in range(self.k if self.rows.starts else 0):
            self.squares[c] = square(centers + c * self.rows.d, self.rows.d)
        return 0

    cdef void work(self, Py_ssize_t block, char* scratch) noexcept nogil:
        # Sparse rows read one column of all centres; dense rows read all columns of a few.
        cdef Py_ssize_t j, v, c, d = self.rows.d, start = block * self.block_rows
        cdef Py_ssize_t stop = min(start + self.block_rows, d), first, lanes
        cdef Py_ssize_t column_step = self.padded_k if self.rows.starts else HALF
        cdef Py_ssize_t vector_step = HALF if self.rows.starts else HALF * d
        cdef double* out
        for first in range(start, stop, 64):
            for v in range(self.padded_k // HALF):
                lanes = min(<Py_ssize_t>HALF, self.k - v * HALF)
                for j in range(first, min(first + 64, stop)):
                    out = self.columns + v * vector_step + j * column_step
                    for c in range(lanes):
                        out[c] = self.centers[(v * HALF + c) * d + j]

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

    cdef inline void fill_sparse(self, Py_ssize_t i, double* buffer, double* out) noexcept nogil:
        """Expand the square, and take differences only where that cancels over four digits."""
        cdef Entries row = entries_of(&self.rows, i)
        cdef double length = square(row.values, row.count)
        cdef const double* column
        cdef Py_ssize_t j, v, c
        cdef vd value
        for c in range(self.padded_k):
            out[c] = length + self.squares[c]
        for j in range(row.count):
            column = self.columns + row.columns[j] * self.padded_k
            value = d_splat(-2 * row.values[j])
            for v in range(self.padded_k // HALF):
                d_store(
                    out + v * HALF, d_fma(value, d_load(column + v * HALF), d_load(out + v * HALF))
                )
        for c in range(self.k):
            if not out[c] > 1e-4 * length:
                out[c] = sparse_distance(
                    &self.rows, i, self.centers + c * self.rows.d, self.squares[c], buffer
                )

    cdef double* fill(self, Py_ssize_t start, Py_ssize_t count, char* scratch) noexcept nogil:
        """Return the distances of up to `batch` rows, `padded_k` a row. Spare lanes are infinite."""
        cdef double* buffer = <double*>carve(&scratch, self.batch * self.rows.d * sizeof(double))
        cdef double* out = <double*>scratch
        cdef Py_ssize_t r, c
        if self.rows.starts:
            self.fill_sparse(start, buffer, out)
        elif self.manhattan:
            self.fill_dense(read_rows(&self.rows, start, count, buffer), count, True, out)
        else:
            self.fill_dense(read_rows(&self.rows, start, count, buffer), count, False, out)
        for c in range(self.k, self.padded_k):
            for r in range(count):
                out[r * self.padded_k + c] = INFINITY
        return out

    cdef inline int32_t least(self, const double* distances) noexcept nogil:
        """Return the position of the first least distance, or -1 if it is not finite."""
        cdef vd low = d_splat(INFINITY)
        cdef Py_ssize_t v
        cdef unsigned bits
        for v in range(self.padded_k // HALF):
            low = d_min(d_load(distances + v * HALF), low)
        cdef double value = d_least(low)
        for v in range(self.padded_k // HALF if value < INFINITY else 0):
            bits = ~d_above(d_load(distances + v * HALF), d_splat(value)) & ((1u << HALF) - 1)
            if bits:
                return <int32_t>(v * HALF + lowest_bit(bits))
        return -1


cdef class Nearest(Pass):
    """Passes for sparse rows, and for the Manhattan distance."""

    cdef Table table

    def __init__(self, Source source not None, Py_ssize_t k, bint manhattan):
        Pass.__init__(self, source, k)
        self.table = Table(source, k, manhattan)
        self.cut(self.rows.n, self.table.row_cycles, 256, BATCH)
        self.scratch_size = self.table.user_scratch + k * sizeof(int32_t)

    cdef int prepare(self, Crew crew) except -1:
        return self.table.load(crew, self.centers)

    cdef void work(self, Py_ssize_t block, char* scratch) noexcept nogil:
        cdef Py_ssize_t r, count, start = block * self.block_rows
        cdef Py_ssize_t stop = min(start + self.block_rows, self.rows.n)
        cdef int32_t* near = <int32_t*>carve(&scratch, self.k * sizeof(int32_t))
        cdef double* distances
        cdef int32_t label
        while start < stop:
            count = min(self.table.batch, stop - start)
            distances = self.table.fill(start, count, scratch)
            for r in range(count):
                label = self.table.least(distances + r * self.table.padded_k)
                if self.rows.starts and label >= 0:
                    label = self.confirm(start, label, distances, near, <double*>scratch)
                settle(&self.logs[block], self.label, start + r, label)
            start += count

    cdef int32_t confirm(
        self, Py_ssize_t i, int32_t label, const double* distances, int32_t* near, double* buffer
    ) noexcept nogil:
        """Settle a sparse row's near tie by differences, unless they would be no more accurate."""
        cdef Entries row = entries_of(&self.rows, i)
        cdef double best = distances[label]
        cdef Py_ssize_t c, count = 0
        if self.rows.d > DENSE_LIMIT and 16 * best > square(row.values, row.count):
            return label
        for c in range(self.k):
            near[count] = <int32_t>c
            count += distances[c] <= best * (1 + 1e-11 * (row.count + 32))
        if count == 1:
            return label
        return closest(read_row(&self.rows, i, buffer), self.centers, self.rows.d, near, count, NULL)


cdef class Report(Job):
    """Writes the matrix, in float64 or float32, or else each row's nearest two."""

    cdef Table table
    cdef bint root, failed
    cdef double* matrix
    cdef float* matrix32
    cdef int32_t* labels
    cdef double* leading

    def __init__(self, Crew crew not None, Source source not None, centers, bint manhattan):
        self.table = Table(source, len(centers), manhattan)
        self.table.load(crew, doubles(centers, len(centers) * source.rows.d))
        self.cut(source.rows.n, self.table.row_cycles, 256, BATCH)
        self.scratch_size = self.table.user_scratch

    cdef void work(self, Py_ssize_t block, char* scratch) noexcept nogil:
        cdef Py_ssize_t i, count, start = block * self.block_rows
        cdef Py_ssize_t stop = min(start + self.block_rows, self.table.rows.n)
        cdef double* distances
        while start < stop:
            count = min(self.table.batch, stop - start)
            distances = self.table.fill(start, count, scratch)
            if self.root:
                for i in range(count * self.table.padded_k):
                    distances[i] = sqrt(distances[i])
            for i in range(count):
                self.write(start + i, distances + i * self.table.padded_k)
            start += count

    cdef inline void write(self, Py_ssize_t i, double* distances) noexcept nogil:
        cdef Py_ssize_t c, k = self.table.k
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
                label = max(self.table.least(distances), 0)
                self.labels[2 * i + c], self.leading[2 * i + c] = label, distances[label]
                distances[label] = INFINITY


def matrix(Crew crew not None, Source source not None, centers, bint manhattan, bint root, out):
    """Fill `out` with Manhattan or squared distances, or their roots; say if the rows were finite."""
    cdef Report job = Report(crew, source, centers, manhattan)
    job.root = root
    if out.dtype == np.float32:
        job.matrix32 = floats(out, source.rows.n * len(centers))
    else:
        job.matrix = doubles(out, source.rows.n * len(centers))
    crew.run(job)
    return not job.failed


def nearest_two(Crew crew not None, Source source not None, centers, bint manhattan):
    """Return each row's two nearest centres, and its Manhattan or squared distances to them."""
    cdef Report job = Report(crew, source, centers, manhattan)
    labels, distances = np.empty((source.rows.n, 2), np.int32), np.empty((source.rows.n, 2))
    job.labels, job.leading = ints(labels, 0), doubles(distances, 0)
    crew.run(job)
    return labels, distances
