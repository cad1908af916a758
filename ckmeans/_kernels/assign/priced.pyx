"""Label rows by the least cost plus price."""

from ckmeans._kernels.distance import dense_pairs

cimport numpy as cnp

from ..distance.all_pairs cimport BATCH, AllPairs, least
from ..distance.arcs cimport to_arcs
from ..rows.source cimport Source
from ..runtime.buffers cimport doubles
from ..runtime.thread_pool cimport Block, ThreadPool
from .base cimport Pass, set_label

cnp.import_array()


cdef class Priced(Pass):
    """A cost is a squared distance, or with `arcs` the squared angle between unit vectors."""

    cdef AllPairs pairs
    cdef const double* prices
    cdef bint arcs

    def __init__(self, Source source not None, prices, bint arcs):
        Pass.__init__(self, source, len(prices))
        self.memory.append(prices)
        self.prices, self.arcs = doubles(prices, self.k), arcs
        self.pairs = dense_pairs.DensePairs(source, self.k, False)
        self.cut(self.rows.n, self.pairs.row_cycles + 6 * arcs * self.k, 256, BATCH)
        self.scratch_size = self.pairs.fill_scratch

    cdef int prepare(self, ThreadPool pool) except -1:
        return self.pairs.load(pool, self.centers)

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t i, c, count, start = block.start, width = self.pairs.padded_k
        cdef double* costs
        while start < block.stop:
            count = min(<Py_ssize_t>BATCH, block.stop - start)
            costs = self.pairs.fill(start, count, scratch)
            if self.arcs:
                to_arcs(costs, count * width, 4)
            for i in range(start, start + count):
                for c in range(self.k):
                    costs[c] += self.prices[c]
                set_label(&self.logs[block.index], self.label, i, least(costs, width))
                costs += width
            start += count
