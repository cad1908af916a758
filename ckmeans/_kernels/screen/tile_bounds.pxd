"""Bounds that a whole tile shares, which are tight when its rows have one label.

A tile's bound for a centre is a lower bound on how much farther that centre is, from any of the
rows, than the row's own. It shrinks by the two centres' steps, and while it is positive the centre
is skipped. A centre that may own a row has the bound -inf.

Every screen gives each lane a reach, and a limit: the score of a centre at that reach. A centre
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
    f_fma,
    f_least,
    f_load,
    f_max,
    f_min,
    f_mul,
    f_splat,
    f_sqrt,
    f_store,
    f_sub,
    f_where_above,
    first_lanes,
    keep_words,
    prefetch,
    round_up,
    vf,
)
from .float_tiles cimport Candidates
from .rounding cimport MAX_LENGTH, ROUND_DOWN


cdef extern from *:
    const float GAP_FACTOR "0.99f"  # For a screen's errors that grow with the distance.
    const float BOUND_ROUND_DOWN "0.9999995f"  # Outweighs the roundings of one update.


cdef enum:
    BOUNDS_AHEAD = 2048  # Floats. The later tiles' bounds are fetched meanwhile.


cdef inline Py_ssize_t bounds_width(Py_ssize_t k) noexcept nogil:
    """Return how many floats a tile's bounds take. One more is for the centre that pads lists."""
    return round_up(k + 1, LANES)


cdef inline float owners_step(const float* bounds, const float* steps, Py_ssize_t k) noexcept nogil:
    """Return the longest step of any centre that may own a row of the tile."""
    cdef vf zero = f_splat(0), least = zero
    cdef Py_ssize_t v, at
    for v in range((k + LANES - 1) // LANES):
        at = v * LANES
        prefetch(bounds + at + BOUNDS_AHEAD)
        least = f_min(f_max(f_load(bounds + at), f_sub(zero, f_load(steps + at))), least)
    return -f_least(least)


cdef inline Py_ssize_t list_candidates(
    float* bounds, const float* steps, float own_step, const Candidates* every, int32_t* active
) noexcept nogil:
    """Shrink a tile's bounds by the centres' steps, and list the centres that have none left."""
    cdef Py_ssize_t v, at = 0, count = 0, vectors = (every.count + LANES - 1) // LANES
    cdef vf bound, zero = f_splat(0), own = f_splat(own_step)
    cdef const int32_t* ids = every.ids
    cdef unsigned lanes = 0
    for v in range(vectors):
        at = v * LANES
        bound = f_sub(f_load(bounds + at), f_add(f_load(steps + at), own))
        f_store(bounds + at, f_mul(bound, f_splat(BOUND_ROUND_DOWN)))
        lanes = f_above(bound, zero) ^ first_lanes(LANES)
        count += keep_words(active + count, lanes, ids + at)
    return count - bit_count(lanes >> (every.count - at))  # Less those past the last centre.


cdef inline void renew_bounds(
    float* bounds, const int32_t* active, Py_ssize_t count, const float* excess, float reach,
    const float* residuals,
) noexcept nogil:
    """Bound each active centre by its least `excess` over the limit. A residual adds to `reach`."""
    cdef vf above, far, bound, zero = f_splat(0)
    cdef float[LANES] lanes
    cdef Py_ssize_t v, group, c, at
    for v in range((count + LANES - 1) // LANES):
        at = v * LANES
        above, far = f_min(f_load(excess + at), f_splat(MAX_LENGTH)), f_splat(reach)
        if residuals:
            far = f_add(far, f_load(residuals + at))
        bound = f_fma(f_sqrt(f_fma(far, far, above)), f_splat(ROUND_DOWN), f_sub(zero, far))
        bound = f_mul(bound, f_splat(GAP_FACTOR))
        f_store(lanes, f_where_above(above, zero, bound, f_splat(-INFINITY)))
        for group in range((min(count - at, <Py_ssize_t>LANES) + 3) // 4):
            for c in range(4):
                bounds[active[at + 4 * group + c]] = lanes[4 * group + c]
