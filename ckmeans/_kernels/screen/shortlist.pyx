"""For a few rows: list the centres that may be nearest, reading the centres once, where they lie.

A score in float32 is off by at most `slack` times |x|^2 + |c|^2, or under cosine times |x|
(docs/error-bounds.md). A centre whose score is not finite is always listed.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport NAN
from libc.stdint cimport uint8_t
from libc.string cimport memcpy, memset

from ..distance.exact cimport square
from ..distance.ranking cimport bound_on_least
from ..runtime.buffers cimport allocate, doubles, floats
from ..runtime.simd cimport (
    LANES,
    f_above,
    f_add,
    f_div,
    f_fma,
    f_load,
    f_splat,
    f_sqrt,
    f_store,
    f_sub,
    f_totals,
    first_lanes,
    lowest_bit,
    prefetch,
    round_up,
    vf,
)
from ..runtime.thread_pool cimport Block, Job, ThreadPool
from .rounding cimport MAX_LENGTH, MIN_LENGTH, UNDERFLOW_MARGIN, UNIT_ROUNDOFF

cnp.import_array()

cdef enum:
    GROUP = 4  # Centres in a register tile.
    SHORTLIST_ROUNDINGS = 32  # Those whose number does not grow with d.


cdef class Products(Job):
    cdef Py_ssize_t n, d, k, stride, padded_k
    cdef float* rows  # `stride` apart, and padded with zeros.
    cdef const float* centers32  # One of these is NULL.
    cdef const double* centers64
    cdef float* squares  # Of the centres. Each row's products follow.

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t i, j, c, first = block.start, d = self.d, stride = self.stride
        cdef float* copies = <float*>scratch
        cdef const float* centers
        memset(copies, 0, 4 * GROUP * stride)
        while first < block.stop:
            if self.centers32 and d == stride and first + GROUP <= self.k:
                centers = self.centers32 + first * d
            else:
                centers = copies
                for c in range(min(self.k - first, <Py_ssize_t>GROUP)):
                    if self.centers32:
                        memcpy(copies + c * stride, self.centers32 + (first + c) * d, 4 * d)
                    for j in range(d if self.centers64 else 0):
                        copies[c * stride + j] = <float>self.centers64[(first + c) * d + j]
            self.multiply(centers, first, 0, 1, True)
            i = 1
            while LANES == 16 and i + 6 <= self.n:  # Needs 32 registers.
                self.multiply(centers, first, i, 6, False)
                i += 6
            while i + 2 <= self.n:
                self.multiply(centers, first, i, 2, False)
                i += 2
            if i < self.n:
                self.multiply(centers, first, i, 1, False)
            first += GROUP

    cdef inline void multiply(
        self, const float* centers, Py_ssize_t first, Py_ssize_t row, int tall, bint with_squares
    ) noexcept nogil:
        cdef vf[6][GROUP] total
        cdef vf[GROUP] values, squares
        cdef vf x
        cdef Py_ssize_t j, stride = self.stride
        cdef const float* rows = self.rows + row * stride
        cdef float* out = self.squares + first
        cdef int r, c
        for c in range(GROUP):
            squares[c] = f_splat(0)
            for r in range(tall):
                total[r][c] = f_splat(0)
        for j in range(stride // LANES):
            for c in range(GROUP):
                values[c] = f_load(centers + c * stride + j * LANES)
                if with_squares:
                    squares[c] = f_fma(values[c], values[c], squares[c])
                    prefetch(centers + (GROUP + c) * stride + j * LANES)
            for r in range(tall):
                x = f_load(rows + r * stride + j * LANES)
                for c in range(GROUP):
                    total[r][c] = f_fma(x, values[c], total[r][c])
        if with_squares:
            f_totals(out, squares[0], squares[1], squares[2], squares[3])
        for r in range(tall):
            f_totals(
                out + (row + r + 1) * self.padded_k, total[r][0], total[r][1], total[r][2],
                total[r][3],
            )


def shortlist(ThreadPool pool not None, rows, centers, Py_ssize_t count, bint cosine):
    """Return, in order, centres among which are each row's `count` nearest, ties included.

    `rows` is float64, and `centers` a C array of float32 or float64. Under `cosine` the rows have
    length 1 or 0, and a centre's length does not count.
    """
    cdef Products job = Products()
    job.n, job.d, job.k = len(rows), rows.shape[1], len(centers)
    job.stride, job.padded_k = round_up(job.d, LANES), round_up(job.k, LANES)
    cdef Py_ssize_t i, j, v, at, d = job.d, k = job.k, size = job.padded_k
    cdef const double* x = doubles(rows, job.n * d)
    if centers.dtype == np.float32:
        job.centers32 = floats(centers, k * d)
    else:
        job.centers64 = doubles(centers, k * d)
    job.rows = <float*>allocate(job.memory, 4 * job.n * job.stride, True)
    for i in range(job.n):
        for j in range(d):
            job.rows[i * job.stride + j] = <float>x[i * d + j]
    job.squares = <float*>allocate(job.memory, 4 * (job.n + 4) * size)
    job.cut(k, d / 8.0 + job.n * (2 + d / (2.0 * LANES)), 64, LANES)
    job.scratch_size = 4 * GROUP * job.stride
    pool.run(job)

    cdef float* squares = job.squares
    cdef float* factors = squares + (job.n + 1) * size
    cdef float* highs = factors + size
    cdef float* lows
    cdef float slack = <float>(2 * (d / <double>LANES + SHORTLIST_ROUNDINGS) * UNIT_ROUNDOFF)
    cdef float length, limit
    cdef vf value, error
    cdef unsigned lanes
    listed = np.zeros(size, np.uint8)
    cdef uint8_t* flags = <uint8_t*>cnp.PyArray_DATA(listed)
    for j in range(size):  # A score is squares + factors * product.
        if j >= k or not (MIN_LENGTH if cosine else -1) < squares[j] < MAX_LENGTH * MAX_LENGTH:
            squares[j] = NAN
    for v in range(size // LANES):
        value = f_load(squares + v * LANES)
        f_store(factors + v * LANES, f_div(f_splat(-1), f_sqrt(value)) if cosine else f_splat(-2))
        if cosine:
            f_store(squares + v * LANES, f_splat(0))
    for i in range(job.n):
        lows, length = squares + (i + 1) * size, <float>square(x + i * d, d)
        for v in range(size // LANES):
            at = v * LANES
            value = f_fma(f_load(lows + at), f_load(factors + at), f_load(squares + at))
            error = f_add(f_load(squares + at), f_splat(length))
            error = f_fma(error, f_splat(slack), f_splat(UNDERFLOW_MARGIN))
            f_store(lows + at, f_sub(value, error))
            f_store(highs + at, f_add(value, error))
        limit = bound_on_least(highs, size, count, highs + size)
        for v in range(size // LANES):
            lanes = ~f_above(f_load(lows + v * LANES), f_splat(limit)) & first_lanes(LANES)
            while lanes:
                flags[v * LANES + lowest_bit(lanes)] = 1
                lanes &= lanes - 1
    return listed[:k].view(np.bool_).nonzero()[0]
