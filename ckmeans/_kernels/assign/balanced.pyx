"""Label rows at the least total cost under limits on the clusters' sizes, by `flow.pxd`."""

import numpy as np

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_RawCalloc
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy

from ..distance.arcs cimport to_arcs
from ..distance.exact cimport distance
from ..rows.access cimport weight_of
from ..rows.source cimport Source
from ..runtime.buffers cimport allocate, doubles
from ..runtime.simd cimport HALF, permit, round_up
from ..runtime.thread_pool cimport Block, ThreadPool
from .base cimport Move, Pass
from .boundary cimport PINNED, Boundary, scan, scan_scratch
from .edges cimport Entry, Graph, release_heaps, search, start_search
from .flow cimport Flow, balance, change_quota, cheapest, move_leavers, repair
from .members cimport Cluster, Part, add_row, release

cnp.import_array()

cdef enum:
    ROW_CYCLES = 20000  # About what the flow takes to place a surplus row.
    MOST_PRICE_RISES = 4  # Each takes another scan.


cdef class Balanced(Pass):
    """Starts from any labels and prices. All weights must be positive, and the limits feasible.

    With weights, `run` may split a few rows. It lists their parts in `splits`, and labels each by
    a large part. If rows must stay `whole` it splits none, and only seeks labels within the limits.
    """

    cdef Flow flow
    cdef Graph* graph
    cdef double* last_centers
    cdef bint whole
    cdef readonly list splits

    def __init__(
        self, Source source not None, labels, prices, lower, upper, bint arcs, bint whole
    ):
        Pass.__init__(self, source, len(prices))
        cdef Flow* flow = &self.flow
        cdef Py_ssize_t i, n = self.rows.n, d = self.rows.d, k = self.k
        cdef Py_ssize_t width = round_up(k + 1, HALF)
        cdef Boundary* boundary = &flow.boundary
        cdef Graph* graph = &boundary.graph
        self.graph, graph.nodes, graph.width = graph, k + 1, width
        graph.capacity = 2 * max(8, min(2 * n // (k * k), n // (32 * k)))
        graph.cost = self.filled((k + 1) * width, INFINITY)
        graph.rest = self.filled((k + 1) * width, INFINITY)
        graph.price, graph.settled_at = self.filled(width, 0), self.filled(width, 0)
        graph.distance, graph.parent = self.filled(width, 0), self.filled(width, 0)
        graph.open_price = self.filled(width, 0)
        graph.settled = <int32_t*>allocate(self.memory, width * sizeof(int32_t))
        boundary.rows, boundary.k, boundary.arcs = self.rows, k, arcs
        boundary.columns, boundary.costs = self.filled(d * width, 0), self.filled(2 * width, 0)
        boundary.radius, boundary.reach = self.filled(k, INFINITY), self.filled(k, 0)
        boundary.row_buffer = self.filled(d, 0)
        boundary.state = <uint8_t*>allocate(self.memory, n, True)
        boundary.members.labels = self.label
        boundary.members.places = <int32_t*>allocate(self.memory, n * sizeof(int32_t))
        graph.heaps = <Entry**>PyMem_RawCalloc((k + 1) * width, sizeof(Entry*))
        boundary.members.clusters = <Cluster*>PyMem_RawCalloc(k, sizeof(Cluster))
        if not (graph.heaps and boundary.members.clusters):
            raise MemoryError
        flow.lower, flow.upper = self.filled(k, 0), self.filled(k, 0)
        flow.quota, flow.load = self.filled(k, 0), self.filled(k, 0)
        flow.excess, flow.path_cost = self.filled(k + 1, 0), self.filled(k + 1, 0)
        flow.scan_price, flow.used = self.filled(k, 0), self.filled(k, 0)
        self.last_centers = self.filled(k * d, 0)
        flow.path_row = <int32_t*>allocate(self.memory, (k + 1) * sizeof(int32_t))
        self.moves = <Move*>allocate(self.memory, n * sizeof(Move))
        flow.graph, flow.rows, flow.k, flow.moves = graph, self.rows, k, self.moves
        self.labels[:] = labels
        for i in range(n):
            add_row(&boundary.members, <int32_t>i, self.label[i])
            flow.load[self.label[i]] += weight_of(&self.rows, i)
            flow.total_weight += weight_of(&self.rows, i)
        memcpy(graph.price, doubles(prices, k), k * sizeof(double))
        memcpy(flow.lower, doubles(lower, k), k * sizeof(double))
        memcpy(flow.upper, doubles(upper, k), k * sizeof(double))
        self.whole, self.splits = whole, []
        for i in range(0 if whole else k):
            flow.quota[i] = min(max(flow.load[i], flow.lower[i]), flow.upper[i])
            if graph.price[i]:
                flow.quota[i] = flow.upper[i] if graph.price[i] > 0 else flow.lower[i]
            change_quota(flow, <int32_t>i, 0)
        self.blocks, self.scratch_size = min(k, 256), scan_scratch(boundary)
        self.cycles = n * (30 + d + k * d / 32.0) + k * k * (10.0 + d)
        self.check()

    def __dealloc__(self):
        release_heaps(&self.flow.boundary.graph)
        release(&self.flow.boundary.members, self.k)

    cdef double* filled(self, Py_ssize_t count, double value) except NULL:
        cdef double* values = <double*>allocate(self.memory, count * sizeof(double))
        cdef Py_ssize_t i
        for i in range(count):
            values[i] = value
        return values

    cdef int check(self) except -1:
        if self.graph.out_of_memory or self.flow.boundary.members.out_of_memory:
            raise MemoryError
        return PyErr_CheckSignals()

    @property
    def prices(self):
        return np.array([self.graph.price[a] for a in range(self.k)])

    def run(self, ThreadPool pool not None, centers):
        cdef Flow* flow = &self.flow
        cdef Py_ssize_t i, count = 0
        cdef int32_t a, row
        cdef bint done = False
        cdef double* price = self.graph.price
        self.fresh, flow.moved, flow.pins_left = self.passes == 0, 0, 64 + 16 * self.k
        self.take_centers(doubles(centers, self.k * self.rows.d))
        pool.run(self)
        for _ in range(0 if self.whole else MOST_PRICE_RISES):
            if not self.price_out_surplus():
                break
            pool.run(self)
        self.check()
        with nogil:
            move_leavers(flow)
            flow.excess[self.k] = -flow.total_weight
            for a in range(self.k):
                flow.excess[a] = flow.load[a] - flow.quota[a]
                flow.excess[self.k] += flow.quota[a]
        while not done:
            with nogil:
                done = repair(flow) if self.whole else balance(flow)
            self.check()
        self.join_splits()
        for a in range(self.k):
            flow.boundary.reach[a] = max(2 * flow.used[a], flow.boundary.reach[a] / 2)
            is_inside = not self.whole and flow.lower[a] < flow.quota[a] < flow.upper[a]
            price[a] = 0 if is_inside else price[a] - price[self.k]
        price[self.k] = 0
        for i in range(flow.moved):
            row = <int32_t>self.moves[i].row
            flow.boundary.state[row] &= PINNED
            self.moves[count] = Move(row, self.moves[i].old, self.label[row])
            count += self.moves[i].old != self.label[row]
        self.moved = self.rows.n if self.fresh else count
        self.passes += 1
        return self.moved

    cdef void take_centers(self, const double* centers) noexcept:
        cdef Flow* flow = &self.flow
        cdef Py_ssize_t a, j, d = self.rows.d
        cdef double shift
        for a in range(self.k):
            shift = distance(centers + a * d, self.last_centers + a * d, d)
            if flow.boundary.arcs:
                to_arcs(&shift, 1, shift)
            flow.boundary.radius[a] = (sqrt(flow.boundary.radius[a]) + sqrt(shift)) ** 2
            flow.scan_price[a], flow.used[a] = self.graph.price[a], 0
            for j in range(d):
                flow.boundary.columns[j * self.graph.width + a] = centers[a * d + j]
        memcpy(self.last_centers, centers, self.k * d * sizeof(double))
        flow.boundary.centers = self.last_centers

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t a = block.index
        while a < self.k:
            permit(scratch, self.scratch_size + 1024)
            scan(&self.flow.boundary, <int32_t>a, scratch)
            a += self.blocks

    cdef bint price_out_surplus(self) except -1:
        """Raise the price of each cluster that far too many rows would join; say if any rose.

        A wide cluster's small shift can win it all the rows of many tight ones. The flow would
        send them back one by one.
        """
        cdef Flow* flow = &self.flow
        cdef Cluster* clusters = flow.boundary.members.clusters
        cdef Py_ssize_t a, i, count = 0
        cdef Part part
        cdef double most = 0, many = self.cycles / ROW_CYCLES * flow.total_weight / self.rows.n
        for a in range(self.k):
            flow.excess[a] = flow.load[a] - flow.upper[a]
        for a in range(self.k):
            for i in range(clusters[a].n_parts):
                part = clusters[a].parts[i]
                flow.excess[a] -= weight_of(&self.rows, part.row)
                flow.excess[part.cluster] += weight_of(&self.rows, part.row)
            count += clusters[a].n_parts
        for a in range(self.k):
            if flow.excess[a] > flow.upper[a] / 2:
                most += flow.excess[a]
        if not (count and most > many):
            return False
        table = np.empty((count, 3))
        cdef double* entry = doubles(table, 3 * count)
        for a in range(self.k):
            for i in range(clusters[a].n_parts):
                part = clusters[a].parts[i]
                entry[0], entry[1] = part.cluster, part.amount
                entry[2] = weight_of(&self.rows, part.row)
                entry += 3
            clusters[a].n_parts = 0
        for a in range(self.k):
            if flow.excess[a] > flow.upper[a] / 2:
                gains, weights = table[table[:, 0] == a, 1:].T
                order = gains.argsort(kind="stable")
                surplus = order[weights[order].cumsum() <= flow.excess[a]]
                self.graph.price[a] += gains[surplus].max(initial=0)
                flow.scan_price[a] = self.graph.price[a]
                if self.graph.price[a] > 0:
                    change_quota(flow, <int32_t>a, INFINITY)
        return True

    cdef int join_splits(self) except -1:
        """Give each split row to a cluster that holds at least an even part of it."""
        cdef Flow* flow = &self.flow
        cdef Cluster* own
        cdef Part part
        cdef Py_ssize_t a, i
        cdef double weight
        self.splits = []
        for a in range(self.k):
            own = &flow.boundary.members.clusters[a]
            for i in range(own.n_parts):
                part = own.parts[i]
                weight = weight_of(&self.rows, part.row)
                self.splits.append((part.row, a, part.amount))
                flow.load[a] -= part.amount
                if -self.label[part.row] * part.amount > 0.999 * weight:
                    add_row(&flow.boundary.members, part.row, <int32_t>a)
                    flow.load[a] += weight
            own.n_parts = 0
        return self.check()

    def central_prices(self, double scale):
        """Return prices for the last labels that leave a row tied only if all such prices do.

        A search from one node gives prices as far from the present ones as the edges into that
        node allow. The mean over all nodes has slack on every edge that can have any. `scale` is
        a typical cost, and limits how far a price goes.
        """
        cdef Flow* flow = &self.flow
        cdef Graph* graph = self.graph
        cdef Py_ssize_t i
        cdef int32_t a, b
        shifts = np.zeros(self.k + 1)
        cdef double* shift = doubles(shifts, self.k + 1)
        for a in range(self.k):
            for b in range(self.k):
                if graph.cost[a * graph.width + b] + graph.price[b] - graph.price[a] < 1e-6 * scale:
                    cheapest(flow, a, b)
            self.check()
        for a in range(self.k + 1):
            with nogil:
                start_search(graph)
                graph.distance[a] = 0
                search(graph, NULL)
                for i in range(graph.n_settled):
                    shift[graph.settled[i]] += max(scale - graph.settled_at[i], 0.0)
            self.check()
        for a in range(self.k):
            if not self.whole and flow.lower[a] < flow.quota[a] < flow.upper[a]:
                shift[a] = shift[self.k]
        return self.prices + (shifts[:self.k] - shift[self.k]) / (self.k + 1)
