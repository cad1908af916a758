"""Distances from CSR rows to dense centres, and passes over such rows.

A row's label depends on nothing but the row and the centres. Products only discard centres. Those
that remain are compared as for dense rows, or past NARROW_SPARSE columns by the same terms added
exactly and rounded once, which takes only the row's entries.
docs/error-bounds.md derives the margins.
"""

cimport numpy as cnp
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memset

from ..distance.all_pairs cimport BATCH, AllPairs, position_of
from ..distance.exact cimport (
    MOST_CANCELLED,
    NARROW_SPARSE,
    Square,
    add_exactly,
    closest,
    d_add_exactly,
    rounded_once,
    set_square,
    sparse_distance,
)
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
from ..screen.rounding cimport ROUND_UP
from .base cimport Pass, set_label

cnp.import_array()

cdef enum:
    WIDE = 8  # Vectors of centres that are summed at once.
    AHEAD = 24  # Entries.
    FIXED_TERMS = 32  # Stand for the roundings whose number does not grow with a row's entries.

cdef double MARGIN = 1e-14  # An estimate's error for each entry, over |x|^2 + |x - c|^2.
cdef double FEW_ROUNDINGS = 1e-15  # Relative.
# A sum in two parts is off by less than TWO_PART_ERROR of its largest term. Unless it has cancelled
# to below CANCELLED of that, the error is too small to affect its rounding.
cdef double TWO_PART_ERROR = 1e-20
cdef double CANCELLED = 1e-6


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
    cdef double* remainders  # What rounding took from each square.
    cdef Square* precise
    cdef double* drifts  # How far each centre has moved since the last load.
    cdef double* partial  # Each block's part of the squares, remainders and drifts.
    cdef const int32_t* columns_end  # Of the stored entries.
    cdef bint loaded
    cdef bint is_large  # The centres outgrow the second-level cache.

    def __init__(self, Source source not None, Py_ssize_t k):
        AllPairs.__init__(self, source, k, HALF)
        if not self.rows.starts:
            raise ValueError("expected sparse rows")
        cdef Py_ssize_t c, size = self.padded_k * sizeof(double)
        self.squares = <double*>allocate(self.memory, size)
        self.remainders = <double*>allocate(self.memory, size, True)
        self.precise = <Square*>allocate(self.memory, k * sizeof(Square))
        self.drifts = <double*>allocate(self.memory, size)
        self.partial = <double*>allocate(self.memory, 3 * self.blocks * size)
        for c in range(k, self.padded_k):
            self.squares[c] = INFINITY
        self.columns_end = self.rows.columns + source.n_entries
        self.is_large = self.rows.d * size > 1 << 20
        self.fill_scratch = self.rows.d * sizeof(double) + BATCH * size

    cdef int load(self, ThreadPool pool, const double* centers) except -1:
        cdef Py_ssize_t c, block
        cdef const double* partial
        cdef double high, low, drift
        AllPairs.load(self, pool, centers)
        self.loaded = True
        for c in range(self.k):
            high = low = drift = 0
            for block in range(self.blocks):
                partial = self.partial + 3 * block * self.padded_k + c
                add_exactly(&high, &low, partial[0])
                low += partial[self.padded_k]
                drift += partial[2 * self.padded_k]
            self.squares[c] = self.remainders[c] = 0
            if high < INFINITY:
                add_exactly(&self.squares[c], &self.remainders[c], high)
                add_exactly(&self.squares[c], &self.remainders[c], low)
            else:
                self.squares[c] = INFINITY
            self.drifts[c] = sqrt(drift) * ROUND_UP
            set_square(&self.precise[c], self.squares[c])
        return 0

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t j, v, c, d = self.rows.d, width = self.padded_k, first
        cdef double* partial = self.partial + 3 * block.index * width
        cdef double[64 * HALF] strip
        cdef double* out
        cdef double* sums
        cdef vd new, step, high, low, steps
        memset(partial, 0, 3 * width * sizeof(double))
        if not self.loaded:  # Reading fresh memory first would make each page fault twice.
            memset(self.columns + block.start * width, 0, (block.stop - block.start) * width * 8)
        for first in range(block.start, block.stop, 64):
            for v in range(width // HALF):
                for c in range(HALF):
                    for j in range(min(block.stop - first, 64)):
                        strip[j * HALF + c] = self.centers[
                            min(v * HALF + c, self.k - 1) * d + first + j
                        ]
                sums = partial + v * HALF
                high, low, steps = d_load(sums), d_load(sums + width), d_load(sums + 2 * width)
                for j in range(min(block.stop - first, 64)):
                    out = self.columns + (first + j) * width + v * HALF
                    new = d_load(&strip[j * HALF])
                    step = d_sub(new, d_load(out))
                    steps = d_fma(step, step, steps)
                    d_add_exactly(&high, &low, d_mul(new, new))
                    d_store(out, new)
                d_store(sums, high)
                d_store(sums + width, low)
                d_store(sums + 2 * width, steps)

    cdef inline const int32_t* later_columns(self, Entries row) noexcept nogil:
        """Return as many columns as the row has, of entries that are likely to be read soon."""
        return row.columns + min(self.columns_end - row.columns - row.count, <Py_ssize_t>AHEAD)

    cdef inline void score(self, Py_ssize_t i, double* out, Scores* scores) noexcept nogil:
        """Write |c|^2 - 2 x.c for every centre, and fetch what later entries will need.

        A row's length is hard to predict, so one loop over its entries does all that it can.
        """
        cdef Entries row = entries_of(&self.rows, i)
        cdef const int32_t* later = self.later_columns(row)
        cdef const double* wanted = self.columns
        cdef Py_ssize_t j, group, first, wide, width = self.padded_k
        cdef bint fetch = self.is_large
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
                    wanted = self.columns + later[j] * width + first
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

    cdef inline void score_few(self, Py_ssize_t i, double* out, Scores* scores) noexcept nogil:
        """As `score`, for centres that fit in one vector. Its loop would cost more than they do."""
        cdef Entries row = entries_of(&self.rows, i)
        cdef vd total = d_splat(0)
        cdef double length = 0
        cdef const int32_t* later = self.later_columns(row)
        cdef Py_ssize_t j
        for j in range(row.count):
            prefetch(self.columns + <Py_ssize_t>later[j] * HALF)
            length += row.values[j] * row.values[j]
            total = d_fma(
                d_splat(row.values[j]), d_load(self.columns + <Py_ssize_t>row.columns[j] * HALF),
                total,
            )
        scores.low = d_fma(total, d_splat(-2), d_load(self.squares))
        scores.length, scores.second = length, d_splat(INFINITY)
        d_store(out, scores.low)

    cdef inline void complete(
        self, Py_ssize_t i, const Scores* scores, double* buffer, double* out
    ) noexcept nogil:
        """Turn scores into distances, taking differences where over four digits cancel."""
        cdef double length = scores.length
        cdef Py_ssize_t c
        for c in range(self.padded_k // HALF):
            d_store(out + c * HALF, d_add(d_load(out + c * HALF), d_splat(length)))
        cdef vd near_zero = d_splat((10 * MOST_CANCELLED - 1) * length)  # As a score, with room.
        for c in range(self.k if d_above(near_zero, scores.low) else 0):
            if out[c] < MOST_CANCELLED * length:
                out[c] = sparse_distance(
                    &self.rows, i, self.centers + c * self.rows.d, &self.precise[c], buffer
                )

    cdef void measure(self, Py_ssize_t i, Py_ssize_t first, double* out) noexcept nogil:
        """Write the distances, rounded once, to the vector of centres that starts at `first`."""
        cdef Entries row = entries_of(&self.rows, i)
        cdef vd high = d_load(self.squares + first), low = d_load(self.remainders + first)
        cdef vd center, gap
        cdef Py_ssize_t j
        for j in range(row.count):  # Exchange the column's term of |c|^2 for that of |x - c|^2.
            center = d_load(self.columns + row.columns[j] * self.padded_k + first)
            gap = d_sub(d_splat(row.values[j]), center)
            d_add_exactly(&high, &low, d_mul(center, d_sub(d_splat(0), center)))
            d_add_exactly(&high, &low, d_mul(gap, gap))
        d_store(out + first, d_add(high, low))

    cdef double* fill(self, Py_ssize_t start, Py_ssize_t count, char* scratch) noexcept nogil:
        cdef double* buffer = <double*>take_scratch(&scratch, self.rows.d * sizeof(double))
        cdef double* out = <double*>scratch
        cdef Py_ssize_t i
        cdef Scores scores
        for i in range(start, start + count):
            self.score(i, out, &scores)
            self.complete(i, &scores, buffer, out)
            out += self.padded_k
        return <double*>scratch


cdef class Hamerly(Pass):
    """A row is skipped until its centre's drift, plus the longest step of each pass, could have
    used up its lead over the second nearest (Hamerly)."""

    cdef SparsePairs pairs
    cdef double* leads  # For each row: its lead, plus its centre's drift at that time.
    cdef double* drift

    def __init__(self, Source source not None, Py_ssize_t k):
        Pass.__init__(self, source, k)
        self.pairs = SparsePairs(source, k)
        self.cut(self.rows.n, self.pairs.row_cycles, 256, 16)
        self.scratch_size = self.pairs.fill_scratch + 4 * k + 8 * self.block_rows
        self.leads = <double*>allocate(self.memory, self.rows.n * sizeof(double))
        self.drift = <double*>allocate(self.memory, k * sizeof(double), True)

    cdef int prepare(self, ThreadPool pool) except -1:
        cdef Py_ssize_t c
        cdef double longest = 0
        self.pairs.load(pool, self.centers)
        self.common, self.common_size = <const char*>self.pairs.columns, 0
        if self.fresh or self.compared * self.rows.width > 8 * self.rows.d * pool.started:
            self.common_size = self.rows.d * self.pairs.padded_k * sizeof(double)
        if not self.fresh:
            for c in range(self.k):
                longest = max(longest, self.pairs.drifts[c])
            for c in range(self.k):
                self.drift[c] = self.drift[c] + self.pairs.drifts[c] + longest
                self.drift[c] *= 1 + FEW_ROUNDINGS
        return 0

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t i, size, start = 0, count = 0, width = self.pairs.padded_k
        cdef Py_ssize_t* active = <Py_ssize_t*>take_scratch(&scratch, 8 * self.block_rows)
        cdef int32_t* near = <int32_t*>take_scratch(&scratch, self.k * sizeof(int32_t))
        cdef double* buffer = <double*>take_scratch(&scratch, self.rows.d * sizeof(double))
        cdef double* values = <double*>scratch
        cdef Scores[BATCH] scores
        for i in range(block.start, block.stop):
            active[count] = i
            count += self.fresh or not self.leads[i] > self.drift[self.label[i]]
        self.logs[block.index].compared = count
        # A choice is one long chain of steps, so those of a batch are made together, to overlap.
        while start < count:
            size = min(count - start, <Py_ssize_t>(BATCH if width <= WIDE * HALF else 1))
            for i in range(size):
                if width == HALF:
                    self.pairs.score_few(active[start + i], values + i * width, &scores[i])
                else:
                    self.pairs.score(active[start + i], values + i * width, &scores[i])
            for i in range(size):
                set_label(
                    &self.logs[block.index], self.label, active[start + i],
                    self.choose(active[start + i], &scores[i], values + i * width, near, buffer),
                )
            start += size

    cdef inline int32_t choose(
        self, Py_ssize_t i, const Scores* scores, double* values, int32_t* near, double* buffer
    ) noexcept nogil:
        """Return row i's label, and note its lead."""
        cdef double least = d_least(scores.low), length = scores.length
        cdef int32_t label = position_of(least, values, self.pairs.padded_k)
        cdef double margin = MARGIN * (entries_of(&self.rows, i).count + FIXED_TERMS)
        cdef double best = max(least + length, 0.0), second = runner_up(scores, least) + length
        best += margin * (length + best)  # At least the least distance.
        second = second * (1 - margin) - margin * length  # At most any other.
        self.leads[i] = 0
        if not (label >= 0 and best < INFINITY):
            return -1
        if second > best:
            self.leads[i] = (sqrt(second) - sqrt(best) + self.drift[label]) * (1 - FEW_ROUNDINGS)
            return label
        cdef double limit = best + 2 * margin * (length + best) - length
        cdef Py_ssize_t c, count = 0
        for c in range(self.k):
            near[count] = <int32_t>c
            count += values[c] <= limit
        if self.rows.d > NARROW_SPARSE:
            return self.closest_wide(i, near, count, values, buffer)
        cdef const double* x = read_row(&self.rows, i, buffer)
        return closest(x, self.centers, self.rows.d, near, count, NULL)

    cdef int32_t closest_wide(
        self, Py_ssize_t i, const int32_t* near, Py_ssize_t count, double* values, double* buffer
    ) noexcept nogil:
        """Return the nearest of some ascending centres, the lowest on a tie."""
        cdef Py_ssize_t at, rivals = 0, measured = 0, d = self.rows.d
        cdef int32_t c, best = near[0]
        cdef double largest = 0, limit
        for at in range(count):
            c = near[at]
            if c >= measured:
                self.pairs.measure(i, c // HALF * HALF, values)
                measured = (c // HALF + 1) * HALF
            largest = max(largest, self.pairs.squares[c])
            best = c if values[c] < values[best] else best
        if values[best] > CANCELLED * largest:
            return best
        limit = values[best] + FEW_ROUNDINGS * fabs(values[best]) + 2 * TWO_PART_ERROR * largest
        for at in range(count):
            rivals += values[near[at]] <= limit
        if rivals == 1:
            return best
        cdef const double* x = read_row(&self.rows, i, buffer)
        best = -1
        for at in range(count):
            c = near[at]
            if values[c] <= limit:
                values[c] = rounded_once(x, self.centers + c * d, d)
                best = c if best < 0 or values[c] < values[best] else best
        return best
