"""Compare rows with the centres, a tile of rows at a time."""

cimport numpy as cnp
from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy, memset

from ..distance.exact cimport closest, distance
from ..rows.access cimport copy_row, prefetch_bytes, prefetch_row, read_row
from ..rows.rows cimport Rows
from ..rows.source cimport Source
from ..runtime.buffers cimport allocate, ints, sizes, take_scratch
from ..runtime.simd cimport LANES, bit_count, f_load, lowest_bit, round_up, shared_swap
from ..runtime.thread_pool cimport Block, Job, ThreadPool
from ..screen.float_tiles cimport (
    MAX_TILE_COLUMNS,
    TILE,
    Candidates,
    Cutoff,
    TopTwo,
    certify,
    compare_tile,
    differing,
    pack_centers,
    pack_rows,
    pack_tile,
    rank,
    recheck,
    screen,
    start_top_two,
    tile_lanes,
)
from ..screen.int16_tiles cimport (
    Codebook,
    add_to_codebook,
    certify_coded,
    code_error,
    compare_coded,
    encode_tile,
    screen_coded,
)
from ..screen.rounding cimport MAX_LENGTH, ROUND_UP, UNDERFLOW_MARGIN
from ..screen.tile_bounds cimport list_candidates, renew_bounds
from .base cimport BlockLog, Pass, record, set_label

cnp.import_array()


cdef enum:
    RUN_ROWS = 32  # Whole tiles on every instruction set, so that all give the same labels.
    FEWEST_NEIGHBORS = 2


cdef struct AmbiguousRows:  # Rows that their codes did not settle, waiting to fill a float32 tile.
    Py_ssize_t count
    Py_ssize_t[TILE] rows


cdef inline Py_ssize_t tile_scratch(Py_ssize_t d) noexcept:
    return 4 * TILE * (d + 2) * sizeof(float)


cdef class PackCenters(Job):
    """Lay the centres out for float32 tiles, for coded ones, or for both."""

    cdef const Rows* rows
    cdef const double* centers
    cdef Candidates* every  # Either may be NULL.
    cdef Codebook* book
    cdef int64_t too_long

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t c
        if self.every:
            pack_centers(self.rows, self.centers, block.start, block.stop, self.every)
        for c in range(block.start, block.stop if self.book else 0):
            if not add_to_codebook(self.rows, c, self.centers + c * self.rows.d, self.book):
                shared_swap(&self.too_long, 1)


cdef class Scan(Pass):
    """Tiles of float32, or of 16-bit codes. As many as fit in `memory` bytes are kept.

    `rescans` counts the rows that float32 settled and codes could not.
    """

    cdef Candidates every
    cdef Codebook book
    cdef PackCenters packer
    cdef readonly bint grouped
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
            self.book.words, self.book.code_error = (d + 1) // 2, code_error(d)
            self.book.codes = <int32_t*>allocate(self.memory, 4 * k * (self.book.words + 2), True)
            self.book.steps = <float*>self.book.codes + k * self.book.words
            self.book.squares = self.book.steps + k
        self.cut(self.rows.n, 1 + d / 2.0 + k * (d + 3) / (2.0 * LANES), 256, TILE)
        self.scratch_size = tile_scratch(d)
        self.memory_size = memory
        self.packer = PackCenters()
        self.packer.rows = &self.rows
        self.packer.cut(k, 20 + 2 * d, 64, LANES)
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

    cdef int prepare(self, ThreadPool pool) except -1:
        self.packer.centers = self.centers
        self.packer.book = &self.book if self.coded else NULL
        # Sorted tiles of codes go straight to float64 when they are ambiguous.
        self.packer.every = NULL if self.coded and self.grouped else &self.every
        pool.run(self.packer)
        if self.coded and self.packer.too_long:
            self.lay_out(False)
            return Scan.prepare(self, pool)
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

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t count, d = self.rows.d, start = block.start
        cdef double* buffer = <double*>take_scratch(&scratch, TILE * d * sizeof(double))
        cdef float* spare = <float*>take_scratch(&scratch, TILE * d * sizeof(float))
        cdef float* tile
        cdef BlockLog* log = &self.logs[block.index]
        cdef AmbiguousRows pending
        cdef int32_t[TILE] found
        cdef unsigned lanes, ambiguous
        cdef int lane
        pending.count = 0
        while start < block.stop:
            count = min(<Py_ssize_t>TILE, block.stop - start)
            tile = self.tile_at(start) if start < self.kept_rows else <float*>scratch
            if self.packing or start >= self.kept_rows:
                self.pack(&self.rows, start, count, buffer, spare, tile)
            lanes = tile_lanes(count)
            if self.coded:
                ambiguous = screen_coded(<int32_t*>tile, &self.book, found) & lanes
            else:
                ambiguous = screen(tile, d, &self.every, found) & lanes
            if count == TILE and not self.fresh:
                lanes &= differing(found, self.label + start)
            elif count == TILE:
                memcpy(self.label + start, found, sizeof(found))
                lanes = 0
            lanes &= ~ambiguous
            while lanes:
                lane = lowest_bit(lanes)
                lanes &= lanes - 1
                set_label(log, self.label, start + lane, found[lane])
            while ambiguous:
                pending.rows[pending.count] = start + lowest_bit(ambiguous)
                prefetch_row(&self.rows, pending.rows[pending.count])
                ambiguous &= ambiguous - 1
                pending.count += 1
                if pending.count == TILE:
                    self.resolve(log, &pending, buffer, spare)
            start += TILE
        self.resolve(log, &pending, buffer, spare)

    cdef void resolve(
        self, BlockLog* log, AmbiguousRows* pending, double* buffer, float* tile
    ) noexcept nogil:
        """Label ambiguous rows: in float32 if codes screened them, and then in float64."""
        cdef Py_ssize_t i, d = self.rows.d
        cdef int32_t[TILE] found
        cdef unsigned ambiguous = tile_lanes(pending.count)
        if self.coded and pending.count > 2:
            for i in range(pending.count):
                copy_row(&self.rows, pending.rows[i], buffer + i * d)
            pack_tile(&self.rows, buffer, pending.count, buffer, tile)
            ambiguous &= screen(tile, d, &self.every, found)
            log.rescans += pending.count - bit_count(ambiguous)
        for i in range(pending.count):
            if ambiguous >> i & 1:
                found[i] = recheck(&self.rows, pending.rows[i], self.centers, &self.every, buffer)
            set_label(log, self.label, pending.rows[i], found[i])
        pending.count = 0


cdef class SortedScan(Scan):
    """A scan whose tiles can be sorted by label, and then compared with some of the centres.

    `compared` counts the pairs of a row and a centre that were compared. While it is grouped,
    `rescans` counts every row that codes left ambiguous.
    """

    cdef list group_memory
    cdef Rows sorted
    cdef const Py_ssize_t* order
    cdef int32_t* sorted_labels

    def group(self, order):
        """Take the rows in this order, a permutation, from the next pass on."""
        cdef Py_ssize_t i, n = self.rows.n
        cdef Py_ssize_t* index
        cdef list memory = [order]
        if not self.passes:
            raise ValueError("grouping needs labels")
        self.sorted = self.rows
        self.sorted.index = self.order = sizes(order, n)
        self.group_memory, self.packed, self.grouped = memory, False, True
        if self.rows.index:
            self.sorted.index = index = <Py_ssize_t*>allocate(memory, n * sizeof(Py_ssize_t))
            for i in range(n):
                index[i] = self.rows.index[self.order[i]]
        self.sorted_labels = <int32_t*>allocate(memory, 4 * round_up(n, TILE))

    cdef void compare(
        self, BlockLog* log, Py_ssize_t start, Py_ssize_t count, const float* tile,
        int32_t* active, Py_ssize_t n_active, float* bounds, double* buffer, char* scratch,
    ) noexcept nogil:
        """Label a tile's rows among the centres that are active, and renew any bounds."""
        # Not `take_scratch`: the sanitizer's gap after one tile's list would lie in the next one's.
        cdef int32_t* near = <int32_t*>scratch
        cdef float* scores = <float*>near + round_up(n_active, 16)
        cdef Py_ssize_t c, left, d = self.rows.d
        cdef int32_t[TILE] found
        cdef int32_t* old = self.sorted_labels + start
        cdef TopTwo top
        cdef Cutoff cutoff
        cdef unsigned ambiguous, lanes
        cdef int lane
        prefetch_bytes(self.order + start, 8 * count)
        active[n_active] = active[n_active + 1] = active[n_active + 2] = 0
        c = 0
        while LANES == 16 and self.coded and c + 4 < n_active:  # Needs 32 registers.
            compare_coded(
                NULL, <int32_t*>tile, &self.book, c >> 3 & 1, 8, active + c, scores + c * TILE
            )
            c += 8
        while c < n_active:
            if self.coded:
                compare_coded(
                    NULL, <int32_t*>tile, &self.book, c >> 2 & 1, 4, active + c, scores + c * TILE
                )
            else:
                compare_tile(NULL, tile, d, &self.every, 0, 4, active + c, scores + c * TILE)
            c += 4
        start_top_two(&top)
        for c in range(n_active):
            rank(&top, 0, f_load(scores + c * TILE), active[c])
            rank(&top, 1, f_load(scores + c * TILE + LANES), active[c])
        if self.coded:
            ambiguous = certify_coded(&top, <int32_t*>tile, &self.book, found, &cutoff)
        else:
            ambiguous = certify(&top, tile, d, found, &cutoff)
        lanes = ambiguous = ambiguous & tile_lanes(count)
        while lanes:
            prefetch_row(&self.sorted, start + lowest_bit(lanes))
            lanes &= lanes - 1
        if bounds:
            renew_bounds(bounds, active, n_active, scores, &cutoff)
        log.compared += n_active * count
        lanes = ambiguous | differing(found, old) & tile_lanes(count)
        while lanes:
            lane = lowest_bit(lanes)
            lanes &= lanes - 1
            if ambiguous >> lane & 1:
                left = 0
                for c in range(n_active):
                    near[left] = active[c]
                    left += not scores[c * TILE + lane] > cutoff.limit[lane]
                found[lane] = closest(
                    read_row(&self.sorted, start + lane, buffer), self.centers, d, near, left, NULL
                )
                log.rescans += self.coded
                log.failed |= found[lane] < 0
                if found[lane] < 0 or found[lane] == old[lane]:
                    continue
            record(log, self.label, self.order[start + lane], old[lane], found[lane])
            old[lane] = found[lane]


cdef class GroupedScan(SortedScan):
    """Once grouped, it skips the centres that its bounds show to be far from a whole tile."""

    cdef float* bounds
    cdef float* steps
    cdef double* previous

    @property
    def can_group(self):
        """Say whether the rows have labels, and there is room for every tile and its bounds."""
        return self.passes > 0 and self.rows.d <= MAX_TILE_COLUMNS and (
            round_up(self.rows.n, TILE) // TILE * 4 * (TILE * self.height + self.padded_k)
            <= self.memory_size
        )

    def group(self, order):
        cdef Py_ssize_t k = self.k, d = self.rows.d
        if not self.can_group:
            raise ValueError("grouping needs labels, and room for every tile")
        SortedScan.group(self, order)
        cdef list memory = self.group_memory
        self.bounds = <float*>allocate(memory, self.kept_rows // TILE * 4 * self.padded_k)
        self.steps = <float*>allocate(memory, 4 * self.padded_k, True)
        self.previous = <double*>allocate(memory, k * d * sizeof(double), True)
        self.scratch_size = tile_scratch(d) + 4 * (TILE + 2) * (k + 4 * LANES)

    cdef int prepare(self, ThreadPool pool) except -1:
        cdef Py_ssize_t c, d = self.rows.d
        cdef double step
        Scan.prepare(self, pool)
        if self.grouped and not self.can_group:  # Float32 tiles outgrew the room.
            self.grouped, self.group_memory = False, []
        if self.grouped:
            for c in range(self.k):
                step = sqrt(distance(self.centers + c * d, self.previous + c * d, d))
                self.steps[c] = <float>min(
                    step * self.rows.scale * ROUND_UP + UNDERFLOW_MARGIN, MAX_LENGTH * MAX_LENGTH
                )
            memcpy(self.previous, self.centers, self.k * d * sizeof(double))
        return 0

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        if not self.grouped:
            Scan.work(self, block, scratch)
            return
        cdef Py_ssize_t i, count, n_active, d = self.rows.d, start = block.start
        cdef double* buffer = <double*>take_scratch(&scratch, TILE * d * sizeof(double))
        cdef float* spare = <float*>take_scratch(&scratch, TILE * d * sizeof(float))
        cdef int32_t* active = <int32_t*>take_scratch(&scratch, 4 * (self.k + LANES))
        cdef float* bounds
        while start < block.stop:
            count = min(<Py_ssize_t>TILE, block.stop - start)
            bounds = self.bounds + start // TILE * self.padded_k
            if self.packing:
                self.pack(&self.sorted, start, count, buffer, spare, self.tile_at(start))
                memset(bounds, 0, 4 * self.padded_k)
                for i in range(start, start + count):
                    self.sorted_labels[i] = self.label[self.order[i]]
            n_active = list_candidates(bounds, self.steps, &self.every, active)
            if n_active > 1 or self.packing:
                self.compare(
                    &self.logs[block.index], start, count, self.tile_at(start), active, n_active,
                    bounds, buffer, scratch,
                )
            start += TILE


cdef class NeighborScan(SortedScan):
    """Gives each row the nearest of some likely centres, which need not be the nearest of all.

    RUN_ROWS rows in a row share one list: their own centres, and of each one's neighbours a number
    that grows with its rows. Call `adopt`, `group` and `set_neighbors` before a pass.
    """

    cdef const int32_t* neighbors
    cdef Py_ssize_t n_neighbors
    cdef object graph

    def set_neighbors(self, graph):
        """Take, for each centre, a row of other centres, the likeliest first."""
        self.graph, self.n_neighbors = graph, graph.shape[1]
        self.neighbors = ints(graph, self.k * self.n_neighbors)
        self.scratch_size = (
            tile_scratch(self.rows.d) + self.k + 4 * (TILE + 2) * self.most_listed()
        )
        if not self.logs:  # Their number is that of the blocks.
            self.cut(self.rows.n, 20 + self.n_neighbors * self.rows.d / 32.0, 256, RUN_ROWS)

    cdef inline Py_ssize_t most_listed(self) noexcept nogil:
        return self.n_neighbors + (FEWEST_NEIGHBORS + 1) * RUN_ROWS + 8

    cdef int prepare(self, ThreadPool pool) except -1:
        if not (self.grouped and self.neighbors):
            raise ValueError("a pass needs grouped rows, and neighbours")
        return Scan.prepare(self, pool)

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t count, n_active = 0, d = self.rows.d, start = block.start
        cdef double* buffer = <double*>take_scratch(&scratch, TILE * d * sizeof(double))
        cdef float* spare = <float*>take_scratch(&scratch, TILE * d * sizeof(float))
        cdef float* unkept = <float*>take_scratch(&scratch, TILE * (d + 2) * sizeof(float))
        cdef uint8_t* tally = <uint8_t*>take_scratch(&scratch, self.k)
        cdef int32_t* active = <int32_t*>take_scratch(&scratch, 4 * self.most_listed())
        cdef float* tile
        memset(tally, 0, self.k)
        for count in range(block.start, block.stop):  # Other passes may share the labels.
            self.sorted_labels[count] = self.label[self.order[count]]
        while start < block.stop:
            if start % RUN_ROWS == 0:
                count = min(<Py_ssize_t>RUN_ROWS, block.stop - start)
                n_active = self.list_likely(self.sorted_labels + start, count, tally, active)
            count = min(<Py_ssize_t>TILE, block.stop - start)
            tile = self.tile_at(start) if start < self.kept_rows else unkept
            if self.packing or start >= self.kept_rows:
                self.pack(&self.sorted, start, count, buffer, spare, tile)
            self.compare(
                &self.logs[block.index], start, count, tile, active, n_active, NULL, buffer, scratch
            )
            start += TILE

    cdef inline Py_ssize_t list_likely(
        self, const int32_t* labels, Py_ssize_t count, uint8_t* tally, int32_t* active
    ) noexcept nogil:
        """List the centres for some rows. `tally` is zero before and after."""
        cdef Py_ssize_t i, j, owners, depth, listed = 0, most = self.n_neighbors
        cdef const int32_t* neighbors
        for i in range(count):
            active[listed] = labels[i]
            listed += tally[labels[i]] == 0
            tally[labels[i]] += 1
        owners = listed
        for i in range(owners):
            neighbors = self.neighbors + active[i] * most
            depth = min(FEWEST_NEIGHBORS + tally[active[i]] * most // RUN_ROWS, most)
            for j in range(depth):
                active[listed] = neighbors[j]
                listed += tally[neighbors[j]] == 0
                tally[neighbors[j]] = max(tally[neighbors[j]], <uint8_t>1)
        for i in range(listed):
            tally[active[i]] = 0
        return listed
