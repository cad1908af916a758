"""Linear algebra for principal axes. A BLAS call would leave its threads spinning beside ours."""

import numpy as np

cimport numpy as cnp
from libc.math cimport sqrt

from ..distance.exact cimport square
from ..runtime.buffers cimport doubles, floats
from ..runtime.simd cimport HALF, LANES, d_add, d_fma, d_load, d_splat, d_total, round_up, vd
from ..runtime.thread_pool cimport Block, Job, ThreadPool
from .projection cimport AXES_UNIT, PRODUCT_ROWS, multiply_floats

cnp.import_array()


cdef class Product(Job):
    cdef const float* left
    cdef const float* right
    cdef float* out
    cdef Py_ssize_t d, width

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        multiply_floats(
            self.left + block.start * self.d, block.stop - block.start, self.d, self.d, self.right,
            self.width, self.out + block.start * self.width,
        )


def padded(matrix, Py_ssize_t spare=0):
    """Return a float32 copy, widened by at least `spare` columns of zeros as the kernels need."""
    wide = np.zeros((len(matrix), round_up(matrix.shape[1] + spare, AXES_UNIT)), np.float32)
    wide[:, :matrix.shape[1]] = matrix
    return wide


def product(ThreadPool pool not None, left, right):
    """Return `left @ right` in float32."""
    cdef Product job = Product()
    cdef Py_ssize_t n = len(left)
    left, wide = np.ascontiguousarray(left, np.float32), padded(right)
    job.d, job.width = wide.shape
    out = np.empty((round_up(n, PRODUCT_ROWS), job.width), np.float32)
    job.left, job.right, job.out = floats(left, n * job.d), floats(wide, 0), floats(out, 0)
    job.cut(n, job.d * job.width / (2.0 * LANES), 1 + n // (4 * PRODUCT_ROWS), PRODUCT_ROWS)
    pool.run(job)
    return out[:n, :right.shape[1]]


cdef inline void remove(double* x, const double* axis, Py_ssize_t d) noexcept nogil:
    """Take from x its part along a unit vector."""
    cdef vd[2] total
    cdef double part
    cdef Py_ssize_t j, at
    cdef int v
    total[0] = total[1] = d_splat(0)
    for j in range(d // LANES):
        for v in range(2):
            at = j * LANES + v * HALF
            total[v] = d_fma(d_load(x + at), d_load(axis + at), total[v])
    part = d_total(d_add(total[0], total[1]))
    for j in range(d // LANES * LANES, d):
        part += x[j] * axis[j]
    for j in range(d):
        x[j] -= part * axis[j]


def orthonormal(vectors):
    """Return rows whose first i span what the first i of these do (Gram-Schmidt).

    A row that depends on the earlier ones becomes zero, so the result is always a projection.
    """
    result = np.array(vectors, np.float64, order="C")
    cdef Py_ssize_t i, j, p = result.shape[0], d = result.shape[1]
    cdef double* rows = doubles(result, p * d)
    cdef double* x
    cdef double before, after, factor
    cdef int _again
    with nogil:
        for i in range(p):
            x, factor = rows + i * d, 0
            # Once a sweep leaves over half the square, the rest is orthogonal up to rounding.
            for _again in range(3):
                before = square(x, d)
                for j in range(i):
                    remove(x, rows + j * d, d)
                after = square(x, d)
                if after > before / 2 and after > 1e-200:
                    factor = 1 / sqrt(after)
                    break
            for j in range(d):
                x[j] = x[j] * factor if factor else 0
    return result
