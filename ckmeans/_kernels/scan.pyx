"""Compare every row with every centre."""

cimport numpy as cnp
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from .buffers cimport allocate, carve
from .coded_tiles cimport Codebook, encode_centers, encode_tile, screen_coded
from .crew cimport Crew
from .exact cimport closest
from .passes cimport Log, Pass, settle
from .reading cimport copy_row, expect_row, read_row, read_rows
from .rows cimport Source
from .simd cimport LANES, bit_count, lowest_bit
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


cdef struct Doubts:  # Rows that their codes did not settle, waiting to fill a float32 tile.
    Py_ssize_t count
    Py_ssize_t[TILE] rows


cdef class Scan(Pass):
    """Tiles of float32, or of 16-bit codes. As many as fit in `memory` bytes are kept.

    `rescans` counts the rows that float32 settled and codes could not.
    """

    cdef Candidates every
    cdef Codebook book
    cdef readonly bint coded
    cdef bint packed, packing
    cdef Py_ssize_t memory_size, height, kept_rows
    cdef list tile_memory
    cdef float* tiles

    def __init__(self, Source source not None, Py_ssize_t k, Py_ssize_t memory, bint coded):
        source.set_frame()
        Pass.__init__(self, source, k)
        cdef Py_ssize_t d = self.rows.d
        self.every.count = self.every.stride = self.book.count = k
        self.every.values = <float*>allocate(self.memory, k * d * sizeof(float))
        self.every.ids = <int32_t*>allocate(self.memory, k * sizeof(int32_t))
        if coded:
            self.book.words = (d + 1) // 2
            self.book.codes = <int32_t*>allocate(self.memory, 4 * k * (self.book.words + 2), True)
            self.book.steps = <float*>self.book.codes + k * self.book.words
            self.book.squares = self.book.steps + k
        self.cut(self.rows.n, 1 + d / 2.0 + k * (d + 3) / (2.0 * LANES), 256, TILE)
        self.scratch_size = 4 * TILE * (d + 2) * sizeof(float)
        self.memory_size = memory
        self.lay_out(coded)

    def drop_codes(self):
        self.lay_out(False)

    cdef int lay_out(self, bint coded) except -1:
        self.coded, self.packed, self.tile_memory = coded, False, []
        self.height = self.book.words + 2 if coded else self.rows.d
        self.kept_rows = TILE * min(
            self.memory_size // (4 * TILE * self.height), (self.rows.n + TILE - 1) // TILE
        )
        self.tiles = <float*>allocate(self.tile_memory, 4 * self.kept_rows * self.height)
        return 0

    cdef int prepare(self, Crew crew) except -1:
        pack_centers(&self.rows, self.centers, &self.every)
        if self.coded and not encode_centers(&self.rows, self.centers, &self.book):
            self.lay_out(False)
        self.packing, self.packed = not self.packed, True
        return 0

    cdef void work(self, Py_ssize_t block, char* scratch) noexcept nogil:
        cdef Py_ssize_t count, d = self.rows.d, start = block * self.block_rows
        cdef Py_ssize_t stop = min(start + self.block_rows, self.rows.n)
        cdef double* buffer = <double*>carve(&scratch, TILE * d * sizeof(double))
        cdef float* spare = <float*>carve(&scratch, TILE * d * sizeof(float))
        cdef float* tile
        cdef Log* log = &self.logs[block]
        cdef Doubts doubts
        cdef int32_t[TILE] found
        cdef unsigned lanes, doubtful
        cdef int lane
        doubts.count = 0
        while start < stop:
            count = min(<Py_ssize_t>TILE, stop - start)
            tile = self.tiles + start * self.height if start < self.kept_rows else <float*>scratch
            if self.packing or start >= self.kept_rows:
                pack_tile(
                    &self.rows, read_rows(&self.rows, start, count, buffer), count, buffer,
                    spare if self.coded else tile,
                )
                if self.coded:
                    encode_tile(spare, d, <int32_t*>tile)
            lanes = tile_lanes(count)
            if self.coded:
                doubtful = screen_coded(<int32_t*>tile, &self.book, found) & lanes
            else:
                doubtful = screen(tile, d, &self.every, found) & lanes
            if count == TILE and not self.fresh:
                lanes &= differing(found, self.label + start)
            elif count == TILE:
                memcpy(self.label + start, found, sizeof(found))
                lanes = 0
            lanes &= ~doubtful
            while lanes:
                lane = lowest_bit(lanes)
                lanes &= lanes - 1
                settle(log, self.label, start + lane, found[lane])
            while doubtful:
                doubts.rows[doubts.count] = start + lowest_bit(doubtful)
                expect_row(&self.rows, doubts.rows[doubts.count])
                doubtful &= doubtful - 1
                doubts.count += 1
                if doubts.count == TILE:
                    self.resolve(log, &doubts, buffer, spare)
            start += TILE
        self.resolve(log, &doubts, buffer, spare)

    cdef void resolve(self, Log* log, Doubts* doubts, double* buffer, float* tile) noexcept nogil:
        """Settle rows in doubt: in float32 if codes raised it, and then in float64."""
        cdef Py_ssize_t i, d = self.rows.d
        cdef int32_t[TILE] found
        cdef unsigned doubtful = tile_lanes(doubts.count)
        if self.coded and doubts.count > 2:
            for i in range(doubts.count):
                copy_row(&self.rows, doubts.rows[i], buffer + i * d)
            pack_tile(&self.rows, buffer, doubts.count, buffer, tile)
            doubtful &= screen(tile, d, &self.every, found)
            log.rescans += doubts.count - bit_count(doubtful)
        for i in range(doubts.count):
            if doubtful >> i & 1:
                found[i] = recheck(&self.rows, doubts.rows[i], self.centers, &self.every, buffer)
            settle(log, self.label, doubts.rows[i], found[i])
        doubts.count = 0
