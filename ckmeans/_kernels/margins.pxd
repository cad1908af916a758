"""Bounds that a whole tile shares, which are tight when its rows have one label.

A tile's margin for a centre is a lower bound on how much farther that centre is, from any of the
rows, than the row's own. It shrinks by the two centres' steps, and while it is positive the centre
is skipped. A centre that may own a row has the margin -inf.

Both screens give each lane a reach, and a limit: the score of a centre at that reach. A centre
whose score is m above the limit is at least 0.99 * (sqrt(reach^2 + m) - reach) farther than the
nearest, which is least for the tile's least m and longest reach.
"""

from libc.math cimport INFINITY, fabsf, sqrtf
from libc.stdint cimport int32_t

from .simd cimport (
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
from .tiles cimport TILE, Candidates, Verdict


cdef inline Py_ssize_t list_due(
    float* margins, const float* steps, const Candidates* every, int32_t* due
) noexcept nogil:
    """Shrink a tile's margins by the centres' steps, and list the centres that have none left."""
    cdef Py_ssize_t v, at, count = 0, vectors = (every.count + LANES - 1) // LANES
    cdef vf margin, zero = f_splat(0), own = zero
    cdef unsigned lanes
    for v in range(vectors):
        at = v * LANES
        own = f_min(f_max(f_load(margins + at), f_sub(zero, f_load(steps + at))), own)
    own = f_splat(-f_least(own))  # The longest step of any owner.
    for v in range(vectors):
        at = v * LANES
        margin = f_sub(f_load(margins + at), f_add(f_load(steps + at), own))
        f_store(margins + at, f_mul(margin, f_splat(0.9999995)))  # Rounded down.
        lanes = ~f_above(margin, zero) & first_lanes(every.count - at)
        if LANES == 16 or lanes:
            f_keep(<float*>due + count, lanes, f_load(<float*>every.ids + at))
            count += bit_count(lanes)
    return count


cdef inline void renew_margins(
    float* margins, const int32_t* due, Py_ssize_t count, const float* scores,
    const Verdict* verdict,
) noexcept nogil:
    cdef vf far = f_splat(1e15), first = f_load(verdict.limit), last = f_load(verdict.limit + LANES)
    cdef float above, margin, reach = f_greatest(f_max(verdict.reach[0], verdict.reach[1]))
    cdef Py_ssize_t c
    # A lane that has overflowed keeps every centre due.
    cdef unsigned finite = f_above(far, verdict.reach[0]) & f_above(far, verdict.reach[1])
    cdef float least = 0 if finite == first_lanes(LANES) else INFINITY
    cdef float[2] ceiling = [-INFINITY, INFINITY]  # A branch would be mispredicted.
    for c in range(count):
        above = f_least(
            f_min(f_sub(f_load(scores), first), f_min(f_sub(f_load(scores + LANES), last), far))
        )
        scores += TILE
        margin = <float>0.99 * (<float>0.999999 * sqrtf(reach * reach + fabsf(above)) - reach)
        margins[due[c]] = margin if margin < ceiling[above > least] else ceiling[above > least]
