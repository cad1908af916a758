"""Compare rows with the centres, a tile of rows at a time."""

import numpy as np

cimport numpy as cnp
from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy, memset

from ..distance.exact cimport closest_to_row, distance
from ..rows.access cimport prefetch_bytes, prefetch_row
from ..rows.rows cimport Rows
from ..rows.source cimport Source
from ..runtime.buffers cimport allocate, ints, sizes, take_scratch
from ..runtime.simd cimport DOT_8_PEAK, LANES, bit_count, lowest_bit, round_up, shared_swap
from ..runtime.thread_pool cimport Block, Job, ThreadPool
from ..screen.coded_tiles cimport HAS_WINOGRAD
from ..screen.float_rows cimport list_near, narrow_down
from ..screen.float_tiles cimport MAX_TILE_COLUMNS, TILE, differing, screen, tile_lanes
from ..screen.int16_tiles cimport find_worst, screen_int16
from ..screen.packing cimport pack_centers
from ..screen.rounding cimport MAX_LENGTH, ROUND_UP, UNDERFLOW_MARGIN
from ..screen.tile_bounds cimport bounds_width, list_candidates, owners_step
from ..screen.tile_keys cimport LEAD_CLASSES, find_keys
from ..screen.tiles cimport (
    Rivals,
    Scores,
    TileScreen,
    encode_centers,
    judge_tile,
    pack_as,
    packing_bytes,
    pad_list,
    rivals_of,
    score_tile,
    scores_bytes,
    set_up_screen,
    start_scores,
)
from .base cimport BlockLog, Pass, record, set_label
from .changes cimport Changes, note_changes

cnp.import_array()


cdef enum:
    RUN_ROWS = 32  # Whole tiles on every instruction set, so that all give the same labels.
    FEWEST_NEIGHBORS = 2
    WINDOW_TILES = 128  # The most whose centres are listed before any is compared.
    WINDOW_CENTERS = 4 * WINDOW_TILES  # Listing also stops once the lists hold this many.
    FLOATS_AHEAD = 1024  # How early narrow tiles are fetched.
    WIDE = 40  # From here, keeping the scores costs less than screening ambiguous rows again.


WIDEST_CODED = MAX_TILE_COLUMNS
TILE_ROWS = TILE
HAS_WINOGRAD_PRODUCT = bool(HAS_WINOGRAD)
HAS_QUICK_INT8 = DOT_8_PEAK == 127  # Plain AVX2 needs as many multiplications as for 16 bits.


cdef struct AmbiguousRows:  # Rows that their tiles did not settle, while they are fetched.
    Py_ssize_t count
    Py_ssize_t[TILE] rows


cdef struct Workspace:  # One thread's.
    BlockLog* log
    double* buffer
    float* spare
    float* unkept  # A tile that there is no room to keep.
    int32_t* listed
    int32_t* near
    float* near_scores
    Scores scores
    Rivals rivals  # Of the last tile compared, which starts at `waiting`, while its rows arrive.
    Py_ssize_t waiting
    Py_ssize_t first  # The block's first place, from which the changes count theirs.
    Changes changes


cdef class PackCenters(Job):
    """Lay the centres out for a screen, and measure their steps if `previous` is set."""

    cdef const Rows* rows
    cdef TileScreen* screen
    cdef const double* centers
    cdef bint as_floats
    cdef double* previous
    cdef float* steps
    cdef int64_t too_long

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t c, d = self.rows.d
        cdef double step
        if self.as_floats:
            pack_centers(self.rows, self.centers, block.start, block.stop, &self.screen.every)
        if self.screen.bits != 32 and not encode_centers(
            self.screen, self.rows, self.centers, block.start, block.stop, scratch
        ):
            shared_swap(&self.too_long, 1)
        for c in range(block.start, block.stop if self.previous else 0):
            step = sqrt(distance(self.centers + c * d, self.previous + c * d, d))
            self.steps[c] = <float>min(
                step * self.rows.scale * ROUND_UP + UNDERFLOW_MARGIN, MAX_LENGTH * MAX_LENGTH
            )
            memcpy(self.previous + c * d, self.centers + c * d, d * sizeof(double))


cdef class Scan(Pass):
    """Tiles of 32, 16 or 8 bits a value. As many as fit in `memory` bytes are kept.

    `compared` counts the pairs of a row and a centre that were scored, and `rescans` the rows that
    codes left ambiguous.
    """

    cdef TileScreen screen
    cdef PackCenters packer
    cdef readonly bint grouped
    cdef bint winograd, packed, packing
    cdef Py_ssize_t memory_size, kept_rows, most_listed
    cdef list tile_memory, group_memory
    cdef float* tiles
    cdef Rows sorted  # The rows in the order of the tiles.
    cdef const Py_ssize_t* order
    cdef int32_t* sorted_labels
    cdef int32_t* keys  # If the next pass is to find them.
    cdef int32_t runners_up

    def __init__(
        self, Source source not None, Py_ssize_t k, Py_ssize_t memory, int bits, bint winograd=False
    ):
        source.set_frame()
        Pass.__init__(self, source, k)
        cdef Py_ssize_t d = self.rows.d
        self.cut(self.rows.n, 1 + d / 2.0 + k * (d + 3) / (2.0 * LANES), 256, TILE)
        self.memory_size, self.most_listed, self.winograd = memory, k, winograd
        self.sorted, self.sorted_labels = self.rows, self.label
        self.packer = PackCenters()
        self.packer.rows, self.packer.screen = &self.rows, &self.screen
        self.packer.scratch_size = packing_bytes(d)
        self.packer.cut(k, 20 + 2 * d, 64, TILE)
        self.recode(bits)

    @property
    def bits(self):
        return self.screen.bits

    def recode(self, int bits):
        """Use other tiles from the next pass on."""
        self.packed, self.tile_memory = False, []
        set_up_screen(&self.screen, self.k, self.rows.d, bits, self.winograd, self.tile_memory)
        self.kept_rows = TILE * min(
            self.memory_size // (4 * TILE * self.screen.height), (self.rows.n + TILE - 1) // TILE
        )
        self.tiles = <float*>allocate(self.tile_memory, 4 * self.kept_rows * self.screen.height)

    def group(self, order):
        """Take the rows in this order, a permutation, from the next pass on."""
        cdef Py_ssize_t i, n = self.rows.n
        cdef Py_ssize_t* index
        cdef list memory = [order]
        if not self.passes:
            raise ValueError("grouping needs labels")
        self.sorted.index = self.order = sizes(order, n)
        self.group_memory, self.packed, self.grouped = memory, False, True
        if self.rows.index:
            self.sorted.index = index = <Py_ssize_t*>allocate(memory, n * sizeof(Py_ssize_t))
            for i in range(n):
                index[i] = self.rows.index[self.order[i]]
        self.sorted_labels = <int32_t*>allocate(memory, 4 * round_up(n, TILE))

    cdef inline bint lists_centers(self) noexcept nogil:
        return self.grouped or self.keys or self.screen.bits == 8 or self.rows.d >= WIDE

    cdef int prepare(self, ThreadPool pool) except -1:
        self.packer.centers = self.centers
        self.packer.as_floats = self.screen.bits == 32 or not self.lists_centers()
        pool.run(self.packer)
        if self.screen.bits != 32 and self.packer.too_long:
            self.recode(32)
            pack_centers(&self.rows, self.centers, 0, self.k, &self.screen.every)
        if self.screen.bits == 16:
            find_worst(&self.screen.book)
        if not self.grouped:
            self.sorted, self.sorted_labels = self.rows, self.label
        self.packing, self.packed = not self.packed, True
        self.scratch_size = packing_bytes(self.rows.d) + self.k + 8 * (self.most_listed + LANES)
        if self.lists_centers():
            self.scratch_size += scores_bytes(self.most_listed)
            self.scratch_size += 4 * (WINDOW_CENTERS + self.most_listed + 2 * LANES)
        return 0

    cdef inline void start(self, Block block, Workspace* space, char** scratch) noexcept nogil:
        cdef Py_ssize_t d = self.rows.d
        space.log, space.first, space.changes.count = &self.logs[block.index], block.start, 0
        space.buffer = <double*>take_scratch(scratch, TILE * d * sizeof(double))
        space.spare = <float*>take_scratch(scratch, TILE * d * sizeof(float))
        space.unkept = <float*>take_scratch(scratch, TILE * (d + 3) * sizeof(float))
        space.near = <int32_t*>take_scratch(scratch, 4 * (self.most_listed + LANES))
        space.near_scores = <float*>take_scratch(scratch, 4 * (self.most_listed + LANES))
        if self.lists_centers():
            space.listed = <int32_t*>take_scratch(
                scratch, 4 * (WINDOW_CENTERS + self.most_listed + 2 * LANES)
            )
            start_scores(&space.scores, &space.rivals, self.most_listed, scratch)

    cdef inline const float* tile_at(self, Py_ssize_t start, Workspace* space) noexcept nogil:
        cdef bint kept = start < self.kept_rows
        cdef float* tile = self.tiles + start * self.screen.height if kept else space.unkept
        if self.packing or not kept:
            self.pack(start, space, tile)
        return tile

    cdef void pack(self, Py_ssize_t start, Workspace* space, float* tile) noexcept nogil:
        cdef Py_ssize_t count = min(<Py_ssize_t>TILE, self.rows.n - start)
        pack_as(&self.screen, &self.sorted, start, count, space.buffer, space.spare, tile)

    cdef inline void gather_labels(self, Block block) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(block.start, block.stop):
            self.sorted_labels[i] = self.label[self.order[i]]

    cdef inline void relabel(self, BlockLog* log, Py_ssize_t at, int32_t label) noexcept nogil:
        """Label the row at this place in the tiles."""
        if not self.grouped or label < 0:
            set_label(log, self.label, self.order[at] if self.grouped else at, label)
        elif label != self.sorted_labels[at]:
            # The old label is at hand here, while reading `label` would miss the cache.
            record(log, self.label, self.order[at], self.sorted_labels[at], label)
            self.sorted_labels[at] = label

    cdef inline void relabel_tile(
        self, Py_ssize_t start, const int32_t* found, unsigned lanes, Workspace* space
    ) noexcept nogil:
        if start + TILE <= self.rows.n and self.fresh:
            memcpy(self.label + start, found, TILE * sizeof(int32_t))
            return
        if start + TILE <= self.rows.n:
            lanes &= differing(found, self.sorted_labels + start)
        if note_changes(&space.changes, start - space.first, found, lanes):
            self.apply_changes(space)

    cdef void apply_changes(self, Workspace* space) noexcept nogil:
        cdef BlockLog log = space.log[0]
        cdef Py_ssize_t i
        for i in range(space.changes.count):
            self.relabel(&log, space.first + space.changes.places[i], space.changes.labels[i])
        space.log[0], space.changes.count = log, 0

    cdef inline void finish(self, Workspace* space) noexcept nogil:
        self.settle(space)
        self.apply_changes(space)

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t start = block.start
        cdef Workspace space
        self.start(block, &space, &scratch)
        if not self.lists_centers():
            self.scan_narrow(block, &space)
            return
        if self.grouped and self.packing:
            self.gather_labels(block)
        while start < block.stop:
            self.compare(start, start + TILE, self.screen.every.ids, self.k, NULL, &space)
            start += TILE
        self.finish(&space)

    cdef void scan_narrow(self, Block block, Workspace* space) noexcept nogil:
        """Compare tiles with every centre, and keep no scores."""
        cdef Py_ssize_t start = block.start
        cdef const float* tile
        cdef AmbiguousRows pending
        cdef int32_t[TILE] found
        cdef unsigned lanes, ambiguous
        pending.count = 0
        while start < block.stop:
            tile, lanes = self.tile_at(start, space), tile_lanes(block.stop - start)
            if not self.packing:
                prefetch_bytes(tile + FLOATS_AHEAD, 4 * TILE * self.screen.height)
            if self.screen.bits == 16:
                ambiguous = screen_int16(<const int32_t*>tile, &self.screen.book, found) & lanes
            else:
                ambiguous = screen(tile, self.rows.d, &self.screen.every, found) & lanes
            self.relabel_tile(start, found, lanes & ~ambiguous, space)
            while ambiguous:
                pending.rows[pending.count] = start + lowest_bit(ambiguous)
                prefetch_row(&self.rows, pending.rows[pending.count])
                ambiguous &= ambiguous - 1
                pending.count += 1
                if pending.count == TILE:
                    self.rescreen(&pending, space)
            start += TILE
        self.rescreen(&pending, space)
        self.apply_changes(space)
        space.log.compared += (block.stop - block.start) * self.k

    cdef void rescreen(self, AmbiguousRows* pending, Workspace* space) noexcept nogil:
        """Label ambiguous rows: in float32, and then in float64."""
        cdef Py_ssize_t i, row, count
        cdef int32_t* near = space.near
        for i in range(pending.count):
            row = pending.rows[i]
            count = list_near(
                &self.rows, row, &self.screen.every, near, space.buffer, space.spare,
                space.near_scores,
            )
            if count > 1 or self.k == 1:  # A lone centre's distance may not be finite.
                near[0] = closest_to_row(
                    &self.rows, row, space.buffer, self.centers, near, count, NULL
                )
            space.log.rescans += count == 1 and self.screen.bits == 16
            set_label(space.log, self.label, row, near[0])
        pending.count = 0

    cdef void compare(
        self, Py_ssize_t start, Py_ssize_t next_start, const int32_t* centers, Py_ssize_t count,
        float* bounds, Workspace* space,
    ) noexcept nogil:
        """Label a tile's rows among some centres, but leave the ambiguous ones to `settle`."""
        cdef const float* tile = self.tile_at(start, space)
        cdef const float* next_tile = tile
        cdef int32_t[TILE] found
        cdef unsigned ambiguous, lanes = tile_lanes(self.rows.n - start)
        if self.grouped:
            prefetch_bytes(self.order + start, TILE * sizeof(Py_ssize_t))
        prefetch_bytes(self.sorted_labels + start, TILE * sizeof(int32_t))
        if next_start < self.kept_rows:
            next_tile = self.tiles + next_start * self.screen.height
        score_tile(&self.screen, tile, next_tile, centers, count, &space.scores)
        if space.rivals.ambiguous:
            self.settle(space)
        judge_tile(&self.screen, tile, lanes, &space.scores, found, &space.rivals, bounds)
        if self.keys:
            self.store_keys(start, found, space)
        ambiguous, space.waiting = space.rivals.ambiguous, start
        self.relabel_tile(start, found, lanes & ~ambiguous, space)
        while ambiguous and not self.packing:
            prefetch_row(&self.sorted, start + lowest_bit(ambiguous))
            ambiguous &= ambiguous - 1
        space.log.compared += count * bit_count(lanes)

    cdef void store_keys(
        self, Py_ssize_t start, const int32_t* found, Workspace* space
    ) noexcept nogil:
        cdef int32_t[TILE] keys
        cdef Py_ssize_t at
        find_keys(&space.scores, self.screen.bits == 8, found, self.runners_up, keys)
        for at in range(start, min(start + TILE, self.rows.n)):
            self.keys[self.order[at] if self.grouped else at] = keys[at - start]

    cdef void settle(self, Workspace* space) noexcept nogil:
        """Label the last tile's ambiguous rows in float64."""
        cdef Rivals rivals = space.rivals
        cdef int32_t* near = space.near
        cdef Py_ssize_t count, at
        cdef int lane
        if self.screen.bits != 32:
            space.log.rescans += bit_count(rivals.ambiguous)
        while rivals.ambiguous:
            lane = lowest_bit(rivals.ambiguous)
            count = rivals_of(&rivals, lane, near)
            rivals.ambiguous &= rivals.ambiguous - 1
            at = space.waiting + lane
            space.log.rechecks += count
            if self.screen.wide_centers:
                count = narrow_down(
                    &self.sorted, at, self.screen.wide_centers, near, count, space.buffer,
                    space.spare, space.near_scores,
                )
            if count > 1 or rivals.count == 1:  # A lone rival's distance may not be finite.
                near[0] = closest_to_row(
                    &self.sorted, at, space.buffer, self.centers, near, count, NULL
                )
            self.relabel(space.log, at, near[0])
        space.rivals.ambiguous = 0


cdef class GroupedScan(Scan):
    """Once grouped, it skips the centres that its bounds show to be far from a whole tile."""

    cdef float* bounds
    cdef bint is_bounded, resetting  # Bounds outlast a change of bits, but not one of order.

    cdef inline bint has_room(self) noexcept:
        cdef Py_ssize_t tile = 4 * (TILE * self.screen.height + bounds_width(self.k))
        return (self.rows.n + TILE - 1) // TILE * tile <= self.memory_size

    @property
    def can_group(self):
        """Say whether the rows have labels, and there is room for every tile and its bounds."""
        return self.passes > 0 and self.rows.d <= MAX_TILE_COLUMNS and self.has_room()

    def run_for_keys(self, ThreadPool pool not None, centers, int runners_up):
        """Make a pass with every centre. Return each row's key, and how many keys there can be."""
        keys = np.empty(self.rows.n, np.int32)
        self.keys, self.runners_up, self.is_bounded = ints(keys, self.rows.n), runners_up, False
        try:
            self.run(pool, centers)
        finally:
            self.keys = NULL
        return keys, self.k * runners_up * LEAD_CLASSES

    def group(self, order):
        cdef Py_ssize_t size = bounds_width(self.k) * sizeof(float)
        if not self.can_group:
            raise ValueError("grouping needs labels, and room for every tile")
        Scan.group(self, order)
        self.is_bounded = False
        if not self.bounds:
            self.bounds = <float*>allocate(self.memory, self.kept_rows // TILE * size)
            self.packer.steps = <float*>allocate(self.memory, size, True)
            self.packer.previous = <double*>allocate(self.memory, 8 * self.k * self.rows.d, True)

    cdef int prepare(self, ThreadPool pool) except -1:
        Scan.prepare(self, pool)
        if self.grouped and not self.has_room():  # Wider tiles outgrew it.
            self.grouped = self.packed = False
            return Scan.prepare(self, pool)
        self.resetting, self.is_bounded = not self.is_bounded, True
        return 0

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        if not self.grouped:
            Scan.work(self, block, scratch)
            return
        cdef Py_ssize_t i, count, used, tiles, start = block.start, width = bounds_width(self.k)
        cdef Py_ssize_t[WINDOW_TILES + 1] starts, counts
        cdef Py_ssize_t fewest = 0 if self.packing or self.resetting else 1
        cdef Workspace space
        self.start(block, &space, &scratch)
        if self.packing:
            self.gather_labels(block)
        cdef const float* steps = self.packer.steps
        cdef float* bounds = self.bounds + start // TILE * width
        if self.resetting:
            memset(bounds, 0, (block.stop - start + TILE - 1) // TILE * width * sizeof(float))
        cdef float own, next_own = owners_step(bounds, steps, self.k)
        while start < block.stop:
            used = tiles = 0
            while start < block.stop and used < WINDOW_CENTERS:
                own = next_own
                if start + TILE < block.stop:  # One tile early, so that its listing need not wait.
                    next_own = owners_step(bounds + width, steps, self.k)
                count = list_candidates(bounds, steps, own, &self.screen.every, space.listed + used)
                bounds += width
                pad_list(&self.screen, space.listed + used, count)
                starts[tiles], counts[tiles] = start, count
                used += round_up(count, 4) * (count > fewest)
                tiles += count > fewest
                start += TILE
            starts[tiles], used = start, 0
            for i in range(tiles):
                self.compare(
                    starts[i], starts[i + 1], space.listed + used, counts[i],
                    self.bounds + starts[i] // TILE * width, &space,
                )
                used += round_up(counts[i], 4)
        self.finish(&space)


cdef class NeighborScan(Scan):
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
        self.most_listed = self.n_neighbors + (FEWEST_NEIGHBORS + 1) * RUN_ROWS + 8
        if not self.logs:  # Their number is that of the blocks.
            self.cut(self.rows.n, 20 + self.n_neighbors * self.rows.d / 32.0, 256, RUN_ROWS)

    cdef int prepare(self, ThreadPool pool) except -1:
        if not (self.grouped and self.neighbors):
            raise ValueError("a pass needs grouped rows, and neighbours")
        return Scan.prepare(self, pool)

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t rows, count = 0, start = block.start
        cdef uint8_t* tally = <uint8_t*>take_scratch(&scratch, self.k)
        cdef Workspace space
        self.start(block, &space, &scratch)
        memset(tally, 0, self.k)
        self.gather_labels(block)  # Other passes may share the labels.
        while start < block.stop:
            if start % RUN_ROWS == 0:
                rows = min(<Py_ssize_t>RUN_ROWS, block.stop - start)
                count = self.list_likely(self.sorted_labels + start, rows, tally, space.listed)
                pad_list(&self.screen, space.listed, count)
            self.compare(start, start + TILE, space.listed, count, NULL, &space)
            start += TILE
        self.finish(&space)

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
