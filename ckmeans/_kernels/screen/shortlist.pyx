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
    first_lanes,
    lowest_bit,
    round_up,
    vf,
)
from ..runtime.thread_pool cimport Block, Job, ThreadPool
from .float_products cimport GROUP, Held, even_pace, multiply_group, product_slack
from .rounding cimport MAX_LENGTH, MIN_LENGTH, UNDERFLOW_MARGIN

cnp.import_array()


cdef class Products(Job):
    cdef Py_ssize_t n, d, k, stride, padded_k
    cdef float* rows  # `stride` apart, and padded with zeros.
    cdef const float* centers32  # One of these is NULL.
    cdef const double* centers64
    cdef float* squares  # Of the centres. Each row's products follow.

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t j, c, first = block.start, d = self.d, stride = self.stride
        cdef float* copies = <float*>scratch
        cdef const float* centers
        cdef const char* center
        cdef Held held = Held(self.rows, self.n, stride, self.padded_k)
        cdef const char* stored = <char*>self.centers32 if self.centers32 else <char*>self.centers64
        cdef Py_ssize_t size = 4 if self.centers32 else 8, pace = even_pace(&held, size)
        memset(copies, 0, 4 * GROUP * stride)
        while first < block.stop:
            if self.centers32 and d == stride and first + GROUP <= self.k:
                centers = self.centers32 + first * d
            else:
                centers = copies
                for c in range(min(self.k - first, <Py_ssize_t>GROUP)):
                    center = stored + (first + c) * d * size
                    if size == 4:
                        memcpy(copies + c * stride, center, 4 * d)
                    for j in range(d if size == 8 else 0):
                        copies[c * stride + j] = <float>(<const double*>center)[j]
            multiply_group(
                &held, centers, stored + (first + GROUP) * d * size, pace, self.squares + first
            )
            first += GROUP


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
    cdef float slack = product_slack(d)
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
