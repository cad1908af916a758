"""Let each row choose between its group's two centres, so that many groups split in one pass."""

cimport numpy as cnp
from libc.stdint cimport int32_t

from ..distance.exact cimport Square, closest, set_square, sparse_distance, square
from ..rows.access cimport batch_rows, read_rows
from ..rows.source cimport Source
from ..runtime.buffers cimport allocate, ints
from ..runtime.thread_pool cimport Block, ThreadPool
from .base cimport Pass, set_label

cnp.import_array()


cdef class PairSplit(Pass):
    """A row of group g gets label 2g or 2g + 1."""

    cdef const int32_t* groups
    cdef Square* squares

    def __init__(self, Source source not None, Py_ssize_t k, groups):
        Pass.__init__(self, source, k)
        self.memory.append(groups)
        self.groups = ints(groups, self.rows.n)
        self.squares = <Square*>allocate(self.memory, k * sizeof(Square))
        self.cut(self.rows.n, 16 + self.rows.width, 64, 16)
        self.scratch_size = batch_rows(&self.rows) * self.rows.d * sizeof(double)

    cdef int prepare(self, ThreadPool pool) except -1:
        cdef Py_ssize_t c
        for c in range(self.k if self.rows.starts else 0):
            set_square(&self.squares[c], square(self.centers + c * self.rows.d, self.rows.d))
        return 0

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t i, count, d = self.rows.d, start = block.start
        cdef double* buffer = <double*>scratch
        cdef const double* x = NULL
        cdef const double* pair
        cdef int32_t first, side
        while start < block.stop:
            count = min(batch_rows(&self.rows), block.stop - start)
            if not self.rows.starts:
                x = read_rows(&self.rows, start, count, buffer)
            for i in range(start, start + count):
                first = 2 * self.groups[i]
                pair = self.centers + first * d
                if self.rows.starts:
                    side = (
                        sparse_distance(&self.rows, i, pair + d, &self.squares[first + 1], buffer)
                        < sparse_distance(&self.rows, i, pair, &self.squares[first], buffer)
                    )
                else:
                    side = closest(x + (i - start) * d, pair, d, NULL, 2, NULL)
                set_label(
                    &self.logs[block.index], self.label, i, first + side if side >= 0 else side
                )
            start += count
