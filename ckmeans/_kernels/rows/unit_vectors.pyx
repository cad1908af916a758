"""Latitude and longitude as unit vectors. Library sines would take longer than a whole fit."""

import numpy as np

cimport numpy as cnp
from libc.math cimport M_PI, fabs, fmod

from ..runtime.buffers cimport doubles
from ..runtime.thread_pool cimport Block, Job, ThreadPool
from .access cimport read_rows
from .rows cimport Rows
from .source cimport Source

cnp.import_array()

cdef enum:
    BATCH = 256


cdef inline double sine(double degrees) noexcept nogil:
    """Return the sine for -90 to 90 degrees. The series' first dropped term is below 2e-18."""
    cdef double x = degrees * (M_PI / 180), total = 1
    cdef int term
    for term in range(10, 0, -1):
        total = 1 - total * (x * x * (1.0 / (2 * term * (2 * term + 1))))
    return x * total


cdef class Vectors(Job):
    cdef Rows rows
    cdef double* out

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t i, count, start = block.start
        cdef double[BATCH] north, east
        cdef const double* x
        cdef double* out
        cdef double ring, turn
        while start < block.stop:
            count = min(<Py_ssize_t>BATCH, block.stop - start)
            x, out = read_rows(&self.rows, start, count, <double*>scratch), self.out + 3 * start
            # Angles are folded in degrees, which is exact: 180 and -180 give one vector.
            for i in range(count):
                north[i], east[i] = x[2 * i], x[2 * i + 1]
                if fabs(east[i]) > 180:
                    turn = fmod(east[i], 360)
                    east[i] = turn - 360 * (turn > 180) + 360 * (turn < -180)
            for i in range(count):
                ring = sine(90 - fabs(north[i]))
                turn = max(min(east[i], 180 - east[i]), -180 - east[i])
                out[3 * i] = ring * sine(90 - fabs(east[i]))
                out[3 * i + 1] = ring * sine(turn)
                out[3 * i + 2] = sine(north[i])
            start += count


def to_vectors(ThreadPool pool not None, Source source not None):
    """Return x, y and z for rows of latitude (within -90 to 90) and longitude, in degrees."""
    cdef Vectors job = Vectors()
    job.rows = source.rows
    if job.rows.d != 2:
        raise ValueError("expected latitude and longitude")
    vectors = np.empty((job.rows.n, 3))
    job.out = doubles(vectors, 0)
    job.cut(job.rows.n, 30, 64, BATCH)
    job.scratch_size = 2 * BATCH * sizeof(double)
    pool.run(job)
    return vectors
