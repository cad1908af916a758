"""Sort keys that put like rows in one tile: the label, the runner-up, and the lead over it.

Rows with a long lead then fill tiles of their own, which passes skip. Keys affect speed only.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from ..runtime.simd cimport (
    LANES,
    f_div,
    f_load,
    f_max,
    f_min,
    f_mul,
    f_splat,
    f_store,
    f_sub,
    i_splat,
    i_store,
    i_where_above,
    vf,
    vi,
)
from .float_tiles cimport TILE
from .tiles cimport Scores


cdef enum:
    LEAD_CLASSES = 12  # Powers of two, of the lead in scores over the reach's square.
    SHORTEST_LEAD = 127 - 8  # The float32 exponent of the first.


cdef inline void find_keys(
    const Scores* scores, const int32_t* labels, int32_t runners_up, int32_t* keys
) noexcept nogil:
    """Write each lane's key. Runners-up fall into so many classes, a power of two."""
    cdef vf best, second, value, reach
    cdef vi first, runner_up, center
    cdef int32_t[TILE] others, leads
    cdef Py_ssize_t c
    cdef int v
    for v in range(2):
        best = second = f_splat(INFINITY)
        first = runner_up = i_splat(0)
        for c in range(scores.count):
            value, center = f_load(scores.values + c * TILE + v * LANES), i_splat(scores.centers[c])
            runner_up = i_where_above(second, value, center, runner_up)
            runner_up = i_where_above(best, value, first, runner_up)
            first = i_where_above(best, value, center, first)
            second, best = f_min(f_max(value, best), second), f_min(value, best)
        reach = scores.cutoff.reach[v]
        f_store(<float*>&leads[v * LANES], f_div(f_sub(second, best), f_mul(reach, reach)))
        i_store(&others[v * LANES], runner_up)
    for v in range(TILE):
        keys[v] = (labels[v] * runners_up + (others[v] & (runners_up - 1))) * LEAD_CLASSES + min(
            max((leads[v] >> 23) - SHORTEST_LEAD, 0), LEAD_CLASSES - 1
        )
