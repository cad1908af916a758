"""Each cluster's weighted sum in float64, kept up to date from the rows that moved."""

import numpy as np

cimport numpy as cnp
from libc.math cimport sqrt
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from ..assign.base cimport Move, Pass
from ..distance.exact cimport distance, square
from ..rows.access cimport (
    Entries,
    batch_rows,
    entries_of,
    prefetch_row,
    read_row,
    read_rows,
    rows_ahead,
    weight_of,
)
from ..rows.rows cimport Rows
from ..rows.source cimport Source
from ..runtime.buffers cimport aligned_zeros, allocate, doubles, ints
from ..runtime.simd cimport HALF, d_add, d_load, d_mul, d_splat, d_store, round_up
from ..runtime.thread_pool cimport Block, Job, ThreadPool

cnp.import_array()

cdef enum:  # The columns that follow a cluster's d sums.
    WEIGHT
    COUNT  # Of rows with positive weight; exact, unlike the weight.
    REMOVED  # The squared sizes of the terms taken away, whose rounding error stays behind.
    EXTRA

cdef enum:
    STRIPE_VALUES = 1 << 20  # In all stripes. Fresh memory is slow, and they are added up serially.


cdef inline void add_dense(
    double* total, const double* x, Py_ssize_t d, double weight
) noexcept nogil:
    cdef Py_ssize_t j, at
    for j in range(d // HALF):
        at = j * HALF
        d_store(total + at, d_add(d_load(total + at), d_mul(d_load(x + at), d_splat(weight))))
    at = d // HALF * HALF
    for j in range(HALF - 1):  # Unrolled, with none of a vector loop's set-up.
        if at + j == d:
            break
        total[at + j] += weight * x[at + j]


cdef inline bint reaches(const double* total, Py_ssize_t d, double limit) noexcept nogil:
    """Say whether the squared length of `total` reaches `limit`, reading no more than needed."""
    cdef Py_ssize_t start = 0
    while limit > 0 and start < d:
        limit -= square(total + start, min(d - start, 64))
        start += 64
    return not limit > 0


cdef class Means(Job):
    cdef Py_ssize_t k, d, width
    cdef const double* sums
    cdef const double* anchor
    cdef const double* old
    cdef double* new
    cdef double* shifts
    cdef bint unit
    cdef double relaxation

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t c, j, d = self.d
        cdef const double* total
        cdef double* new
        cdef double weight
        for c in range(block.start, block.stop):
            total, new = self.sums + c * self.width, self.new + c * d
            weight = sqrt(square(total, d)) if self.unit else total[d + WEIGHT]
            if weight > 1e-12 * total[d + WEIGHT]:
                for j in range(d):
                    new[j] = total[j] / weight
                for j in range(d if self.anchor else 0):
                    new[j] += self.anchor[j]
                if self.relaxation != 1:
                    self.overshoot(self.old + c * d, new)
            else:
                memcpy(new, self.old + c * d, d * sizeof(double))
            self.shifts[c] = distance(new, self.old + c * d, d)

    cdef inline void overshoot(self, const double* old, double* new) noexcept nogil:
        cdef Py_ssize_t j, d = self.d
        cdef double factor = self.relaxation - 1
        for j in range(d):
            new[j] += factor * (new[j] - old[j])
        if self.unit:  # Beyond the chord between two unit vectors, a length is at least 1.
            factor = 1 / sqrt(square(new, d))
            for j in range(d):
                new[j] *= factor


cdef class ClusterSums(Job):
    """Sums of `row - anchor` for k clusters. The anchor must make that subtraction exact.

    Rows are cut into stripes by shape alone, and stripes are added in order, so the thread count
    never changes a bit. Threads that outnumber the stripes divide the clusters between them.
    """

    cdef Source source
    cdef Rows rows
    cdef Py_ssize_t k, width, stripes, shares, count
    cdef const double* anchor
    cdef readonly object table
    cdef readonly object shifts  # Each centre's, squared, in the last call of `means`.
    cdef double* sums
    cdef double* partial
    cdef Means averaging
    cdef double* peaks  # The most weight that each cluster has had.
    cdef const int32_t* labels
    cdef const Move* moves  # NULL when every row is added.

    def __init__(self, Source source not None, Py_ssize_t k, anchor):
        self.source, self.rows, self.k = source, source.rows, k
        self.width = round_up(self.rows.d + EXTRA, 8 if self.rows.d >= 8 else 1)
        self.memory.append(anchor)
        self.anchor = doubles(anchor, self.rows.d)
        self.table = aligned_zeros(k, self.width)
        self.sums = doubles(self.table, k * self.width)
        self.peaks = <double*>allocate(self.memory, k * sizeof(double), True)
        self.scratch_size = 2 * batch_rows(&self.rows) * self.rows.d * sizeof(double)
        cdef Means job = Means()
        job.k, job.d, job.width = k, self.rows.d, self.width
        job.sums, job.anchor = self.sums, self.anchor
        self.shifts = np.zeros(k)
        job.shifts = doubles(self.shifts, k)
        job.cut(k, 10 + job.d, 256, 1)
        self.averaging = job

    @property
    def weights(self):
        return self.table[:, self.rows.d + WEIGHT]

    cdef Py_ssize_t stripes_for(self, Py_ssize_t count) noexcept:
        cdef double work = count * (self.rows.width + 16)
        cdef double size = self.k * self.width
        return max(1, <Py_ssize_t>min(64.0, work / (8 * size + 12000), STRIPE_VALUES / size))

    cdef int tally(self, ThreadPool pool, const Move* moves, Py_ssize_t count) except -1:
        cdef Py_ssize_t stripe, i, size = self.k * self.width
        self.moves, self.count = moves, count
        self.stripes = self.stripes_for(count)
        if self.stripes > 1 and not self.partial:
            self.partial = <double*>allocate(
                self.memory, self.stripes_for(self.rows.n) * (size + 8) * sizeof(double)
            )
        self.shares = 1
        if self.rows.d >= 64 or 8 * size > STRIPE_VALUES:
            self.shares = (pool.size + self.stripes - 1) // self.stripes
        self.blocks = self.stripes * self.shares
        self.cycles = count * (self.rows.width + 16)
        pool.run(self)
        for stripe in range(1, self.stripes):
            for i in range(size):
                self.sums[i] += self.partial[stripe * (size + 8) + i]
        return 0

    def recount(self, ThreadPool pool not None, labels):
        """Add up every row afresh."""
        cdef Py_ssize_t c
        self.labels = ints(labels, self.rows.n)
        memset(self.sums, 0, self.k * self.width * sizeof(double))
        self.tally(pool, NULL, self.rows.n)
        for c in range(self.k):
            self.peaks[c] = self.sums[c * self.width + self.rows.d + WEIGHT]

    def follow(self, ThreadPool pool not None, Pass done not None):
        """Catch up with a pass."""
        cdef Py_ssize_t c
        cdef double* extra
        cdef bint inexact = False
        if done.fresh or 3 * done.moved > self.rows.n:
            return self.recount(pool, done.labels)
        self.tally(pool, done.moves, done.moved)
        for c in range(self.k):
            extra = self.sums + c * self.width + self.rows.d
            if extra[COUNT] == 0 and self.peaks[c]:
                memset(extra - self.rows.d, 0, self.width * sizeof(double))
                self.peaks[c] = 0
            self.peaks[c] = max(self.peaks[c], extra[WEIGHT])
            # Start afresh once a huge or heavy row has left, or it could cost the rest digits.
            inexact |= self.peaks[c] > 4096 * extra[WEIGHT]
            inexact |= not reaches(extra - self.rows.d, self.rows.d, extra[REMOVED] * 1e-7)
        if inexact:
            self.recount(pool, done.labels)

    def means(self, ThreadPool pool not None, previous, bint unit, double relaxation=1):
        """Return the clusters' means, how many have no weight, and the sum of squared shifts.

        `unit` scales each mean to length 1. A cluster with no weight, or then with no direction,
        keeps its previous centre. A centre moves `relaxation` times as far as its mean asks.
        """
        cdef Py_ssize_t c, empty = 0, d = self.rows.d
        cdef double shift = 0
        cdef Means job = self.averaging
        result = np.empty((self.k, d))
        job.old, job.new, job.unit = doubles(previous, self.k * d), doubles(result, 0), unit
        job.relaxation = relaxation
        pool.run(job)
        for c in range(self.k):
            empty += self.sums[c * self.width + d + COUNT] == 0
            shift += job.shifts[c]
        return result, empty, shift

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t c, stripe = block.index // self.shares, share = block.index % self.shares
        cdef Py_ssize_t start = self.count * stripe // self.stripes
        cdef Py_ssize_t stop = self.count * (stripe + 1) // self.stripes
        cdef Py_ssize_t low = self.k * share // self.shares
        cdef Py_ssize_t high = self.k * (share + 1) // self.shares
        cdef double* sums = self.sums
        if stripe:
            sums = self.partial + stripe * (self.k * self.width + 8)
            for c in range(low, high):
                memset(sums + c * self.width, 0, self.width * sizeof(double))
        if self.moves or self.rows.starts or self.rows.d >= 64 or self.shares > 1:
            self.add_singly(sums, start, stop, low, high, <double*>scratch)
        else:
            self.add_batches(sums, start, stop, <double*>scratch)

    cdef inline const double* anchored(
        self, const double* x, Py_ssize_t count, double* out
    ) noexcept nogil:
        cdef Py_ssize_t i, j, d = self.rows.d
        if not self.anchor:
            return x
        for i in range(count):
            for j in range(d):
                out[i * d + j] = x[i * d + j] - self.anchor[j]
        return out

    cdef void add_batches(
        self, double* sums, Py_ssize_t start, Py_ssize_t stop, double* buffer
    ) noexcept nogil:
        cdef Py_ssize_t i, count, d = self.rows.d
        cdef const double* x
        cdef double* total
        cdef double weight
        while start < stop:
            count = min(batch_rows(&self.rows), stop - start)
            x = self.anchored(read_rows(&self.rows, start, count, buffer), count, buffer)
            for i in range(start, start + count):
                weight = weight_of(&self.rows, i)
                if weight > 0:
                    total = sums + self.labels[i] * self.width
                    add_dense(total, x, d, weight)
                    total[d + WEIGHT] += weight
                    total[d + COUNT] += 1
                x += d
            start += count

    cdef inline Move move_at(self, Py_ssize_t i) noexcept nogil:
        return self.moves[i] if self.moves else Move(i, -1, self.labels[i])

    cdef void add_singly(
        self, double* sums, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t low, Py_ssize_t high,
        double* buffer,
    ) noexcept nogil:
        """Apply the moves, or add the rows, from `start` to `stop` for clusters `low` to `high`."""
        cdef Py_ssize_t i, j, d = self.rows.d, ahead = rows_ahead(&self.rows) * self.shares
        cdef Move move
        cdef Entries row
        cdef const double* x = NULL
        cdef double* total
        cdef double weight, sign
        cdef int32_t label
        for i in range(start, stop):
            move = self.move_at(min(i + ahead, stop - 1))
            if low <= move.old < high or low <= move.new < high:
                prefetch_row(&self.rows, move.row)
            move = self.move_at(i)
            weight = weight_of(&self.rows, move.row)
            if not (weight > 0 and (low <= move.old < high or low <= move.new < high)):
                continue
            if self.rows.starts:
                row = entries_of(&self.rows, move.row)
            else:
                x = self.anchored(read_row(&self.rows, move.row, buffer), 1, buffer)
            for sign in (-1.0, 1.0):
                label = move.old if sign < 0 else move.new
                if low <= label < high:
                    total = sums + label * self.width
                    if self.rows.starts:
                        for j in range(row.count):
                            total[row.columns[j]] += sign * weight * row.values[j]
                    else:
                        add_dense(total, x, d, sign * weight)
                    total[d + WEIGHT] += sign * weight
                    total[d + COUNT] += sign
                    if sign < 0:
                        total[d + REMOVED] += weight * weight * (
                            square(row.values, row.count) if self.rows.starts else square(x, d)
                        )
