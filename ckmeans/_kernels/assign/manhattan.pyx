"""Label rows by Manhattan distance."""

from ckmeans._kernels.distance import dense_pairs

cimport numpy as cnp
from libc.stdint cimport int32_t

from ..distance.all_pairs cimport BATCH, AllPairs, least
from ..rows.source cimport Source
from ..runtime.thread_pool cimport Block, ThreadPool
from .base cimport Pass, set_label

cnp.import_array()


cdef class Manhattan(Pass):
    cdef AllPairs pairs

    def __init__(self, Source source not None, Py_ssize_t k):
        Pass.__init__(self, source, k)
        self.pairs = dense_pairs.DensePairs(source, k, True)
        self.cut(self.rows.n, self.pairs.row_cycles, 256, BATCH)
        self.scratch_size = self.pairs.fill_scratch

    cdef int prepare(self, ThreadPool pool) except -1:
        return self.pairs.load(pool, self.centers)

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t r, count, start = block.start, width = self.pairs.padded_k
        cdef const double* distances
        cdef int32_t label
        while start < block.stop:
            count = min(<Py_ssize_t>BATCH, block.stop - start)
            distances = self.pairs.fill(start, count, scratch)
            for r in range(count):
                label = least(distances + r * width, width)
                set_label(&self.logs[block.index], self.label, start + r, label)
            start += count
