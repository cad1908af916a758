"""Bounds that a whole tile shares, which are tight when its rows have one label.

A tile's bound for a centre is a lower bound on how much farther that centre is, from any of the
rows, than the row's own. It shrinks by the two centres' steps, and while it is positive the centre
is skipped. A centre that may own a row has the bound -inf.

Both screens give each lane a reach, and a limit: the score of a centre at that reach. A centre
whose score is m above the limit is at least GAP_FACTOR * (sqrt(reach^2 + m) - reach) farther than
the nearest, which is least for the tile's least m and longest reach (docs/error-bounds.md).
"""

from libc.math cimport INFINITY, fabsf, sqrtf
from libc.stdint cimport int32_t

from ..runtime.simd cimport (
    LANES,
    bit_count,
    f_above,
    f_add,
    f_greatest,
    f_keep,
    f_least,
    f_load,
    f_max,
    f_min,
    f_mul,
    f_splat,
    f_store,
    f_sub,
    first_lanes,
    vf,
)
from .float_tiles cimport TILE, Candidates, Cutoff
from .rounding cimport MAX_LENGTH, ROUND_DOWN


cdef extern from *:
    const float GAP_FACTOR "0.99f"  # For a screen's errors that grow with the distance.
    const float BOUND_ROUND_DOWN "0.9999995f"  # Outweighs the roundings of one update.


cdef inline Py_ssize_t list_candidates(
    float* bounds, const float* steps, const Candidates* every, int32_t* active
) noexcept nogil:
    """Shrink a tile's bounds by the centres' steps, and list the centres that have none left."""
    cdef Py_ssize_t v, at, count = 0, vectors = (every.count + LANES - 1) // LANES
    cdef vf bound, zero = f_splat(0), own = zero
    cdef unsigned lanes
    for v in range(vectors):
        at = v * LANES
        own = f_min(f_max(f_load(bounds + at), f_sub(zero, f_load(steps + at))), own)
    own = f_splat(-f_least(own))  # The longest step of any owner.
    for v in range(vectors):
        at = v * LANES
        bound = f_sub(f_load(bounds + at), f_add(f_load(steps + at), own))
        f_store(bounds + at, f_mul(bound, f_splat(BOUND_ROUND_DOWN)))
        lanes = ~f_above(bound, zero) & first_lanes(every.count - at)
        if LANES == 16 or lanes:
            f_keep(<float*>active + count, lanes, f_load(<float*>every.ids + at))
            count += bit_count(lanes)
    return count


cdef inline void renew_bounds(
    float* bounds, const int32_t* active, Py_ssize_t count, const float* scores,
    const Cutoff* cutoff,
) noexcept nogil:
    cdef vf far = f_splat(MAX_LENGTH)
    cdef vf first = f_load(cutoff.limit), last = f_load(cutoff.limit + LANES)
    cdef float above, bound, reach = f_greatest(f_max(cutoff.reach[0], cutoff.reach[1]))
    cdef Py_ssize_t c
    # A lane that has overflowed keeps every centre active.
    cdef unsigned finite = f_above(far, cutoff.reach[0]) & f_above(far, cutoff.reach[1])
    cdef float least = 0 if finite == first_lanes(LANES) else INFINITY
    cdef float[2] ceiling = [-INFINITY, INFINITY]  # A branch would be mispredicted.
    for c in range(count):
        above = f_least(
            f_min(f_sub(f_load(scores), first), f_min(f_sub(f_load(scores + LANES), last), far))
        )
        scores += TILE
        bound = GAP_FACTOR * (ROUND_DOWN * sqrtf(reach * reach + fabsf(above)) - reach)
        bounds[active[c]] = bound if bound < ceiling[above > least] else ceiling[above > least]
