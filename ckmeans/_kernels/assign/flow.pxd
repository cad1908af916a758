"""Move rows between clusters until their sizes are within limits.

This is a minimum-cost flow by successive shortest paths on the graph of `edges.pxd`. Each cluster
has a quota between its limits, and its excess is its load less its quota. One more node, with the
index k, trades quota at no cost. Rows always have the least cost plus price, and a price is above
that node's only at the upper limit and below it only at the lower. So once no excess is left, the
labels are optimal. Prices and quotas carry over to the next centres, which leaves little excess.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from ..rows.access cimport weight_of
from ..rows.rows cimport Rows
from .base cimport Move
from .boundary cimport PINNED, Boundary, drop_gone, follow, relist, tighten
from .edges cimport Graph, listed, raise_prices, search, start_search
from .members cimport Cluster, Part, holds, part_of, transfer

cdef enum:
    SEARCHES_PER_LOOK = 256  # Between two looks for Ctrl-C.
    MOVES = PINNED - 1  # In a row's state: how often it has moved in this run, up to this many.
    MOST_REPAIR_MOVES = 8  # Of one row in one run.


cdef struct Flow:
    Boundary boundary
    Graph* graph  # The boundary's.
    Rows rows
    Py_ssize_t k
    Move* moves  # Each row that has moved in this run, once.
    Py_ssize_t moved
    double* lower
    double* upper
    double* quota
    double* load
    double* excess
    double* scan_price  # The prices at the last scan.
    double* used  # How far into each cluster's edges the flow has gone since then.
    double* path_cost  # Of the edge into each node of a path, when it was found.
    int32_t* path_row
    double total_weight
    Py_ssize_t pins_left


cdef inline void move_leavers(Flow* self) noexcept nogil:
    """Move the rows for which the scan found a better cluster; pinned ones if they fit."""
    cdef Cluster* own
    cdef Part part
    cdef double weight
    cdef int32_t a
    for a in range(self.k):
        own = &self.boundary.members.clusters[a]
        while own.n_parts:
            own.n_parts -= 1
            part = own.parts[own.n_parts]
            weight = weight_of(&self.rows, part.row)
            if not self.boundary.state[part.row] or fits(self, a, part.cluster, weight):
                self.boundary.state[part.row] = 0
                move(self, part.row, a, part.cluster, weight)


cdef inline void move(Flow* self, int32_t row, int32_t a, int32_t b, double amount) noexcept nogil:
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
    if is_new or not holds(&boundary.members, a, row):
        follow(boundary, row, a, b, is_new)


cdef inline int32_t cheapest(Flow* self, int32_t a, int32_t b) noexcept nogil:
    """Make an edge's cost exact, and return its row, or -1 if a has none to move."""
    cdef Graph* graph = self.graph
    cdef Py_ssize_t edge = a * graph.width + b
    drop_gone(&self.boundary, a, edge)
    if not (listed(graph, edge) and graph.heaps[edge][1].key <= graph.rest[edge]):
        relist(&self.boundary, a, b)
    if not listed(graph, edge):
        return -1
    return <int32_t>graph.heaps[edge][1].row


cdef inline int32_t row_at(Flow* self, int32_t a, int32_t b, double cost) noexcept nogil:
    """Return a row that can go from a to b for at most this cost, or else -1."""
    cdef double* now = &self.graph.cost[a * self.graph.width + b]
    cdef Py_ssize_t count = self.boundary.members.clusters[a].n_rows
    cdef double depth = cost + self.scan_price[b] - self.scan_price[a]
    # One much wider neighbour must not bring every other within reach.
    self.used[a] = max(self.used[a], min(depth, self.boundary.radius[a] / 4))
    self.boundary.reach[a] = max(self.boundary.reach[a], 2 * self.used[a])
    if now[0] > cost:
        return -1
    cdef int32_t row = cheapest(self, a, b)
    # A loose bound has wasted a search. The cluster's others are likely to be as loose.
    if now[0] > cost and count * (self.rows.d + 2) < 2 * self.graph.n_settled:
        tighten(&self.boundary, a)
    return row if now[0] <= cost else -1


cdef inline void change_quota(Flow* self, int32_t a, double change) noexcept nogil:
    cdef Py_ssize_t k = self.k, width = self.graph.width
    if change >= self.upper[a] - self.quota[a]:  # Rounding must not leave a sliver.
        self.quota[a] = self.upper[a]
    elif -change >= self.quota[a] - self.lower[a]:
        self.quota[a] = self.lower[a]
    else:
        self.quota[a] += change
    self.graph.cost[a * width + k] = 0 if self.quota[a] < self.upper[a] else INFINITY
    self.graph.cost[k * width + a] = 0 if self.quota[a] > self.lower[a] else INFINITY


cdef inline bint augment(Flow* self, int32_t source, int32_t sink) noexcept nogil:
    """Send what fits along the last search's path, if its cost still holds; say if any went."""
    cdef double amount = min(self.excess[source], -self.excess[sink])
    cdef int32_t a, row, b = sink, after = -1
    cdef Part* part
    if not amount > 0:
        return False
    while b != source:
        a = <int32_t>self.graph.parent[b]
        row = self.path_row[b] = -1
        if a < self.k and b < self.k:
            row = self.path_row[b] = row_at(self, a, b, self.path_cost[b])
            if row < 0:  # Go on, so that one search corrects all the costs on its path.
                amount = 0
        if row >= 0 and after >= 0 and row == self.path_row[after]:
            # The row only passes through b, so its part there, however small, is no limit.
            self.graph.parent[after] = a
            self.path_cost[after] += self.path_cost[b]
        else:
            after = b
        b = a
    b = sink
    while b != source and amount > 0:
        a, row = <int32_t>self.graph.parent[b], self.path_row[b]
        if b == self.k:
            amount = min(amount, self.upper[a] - self.quota[a])
        elif a == self.k:
            amount = min(amount, self.quota[b] - self.lower[b])
        else:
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
            change_quota(self, a, amount)
        elif a == self.k:
            change_quota(self, b, -amount)
        else:
            move(self, self.path_row[b], a, b, amount)
        b = a
    return True


cdef inline bint balance(Flow* self) noexcept nogil:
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
        if sink < 0:  # What is left is the rounding of the weights.
            self.excess[source] = 0
            continue
        raise_prices(graph)
        b = sink
        while b != source:
            a = <int32_t>graph.parent[b]
            self.path_cost[b] = graph.cost[a * graph.width + b]
            b = a
        while augment(self, source, sink):
            pass
    return False


cdef inline double breach(Flow* self, Py_ssize_t a, double change) noexcept nogil:
    """Return how far outside its limits a cluster would be after this change of load."""
    return max(self.load[a] + change - self.upper[a], self.lower[a] - self.load[a] - change)


cdef inline bint fits(Flow* self, int32_t a, int32_t b, double weight) noexcept nogil:
    return breach(self, a, -weight) <= 0 and breach(self, b, weight) <= 0


cdef inline bint repair(Flow* self) noexcept nogil:
    """Move some whole rows, and say if the limits are met or the attempt is over.

    The cluster that is farthest outside gives or takes one row, along the shortest path to
    one with room or from one with weight to spare. A row that overshoots is pinned, so that
    it cannot come straight back. One that is far too heavy is pinned where it is.
    """
    cdef Graph* graph = self.graph
    cdef int32_t a, b, row, worst
    cdef double need, enough, weight, typical = self.total_weight / self.rows.n
    cdef bint is_over, serves
    cdef int _
    for _ in range(SEARCHES_PER_LOOK):
        worst = 0
        for a in range(self.k):
            worst = a if breach(self, a, 0) > breach(self, worst, 0) else worst
        need, is_over = breach(self, worst, 0), self.load[worst] > self.upper[worst]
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
            serves = self.excess[a] >= enough
            if (a == worst) if is_over else serves:
                graph.distance[a] = 0
            self.excess[a] = -(serves if is_over else a == worst)
        b = search(graph, self.excess) if enough > 0 else -1
        if b < 0:
            return True
        raise_prices(graph)
        while is_over and graph.parent[b] != worst:
            b = <int32_t>graph.parent[b]
        a = <int32_t>graph.parent[b]
        row = row_at(self, a, b, graph.cost[a * graph.width + b])
        if row < 0:
            continue
        weight = weight_of(&self.rows, row)
        serves = fits(self, a, b, weight)
        if not serves and (
            weight > need or self.boundary.state[row] & MOVES >= MOST_REPAIR_MOVES
        ):
            self.boundary.state[row] |= PINNED
            self.pins_left -= 1
        if serves or weight <= 2 * max(need, typical):
            move(self, row, a, b, weight)
    return False
