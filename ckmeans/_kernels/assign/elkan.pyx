"""Label wide rows through integer codes, skipping centres that have not come near (Elkan).

Each row keeps a 16-bit lower bound on its distance to each centre, and an upper bound for its own.
A bound is stored together with the centre's total drift so far, so it holds without being updated.
docs/error-bounds.md derives the margins.
"""

cimport numpy as cnp
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, uint16_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from ..distance.exact cimport closest_to_row, distance
from ..rows.access cimport prefetch_row
from ..rows.source cimport Source
from ..runtime.buffers cimport allocate, new_vector, take_scratch
from ..runtime.simd cimport (
    HAS_DOT_8,
    LANES,
    f_above,
    f_add,
    f_fma,
    f_from_i,
    f_load,
    f_max,
    f_min,
    f_splat,
    f_sqrt,
    f_sub,
    i_load_u16,
    i_round,
    i_store_16,
    prefetch,
    round_up,
    vf,
)
from ..runtime.thread_pool cimport Block, Job, ThreadPool
from ..screen.quantized_dot cimport (
    MOST_ROWS,
    WORD,
    Batch,
    CodeInfo,
    Marks,
    Norms,
    Quantizer,
    batch_bytes,
    codes_of,
    encode_center,
    enqueue,
    gather_norms,
    lay_out_norms,
    list_marks,
    list_survivors,
    low_base,
    mark,
    multiply,
    multiply_some,
    prefetch_codes,
    score,
    set_up,
    start_batch,
    store_bytes,
)
from ..screen.rounding cimport ROUND_UP
from .base cimport BlockLog, Pass, set_label

cnp.import_array()


cdef extern from *:  # Margins, in the bounds' units.
    const double DRIFT_MARGIN "0.01"  # For one float32 addition to a drift.
    const float LOWER_MARGIN "0.55f"  # For rounding a lower bound to the nearest integer.
    const double UPPER_MARGIN "0.05"  # For the float32 sums that compare two bounds.


cdef enum:
    UNITS = 4096  # In a typical row's length.
    MAX_BOUND = 65535
    MAX_GATHERED = 512  # Candidates that are gathered before they are examined.

HAS_INT8 = bool(HAS_DOT_8)


def new_store(Py_ssize_t n, Py_ssize_t d, bint int8, Py_ssize_t most):
    """Return a store for the codes of as many of n rows as fit in `most` bytes."""
    cdef Py_ssize_t size = max(min(store_bytes(n, d, int8), most), store_bytes(0, d, int8))
    store = new_vector(size, cnp.NPY_UINT8)
    store[: 64 + n * sizeof(CodeInfo)] = 0
    return store


def bounds_size(Py_ssize_t k):
    """Return the bytes of one row's bounds."""
    return 2 * round_up(k, WORD) + 4


cdef struct Query:  # A row, and the centres that it is being compared with.
    Py_ssize_t row
    CodeInfo info
    Py_ssize_t count
    const int32_t* ids  # NULL for every centre.
    Norms norms
    const float* drift
    int32_t* dots  # Then their scores.
    float reach
    Py_ssize_t left
    int32_t* survivors


cdef struct Workspace:
    # One thread's working space. Each step is taken for many rows before the next step, so that
    # their waits, for memory and for long chains of arithmetic, overlap.
    BlockLog* log
    Batch batch  # Rows for every centre.
    Query[MOST_ROWS] few  # Rows for a few centres, whose columns lie one after another below.
    Py_ssize_t n_few
    Py_ssize_t used
    int32_t* ids
    int32_t* dots
    float* drift
    Norms norms
    int32_t* survivors
    uint16_t* bounds
    double* distances


cdef inline bint is_ambiguous(const Query* query) noexcept nogil:
    return query.left > 1 or query.reach == INFINITY


cdef class CenterEncoder(Job):
    """Encode the centres that moved, and add to their drift."""

    cdef const Quantizer* quantizer
    cdef const double* centers
    cdef double* previous
    cdef float* drift
    cdef bint every, has_previous

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t c, d = self.quantizer.rows.d
        cdef const double* center
        cdef double step
        cdef Batch batch
        start_batch(self.quantizer, &batch, &scratch)
        for c in range(block.start, block.stop):
            center = self.centers + c * d
            if self.every or memcmp(center, self.previous + c * d, d * sizeof(double)):
                if self.has_previous:
                    step = sqrt(distance(center, self.previous + c * d, d))
                    step *= self.quantizer.rows.scale
                    self.drift[c] += <float>(step * UNITS * ROUND_UP + DRIFT_MARGIN)
                memcpy(self.previous + c * d, center, d * sizeof(double))
                encode_center(self.quantizer, c, center, &batch)


cdef class Elkan(Pass):
    """Passes over coded rows. There are no bounds until `keep_bounds` is called."""

    cdef Quantizer quantizer
    cdef list quantizer_memory
    cdef CenterEncoder encoder
    cdef Py_ssize_t bounded  # Rows that have bounds.
    cdef Py_ssize_t valid  # Rows whose bounds are filled in.
    cdef Py_ssize_t max_bounded
    cdef bint filled
    cdef readonly bint keeps_bounds
    cdef Py_ssize_t most_candidates
    cdef Py_ssize_t capacity  # Of each list in a Workspace.
    cdef uint16_t* lower
    cdef float* upper

    def __init__(self, Source source not None, Py_ssize_t k, bint int8, store):
        source.set_frame()
        Pass.__init__(self, source, k)
        cdef Py_ssize_t d = self.rows.d
        self.encoder = CenterEncoder()
        self.encoder.quantizer = &self.quantizer
        self.encoder.previous = <double*>allocate(self.memory, k * d * sizeof(double))
        self.encoder.drift = <float*>allocate(self.memory, round_up(k, WORD) * sizeof(float), True)
        self.encoder.cut(k, 100 + 2 * d, 64, LANES)
        self.cut(self.rows.n, 50 + d / 4.0 + k * (d + 40) / (8.0 * LANES), 512, MOST_ROWS)
        self.recode(int8, store)

    def recode(self, bint int8, store):
        """Use other codes from the next pass on. The bounds stay true."""
        self.quantizer_memory = []
        set_up(&self.quantizer, &self.rows, self.k, int8, store, self.quantizer_memory)
        self.encoder.every = True
        self.encoder.scratch_size = batch_bytes(&self.quantizer)
        self.capacity = self.quantizer.padded_k + MAX_GATHERED + 2 * WORD
        self.scratch_size = 2 * batch_bytes(&self.quantizer) + 40 * self.capacity
        # Past this many single products, a row is cheaper to multiply with every centre.
        self.most_candidates = self.k * (self.quantizer.words + 16) // (
            4 * self.quantizer.words + 400
        )

    def keep_bounds(self, Py_ssize_t memory):
        """Keep bounds, from the next pass on, for as many rows as fit in `memory` bytes."""
        if not self.lower:
            self.max_bounded = min(self.rows.n, memory // bounds_size(self.k))
            self.lower = <uint16_t*>allocate(
                self.memory, 2 * self.max_bounded * self.quantizer.padded_k
            )
            self.upper = <float*>allocate(self.memory, self.max_bounded * sizeof(float))
        self.bounded, self.filled, self.keeps_bounds = self.max_bounded, False, True

    def drop_bounds(self):
        self.bounded, self.keeps_bounds = 0, False

    def relative_cost(self):
        """Estimate the last pass's cycles for rows with bounds, over those of a pass without."""
        cdef double vectors = self.quantizer.padded_k / <double>LANES
        cdef double plain = 80 + vectors * (self.quantizer.words / 2.0 + 6)
        cdef double rescans = self.rescans - (self.rows.n - self.valid)
        return self.valid and (
            self.valid * (15 + 8 * vectors) + rescans * (plain + 8 * vectors)
            + self.compared * (25.0 + 2 * self.quantizer.words / LANES)
        ) / (self.valid * plain)

    cdef int prepare(self, ThreadPool pool) except -1:
        cdef Py_ssize_t c
        self.encoder.centers = self.centers
        pool.run(self.encoder)
        self.encoder.every, self.encoder.has_previous = False, True
        for c in range(self.k):
            self.filled &= self.encoder.drift[c] < MAX_BOUND // 2  # Leave room for the distances.
        if not self.filled:
            memset(self.encoder.drift, 0, self.k * sizeof(float))
        self.valid = self.bounded if self.filled else 0
        self.filled = True
        return 0

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t i, count, capacity = self.capacity
        cdef Py_ssize_t waiting = 0
        cdef Py_ssize_t[MOST_ROWS] for_all
        cdef Workspace space
        cdef Query* query
        space.log, space.n_few, space.used = &self.logs[block.index], 0, 0
        space.ids = <int32_t*>take_scratch(&scratch, 4 * capacity)
        space.dots = <int32_t*>take_scratch(&scratch, 4 * capacity)
        space.drift = <float*>take_scratch(&scratch, 4 * capacity)
        lay_out_norms(&space.norms, <float*>take_scratch(&scratch, 12 * capacity), capacity)
        space.bounds = <uint16_t*>take_scratch(&scratch, 2 * capacity)
        space.distances = <double*>take_scratch(&scratch, 8 * capacity)
        start_batch(&self.quantizer, &space.batch, &scratch)
        space.survivors = <int32_t*>scratch
        for i in range(block.start, block.stop):
            count = self.k + 1
            if i < self.valid:
                count = self.candidates(i, space.batch.words, space.ids + space.used)
            if count > self.most_candidates + 1:
                for_all[waiting] = i
                waiting += 1
            elif count > 1:
                prefetch_codes(&self.quantizer, i)
                query = &space.few[space.n_few]
                query.row, query.count, query.ids = i, count, space.ids + space.used
                space.n_few += 1
                space.log.compared += count + 4
                space.used += round_up(count, LANES)
            if space.n_few == MOST_ROWS or space.used > MAX_GATHERED or i == block.stop - 1:
                self.against_few(&space)
            if waiting == self.quantizer.batch_size or i == block.stop - 1:
                self.against_all(&space, for_all, waiting)
                waiting = 0

    cdef inline Py_ssize_t candidates(
        self, Py_ssize_t i, uint64_t* words, int32_t* ids
    ) noexcept nogil:
        """List row i's own centre, then the others that its bounds do not rule out."""
        cdef const uint16_t* lower = self.lower + i * self.quantizer.padded_k
        cdef const float* drift = self.encoder.drift
        cdef vf bound, reach = f_splat(self.upper[i] + drift[self.label[i]])
        cdef Py_ssize_t word, at, k = self.k, size = self.quantizer.padded_k
        cdef Marks marks = Marks(words, 0)
        cdef unsigned beyond
        cdef int v
        ids[0] = self.label[i]
        for word in range(size // WORD):
            prefetch(lower + (size + 512) + word * WORD)
            beyond = 0
            for v in range(WORD // LANES):
                at = word * WORD + v * LANES
                bound = f_sub(f_from_i(i_load_u16(lower + at)), f_load(drift + at))
                beyond |= f_above(bound, reach) << (v * LANES)
            mark(&marks, ~beyond, word * WORD, k)
        if marks.count <= self.most_candidates:
            list_marks(words, marks.count, ids + 1)
        return marks.count + 1

    cdef void against_few(self, Workspace* space) noexcept nogil:
        cdef const int32_t* codes
        cdef Py_ssize_t r, c, at
        cdef Query* query
        for r in range(space.n_few):
            query = &space.few[r]
            at = query.ids - space.ids
            query.dots, query.drift = space.dots + at, space.drift + at
            lay_out_norms(&query.norms, space.norms.square + at, self.capacity)
            gather_norms(&self.quantizer.norms, query.ids, query.count, &query.norms)
            for c in range(query.count):
                space.drift[at + c] = self.encoder.drift[query.ids[c]]
            codes = codes_of(&self.quantizer, query.row, &space.batch, 0, &query.info)
            multiply_some(
                &self.quantizer, codes, query.info.offset, query.ids, query.count, query.dots
            )
        self.assign_labels(space, space.few, space.n_few)
        space.n_few = space.used = 0

    cdef void against_all(
        self, Workspace* space, const Py_ssize_t* rows, Py_ssize_t n
    ) noexcept nogil:
        cdef Batch* batch = &space.batch
        cdef Query[MOST_ROWS] queries
        cdef Query* query
        cdef Py_ssize_t r
        batch.count = 0
        for r in range(n):
            if r + 1 < n:
                prefetch_codes(&self.quantizer, rows[r + 1])
            enqueue(&self.quantizer, batch, rows[r])
            query = &queries[r]
            query.row, query.info, query.count, query.ids = rows[r], batch.info[r], self.k, NULL
            query.norms, query.drift = self.quantizer.norms, self.encoder.drift
            query.dots = batch.dots + r * self.quantizer.padded_k
        multiply(&self.quantizer, batch)
        self.assign_labels(space, queries, n)
        space.log.rescans += n

    cdef void assign_labels(self, Workspace* space, Query* queries, Py_ssize_t n) noexcept nogil:
        """Label rows from their products, in float64 where those are ambiguous."""
        cdef int32_t* survivors = space.survivors
        cdef Query* query
        cdef Py_ssize_t r, c
        cdef int32_t label
        for r in range(n):
            query = &queries[r]
            query.reach = score(&self.quantizer, &query.info, &query.norms, query.count, query.dots)
        for r in range(n):
            query = &queries[r]
            query.survivors = survivors
            query.left = list_survivors(
                &self.quantizer, &query.info, &query.norms, <float*>query.dots, query.count,
                query.reach, space.batch.words, survivors,
            )
            survivors += query.left
            if is_ambiguous(query):
                prefetch_row(&self.rows, query.row)
        for r in range(n):
            query = &queries[r]
            for c in range(query.left if query.ids else 0):
                query.survivors[c] = query.ids[query.survivors[c]]
            label = query.survivors[0]
            if is_ambiguous(query):
                label = closest_to_row(
                    &self.rows, query.row, space.batch.buffer, self.centers, query.survivors,
                    query.left, space.distances,
                )
                space.log.rechecks += query.left
            set_label(space.log, self.label, query.row, label)
            if query.row < self.bounded:
                self.renew(space, query)

    cdef inline void renew(self, Workspace* space, const Query* query) noexcept nogil:
        """Store what was learnt of a row's distances."""
        cdef uint16_t* lower = self.lower + query.row * self.quantizer.padded_k
        cdef const float* drift = self.encoder.drift
        cdef int32_t center, label = self.label[query.row]
        cdef double exact, reach = query.reach * UNITS
        cdef Py_ssize_t c
        self.to_bounds(query, space.bounds if query.ids else lower)
        for c in range(query.count if query.ids else 0):
            lower[query.ids[c]] = space.bounds[c]
        for c in range(query.left if is_ambiguous(query) else 0):
            center, exact = query.survivors[c], sqrt(space.distances[c]) * self.rows.scale * UNITS
            lower[center] = <uint16_t>min(
                <double>MAX_BOUND, max(0.0, exact + drift[center] - DRIFT_MARGIN)
            )
            if center == label:
                reach = exact
        lower[label] = MAX_BOUND
        self.upper[query.row] = <float>(reach * ROUND_UP - drift[label] + UPPER_MARGIN)

    cdef inline void to_bounds(self, const Query* query, uint16_t* out) noexcept nogil:
        cdef vf base = f_splat(low_base(&self.quantizer, &query.info)), zero = f_splat(0), x
        cdef vf units = f_splat(UNITS * self.quantizer.shrink)
        cdef vf less = f_splat(LOWER_MARGIN + UNITS * query.info.residual)
        cdef const float* scores = <const float*>query.dots
        cdef const float* residuals = query.norms.residual
        cdef const float* drift = query.drift
        cdef Py_ssize_t v, at
        for v in range((query.count + LANES - 1) // LANES):
            at = v * LANES
            x = f_sqrt(f_max(f_add(f_load(scores + at), base), zero))
            x = f_fma(x, units, f_sub(f_load(drift + at), less))
            x = f_fma(f_load(residuals + at), f_splat(-UNITS), x)
            i_store_16(out + at, i_round(f_min(f_max(x, zero), f_splat(MAX_BOUND))))
