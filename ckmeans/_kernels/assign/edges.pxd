"""A graph of clusters, where the edge from a to b is the cheapest move of one of a's rows to b.

A move's key is the row's cost at b less its cost at a. An edge lists its few cheapest rows in a
heap, and `rest` is at most the key of any other. So `cost`, the lesser of the heap's top and
`rest`, is a lower bound that is exact when it comes from a row that a still holds.

Prices are feasible while cost[a, b] + price[b] - price[a] >= 0 on every edge, which says that each
row has the least cost plus price. Lower bounds are enough to keep them so.
"""

from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from ..distance.all_pairs cimport position_of
from ..runtime.simd cimport (
    HALF,
    d_add,
    d_least,
    d_load,
    d_max,
    d_min,
    d_splat,
    d_store,
    d_where_above,
    vd,
)


cdef struct Entry:
    double key
    Py_ssize_t row  # In a heap's entry 0, the number of entries that follow.


cdef struct Graph:
    Py_ssize_t nodes
    Py_ssize_t width  # Whole vectors. The edge from a to b has the index a * width + b.
    Py_ssize_t capacity  # Of each heap. It is even.
    double* cost
    double* rest
    Entry** heaps  # NULL until an edge lists a row.
    double* price
    bint out_of_memory
    # The last search:
    double* distance  # Infinite once a node is settled.
    double* open_price  # Likewise.
    double* parent  # In lanes like the distances. It is -1 for a source.
    int32_t* settled
    double* settled_at
    Py_ssize_t n_settled


cdef inline void release_heaps(Graph* graph) noexcept nogil:
    cdef Py_ssize_t edge
    for edge in range(graph.nodes * graph.width if graph.heaps else 0):
        if graph.heaps[edge]:
            PyMem_RawFree(graph.heaps[edge])
    PyMem_RawFree(graph.heaps)


cdef inline Py_ssize_t listed(const Graph* graph, Py_ssize_t edge) noexcept nogil:
    return graph.heaps[edge][0].row if graph.heaps[edge] else 0


cdef inline void clear(Graph* graph, Py_ssize_t edge, double bound) noexcept nogil:
    graph.cost[edge] = graph.rest[edge] = bound
    if graph.heaps[edge]:
        graph.heaps[edge][0].row = 0


cdef inline void pop(Entry* heap) noexcept nogil:
    """Move the top to just past the end of the heap."""
    cdef Py_ssize_t at = 1, child = 2, size = heap[0].row - 1
    cdef Entry top = heap[1], last = heap[size + 1]
    while child <= size:
        child += heap[child + 1].key < heap[child].key  # At worst this is `last` itself.
        if not heap[child].key < last.key:
            break
        heap[at] = heap[child]
        at, child = child, 2 * child
    heap[at] = last
    heap[size + 1], heap[0].row = top, size


cdef inline void push(Graph* graph, Py_ssize_t edge, double key, Py_ssize_t row) noexcept nogil:
    """List a row. A full heap first gives up its dearer half."""
    cdef Entry* heap = graph.heaps[edge]
    cdef Py_ssize_t _, at, half = graph.capacity // 2
    graph.cost[edge] = min(graph.cost[edge], key)
    if not heap:
        heap = graph.heaps[edge] = <Entry*>PyMem_RawMalloc((2 * half + 1) * sizeof(Entry))
        if not heap:
            graph.out_of_memory = True
            return
        heap[0].row = 0
    if heap[0].row == 2 * half:
        for _ in range(half):
            pop(heap)
        graph.rest[edge] = min(graph.rest[edge], heap[1].key)
        for at in range(half):
            heap[1 + at] = heap[2 * half - at]
    heap[0].row += 1
    at = heap[0].row
    while at > 1 and key < heap[at // 2].key:
        heap[at] = heap[at // 2]
        at //= 2
    heap[at] = Entry(key, row)


cdef inline void start_search(Graph* graph) noexcept nogil:
    """Forget the last search. The caller then gives each source a distance of 0."""
    cdef Py_ssize_t v
    for v in range(graph.width // HALF):
        d_store(graph.distance + v * HALF, d_splat(INFINITY))
        d_store(graph.parent + v * HALF, d_splat(-1))
        d_store(graph.open_price + v * HALF, d_load(graph.price + v * HALF))
    graph.n_settled = 0


cdef inline int32_t search(Graph* graph, const double* excess) noexcept nogil:
    """Settle nodes by Dijkstra's method up to one with a negative excess. Return it, or else -1."""
    cdef double* distance = graph.distance
    cdef double* parent = graph.parent
    cdef double* open_price = graph.open_price
    cdef const double* cost
    cdef double reached = 0
    cdef vd base, old, new, low
    cdef Py_ssize_t v, at, width = graph.width
    cdef int32_t a = position_of(0, distance, width)
    while a >= 0:
        graph.settled[graph.n_settled], graph.settled_at[graph.n_settled] = a, reached
        graph.n_settled += 1
        if excess and excess[a] < 0:
            break
        distance[a] = open_price[a] = INFINITY
        cost, low = graph.cost + a * width, d_splat(INFINITY)
        base = d_splat(reached - graph.price[a])
        for v in range(width // HALF):
            at = v * HALF
            old = d_load(distance + at)
            new = d_add(d_add(d_load(cost + at), d_load(open_price + at)), base)
            new = d_max(new, d_splat(reached))  # Rounding must not make an edge negative.
            d_store(parent + at, d_where_above(old, new, d_splat(a), d_load(parent + at)))
            new = d_min(new, old)
            d_store(distance + at, new)
            low = d_min(new, low)
        reached = d_least(low)
        a = position_of(reached, distance, width)
    return a


cdef inline void raise_prices(Graph* graph) noexcept nogil:
    """Make the paths that the search found cost nothing. Prices stay feasible."""
    cdef Py_ssize_t i
    for i in range(graph.n_settled):
        graph.price[graph.settled[i]] += graph.settled_at[graph.n_settled - 1] - graph.settled_at[i]
