"""Build a kd-tree: choose splits on a sample, then route and pack all rows in parallel."""

import numpy as np

from ckmeans._kernels.runtime.counting_sort import group_padded

cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport INFINITY, fabsf
from libc.stdint cimport int32_t

from ..rows.access cimport copy_row, prefetch_row, read_rows
from ..rows.rows cimport Rows
from ..rows.source cimport Source
from ..runtime.buffers cimport allocate, ints, sizes, take_scratch
from ..runtime.simd cimport (
    LANES,
    f_least,
    f_load,
    f_min,
    f_splat,
    f_store,
    f_sub,
    i_splat,
    i_store,
    i_where_above,
    vf,
    vi,
)
from ..runtime.thread_pool cimport Block, Job, ThreadPool
from ..screen.float_tiles cimport LENGTH_MARGIN, TILE, relative_margin
from ..screen.packing cimport pack_tile
from ..screen.rounding cimport UNDERFLOW_MARGIN
from .kdtree_nodes cimport Nodes

cnp.import_array()


cdef extern from *:
    const float BOX_ROUNDING "3e-7f"  # For rounding the rows, the middle and the half-width.


cdef enum:
    BOX_MARGINS = 4  # The float32 screen's margins, for any row in a box (docs/error-bounds.md).
    TOP_LEVELS = 5  # Those that a tile's rows descend together.
    SAMPLE_PER_LEAF = 4
    SPLIT_ROWS = 32  # Sample rows that choose one node's split.

cdef struct Split:
    int32_t offset  # Of the column within a tile.
    float threshold


cdef inline vi choose(Split split, const float* lanes, vi left, vi right) noexcept nogil:
    return i_where_above(f_load(lanes + split.offset), f_splat(split.threshold), right, left)


cdef inline void descend_together(
    const Split* splits, int levels, const float* tile, int32_t* reached
) noexcept nogil:
    """Find each row's node so many levels down. Near the root, trying every split is quickest."""
    cdef vi[1 << TOP_LEVELS] below  # For each node, where the rows would go from there.
    cdef int32_t node, last_level = 1 << levels >> 1
    cdef int v
    for v in range(2):
        below[1] = i_splat(1)
        for node in range(last_level, 2 * last_level):
            below[node] = choose(splits[node], tile, i_splat(2 * node), i_splat(2 * node + 1))
        for node in range(last_level - 1, 0, -1):
            below[node] = choose(splits[node], tile, below[2 * node], below[2 * node + 1])
        i_store(reached + v * LANES, below[1])
        tile += LANES


cdef class KdTree(Job):
    """Rows in 2 ** depth leaves. Needs finite rows, fewer than 2 ** 31 of them."""

    cdef Nodes nodes
    cdef Rows rows
    cdef Split* splits
    cdef int32_t* leaf_of
    cdef float* corners  # For each node: d lows, then d negated highs. NULL while routing.

    def __init__(self, ThreadPool pool not None, Source source not None, int depth):
        source.set_frame()
        self.rows = source.rows
        cdef Nodes* tree = &self.nodes
        cdef Py_ssize_t n = self.rows.n, d = self.rows.d, leaves = <Py_ssize_t>1 << depth
        cdef list temporary = []
        tree.depth, tree.leaves = depth, leaves
        self.scratch_size = 4 * TILE * d * sizeof(float)
        self.splits = <Split*>allocate(temporary, leaves * sizeof(Split))
        self.choose_splits()

        self.cut(n, 4 * depth + 2 * d, 256, TILE)
        leaf_of = np.empty(n + TILE, np.int32)
        self.leaf_of = ints(leaf_of, n + TILE)
        pool.run(self)
        order, starts, counts = group_padded(pool, leaf_of[:n], leaves, TILE, np.int32)
        rows_before = np.concatenate([[0], counts.cumsum()])
        self.memory += [order, starts, rows_before]
        tree.order, tree.slots_before = ints(order, 0), sizes(starts, leaves + 1)
        tree.rows_before = sizes(rows_before, leaves + 1)
        tree.tiles = <float*>allocate(self.memory, len(order) * d * sizeof(float))

        self.corners = <float*>allocate(temporary, 4 * leaves * d * sizeof(float))
        self.cut(leaves, (10.0 + 3 * d) * n / leaves, 256, 1)
        pool.run(self)
        self.enclose()

    @property
    def address(self):
        """The nodes, for `kdtree_filter.Filter`; valid while this object lives."""
        return PyCapsule_New(&self.nodes, b"Nodes", NULL)

    @staticmethod
    def size(Py_ssize_t n, Py_ssize_t d, int depth):
        """Return the most bytes that a tree of this shape needs."""
        return (n + (TILE << depth)) * (4 * d + 12) + (32 * d + 200 << depth)

    cdef int choose_splits(self) except -1:
        cdef Py_ssize_t i, j, d = self.rows.d
        cdef Py_ssize_t count = min(self.rows.n, SAMPLE_PER_LEAF * self.nodes.leaves)
        cdef list temporary = []
        cdef float* sample = <float*>allocate(temporary, count * d * sizeof(float))
        cdef double* row = <double*>allocate(temporary, 2 * d * sizeof(double))
        cdef int32_t* members = <int32_t*>allocate(temporary, count * sizeof(int32_t))
        cdef double stride = <double>self.rows.n / count
        for i in range(count):
            members[i] = <int32_t>i
            if i + 16 < count:
                prefetch_row(&self.rows, <Py_ssize_t>((i + 16) * stride))
            copy_row(&self.rows, <Py_ssize_t>(i * stride), row)
            for j in range(d):
                sample[i * d + j] = <float>((row[j] - self.rows.origin[j]) * self.rows.scale)
        self.split(1, sample, members, count, <float*>row)
        return 0

    cdef void split(
        self, Py_ssize_t node, const float* sample, int32_t* members, Py_ssize_t count, float* sums
    ) noexcept nogil:
        """Cut a node at the mean of its most varied column."""
        if node >= self.nodes.leaves:
            return
        cdef Py_ssize_t i, j, column = 0, left = 0, d = self.rows.d
        cdef Py_ssize_t step = 1 + count // SPLIT_ROWS, seen = count // step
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

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t leaf
        if not self.corners:
            self.route(block.start, block.stop, scratch)
            return
        for leaf in range(block.start, block.stop):
            self.fill(leaf, scratch)

    cdef void route(self, Py_ssize_t start, Py_ssize_t stop, char* scratch) noexcept nogil:
        cdef double* buffer = <double*>take_scratch(&scratch, TILE * self.rows.d * sizeof(double))
        cdef float* tile = <float*>scratch
        cdef const Split* splits = self.splits
        cdef const Split* split
        cdef size_t[8] nodes  # Eight descents at once hide each other's loads.
        cdef Py_ssize_t i, count, group, leaves = self.nodes.leaves
        cdef int _level, top = min(self.nodes.depth, <int>TOP_LEVELS)
        cdef int32_t[TILE] reached
        while start < stop:
            count = min(<Py_ssize_t>TILE, stop - start)
            pack_tile(&self.rows, read_rows(&self.rows, start, count, buffer), count, buffer, tile)
            descend_together(splits, top, tile, reached)
            for group in range(TILE // 8):
                for i in range(8):
                    nodes[i] = reached[8 * group + i]
                for _level in range(top, self.nodes.depth):
                    for i in range(8):
                        split = splits + nodes[i]
                        nodes[i] += nodes[i] + (
                            tile[split.offset + 8 * group + i] > split.threshold
                        )
                for i in range(8):
                    self.leaf_of[start + 8 * group + i] = <int32_t>(nodes[i] - leaves)
            start += TILE

    cdef void fill(self, Py_ssize_t leaf, char* scratch) noexcept nogil:
        """Pack a leaf's tiles and find its corners."""
        cdef Nodes* tree = &self.nodes
        cdef Py_ssize_t i, j, count, d = self.rows.d, slot = tree.slots_before[leaf]
        cdef Py_ssize_t stop = slot + tree.rows_before[leaf + 1] - tree.rows_before[leaf]
        cdef double* buffer = <double*>take_scratch(&scratch, TILE * d * sizeof(double))
        cdef float* least = <float*>scratch
        cdef float* tile
        cdef vf x
        for j in range(2 * d):
            f_store(least + j * LANES, f_splat(INFINITY))
        for i in range(slot, min(slot + TILE, stop)):
            prefetch_row(&self.rows, tree.order[i])
        while slot < stop:
            count = min(<Py_ssize_t>TILE, stop - slot)
            for i in range(count):
                if slot + TILE + i < stop:
                    prefetch_row(&self.rows, tree.order[slot + TILE + i])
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
        cdef Py_ssize_t node, j, d = self.rows.d, leaves = self.nodes.leaves
        cdef float* corner
        cdef float* box
        cdef float low, high
        self.nodes.boxes = <float*>allocate(self.memory, 2 * leaves * (2 * d + 1) * sizeof(float))
        for node in range(2 * leaves - 1, 0, -1):
            corner, box = self.corners + node * 2 * d, self.nodes.boxes + node * (2 * d + 1)
            if node < leaves:
                for j in range(2 * d):
                    corner[j] = min(corner[2 * d * node + j], corner[2 * d * (node + 1) + j])
            box[2 * d] = UNDERFLOW_MARGIN
            for j in range(d):
                low, high = corner[j], -corner[d + j]
                box[j] = (low + high) / 2
                box[d + j] = (high - low) / 2 + BOX_ROUNDING * (fabsf(low) + fabsf(high))
                box[2 * d] += (
                    BOX_MARGINS * LENGTH_MARGIN * box[j] * box[j]
                    + BOX_MARGINS * relative_margin(d) * box[d + j] * box[d + j]
                )
        return 0
