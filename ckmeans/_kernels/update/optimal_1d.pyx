"""Cut sorted numbers into runs with the least SSE plus a price for each run.

The SSE of a run obeys the quadrangle inequality, so once a later start beats an earlier one it
stays ahead. A queue of starts, each with the end from which it leads, solves this in O(n log n).
"""

import numpy as np

cimport numpy as cnp

from ..runtime.buffers cimport allocate, doubles, sizes

cnp.import_array()


cdef struct Prefix:
    double weight
    double total
    double best  # The least price of the numbers before this one, less their sum of squares.


cdef struct Leader:
    Py_ssize_t start
    Py_ssize_t since


cdef inline double price_of(const Prefix* start, const Prefix* end) noexcept nogil:
    cdef double total = end.total - start.total, weight = end.weight - start.weight
    return start.best - (total * total / weight if weight > 0 else 0)


cdef inline bint beats(
    const Prefix* p, Py_ssize_t new, Py_ssize_t old, Py_ssize_t end
) noexcept nogil:
    return price_of(p + new, p + end) <= price_of(p + old, p + end)


cdef void solve(
    Prefix* p, Py_ssize_t n, double price, Leader* queue, Py_ssize_t* previous
) noexcept nogil:
    cdef Py_ssize_t end, low, high, step, old, head = 0, tail = 0
    p[0].best = 0
    queue[0].start, queue[0].since = 0, 1
    for end in range(1, n + 1):
        while head < tail and queue[head + 1].since <= end:
            head += 1
        previous[end] = queue[head].start
        p[end].best = price_of(p + previous[end], p + end) + price
        if end == n or not beats(p, end, queue[tail].start, n):
            continue
        while tail > head and beats(p, end, queue[tail].start, queue[tail].since):
            tail -= 1
        # Gallop, since the new start usually takes over soon after the one before it.
        old, low, step = queue[tail].start, max(queue[tail].since, end), 1
        while low + step < n and not beats(p, end, old, low + step):
            low += step
            step *= 2
        high = min(low + step, n)
        while high - low > 1:
            step = (low + high) // 2
            if beats(p, end, old, step):
                high = step
            else:
                low = step
        tail += 1
        queue[tail].start, queue[tail].since = end, high


def cut(values, weights, fences, double price):
    """Return where the runs start, and then n. Runs never cross `fences`, which span 0 to n.

    Each stretch between fences is summed about its own middle, which keeps the sums small.
    """
    cdef Py_ssize_t i, part, first, size, n = len(values), count = 0, parts = len(fences) - 1
    cdef const double* x = doubles(values, n)
    cdef const double* w = doubles(weights, n)
    cdef const Py_ssize_t* fence = sizes(fences, parts + 1)
    cdef list temporary = []
    cdef Prefix* p = <Prefix*>allocate(temporary, (n + 1) * sizeof(Prefix))
    cdef Leader* queue = <Leader*>allocate(temporary, (n + 1) * sizeof(Leader))
    cdef Py_ssize_t* previous = <Py_ssize_t*>allocate(temporary, (n + 1) * sizeof(Py_ssize_t))
    starts = np.empty(n + 1, np.intp)
    cdef Py_ssize_t* out = sizes(starts, n + 1)
    with nogil:
        out[0] = n
        for part in range(parts - 1, -1, -1):
            first, size = fence[part], fence[part + 1] - fence[part]
            p[0].weight = p[0].total = 0
            for i in range(size):
                p[i + 1].weight = p[i].weight + w[first + i]
                p[i + 1].total = p[i].total + w[first + i] * (x[first + i] - x[first + size // 2])
            solve(p, size, price, queue, previous)
            while size:
                size = previous[size]
                count += 1
                out[count] = first + size
    return starts[count::-1].copy()
