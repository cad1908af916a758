"""List a tile's changed labels with no branch on them, so that the next tile need not wait."""

from libc.stdint cimport int32_t

from ..runtime.simd cimport LANES, first_lanes, i_add, i_load, i_splat, i_store, keep_words
from ..screen.float_tiles cimport TILE


cdef enum:
    MOST_CHANGES = 128  # Before the caller applies them.


cdef struct Changes:
    Py_ssize_t count
    int32_t[MOST_CHANGES + TILE] places
    int32_t[MOST_CHANGES + TILE] labels


cdef inline bint note_changes(
    Changes* changes, Py_ssize_t first, const int32_t* found, unsigned lanes
) noexcept nogil:
    """Note some lanes of the tile at place `first`, and say whether the list is now full."""
    cdef int32_t[16] places = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]
    cdef int32_t[LANES] shifted
    cdef Py_ssize_t count = changes.count
    cdef unsigned half
    cdef int v
    for v in range(2):
        half = lanes >> (v * LANES) & first_lanes(LANES)
        i_store(shifted, i_add(i_load(places), i_splat(<int32_t>(first + v * LANES))))
        keep_words(&changes.places[count], half, shifted)
        count += keep_words(&changes.labels[count], half, found + v * LANES)
    changes.count = count
    return count >= MOST_CHANGES
