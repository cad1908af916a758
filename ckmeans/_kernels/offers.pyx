"""For seeding: find the rows that each candidate centre would bring nearer."""

import numpy as np

from ckmeans._kernels.greedy import OFFER

cimport numpy as cnp
from libc.math cimport sqrt
from libc.stdint cimport int32_t
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy

from .buffers cimport allocate, doubles
from .codes cimport (
    MOST_ROWS,
    Batch,
    Coder,
    batch_bytes,
    contenders,
    encode_center,
    enqueue,
    expect_codes,
    multiply,
    score,
    set_up,
    start_batch,
)
from .crew cimport Crew, Job
from .exact cimport distance
from .greedy cimport Offer
from .reading cimport expect_row, read_row
from .rows cimport Rows, Source
from .simd cimport LANES

cnp.import_array()


cdef struct Found:
    Offer* offers
    Py_ssize_t count
    Py_ssize_t room
    bint failed


cdef class Search(Job):
    cdef Rows rows
    cdef Coder coder
    cdef const double* candidates
    cdef const double* costs
    cdef Found* found

    def __dealloc__(self):
        if self.found:
            for block in range(self.blocks):
                free(self.found[block].offers)

    cdef void work(self, Py_ssize_t block, char* scratch) noexcept nogil:
        cdef Py_ssize_t i, start = block * self.block_rows
        cdef Py_ssize_t stop = min(start + self.block_rows, self.rows.n)
        cdef Batch batch
        cdef Found found = self.found[block]
        start_batch(&self.coder, &batch, &scratch)
        for i in range(start, stop):
            if i + 4 < stop:
                expect_codes(&self.coder, i + 4)
            if enqueue(&self.coder, &batch, i) or i == stop - 1:
                found.failed = not self.flush(&batch, &found)
                if found.failed:
                    break
        self.found[block] = found

    cdef bint flush(self, Batch* batch, Found* found) noexcept nogil:
        cdef const Coder* coder = &self.coder
        cdef Py_ssize_t[MOST_ROWS] counts
        cdef int32_t* near
        cdef int32_t* dots
        cdef Py_ssize_t r, c, i, count, d = self.rows.d, need = found.count + batch.count * coder.k
        cdef const double* x
        cdef Offer* offer
        if need > found.room:
            offer = <Offer*>realloc(found.offers, 2 * need * sizeof(Offer))
            if not offer:
                return False
            found.offers, found.room = offer, 2 * need
        multiply(coder, batch)
        for r in range(batch.count):
            score(coder, &batch.info[r], &coder.norms, coder.k, batch.dots + r * coder.padded_k)
        for r in range(batch.count):
            i, dots = batch.row[r], batch.dots + r * coder.padded_k
            counts[r] = contenders(
                coder, &batch.info[r], &coder.norms, <float*>dots, coder.k,
                <float>(sqrt(self.costs[i]) * self.rows.scale), batch.words, dots,
            )
            if counts[r]:
                expect_row(&self.rows, i)
        for r in range(batch.count):
            i, near, count = batch.row[r], batch.dots + r * coder.padded_k, counts[r]
            if count == 0:
                continue
            x = read_row(&self.rows, i, batch.buffer)
            for c in range(count):
                offer = found.offers + found.count
                offer.row, offer.candidate = <int32_t>i, near[c]
                offer.cost = distance(x, self.candidates + near[c] * d, d)
                found.count += offer.cost < self.costs[i]
        batch.count = 0
        return True


def find(Crew crew not None, Source source not None, candidates, costs, bint eight, store):
    """Return an offer for each row and candidate whose squared distance is below the row's cost.

    Codes only rule pairs out, so the result is the same on every instruction set.
    """
    source.set_frame()
    cdef Search job = Search()
    cdef Py_ssize_t c, block, total = 0, k = len(candidates), d = source.rows.d
    job.rows = source.rows
    job.candidates, job.costs = doubles(candidates, k * d), doubles(costs, job.rows.n)
    set_up(&job.coder, &job.rows, k, eight, store, job.memory)
    job.cut(job.rows.n, 50 + d / 4.0 + k * (d + 40) / (8.0 * LANES), 64, MOST_ROWS)
    job.scratch_size = batch_bytes(&job.coder)
    job.found = <Found*>allocate(job.memory, job.blocks * sizeof(Found), True)
    cdef char* scratch = <char*>allocate(job.memory, job.scratch_size + 512)
    cdef Batch batch
    start_batch(&job.coder, &batch, &scratch)
    for c in range(k):
        encode_center(&job.coder, c, job.candidates + c * d, &batch)
    crew.run(job)
    for block in range(job.blocks):
        if job.found[block].failed:
            raise MemoryError
        total += job.found[block].count
    offers = np.empty(total, OFFER)
    cdef Offer* out = <Offer*>cnp.PyArray_DATA(offers)
    for block in range(job.blocks):
        memcpy(out, job.found[block].offers, job.found[block].count * sizeof(Offer))
        out += job.found[block].count
    return offers
