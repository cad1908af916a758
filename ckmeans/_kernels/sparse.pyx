"""Distances from CSR rows to dense centres, and passes over such rows."""

cimport numpy as cnp
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memset

from .buffers cimport allocate, carve
from .crew cimport Crew
from .exact cimport NARROW_SPARSE, Square, closest, set_square, sparse_distance, square
from .passes cimport Log, Pass, settle
from .reading cimport Entries, entries_of, read_row
from .rows cimport Source
from .ruler cimport BATCH, Ruler, least, lowest
from .simd cimport (
    HALF,
    d_above,
    d_add,
    d_fma,
    d_load,
    d_min,
    d_mul,
    d_splat,
    d_store,
    d_sub,
    prefetch,
    vd,
)

cnp.import_array()

cdef enum:
    SMALL_MODEL = 65536  # Up to this k x d, near ties are always settled as for dense rows.


cdef class Sparse(Ruler):
    """Squared Euclidean distances from a row's stored entries alone."""

    cdef double* squares
    cdef Square* precise
    cdef double* drifts  # How far each centre has moved since the last load.
    cdef double* partial  # Each block's part of the squares and drifts.

    def __init__(self, Source source not None, Py_ssize_t k):
        Ruler.__init__(self, source, k, HALF)
        if not self.rows.starts:
            raise ValueError("expected sparse rows")
        cdef Py_ssize_t c, size = self.padded_k * sizeof(double)
        self.squares = <double*>allocate(self.memory, size)
        self.precise = <Square*>allocate(self.memory, k * sizeof(Square))
        self.drifts = <double*>allocate(self.memory, size)
        self.partial = <double*>allocate(self.memory, 2 * self.blocks * size)
        for c in range(k, self.padded_k):
            self.squares[c] = INFINITY
        self.fill_scratch = self.rows.d * sizeof(double) + BATCH * size

    cdef int load(self, Crew crew, const double* centers) except -1:
        cdef Py_ssize_t c, block
        Ruler.load(self, crew, centers)
        for c in range(self.k):
            self.squares[c] = self.drifts[c] = 0
            for block in range(self.blocks):
                self.squares[c] += self.partial[2 * block * self.padded_k + c]
                self.drifts[c] += self.partial[(2 * block + 1) * self.padded_k + c]
            self.drifts[c] = sqrt(self.drifts[c]) * 1.000001
            set_square(&self.precise[c], self.squares[c])
        return 0

    cdef void work(self, Py_ssize_t block, char* scratch) noexcept nogil:
        cdef Py_ssize_t j, v, c, d = self.rows.d, start = block * self.block_rows, first
        cdef Py_ssize_t stop = min(start + self.block_rows, d)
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
                    out = self.columns + (first + j) * self.padded_k + v * HALF
                    new = d_load(&strip[j * HALF])
                    step = d_sub(new, d_load(out))
                    squares, steps = d_add(squares, d_mul(new, new)), d_fma(step, step, steps)
                    d_store(out, new)
                out = partial + v * HALF
                d_store(out, d_add(squares, d_load(out)))
                d_store(out + self.padded_k, d_add(steps, d_load(out + self.padded_k)))

    cdef inline vd expand(
        self, Entries row, double length, Py_ssize_t first, int wide, vd low, double* out
    ) noexcept nogil:
        """Write |x|^2 + |c|^2 - 2 x.c for `wide` vectors of centres; return the least so far."""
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

    cdef inline void fill_row(self, Py_ssize_t i, double* buffer, double* out) noexcept nogil:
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
                    &self.rows, i, self.centers + c * self.rows.d, &self.precise[c], buffer
                )

    cdef double* fill(self, Py_ssize_t start, Py_ssize_t count, char* scratch) noexcept nogil:
        cdef double* buffer = <double*>carve(&scratch, self.rows.d * sizeof(double))
        cdef Py_ssize_t r
        for r in range(count):
            self.fill_row(start + r, buffer, <double*>scratch + r * self.padded_k)
        return <double*>scratch


cdef class Nearest(Pass):
    """A row is skipped until its centre's travel, plus the longest step of each pass, could have
    used up its lead over the second nearest (Hamerly)."""

    cdef Sparse ruler
    cdef double* leads  # For each row: its lead, plus its centre's travel at that time.
    cdef double* travel

    def __init__(self, Source source not None, Py_ssize_t k):
        Pass.__init__(self, source, k)
        self.ruler = Sparse(source, k)
        self.cut(self.rows.n, self.ruler.row_cycles, 256, 16)
        self.scratch_size = self.ruler.fill_scratch + k * sizeof(int32_t)
        self.leads = <double*>allocate(self.memory, self.rows.n * sizeof(double))
        self.travel = <double*>allocate(self.memory, k * sizeof(double), True)

    cdef int prepare(self, Crew crew) except -1:
        cdef Py_ssize_t c
        cdef double longest = 0
        self.ruler.load(crew, self.centers)
        if not self.fresh:
            for c in range(self.k):
                longest = max(longest, self.ruler.drifts[c])
            for c in range(self.k):
                self.travel[c] = (self.travel[c] + self.ruler.drifts[c] + longest) * (1 + 1e-15)
        return 0

    cdef void work(self, Py_ssize_t block, char* scratch) noexcept nogil:
        cdef Py_ssize_t i, start = block * self.block_rows
        for i in range(start, min(start + self.block_rows, self.rows.n)):
            if self.fresh or not self.leads[i] > self.travel[self.label[i]]:
                self.label_row(&self.logs[block], i, scratch)

    cdef inline void label_row(self, Log* log, Py_ssize_t i, char* scratch) noexcept nogil:
        cdef int32_t* near = <int32_t*>carve(&scratch, self.k * sizeof(int32_t))
        cdef double* distances = self.ruler.fill(i, 1, scratch)
        cdef int32_t label = least(distances, self.ruler.padded_k)
        cdef double best, second, margin = 1e-11 * (entries_of(&self.rows, i).count + 32)
        self.leads[i] = 0
        if label >= 0:
            best, distances[label] = distances[label], INFINITY
            second, distances[label] = lowest(distances, self.ruler.padded_k), best
            best *= 1 + margin
            if second > best:
                self.leads[i] = sqrt(second) - sqrt(best) + self.travel[label]
            else:
                label = self.confirm(i, label, distances, best, near, <double*>scratch)
        settle(log, self.label, i, label)

    cdef int32_t confirm(
        self, Py_ssize_t i, int32_t label, const double* distances, double limit, int32_t* near,
        double* buffer,
    ) noexcept nogil:
        """Settle a sparse row's near tie by differences, unless they would be no more accurate."""
        cdef Entries row = entries_of(&self.rows, i)
        cdef Py_ssize_t c, count = 0
        cdef double length = square(row.values, row.count)
        cdef bint costly = self.rows.d > NARROW_SPARSE and self.k * self.rows.d > SMALL_MODEL
        if costly and not 1e-4 * length < limit < length / 16:  # Below that, they were used.
            return label
        for c in range(self.k):
            near[count] = <int32_t>c
            count += distances[c] <= limit
        cdef const double* x = read_row(&self.rows, i, buffer)
        return closest(x, self.centers, self.rows.d, near, count, NULL)
