"""For seeding: measure every row against a few candidate centres, and take the best one."""

cimport numpy as cnp

from ..rows.access cimport batch_rows, read_row, read_rows
from ..rows.rows cimport Rows
from ..rows.source cimport Source
from ..runtime.buffers cimport allocate, doubles, sizes
from ..runtime.simd cimport HALF, d_add, d_fma, d_load, d_max, d_splat, d_store, d_sub, vd
from ..runtime.thread_pool cimport Block, Job, ThreadPool
from .draws cimport best_gain

cnp.import_array()

cdef enum:
    MOST = 8
    ROWS = 8  # Measured together, so that no sum waits for its last term.

MOST_CANDIDATES = MOST


cdef inline void measure_rows(
    const double* x, int count, Py_ssize_t d, const double* columns, double* distances
) noexcept nogil:
    """Measure `count` rows, a constant, against a vector of candidates."""
    cdef vd[ROWS] totals
    cdef vd gap
    cdef Py_ssize_t j
    cdef int i
    for i in range(count):
        totals[i] = d_splat(0)
    for j in range(d):
        for i in range(count):
            gap = d_sub(d_load(columns + j * MOST), d_splat(x[i * d + j]))
            totals[i] = d_fma(gap, gap, totals[i])
    for i in range(count):
        d_store(distances + i * HALF, totals[i])


cdef class BestCandidate(Job):
    """One candidate a lane. `gaps` holds each row's squared distance to its centre."""

    cdef Rows rows
    cdef double* gaps
    cdef double* columns  # Column j of candidate c is columns[j * MOST + c].
    cdef double* distances  # For each vector of candidates, a vector for each row.
    cdef double* gains  # MOST for each block.
    cdef double* buffer
    cdef Py_ssize_t count, best  # `best` is -1 while they are compared.

    def __init__(self, Source source not None, gaps):
        self.memory += [source, gaps]
        self.rows, self.gaps = source.rows, doubles(gaps, source.rows.n)
        self.cut(self.rows.n, 3 + self.rows.d / 2.0, 256, 8)
        self.scratch_size = batch_rows(&self.rows) * self.rows.d * sizeof(double)
        self.columns = <double*>allocate(self.memory, MOST * self.rows.d * sizeof(double), True)
        self.distances = <double*>allocate(self.memory, MOST * self.rows.n * sizeof(double))
        self.gains = <double*>allocate(self.memory, MOST * self.blocks * sizeof(double))
        self.buffer = <double*>allocate(self.memory, self.rows.d * sizeof(double))

    def take(self, ThreadPool pool not None, candidates):
        """Return the one of these rows that lowers the weighted gaps most, and lower them."""
        cdef Py_ssize_t c, j, block
        cdef const Py_ssize_t* row = sizes(candidates, 1)
        cdef const double* x
        self.count, self.best = len(candidates), -1
        if self.count > MOST:
            raise ValueError("too many candidates")
        for c in range(self.count):
            x = read_row(&self.rows, row[c], self.buffer)
            for j in range(self.rows.d):
                self.columns[j * MOST + c] = x[j]
        pool.run(self)
        for block in range(1, self.blocks):
            for c in range(self.count):
                self.gains[c] += self.gains[block * MOST + c]
        self.best = best_gain(self.gains, self.count)
        pool.run(self)
        return row[self.best]

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t i, v, n = self.rows.n
        cdef double* gaps = self.gaps
        cdef const double* taken
        if self.best < 0:
            for v in range((self.count + HALF - 1) // HALF):
                d_store(
                    self.gains + block.index * MOST + v * HALF,
                    self.compare(block, v, <double*>scratch),
                )
            return
        taken = self.distances + self.best // HALF * HALF * n + self.best % HALF
        for i in range(block.start, block.stop):
            gaps[i] = min(gaps[i], taken[i * HALF])

    cdef inline vd compare(self, Block block, Py_ssize_t v, double* buffer) noexcept nogil:
        """Return the gains of the v-th vector of candidates."""
        cdef Py_ssize_t i, group, count, d = self.rows.d, start = block.start
        cdef const double* columns = self.columns + v * HALF
        cdef double* distances = self.distances + v * HALF * self.rows.n
        cdef const double* gaps = self.gaps
        cdef const double* weights = self.rows.weights
        cdef const double* x
        cdef vd gain, total = d_splat(0)
        while start < block.stop:
            count = min(batch_rows(&self.rows), block.stop - start, 64)
            x = read_rows(&self.rows, start, count, buffer)
            for group in range(count // ROWS):
                i = ROWS * group
                measure_rows(x + i * d, ROWS, d, columns, distances + (start + i) * HALF)
            for i in range(count // ROWS * ROWS, count):
                measure_rows(x + i * d, 1, d, columns, distances + (start + i) * HALF)
            for i in range(start, start + count):
                gain = d_max(d_sub(d_splat(gaps[i]), d_load(distances + i * HALF)), d_splat(0))
                total = d_fma(gain, d_splat(weights[i]), total) if weights else d_add(total, gain)
            start += count
        return total
