"""Keep the edges of `edges.pxd` true to the rows, as centres and rows move."""

from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int32_t, uint8_t

from ..distance.all_pairs cimport BATCH, lowest, position_of
from ..distance.arcs cimport to_arcs
from ..distance.exact cimport distance
from ..rows.access cimport prefetch_row, read_row, rows_ahead
from ..rows.rows cimport Rows
from ..runtime.buffers cimport take_scratch
from ..runtime.simd cimport (
    HALF,
    LANES,
    d_above,
    d_add,
    d_fma,
    d_load,
    d_min,
    d_splat,
    d_store,
    d_sub,
    d_where_above,
    lowest_bit,
    round_up,
    vd,
)
from .edges cimport Entry, Graph, clear, listed, pop, push
from .members cimport Cluster, Members, Part, add_part, holds

cdef enum:
    TILE_ROWS = 4  # Rows in a register tile.
    PINNED = 128  # In a row's state: it stays where it is, whatever the prices. No edge lists it.


cdef struct Boundary:
    Graph graph
    Members members
    Rows rows
    Py_ssize_t k
    bint arcs  # Costs are squared angles between unit vectors, not squared distances.
    const double* centers
    double* columns  # The centres, one a lane: column j starts at j * graph.width.
    double* radius  # At least the greatest cost of a cluster's rows.
    double* reach  # Edges list the rows whose move, with prices, costs less than this.
    uint8_t* state
    double* row_buffer
    double* costs  # Of one row at every centre, and as much room again.


cdef struct Neighbours:  # The centres that may matter to one cluster's rows. Lane 0 is its own.
    Py_ssize_t count
    Py_ssize_t width
    int32_t* cluster
    double* price  # Infinite in lane 0 and in spare lanes.
    double* apart  # Squared distances from its own centre.
    double* steps  # -2 * (centre - own centre), in columns of one vector.
    double* floor  # The least key of the rows that are not listed.


cdef inline double noise(double size) noexcept nogil:
    """Return how far rounding may part two ways of computing a sum of costs of this size."""
    return 1e-13 * size


cdef inline void measure(
    const Boundary* self, const double* x, double* costs
) noexcept nogil:
    """Fill `costs` with those of x at every centre. Spare lanes hold nothing of use."""
    cdef Py_ssize_t v, j, width = self.graph.width
    cdef vd gap, total
    for v in range(width // HALF):
        total = d_splat(0)
        for j in range(self.rows.d):
            gap = d_sub(d_splat(x[j]), d_load(self.columns + j * width + v * HALF))
            total = d_fma(gap, gap, total)
        d_store(costs + v * HALF, total)
    if self.arcs:
        to_arcs(costs, width, 4)


cdef inline Py_ssize_t scan_scratch(const Boundary* self) noexcept nogil:
    cdef Py_ssize_t d = self.rows.d
    return (self.graph.width * (d + BATCH + 5) + d * (BATCH + 1)) * sizeof(double)


cdef inline Neighbours neighbours(Boundary* self, int32_t a, char** scratch) noexcept nogil:
    """Reset a's edges, and return the centres that the triangle inequality leaves within reach."""
    cdef Graph* graph = &self.graph
    cdef Py_ssize_t b, j, lane, d = self.rows.d, size = graph.width * sizeof(double)
    cdef const double* own = self.centers + a * d
    cdef double* apart = <double*>take_scratch(scratch, size)
    cdef double bound, step, radius = sqrt(self.radius[a]) * (1 + 1e-7)
    cdef Neighbours near
    near.cluster = <int32_t*>take_scratch(scratch, size)
    near.price = <double*>take_scratch(scratch, size)
    near.apart = <double*>take_scratch(scratch, size)
    near.floor = <double*>take_scratch(scratch, size)
    near.steps = <double*>take_scratch(scratch, size * d)
    near.cluster[0], near.count = a, 1
    measure(self, own, apart)
    for b in range(self.k):
        bound = apart[b] - 2 * sqrt(apart[b]) * radius
        if b == a:
            bound = INFINITY
        elif not bound + graph.price[b] - graph.price[a] > self.reach[a]:
            near.cluster[near.count], bound = <int32_t>b, INFINITY
            near.count += 1
        clear(graph, a * graph.width + b, bound)
    near.width = round_up(near.count, HALF)
    for lane in range(near.width):
        b = near.cluster[lane] if lane < near.count else a
        near.price[lane] = INFINITY if b == a else graph.price[b]
        near.apart[lane], near.floor[lane] = 0, INFINITY
        for j in range(d):
            step = self.centers[b * d + j] - own[j]
            near.steps[(lane // HALF * d + j) * HALF + lane % HALF] = -2 * step
            near.apart[lane] += step * step
    return near


cdef inline void fill_tiles(
    const Neighbours* near, const double* offsets, const double* squares, Py_ssize_t count,
    Py_ssize_t d, Py_ssize_t first, int wide, double* out,
) noexcept nogil:
    """Give rows their squared distances to `wide` vectors of centres, from their own centre's."""
    cdef vd[TILE_ROWS][4] total
    cdef const double* steps = near.steps + first * d
    cdef Py_ssize_t j, tile, top
    cdef int r, v
    for tile in range(count // TILE_ROWS):
        top = tile * TILE_ROWS
        for r in range(TILE_ROWS):
            for v in range(wide):
                total[r][v] = d_add(
                    d_splat(squares[top + r]), d_load(near.apart + first + v * HALF)
                )
        for j in range(d):
            for r in range(TILE_ROWS):
                for v in range(wide):
                    total[r][v] = d_fma(
                        d_splat(offsets[(top + r) * d + j]), d_load(steps + (v * d + j) * HALF),
                        total[r][v],
                    )
        for r in range(TILE_ROWS):
            for v in range(wide):
                d_store(out + (top + r) * near.width + first + v * HALF, total[r][v])


cdef inline void file_row(
    Boundary* self, int32_t a, int32_t row, double* costs, Neighbours* near
) noexcept nogil:
    """Enter a row in a's edges, or if it has a better cluster, in a's parts as one that leaves."""
    cdef Graph* graph = &self.graph
    cdef Py_ssize_t v, at, lane, edge
    cdef double least, own = costs[0], price = graph.price[a]
    cdef vd key, total, low = d_splat(INFINITY), limit = d_splat(own + price + self.reach[a])
    cdef unsigned within
    for v in range(near.width // HALF):
        low = d_min(d_add(d_load(costs + v * HALF), d_load(near.price + v * HALF)), low)
    if d_above(d_splat(own + price - noise(own + fabs(price))), low):
        for lane in range(near.width):
            costs[lane] += near.price[lane]
        least = lowest(costs, near.width)
        lane = position_of(least, costs, near.width)
        if least < own + price - noise(own + fabs(price) + fabs(near.price[lane])):
            add_part(&self.members, a, Part(own + price - least, row, near.cluster[lane]))
            return
        for lane in range(1, near.count):
            costs[lane] -= near.price[lane]
    for v in range(near.width // HALF):
        at = v * HALF
        total = d_add(d_load(costs + at), d_load(near.price + at))
        key = d_sub(d_load(costs + at), d_splat(own))
        key = d_where_above(limit, total, d_splat(INFINITY), key)
        d_store(near.floor + at, d_min(key, d_load(near.floor + at)))
        within = d_above(limit, total)
        while within:
            lane = at + lowest_bit(within)
            within &= within - 1
            edge = a * graph.width + near.cluster[lane]
            if costs[lane] - own < graph.rest[edge]:
                push(graph, edge, costs[lane] - own, row)
    if self.state[row]:
        self.state[row] = 0


cdef inline void scan(Boundary* self, int32_t a, char* scratch) noexcept nogil:
    """Build a's edges for new centres. It writes only what belongs to a and its rows."""
    cdef Neighbours near = neighbours(self, a, &scratch)
    cdef const Cluster* own = &self.members.clusters[a]
    cdef Py_ssize_t i, first, count, padded, edge, start = 0, d = self.rows.d
    cdef Py_ssize_t ahead = rows_ahead(&self.rows)
    cdef double* buffer = <double*>take_scratch(&scratch, d * sizeof(double))
    cdef double* offsets = <double*>take_scratch(&scratch, BATCH * d * sizeof(double))
    cdef double* costs = <double*>take_scratch(&scratch, BATCH * near.width * sizeof(double))
    cdef const double* center = self.centers + a * d
    cdef const double* x
    cdef double[BATCH] squares
    cdef double widest = 0, farthest = 0, radius = 0
    for i in range(near.count):
        farthest = max(farthest, near.apart[i])
    while start < own.n_rows:
        count = min(<Py_ssize_t>BATCH, own.n_rows - start)
        padded = round_up(count, TILE_ROWS)
        for i in range(padded):
            if start + i + ahead < own.n_rows:
                prefetch_row(&self.rows, own.rows[start + i + ahead])
            x = read_row(&self.rows, own.rows[start + min(i, count - 1)], buffer)
            squares[i] = offset(x, center, d, offsets + i * d)
            widest = max(widest, squares[i])
        first = 0
        while LANES == 16 and first + 4 * HALF <= near.width:  # Needs 32 registers.
            fill_tiles(&near, offsets, squares, padded, d, first, 4, costs)
            first += 4 * HALF
        while first + 2 * HALF <= near.width:
            fill_tiles(&near, offsets, squares, padded, d, first, 2, costs)
            first += 2 * HALF
        if first < near.width:
            fill_tiles(&near, offsets, squares, padded, d, first, 1, costs)
        if self.arcs:
            to_arcs(costs, count * near.width, widest + farthest + 2 * sqrt(widest * farthest))
        for i in range(count):
            radius = max(radius, costs[i * near.width])
            file_row(self, a, own.rows[start + i], costs + i * near.width, &near)
        start += count
    self.radius[a] = radius
    for i in range(1, near.count):
        edge = a * self.graph.width + near.cluster[i]
        self.graph.rest[edge] = min(self.graph.rest[edge], near.floor[i])
        self.graph.cost[edge] = min(self.graph.cost[edge], near.floor[i])


cdef inline double offset(
    const double* x, const double* center, Py_ssize_t d, double* out
) noexcept nogil:
    """Write x - center, and return its squared length."""
    cdef Py_ssize_t j, at = d // HALF * HALF
    for j in range(d // HALF):
        d_store(out + j * HALF, d_sub(d_load(x + j * HALF), d_load(center + j * HALF)))
    for j in range(HALF - 1):  # Unrolled, with none of a vector loop's set-up.
        if at + j == d:
            break
        out[at + j] = x[at + j] - center[at + j]
    return distance(x, center, d)


cdef inline void drop_gone(Boundary* self, int32_t a, Py_ssize_t edge) noexcept nogil:
    """Take rows that have left, or are pinned, off the top of one of a's edges."""
    cdef Graph* graph = &self.graph
    cdef Entry* heap = graph.heaps[edge]
    graph.cost[edge] = graph.rest[edge]
    while listed(graph, edge):
        if holds(&self.members, a, <int32_t>heap[1].row) and not self.state[heap[1].row] & PINNED:
            graph.cost[edge] = min(graph.rest[edge], heap[1].key)
            return
        pop(heap)


cdef inline void relist(Boundary* self, int32_t a, int32_t b) noexcept nogil:
    """List the cheapest rows of one edge afresh."""
    cdef Graph* graph = &self.graph
    cdef const Cluster* own = &self.members.clusters[a]
    cdef Py_ssize_t i, at, count, start = 0, d = self.rows.d, edge = a * graph.width + b
    cdef Py_ssize_t ahead = rows_ahead(&self.rows)
    cdef int32_t[BATCH] rows
    cdef double[2 * BATCH] costs
    cdef double key, greatest
    cdef const double* x
    cdef double bound = graph.cost[edge]
    clear(graph, edge, INFINITY)
    while start < own.n_rows + own.n_parts:
        count, greatest = min(<Py_ssize_t>BATCH, own.n_rows + own.n_parts - start), 0
        for i in range(count):
            at = start + i
            if at + ahead < own.n_rows:
                prefetch_row(&self.rows, own.rows[at + ahead])
            rows[i] = own.rows[at] if at < own.n_rows else own.parts[at - own.n_rows].row
            x = read_row(&self.rows, rows[i], self.row_buffer)
            costs[2 * i] = distance(x, self.centers + a * d, d)
            costs[2 * i + 1] = distance(x, self.centers + b * d, d)
            greatest = max(greatest, max(costs[2 * i], costs[2 * i + 1]))
        if self.arcs:
            to_arcs(costs, 2 * count, greatest)
        for i in range(count):
            key = costs[2 * i + 1] - costs[2 * i]
            if key < graph.rest[edge] and not self.state[rows[i]] & PINNED:
                if key - bound < noise(costs[2 * i] + costs[2 * i + 1]):
                    key = min(key, bound)  # The bound was this key, but for rounding.
                push(graph, edge, key, rows[i])
        start += count


cdef inline void tighten(Boundary* self, int32_t a) noexcept nogil:
    """Raise the bounds on all of a's edges to the least keys of its rows."""
    cdef Graph* graph = &self.graph
    cdef const Cluster* own = &self.members.clusters[a]
    cdef double* floor = self.costs + graph.width
    cdef Py_ssize_t i, c, first = a * graph.width
    cdef int32_t row
    cdef double here
    for c in range(self.k):
        floor[c] = INFINITY
    for i in range(own.n_rows + own.n_parts):
        row = own.rows[i] if i < own.n_rows else own.parts[i - own.n_rows].row
        measure(self, read_row(&self.rows, row, self.row_buffer), self.costs)
        here = self.costs[a]
        for c in range(self.k):
            floor[c] = min(floor[c], self.costs[c] - here)
    for c in range(self.k):
        graph.cost[first + c] = max(graph.cost[first + c], floor[c])
        graph.rest[first + c] = max(graph.rest[first + c], floor[c])


cdef inline void follow(
    Boundary* self, int32_t row, int32_t a, int32_t b, bint is_new
) noexcept nogil:
    """Update the edges after some of a row went from a to b, to which it may be new.

    Edges that are out of reach only keep their lower bounds.
    """
    cdef Graph* graph = &self.graph
    cdef double* costs = self.costs
    cdef Py_ssize_t v, c, at, left = a * graph.width, joined = b * graph.width
    cdef unsigned found
    cdef vd here, total, key, limit, low
    measure(self, read_row(&self.rows, row, self.row_buffer), costs)
    self.radius[b] = max(self.radius[b], costs[b])
    cdef double before = costs[a], after = costs[b]
    for c in range(self.k, graph.width):
        costs[c] = INFINITY
    costs[b] = INFINITY
    drop_gone(self, a, left + b)
    for v in range(graph.width // HALF):
        at = v * HALF
        here = d_load(costs + at)
        total = d_add(here, d_load(graph.price + at))
        found = d_above(d_splat(before + graph.price[a] + self.reach[a]), total)
        if found:  # It may have been the top of these.
            low = d_add(d_load(graph.cost + left + at), d_splat(before * (1 + 1e-9)))
            found &= d_above(low, here)
        while found:
            drop_gone(self, a, left + at + lowest_bit(found))
            found &= found - 1
        key, low = d_sub(here, d_splat(after)), d_load(graph.rest + joined + at)
        found = d_above(low, key)
        if not (found and is_new) or self.state[row] & PINNED:
            continue
        limit = d_splat(after + graph.price[b] + self.reach[b])
        found &= d_above(limit, total)
        key = d_where_above(limit, total, d_splat(INFINITY), key)
        d_store(graph.rest + joined + at, d_min(key, low))
        d_store(graph.cost + joined + at, d_min(key, d_load(graph.cost + joined + at)))
        while found:
            c = at + lowest_bit(found)
            found &= found - 1
            push(graph, joined + c, costs[c] - after, row)
