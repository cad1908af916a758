"""For seeding: draw rows by weight, and take the candidates that lower the total cost most."""

import numpy as np

from ckmeans._kernels.runtime.counting_sort import group

cimport numpy as cnp
from libc.stdint cimport int32_t

from ..runtime.buffers cimport allocate, doubles, ints, sizes
from ..runtime.thread_pool cimport Block, Job, ThreadPool

cnp.import_array()

IMPROVEMENT = np.dtype([("row", np.int32), ("candidate", np.int32), ("cost", np.float64)])

cdef enum:
    RUN = 64  # Rows under one running total.
    SHARED_RUNS = 1000  # From here, other threads help to add them up.


cdef inline double share(const double* a, const double* b, Py_ssize_t i) noexcept nogil:
    return a[i] * b[i] if b else a[i]


cdef class RunTotals(Job):
    cdef const double* values
    cdef const double* factors
    cdef Py_ssize_t n
    cdef double* totals

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t run
        for run in range(block.start, block.stop):
            self.totals[run] = total_of(
                self.values, self.factors, run * RUN, min((run + 1) * RUN, self.n)
            )


cdef inline double total_of(
    const double* a, const double* b, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Add up products in four chains, which need not wait for each other."""
    cdef double[4] parts = [0, 0, 0, 0]
    cdef Py_ssize_t i
    while start + 4 <= stop:
        for i in range(4):
            parts[i] += share(a, b, start + i)
        start += 4
    for i in range(start, stop):
        parts[0] += share(a, b, i)
    return (parts[0] + parts[1]) + (parts[2] + parts[3])


cdef inline Py_ssize_t row_at(
    const double* a, const double* b, Py_ssize_t start, Py_ssize_t stop, double left
) noexcept nogil:
    """Return the row at which the running sum passes `left`, or the last with a chance, or -1."""
    cdef Py_ssize_t i, row = -1
    for i in range(start, stop):
        if share(a, b, i) > 0:
            row = i
            left -= share(a, b, i)
            if left < 0:
                break
    return row


cdef double draw_from(
    ThreadPool pool, const double* a, const double* b, Py_ssize_t n, const double* uniforms,
    Py_ssize_t count, double* before, Py_ssize_t* out,
) except? -1:
    """Write `count` rows, or -1 if none has a chance, and return the sum of the products."""
    cdef Py_ssize_t i, middle, run, high, runs = (n + RUN - 1) // RUN
    cdef RunTotals job
    cdef double left
    before[0] = 0
    if runs < SHARED_RUNS:
        for run in range(runs):
            before[run + 1] = total_of(a, b, run * RUN, min((run + 1) * RUN, n))
    else:
        job = RunTotals()
        job.values, job.factors, job.n, job.totals = a, b, n, before + 1
        job.cut(runs, RUN, 256, 8)
        pool.run(job)
    for run in range(runs):
        before[run + 1] += before[run]
    for i in range(count):
        left = uniforms[i] * before[runs]
        run, high = 0, runs
        while high - run > 1:
            middle = (run + high) // 2
            if before[middle] <= left and before[middle] < before[runs]:
                run = middle
            else:
                high = middle
        out[i] = row_at(a, b, run * RUN, min((run + 1) * RUN, n), left - before[run])
    return before[runs]


def draw(ThreadPool pool not None, values, factors, uniforms):
    """Turn numbers in [0, 1) into rows, with chances in proportion to `values * factors`.

    Returns the rows, none if no row has a chance, and the sum of the products.
    """
    cdef Py_ssize_t n = len(values), count = len(uniforms)
    cdef list temporary = []
    rows = np.empty(count, np.intp)
    cdef double total = draw_from(
        pool, doubles(values, n), doubles(factors, n), n, doubles(uniforms, count), count,
        <double*>allocate(temporary, (n // RUN + 2) * sizeof(double)), sizes(rows, count),
    )
    return rows if total > 0 else rows[:0], total


def draw_each(ThreadPool pool not None, values, factors, edges, uniforms):
    """Draw one row as `draw` does from each run between two edges, or -1 if none has a chance."""
    cdef Py_ssize_t g, n = len(values), groups = len(uniforms)
    cdef const double* a = doubles(values, n)
    cdef const double* b = doubles(factors, n)
    cdef const double* u = doubles(uniforms, groups)
    cdef const Py_ssize_t* edge = sizes(edges, groups + 1)
    cdef list temporary = []
    cdef double* before = <double*>allocate(temporary, (n // RUN + 2) * sizeof(double))
    rows = np.empty(groups, np.intp)
    cdef Py_ssize_t* out = sizes(rows, groups)
    for g in range(groups):
        draw_from(
            pool, a + edge[g], b + edge[g] if b else NULL, edge[g + 1] - edge[g], u + g, 1, before,
            out + g,
        )
        out[g] += edge[g] if out[g] >= 0 else 0
    return rows


def reweigh(gaps, weights, labels, Py_ssize_t k):
    """Add to each gap its cluster's share of the total, per unit weight; return the new total."""
    cdef Py_ssize_t i, used = 0, n = len(gaps)
    cdef double* gap = doubles(gaps, n)
    cdef const double* weight = doubles(weights, n)
    cdef const int32_t* label = ints(labels, n)
    cdef list temporary = []
    cdef double* bonus = <double*>allocate(temporary, k * sizeof(double), True)
    cdef double total = 0, even
    for i in range(n):
        total += share(gap, weight, i)
        bonus[label[i]] += weight[i] if weight else 1
    even = (total or 1.0) / k
    for i in range(k):
        if bonus[i] > 0:
            used += 1
            bonus[i] = even / bonus[i]
    for i in range(n):
        gap[i] += bonus[label[i]]
    return total + used * even


cdef inline double gain_of(
    const Improvement* first, const Improvement* stop, const double* costs, const double* weights
) noexcept nogil:
    cdef double gain = 0
    while first < stop:
        gain += max(costs[first.row] - first.cost, 0.0) * (weights[first.row] if weights else 1.0)
        first += 1
    return gain


def take_best(
    pool, cnp.ndarray improvements not None, Py_ssize_t candidates, Py_ssize_t wanted, costs,
    weights,
):
    """Return up to `wanted` candidates, each the best in its turn, and lower `costs` to match."""
    if improvements.dtype != IMPROVEMENT or not cnp.PyArray_ISCARRAY_RO(improvements):
        raise TypeError("expected an array of improvements")
    cdef Py_ssize_t i, c, best, count = len(improvements)
    cdef const Improvement* given = <const Improvement*>cnp.PyArray_DATA(improvements)
    cdef double* cost = doubles(costs, len(costs))
    cdef const double* weight = doubles(weights, len(costs))
    cdef list temporary = [], taken = []
    cdef Improvement* grouped = <Improvement*>allocate(temporary, count * sizeof(Improvement))
    order, starts = group(pool, improvements["candidate"].copy(), candidates)
    cdef const Py_ssize_t* start = sizes(starts, candidates + 1)
    cdef const Py_ssize_t* place = sizes(order, count)
    cdef double* gain = <double*>allocate(temporary, candidates * sizeof(double))
    cdef int32_t* turn = <int32_t*>allocate(temporary, candidates * sizeof(int32_t), True)
    for i in range(count):
        grouped[i] = given[place[i]]
    for c in range(candidates):
        gain[c] = gain_of(grouped + start[c], grouped + start[c + 1], cost, weight)
    # Gains only fall, so an old gain is an upper bound, and only a leader needs a new one.
    while len(taken) < wanted:
        best = 0
        for c in range(candidates):
            if gain[c] > gain[best] * (1 + 1e-6):  # Rounding must not choose between equals.
                best = c
        if not gain[best] > 0:
            break
        if turn[best] != len(taken):
            turn[best] = len(taken)
            gain[best] = gain_of(grouped + start[best], grouped + start[best + 1], cost, weight)
            continue
        for i in range(start[best], start[best + 1]):
            cost[grouped[i].row] = min(cost[grouped[i].row], grouped[i].cost)
        gain[best] = 0
        taken.append(best)
    return taken
