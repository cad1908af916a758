"""Let each row choose between its group's two centres, so that many groups split in one pass.

A group is cut into segments by its own size alone, so neither the other groups nor the number of
threads change a bit. A segment keeps its own plane and sums. Those are added up a binary tree, each
node by whichever thread finishes its second child, and the root gives the two means.
"""

import numpy as np

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from ..distance.exact cimport Square, distance, set_square, sparse_distance, square
from ..rows.rows cimport Rows
from ..rows.source cimport Source
from ..runtime.buffers cimport allocate, doubles, ints, sizes
from ..runtime.simd cimport round_up, shared_add
from ..runtime.thread_pool cimport Block, Job, ThreadPool
from ..screen.plane cimport WINDOW, Leads, Plane, find_sides, list_unsure, place, takes_float32
from ..update.sums cimport WEIGHT, has_lost_digits, move_row, sum_width, write_mean

cnp.import_array()


cdef enum:
    SEGMENT_CYCLES = 120000  # Of a first pass. Later ones skip most rows.
    FEWEST_SEGMENT_ROWS = 512  # Its plane and sums cost as much as dozens of rows.
    MOST_SEGMENTS = 128  # In a group.
    CACHED_VALUES = 6000  # Rows are added to the sums while they are in the first-level cache.


cdef struct Segment:
    Py_ssize_t group
    Py_ssize_t start
    Py_ssize_t stop
    Plane plane
    Leads known  # Indexed by the row.
    double* sums
    double[2] peaks
    Py_ssize_t moved
    Py_ssize_t compared
    bint failed


cdef struct Node:  # Node i has the children 2i and 2i + 1. A group's segments are the last half.
    double* sums
    int64_t finished  # Children, in this pass.
    bint changed
    char[40] padding


cdef struct Group:
    Py_ssize_t first  # Segment.
    Py_ssize_t count
    Node* nodes
    int outdated  # One bit for each buffer of means.
    double shift  # Squared, from its centres to their means.
    bint rests


cdef inline bint add_up(Node* nodes, Py_ssize_t at, Py_ssize_t moved, Py_ssize_t d) noexcept nogil:
    """Report a finished segment's node, and say whether that has finished the root."""
    cdef const Node* children
    cdef const double* left
    cdef const double* right
    cdef double* sums
    cdef Py_ssize_t j
    nodes[at].changed = moved > 0
    while at > 1:
        at //= 2
        if not shared_add(&nodes[at].finished, 1):
            return False
        children, nodes[at].finished = nodes + 2 * at, 0
        nodes[at].changed = children[0].changed or children[1].changed
        sums, left, right = nodes[at].sums, children[0].sums, children[1].sums
        for j in range(2 * sum_width(d) if nodes[at].changed else 0):
            sums[j] = left[j] + right[j]
    return True


cdef class PairSplit(Job):
    """Rows edges[g] to edges[g + 1] get label 2g or 2g + 1. `compared` counts those measured.

    A pass leaves each cluster's weight in `weights`.
    """

    cdef Rows rows
    cdef const double* anchor
    cdef const double* tolerances
    cdef bint unit, float32, fresh
    cdef bint is_last  # This pass labels the resting groups too.
    cdef Py_ssize_t n_iter, max_iter
    cdef Group* groups
    cdef Segment* segments
    cdef Py_ssize_t n_groups, n_segments
    cdef Py_ssize_t* block_edges  # In segments.
    cdef const double* centers
    cdef tuple buffers  # Of means. A pass writes one, while the caller may hold the other.
    cdef int turn
    cdef double* out
    cdef bint are_own  # The centres are the means that were returned last.
    cdef readonly object labels, weights
    cdef int32_t* label
    cdef double* weight
    cdef readonly Py_ssize_t compared
    cdef readonly bint failed

    def __init__(
        self, Source source not None, edges, anchor, bint unit, bint float32, tolerances,
        Py_ssize_t max_iter,
    ):
        """A group whose squared shift is within its tolerance rests until all do, or until the last
        of `max_iter` updates.

        Means are scaled to length 1 if `unit`, and rounded to `float32` if that is set.
        """
        cdef Py_ssize_t count = len(edges) - 1, n = source.rows.n, d = source.rows.d
        cdef const Py_ssize_t* edge = sizes(edges, count + 1)
        if edge[0] != 0 or edge[count] != n:
            raise ValueError("the edges must span the rows")
        self.memory += [source, anchor, tolerances]
        self.rows, self.n_groups, self.unit, self.fresh = source.rows, count, unit, True
        self.anchor, self.float32 = doubles(anchor, d), float32
        self.tolerances, self.max_iter = doubles(tolerances, count), max_iter
        self.labels, self.weights = np.empty(n, np.int32), np.zeros(2 * count)
        self.label, self.weight = ints(self.labels, n), doubles(self.weights, 0)
        self.buffers = np.empty((2 * count, d)), np.empty((2 * count, d))
        self.scratch_size = d * sizeof(double)
        self.cut_groups(edge)

    cdef int cut_groups(self, const Py_ssize_t* edges) except -1:
        cdef Py_ssize_t g, s, size, d = self.rows.d, width = sum_width(d), count = 0
        cdef Py_ssize_t least = <Py_ssize_t>(SEGMENT_CYCLES / (16 + self.rows.width / 2))
        cdef Group* group
        cdef Segment* segment
        self.groups = <Group*>allocate(self.memory, self.n_groups * sizeof(Group), True)
        for g in range(self.n_groups):
            size = (edges[g + 1] - edges[g]) // max(least, <Py_ssize_t>FEWEST_SEGMENT_ROWS)
            if self.rows.starts:  # Its dense sums must not outweigh its entries.
                size = min(size, <Py_ssize_t>((edges[g + 1] - edges[g]) * self.rows.width / 16 / d))
            self.groups[g].first = count
            self.groups[g].count = min(max(size, 1), <Py_ssize_t>MOST_SEGMENTS)
            count += self.groups[g].count
        self.n_segments = count
        self.segments = <Segment*>allocate(self.memory, count * sizeof(Segment), True)
        self.block_edges = <Py_ssize_t*>allocate(self.memory, (count + 1) * sizeof(size_t), True)
        cdef Py_ssize_t own = 2 * width + (0 if self.rows.starts else round_up(5 * d, 8))
        cdef double* space = <double*>allocate(self.memory, count * own * sizeof(double))
        cdef double* inner = <double*>allocate(self.memory, 16 * width * (count - self.n_groups))
        cdef Node* nodes = <Node*>allocate(self.memory, 2 * count * sizeof(Node), True)
        cdef double* leads = <double*>allocate(self.memory, 16 * (self.rows.n + 32 * count))
        cdef Py_ssize_t block_start = 0, block_rows = max(least // 4, self.rows.n // 256)
        for g in range(self.n_groups):
            group, size = &self.groups[g], edges[g + 1] - edges[g]
            group.nodes = nodes + 2 * group.first
            for s in range(1, group.count):
                group.nodes[s].sums = inner
                inner += 2 * width
            for s in range(group.count):
                segment = &self.segments[group.first + s]
                group.nodes[group.count + s].sums = space
                segment.group, segment.start = g, edges[g] + size * s // group.count
                segment.stop = edges[g] + size * (s + 1) // group.count
                segment.sums, segment.plane.origin = space, space + 2 * width
                if takes_float32(&self.rows) and not self.rows.starts:
                    segment.plane.origin32 = <float*>(segment.plane.origin + 4 * d)
                space += own
                segment.known.radii = leads - segment.start
                segment.known.leads = segment.known.radii + segment.stop - segment.start + 32
                leads += 2 * (segment.stop - segment.start + 32)
                if segment.stop - block_start >= block_rows or group.first + s + 1 == count:
                    self.blocks, block_start = self.blocks + 1, segment.stop
                    self.block_edges[self.blocks] = group.first + s + 1
        return 0

    def run(self, ThreadPool pool not None, centers):
        """Make a pass. Count the labels that changed, and the segments that it left at rest."""
        cdef Py_ssize_t s, unsettled = 0, rows = 0, segments = 0
        cdef Group* group
        self.centers = doubles(centers, 2 * self.n_groups * self.rows.d)
        self.are_own = centers is self.buffers[1 - self.turn]
        self.out = doubles(self.buffers[self.turn], 0)
        for s in range(self.n_segments):
            group = &self.groups[self.segments[s].group]
            unsettled += group.rests and not self.is_last
            if self.is_last or not group.rests:
                rows += self.segments[s].stop - self.segments[s].start
                segments += 1
        self.cycles = rows + segments * (100.0 + 3 * self.rows.d) + (
            rows if self.fresh else min(self.compared, rows)
        ) * (12 + self.rows.width / 2)
        pool.run(self)
        self.fresh, self.compared = False, 0
        for s in range(self.n_segments):
            unsettled += 0 if self.groups[self.segments[s].group].rests else self.segments[s].moved
            self.compared += self.segments[s].compared
            self.failed |= self.segments[s].failed
        return unsettled

    def update(self):
        """Return the last pass's means, and the squared shifts of the groups that do not rest.

        The next pass but one overwrites those means.
        """
        cdef Py_ssize_t g
        cdef double shift = 0
        cdef Group* group
        for g in range(self.n_groups):
            group = &self.groups[g]
            group.outdated &= ~(1 << self.turn)
            group.rests = group.shift <= self.tolerances[g]
            shift += 0 if group.rests else group.shift
        self.n_iter, self.turn = self.n_iter + 1, 1 - self.turn
        self.is_last = shift == 0 or self.n_iter == self.max_iter
        return self.buffers[1 - self.turn], shift

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t s
        cdef Segment* segment
        cdef Group* group
        for s in range(self.block_edges[block.index], self.block_edges[block.index + 1]):
            segment = &self.segments[s]
            group = &self.groups[segment.group]
            segment.moved = segment.compared = 0
            if self.is_last or not group.rests:
                self.label_segment(segment, <double*>scratch)
            if add_up(group.nodes, group.count + s - group.first, segment.moved, self.rows.d):
                self.average(segment.group)

    cdef void label_segment(self, Segment* segment, double* buffer) noexcept nogil:
        cdef Py_ssize_t i, d = self.rows.d, width = sum_width(d)
        cdef const double* pair = self.centers + 2 * segment.group * d
        if self.fresh:
            memset(segment.sums, 0, 2 * width * sizeof(double))
        if self.rows.starts:
            self.label_sparse(segment, pair, buffer)
        elif not place(&segment.plane, pair, d, self.fresh, buffer):
            return
        elif d == 2:
            self.label_dense(segment, 2, buffer)
        elif d == 3:
            self.label_dense(segment, 3, buffer)
        else:
            self.label_dense(segment, d, buffer)
        if segment.moved and (
            has_lost_digits(segment.sums, d, &segment.peaks[0])
            | has_lost_digits(segment.sums + width, d, &segment.peaks[1])
        ):
            memset(segment.sums, 0, 2 * width * sizeof(double))
            for i in range(segment.start, segment.stop):
                move_row(
                    &self.rows, i, d, self.anchor, NULL, segment.sums + (self.label[i] & 1) * width,
                    buffer,
                )
            for i in range(2):
                segment.peaks[i] = segment.sums[i * width + d + WEIGHT]

    cdef inline void relabel(
        self, Segment* segment, const Rows* rows, Py_ssize_t d, Py_ssize_t row, int32_t side,
        double* buffer,
    ) noexcept nogil:
        cdef Py_ssize_t width = sum_width(d)
        cdef double* old = NULL if self.fresh else segment.sums + (1 - side) * width
        self.label[row] = 2 * <int32_t>segment.group + side
        move_row(rows, row, d, self.anchor, old, segment.sums + side * width, buffer)

    cdef inline void label_dense(
        self, Segment* segment, Py_ssize_t d, double* buffer
    ) noexcept nogil:
        cdef Rows rows = self.rows
        cdef Py_ssize_t[2 * WINDOW + 32] listed
        cdef Py_ssize_t[WINDOW] changed
        cdef int32_t[WINDOW] sides
        cdef Py_ssize_t i, count, moved, stop, available = 0, start = segment.start
        cdef Py_ssize_t most = min(max(CACHED_VALUES // d & ~1, 2), <Py_ssize_t>WINDOW)
        cdef bint fresh = self.fresh
        while True:
            while start < segment.stop and available < most + 32:
                stop = min(start + WINDOW, segment.stop)
                for i in range(stop - start if fresh else 0):
                    listed[available + i] = start + i
                available += stop - start if fresh else list_unsure(
                    &segment.plane, segment.known, start, stop, &listed[available]
                )
                start = stop
            count, moved = min(most, available), 0
            if count == 0:
                return
            find_sides(
                &rows, d, &segment.plane, segment.known, listed, count, available, buffer, sides
            )
            for i in range(count):
                segment.failed |= sides[i] < 0
                changed[moved] = i
                moved += 1 if fresh else (self.label[listed[i]] ^ sides[i]) & 1
            for i in range(moved):
                self.relabel(segment, &rows, d, listed[changed[i]], sides[changed[i]] & 1, buffer)
            segment.moved += moved
            segment.compared += count
            available -= count
            for i in range(available):
                listed[i] = listed[count + i]

    cdef void label_sparse(
        self, Segment* segment, const double* pair, double* buffer
    ) noexcept nogil:
        cdef Py_ssize_t i, d = self.rows.d
        cdef Square[2] squares
        cdef bint side
        for i in range(2):
            set_square(&squares[i], square(pair + i * d, d))
        for i in range(segment.start, segment.stop):
            side = (
                sparse_distance(&self.rows, i, pair + d, &squares[1], buffer)
                < sparse_distance(&self.rows, i, pair, &squares[0], buffer)
            )
            if self.fresh or self.label[i] & 1 != side:
                self.relabel(segment, &self.rows, d, i, side, buffer)
                segment.moved += 1
        segment.compared = segment.stop - segment.start

    cdef void average(self, Py_ssize_t g) noexcept nogil:
        """Write a group's means, unless both buffers hold them already."""
        cdef Group* group = &self.groups[g]
        cdef Py_ssize_t j, c, d = self.rows.d, width = sum_width(d)
        cdef const double* sums = group.nodes[1].sums
        cdef double* mean
        if group.nodes[1].changed or not self.are_own:
            group.outdated = 3
        group.shift = 0
        if not group.outdated:
            return
        for c in range(2 * g, 2 * g + 2):
            mean = self.out + c * d
            write_mean(sums, d, self.anchor, self.unit, self.centers + c * d, mean)
            for j in range(d if self.float32 else 0):
                mean[j] = <float>mean[j]
            group.shift += distance(mean, self.centers + c * d, d)
            self.weight[c] = sums[d + WEIGHT]
            sums += width
