"""Float64 distances from rows to all centres: the whole matrix, or each row's nearest two."""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memset

from .buffers cimport allocate, carve, doubles, floats, ints
from .crew cimport Crew, Job
from .exact cimport HALF, closest, sparse_distance, square
from .passes cimport Log, Pass, settle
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
    d_mul,
    d_splat,
    d_store,
    d_sub,
    lowest_bit,
    prefetch,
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
    cdef Py_ssize_t k, padded_k, buffer_size
    cdef bint manhattan
    cdef const double* centers
    cdef double* columns
    cdef double* squares
    cdef double* drifts  # How far each centre has moved since the last load. Sparse rows only.
    cdef double* partial
    cdef Py_ssize_t user_scratch
    cdef double row_cycles

    def __init__(self, Source source not None, Py_ssize_t k, bint manhattan):
        self.rows, self.k, self.manhattan = source.rows, k, manhattan
        cdef Py_ssize_t c, d = self.rows.d
        if manhattan and self.rows.starts:
            raise ValueError("sparse rows have no Manhattan kernel")
        self.padded_k = round_up(k, HALF)
        self.columns = <double*>allocate(self.memory, self.padded_k * d * sizeof(double), True)
        self.squares = <double*>allocate(self.memory, self.padded_k * sizeof(double), True)
        for c in range(k, self.padded_k):
            self.squares[c] = INFINITY
        self.buffer_size = (1 if self.rows.starts else BATCH) * d * sizeof(double)
        self.user_scratch = self.buffer_size + BATCH * self.padded_k * sizeof(double)
        self.row_cycles = 20 + self.padded_k * (self.rows.width + 8) / LANES
        self.cut(d, 2 * k, 64, 64)
        self.drifts = <double*>allocate(self.memory, k * sizeof(double))
        self.partial = <double*>allocate(self.memory, self.blocks * self.padded_k * 2 * sizeof(double))

    cdef int load(self, Crew crew, const double* centers) except -1:
        cdef Py_ssize_t c, block
        self.centers = centers
        crew.run(self)
        for c in range(self.k if self.rows.starts else 0):
            self.squares[c] = self.drifts[c] = 0
            for block in range(self.blocks):
                self.squares[c] += self.partial[2 * block * self.padded_k + c]
                self.drifts[c] += self.partial[(2 * block + 1) * self.padded_k + c]
            self.drifts[c] = sqrt(self.drifts[c]) * 1.000001
        return 0

    cdef void work(self, Py_ssize_t block, char* scratch) noexcept nogil:
        # Sparse rows read one column of all centres; dense rows read all columns of a few.
        cdef Py_ssize_t j, v, c, d = self.rows.d, start = block * self.block_rows, first
        cdef Py_ssize_t stop = min(start + self.block_rows, d)
        cdef Py_ssize_t column_step = self.padded_k if self.rows.starts else HALF
        cdef Py_ssize_t vector_step = HALF if self.rows.starts else HALF * d
        cdef double* partial = self.partial + 2 * block * self.padded_k
        cdef double[64 * HALF] strip
        cdef double* out
        cdef vd new, step, squares, steps
        memset(partial, 0, 2 * self.padded_k * sizeof(double))
        for first in range(start, stop, 64):
            for v in range(self.padded_k // HALF):
                for c in range(HALF):
                    for j in range(min(stop - first, 64)):
                        strip[j * HALF + c] = self.centers[
                            min(v * HALF + c, self.k - 1) * d + first + j
                        ]
                squares = steps = d_splat(0)
                for j in range(min(stop - first, 64)):
                    out = self.columns + v * vector_step + (first + j) * column_step
                    new = d_load(&strip[j * HALF])
                    step = d_sub(new, d_load(out))
                    squares, steps = d_add(squares, d_mul(new, new)), d_fma(step, step, steps)
                    d_store(out, new)
                out = partial + v * HALF
                d_store(out, d_add(squares, d_load(out)))
                d_store(out + self.padded_k, d_add(steps, d_load(out + self.padded_k)))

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

    cdef inline vd expand(
        self, Entries row, double length, Py_ssize_t first, int wide, vd low, double* out
    ) noexcept nogil:
        """Write |x|^2 + |c|^2 - 2 x.c for `wide` vectors of centres, and return the least so far."""
        cdef vd[4] total
        cdef vd value
        cdef const double* column
        cdef Py_ssize_t j
        cdef int v
        for v in range(wide):
            total[v] = d_add(d_splat(length), d_load(self.squares + (first + v) * HALF))
        for j in range(row.count):
            column = self.columns + row.columns[j] * self.padded_k + first * HALF
            value = d_splat(-2 * row.values[j])
            for v in range(wide):
                total[v] = d_fma(value, d_load(column + v * HALF), total[v])
        for v in range(wide):
            d_store(out + (first + v) * HALF, total[v])
            low = d_min(total[v], low)
        return low

    cdef inline void fill_sparse(self, Py_ssize_t i, double* buffer, double* out) noexcept nogil:
        """Expand the square, and take differences only where that cancels over four digits."""
        cdef Entries row = entries_of(&self.rows, min(i + 2, self.rows.n - 1))
        cdef Py_ssize_t j, c, first = 0, vectors = self.padded_k // HALF
        for j in range(min(row.count, 32)):
            for c in range((min(self.padded_k, 128) + 7) // 8):
                prefetch(self.columns + row.columns[j] * self.padded_k + 8 * c)
        row = entries_of(&self.rows, i)
        cdef double length = square(row.values, row.count)
        cdef vd low = d_splat(INFINITY)
        while first + 4 <= vectors:
            low = self.expand(row, length, first, 4, low, out)
            first += 4
        if vectors & 2:
            low = self.expand(row, length, first, 2, low, out)
        if vectors & 1:
            low = self.expand(row, length, vectors - 1, 1, low, out)
        for c in range(self.k if d_above(d_splat(1e-4 * length), low) else 0):
            if out[c] < 1e-4 * length:
                out[c] = sparse_distance(
                    &self.rows, i, self.centers + c * self.rows.d, self.squares[c], buffer
                )

    cdef double* fill(self, Py_ssize_t start, Py_ssize_t count, char* scratch) noexcept nogil:
        """Return the distances of up to BATCH rows, `padded_k` a row. Spare lanes are infinite."""
        cdef double* buffer = <double*>carve(&scratch, self.buffer_size)
        cdef double* out = <double*>scratch
        cdef Py_ssize_t r, c
        if self.rows.starts:
            for r in range(count):
                self.fill_sparse(start + r, buffer, out + r * self.padded_k)
            return out
        if self.manhattan:
            self.fill_dense(read_rows(&self.rows, start, count, buffer), count, True, out)
        else:
            self.fill_dense(read_rows(&self.rows, start, count, buffer), count, False, out)
        for c in range(self.k, self.padded_k):
            for r in range(count):
                out[r * self.padded_k + c] = INFINITY
        return out

    cdef inline double lowest(self, const double* distances) noexcept nogil:
        cdef vd low = d_splat(INFINITY)
        cdef Py_ssize_t v
        for v in range(self.padded_k // HALF):
            low = d_min(d_load(distances + v * HALF), low)
        return d_least(low)

    cdef inline int32_t least(self, const double* distances) noexcept nogil:
        """Return the position of the first least distance, or -1 if it is not finite."""
        cdef Py_ssize_t v, first = 0, vectors = self.padded_k // HALF
        cdef unsigned bits = 0
        cdef double value = self.lowest(distances)
        if not value < INFINITY:
            return -1
        while True:  # A word of bits at a time, since a branch for each vector would be mispredicted.
            for v in range(min(vectors - first, 32 // HALF)):
                bits |= d_above(d_load(distances + (first + v) * HALF), d_splat(value)) << (v * HALF)
            if ~bits:
                return <int32_t>(first * HALF + lowest_bit(~bits))
            first, bits = first + 32 // HALF, 0


cdef class Nearest(Pass):
    """Passes for the Manhattan distance, and for sparse rows.

    A sparse row is skipped until its centre's travel, plus the longest step of each pass, could
    have used up its lead over the second nearest (Hamerly).
    """

    cdef Table table
    cdef double* leads  # For each row: its lead, plus its centre's travel at that time.
    cdef double* travel

    def __init__(self, Source source not None, Py_ssize_t k, bint manhattan):
        Pass.__init__(self, source, k)
        self.table = Table(source, k, manhattan)
        self.cut(self.rows.n, self.table.row_cycles, 256, BATCH)
        self.scratch_size = self.table.user_scratch + k * sizeof(int32_t)
        if self.rows.starts:
            self.leads = <double*>allocate(self.memory, self.rows.n * sizeof(double))
            self.travel = <double*>allocate(self.memory, k * sizeof(double), True)

    cdef int prepare(self, Crew crew) except -1:
        cdef Py_ssize_t c
        cdef double longest = 0
        self.table.load(crew, self.centers)
        if self.rows.starts and not self.fresh:
            for c in range(self.k):
                longest = max(longest, self.table.drifts[c])
            for c in range(self.k):
                self.travel[c] = (self.travel[c] + self.table.drifts[c] + longest) * (1 + 1e-15)
        return 0

    cdef void work(self, Py_ssize_t block, char* scratch) noexcept nogil:
        cdef Py_ssize_t r, count, start = block * self.block_rows
        cdef Py_ssize_t stop = min(start + self.block_rows, self.rows.n)
        cdef const double* distances
        if self.rows.starts:
            for r in range(start, stop):
                if self.fresh or not self.leads[r] > self.travel[self.label[r]]:
                    self.label_sparse(&self.logs[block], r, scratch)
            return
        while start < stop:
            count = min(<Py_ssize_t>BATCH, stop - start)
            distances = self.table.fill(start, count, scratch)
            for r in range(count):
                settle(
                    &self.logs[block], self.label, start + r,
                    self.table.least(distances + r * self.table.padded_k),
                )
            start += count

    cdef inline void label_sparse(self, Log* log, Py_ssize_t i, char* scratch) noexcept nogil:
        cdef int32_t* near = <int32_t*>carve(&scratch, self.k * sizeof(int32_t))
        cdef double* distances = self.table.fill(i, 1, scratch)
        cdef int32_t label = self.table.least(distances)
        cdef double best, second, margin = 1e-11 * (entries_of(&self.rows, i).count + 32)
        self.leads[i] = 0
        if label >= 0:
            best, distances[label] = distances[label], INFINITY
            second, distances[label] = self.table.lowest(distances), best
            if second > best * (1 + margin):
                self.leads[i] = sqrt(second) - sqrt(best) * (1 + margin) + self.travel[label]
            else:
                label = self.confirm(i, label, distances, best * (1 + margin), near, <double*>scratch)
        settle(log, self.label, i, label)

    cdef int32_t confirm(
        self, Py_ssize_t i, int32_t label, const double* distances, double limit, int32_t* near,
        double* buffer,
    ) noexcept nogil:
        """Settle a sparse row's near tie by differences, unless they would be no more accurate."""
        cdef Entries row = entries_of(&self.rows, i)
        cdef Py_ssize_t c, count = 0
        if self.rows.d > DENSE_LIMIT and 16 * limit > square(row.values, row.count):
            return label
        for c in range(self.k):
            near[count] = <int32_t>c
            count += distances[c] <= limit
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
            count = min(<Py_ssize_t>BATCH, stop - start)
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
