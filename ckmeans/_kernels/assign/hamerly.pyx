"""Distances from CSR rows to dense centres, and passes over such rows."""

cimport numpy as cnp
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memset

from ..distance.all_pairs cimport BATCH, AllPairs, lowest, position_of
from ..distance.exact cimport NARROW_SPARSE, Square, closest, set_square, sparse_distance
from ..rows.access cimport Entries, entries_of, read_row
from ..rows.source cimport Source
from ..runtime.buffers cimport allocate, take_scratch
from ..runtime.simd cimport (
    HALF,
    bit_count,
    d_above,
    d_add,
    d_fma,
    d_least,
    d_load,
    d_max,
    d_min,
    d_mul,
    d_splat,
    d_store,
    d_sub,
    d_where_above,
    prefetch,
    vd,
)
from ..runtime.thread_pool cimport Block, ThreadPool
from .base cimport Pass, set_label

cnp.import_array()

cdef enum:
    SMALL_PASS = 1 << 26  # Up to this n x k x d, near ties are always settled as for dense rows.
    WIDE = 8  # Vectors of centres that are summed at once.


cdef struct Scores:
    double length  # The row's squared length, which its scores leave out.
    vd low  # The least score in each lane.
    vd second


cdef inline double runner_up(const Scores* scores, double least) noexcept nogil:
    cdef unsigned above = d_above(scores.low, d_splat(least))
    if bit_count(above) < HALF - 1:
        return least
    return d_least(d_where_above(scores.low, d_splat(least), scores.low, scores.second))


cdef class SparsePairs(AllPairs):
    """Squared Euclidean distances from a row's stored entries alone."""

    cdef double* squares
    cdef Square* precise
    cdef double* drifts  # How far each centre has moved since the last load.
    cdef double* partial  # Each block's part of the squares and drifts.
    cdef bint is_large  # The centres outgrow the second-level cache.

    def __init__(self, Source source not None, Py_ssize_t k):
        AllPairs.__init__(self, source, k, HALF)
        if not self.rows.starts:
            raise ValueError("expected sparse rows")
        cdef Py_ssize_t c, size = self.padded_k * sizeof(double)
        self.squares = <double*>allocate(self.memory, size)
        self.precise = <Square*>allocate(self.memory, k * sizeof(Square))
        self.drifts = <double*>allocate(self.memory, size)
        self.partial = <double*>allocate(self.memory, 2 * self.blocks * size)
        for c in range(k, self.padded_k):
            self.squares[c] = INFINITY
        self.is_large = self.rows.d * size > 1 << 20
        self.fill_scratch = self.rows.d * sizeof(double) + BATCH * size

    cdef int load(self, ThreadPool pool, const double* centers) except -1:
        cdef Py_ssize_t c, block
        AllPairs.load(self, pool, centers)
        for c in range(self.k):
            self.squares[c] = self.drifts[c] = 0
            for block in range(self.blocks):
                self.squares[c] += self.partial[2 * block * self.padded_k + c]
                self.drifts[c] += self.partial[(2 * block + 1) * self.padded_k + c]
            self.drifts[c] = sqrt(self.drifts[c]) * 1.000001
            set_square(&self.precise[c], self.squares[c])
        return 0

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t j, v, c, d = self.rows.d, first
        cdef double* partial = self.partial + 2 * block.index * self.padded_k
        cdef double[64 * HALF] strip
        cdef double* out
        cdef vd new, step, squares, steps
        memset(partial, 0, 2 * self.padded_k * sizeof(double))
        for first in range(block.start, block.stop, 64):
            for v in range(self.padded_k // HALF):
                for c in range(HALF):
                    for j in range(min(block.stop - first, 64)):
                        strip[j * HALF + c] = self.centers[
                            min(v * HALF + c, self.k - 1) * d + first + j
                        ]
                squares = steps = d_splat(0)
                for j in range(min(block.stop - first, 64)):
                    out = self.columns + (first + j) * self.padded_k + v * HALF
                    new = d_load(&strip[j * HALF])
                    step = d_sub(new, d_load(out))
                    squares, steps = d_add(squares, d_mul(new, new)), d_fma(step, step, steps)
                    d_store(out, new)
                out = partial + v * HALF
                d_store(out, d_add(squares, d_load(out)))
                d_store(out + self.padded_k, d_add(steps, d_load(out + self.padded_k)))

    cdef inline void score(
        self, Py_ssize_t i, Py_ssize_t soon, double* out, Scores* scores
    ) noexcept nogil:
        """Write |c|^2 - 2 x.c for every centre, and fetch what row `soon` will need.

        A row's length is hard to predict, so one loop over its entries does all that it can.
        """
        cdef Entries row = entries_of(&self.rows, i)
        cdef Entries later = entries_of(&self.rows, soon)
        cdef const double* wanted = self.columns
        cdef Py_ssize_t j, group, first, wide, width = self.padded_k
        cdef bint fetch = self.is_large and later.count > 0
        cdef vd[WIDE] total
        cdef vd value, low = d_splat(INFINITY), second = low
        cdef const double* column
        cdef double length = 0
        cdef int v
        for group in range((width - 1) // (WIDE * HALF) + 1):
            first = group * WIDE * HALF
            wide, length = min((width - first) // HALF, <Py_ssize_t>WIDE), 0
            for v in range(WIDE):
                total[v] = d_splat(0)
            for j in range(row.count):
                column = self.columns + row.columns[j] * width + first
                value = d_splat(row.values[j])
                if fetch:
                    wanted = self.columns + later.columns[min(j, later.count - 1)] * width + first
                length += row.values[j] * row.values[j]
                for v in range(WIDE):
                    if v == wide:
                        break
                    total[v] = d_fma(value, d_load(column + v * HALF), total[v])
                    if fetch and v * HALF % 8 == 0:
                        prefetch(wanted + v * HALF)
            for v in range(WIDE):
                if v == wide:
                    break
                value = d_fma(total[v], d_splat(-2), d_load(self.squares + first + v * HALF))
                d_store(out + first + v * HALF, value)
                second, low = d_min(d_max(value, low), second), d_min(value, low)
        scores.length, scores.low, scores.second = length, low, second

    cdef inline void complete(
        self, Py_ssize_t i, const Scores* scores, double* buffer, double* out
    ) noexcept nogil:
        """Turn scores into distances, taking differences where over four digits cancel."""
        cdef double length = scores.length
        cdef Py_ssize_t c
        for c in range(self.padded_k // HALF):
            d_store(out + c * HALF, d_add(d_load(out + c * HALF), d_splat(length)))
        for c in range(self.k if d_above(d_splat(-0.999 * length), scores.low) else 0):
            if out[c] < 1e-4 * length:
                out[c] = sparse_distance(
                    &self.rows, i, self.centers + c * self.rows.d, &self.precise[c], buffer
                )

    cdef double* fill(self, Py_ssize_t start, Py_ssize_t count, char* scratch) noexcept nogil:
        cdef double* buffer = <double*>take_scratch(&scratch, self.rows.d * sizeof(double))
        cdef double* out = <double*>scratch
        cdef Py_ssize_t i
        cdef Scores scores
        for i in range(start, start + count):
            self.score(i, min(i + 2, self.rows.n - 1), out, &scores)
            self.complete(i, &scores, buffer, out)
            out += self.padded_k
        return <double*>scratch


cdef class Hamerly(Pass):
    """A row is skipped until its centre's drift, plus the longest step of each pass, could have
    used up its lead over the second nearest (Hamerly)."""

    cdef SparsePairs pairs
    cdef double* leads  # For each row: its lead, plus its centre's drift at that time.
    cdef double* drift
    cdef bint is_small

    def __init__(self, Source source not None, Py_ssize_t k):
        Pass.__init__(self, source, k)
        self.pairs = SparsePairs(source, k)
        self.cut(self.rows.n, self.pairs.row_cycles, 256, 16)
        self.scratch_size = self.pairs.fill_scratch + 4 * k + 8 * self.block_rows
        self.is_small = (
            self.rows.d <= NARROW_SPARSE or <double>self.rows.n * k * self.rows.d <= SMALL_PASS
        )
        self.leads = <double*>allocate(self.memory, self.rows.n * sizeof(double))
        self.drift = <double*>allocate(self.memory, k * sizeof(double), True)

    cdef int prepare(self, ThreadPool pool) except -1:
        cdef Py_ssize_t c
        cdef double longest = 0
        self.pairs.load(pool, self.centers)
        if not self.fresh:
            for c in range(self.k):
                longest = max(longest, self.pairs.drifts[c])
            for c in range(self.k):
                self.drift[c] = (self.drift[c] + self.pairs.drifts[c] + longest) * (1 + 1e-15)
        return 0

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t i, count = 0
        cdef Py_ssize_t* active = <Py_ssize_t*>take_scratch(&scratch, 8 * self.block_rows)
        cdef int32_t* near = <int32_t*>take_scratch(&scratch, self.k * sizeof(int32_t))
        cdef double* buffer = <double*>take_scratch(&scratch, self.rows.d * sizeof(double))
        cdef double* values = <double*>scratch
        cdef Scores scores
        for i in range(block.start, block.stop):
            active[count] = i
            count += self.fresh or not self.leads[i] > self.drift[self.label[i]]
        for i in range(count):
            self.pairs.score(active[i], active[min(i + 2, count - 1)], values, &scores)
            set_label(
                &self.logs[block.index], self.label, active[i],
                self.choose(active[i], &scores, values, near, buffer),
            )

    cdef inline int32_t choose(
        self, Py_ssize_t i, const Scores* scores, double* values, int32_t* near, double* buffer
    ) noexcept nogil:
        """Return row i's label, and note its lead."""
        cdef double least = d_least(scores.low), length = scores.length
        cdef int32_t label = position_of(least, values, self.pairs.padded_k)
        cdef double best = least + length, second = runner_up(scores, least) + length
        cdef double margin = 1e-11 * (entries_of(&self.rows, i).count + 32)
        self.leads[i] = 0
        if not best < INFINITY:
            return -1
        if best < 1e-4 * length:  # Too much has cancelled for the margin to hold.
            self.pairs.complete(i, scores, buffer, values)
            best = lowest(values, self.pairs.padded_k)
            if not self.is_small:  # It has just taken differences.
                return position_of(best, values, self.pairs.padded_k)
            return self.confirm(i, values, best * (1 + margin), near, buffer)
        best *= 1 + margin
        if second > best:
            self.leads[i] = sqrt(second) - sqrt(best) + self.drift[label]
        elif self.is_small or best < length / 16:  # Otherwise differences are no more accurate.
            return self.confirm(i, values, best - length, near, buffer)
        return label

    cdef int32_t confirm(
        self, Py_ssize_t i, const double* values, double limit, int32_t* near, double* buffer
    ) noexcept nogil:
        """Choose by differences among the centres whose values are within the limit."""
        cdef Py_ssize_t c, count = 0
        for c in range(self.k):
            near[count] = <int32_t>c
            count += values[c] <= limit
        if count == 1:
            return near[0]
        cdef const double* x = read_row(&self.rows, i, buffer)
        return closest(x, self.centers, self.rows.d, near, count, NULL)
