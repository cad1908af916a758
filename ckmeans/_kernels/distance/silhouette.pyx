"""Each row's mean distance to its own cluster and to the nearest other, in linear memory.

The rows are sorted by cluster and taken a strip at a time. A strip is measured against itself and
all later rows, and each distance to a later row counts for both ends. So a row meets the others in
their order, and needs only one running sum, which is settled whenever a cluster ends. Sums are cut
by the data's shape alone, so any number of threads gives the same bits.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY, asin, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memset

from ..runtime.buffers cimport allocate, doubles, ints, sizes
from ..runtime.simd cimport HALF, d_add, d_load, d_mul, d_splat, d_store, vd
from ..runtime.thread_pool cimport Block, Job, ThreadPool
from .all_pairs cimport BATCH, AllPairs

cnp.import_array()

cdef enum:
    MOST_BLOCKS = 64


cdef inline double weighted_sum(
    const double* values, const double* weights, Py_ssize_t count
) noexcept nogil:
    cdef double[HALF] lanes
    cdef double total = 0
    cdef vd sums = d_splat(0)
    cdef Py_ssize_t i
    if count >= HALF:
        for i in range(count // HALF):
            sums = d_add(sums, d_mul(d_load(values + i * HALF), d_load(weights + i * HALF)))
        d_store(lanes, sums)
        for i in range(HALF):
            total += lanes[i]
    for i in range(count // HALF * HALF, count):
        total += values[i] * weights[i]
    return total


cdef class SparseStrip(AllPairs):
    """Squared distances from CSR rows to a strip of those rows, whose entries it sorts by column.

    They are |x|^2 + |y|^2 - 2 x.y, which costs only the shared entries, unless over ten bits
    cancel. Each row's columns must ascend.
    """

    cdef const Py_ssize_t* starts
    cdef const int32_t* places
    cdef const double* values
    cdef double* squares
    cdef Py_ssize_t first, last
    cdef Py_ssize_t* column_starts  # With the counts, each column's span in the two arrays below.
    cdef Py_ssize_t* column_counts
    cdef int32_t* strip_rows
    cdef double* strip_values

    def __init__(self, starts, places, values, Py_ssize_t d, Py_ssize_t height):
        cdef Py_ssize_t row, at, n = len(starts) - 1, size = len(values)
        self.memory += [starts, places, values]
        self.starts, self.places = sizes(starts, n + 1), ints(places, size)
        self.values = doubles(values, size)
        self.rows.n, self.k, self.padded_k = n, height, height
        self.fill_scratch = BATCH * height * sizeof(double)
        self.row_cycles = height + 20.0 * size / n
        self.squares = <double*>allocate(self.memory, n * sizeof(double), True)
        self.column_starts = <Py_ssize_t*>allocate(self.memory, d * sizeof(Py_ssize_t), True)
        self.column_counts = <Py_ssize_t*>allocate(self.memory, d * sizeof(Py_ssize_t), True)
        self.strip_rows = <int32_t*>allocate(self.memory, size * sizeof(int32_t))
        self.strip_values = <double*>allocate(self.memory, size * sizeof(double))
        for row in range(n):
            for at in range(self.starts[row], self.starts[row + 1]):
                self.squares[row] += self.values[at] * self.values[at]

    cdef int load(self, ThreadPool pool, const double* unused) except -1:
        """Move on to the next strip."""
        cdef Py_ssize_t at, row, column, end = 0
        for at in range(self.starts[self.first], self.starts[self.last]):
            self.column_starts[self.places[at]] = self.column_counts[self.places[at]] = 0
        self.first, self.last = self.last, min(self.last + self.k, self.rows.n)
        for at in range(self.starts[self.first], self.starts[self.last]):
            self.column_counts[self.places[at]] += 1
        for row in range(self.first, self.last):
            for at in range(self.starts[row], self.starts[row + 1]):
                column = self.places[at]
                if not self.column_starts[column]:  # Its first entry. Spans fill from their ends.
                    end += self.column_counts[column]
                    self.column_starts[column] = end
                self.column_starts[column] -= 1
                self.strip_rows[self.column_starts[column]] = <int32_t>(row - self.first)
                self.strip_values[self.column_starts[column]] = 2 * self.values[at]
        return 0

    cdef double* fill(self, Py_ssize_t start, Py_ssize_t count, char* scratch) noexcept nogil:
        cdef Py_ssize_t row, i, at, span, height = self.last - self.first
        cdef const double* squares = self.squares + self.first
        cdef double* out = <double*>scratch
        for row in range(start, start + count):
            for i in range(height):
                out[i] = self.squares[row] + squares[i]
            for at in range(self.starts[row], self.starts[row + 1]):
                span = self.column_starts[self.places[at]]
                for i in range(span, span + self.column_counts[self.places[at]]):
                    out[self.strip_rows[i]] -= self.values[at] * self.strip_values[i]
            for i in range(height):
                if 1024 * out[i] < self.squares[row] + squares[i]:
                    out[i] = self.by_differences(row, self.first + i)
            out += self.k
        return <double*>scratch

    cdef double by_differences(self, Py_ssize_t one, Py_ssize_t other) noexcept nogil:
        cdef Py_ssize_t a = self.starts[one], a_end = self.starts[one + 1]
        cdef Py_ssize_t b = self.starts[other], b_end = self.starts[other + 1]
        cdef double gap, total = 0
        cdef bint in_a, in_b
        while a < a_end or b < b_end:
            in_a = a < a_end and (b == b_end or self.places[a] <= self.places[b])
            in_b = b < b_end and (a == a_end or self.places[b] <= self.places[a])
            gap = (self.values[a] if in_a else 0.0) - (self.values[b] if in_b else 0.0)
            total += gap * gap
            a, b = a + in_a, b + in_b
        return total


cdef class MeanDistances(Job):
    """`own` and `other` are complete once every strip has been added, in order.

    Cluster c is rows `starts[c]` to `starts[c + 1]`, and is not empty. A strip is as many rows as
    `pairs` has centres. `root` takes the root of what `pairs` measures, and `arc` then turns those
    chords of the unit sphere into half their angles. A row alone in its cluster has NaN for `own`.
    """

    cdef readonly object own, other
    cdef AllPairs pairs
    cdef bint root, arc
    cdef Py_ssize_t first, last  # The strip is rows first to last - 1.
    cdef const int32_t* labels
    cdef const Py_ssize_t* starts
    cdef const double* weights
    cdef const double* totals  # Each cluster's weight.
    cdef double* own_means
    cdef double* other_means
    cdef double* running
    # The strip's sums over the later rows of one block in one cluster. Both only rise along the
    # rows, so the block's number plus the cluster's is different for each such piece.
    cdef double* pieces

    def __init__(self, AllPairs pairs not None, labels, starts, weights, bint root, bint arc):
        cdef Py_ssize_t n = pairs.rows.n, k = len(starts) - 1
        self.pairs, self.root, self.arc = pairs, root, arc
        totals = np.add.reduceat(weights, starts[:k])
        self.own, self.other = np.full(n, np.nan), np.full(n, INFINITY)
        self.memory += [labels, starts, weights, totals]
        self.labels, self.starts = ints(labels, n), sizes(starts, k + 1)
        self.weights, self.totals = doubles(weights, n), doubles(totals, k)
        self.own_means, self.other_means = doubles(self.own, n), doubles(self.other, n)
        self.running = <double*>allocate(self.memory, n * sizeof(double), True)
        self.pieces = <double*>allocate(self.memory, (MOST_BLOCKS + k) * pairs.k * sizeof(double))
        self.scratch_size = pairs.fill_scratch

    def add_strip(self, ThreadPool pool not None, strip):
        """Take the next rows in float64, filled up with any rows, or None for a SparseStrip."""
        cdef Py_ssize_t index, n = self.pairs.rows.n
        self.first, self.last = self.last, min(self.last + self.pairs.k, n)
        if self.first == n:
            raise ValueError("every strip has been added")
        self.pairs.load(pool, doubles(strip, self.pairs.k * self.pairs.rows.d))
        self.cut(n - self.first, self.pairs.row_cycles + 2 * self.pairs.k, MOST_BLOCKS, BATCH)
        pool.run(self)
        for index in range(self.blocks):
            self.add_pieces(self.block_at(index))

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t r, row, count, start = self.first + block.start
        cdef Py_ssize_t stop = self.first + block.stop, later = max(start, self.last)
        cdef double* distances
        while start < stop:
            count = min(<Py_ssize_t>BATCH, stop - start)
            distances = self.pairs.fill(start, count, scratch)
            for r in range(count):
                row = start + r
                self.finish(distances)
                self.add_to_row(row, distances)
                if row >= later:
                    self.add_to_strip(row, distances, block.index, row == later)
                distances += self.pairs.padded_k
            start += count

    cdef inline void finish(self, double* distances) noexcept nogil:
        cdef Py_ssize_t i, height = self.last - self.first
        if self.root:
            for i in range(height):
                distances[i] = sqrt(distances[i])
        if self.arc:
            for i in range(height):
                distances[i] = asin(min(distances[i] / 2, 1.0))

    cdef inline void add_to_row(self, Py_ssize_t row, const double* distances) noexcept nogil:
        cdef Py_ssize_t stop, start = self.first
        cdef int32_t cluster = self.labels[start]
        while start < self.last:
            stop = min(self.starts[cluster + 1], self.last)
            self.running[row] += weighted_sum(
                distances + start - self.first, self.weights + start, stop - start
            )
            if stop == self.starts[cluster + 1]:
                self.settle(row, cluster)
            start, cluster = stop, cluster + 1

    cdef inline void add_to_strip(
        self, Py_ssize_t row, const double* distances, Py_ssize_t block, bint is_first
    ) noexcept nogil:
        cdef Py_ssize_t i, height = self.last - self.first
        cdef double weight = self.weights[row]
        cdef double* piece = self.pieces + (block + self.labels[row]) * self.pairs.k
        if is_first or row == self.starts[self.labels[row]]:
            memset(piece, 0, height * sizeof(double))
        for i in range(height):
            piece[i] += weight * distances[i]

    cdef void add_pieces(self, Block block) noexcept nogil:
        cdef Py_ssize_t row, start = max(self.first + block.start, self.last)
        cdef Py_ssize_t stop = self.first + block.stop
        cdef const double* piece
        cdef int32_t cluster
        while start < stop:
            cluster = self.labels[start]
            piece = self.pieces + (block.index + cluster) * self.pairs.k
            for row in range(self.first, self.last):
                self.running[row] += piece[row - self.first]
            start = self.starts[cluster + 1]
            if start <= stop:
                for row in range(self.first, self.last):
                    self.settle(row, cluster)

    cdef inline void settle(self, Py_ssize_t row, int32_t cluster) noexcept nogil:
        cdef double rest = self.totals[cluster] - self.weights[row], total = self.running[row]
        if cluster != self.labels[row]:
            self.other_means[row] = min(self.other_means[row], total / self.totals[cluster])
        elif rest > 0:
            self.own_means[row] = total / rest
        self.running[row] = 0
