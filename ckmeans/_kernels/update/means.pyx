"""Each cluster's weighted sum in float64, kept up to date from the rows that moved."""

cimport numpy as cnp
from cython cimport floating
from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from ..assign.base cimport Move, Pass
from ..distance.exact cimport distance, square
from ..rows.access cimport (
    address,
    batch_rows,
    is_plain,
    prefetch_bytes,
    prefetch_row,
    read_rows,
    rows_ahead,
    weight_of,
)
from ..rows.rows cimport Rows
from ..rows.source cimport Source
from ..runtime.buffers cimport aligned_zeros, allocate, doubles, ints, new_matrix
from ..runtime.simd cimport shared_add, shared_swap
from ..runtime.thread_pool cimport Block, Job, ThreadPool
from .sums cimport (
    COUNT,
    WEIGHT,
    add_dense,
    anchored,
    has_lost_digits,
    move_row,
    remove_dense,
    sum_width,
    write_mean,
)

cnp.import_array()

cdef enum:
    STRIPE_VALUES = 1 << 20  # In all stripes. Fresh memory is slow.
    PARTS = 4


cdef inline int parts_for(Py_ssize_t d) noexcept nogil:
    """Narrow neighbours that share a sum would wait for each other, so far parts take turns.

    Every loop below keeps that order, so neither the rows' layout nor the threads change a bit.
    """
    return PARTS if 2 <= d <= 5 else 1


cdef class Means(Job):
    cdef Py_ssize_t k, d, width
    cdef const double* sums
    cdef const double* anchor
    cdef const double* old
    cdef double* new
    cdef double* shifts
    cdef bint unit
    cdef int64_t empty

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t c, d = self.d
        cdef const double* old
        cdef double* new
        for c in range(block.start, block.stop):
            old, new = self.old + c * d, self.new + c * d
            write_mean(self.sums + c * self.width, d, self.anchor, self.unit, old, new)
            self.shifts[c] = distance(new, old, d)
            if self.sums[c * self.width + d + COUNT] == 0:
                shared_add(&self.empty, 1)


cdef class CheckSums(Job):
    cdef Py_ssize_t d
    cdef double* sums
    cdef double* peaks  # The most weight that each cluster has had.
    cdef int64_t inexact

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t c
        for c in range(block.start, block.stop):
            if has_lost_digits(self.sums + c * sum_width(self.d), self.d, self.peaks + c):
                shared_swap(&self.inexact, True)


cdef class Explained(Job):
    cdef Py_ssize_t d
    cdef const double* sums
    cdef bint unit
    cdef double* parts

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t c, d = self.d
        cdef const double* total
        for c in range(block.start, block.stop):
            total = self.sums + c * sum_width(d)
            if self.unit:
                self.parts[c] = 2 * sqrt(square(total, d)) - total[d + WEIGHT]
            else:
                self.parts[c] = square(total, d) / total[d + WEIGHT] if total[d + COUNT] else 0


cdef class AddStripes(Job):
    cdef double* sums  # Those of the first stripe.
    cdef const double* partial
    cdef Py_ssize_t stripes

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t stripe, i
        cdef double* sums = self.sums
        cdef const double* partial
        for stripe in range(1, self.stripes):
            partial = self.partial + stripe * (self.all_rows + 8)
            for i in range(block.start, block.stop):
                sums[i] += partial[i]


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
    cdef double* sums
    cdef double* partial
    cdef AddStripes adding
    cdef Means averaging
    cdef CheckSums checking
    cdef Explained explaining
    cdef const int32_t* labels
    cdef const Move* moves  # NULL when every row is added.

    def __init__(self, Source source not None, Py_ssize_t k, anchor):
        self.source, self.rows, self.k = source, source.rows, k
        self.width = sum_width(self.rows.d)
        self.memory.append(anchor)
        self.anchor = doubles(anchor, self.rows.d)
        self.table = aligned_zeros(k, self.width)
        self.sums = doubles(self.table, k * self.width)
        self.scratch_size = batch_rows(&self.rows) * self.rows.d * sizeof(double)
        cdef Means job = Means()
        job.k, job.d, job.width = k, self.rows.d, self.width
        job.sums, job.anchor = self.sums, self.anchor
        job.shifts = <double*>allocate(self.memory, k * sizeof(double))
        job.cut(k, 10 + 4 * job.d, 256, 1)
        self.averaging, self.adding = job, AddStripes()
        self.checking, self.explaining = CheckSums(), Explained()
        self.adding.sums = self.checking.sums = self.sums
        self.checking.d = self.explaining.d = job.d
        self.checking.peaks = <double*>allocate(self.memory, k * sizeof(double), True)
        self.checking.cut(k, 20 + 4 * min(job.d, 100), 256, 8)
        self.explaining.sums, self.explaining.parts = self.sums, job.shifts
        self.explaining.cut(k, 10 + job.d, 256, 8)

    @property
    def weights(self):
        return self.table[:, self.rows.d + WEIGHT]

    cdef Py_ssize_t stripes_for(self, Py_ssize_t count) noexcept:
        cdef double work = count * (self.rows.width + 16)
        cdef double size = self.k * self.width
        return max(1, <Py_ssize_t>min(64.0, work / (8 * size + 12000), STRIPE_VALUES / size))

    cdef int tally(self, ThreadPool pool, const Move* moves, Py_ssize_t count) except -1:
        cdef Py_ssize_t size = self.k * self.width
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
        if self.stripes > 1:
            self.adding.partial, self.adding.stripes = self.partial, self.stripes
            self.adding.cut(size, self.stripes / 2.0, 64, 8)
            pool.run(self.adding)
        return 0

    def recount(self, ThreadPool pool not None, labels):
        """Add up every row afresh."""
        cdef Py_ssize_t c
        self.labels = ints(labels, self.rows.n)
        self.tally(pool, NULL, self.rows.n)
        for c in range(self.k):
            self.checking.peaks[c] = self.sums[c * self.width + self.rows.d + WEIGHT]

    def follow(self, ThreadPool pool not None, Pass done not None):
        """Catch up with a pass."""
        if done.fresh or done.moved * (3 if self.rows.d < 32 else 1.6) > self.rows.n:
            return self.recount(pool, done.labels)
        self.tally(pool, done.moves, done.moved)
        self.checking.inexact = False
        pool.run(self.checking)
        if self.checking.inexact:
            self.recount(pool, done.labels)

    def explained(self, ThreadPool pool not None, bint unit):
        """Return how much less the SSE is about the clusters' means than about the anchor."""
        cdef Py_ssize_t c
        cdef double result = 0
        self.explaining.unit = unit
        pool.run(self.explaining)
        for c in range(self.k):
            result += self.explaining.parts[c]
        return result

    def means(self, ThreadPool pool not None, previous, bint unit):
        """Return the clusters' means, how many have no weight, and the sum of squared shifts.

        `unit` scales each mean to length 1. A cluster with no weight, or then with no direction,
        keeps its previous centre.
        """
        cdef Py_ssize_t c, d = self.rows.d
        cdef double shift = 0
        cdef Means job = self.averaging
        result = new_matrix(self.k, d)
        job.old, job.new, job.unit = doubles(previous, self.k * d), doubles(result, 0), unit
        job.empty = 0
        pool.run(job)
        for c in range(self.k):
            shift += job.shifts[c]
        return result, job.empty, shift

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t stripe = block.index // self.shares, share = block.index % self.shares
        cdef Py_ssize_t start = self.count * stripe // self.stripes
        cdef Py_ssize_t stop = self.count * (stripe + 1) // self.stripes
        cdef Py_ssize_t low = self.k * share // self.shares
        cdef Py_ssize_t high = self.k * (share + 1) // self.shares
        cdef double* sums = self.sums
        if stripe:
            sums = self.partial + stripe * (self.k * self.width + 8)
        if stripe or not self.moves:
            memset(sums + low * self.width, 0, (high - low) * self.width * sizeof(double))
        cdef bint in_place = not (self.anchor or self.rows.starts or self.shares > 1)
        if in_place and is_plain(&self.rows, cnp.NPY_FLOAT32):
            self.add_in_place(<const float*>self.rows.data, sums, start, stop)
        elif in_place and is_plain(&self.rows, cnp.NPY_FLOAT64):
            self.add_in_place(<const double*>self.rows.data, sums, start, stop)
        elif self.moves or self.rows.starts or self.rows.d >= 16 or self.shares > 1:
            self.add_singly(sums, start, stop, low, high, <double*>scratch)
        else:
            self.add_batches(sums, start, stop, <double*>scratch)

    cdef inline void add_in_place(
        self, const floating* x, double* sums, Py_ssize_t start, Py_ssize_t stop
    ) noexcept nogil:
        """Apply the moves, or add the rows, from `start` to `stop`. `x` gives the rows' type."""
        if self.rows.d == 2:
            self.add_in_parts(x, 2, sums, start, stop)
        elif self.rows.d == 3:
            self.add_in_parts(x, 3, sums, start, stop)
        elif self.rows.d == 4:
            self.add_in_parts(x, 4, sums, start, stop)
        elif self.rows.d == 5:
            self.add_in_parts(x, 5, sums, start, stop)
        else:
            self.add_in_parts(x, self.rows.d, sums, start, stop)

    cdef inline void add_in_parts(
        self, const floating* x, Py_ssize_t d, double* sums, Py_ssize_t start, Py_ssize_t stop
    ) noexcept nogil:
        cdef Rows rows = self.rows
        cdef int part, parts = parts_for(d)
        cdef Py_ssize_t i, first, width = sum_width(d), last = self.count - 1
        cdef Py_ssize_t length = (stop - start + parts - 1) // parts
        cdef Py_ssize_t ahead = rows_ahead(&rows) // parts
        cdef Py_ssize_t size = min(d * <Py_ssize_t>sizeof(floating), 4096)
        cdef const Move* moves = self.moves
        cdef const int32_t* labels = self.labels
        cdef double weight
        for first in range(start, start + length if moves else start):
            for part in range(parts):
                i = first + part * length
                if i < stop:
                    prefetch_bytes(address(&rows, moves[min(i + ahead, last)].row), size)
                    x = <const floating*>address(&rows, moves[i].row)
                    weight = weight_of(&rows, moves[i].row)
                    if weight > 0:
                        remove_dense(sums + moves[i].old * width, x, d, weight)
                        add_dense(sums + moves[i].new * width, x, d, weight)
        for first in range(start, start if moves else start + length):
            for part in range(parts):
                i = first + part * length
                if i < stop:
                    prefetch_bytes(address(&rows, min(i + ahead * parts, last)), size)
                    x, weight = <const floating*>address(&rows, i), weight_of(&rows, i)
                    if weight > 0:
                        add_dense(sums + labels[i] * width, x, d, weight)

    cdef void add_batches(
        self, double* sums, Py_ssize_t start, Py_ssize_t stop, double* buffer
    ) noexcept nogil:
        """The same for all of some narrow rows that need converting, a batch from each part."""
        cdef Py_ssize_t i, at, row, count, done = 0, d = self.rows.d, width = self.width
        cdef int part, parts = parts_for(d)
        cdef Py_ssize_t length = (stop - start + parts - 1) // parts
        cdef Py_ssize_t batch = batch_rows(&self.rows) // parts
        cdef (const double*)[PARTS] x
        cdef const int32_t* labels = self.labels
        cdef Rows rows = self.rows
        cdef double* own
        while done < length:
            for part in range(parts):
                at, own = start + part * length + done, buffer + part * batch * d
                count = min(batch, length - done, stop - at)
                if count > 0:
                    x[part] = anchored(read_rows(&rows, at, count, own), count, d, self.anchor, own)
            for i in range(min(batch, length - done)):
                for part in range(parts):
                    row = start + part * length + done + i
                    if row < stop and weight_of(&rows, row) > 0:
                        add_dense(
                            sums + labels[row] * width, x[part] + i * d, d, weight_of(&rows, row)
                        )
            done += batch

    cdef inline Move move_at(self, Py_ssize_t i) noexcept nogil:
        return self.moves[i] if self.moves else Move(i, -1, self.labels[i])

    cdef void add_singly(
        self, double* sums, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t low, Py_ssize_t high,
        double* buffer,
    ) noexcept nogil:
        """The same for rows of any kind, but only for clusters `low` to `high`."""
        cdef Py_ssize_t i, first, d = self.rows.d
        cdef int part, parts = parts_for(d)
        cdef Py_ssize_t length = (stop - start + parts - 1) // parts
        cdef Py_ssize_t ahead = rows_ahead(&self.rows) * self.shares // parts
        cdef Move move
        cdef double* old
        cdef double* new
        for first in range(start, start + length):
            for part in range(parts):
                i = first + part * length
                if i >= stop:
                    break
                move = self.move_at(min(i + ahead, stop - 1))
                if low <= move.old < high or low <= move.new < high:
                    prefetch_row(&self.rows, move.row)
                move = self.move_at(i)
                old = sums + move.old * self.width if low <= move.old < high else NULL
                new = sums + move.new * self.width if low <= move.new < high else NULL
                if old or new:
                    move_row(&self.rows, move.row, d, self.anchor, old, new, buffer)
