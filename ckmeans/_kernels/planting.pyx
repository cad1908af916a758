"""Build a kd-tree: choose splits on a sample, then route and pack all rows in parallel."""

cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport INFINITY, fabsf
from libc.stdint cimport int32_t

from .buffers cimport allocate, carve
from .crew cimport Crew, Job
from .layout cimport Layout
from .reading cimport copy_row, expect_row, read_rows
from .rows cimport Rows, Source
from .simd cimport LANES, f_least, f_load, f_min, f_splat, f_store, f_sub, round_up, vf
from .tiles cimport LENGTH_MARGIN, TILE, UNDERFLOW_MARGIN, pack_tile, relative_margin

cnp.import_array()

cdef enum:
    SAMPLE_PER_LEAF = 4
    WITNESSES = 32  # Sample rows that choose one node's split.

cdef enum Stage:
    ROUTE
    PLACE
    FILL

cdef struct Split:
    int32_t offset  # Of the column within a tile.
    float threshold


cdef class Tree(Job):
    """Rows in 2 ** depth leaves. Needs finite rows, fewer than 2 ** 31 of them."""

    cdef Layout layout
    cdef Rows rows
    cdef Stage stage
    cdef Split* splits
    cdef int32_t* leaf_of
    cdef Py_ssize_t* cursors  # For each block and leaf: a count, then the next free slot.
    cdef float* corners  # For each node: d lows, then d negated highs.

    def __init__(self, Crew crew not None, Source source not None, int depth):
        source.set_frame()
        self.rows = source.rows
        cdef Layout* tree = &self.layout
        cdef Py_ssize_t n = self.rows.n, d = self.rows.d, leaves = <Py_ssize_t>1 << depth
        cdef list brief = []
        tree.depth, tree.leaves = depth, leaves
        self.scratch_size = 4 * TILE * d * sizeof(float)
        self.splits = <Split*>allocate(brief, leaves * sizeof(Split))
        self.choose_splits()

        self.cut(n, 4 * depth + 2 * d, 16, TILE)
        self.leaf_of = <int32_t*>allocate(brief, (n + TILE) * sizeof(int32_t))
        self.cursors = <Py_ssize_t*>allocate(brief, self.blocks * leaves * sizeof(Py_ssize_t), True)
        self.stage = ROUTE
        crew.run(self)
        self.reserve_slots()
        self.stage = PLACE
        crew.run(self)

        self.corners = <float*>allocate(brief, 4 * leaves * d * sizeof(float))
        self.cut(leaves, (10.0 + 3 * d) * n / leaves, 256, 1)
        self.stage = FILL
        crew.run(self)
        self.enclose()

    @property
    def address(self):
        """The layout, for `tree.Filter`; valid while this object lives."""
        return PyCapsule_New(&self.layout, b"Layout", NULL)

    @staticmethod
    def size(Py_ssize_t n, Py_ssize_t d, int depth):
        """Return the most bytes that a tree of this shape needs."""
        return (n + (TILE << depth)) * (4 * d + 12) + (32 * d + 200 << depth)

    cdef int choose_splits(self) except -1:
        cdef Py_ssize_t i, j, d = self.rows.d
        cdef Py_ssize_t count = min(self.rows.n, SAMPLE_PER_LEAF * self.layout.leaves)
        cdef list brief = []
        cdef float* sample = <float*>allocate(brief, count * d * sizeof(float))
        cdef double* row = <double*>allocate(brief, 2 * d * sizeof(double))
        cdef int32_t* members = <int32_t*>allocate(brief, count * sizeof(int32_t))
        cdef double stride = <double>self.rows.n / count
        for i in range(count):
            members[i] = <int32_t>i
            if i + 16 < count:
                expect_row(&self.rows, <Py_ssize_t>((i + 16) * stride))
            copy_row(&self.rows, <Py_ssize_t>(i * stride), row)
            for j in range(d):
                sample[i * d + j] = <float>((row[j] - self.rows.origin[j]) * self.rows.scale)
        self.split(1, sample, members, count, <float*>row)
        return 0

    cdef void split(
        self, Py_ssize_t node, const float* sample, int32_t* members, Py_ssize_t count, float* sums
    ) noexcept nogil:
        """Cut a node at the mean of its most varied column."""
        if node >= self.layout.leaves:
            return
        cdef Py_ssize_t i, j, column = 0, left = 0, d = self.rows.d
        cdef Py_ssize_t step = 1 + count // WITNESSES, seen = count // step
        cdef const float* first = sample + (members[0] if count else 0) * d
        cdef const float* row
        cdef float variance, widest = 0, threshold = INFINITY
        cdef int32_t member
        for j in range(2 * d):
            sums[j] = 0
        for i in range(seen):
            row = sample + members[i * step] * d
            for j in range(d):
                sums[j] += row[j] - first[j]
                sums[d + j] += (row[j] - first[j]) * (row[j] - first[j])
        for j in range(d if seen else 0):
            variance = sums[d + j] * seen - sums[j] * sums[j]
            if variance > widest:
                widest, column, threshold = variance, j, first[j] + sums[j] / seen
        self.splits[node].offset, self.splits[node].threshold = <int32_t>(column * TILE), threshold
        for i in range(count):
            member = members[i]
            members[i] = members[left]
            members[left] = member
            left += not sample[member * d + column] > threshold
        self.split(2 * node, sample, members, left, sums)
        self.split(2 * node + 1, sample, members + left, count - left, sums)

    cdef int reserve_slots(self) except -1:
        cdef Layout* tree = &self.layout
        cdef Py_ssize_t leaf, block, count, slot = 0, ends = (tree.leaves + 1) * sizeof(Py_ssize_t)
        tree.rows_before = <Py_ssize_t*>allocate(self.memory, ends, True)
        tree.slots_before = <Py_ssize_t*>allocate(self.memory, ends, True)
        for leaf in range(tree.leaves):
            for block in range(self.blocks):
                count = self.cursors[block * tree.leaves + leaf]
                self.cursors[block * tree.leaves + leaf] = slot
                slot += count
            tree.rows_before[leaf + 1] = tree.rows_before[leaf] + slot - tree.slots_before[leaf]
            tree.slots_before[leaf + 1] = slot = round_up(slot, TILE)
        tree.order = <int32_t*>allocate(self.memory, slot * sizeof(int32_t))
        tree.tiles = <float*>allocate(self.memory, slot * self.rows.d * sizeof(float))
        return 0

    cdef void work(self, Py_ssize_t block, char* scratch) noexcept nogil:
        cdef Py_ssize_t i, start = block * self.block_rows, stop = start + self.block_rows
        cdef Py_ssize_t* cursors
        if self.stage == FILL:
            for i in range(start, min(stop, self.layout.leaves)):
                self.fill(i, scratch)
            return
        cursors = self.cursors + block * self.layout.leaves
        if self.stage == ROUTE:
            self.route(start, min(stop, self.rows.n), cursors, scratch)
            return
        for i in range(start, min(stop, self.rows.n)):
            self.layout.order[cursors[self.leaf_of[i]]] = <int32_t>i
            cursors[self.leaf_of[i]] += 1

    cdef void route(
        self, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t* counts, char* scratch
    ) noexcept nogil:
        cdef double* buffer = <double*>carve(&scratch, TILE * self.rows.d * sizeof(double))
        cdef float* tile = <float*>scratch
        cdef const Split* splits = self.splits
        cdef const Split* split
        cdef size_t[8] nodes  # Eight descents at once hide each other's loads.
        cdef Py_ssize_t i, count, group, leaves = self.layout.leaves
        cdef int _level
        while start < stop:
            count = min(<Py_ssize_t>TILE, stop - start)
            pack_tile(&self.rows, read_rows(&self.rows, start, count, buffer), count, buffer, tile)
            for group in range(TILE // 8):
                for i in range(8):
                    nodes[i] = 1
                for _level in range(self.layout.depth):
                    for i in range(8):
                        split = splits + nodes[i]
                        nodes[i] += nodes[i] + (
                            tile[split.offset + 8 * group + i] > split.threshold
                        )
                for i in range(8):
                    self.leaf_of[start + 8 * group + i] = <int32_t>(nodes[i] - leaves)
            for i in range(start, start + count):
                counts[self.leaf_of[i]] += 1
            start += TILE

    cdef void fill(self, Py_ssize_t leaf, char* scratch) noexcept nogil:
        """Pack a leaf's tiles and find its corners."""
        cdef Layout* tree = &self.layout
        cdef Py_ssize_t i, j, count, d = self.rows.d, slot = tree.slots_before[leaf]
        cdef Py_ssize_t stop = slot + tree.rows_before[leaf + 1] - tree.rows_before[leaf]
        cdef double* buffer = <double*>carve(&scratch, TILE * d * sizeof(double))
        cdef float* least = <float*>scratch
        cdef float* tile
        cdef vf x
        for j in range(2 * d):
            f_store(least + j * LANES, f_splat(INFINITY))
        for i in range(slot, min(slot + TILE, stop)):
            expect_row(&self.rows, tree.order[i])
        while slot < stop:
            count = min(<Py_ssize_t>TILE, stop - slot)
            for i in range(count):
                if slot + TILE + i < stop:
                    expect_row(&self.rows, tree.order[slot + TILE + i])
                copy_row(&self.rows, tree.order[slot + i], buffer + i * d)
            tile = tree.tiles + slot * d
            pack_tile(&self.rows, buffer, count, buffer, tile)
            for j in range(2 * d):
                x = f_load(tile + j * LANES)
                i = j // 2 * LANES
                f_store(least + i, f_min(x, f_load(least + i)))
                i += d * LANES
                f_store(least + i, f_min(f_sub(f_splat(0), x), f_load(least + i)))
            slot += TILE
        for j in range(2 * d):
            self.corners[(tree.leaves + leaf) * 2 * d + j] = f_least(f_load(least + j * LANES))

    cdef int enclose(self) except -1:
        """Give each node a box that holds its rows as they were before rounding to float32."""
        cdef Py_ssize_t node, j, d = self.rows.d, leaves = self.layout.leaves
        cdef float* corner
        cdef float* box
        cdef float low, high
        self.layout.boxes = <float*>allocate(self.memory, 2 * leaves * (2 * d + 1) * sizeof(float))
        for node in range(2 * leaves - 1, 0, -1):
            corner, box = self.corners + node * 2 * d, self.layout.boxes + node * (2 * d + 1)
            if node < leaves:
                for j in range(2 * d):
                    corner[j] = min(corner[2 * d * node + j], corner[2 * d * (node + 1) + j])
            box[2 * d] = UNDERFLOW_MARGIN
            for j in range(d):
                low, high = corner[j], -corner[d + j]
                box[j] = (low + high) / 2
                box[d + j] = (high - low) / 2 + <float>3e-7 * (fabsf(low) + fabsf(high))
                box[2 * d] += (
                    4 * LENGTH_MARGIN * box[j] * box[j]
                    + 4 * relative_margin(d) * box[d + j] * box[d + j]
                )
        return 0
