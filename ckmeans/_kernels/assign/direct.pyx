"""Label a handful of rows."""

cimport numpy as cnp

from ..distance.exact cimport closest
from ..rows.access cimport read_row
from ..rows.source cimport Source
from ..runtime.thread_pool cimport Block
from .base cimport Pass, set_label

cnp.import_array()


cdef class Direct(Pass):
    """Float64 distances with no set-up, for a handful of rows."""

    def __init__(self, Source source not None, Py_ssize_t k):
        Pass.__init__(self, source, k)
        self.cut(self.rows.n, k * (8 + self.rows.d / 4.0), 1024, 1)
        self.scratch_size = self.rows.d * sizeof(double)

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t i
        cdef const double* x
        for i in range(block.start, block.stop):
            x = read_row(&self.rows, i, <double*>scratch)
            set_label(
                &self.logs[block.index], self.label, i,
                closest(x, self.centers, self.rows.d, NULL, self.k, NULL),
            )
