"""What the kernels for float64 distances to all centres, dense and sparse, have in common."""

cimport numpy as cnp

from ..runtime.buffers cimport allocate

cnp.import_array()


cdef class AllPairs(Job):
    """Measures rows against k centres. As a job, it lays the centres out with one a lane."""

    def __init__(self, Source source not None, Py_ssize_t k, Py_ssize_t lanes):
        self.source, self.rows, self.k = source, source.rows, k
        self.padded_k = (k + lanes - 1) // lanes * lanes
        self.columns = <double*>allocate(self.memory, 8 * self.padded_k * self.rows.d, True)
        self.row_cycles = 20 + self.padded_k * (self.rows.width + 8) / (2 * lanes)
        self.cut(self.rows.d, 2 * k, 64, 64)

    cdef int load(self, ThreadPool pool, const double* centers) except -1:
        self.centers = centers
        return pool.run(self)

    cdef double* fill(self, Py_ssize_t start, Py_ssize_t count, char* scratch) noexcept nogil:
        """Return the distances of some rows, `padded_k` a row. Spare lanes are infinite."""
        return NULL
