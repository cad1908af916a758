"""For seeding: draw rows by weight, and take the candidates that lower the total cost most."""

import numpy as np

from ckmeans._kernels.runtime.counting_sort import group

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from ..runtime.buffers cimport allocate, doubles, ints, new_vector, sizes
from ..runtime.thread_pool cimport Block, Job, ThreadPool

cnp.import_array()

IMPROVEMENT = np.dtype([("row", np.int32), ("candidate", np.int32), ("cost", np.float64)])

cdef extern from *:  # Steps of this size spread evenly, modulo 1, and follow no period of the rows.
    const double GOLDEN_STEP "0.6180339887498949"

cdef enum:
    RUN = 64  # Rows under one running total.


cdef inline double share(const double* a, const double* b, Py_ssize_t i) noexcept nogil:
    return a[i] * b[i] if b else a[i]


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


cdef inline void accumulate(double* before, Py_ssize_t n) noexcept nogil:
    """Turn the totals of the runs of n rows, held from the second place, into running ones."""
    cdef Py_ssize_t run
    before[0] = 0
    for run in range((n + RUN - 1) // RUN):
        before[run + 1] += before[run]


cdef inline Py_ssize_t draw_one(
    const double* a, const double* b, Py_ssize_t n, const double* before, double uniform
) noexcept nogil:
    """Return a row, or -1 if none has a chance."""
    cdef Py_ssize_t half, run = 0, size = (n + RUN - 1) // RUN
    cdef double total = before[size], left = uniform * total
    while size > 1:
        half = size // 2
        run += half * ((before[run + half] <= left) & (before[run + half] < total))
        size -= half
    return row_at(a, b, run * RUN, min((run + 1) * RUN, n), left - before[run])


cdef class Draw(Job):
    """First add up the runs of rows, and then, once `out` is set, draw."""

    cdef const double* values
    cdef const double* factors
    cdef Py_ssize_t n
    cdef double* before
    cdef const double* uniforms
    cdef Py_ssize_t* out

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(block.start, block.stop):
            if self.out:
                self.out[i] = draw_one(
                    self.values, self.factors, self.n, self.before, self.uniforms[i]
                )
            else:
                self.before[i + 1] = total_of(
                    self.values, self.factors, i * RUN, min((i + 1) * RUN, self.n)
                )


def draw(ThreadPool pool not None, values, factors, uniforms):
    """Turn numbers in [0, 1) into rows, with chances in proportion to `values * factors`.

    Returns the rows, none if no row has a chance, and the sum of the products.
    """
    cdef Py_ssize_t n = len(values), count = len(uniforms)
    cdef Draw job = Draw()
    job.values, job.factors, job.n = doubles(values, n), doubles(factors, n), n
    job.before = <double*>allocate(job.memory, (n // RUN + 2) * sizeof(double))
    job.cut((n + RUN - 1) // RUN, RUN / 2.0, 256, 8)
    pool.run(job)
    accumulate(job.before, n)
    total, rows = job.before[job.all_rows], new_vector(count, cnp.NPY_INTP)
    job.uniforms, job.out = doubles(uniforms, count), sizes(rows, count)
    job.cut(count, 3 * RUN, 256, 8)
    pool.run(job)
    return rows if total > 0 else rows[:0], total


cdef class DrawEach(Job):
    cdef const double* values
    cdef const double* factors
    cdef const double* uniforms
    cdef const Py_ssize_t* spans
    cdef Py_ssize_t* out

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t g, run, start, n
        cdef double* before = <double*>scratch
        cdef const double* a
        cdef const double* b
        for g in range(block.start, block.stop):
            start, n = self.spans[2 * g], self.spans[2 * g + 1] - self.spans[2 * g]
            a, b = self.values + start, self.factors + start if self.factors else NULL
            for run in range((n + RUN - 1) // RUN):
                before[run + 1] = total_of(a, b, run * RUN, min((run + 1) * RUN, n))
            accumulate(before, n)
            self.out[g] = draw_one(a, b, n, before, self.uniforms[g])
            self.out[g] += start if self.out[g] >= 0 else 0


def draw_each(ThreadPool pool not None, values, factors, spans, uniforms):
    """Draw one row as `draw` does from each start to its stop, or -1 if none has a chance."""
    cdef Py_ssize_t g, size, total = 0, n = len(values), groups = len(uniforms)
    cdef DrawEach job = DrawEach()
    job.values, job.factors = doubles(values, n), doubles(factors, n)
    job.uniforms, job.spans = doubles(uniforms, groups), sizes(spans, 2 * groups)
    for g in range(groups):
        size = job.spans[2 * g + 1] - job.spans[2 * g]
        total += size + RUN
        job.scratch_size = max(job.scratch_size, (size // RUN + 2) * <Py_ssize_t>sizeof(double))
    rows = new_vector(groups, cnp.NPY_INTP)
    job.out = sizes(rows, groups)
    job.cut(groups, total / max(groups, 1), 64, 1)
    pool.run(job)
    return rows


cdef class DrawCoresets(Job):
    cdef const double* gaps
    cdef const double* weights
    cdef const double* uniforms
    cdef const Py_ssize_t* spans
    cdef Py_ssize_t size
    cdef Py_ssize_t* counts
    cdef Py_ssize_t* rows  # With `stand_for`: `size` places for each group.
    cdef double* stand_for

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t g
        for g in range(block.start, block.stop):
            self.counts[g] = self.sweep(g)

    cdef Py_ssize_t sweep(self, Py_ssize_t g) noexcept nogil:
        """Cut the running sum of chances into equal strata, and draw once in each."""
        cdef Py_ssize_t i, start = self.spans[2 * g], stop = self.spans[2 * g + 1]
        cdef Py_ssize_t drawn = 0, count = 0, size = self.size
        cdef Py_ssize_t* rows = self.rows + g * size
        cdef double* stand_for = self.stand_for + g * size
        cdef const double* gaps = self.gaps
        cdef const double* weights = self.weights
        cdef double total = total_of(gaps, weights, start, stop)
        cdef double weight = total_of(weights, NULL, start, stop) if weights else stop - start
        cdef double mean = total / weight, stratum = 2 * total / size, place = self.uniforms[g]
        cdef double passed = 0, target = place * stratum
        for i in range(start, stop):
            passed += (gaps[i] + mean) * (weights[i] if weights else 1.0)
            if not passed > target:
                continue
            rows[count], stand_for[count] = i, 0
            while passed > target:
                stand_for[count] += stratum / (gaps[i] + mean)
                drawn += 1
                place += GOLDEN_STEP - (place + GOLDEN_STEP >= 1)
                target = (drawn + place) * stratum if drawn < size else INFINITY
            count += 1
        return count


def draw_coresets(ThreadPool pool not None, gaps, weights, spans, uniforms, Py_ssize_t size):
    """Draw `size` times from each start to its stop, half by gap and half by weight alone.

    Returns, for each span, the distinct rows and weights under which they stand for all.
    """
    cdef Py_ssize_t g, total = 0, n = len(gaps), groups = len(uniforms)
    cdef DrawCoresets job = DrawCoresets()
    job.gaps, job.weights, job.size = doubles(gaps, n), doubles(weights, n), size
    job.uniforms, job.spans = doubles(uniforms, groups), sizes(spans, 2 * groups)
    rows, stand_for = np.empty((groups, size), np.intp), np.empty((groups, size))
    job.rows, job.stand_for = sizes(rows, 0), doubles(stand_for, 0)
    job.counts = <Py_ssize_t*>allocate(job.memory, groups * sizeof(Py_ssize_t))
    for g in range(groups):
        total += 4 * (job.spans[2 * g + 1] - job.spans[2 * g]) + 30 * size
    job.cut(groups, total / max(groups, 1), 64, 1)
    pool.run(job)
    return [(rows[g, : job.counts[g]], stand_for[g, : job.counts[g]]) for g in range(groups)]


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
    pool, cnp.ndarray improvements not None, candidates, Py_ssize_t wanted, costs, weights
):
    """Return up to `wanted` of the candidate rows, each the best in its turn, and lower `costs`.

    If none gains, it is the first. A row that is taken gets a cost of zero.
    """
    if improvements.dtype != IMPROVEMENT or not cnp.PyArray_ISCARRAY_RO(improvements):
        raise TypeError("expected an array of improvements")
    cdef Py_ssize_t i, best, count = len(improvements), k = len(candidates)
    cdef const Improvement* given = <const Improvement*>cnp.PyArray_DATA(improvements)
    cdef const Py_ssize_t* row = sizes(candidates, max(k, 1))
    cdef double* cost = doubles(costs, len(costs))
    cdef const double* weight = doubles(weights, len(costs))
    cdef list temporary = [], taken = []
    cdef double* gain = <double*>allocate(temporary, 2 * k * sizeof(double), True)
    cdef int32_t* turn = <int32_t*>(gain + k)
    cdef double[2] unless = [INFINITY, 0]  # A branch would be mispredicted.
    cdef Improvement* grouped
    cdef const Py_ssize_t* place
    cdef const Py_ssize_t* start = NULL
    for i in range(count):
        gain[given[i].candidate] += gain_of(given + i, given + i + 1, cost, weight)
    if wanted > 1:  # Each candidate's improvements are then read apart, again and again.
        order, starts = group(pool, improvements["candidate"].copy(), k)
        start, place = sizes(starts, k + 1), sizes(order, count)
        grouped = <Improvement*>allocate(temporary, count * sizeof(Improvement))
        for i in range(count):
            grouped[i] = given[place[i]]
        given = grouped
    # Gains only fall, so an old gain is an upper bound, and only a leader needs a new one.
    while len(taken) < wanted:
        best = best_gain(gain, k)
        if taken and not gain[best] > 0:
            break
        if turn[best] != len(taken):
            turn[best] = len(taken)
            gain[best] = gain_of(given + start[best], given + start[best + 1], cost, weight)
            continue
        for i in range(start[best] if start else 0, start[best + 1] if start else count):
            cost[given[i].row] = min(
                cost[given[i].row], given[i].cost + unless[given[i].candidate == best]
            )
        gain[best] = cost[row[best]] = 0  # A custom distance from a row to itself may not be zero.
        taken.append(row[best])
    return taken
