"""Compare every row with every centre."""

cimport numpy as cnp
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from .buffers cimport allocate, carve
from .crew cimport Crew
from .exact cimport closest
from .passes cimport Log, Pass, settle
from .reading cimport read_row, read_rows
from .rows cimport Source
from .simd cimport LANES, lowest_bit
from .tiles cimport (
    TILE,
    Candidates,
    differing,
    pack_centers,
    pack_tile,
    recheck,
    screen,
    tile_lanes,
)

cnp.import_array()


cdef class Direct(Pass):
    """Float64 distances with no set-up, for a handful of rows."""

    def __init__(self, Source source not None, Py_ssize_t k):
        Pass.__init__(self, source, k)
        self.cut(self.rows.n, k * (8 + self.rows.d / 4.0), 1024, 1)
        self.scratch_size = self.rows.d * sizeof(double)

    cdef void work(self, Py_ssize_t block, char* scratch) noexcept nogil:
        cdef Py_ssize_t i, start = block * self.block_rows
        cdef const double* x
        for i in range(start, min(start + self.block_rows, self.rows.n)):
            x = read_row(&self.rows, i, <double*>scratch)
            settle(
                &self.logs[block], self.label, i,
                closest(x, self.centers, self.rows.d, NULL, self.k, NULL),
            )


cdef class Scan(Pass):
    """Float32 tiles, of which as many as fit in `memory` bytes are kept between passes."""

    cdef Candidates every
    cdef float* tiles
    cdef Py_ssize_t kept_rows

    def __init__(self, Source source not None, Py_ssize_t k, Py_ssize_t memory):
        source.set_frame()
        Pass.__init__(self, source, k)
        cdef Py_ssize_t d = self.rows.d, tile_size = TILE * d * sizeof(float)
        self.kept_rows = TILE * min(memory // tile_size, (self.rows.n + TILE - 1) // TILE)
        self.tiles = <float*>allocate(self.memory, self.kept_rows * d * sizeof(float))
        self.every.count = self.every.stride = k
        self.every.values = <float*>allocate(self.memory, k * d * sizeof(float))
        self.every.ids = <int32_t*>allocate(self.memory, k * sizeof(int32_t))
        self.cut(self.rows.n, 1 + d / 2.0 + k * (d + 3) / (2.0 * LANES), 256, TILE)
        self.scratch_size = 3 * tile_size

    cdef int prepare(self, Crew crew) except -1:
        pack_centers(&self.rows, self.centers, &self.every)
        return 0

    cdef void work(self, Py_ssize_t block, char* scratch) noexcept nogil:
        cdef Py_ssize_t count, d = self.rows.d, start = block * self.block_rows
        cdef Py_ssize_t stop = min(start + self.block_rows, self.rows.n)
        cdef double* buffer = <double*>carve(&scratch, TILE * d * sizeof(double))
        cdef float* tile
        cdef Log* log = &self.logs[block]
        cdef int32_t[TILE] found
        cdef unsigned lanes, doubtful
        cdef int lane
        while start < stop:
            count = min(<Py_ssize_t>TILE, stop - start)
            tile = self.tiles + start * d if start < self.kept_rows else <float*>scratch
            if self.fresh or start >= self.kept_rows:
                pack_tile(
                    &self.rows, read_rows(&self.rows, start, count, buffer), count, buffer, tile
                )
            lanes = tile_lanes(count)
            doubtful = screen(tile, d, &self.every, found) & lanes
            if count == TILE and not self.fresh:
                lanes &= doubtful | differing(found, self.label + start)
            elif count == TILE:
                memcpy(self.label + start, found, sizeof(found))
                lanes = doubtful
            while lanes:
                lane = lowest_bit(lanes)
                lanes &= lanes - 1
                if doubtful >> lane & 1:
                    found[lane] = recheck(
                        &self.rows, start + lane, self.centers, &self.every, buffer
                    )
                settle(log, self.label, start + lane, found[lane])
            start += TILE
