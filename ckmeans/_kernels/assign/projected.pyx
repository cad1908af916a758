"""Label rows among thousands of centres, with no memory for each row.

Three steps narrow the centres down: codes of short vectors (projection.pxd), compared with every
centre in registers; codes of the whole vectors; and float64 distances. A row's last label gives the
distance to beat. Without one, a few centres are searched first, then four times as many, and so on.
"""

import math

from ckmeans._kernels.screen import axes as linear_algebra

cimport numpy as cnp
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from ..distance.exact cimport distance, is_nearer
from ..rows.access cimport prefetch_bytes, prefetch_row, read_row, shift
from ..rows.rows cimport Rows
from ..rows.source cimport Source
from ..runtime.buffers cimport allocate, floats, take_scratch
from ..runtime.simd cimport (
    HAS_DOT_8,
    LANES,
    f_above,
    f_fma,
    f_from_i,
    f_load,
    f_mul,
    f_splat,
    i_load,
    i_same,
    i_splat,
    round_up,
    vf,
    vi,
)
from ..runtime.thread_pool cimport Block, ThreadPool
from ..screen.bundles cimport count_bundles
from ..screen.projection cimport Projection, project, projection_error
from ..screen.quantized_dot cimport (
    MOST_ROWS,
    TILE_ROWS,
    WORD,
    Batch,
    CodeInfo,
    Marks,
    Norms,
    Quantizer,
    encode,
    enqueue,
    gather_norms,
    lay_out_norms,
    list_marks,
    list_survivors,
    low_base,
    mark,
    multiply_some,
    multiply_tile,
    score,
    set_up,
    slice_centers,
    start_batch,
    store_center,
)
from ..screen.rounding cimport ROUND_UP
from .base cimport BlockLog, Pass, set_label

cnp.import_array()

cdef enum:
    PANEL_UNIT = 64  # Centres are padded to a multiple of this.
    MOST_CENTERS = 4096  # Screened at a time, so that scratch space does not grow with k.
    MASK_WORDS = MOST_CENTERS // WORD


cdef struct Workspace:  # One thread's.
    Batch whole
    Batch reduced
    float* shifted  # For each row of the batch, as is what follows.
    float* projected
    float[MOST_ROWS] errors
    float[MOST_ROWS] limits  # A short score above this has lost.
    double[MOST_ROWS] least  # The squared distance to `nearest`.
    int32_t[MOST_ROWS] nearest
    uint32_t* masks  # A bit for each centre that has lost.
    uint64_t* marks  # This and the rest serve one row at a time.
    int32_t* candidates
    int32_t* survivors
    int32_t* dots
    Norms norms


cdef class ProjectedScan(Pass):
    """`axes` holds at least four orthonormal or zero rows, or is None to screen whole vectors.

    `compared` counts the products of whole codes.
    """

    cdef Quantizer whole, reduced
    cdef Rows reduced_rows
    cdef Projection projection
    cdef Py_ssize_t stride  # Of shifted rows.
    cdef int32_t* center_at  # Codes are stored in a scattered order, so any run is a fair sample.
    cdef int32_t* place_of
    cdef float* squares  # Of the short codes, less their residuals' part of the bound.
    cdef double balance  # The t of (a + b)^2 <= (1 + t) a^2 + (1 + 1 / t) b^2.
    cdef bint encoding

    def __init__(self, Source source not None, Py_ssize_t k, axes, bint int8, bint reduced_int8):
        source.set_frame()
        Pass.__init__(self, source, k)
        cdef Py_ssize_t c, d = self.rows.d, padded_k = round_up(k, PANEL_UNIT)
        cdef Py_ssize_t step = <Py_ssize_t>(0.618 * k)
        set_up(&self.whole, &self.rows, padded_k, int8, None, self.memory)
        self.whole.batch_size, self.stride = MOST_ROWS, round_up(d, 2 * LANES)
        self.reduced = self.whole
        if axes is not None:
            if not (axes.shape[1] == d and 4 <= len(axes) < d):
                raise ValueError("expected at least four axes, and fewer than the columns")
            matrix = linear_algebra.padded(axes.T, 1)
            self.memory.append(matrix)
            self.projection = Projection(
                d, len(axes), matrix.shape[1], floats(matrix, 0), projection_error(d, len(axes)), 0
            )
            self.reduced_rows.d = len(axes) + 1
            set_up(&self.reduced, &self.reduced_rows, padded_k, reduced_int8, None, self.memory)
            self.reduced.batch_size = MOST_ROWS
            # Mixed axes suit bundles at any width, and are only multiplied in panels.
            self.reduced.span = LANES // 4 * count_bundles(self.reduced_rows.d, LANES)
        self.balance = 1.0 / (64 if self.reduced.int8 else 256)
        self.center_at = <int32_t*>allocate(self.memory, 8 * k)
        self.place_of = self.center_at + k
        while math.gcd(step, k) != 1:
            step += 1
        for c in range(k):
            self.center_at[c], self.place_of[c * step % k] = c * step % k, c
        self.squares = <float*>allocate(self.memory, 4 * padded_k)
        for c in range(k, padded_k):
            self.squares[c] = INFINITY
        self.scratch_size = (
            (MOST_ROWS + 2) * (16 * self.stride + 4 * self.projection.width + 4 * MASK_WORDS + 512)
            + 32 * (MOST_CENTERS + WORD) + 24 * self.stride
        )
        self.cut_rows()

    cdef void cut_rows(self) noexcept:
        cdef double products = self.k * (
            self.reduced.words + 4
        ) + self.rows.d * self.projection.width
        self.cut(self.rows.n, 400 + self.rows.d + products / (2 * LANES), 2048, MOST_ROWS)

    cdef int prepare(self, ThreadPool pool) except -1:
        self.encoding = True
        try:
            if self.projection.p:  # A first batch finds a typical rest.
                self.projection.middle = 0
                self.cut(min(self.k, <Py_ssize_t>MOST_ROWS), 1, 1, MOST_ROWS)
                pool.run(self)
            self.cut(self.k, 200 + self.rows.d * (2 + self.projection.width / 32.0), 256, MOST_ROWS)
            pool.run(self)
        finally:
            self.encoding = False
            self.cut_rows()
        return 0

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t count, start = block.start, room = MOST_CENTERS + WORD
        cdef Quantizer few = slice_centers(&self.whole, 0, WORD)
        cdef Workspace space
        start_batch(&few, &space.whole, &scratch)
        few = slice_centers(&self.reduced, 0, WORD)
        start_batch(&few, &space.reduced, &scratch)
        space.shifted = <float*>take_scratch(&scratch, 4 * MOST_ROWS * self.stride)
        memset(space.shifted, 0, 4 * MOST_ROWS * self.stride)
        space.projected = <float*>take_scratch(&scratch, 4 * MOST_ROWS * self.projection.width)
        space.masks = <uint32_t*>take_scratch(&scratch, 4 * MOST_ROWS * MASK_WORDS)
        space.marks = <uint64_t*>take_scratch(&scratch, 8 * (MASK_WORDS + 2))
        space.candidates = <int32_t*>take_scratch(&scratch, 4 * room)
        space.survivors = <int32_t*>take_scratch(&scratch, 4 * room)
        space.dots = <int32_t*>take_scratch(&scratch, 4 * room)
        lay_out_norms(&space.norms, <float*>take_scratch(&scratch, 12 * room), room)
        while start < block.stop:
            count = min(<Py_ssize_t>MOST_ROWS, block.stop - start)
            if self.encoding:
                self.encode_centers(&space, start, count)
            else:
                self.encode_rows(&space, start, count, block.stop)
                self.label_rows(&space, &self.logs[block.index])
            start += count

    cdef void encode_centers(
        self, Workspace* space, Py_ssize_t start, Py_ssize_t count
    ) noexcept nogil:
        cdef Projection* projection = &self.projection
        cdef Norms norms = self.reduced.norms
        cdef Py_ssize_t r, c
        cdef double rests = 0, grow = self.reduced.grow, part
        for r in range(count):
            c = self.center_at[start + r]
            shift(&self.rows, self.centers + c * self.rows.d, space.shifted + r * self.stride)
            store_center(&self.whole, start + r, space.shifted + r * self.stride)
        if projection.p:
            project(projection, space.shifted, count, self.stride, space.projected, space.errors)
        for r in range(count):
            c = start + r
            if projection.p:
                store_center(&self.reduced, c, space.projected + r * projection.width)
                norms.residual[c] += space.errors[r]
                rests += space.projected[r * projection.width + projection.p]
            part = norms.residual[c] * grow
            self.squares[c] = <float>(
                norms.square[c] / grow - (1 + 1 / self.balance) * grow * grow * part * part
            )
        if self.all_rows <= MOST_ROWS < self.k and rests < count:  # Rows have lengths near 1.
            projection.middle = <float>(rests / count)

    cdef void encode_rows(
        self, Workspace* space, Py_ssize_t start, Py_ssize_t count, Py_ssize_t stop
    ) noexcept nogil:
        cdef Batch* reduced = &space.reduced
        cdef Py_ssize_t r, d = self.rows.d
        cdef int32_t* codes
        cdef const double* x
        space.whole.count = 0
        for r in range(count):
            if start + r + 2 < stop:  # Later labels are another thread's.
                prefetch_row(&self.rows, start + r + 2)
                if not self.fresh:
                    prefetch_bytes(self.centers + self.label[start + r + 2] * d, min(8 * d, 4096))
            space.whole.shifted = space.shifted + r * self.stride
            enqueue(&self.whole, &space.whole, start + r)
            space.nearest[r], space.least[r] = -1, INFINITY
            if not self.fresh:
                x = read_row(&self.rows, start + r, space.whole.buffer)
                self.try_center(space, r, x, self.label[start + r])
        if not self.projection.p:
            return
        project(&self.projection, space.shifted, count, self.stride, space.projected, space.errors)
        reduced.count = count
        for r in range(count):
            reduced.codes[r] = codes = reduced.spare_codes + r * self.reduced.center_words
            encode(
                &self.reduced, space.projected + r * self.projection.width, True, codes,
                &reduced.info[r],
            )
            reduced.info[r].residual += space.errors[r]

    cdef inline void try_center(
        self, Workspace* space, Py_ssize_t r, const double* x, int32_t center
    ) noexcept nogil:
        cdef double value = distance(x, self.centers + center * self.rows.d, self.rows.d)
        if is_nearer(value, center, space.least[r], space.nearest[r]):
            space.least[r], space.nearest[r] = value, center

    cdef inline float reach_of(self, const Workspace* space, Py_ssize_t r) noexcept nogil:
        return <float>(sqrt(space.least[r]) * self.rows.scale * ROUND_UP)

    cdef void label_rows(self, Workspace* space, BlockLog* log) noexcept nogil:
        cdef const Batch* batch = &space.reduced if self.projection.p else &space.whole
        cdef Py_ssize_t r, size, first = 0
        cdef double radius, grow = self.reduced.grow
        while first < self.k:
            size = min(self.whole.k - first, <Py_ssize_t>MOST_CENTERS)
            if self.fresh:
                size = min(size, max(3 * first, <Py_ssize_t>PANEL_UNIT))
            for r in range(batch.count):
                radius = (self.reach_of(space, r) + batch.info[r].residual) * grow
                space.limits[r] = <float>(
                    (1 + self.balance) * grow * grow * radius * radius
                    - low_base(&self.reduced, &batch.info[r]) / grow
                )
            if HAS_DOT_8 and self.reduced.int8:
                self.screen(space, batch, first, size, True)
            else:
                self.screen(space, batch, first, size, False)
            for r in range(batch.count):
                self.examine(space, log, r, first, size)
            first += size
        for r in range(batch.count):
            set_label(log, self.label, space.whole.row[r], space.nearest[r])

    cdef inline void screen(
        self, Workspace* space, const Batch* batch, Py_ssize_t first, Py_ssize_t size, bint int8
    ) noexcept nogil:
        """Fill the masks for `size` centres from `first`."""
        cdef vi[4 * TILE_ROWS] total
        cdef vf value, step, limit
        cdef Py_ssize_t group, tile, at, row
        cdef int r, v, wide = 4 if LANES == 16 else 2  # Four need 32 registers.
        cdef const float* steps = self.reduced.norms.step
        cdef const float* squares = self.squares
        cdef char* masks = <char*>space.masks
        cdef uint64_t bits
        for group in range(size // (wide * LANES)):
            at = first + group * wide * LANES
            for tile in range((batch.count + TILE_ROWS - 1) // TILE_ROWS):
                multiply_tile(&self.reduced, batch, tile, at // LANES, wide, int8, total)
                for r in range(TILE_ROWS):
                    row = min(tile * TILE_ROWS + r, batch.count - 1)
                    step = f_splat(-2 * batch.info[row].step)
                    bits, limit = 0, f_splat(space.limits[row])
                    for v in range(wide):
                        value = f_mul(f_from_i(total[4 * r + v]), f_load(steps + at + v * LANES))
                        value = f_fma(value, step, f_load(squares + at + v * LANES))
                        bits |= <uint64_t>f_above(value, limit) << (v * LANES)
                    memcpy(
                        masks + row * 4 * MASK_WORDS + group * wide * LANES // 8, &bits,
                        wide * LANES // 8,
                    )

    cdef inline Py_ssize_t list_candidates(
        self, Workspace* space, Py_ssize_t r, Py_ssize_t first, Py_ssize_t size
    ) noexcept nogil:
        """List the places of the centres that have not lost, but for the nearest so far."""
        cdef uint32_t* masks = space.masks + r * MASK_WORDS
        cdef Py_ssize_t i, at, count, stop = min(first + size, self.k)
        cdef Py_ssize_t words = (stop - first + WORD - 1) // WORD
        cdef Marks marks = Marks(space.marks, 0)
        cdef unsigned lost
        cdef int v
        at = self.place_of[space.nearest[r]] - first if space.nearest[r] >= 0 else -1
        if 0 <= at < size:
            masks[at // WORD] |= 1u << (at % WORD)
        for i in range((words + WORD - 1) // WORD):
            lost = 0
            for v in range(WORD // LANES):
                at = i * WORD + v * LANES
                lost |= i_same(i_load(<int32_t*>masks + at), i_splat(-1)) << (v * LANES)
            mark(&marks, ~lost, i * WORD, words)
        count = marks.count
        list_marks(space.marks, count, space.survivors)
        marks = Marks(space.marks, 0)
        for i in range(count):
            at = space.survivors[i]
            mark(&marks, ~masks[at], first + at * WORD, stop)
        list_marks(space.marks, marks.count, space.candidates)
        return marks.count

    cdef void examine(
        self, Workspace* space, BlockLog* log, Py_ssize_t r, Py_ssize_t first, Py_ssize_t size
    ) noexcept nogil:
        """Find the nearest of a row's candidates, by whole codes and then in float64."""
        cdef Py_ssize_t c, count = self.list_candidates(space, r, first, size)
        cdef const CodeInfo* info = &space.whole.info[r]
        cdef const double* x
        cdef float reach
        if count == 0:
            return
        log.compared += count
        gather_norms(&self.whole.norms, space.candidates, count, &space.norms)
        multiply_some(
            &self.whole, space.whole.codes[r], info.offset, space.candidates, count, space.dots
        )
        reach = score(&self.whole, info, &space.norms, count, space.dots)
        count = list_survivors(
            &self.whole, info, &space.norms, <float*>space.dots, count,
            min(self.reach_of(space, r), reach), space.marks, space.survivors,
        )
        if count == 0:
            return
        log.rechecks += count
        x = read_row(&self.rows, space.whole.row[r], space.whole.buffer)
        for c in range(count):
            self.try_center(space, r, x, self.center_at[space.candidates[space.survivors[c]]])
