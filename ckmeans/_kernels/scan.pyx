"""Compare rows with the centres, a tile of rows at a time."""

cimport numpy as cnp
from libc.math cimport sqrt
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from .buffers cimport allocate, carve, sizes
from .coded_tiles cimport (
    Codebook,
    challenge_coded,
    encode_centers,
    encode_tile,
    judge_coded,
    screen_coded,
)
from .crew cimport Crew
from .exact cimport closest, distance
from .margins cimport list_due, renew_margins
from .passes cimport Log, Pass, record, settle
from .reading cimport copy_row, expect_bytes, expect_row, read_row
from .rows cimport Rows, Source
from .simd cimport LANES, bit_count, f_load, lowest_bit, round_up
from .tiles cimport (
    TILE,
    Candidates,
    Leaders,
    Verdict,
    challenge,
    differing,
    judge,
    pack_centers,
    pack_rows,
    pack_tile,
    rank,
    recheck,
    screen,
    start_leaders,
    tile_lanes,
)

cnp.import_array()


cdef class Direct(Pass):
    """Float64 distances with no set-up, for a handful of rows."""

    def __init__(self, Source source not None, Py_ssize_t k):
        Pass.__init__(self, source, k)
        self.cut(self.rows.n, k * (8 + self.rows.d / 4.0), 1024, 1)
        self.scratch_size = self.rows.d * sizeof(double)

    cdef void work(self, Py_ssize_t block, char* scratch) noexcept nogil:
        cdef Py_ssize_t i, start = block * self.block_rows
        cdef const double* x
        for i in range(start, min(start + self.block_rows, self.rows.n)):
            x = read_row(&self.rows, i, <double*>scratch)
            settle(
                &self.logs[block], self.label, i,
                closest(x, self.centers, self.rows.d, NULL, self.k, NULL),
            )


cdef struct Doubts:  # Rows that their codes did not settle, waiting to fill a float32 tile.
    Py_ssize_t count
    Py_ssize_t[TILE] rows


cdef inline Py_ssize_t tile_scratch(Py_ssize_t d) noexcept:
    return 4 * TILE * (d + 2) * sizeof(float)


cdef class Scan(Pass):
    """Tiles of float32, or of 16-bit codes. As many as fit in `memory` bytes are kept.

    `rescans` counts the rows that float32 settled and codes could not.
    """

    cdef Candidates every
    cdef Codebook book
    cdef readonly bint coded
    cdef bint packed, packing
    cdef Py_ssize_t memory_size, height, kept_rows, padded_k
    cdef list tile_memory
    cdef float* tiles

    def __init__(self, Source source not None, Py_ssize_t k, Py_ssize_t memory, bint coded):
        source.set_frame()
        Pass.__init__(self, source, k)
        cdef Py_ssize_t d = self.rows.d
        self.every.count = self.every.stride = self.book.count = k
        self.every.values = <float*>allocate(self.memory, k * d * sizeof(float))
        self.padded_k = round_up(k, LANES)
        self.every.ids = <int32_t*>allocate(self.memory, 4 * self.padded_k, True)
        if coded:
            self.book.words = (d + 1) // 2
            self.book.codes = <int32_t*>allocate(self.memory, 4 * k * (self.book.words + 2), True)
            self.book.steps = <float*>self.book.codes + k * self.book.words
            self.book.squares = self.book.steps + k
        self.cut(self.rows.n, 1 + d / 2.0 + k * (d + 3) / (2.0 * LANES), 256, TILE)
        self.scratch_size = tile_scratch(d)
        self.memory_size = memory
        self.lay_out(coded)

    def drop_codes(self):
        self.lay_out(False)

    cdef int lay_out(self, bint coded) except -1:
        self.coded, self.packed, self.tile_memory = coded, False, []
        self.height = self.book.words + 2 if coded else self.rows.d
        self.kept_rows = TILE * min(
            self.memory_size // (4 * TILE * self.height), (self.rows.n + TILE - 1) // TILE
        )
        self.tiles = <float*>allocate(self.tile_memory, 4 * self.kept_rows * self.height)
        return 0

    cdef int prepare(self, Crew crew) except -1:
        pack_centers(&self.rows, self.centers, &self.every)
        if self.coded and not encode_centers(&self.rows, self.centers, &self.book):
            self.lay_out(False)
        self.packing, self.packed = not self.packed, True
        return 0

    cdef inline float* tile_at(self, Py_ssize_t start) noexcept nogil:
        return self.tiles + start * self.height

    cdef void pack(
        self, const Rows* rows, Py_ssize_t start, Py_ssize_t count, double* buffer, float* spare,
        float* tile,
    ) noexcept nogil:
        pack_rows(rows, start, count, buffer, spare if self.coded else tile)
        if self.coded:
            encode_tile(spare, rows.d, <int32_t*>tile)

    cdef void work(self, Py_ssize_t block, char* scratch) noexcept nogil:
        cdef Py_ssize_t count, d = self.rows.d, start = block * self.block_rows
        cdef Py_ssize_t stop = min(start + self.block_rows, self.rows.n)
        cdef double* buffer = <double*>carve(&scratch, TILE * d * sizeof(double))
        cdef float* spare = <float*>carve(&scratch, TILE * d * sizeof(float))
        cdef float* tile
        cdef Log* log = &self.logs[block]
        cdef Doubts doubts
        cdef int32_t[TILE] found
        cdef unsigned lanes, doubtful
        cdef int lane
        doubts.count = 0
        while start < stop:
            count = min(<Py_ssize_t>TILE, stop - start)
            tile = self.tile_at(start) if start < self.kept_rows else <float*>scratch
            if self.packing or start >= self.kept_rows:
                self.pack(&self.rows, start, count, buffer, spare, tile)
            lanes = tile_lanes(count)
            if self.coded:
                doubtful = screen_coded(<int32_t*>tile, &self.book, found) & lanes
            else:
                doubtful = screen(tile, d, &self.every, found) & lanes
            if count == TILE and not self.fresh:
                lanes &= differing(found, self.label + start)
            elif count == TILE:
                memcpy(self.label + start, found, sizeof(found))
                lanes = 0
            lanes &= ~doubtful
            while lanes:
                lane = lowest_bit(lanes)
                lanes &= lanes - 1
                settle(log, self.label, start + lane, found[lane])
            while doubtful:
                doubts.rows[doubts.count] = start + lowest_bit(doubtful)
                expect_row(&self.rows, doubts.rows[doubts.count])
                doubtful &= doubtful - 1
                doubts.count += 1
                if doubts.count == TILE:
                    self.resolve(log, &doubts, buffer, spare)
            start += TILE
        self.resolve(log, &doubts, buffer, spare)

    cdef void resolve(self, Log* log, Doubts* doubts, double* buffer, float* tile) noexcept nogil:
        """Settle rows in doubt: in float32 if codes raised it, and then in float64."""
        cdef Py_ssize_t i, d = self.rows.d
        cdef int32_t[TILE] found
        cdef unsigned doubtful = tile_lanes(doubts.count)
        if self.coded and doubts.count > 2:
            for i in range(doubts.count):
                copy_row(&self.rows, doubts.rows[i], buffer + i * d)
            pack_tile(&self.rows, buffer, doubts.count, buffer, tile)
            doubtful &= screen(tile, d, &self.every, found)
            log.rescans += doubts.count - bit_count(doubtful)
        for i in range(doubts.count):
            if doubtful >> i & 1:
                found[i] = recheck(&self.rows, doubts.rows[i], self.centers, &self.every, buffer)
            settle(log, self.label, doubts.rows[i], found[i])
        doubts.count = 0


cdef class GroupedScan(Scan):
    """A scan that can sort its tiles by label, and then skip the centres far from a whole tile.

    `suspected` counts the pairs of a row and a centre that were compared. While it is grouped,
    `rescans` counts every row that codes left in doubt.
    """

    cdef readonly bint grouped
    cdef list group_memory
    cdef Rows sorted
    cdef const Py_ssize_t* order
    cdef int32_t* sorted_labels
    cdef float* margins
    cdef float* steps
    cdef double* previous

    @property
    def can_group(self):
        """Say whether the rows have labels, and there is room for every tile and its margins."""
        return self.passes > 0 and (
            round_up(self.rows.n, TILE) // TILE * 4 * (TILE * self.height + self.padded_k)
            <= self.memory_size
        )

    def group(self, order):
        """Take the rows in this order, a permutation, from the next pass on."""
        cdef Py_ssize_t i, n = self.rows.n, k = self.k, d = self.rows.d
        cdef Py_ssize_t* index
        cdef list memory = [order]
        if not self.can_group:
            raise ValueError("grouping needs labels, and room for every tile")
        self.sorted = self.rows
        self.sorted.index = self.order = sizes(order, n)
        self.group_memory, self.packed, self.grouped = memory, False, True
        if self.rows.index:
            self.sorted.index = index = <Py_ssize_t*>allocate(memory, n * sizeof(Py_ssize_t))
            for i in range(n):
                index[i] = self.rows.index[self.order[i]]
        self.sorted_labels = <int32_t*>allocate(memory, 4 * self.kept_rows)
        self.margins = <float*>allocate(memory, self.kept_rows // TILE * 4 * self.padded_k)
        self.steps = <float*>allocate(memory, 4 * self.padded_k, True)
        self.previous = <double*>allocate(memory, k * d * sizeof(double), True)
        self.scratch_size = tile_scratch(d) + 4 * (TILE + 2) * (k + 4 * LANES)

    cdef int prepare(self, Crew crew) except -1:
        cdef Py_ssize_t c, d = self.rows.d
        cdef double step
        Scan.prepare(self, crew)
        if self.grouped and not self.can_group:  # Float32 tiles outgrew the room.
            self.grouped, self.group_memory = False, []
        if self.grouped:
            for c in range(self.k):
                step = sqrt(distance(self.centers + c * d, self.previous + c * d, d))
                self.steps[c] = <float>min(step * self.rows.scale * 1.000001 + 1e-30, 1e30)
            memcpy(self.previous, self.centers, self.k * d * sizeof(double))
        return 0

    cdef void work(self, Py_ssize_t block, char* scratch) noexcept nogil:
        if not self.grouped:
            Scan.work(self, block, scratch)
            return
        cdef Py_ssize_t i, count, n_due, d = self.rows.d, start = block * self.block_rows
        cdef Py_ssize_t stop = min(start + self.block_rows, self.rows.n)
        cdef double* buffer = <double*>carve(&scratch, TILE * d * sizeof(double))
        cdef float* spare = <float*>carve(&scratch, TILE * d * sizeof(float))
        cdef int32_t* due = <int32_t*>carve(&scratch, 4 * (self.k + LANES))
        cdef float* margins
        while start < stop:
            count = min(<Py_ssize_t>TILE, stop - start)
            margins = self.margins_at(start)
            if self.packing:
                self.pack(&self.sorted, start, count, buffer, spare, self.tile_at(start))
                memset(margins, 0, 4 * self.padded_k)
                for i in range(start, start + count):
                    self.sorted_labels[i] = self.label[self.order[i]]
            n_due = list_due(margins, self.steps, &self.every, due)
            if n_due > 1 or self.packing:
                self.compare(&self.logs[block], start, count, due, n_due, buffer, scratch)
            start += TILE

    cdef inline float* margins_at(self, Py_ssize_t start) noexcept nogil:
        return self.margins + start // TILE * self.padded_k

    cdef inline void compare(
        self, Log* log, Py_ssize_t start, Py_ssize_t count, int32_t* due, Py_ssize_t n_due,
        double* buffer, char* scratch,
    ) noexcept nogil:
        """Label a tile's rows among the centres that are due, and renew their margins."""
        cdef int32_t* near = <int32_t*>carve(&scratch, 4 * self.k)
        cdef float* scores = <float*>scratch
        cdef const float* tile = self.tile_at(start)
        cdef Py_ssize_t c, left, d = self.rows.d
        cdef int32_t[TILE] found
        cdef int32_t* old = self.sorted_labels + start
        cdef Leaders lead
        cdef Verdict verdict
        cdef unsigned doubtful, lanes
        cdef int lane
        expect_bytes(self.order + start, 8 * count)
        due[n_due] = due[n_due + 1] = due[n_due + 2] = 0
        for c in range((n_due + 3) // 4):
            if self.coded:
                challenge_coded(
                    NULL, <int32_t*>tile, &self.book, c & 1, 4, due + 4 * c, scores + 4 * c * TILE
                )
            else:
                challenge(NULL, tile, d, &self.every, 0, 4, due + 4 * c, scores + 4 * c * TILE)
        start_leaders(&lead)
        for c in range(n_due):
            rank(&lead, 0, f_load(scores + c * TILE), due[c])
            rank(&lead, 1, f_load(scores + c * TILE + LANES), due[c])
        if self.coded:
            doubtful = judge_coded(&lead, <int32_t*>tile, &self.book, found, &verdict)
        else:
            doubtful = judge(&lead, tile, d, found, &verdict)
        lanes = doubtful = doubtful & tile_lanes(count)
        while lanes:
            expect_row(&self.sorted, start + lowest_bit(lanes))
            lanes &= lanes - 1
        renew_margins(self.margins_at(start), due, n_due, scores, &verdict)
        log.suspected += n_due * count
        lanes = doubtful | differing(found, old) & tile_lanes(count)
        while lanes:
            lane = lowest_bit(lanes)
            lanes &= lanes - 1
            if doubtful >> lane & 1:
                left = 0
                for c in range(n_due):
                    near[left] = due[c]
                    left += not scores[c * TILE + lane] > verdict.limit[lane]
                found[lane] = closest(
                    read_row(&self.sorted, start + lane, buffer), self.centers, d, near, left, NULL
                )
                log.rescans += self.coded
                log.failed |= found[lane] < 0
                if found[lane] < 0 or found[lane] == old[lane]:
                    continue
            record(log, self.label, self.order[start + lane], old[lane], found[lane])
            old[lane] = found[lane]
