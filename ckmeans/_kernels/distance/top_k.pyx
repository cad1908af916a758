"""Each row's few nearest centres, screened by integer codes."""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t, uint64_t

from ..rows.access cimport prefetch_bytes, read_row
from ..rows.rows cimport Rows
from ..rows.source cimport Source
from ..runtime.buffers cimport doubles, ints, take_scratch
from ..runtime.simd cimport LANES, f_above, f_load, f_splat, round_up, shared_add
from ..runtime.thread_pool cimport Block, Job, ThreadPool
from ..screen.quantized_dot cimport (
    TILE_ROWS,
    WORD,
    Batch,
    CodeInfo,
    Marks,
    Quantizer,
    batch_bytes,
    encode_center,
    enqueue,
    list_marks,
    list_survivors,
    mark,
    multiply,
    score,
    set_up,
    slice_centers,
    start_batch,
)
from ..screen.rounding cimport ROUND_UP
from .exact cimport distance, is_nearer
from .ranking cimport Neighbor, bound_on_least, insert, merge_sort, start_ranking

cnp.import_array()

cdef enum:
    MOST_CENTERS = 4096  # Multiplied at a time, so that the products stay in the cache.


cdef struct Workspace:  # One thread's.
    Batch batch
    int32_t* candidates
    float* minima
    Neighbor* found
    Neighbor* spare


cdef class Search(Job):
    cdef Rows rows
    cdef Quantizer quantizer
    cdef const double* centers
    cdef Py_ssize_t count, room
    cdef int32_t* labels  # NULL while the centres are encoded.
    cdef double* errors
    cdef int64_t rechecks

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Quantizer part = slice_centers(&self.quantizer, 0, MOST_CENTERS)
        cdef Workspace space
        cdef Py_ssize_t i, r, piece, rechecks = 0
        start_batch(&part, &space.batch, &scratch)
        space.candidates = <int32_t*>take_scratch(&scratch, 4 * part.padded_k)
        space.minima = <float*>take_scratch(&scratch, 4 * part.padded_k)
        space.found = <Neighbor*>take_scratch(&scratch, self.room * sizeof(Neighbor))
        space.spare = <Neighbor*>take_scratch(&scratch, self.room * sizeof(Neighbor))
        for i in range(block.start, block.stop):
            if not self.labels:
                encode_center(&self.quantizer, i, self.centers + i * self.rows.d, &space.batch)
                continue
            start_ranking(self.errors + i * self.count, self.labels + i * self.count, self.count)
            if not (enqueue(&self.quantizer, &space.batch, i) or i == block.stop - 1):
                continue
            for piece in range((self.quantizer.k + MOST_CENTERS - 1) // MOST_CENTERS):
                part = slice_centers(&self.quantizer, piece * MOST_CENTERS, MOST_CENTERS)
                multiply(&part, &space.batch)
                for r in range(space.batch.count):
                    rechecks += self.update_ranking(&space, &part, r, piece * MOST_CENTERS)
            space.batch.count = 0
        shared_add(&self.rechecks, rechecks)

    cdef Py_ssize_t update_ranking(
        self, Workspace* space, const Quantizer* part, Py_ssize_t r, Py_ssize_t first
    ) noexcept nogil:
        """Bring a row's ranking up to date with some centres. Returns the distances it took."""
        cdef const CodeInfo* info = &space.batch.info[r]
        cdef float* scores = <float*>space.batch.dots + r * part.padded_k
        cdef double* errors = self.errors + space.batch.row[r] * self.count
        cdef int32_t* labels = self.labels + space.batch.row[r] * self.count
        cdef const double* x = read_row(&self.rows, space.batch.row[r], space.batch.buffer)
        cdef Py_ssize_t c, listed = part.k, likeliest = 0
        cdef float limit = INFINITY
        score(part, info, &part.norms, part.k, <int32_t*>scores)
        if labels[self.count - 1] >= 0:
            listed = self.list_within(space, part, r, errors[self.count - 1])
        if listed > 2 * self.count + 8 and info.residual < INFINITY:
            limit = bound_on_least(scores, round_up(part.k, LANES), self.count, space.minima)
        if limit < INFINITY:  # The likeliest centres go first, and shorten the reach.
            likeliest = list_up_to(scores, part.k, limit, space.batch.words, space.candidates)
            self.measure(space, x, likeliest, first, errors, labels)
            for c in range(likeliest):
                scores[space.candidates[c]] = INFINITY
        if likeliest or listed == part.k:
            listed = self.list_within(space, part, r, errors[self.count - 1])
        self.measure(space, x, listed, first, errors, labels)
        return likeliest + listed

    cdef inline Py_ssize_t list_within(
        self, Workspace* space, const Quantizer* part, Py_ssize_t r, double error
    ) noexcept nogil:
        return list_survivors(
            part, &space.batch.info[r], &part.norms, <float*>space.batch.dots + r * part.padded_k,
            part.k, <float>(sqrt(error) * self.rows.scale * ROUND_UP), space.batch.words,
            space.candidates,
        )

    cdef void measure(
        self, Workspace* space, const double* x, Py_ssize_t listed, Py_ssize_t first,
        double* errors, int32_t* labels,
    ) noexcept nogil:
        """Rank the listed centres by their float64 distances."""
        cdef Py_ssize_t c, d = self.rows.d, kept = 0, last = self.count - 1
        cdef const double* centers = self.centers + first * d
        cdef Neighbor* found = space.found
        for c in range(listed):
            if c + 1 < listed:
                prefetch_bytes(centers + space.candidates[c + 1] * d, min(8 * d, 1024))
            found[kept].center = <int32_t>first + space.candidates[c]
            found[kept].error = distance(x, centers + space.candidates[c] * d, d)
            kept += is_nearer(found[kept].error, found[kept].center, errors[last], labels[last])
        if kept < 8:
            for c in range(kept):
                insert(errors, labels, self.count, found[c].error, found[c].center)
            return
        for c in range(self.count if labels[0] >= 0 else 0):
            found[kept].error, found[kept].center = errors[c], labels[c]
            kept += 1
        found = merge_sort(found, kept, space.spare)
        for c in range(min(kept, self.count)):
            errors[c], labels[c] = found[c].error, found[c].center


cdef inline Py_ssize_t list_up_to(
    const float* scores, Py_ssize_t count, float limit, uint64_t* words, int32_t* out
) noexcept nogil:
    cdef Marks marks = Marks(words, 0)
    cdef Py_ssize_t word
    cdef unsigned above
    cdef int v
    for word in range((count + WORD - 1) // WORD):
        above = 0
        for v in range(WORD // LANES):
            above |= f_above(f_load(scores + word * WORD + v * LANES), f_splat(limit)) << (
                v * LANES
            )
        mark(&marks, ~above, word * WORD, count)
    list_marks(words, marks.count, out)
    return marks.count


cdef class Direct(Search):
    """With no set-up, for a few short centres."""

    cdef Py_ssize_t k

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t i, c, d = self.rows.d, count = self.count
        cdef const double* x
        for i in range(block.start, block.stop):
            x = read_row(&self.rows, i, <double*>scratch)
            start_ranking(self.errors + i * count, self.labels + i * count, count)
            for c in range(self.k):
                insert(
                    self.errors + i * count, self.labels + i * count, count,
                    distance(x, self.centers + c * d, d), <int32_t>c,
                )


cdef tuple begin(Search job, Source source, centers, Py_ssize_t count):
    if not 0 < count <= len(centers):
        raise ValueError("count must be from 1 to the number of centres")
    job.rows, job.count = source.rows, count
    job.centers = doubles(centers, len(centers) * job.rows.d)
    return np.empty((job.rows.n, count), np.int32), np.empty((job.rows.n, count))


def nearest_directly(ThreadPool pool not None, Source source not None, centers, Py_ssize_t count):
    """As `nearest`, taking every distance in float64."""
    cdef Direct job = Direct()
    labels, errors = begin(job, source, centers, count)
    job.k, job.labels, job.errors = len(centers), ints(labels, 0), doubles(errors, 0)
    job.cut(job.rows.n, job.k * (12 + job.rows.d / 4.0), 256, 1)
    job.scratch_size = job.rows.d * sizeof(double)
    pool.run(job)
    return labels, errors


def nearest(ThreadPool pool not None, Source source not None, centers, Py_ssize_t count, bint int8):
    """Return each row's `count` nearest centres in order, their squared distances, and the number
    of float64 distances that it took. A row that is not finite gets the label -1."""
    source.set_frame()
    cdef Search job = Search()
    cdef Py_ssize_t k = len(centers), n = source.rows.n, d = source.rows.d
    labels, errors = begin(job, source, centers, count)
    set_up(&job.quantizer, &job.rows, k, int8, None, job.memory)
    cdef Quantizer part = slice_centers(&job.quantizer, 0, MOST_CENTERS)
    job.room = part.padded_k + count
    job.scratch_size = batch_bytes(&part) + (8 + 2 * sizeof(Neighbor)) * job.room
    job.cut(k, 100 + 2 * d, 64, LANES)
    pool.run(job)
    job.labels, job.errors = ints(labels, 0), doubles(errors, 0)
    job.cut(n, 200 + count * (60 + d / 2.0) + k * (d + 40) / (8.0 * LANES), 1024, TILE_ROWS)
    pool.run(job)
    return labels, errors, job.rechecks
