"""Nesterov's momentum: each centre goes past its mean, the way that the mean has moved.

That about halves the iterations of a long run. The overshoot grows while a centre keeps its
direction, and falls back once it has gone too far.
"""

cimport numpy as cnp
from libc.math cimport sqrt
from libc.stdint cimport int32_t

from ..distance.exact cimport distance, square
from ..runtime.buffers cimport allocate, doubles, new_matrix
from ..runtime.thread_pool cimport Block, Job, ThreadPool

cnp.import_array()


cdef extern from *:  # Each is a share of the mean's step.
    const double FIRST_OVERSHOOT "0.7"
    const double MOST_OVERSHOOT "0.9"


cdef class Momentum(Job):
    """Serves one run of consecutive iterations."""

    cdef Py_ssize_t k, d
    cdef bint unit
    cdef object kept  # It owns `last_means`.
    cdef const double* last_means  # At first, the centres stand in.
    cdef const double* centers
    cdef const double* means
    cdef double* out
    cdef int32_t* streaks  # Each centre's steps since it last went too far.

    def __init__(self, Py_ssize_t k, Py_ssize_t d, bint unit):
        """Centres keep the length 1 if `unit`."""
        self.k, self.d, self.unit = k, d, unit
        self.streaks = <int32_t*>allocate(self.memory, k * sizeof(int32_t), True)
        self.cut(k, 20 + 4 * d, 256, 16)

    def step(self, ThreadPool pool not None, centers, means):
        """Return the centres to try after those that gave these means, which it keeps.

        A mean that has not moved, such as a fixed centre, is returned as it is.
        """
        cdef Py_ssize_t size = self.k * self.d
        result = new_matrix(self.k, self.d)
        self.centers, self.means = doubles(centers, size), doubles(means, size)
        self.last_means = self.centers if self.kept is None else doubles(self.kept, size)
        self.out = doubles(result, size)
        pool.run(self)
        self.kept = means
        return result

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t c
        for c in range(block.start, block.stop):
            self.overshoot(c)

    cdef inline void overshoot(self, Py_ssize_t c) noexcept nogil:
        cdef Py_ssize_t j, d = self.d
        cdef const double* center = self.centers + c * d
        cdef const double* mean = self.means + c * d
        cdef const double* last = self.last_means + c * d
        cdef double* out = self.out + c * d
        cdef double step = distance(mean, last, d)
        # By the law of cosines: along its step, the mean lies ahead of the centre.
        cdef bint is_ahead = distance(mean, center, d) + step > distance(center, last, d)
        cdef int32_t streak = self.streaks[c] + 1 if is_ahead else 0
        cdef double scale, share = min((streak + 1.0) / (streak + 3.0), MOST_OVERSHOOT)
        self.streaks[c] = streak
        if last == center:
            share = FIRST_OVERSHOOT
        for j in range(d):
            out[j] = mean[j] + share * (mean[j] - last[j])
        if self.unit and step > 0:  # Beyond the chord between two unit vectors, it is longer.
            scale = 1 / sqrt(square(out, d))
            for j in range(d):
                out[j] *= scale
