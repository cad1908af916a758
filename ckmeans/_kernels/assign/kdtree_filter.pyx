"""Walk a kd-tree, dropping centres that are farther than another from a node's whole box.

For a box with middle m and half-widths h, centre z is farther than centre b everywhere in it if
|z - m|^2 > |b - m|^2 + 2 sum(h |z - b|). docs/error-bounds.md derives the margins for rounding,
which also keep b itself.
"""

cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memset

from ..distance.exact cimport closest_to_row
from ..rows.access cimport prefetch_bytes
from ..rows.source cimport Source
from ..runtime.buffers cimport allocate, take_scratch
from ..runtime.simd cimport (
    LANES,
    bit_count,
    f_above,
    f_abs,
    f_fma,
    f_keep,
    f_load,
    f_mul,
    f_splat,
    f_store,
    f_sub,
    first_lanes,
    lowest_bit,
    round_up,
    vf,
)
from ..runtime.thread_pool cimport Block, ThreadPool
from ..screen.float_rows cimport score_point
from ..screen.float_tiles cimport TILE, Candidates, differing, relative_margin, screen, tile_lanes
from ..screen.packing cimport pack_centers
from .base cimport BlockLog, Pass, record, set_label
from .changes cimport Changes, note_changes
from .kdtree_nodes cimport Nodes

cnp.import_array()

cdef enum:
    FILTER_LEVELS = 2  # Levels between two filters.
    FILTER_MARGINS = 8  # Relative margins by which the test's right side grows.
    BOX_ROWS = 12  # A box takes as long to compare with a centre as so many rows do.
    MIXED = -1
    LOOK_AHEAD = 4  # Leaves. The first that was MIXED in the last pass is fetched.


cdef struct Walk:
    BlockLog* log
    double* row
    float* squares
    Changes changes


cdef inline void filter_centers(
    const float* box, Py_ssize_t d, const Candidates* among, float* squares, Candidates* kept
) noexcept nogil:
    cdef Py_ssize_t j, v, at, best = 0, vectors = (among.count + LANES - 1) // LANES
    cdef vf total, gap, least = f_splat(score_point(box, d, among, squares))
    cdef unsigned bits
    for v in range(vectors):
        bits = ~f_above(f_load(squares + v * LANES), least) & first_lanes(among.count - v * LANES)
        if bits:
            best = v * LANES + lowest_bit(bits)
            break
    kept.count = 0
    for v in range(vectors):
        at = v * LANES
        total = f_splat((squares[best] + box[2 * d]) / 2)
        for j in range(d):
            gap = f_sub(
                f_load(among.values + j * among.stride + at),
                f_splat(among.values[j * among.stride + best]),
            )
            total = f_fma(f_abs(gap), f_splat(box[d + j]), total)
        total = f_mul(total, f_splat(2 + 2 * FILTER_MARGINS * relative_margin(d)))
        bits = ~f_above(f_load(squares + at), total) & first_lanes(among.count - at)
        if bits:
            for j in range(d + 1):  # The ids follow the last column.
                f_keep(
                    kept.values + j * kept.stride + kept.count, bits,
                    f_load(among.values + j * among.stride + at),
                )
            kept.count += bit_count(bits)
    f_store(kept.values + kept.count, f_splat(INFINITY))  # Spare lanes are never the nearest.


cdef inline void lay_out(
    Candidates* among, float* values, Py_ssize_t k, Py_ssize_t d
) noexcept nogil:
    among.count, among.stride, among.values = k, round_up(k, LANES) + LANES, values
    among.ids = <int32_t*>(values + d * among.stride)


cdef class Filter(Pass):
    """Passes over a `kdtree_build.KdTree` of the same rows.

    `compared` counts the pairs of a row and a centre that were scored, and boxes as rows.
    """

    cdef const Nodes* tree
    cdef Candidates every
    cdef Py_ssize_t list_size
    cdef int top  # Each node of this level is one block.
    cdef int32_t* slot_labels
    cdef int32_t* owners  # Of each leaf: the label of all its rows, or MIXED.

    def __init__(self, Source source not None, Py_ssize_t k, tree):
        Pass.__init__(self, source, k)
        self.memory.append(tree)
        self.tree = <Nodes*>PyCapsule_GetPointer(tree.address, b"Nodes")
        cdef Py_ssize_t c, d = self.rows.d, leaves = self.tree.leaves
        self.list_size = (d + 1) * (round_up(k, LANES) + LANES) * sizeof(float)
        lay_out(&self.every, <float*>allocate(self.memory, self.list_size, True), k, d)
        for c in range(k):
            self.every.ids[c] = <int32_t>c
        for c in range(k, self.every.stride):
            self.every.values[c] = INFINITY
        self.slot_labels = <int32_t*>allocate(
            self.memory, self.tree.slots_before[leaves] * sizeof(int32_t)
        )
        self.owners = <int32_t*>allocate(self.memory, leaves * sizeof(int32_t))
        memset(self.owners, MIXED, leaves * sizeof(int32_t))
        self.top = self.tree.depth % FILTER_LEVELS + FILTER_LEVELS * min(
            max(self.tree.depth // FILTER_LEVELS - 2, 0), 3
        )
        self.blocks = 1 << self.top
        self.cycles = self.rows.n * (2.0 + d)
        self.scratch_size = (self.tree.depth // FILTER_LEVELS + 2) * self.list_size + d * sizeof(
            double
        )

    cdef Py_ssize_t first_row(self, Py_ssize_t block) noexcept:
        return self.tree.rows_before[block << (self.tree.depth - self.top)]

    cdef int prepare(self, ThreadPool pool) except -1:
        pack_centers(&self.rows, self.centers, 0, self.k, &self.every)
        return 0

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Walk walk
        walk.log, walk.changes.count = &self.logs[block.index], 0
        walk.row = <double*>take_scratch(&scratch, self.rows.d * sizeof(double))
        walk.squares = <float*>take_scratch(&scratch, self.every.stride * sizeof(float))
        self.visit(
            &walk, self.blocks + block.index, self.tree.depth - self.top, &self.every, scratch
        )
        self.apply_changes(&walk)

    cdef void visit(
        self, Walk* walk, Py_ssize_t node, int height, const Candidates* among, char* scratch
    ) noexcept nogil:
        cdef Py_ssize_t i, d = self.rows.d, first = (node << height) - self.tree.leaves
        cdef Py_ssize_t stop = first + (<Py_ssize_t>1 << height)
        cdef const float* box = self.tree.boxes + node * (2 * d + 1)
        cdef Candidates kept
        if self.tree.rows_before[first] == self.tree.rows_before[stop]:
            return
        lay_out(&kept, <float*>scratch, among.count, d)
        walk.log.compared += BOX_ROWS * among.count
        if d == 2:
            filter_centers(box, 2, among, walk.squares, &kept)
        elif d == 3:
            filter_centers(box, 3, among, walk.squares, &kept)
        else:
            filter_centers(box, d, among, walk.squares, &kept)
        if kept.count == 1 or height == 0:
            for i in range(first, stop):
                if kept.count > 1 or self.owners[i] != kept.ids[0]:
                    self.label_leaf(walk, i, &kept)
            return
        scratch += (d + 1) * kept.stride * sizeof(float)
        for i in range(1 << FILTER_LEVELS):
            self.visit(walk, (node << FILTER_LEVELS) + i, height - FILTER_LEVELS, &kept, scratch)

    cdef inline Py_ssize_t last_leaf(self, Py_ssize_t leaf) noexcept nogil:
        """Return the last leaf of this one's block. Other threads write the owners past it."""
        return leaf | ((<Py_ssize_t>1 << (self.tree.depth - self.top)) - 1)

    cdef void label_leaf(self, Walk* walk, Py_ssize_t leaf, const Candidates* among) noexcept nogil:
        cdef const Nodes* tree = self.tree
        cdef Py_ssize_t d = self.rows.d, slot = tree.slots_before[leaf]
        cdef Py_ssize_t stop = slot + tree.rows_before[leaf + 1] - tree.rows_before[leaf]
        cdef int32_t[TILE] found
        cdef unsigned lanes, ambiguous = 0
        cdef Py_ssize_t ahead = 0, ahead_stop = 0, later
        cdef int lane
        for later in range(min(leaf + LOOK_AHEAD, self.last_leaf(leaf)), leaf, -1):
            if self.owners[later] == MIXED:
                ahead, ahead_stop = tree.slots_before[later], tree.slots_before[later + 1]
        for lane in range(TILE):
            found[lane] = among.ids[0]
        while slot < stop:
            if ahead < ahead_stop:
                prefetch_bytes(tree.tiles + ahead * d, TILE * d * sizeof(float))
                prefetch_bytes(self.slot_labels + ahead, TILE * sizeof(int32_t))
                ahead += TILE
            lanes = tile_lanes(stop - slot)
            if among.count > 1:
                ambiguous = screen(tree.tiles + slot * d, d, among, found) & lanes
            while ambiguous:
                lane = lowest_bit(ambiguous)
                ambiguous &= ambiguous - 1
                found[lane] = closest_to_row(
                    &self.rows, tree.order[slot + lane], walk.row, self.centers, among.ids,
                    among.count, NULL,
                )
            if not self.fresh:
                lanes &= differing(found, self.slot_labels + slot)
            if note_changes(&walk.changes, slot, found, lanes):
                self.apply_changes(walk)
            slot += TILE
        if among.count > 1:
            walk.log.compared += among.count * (stop - tree.slots_before[leaf])
        self.owners[leaf] = among.ids[0] if among.count == 1 else MIXED

    cdef void apply_changes(self, Walk* walk) noexcept nogil:
        cdef BlockLog log = walk.log[0]
        cdef const int32_t* order = self.tree.order
        cdef Py_ssize_t i
        cdef int32_t slot, label
        for i in range(walk.changes.count):
            slot, label = walk.changes.places[i], walk.changes.labels[i]
            if self.fresh or label < 0:
                set_label(&log, self.label, order[slot], label)
            else:  # The old label is at hand here, while reading `label` would miss the cache.
                record(&log, self.label, order[slot], self.slot_labels[slot], label)
            self.slot_labels[slot] = label
        walk.log[0], walk.changes.count = log, 0
