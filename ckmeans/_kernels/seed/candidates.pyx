"""For seeding: find the rows that each candidate centre would bring nearer."""

import numpy as np

from ckmeans._kernels.seed.draws import IMPROVEMENT

cimport numpy as cnp
from libc.math cimport sqrt
from libc.stdint cimport int32_t
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy

from ..distance.exact cimport distance
from ..rows.access cimport prefetch_row, read_row
from ..rows.rows cimport Rows
from ..rows.source cimport Source
from ..runtime.buffers cimport allocate, doubles
from ..runtime.simd cimport LANES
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


cdef struct Found:
    Improvement* improvements
    Py_ssize_t count
    Py_ssize_t room
    bint failed


cdef class Search(Job):
    cdef Rows rows
    cdef Quantizer quantizer
    cdef const double* candidates
    cdef const double* costs
    cdef Found* found

    def __dealloc__(self):
        if self.found:
            for block in range(self.blocks):
                free(self.found[block].improvements)

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t i
        cdef Batch batch
        cdef Found found = self.found[block.index]
        start_batch(&self.quantizer, &batch, &scratch)
        for i in range(block.start, block.stop):
            if i + 4 < block.stop:
                prefetch_codes(&self.quantizer, i + 4)
            if enqueue(&self.quantizer, &batch, i) or i == block.stop - 1:
                found.failed = not self.flush(&batch, &found)
                if found.failed:
                    break
        self.found[block.index] = found

    cdef bint flush(self, Batch* batch, Found* found) noexcept nogil:
        cdef const Quantizer* quantizer = &self.quantizer
        cdef Py_ssize_t[MOST_ROWS] counts
        cdef int32_t* near
        cdef int32_t* dots
        cdef Py_ssize_t r, c, i, count, d = self.rows.d
        cdef Py_ssize_t need = found.count + batch.count * quantizer.k
        cdef const double* x
        cdef Improvement* improvement
        if need > found.room:
            improvement = <Improvement*>realloc(found.improvements, 2 * need * sizeof(Improvement))
            if not improvement:
                return False
            found.improvements, found.room = improvement, 2 * need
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
                improvement = found.improvements + found.count
                improvement.row, improvement.candidate = <int32_t>i, near[c]
                improvement.cost = distance(x, self.candidates + near[c] * d, d)
                found.count += improvement.cost < self.costs[i]
        batch.count = 0
        return True


def find(ThreadPool pool not None, Source source not None, candidates, costs, bint int8, store):
    """List each row and candidate whose squared distance is below the row's cost.

    Codes only rule pairs out, so the result is the same on every instruction set.
    """
    source.set_frame()
    cdef Search job = Search()
    cdef Py_ssize_t c, block, total = 0, k = len(candidates), d = source.rows.d
    job.rows = source.rows
    job.candidates, job.costs = doubles(candidates, k * d), doubles(costs, job.rows.n)
    set_up(&job.quantizer, &job.rows, k, int8, store, job.memory)
    job.cut(job.rows.n, 50 + d / 4.0 + k * (d + 40) / (8.0 * LANES), 64, MOST_ROWS)
    job.scratch_size = batch_bytes(&job.quantizer)
    job.found = <Found*>allocate(job.memory, job.blocks * sizeof(Found), True)
    cdef char* scratch = <char*>allocate(job.memory, job.scratch_size + 512)
    cdef Batch batch
    start_batch(&job.quantizer, &batch, &scratch)
    for c in range(k):
        encode_center(&job.quantizer, c, job.candidates + c * d, &batch)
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
