"""Label rows at the least total cost under limits on the clusters' sizes.

This is a minimum-cost flow by successive shortest paths on the graph of `edges.pxd`. Each cluster
has a quota between its limits, and its excess is its load less its quota. One more node, with the
index k, trades quota at no cost. Rows always have the least cost plus price, and a price is above
that node's only at the upper limit and below it only at the lower. So once no excess is left, the
labels are optimal. Prices and quotas carry over to the next centres, which leaves little excess.
"""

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
from .boundary cimport PINNED, Boundary, drop_gone, follow, relist, scan, scan_scratch
from .edges cimport Entry, Graph, listed, raise_prices, release_heaps, search, start_search
from .members cimport Cluster, Part, add_row, holds, part_of, release, transfer

cnp.import_array()

cdef enum:
    SEARCHES_PER_LOOK = 256  # Between two looks for Ctrl-C.
    MOVES = PINNED - 1  # In a row's state: how often it has moved in this run, up to this many.
    MOST_REPAIR_MOVES = 8  # Of one row in one run.


cdef class Balanced(Pass):
    """Starts from any labels and prices. All weights must be positive, and the limits feasible.

    With weights, `run` may split a few rows. It lists their parts in `splits`, and labels each by
    a large part. If rows must stay `whole` it splits none, and only seeks labels within the limits.
    """

    cdef Boundary boundary
    cdef Graph* graph
    cdef double* lower
    cdef double* upper
    cdef double* quota
    cdef double* load
    cdef double* excess
    cdef double* last_centers
    cdef double* scan_price  # The prices at the last scan.
    cdef double* used  # How far into each cluster's edges the flow has gone since then.
    cdef double* path_cost  # Of the edge into each node of a path, when it was found.
    cdef int32_t* path_row
    cdef double total_weight
    cdef bint whole
    cdef Py_ssize_t pins_left
    cdef readonly list splits
    cdef readonly Py_ssize_t searches
    cdef readonly Py_ssize_t hops, settles, listedn

    def __init__(
        self, Source source not None, labels, prices, lower, upper, bint arcs, bint whole
    ):
        Pass.__init__(self, source, len(prices))
        cdef Py_ssize_t i, n = self.rows.n, d = self.rows.d, k = self.k
        cdef Py_ssize_t width = round_up(k + 1, HALF)
        cdef Boundary* boundary = &self.boundary
        cdef Graph* graph = &boundary.graph
        self.graph, graph.nodes, graph.width = graph, k + 1, width
        graph.capacity = 2 * max(4, min(2 * n // (k * k), n // (32 * k)))
        graph.cost = self.filled((k + 1) * width, INFINITY)
        graph.rest = self.filled((k + 1) * width, INFINITY)
        graph.price, graph.settled_at = self.filled(width, 0), self.filled(width, 0)
        graph.distance, graph.parent = self.filled(width, 0), self.filled(width, 0)
        graph.open_price = self.filled(width, 0)
        graph.settled = <int32_t*>allocate(self.memory, width * sizeof(int32_t))
        boundary.rows, boundary.k, boundary.arcs = self.rows, k, arcs
        boundary.columns, boundary.costs = self.filled(d * width, 0), self.filled(width, 0)
        boundary.radius, boundary.reach = self.filled(k, INFINITY), self.filled(k, 0)
        boundary.row_buffer = self.filled(d, 0)
        boundary.state = <uint8_t*>allocate(self.memory, n, True)
        boundary.members.labels = self.label
        boundary.members.places = <int32_t*>allocate(self.memory, n * sizeof(int32_t))
        graph.heaps = <Entry**>PyMem_RawCalloc((k + 1) * width, sizeof(Entry*))
        boundary.members.clusters = <Cluster*>PyMem_RawCalloc(k, sizeof(Cluster))
        if not (graph.heaps and boundary.members.clusters):
            raise MemoryError
        self.lower, self.upper = self.filled(k, 0), self.filled(k, 0)
        self.quota, self.load = self.filled(k, 0), self.filled(k, 0)
        self.excess, self.path_cost = self.filled(k + 1, 0), self.filled(k + 1, 0)
        self.scan_price, self.used = self.filled(k, 0), self.filled(k, 0)
        self.last_centers = self.filled(k * d, 0)
        self.path_row = <int32_t*>allocate(self.memory, (k + 1) * sizeof(int32_t))
        self.moves = <Move*>allocate(self.memory, n * sizeof(Move))
        self.labels[:] = labels
        for i in range(n):
            add_row(&boundary.members, <int32_t>i, self.label[i])
            self.load[self.label[i]] += weight_of(&self.rows, i)
            self.total_weight += weight_of(&self.rows, i)
        memcpy(graph.price, doubles(prices, k), k * sizeof(double))
        memcpy(self.lower, doubles(lower, k), k * sizeof(double))
        memcpy(self.upper, doubles(upper, k), k * sizeof(double))
        self.whole, self.splits = whole, []
        for i in range(0 if whole else k):
            self.quota[i] = min(max(self.load[i], self.lower[i]), self.upper[i])
            if graph.price[i]:
                self.quota[i] = self.upper[i] if graph.price[i] > 0 else self.lower[i]
            self.change_quota(<int32_t>i, 0)
        self.blocks, self.scratch_size = min(k, 256), scan_scratch(boundary)
        self.cycles = n * (30 + d + k * d / 32.0) + k * k * (10.0 + d)
        self.check()

    def __dealloc__(self):
        release_heaps(&self.boundary.graph)
        release(&self.boundary.members, self.k)

    cdef double* filled(self, Py_ssize_t count, double value) except NULL:
        cdef double* values = <double*>allocate(self.memory, count * sizeof(double))
        cdef Py_ssize_t i
        for i in range(count):
            values[i] = value
        return values

    cdef int check(self) except -1:
        if self.graph.out_of_memory or self.boundary.members.out_of_memory:
            raise MemoryError
        return PyErr_CheckSignals()

    @property
    def prices(self):
        return np.array([self.graph.price[a] for a in range(self.k)])

    def run(self, ThreadPool pool not None, centers):
        cdef Py_ssize_t i, count = 0
        cdef int32_t a, row
        cdef bint done = False
        cdef double* price = self.graph.price
        self.fresh, self.moved, self.pins_left = self.passes == 0, 0, 64 + 16 * self.k
        self.take_centers(doubles(centers, self.k * self.rows.d))
        pool.run(self)
        self.check()
        with nogil:
            self.move_leavers()
            self.excess[self.k] = -self.total_weight
            for a in range(self.k):
                self.excess[a] = self.load[a] - self.quota[a]
                self.excess[self.k] += self.quota[a]
        while not done:
            with nogil:
                done = self.repair() if self.whole else self.balance()
            self.check()
        self.join_splits()
        for a in range(self.k):
            self.boundary.reach[a] = max(2 * self.used[a], self.boundary.reach[a] / 2)
            is_inside = not self.whole and self.lower[a] < self.quota[a] < self.upper[a]
            price[a] = 0 if is_inside else price[a] - price[self.k]
        price[self.k] = 0
        for i in range(self.moved):
            row = <int32_t>self.moves[i].row
            self.boundary.state[row] &= PINNED
            self.moves[count] = Move(row, self.moves[i].old, self.label[row])
            count += self.moves[i].old != self.label[row]
        self.moved = self.rows.n if self.fresh else count
        self.passes += 1
        return self.moved

    cdef void take_centers(self, const double* centers) noexcept:
        cdef Py_ssize_t a, j, d = self.rows.d
        cdef double shift
        for a in range(self.k):
            shift = distance(centers + a * d, self.last_centers + a * d, d)
            if self.boundary.arcs:
                to_arcs(&shift, 1, shift)
            self.boundary.radius[a] = (sqrt(self.boundary.radius[a]) + sqrt(shift)) ** 2
            self.scan_price[a], self.used[a] = self.graph.price[a], 0
            for j in range(d):
                self.boundary.columns[j * self.graph.width + a] = centers[a * d + j]
        memcpy(self.last_centers, centers, self.k * d * sizeof(double))
        self.boundary.centers = self.last_centers

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t a = block.index
        while a < self.k:
            permit(scratch, self.scratch_size + 1024)
            scan(&self.boundary, <int32_t>a, scratch)
            a += self.blocks

    cdef void move_leavers(self) noexcept nogil:
        """Move the rows for which the scan found a better cluster."""
        cdef Cluster* own
        cdef Part part
        cdef int32_t a
        for a in range(self.k):
            own = &self.boundary.members.clusters[a]
            while own.n_parts:
                own.n_parts -= 1
                part = own.parts[own.n_parts]
                self.move(part.row, a, part.cluster, weight_of(&self.rows, part.row))

    cdef void move(self, int32_t row, int32_t a, int32_t b, double amount) noexcept nogil:
        cdef Boundary* boundary = &self.boundary
        cdef bint is_new = not holds(&boundary.members, b, row)
        if boundary.members.out_of_memory:
            return
        if not boundary.state[row] & MOVES:
            self.moves[self.moved] = Move(row, a, b)
            self.moved += 1
        boundary.state[row] += boundary.state[row] & MOVES != MOVES
        transfer(&boundary.members, row, weight_of(&self.rows, row), a, b, amount)
        self.load[a] -= amount
        self.load[b] += amount
        self.hops += 1
        if is_new or not holds(&boundary.members, a, row):
            follow(boundary, row, a, b, is_new)

    cdef int32_t cheapest(self, int32_t a, int32_t b) noexcept nogil:
        """Make an edge's cost exact, and return its row, or -1 if a has none to move."""
        cdef Graph* graph = self.graph
        cdef Py_ssize_t edge = a * graph.width + b
        drop_gone(&self.boundary, a, edge)
        if not (listed(graph, edge) and graph.heaps[edge][1].key <= graph.rest[edge]):
            relist(&self.boundary, a, b)
            self.rescans += 1
        if not listed(graph, edge):
            return -1
        return <int32_t>graph.heaps[edge][1].row

    cdef int32_t row_at(self, int32_t a, int32_t b, double cost) noexcept nogil:
        """Return a row that can go from a to b for at most this cost, or else -1."""
        cdef double* now = &self.graph.cost[a * self.graph.width + b]
        self.used[a] = max(self.used[a], cost + self.scan_price[b] - self.scan_price[a])
        cdef int32_t row = self.cheapest(a, b) if now[0] <= cost else -1
        return row if now[0] <= cost else -1

    cdef void change_quota(self, int32_t a, double change) noexcept nogil:
        cdef Py_ssize_t k = self.k, width = self.graph.width
        if change >= self.upper[a] - self.quota[a]:  # Rounding must not leave a sliver.
            self.quota[a] = self.upper[a]
        elif -change >= self.quota[a] - self.lower[a]:
            self.quota[a] = self.lower[a]
        else:
            self.quota[a] += change
        self.graph.cost[a * width + k] = 0 if self.quota[a] < self.upper[a] else INFINITY
        self.graph.cost[k * width + a] = 0 if self.quota[a] > self.lower[a] else INFINITY

    cdef bint balance(self) noexcept nogil:
        """Send some excess along shortest paths, and say if none is left."""
        cdef Graph* graph = self.graph
        cdef int32_t a, b, source, sink
        cdef int _
        for _ in range(SEARCHES_PER_LOOK):
            source = 0
            for a in range(self.k + 1):
                source = a if self.excess[a] > self.excess[source] else source
            if not self.excess[source] > 1e-13 * self.total_weight:
                return True
            start_search(graph)
            graph.distance[source] = 0
            sink = search(graph, self.excess)
            self.searches += 1
            self.settles += graph.n_settled
            if sink < 0:  # What is left is the rounding of the weights.
                self.excess[source] = 0
                continue
            raise_prices(graph)
            b = sink
            while b != source:
                a = <int32_t>graph.parent[b]
                self.path_cost[b] = graph.cost[a * graph.width + b]
                b = a
            while self.augment(source, sink):
                pass
        return False

    cdef bint augment(self, int32_t source, int32_t sink) noexcept nogil:
        """Send what fits along the last search's path, if its cost still holds; say if any went."""
        cdef double amount = min(self.excess[source], -self.excess[sink])
        cdef int32_t a, row, b = sink
        cdef Part* part
        while b != source and amount > 0:
            a = <int32_t>self.graph.parent[b]
            if b == self.k:
                amount = min(amount, self.upper[a] - self.quota[a])
            elif a == self.k:
                amount = min(amount, self.quota[b] - self.lower[b])
            else:
                row = self.path_row[b] = self.row_at(a, b, self.path_cost[b])
                if row < 0:
                    return False
                part = part_of(&self.boundary.members, row, a)
                amount = min(amount, part.amount if part else weight_of(&self.rows, row))
            b = a
        if not amount > 0 or self.boundary.members.out_of_memory:
            return False
        self.excess[source] -= amount
        self.excess[sink] += amount
        b = sink
        while b != source:
            a = <int32_t>self.graph.parent[b]
            if b == self.k:
                self.change_quota(a, amount)
            elif a == self.k:
                self.change_quota(b, -amount)
            else:
                self.move(self.path_row[b], a, b, amount)
            b = a
        return True

    cdef int join_splits(self) except -1:
        """Give each split row to a cluster that holds at least an even part of it."""
        cdef Cluster* own
        cdef Part part
        cdef Py_ssize_t a, i
        cdef double weight
        self.splits = []
        for a in range(self.k):
            own = &self.boundary.members.clusters[a]
            for i in range(own.n_parts):
                part = own.parts[i]
                weight = weight_of(&self.rows, part.row)
                self.splits.append((part.row, a, part.amount))
                self.load[a] -= part.amount
                if -self.label[part.row] * part.amount > 0.999 * weight:
                    add_row(&self.boundary.members, part.row, <int32_t>a)
                    self.load[a] += weight
            own.n_parts = 0
        return self.check()

    cdef inline double breach(self, Py_ssize_t a, double change) noexcept nogil:
        """Return how far outside its limits a cluster would be after this change of load."""
        return max(self.load[a] + change - self.upper[a], self.lower[a] - self.load[a] - change)

    cdef bint repair(self) noexcept nogil:
        """Move some whole rows, and say if the limits are met or the attempt is over.

        The cluster that is farthest outside gives or takes one row, along the shortest path to
        one with room or from one with weight to spare. A row that overshoots is pinned, so that
        it cannot come straight back. One that is far too heavy is pinned where it is.
        """
        cdef Graph* graph = self.graph
        cdef int32_t a, b, row, worst
        cdef double need, enough, weight, typical = self.total_weight / self.rows.n
        cdef bint is_over, fits
        cdef int _
        for _ in range(SEARCHES_PER_LOOK):
            worst = 0
            for a in range(self.k):
                worst = a if self.breach(a, 0) > self.breach(worst, 0) else worst
            need, is_over = self.breach(worst, 0), self.load[worst] > self.upper[worst]
            if not (need > 1e-13 * self.total_weight and self.pins_left > 0):
                return True
            enough = 0
            for a in range(self.k):  # For now, what each could take or give.
                self.excess[a] = (
                    self.upper[a] - self.load[a] if is_over else self.load[a] - self.lower[a]
                )
                enough = max(enough, self.excess[a])
            enough = min(enough, need, typical)
            start_search(graph)
            for a in range(self.k):
                fits = self.excess[a] >= enough
                if (a == worst) if is_over else fits:
                    graph.distance[a] = 0
                self.excess[a] = -(fits if is_over else a == worst)
            b = search(graph, self.excess) if enough > 0 else -1
            self.searches += 1
            if b < 0:
                return True
            raise_prices(graph)
            while is_over and graph.parent[b] != worst:
                b = <int32_t>graph.parent[b]
            a = <int32_t>graph.parent[b]
            row = self.row_at(a, b, graph.cost[a * graph.width + b])
            if row < 0:
                continue
            weight = weight_of(&self.rows, row)
            fits = self.breach(a, -weight) <= 0 and self.breach(b, weight) <= 0
            if not fits and (
                weight > need or self.boundary.state[row] & MOVES >= MOST_REPAIR_MOVES
            ):
                self.boundary.state[row] |= PINNED
                self.pins_left -= 1
            if fits or weight <= 2 * max(need, typical):
                self.move(row, a, b, weight)
        return False

    def central_prices(self, double scale):
        """Return prices for the last labels that leave a row tied only if all such prices do.

        A search from one node gives prices as far from the present ones as the edges into that
        node allow. The mean over all nodes has slack on every edge that can have any. `scale` is
        a typical cost, and limits how far a price goes.
        """
        cdef Graph* graph = self.graph
        cdef Py_ssize_t i
        cdef int32_t a, b
        shifts = np.zeros(self.k + 1)
        cdef double* shift = doubles(shifts, self.k + 1)
        for a in range(self.k):
            for b in range(self.k):
                if graph.cost[a * graph.width + b] + graph.price[b] - graph.price[a] < 1e-6 * scale:
                    self.cheapest(a, b)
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
            if not self.whole and self.lower[a] < self.quota[a] < self.upper[a]:
                shift[a] = shift[self.k]
        return self.prices + (shifts[:self.k] - shift[self.k]) / (self.k + 1)
