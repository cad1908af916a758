"""For seeding: draw rows by weight, and take the candidates that lower the total cost most."""

import numpy as np

from ckmeans._kernels.runtime.counting_sort import group

cimport numpy as cnp
from libc.stdint cimport int32_t

from ..runtime.buffers cimport allocate, doubles, ints, sizes

cnp.import_array()

IMPROVEMENT = np.dtype([("row", np.int32), ("candidate", np.int32), ("cost", np.float64)])

cdef enum:
    RUN = 64  # Rows under one running total.


cdef inline double share(const double* a, const double* b, Py_ssize_t i) noexcept nogil:
    return a[i] * b[i] if b else a[i]


def draw(values, factors, uniforms):
    """Turn numbers in [0, 1) into rows, with chances in proportion to `values * factors`.

    Returns the rows, none if no row has a chance, and the sum of the products.
    """
    cdef Py_ssize_t i, j, run, high, n = len(values), runs = (n + RUN - 1) // RUN
    cdef Py_ssize_t count = len(uniforms)
    cdef const double* a = doubles(values, n)
    cdef const double* b = doubles(factors, n)
    cdef const double* u = doubles(uniforms, count)
    cdef list temporary = []
    cdef double* before = <double*>allocate(temporary, (runs + 1) * sizeof(double))
    cdef double left
    before[0] = 0
    for run in range(runs):
        left = 0
        for j in range(run * RUN, min((run + 1) * RUN, n)):
            left += share(a, b, j)
        before[run + 1] = before[run] + left
    if not before[runs] > 0:
        count = 0
    rows = np.zeros(count, np.intp)
    cdef Py_ssize_t* out = sizes(rows, count)
    for i in range(count):
        left = u[i] * before[runs]
        run, high = 0, runs
        while high - run > 1:
            j = (run + high) // 2
            if before[j] <= left and before[j] < before[runs]:
                run = j
            else:
                high = j
        left -= before[run]
        for j in range(run * RUN, min((run + 1) * RUN, n)):
            if share(a, b, j) > 0:
                out[i] = j
                left -= share(a, b, j)
                if left < 0:
                    break
    return rows, before[runs]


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


def draw_each(values, factors, labels, targets):
    """Return for each cluster the row at which its running sum of products passes its target.

    A cluster whose products are all zero gets -1.
    """
    cdef Py_ssize_t i, n = len(values), k = len(targets)
    cdef const double* a = doubles(values, n)
    cdef const double* b = doubles(factors, n)
    cdef const int32_t* label = ints(labels, n)
    remainders, rows = np.array(targets, np.float64), np.empty(k, np.intp)
    cdef double* left = doubles(remainders, k)
    cdef Py_ssize_t* out = sizes(rows, k)
    for i in range(k):
        out[i] = -1
    for i in range(n):
        if left[label[i]] >= 0 and share(a, b, i) > 0:
            left[label[i]] -= share(a, b, i)
            out[label[i]] = i
    return rows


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
