"""What every way of labelling rows shares: the labels, and a list of the rows that moved."""

import numpy as np

cimport numpy as cnp
from libc.string cimport memmove, memset

from ..runtime.buffers cimport allocate, doubles, ints
from ..runtime.simd cimport prefetch

cnp.import_array()


cdef class Pass(Job):
    """Label rows with their nearest of k centres, again and again.

    After `run`: `fresh` says that it was the first pass, `moved` counts changed labels, `rechecks`
    float64 distances and `rescans` rows compared with every centre; `failed` says that some row
    had no finite distance.
    """

    def __init__(self, Source source not None, Py_ssize_t k):
        self.source, self.rows, self.k = source, source.rows, k
        self.labels = np.empty(self.rows.n, np.int32)
        self.label = ints(self.labels, self.rows.n)

    def adopt(self, labels):
        """Go on from these labels, in their own array, as if a pass had found them."""
        self.label, self.labels = ints(labels, self.rows.n), labels
        self.passes = max(self.passes, 1)

    cdef int prepare(self, ThreadPool pool) except -1:
        """Take in `self.centers`."""
        return 0

    cdef Py_ssize_t first_row(self, Py_ssize_t block) noexcept:
        """Return how many rows the earlier blocks hold."""
        return block * self.block_rows

    def run(self, ThreadPool pool not None, centers):
        cdef Py_ssize_t block
        cdef BlockLog* log
        self.centers = doubles(centers, self.k * self.rows.d)
        self.fresh = self.passes == 0
        if not self.logs:
            self.logs = <BlockLog*>allocate(self.memory, self.blocks * sizeof(BlockLog))
        if not self.fresh and not self.moves:
            self.moves = <Move*>allocate(self.memory, self.rows.n * sizeof(Move))
        memset(self.logs, 0, self.blocks * sizeof(BlockLog))
        if not self.fresh:
            for block in range(self.blocks):
                self.logs[block].first = self.logs[block].next = self.moves + self.first_row(block)
        self.prepare(pool)
        pool.run(self)
        self.passes += 1
        self.moved = self.rechecks = self.rescans = self.compared = 0
        for block in range(0 if self.fresh else self.blocks):  # Other cores have written them.
            prefetch(self.logs[block].first)
        for block in range(self.blocks):
            log = &self.logs[block]
            self.failed |= log.failed
            self.rechecks += log.rechecks
            self.rescans += log.rescans
            self.compared += log.compared
            if log.next != log.first:
                memmove(self.moves + self.moved, log.first, (log.next - log.first) * sizeof(Move))
                self.moved += log.next - log.first
        if self.fresh:
            self.moved = self.rows.n
        return self.moved

    def touched(self):
        """Say for each cluster whether the last pass may have changed its rows."""
        cdef Py_ssize_t i
        flags = np.full(self.k, self.fresh, np.int32)
        cdef int32_t* flag = ints(flags, self.k)
        for i in range(0 if self.fresh else self.moved):
            flag[self.moves[i].old] = flag[self.moves[i].new] = 1
        return flags.astype(bool)
