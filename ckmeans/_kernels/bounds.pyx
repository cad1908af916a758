"""Label wide rows through integer codes, skipping centres that have not come near (Elkan).

Each row keeps a 16-bit lower bound on its distance to each centre, and an upper bound for its own.
A bound is stored together with the centre's total travel so far, so it holds without being updated.
"""

cimport numpy as cnp
from libc.math cimport INFINITY, sqrt, sqrtf
from libc.stdint cimport int32_t, uint16_t
from libc.string cimport memcmp, memcpy, memset

from .buffers cimport allocate, carve
from .codes cimport (
    MOST_ROWS,
    WORD,
    Batch,
    Coded,
    Coder,
    Norms,
    batch_bytes,
    bracket,
    codes_of,
    contenders,
    encode_center,
    enqueue,
    expect_codes,
    lay_out_norms,
    list_bits,
    low_base,
    multiply,
    multiply_some,
    set_up,
    start_batch,
    store_bytes,
)
from .crew cimport Crew, Job
from .exact cimport closest, distance
from .passes cimport Log, Pass, settle
from .reading cimport expect_row, read_row
from .rows cimport Source
from .simd cimport (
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
    f_store,
    f_sub,
    i_load_u16,
    i_round,
    i_store_16,
    round_up,
    vf,
)

cnp.import_array()

cdef enum:
    UNITS = 4096  # In a typical row's length.
    FAR = 65535

EIGHT_BITS = bool(HAS_DOT_8)


def store_size(Py_ssize_t n, Py_ssize_t d, bint eight):
    """Return the bytes that keep the codes of n rows."""
    return store_bytes(n, d, eight)


def bounds_size(Py_ssize_t k):
    """Return the bytes of one row's bounds."""
    return 2 * round_up(k, WORD) + 4


cdef struct Desk:  # One thread's working space.
    Batch batch
    Log* log
    int32_t* positions
    int32_t* finalists
    int32_t* dots
    float* lows
    float* travel
    uint16_t* bounds
    double* distances
    Norms norms


cdef class Follow(Job):
    """Encode the centres that moved, and add to their travel."""

    cdef const Coder* coder
    cdef const double* centers
    cdef double* previous
    cdef float* travel
    cdef bint every

    cdef void work(self, Py_ssize_t block, char* scratch) noexcept nogil:
        cdef Py_ssize_t c, d = self.coder.rows.d, start = block * self.block_rows
        cdef const double* center
        cdef double step
        cdef Batch batch
        start_batch(self.coder, &batch, &scratch)
        for c in range(start, min(start + self.block_rows, self.coder.k)):
            center = self.centers + c * d
            if self.every or memcmp(center, self.previous + c * d, d * sizeof(double)):
                step = sqrt(distance(center, self.previous + c * d, d)) * self.coder.rows.scale
                self.travel[c] += <float>(step * UNITS * 1.000001 + 0.01)  # Rounded up.
                memcpy(self.previous + c * d, center, d * sizeof(double))
                encode_center(self.coder, c, center, &batch)


cdef class Bounds(Pass):
    """Passes over coded rows. There are no bounds until `keep_bounds` is called."""

    cdef Coder coder
    cdef list coder_memory
    cdef Follow follow
    cdef Py_ssize_t bounded  # Rows that have bounds.
    cdef Py_ssize_t trusted  # Rows whose bounds are filled in.
    cdef bint filled
    cdef Py_ssize_t most_suspects
    cdef uint16_t* lower
    cdef float* upper

    def __init__(self, Source source not None, Py_ssize_t k, bint eight, store):
        source.set_frame()
        Pass.__init__(self, source, k)
        cdef Py_ssize_t d = self.rows.d
        self.follow = Follow()
        self.follow.coder = &self.coder
        self.follow.previous = <double*>allocate(self.memory, k * d * sizeof(double), True)
        self.follow.travel = <float*>allocate(self.memory, round_up(k, WORD) * sizeof(float), True)
        self.follow.cut(k, 100 + 2 * d, 64, LANES)
        self.cut(self.rows.n, 50 + d / 4.0 + k * (d + 40) / (8.0 * LANES), 256, MOST_ROWS)
        self.recode(eight, store)

    def recode(self, bint eight, store):
        """Use other codes from the next pass on. The bounds stay true."""
        self.coder_memory = []
        set_up(&self.coder, &self.rows, self.k, eight, store, self.coder_memory)
        self.follow.every = True
        self.follow.scratch_size = batch_bytes(&self.coder)
        self.scratch_size = batch_bytes(&self.coder) + 56 * (self.coder.padded_k + WORD)
        # Past this many single products, a row is cheaper to multiply with every centre.
        self.most_suspects = self.k * (self.coder.words + 16) // (4 * self.coder.words + 400)

    def keep_bounds(self, Py_ssize_t memory):
        """Keep bounds, from the next pass on, for as many rows as fit in `memory` bytes."""
        self.bounded = min(self.rows.n, memory // bounds_size(self.k))
        self.lower = <uint16_t*>allocate(self.memory, 2 * self.bounded * self.coder.padded_k)
        self.upper = <float*>allocate(self.memory, self.bounded * sizeof(float))
        self.filled = False

    cdef int prepare(self, Crew crew) except -1:
        cdef Py_ssize_t c
        self.follow.centers = self.centers
        crew.run(self.follow)
        self.follow.every = False
        for c in range(self.k):
            self.filled &= self.follow.travel[c] < FAR // 2  # Leave room for the distances.
        if not self.filled:
            memset(self.follow.travel, 0, self.k * sizeof(float))
        self.trusted = self.bounded if self.filled else 0
        self.filled = True
        return 0

    cdef void work(self, Py_ssize_t block, char* scratch) noexcept nogil:
        cdef Py_ssize_t i, count, start = block * self.block_rows, room = self.coder.padded_k + WORD
        cdef Py_ssize_t held = -1, held_count = 0
        cdef Desk desk
        cdef int32_t* ids = <int32_t*>carve(&scratch, 4 * room)
        cdef int32_t* held_ids = <int32_t*>carve(&scratch, 4 * room)
        desk.log = &self.logs[block]
        desk.positions = <int32_t*>carve(&scratch, 4 * room)
        desk.finalists = <int32_t*>carve(&scratch, 4 * room)
        desk.dots = <int32_t*>carve(&scratch, 4 * room)
        desk.lows = <float*>carve(&scratch, 4 * room)
        desk.travel = <float*>carve(&scratch, 4 * room)
        desk.bounds = <uint16_t*>carve(&scratch, 2 * room)
        desk.distances = <double*>carve(&scratch, 8 * room)
        lay_out_norms(&desk.norms, <float*>carve(&scratch, 16 * room), room)
        start_batch(&self.coder, &desk.batch, &scratch)
        # A row is held back for one turn, while its codes arrive from memory.
        for i in range(start, min(start + self.block_rows, self.rows.n)):
            count = self.suspects(i, ids) if i < self.trusted else self.k
            if i >= self.trusted or count > 1:
                expect_codes(&self.coder, i)
                if held >= 0:
                    self.examine(&desk, held, held_ids, held_count)
                held, held_count = i, count
                ids, held_ids = held_ids, ids
        if held >= 0:
            self.examine(&desk, held, held_ids, held_count)
        self.flush(&desk)

    cdef inline Py_ssize_t suspects(self, Py_ssize_t i, int32_t* ids) noexcept nogil:
        """List row i's own centre, then the others that its bounds do not rule out."""
        cdef const uint16_t* lower = self.lower + i * self.coder.padded_k
        cdef const float* travel = self.follow.travel
        cdef vf bound, reach = f_splat(self.upper[i] + travel[self.label[i]])
        cdef Py_ssize_t word, at, count = 1, k = self.k, most = self.most_suspects
        cdef unsigned beyond
        cdef int v
        ids[0] = self.label[i]
        for word in range(self.coder.padded_k // WORD):
            beyond = 0
            for v in range(WORD // LANES):
                at = word * WORD + v * LANES
                bound = f_sub(f_from_i(i_load_u16(lower + at)), f_load(travel + at))
                beyond |= f_above(bound, reach) << (v * LANES)
            count = list_bits(~beyond, word * WORD, k, ids, count)
            if count > most + 1:
                break
        return count

    cdef void examine(
        self, Desk* desk, Py_ssize_t i, const int32_t* ids, Py_ssize_t count
    ) noexcept nogil:
        if i >= self.trusted or count > self.most_suspects + 1:
            if enqueue(&self.coder, &desk.batch, i):
                self.flush(desk)
            return
        cdef Coded info
        cdef const Norms* norms = &self.coder.norms
        cdef const int32_t* codes = codes_of(
            &self.coder, i, &desk.batch, self.coder.batch_size, &info
        )
        cdef Py_ssize_t c
        f_store(desk.norms.square + count, f_splat(INFINITY))  # Spare lanes are never the nearest.
        for c in range(count):
            desk.norms.square[c], desk.norms.step[c] = norms.square[ids[c]], norms.step[ids[c]]
            desk.norms.length[c] = norms.length[ids[c]]
            desk.norms.residual[c] = norms.residual[ids[c]]
            desk.travel[c] = self.follow.travel[ids[c]]
        if HAS_DOT_8 and self.coder.eight:
            multiply_some(&self.coder, codes, info.offset, ids, count, desk.dots, True)
        else:
            multiply_some(&self.coder, codes, 0, ids, count, desk.dots, False)
        self.decide(desk, i, &info, &desk.norms, ids, count, desk.dots)

    cdef void flush(self, Desk* desk) noexcept nogil:
        cdef Batch* batch = &desk.batch
        cdef Py_ssize_t r
        multiply(&self.coder, batch)
        for r in range(batch.count):
            self.decide(
                desk, batch.row[r], &batch.info[r], &self.coder.norms, NULL, self.k,
                batch.dots + r * self.coder.padded_k,
            )
        desk.log.rescans += batch.count
        batch.count = 0

    cdef inline void decide(
        self, Desk* desk, Py_ssize_t i, const Coded* info, const Norms* norms,
        const int32_t* ids, Py_ssize_t count, const int32_t* dots,
    ) noexcept nogil:
        """Label row i from its products with the centres `ids` (NULL: all); renew its bounds."""
        cdef float reach = bracket(&self.coder, info, norms, count, dots, desk.lows)
        cdef Py_ssize_t c, left = contenders(
            &self.coder, info, desk.lows, count, reach, desk.positions
        )
        cdef int32_t label = ids[desk.positions[0]] if ids else desk.positions[0]
        cdef bint doubtful = left > 1 or reach == INFINITY
        cdef uint16_t* lower
        cdef double exact
        if doubtful:
            expect_row(&self.rows, i)
            for c in range(left):
                desk.finalists[c] = ids[desk.positions[c]] if ids else desk.positions[c]
            label = closest(
                read_row(&self.rows, i, desk.batch.buffer), self.centers, self.rows.d,
                desk.finalists, left, desk.distances,
            )
            desk.log.rechecks += left
        settle(desk.log, self.label, i, label)
        if i >= self.bounded:
            return
        lower, label = self.lower + i * self.coder.padded_k, self.label[i]
        if ids:
            self.to_bounds(info, desk.lows, desk.travel, count, desk.bounds)
            for c in range(count):
                lower[ids[c]] = desk.bounds[c]
        else:
            self.to_bounds(info, desk.lows, self.follow.travel, count, lower)
        reach = sqrtf(reach) * UNITS
        for c in range(left if doubtful else 0):
            exact = sqrt(desk.distances[c]) * self.rows.scale * UNITS
            if desk.finalists[c] == label:
                reach = <float>exact
            lower[desk.finalists[c]] = <uint16_t>(
                min(<double>FAR, max(0.0, exact + self.follow.travel[desk.finalists[c]] - 0.01))
            )
        lower[label] = FAR
        self.upper[i] = reach * <float>1.000001 - self.follow.travel[label] + <float>0.05

    cdef inline void to_bounds(
        self, const Coded* info, const float* lows, const float* travel, Py_ssize_t count,
        uint16_t* out,
    ) noexcept nogil:
        cdef vf base = f_splat(low_base(&self.coder, info)), zero = f_splat(0), x
        cdef vf units = f_splat(UNITS * (1 - 2 * self.coder.slack))
        cdef Py_ssize_t v
        for v in range((count + LANES - 1) // LANES):
            x = f_sqrt(f_max(f_add(f_load(lows + v * LANES), base), zero))
            x = f_sub(f_fma(x, units, f_load(travel + v * LANES)), f_splat(0.55))  # Rounds down.
            i_store_16(out + v * LANES, i_round(f_min(f_max(x, zero), f_splat(FAR))))
