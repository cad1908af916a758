"""Label wide rows through integer codes, skipping centres that have not come near (Elkan).

Each row keeps a 16-bit lower bound on its distance to each centre, and an upper bound for its own.
A bound is stored together with the centre's total travel so far, so it holds without being updated.
"""

cimport numpy as cnp
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, uint16_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from .buffers cimport allocate, carve
from .codes cimport (
    MOST_ROWS,
    WORD,
    Batch,
    Coded,
    Coder,
    Marks,
    Norms,
    batch_bytes,
    codes_of,
    contenders,
    encode_center,
    enqueue,
    expect_codes,
    lay_out_norms,
    list_marks,
    low_base,
    mark,
    multiply,
    multiply_some,
    score,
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
    prefetch,
    round_up,
    vf,
)

cnp.import_array()

cdef enum:
    UNITS = 4096  # In a typical row's length.
    FAR = 65535
    FEW_ROOM = 512  # Suspects that are gathered before they are examined.

EIGHT_BITS = bool(HAS_DOT_8)


def store_size(Py_ssize_t n, Py_ssize_t d, bint eight):
    """Return the bytes that keep the codes of n rows."""
    return store_bytes(n, d, eight)


def bounds_size(Py_ssize_t k):
    """Return the bytes of one row's bounds."""
    return 2 * round_up(k, WORD) + 4


cdef struct Task:  # A row, and the centres that it is being compared with.
    Py_ssize_t row
    Coded info
    Py_ssize_t count
    const int32_t* ids  # NULL for every centre.
    Norms norms
    const float* travel
    int32_t* dots  # Then their scores.
    float reach
    Py_ssize_t left
    int32_t* finalists


cdef struct Desk:
    # One thread's working space. Each step is taken for many rows before the next step, so that
    # their waits, for memory and for long chains of arithmetic, overlap.
    Log* log
    Batch batch  # Rows for every centre.
    Task[MOST_ROWS] few  # Rows for a few centres, whose columns lie one after another below.
    Py_ssize_t n_few
    Py_ssize_t used
    int32_t* ids
    int32_t* dots
    float* travel
    Norms norms
    int32_t* finalists
    uint16_t* bounds
    double* distances


cdef inline bint is_doubtful(const Task* task) noexcept nogil:
    return task.left > 1 or task.reach == INFINITY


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
    cdef Py_ssize_t room_for
    cdef bint filled
    cdef readonly bint keeps_bounds
    cdef Py_ssize_t most_suspects
    cdef Py_ssize_t room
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
        self.room = self.coder.padded_k + FEW_ROOM + 2 * WORD
        self.scratch_size = 2 * batch_bytes(&self.coder) + 40 * self.room
        # Past this many single products, a row is cheaper to multiply with every centre.
        self.most_suspects = self.k * (self.coder.words + 16) // (4 * self.coder.words + 400)

    def keep_bounds(self, Py_ssize_t memory):
        """Keep bounds, from the next pass on, for as many rows as fit in `memory` bytes."""
        if not self.lower:
            self.room_for = min(self.rows.n, memory // bounds_size(self.k))
            self.lower = <uint16_t*>allocate(self.memory, 2 * self.room_for * self.coder.padded_k)
            self.upper = <float*>allocate(self.memory, self.room_for * sizeof(float))
        self.bounded, self.filled, self.keeps_bounds = self.room_for, False, True

    def drop_bounds(self):
        self.bounded, self.keeps_bounds = 0, False

    def relative_cost(self):
        """Estimate the last pass's cycles for rows with bounds, over those of a pass without."""
        cdef double vectors = self.coder.padded_k / <double>LANES
        cdef double plain = 80 + vectors * (self.coder.words / 2.0 + 6)
        cdef double rescans = self.rescans - (self.rows.n - self.trusted)
        return self.trusted and (
            self.trusted * (15 + 8 * vectors) + rescans * (plain + 8 * vectors)
            + self.suspected * (25.0 + 2 * self.coder.words / LANES)
        ) / (self.trusted * plain)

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
        cdef Py_ssize_t i, count, start = block * self.block_rows, room = self.room
        cdef Py_ssize_t stop = min(start + self.block_rows, self.rows.n), waiting = 0
        cdef Py_ssize_t[MOST_ROWS] for_all
        cdef Desk desk
        cdef Task* task
        desk.log, desk.n_few, desk.used = &self.logs[block], 0, 0
        desk.ids = <int32_t*>carve(&scratch, 4 * room)
        desk.dots = <int32_t*>carve(&scratch, 4 * room)
        desk.travel = <float*>carve(&scratch, 4 * room)
        lay_out_norms(&desk.norms, <float*>carve(&scratch, 12 * room), room)
        desk.bounds = <uint16_t*>carve(&scratch, 2 * room)
        desk.distances = <double*>carve(&scratch, 8 * room)
        start_batch(&self.coder, &desk.batch, &scratch)
        desk.finalists = <int32_t*>scratch
        for i in range(start, stop):
            count = self.k + 1
            if i < self.trusted:
                count = self.suspects(i, desk.batch.words, desk.ids + desk.used)
            if count > self.most_suspects + 1:
                for_all[waiting] = i
                waiting += 1
            elif count > 1:
                expect_codes(&self.coder, i)
                task = &desk.few[desk.n_few]
                task.row, task.count, task.ids = i, count, desk.ids + desk.used
                desk.n_few += 1
                desk.log.suspected += count + 4
                desk.used += round_up(count, LANES)
            if desk.n_few == MOST_ROWS or desk.used > FEW_ROOM or i == stop - 1:
                self.against_few(&desk)
            if waiting == self.coder.batch_size or i == stop - 1:
                self.against_all(&desk, for_all, waiting)
                waiting = 0

    cdef inline Py_ssize_t suspects(
        self, Py_ssize_t i, uint64_t* words, int32_t* ids
    ) noexcept nogil:
        """List row i's own centre, then the others that its bounds do not rule out."""
        cdef const uint16_t* lower = self.lower + i * self.coder.padded_k
        cdef const float* travel = self.follow.travel
        cdef vf bound, reach = f_splat(self.upper[i] + travel[self.label[i]])
        cdef Py_ssize_t word, at, k = self.k, size = self.coder.padded_k
        cdef Marks marks = Marks(words, 0)
        cdef unsigned beyond
        cdef int v
        ids[0] = self.label[i]
        for word in range(size // WORD):
            prefetch(lower + (size + 512) + word * WORD)
            beyond = 0
            for v in range(WORD // LANES):
                at = word * WORD + v * LANES
                bound = f_sub(f_from_i(i_load_u16(lower + at)), f_load(travel + at))
                beyond |= f_above(bound, reach) << (v * LANES)
            mark(&marks, ~beyond, word * WORD, k)
        if marks.count <= self.most_suspects:
            list_marks(words, marks.count, ids + 1)
        return marks.count + 1

    cdef void against_few(self, Desk* desk) noexcept nogil:
        cdef Norms norms = self.coder.norms
        cdef const int32_t* codes
        cdef Py_ssize_t r, c, at
        cdef int32_t center
        cdef Task* task
        for r in range(desk.n_few):
            task = &desk.few[r]
            at = task.ids - desk.ids
            task.dots, task.travel = desk.dots + at, desk.travel + at
            lay_out_norms(&task.norms, desk.norms.square + at, self.room)
            # Spare lanes are never the nearest.
            f_store(task.norms.square + (task.count - 1) // LANES * LANES, f_splat(INFINITY))
            for c in range(task.count):
                center = task.ids[c]
                task.norms.square[c], task.norms.step[c] = norms.square[center], norms.step[center]
                task.norms.residual[c] = norms.residual[center]
                desk.travel[at + c] = self.follow.travel[center]
            codes = codes_of(&self.coder, task.row, &desk.batch, 0, &task.info)
            multiply_some(&self.coder, codes, task.info.offset, task.ids, task.count, task.dots)
        self.conclude(desk, desk.few, desk.n_few)
        desk.n_few = desk.used = 0

    cdef void against_all(self, Desk* desk, const Py_ssize_t* rows, Py_ssize_t n) noexcept nogil:
        cdef Batch* batch = &desk.batch
        cdef Task[MOST_ROWS] tasks
        cdef Task* task
        cdef Py_ssize_t r
        batch.count = 0
        for r in range(n):
            if r + 1 < n:
                expect_codes(&self.coder, rows[r + 1])
            enqueue(&self.coder, batch, rows[r])
            task = &tasks[r]
            task.row, task.info, task.count, task.ids = rows[r], batch.info[r], self.k, NULL
            task.norms, task.travel = self.coder.norms, self.follow.travel
            task.dots = batch.dots + r * self.coder.padded_k
        multiply(&self.coder, batch)
        self.conclude(desk, tasks, n)
        desk.log.rescans += n

    cdef void conclude(self, Desk* desk, Task* tasks, Py_ssize_t n) noexcept nogil:
        """Label rows from their products, in float64 where those leave a doubt."""
        cdef int32_t* finalists = desk.finalists
        cdef Task* task
        cdef Py_ssize_t r, c
        cdef int32_t label
        for r in range(n):
            task = &tasks[r]
            task.reach = score(&self.coder, &task.info, &task.norms, task.count, task.dots)
        for r in range(n):
            task = &tasks[r]
            task.finalists = finalists
            task.left = contenders(
                &self.coder, &task.info, &task.norms, <float*>task.dots, task.count, task.reach,
                desk.batch.words, finalists,
            )
            finalists += task.left
            if is_doubtful(task):
                expect_row(&self.rows, task.row)
        for r in range(n):
            task = &tasks[r]
            for c in range(task.left if task.ids else 0):
                task.finalists[c] = task.ids[task.finalists[c]]
            label = task.finalists[0]
            if is_doubtful(task):
                label = closest(
                    read_row(&self.rows, task.row, desk.batch.buffer), self.centers, self.rows.d,
                    task.finalists, task.left, desk.distances,
                )
                desk.log.rechecks += task.left
            settle(desk.log, self.label, task.row, label)
            if task.row < self.bounded:
                self.renew(desk, task)

    cdef inline void renew(self, Desk* desk, const Task* task) noexcept nogil:
        """Store what was learnt of a row's distances."""
        cdef uint16_t* lower = self.lower + task.row * self.coder.padded_k
        cdef const float* travel = self.follow.travel
        cdef int32_t center, label = self.label[task.row]
        cdef double exact, reach = task.reach * UNITS
        cdef Py_ssize_t c
        self.to_bounds(task, desk.bounds if task.ids else lower)
        for c in range(task.count if task.ids else 0):
            lower[task.ids[c]] = desk.bounds[c]
        for c in range(task.left if is_doubtful(task) else 0):
            center, exact = task.finalists[c], sqrt(desk.distances[c]) * self.rows.scale * UNITS
            lower[center] = <uint16_t>min(<double>FAR, max(0.0, exact + travel[center] - 0.01))
            if center == label:
                reach = exact
        lower[label] = FAR
        self.upper[task.row] = <float>(reach * 1.000001 - travel[label] + 0.05)

    cdef inline void to_bounds(self, const Task* task, uint16_t* out) noexcept nogil:
        cdef vf base = f_splat(low_base(&self.coder, &task.info)), zero = f_splat(0), x
        cdef vf units = f_splat(UNITS * self.coder.shrink)
        cdef vf less = f_splat(<float>0.55 + UNITS * task.info.residual)  # Also rounds it down.
        cdef const float* scores = <const float*>task.dots
        cdef const float* residuals = task.norms.residual
        cdef const float* travel = task.travel
        cdef Py_ssize_t v, at
        for v in range((task.count + LANES - 1) // LANES):
            at = v * LANES
            x = f_sqrt(f_max(f_add(f_load(scores + at), base), zero))
            x = f_fma(x, units, f_sub(f_load(travel + at), less))
            x = f_fma(f_load(residuals + at), f_splat(-UNITS), x)
            i_store_16(out + at, i_round(f_min(f_max(x, zero), f_splat(FAR))))
