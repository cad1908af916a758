"""For seeding: find the rows that each candidate centre would bring nearer."""

import numpy as np

from ckmeans._kernels.seed.draws import IMPROVEMENT

cimport numpy as cnp
from libc.math cimport sqrt
from libc.stdint cimport int32_t
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy

from ..distance.exact cimport RUN, distance, lane_distances
from ..rows.access cimport batch_rows, prefetch_row, read_row, read_rows
from ..rows.rows cimport Rows
from ..rows.source cimport Source
from ..runtime.buffers cimport allocate, doubles
from ..runtime.simd cimport HALF, LANES, d_store, round_up
from ..runtime.thread_pool cimport Block, Job, ThreadPool
from ..screen.quantized_dot cimport (
    MOST_ROWS,
    Batch,
    Quantizer,
    batch_bytes,
    encode_center,
    enqueue,
    list_survivors,
    multiply,
    prefetch_codes,
    score,
    set_up,
    start_batch,
)
from .draws cimport Improvement

cnp.import_array()

WIDEST_UNSCREENED = RUN


cdef struct Found:
    Improvement* improvements
    Py_ssize_t count
    Py_ssize_t room
    bint failed


cdef inline bint make_room(Found* found, Py_ssize_t more) noexcept nogil:
    cdef Py_ssize_t room = 2 * (found.count + more)
    cdef Improvement* grown
    if found.count + more > found.room:
        grown = <Improvement*>realloc(found.improvements, room * sizeof(Improvement))
        if not grown:
            return False
        found.improvements, found.room = grown, room
    return True


cdef inline void note(
    Found* found, Py_ssize_t row, Py_ssize_t candidate, double cost, double before
) noexcept nogil:
    found.improvements[found.count] = Improvement(<int32_t>row, <int32_t>candidate, cost)
    found.count += cost < before


cdef class Search(Job):
    cdef Rows rows
    cdef Quantizer quantizer
    cdef const double* candidates
    cdef double* columns  # The same, side by side, if there is no screen.
    cdef const double* costs
    cdef Found* found
    cdef Py_ssize_t k
    cdef bint screened

    def __dealloc__(self):
        if self.found:
            for block in range(self.blocks):
                free(self.found[block].improvements)

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t i
        cdef Batch batch
        cdef Found found = self.found[block.index]
        if not self.screened:
            if self.rows.d == 2:
                self.compare_all(block, 2, &found, <double*>scratch)
            elif self.rows.d == 3:
                self.compare_all(block, 3, &found, <double*>scratch)
            else:
                self.compare_all(block, self.rows.d, &found, <double*>scratch)
            self.found[block.index] = found
            return
        start_batch(&self.quantizer, &batch, &scratch)
        for i in range(block.start, block.stop):
            if i + 4 < block.stop:
                prefetch_codes(&self.quantizer, i + 4)
            if enqueue(&self.quantizer, &batch, i) or i == block.stop - 1:
                found.failed = not self.flush(&batch, &found)
                if found.failed:
                    break
        self.found[block.index] = found

    cdef inline void compare_all(
        self, Block block, Py_ssize_t d, Found* found, double* buffer
    ) noexcept nogil:
        cdef Py_ssize_t i, c, v, count, start = block.start, k = self.k
        cdef const double* columns = self.columns
        cdef const double* costs = self.costs
        cdef const double* x
        cdef double[8] distances
        while start < block.stop:
            count = min(batch_rows(&self.rows), block.stop - start)
            found.failed = not make_room(found, count * k)
            if found.failed:
                return
            x = read_rows(&self.rows, start, count, buffer)
            for i in range(start, start + count):
                for v in range((k + HALF - 1) // HALF):
                    d_store(distances, lane_distances(x, columns + v * HALF * d, d))
                    for c in range(min(k - v * HALF, <Py_ssize_t>HALF)):
                        note(found, i, v * HALF + c, distances[c], costs[i])
                x += d
            start += count

    cdef bint flush(self, Batch* batch, Found* found) noexcept nogil:
        cdef const Quantizer* quantizer = &self.quantizer
        cdef Py_ssize_t[MOST_ROWS] counts
        cdef int32_t* near
        cdef int32_t* dots
        cdef Py_ssize_t r, c, i, count, d = self.rows.d
        cdef const double* x
        if not make_room(found, batch.count * quantizer.k):
            return False
        multiply(quantizer, batch)
        for r in range(batch.count):
            score(
                quantizer, &batch.info[r], &quantizer.norms, quantizer.k,
                batch.dots + r * quantizer.padded_k,
            )
        for r in range(batch.count):
            i, dots = batch.row[r], batch.dots + r * quantizer.padded_k
            counts[r] = list_survivors(
                quantizer, &batch.info[r], &quantizer.norms, <float*>dots, quantizer.k,
                <float>(sqrt(self.costs[i]) * self.rows.scale), batch.words, dots,
            )
            if counts[r]:
                prefetch_row(&self.rows, i)
        for r in range(batch.count):
            i, near, count = batch.row[r], batch.dots + r * quantizer.padded_k, counts[r]
            if count == 0:
                continue
            x = read_row(&self.rows, i, batch.buffer)
            for c in range(count):
                note(
                    found, i, near[c], distance(x, self.candidates + near[c] * d, d), self.costs[i]
                )
        batch.count = 0
        return True


def find(ThreadPool pool not None, Source source not None, candidates, costs, bint int8, store):
    """List each row and candidate whose squared distance is below the row's cost.

    Without a `store` every pair is measured. Codes only rule pairs out, so the result is the same.
    """
    cdef Search job = Search()
    cdef Py_ssize_t c, j, block, total = 0, k = len(candidates), d = source.rows.d
    cdef Batch batch
    cdef char* scratch
    job.k, job.screened = k, store is not None
    if job.screened:
        source.set_frame()
    job.rows = source.rows
    job.candidates, job.costs = doubles(candidates, k * d), doubles(costs, job.rows.n)
    if job.screened:
        set_up(&job.quantizer, &job.rows, k, int8, store, job.memory)
        job.cut(job.rows.n, 100 + d / 4.0 + k * (d + 40) / (8.0 * LANES), 256, MOST_ROWS)
        job.scratch_size = batch_bytes(&job.quantizer)
        scratch = <char*>allocate(job.memory, job.scratch_size + 512)
        start_batch(&job.quantizer, &batch, &scratch)
        for c in range(k):
            encode_center(&job.quantizer, c, job.candidates + c * d, &batch)
    else:
        if d > RUN:
            raise ValueError("rows this wide need a store")
        job.columns = <double*>allocate(job.memory, round_up(k, HALF) * d * sizeof(double), True)
        for c in range(k):
            for j in range(d):
                job.columns[(c // HALF * d + j) * HALF + c % HALF] = job.candidates[c * d + j]
        job.cut(job.rows.n, 3 * k + (k + 7) // 8 * d, 256, 8)
        job.scratch_size = batch_rows(&job.rows) * d * sizeof(double)
    job.found = <Found*>allocate(job.memory, job.blocks * sizeof(Found), True)
    pool.run(job)
    for block in range(job.blocks):
        if job.found[block].failed:
            raise MemoryError
        total += job.found[block].count
    improvements = np.empty(total, IMPROVEMENT)
    cdef Improvement* out = <Improvement*>cnp.PyArray_DATA(improvements)
    for block in range(job.blocks):
        memcpy(out, job.found[block].improvements, job.found[block].count * sizeof(Improvement))
        out += job.found[block].count
    return improvements
