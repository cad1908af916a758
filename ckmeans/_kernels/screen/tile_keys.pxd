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
    i_add,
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


cdef inline vf second_best(const Scores* scores, int v) noexcept nogil:
    cdef vf value, best = f_splat(INFINITY), second = best
    cdef Py_ssize_t c
    for c in range(scores.count):
        value = f_load(scores.values + c * TILE + v * LANES)
        second, best = f_min(f_max(value, best), second), f_min(value, best)
    return second


cdef inline void find_keys(
    const Scores* scores, bint int8, const int32_t* labels, int32_t runners_up, int32_t* keys
) noexcept nogil:
    """Write each lane's key. Runners-up fall into so many classes, a power of two."""
    cdef vf[2] second
    cdef vi[2] both  # The sum of the best two centres' numbers.
    cdef vf lead, reach
    cdef vi center
    cdef int32_t[TILE] sums, leads
    cdef Py_ssize_t c
    cdef int v
    for v in range(2):
        second[v], both[v] = second_best(scores, v) if int8 else scores.top.second[v], i_splat(0)
    for c in range(scores.count):
        center = i_splat(scores.centers[c] & (runners_up - 1))
        for v in range(2):
            both[v] = i_where_above(
                f_load(scores.values + c * TILE + v * LANES), second[v], both[v],
                i_add(both[v], center),
            )
    for v in range(2):
        lead, reach = f_sub(second[v], scores.top.best[v]), scores.cutoff.reach[v]
        f_store(<float*>&leads[v * LANES], f_div(lead, f_mul(reach, reach)))
        i_store(&sums[v * LANES], both[v])
    for v in range(TILE):
        keys[v] = labels[v] * runners_up + ((sums[v] - labels[v]) & (runners_up - 1))
        keys[v] *= LEAD_CLASSES
        keys[v] += min(max((leads[v] >> 23) - SHORTEST_LEAD, 0), LEAD_CLASSES - 1)
