"""Screen one row in float32, with the margins of float32 tiles."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from ..rows.access cimport shift_row
from ..rows.rows cimport Rows
from ..runtime.simd cimport (
    LANES,
    f_above,
    f_add,
    f_fma,
    f_least,
    f_load,
    f_min,
    f_splat,
    f_store,
    f_sub,
    f_totals,
    first_lanes,
    keep_words,
    round_up,
    vf,
)
from .float_tiles cimport Candidates, float_limit


cdef inline float score_point(
    const float* x, Py_ssize_t d, const Candidates* among, float* scores
) noexcept nogil:
    """Write the squared distances to the candidates, one a lane, and return the least.

    Those in the last vector's spare lanes must be infinitely far.
    """
    cdef vf total, gap, least = f_splat(INFINITY)
    cdef Py_ssize_t j, v
    for v in range((among.count + LANES - 1) // LANES):
        total = f_splat(0)
        for j in range(d):
            gap = f_sub(f_load(among.values + j * among.stride + v * LANES), f_splat(x[j]))
            total = f_fma(gap, gap, total)
        f_store(scores + v * LANES, total)
        least = f_min(total, least)
    return f_least(least)


cdef inline Py_ssize_t list_near(
    const Rows* rows, Py_ssize_t i, const Candidates* among, int32_t* ids, double* buffer, float* x,
    float* scores,
) noexcept nogil:
    """List the candidates that may be nearest to a narrow row i, and return how many they are."""
    cdef Py_ssize_t j, v, count = 0
    cdef float length = 0
    cdef unsigned lanes
    shift_row(rows, i, buffer, x)
    for j in range(rows.d):
        length += x[j] * x[j]
    cdef vf limit = f_splat(score_point(x, rows.d, among, scores))
    limit = float_limit(limit, f_splat(length), rows.d)
    for v in range((among.count + LANES - 1) // LANES):
        lanes = ~f_above(f_load(scores + v * LANES), limit) & first_lanes(among.count - v * LANES)
        count += keep_words(ids + count, lanes, among.ids + v * LANES)
    return count


cdef inline Py_ssize_t padded_width(Py_ssize_t d) noexcept nogil:
    return round_up(d, 2 * LANES)


cdef inline Py_ssize_t narrow_down(
    const Rows* rows, Py_ssize_t i, const float* centers, int32_t* ids, Py_ssize_t count,
    double* buffer, float* x, float* scores,
) noexcept nogil:
    """Keep the few `ids` that may be nearest to a wide row i, and return how many they are.

    `centers` are shifted and padded with zeros. `scores` needs room for three more.
    """
    cdef Py_ssize_t j, at, first = 0, kept = 0, width = padded_width(rows.d)
    cdef (const float*)[3] center
    cdef vf[4][2] total
    cdef vf value, gap
    cdef float best = INFINITY
    cdef int c, v
    for v in range(2):
        f_store(x + width - (v + 1) * LANES, f_splat(0))
    shift_row(rows, i, buffer, x)
    while first < count:
        for c in range(3):
            center[c] = centers + ids[min(first + c, count - 1)] * width
        for c in range(4):
            total[c][0] = total[c][1] = f_splat(0)
        for j in range(width // (2 * LANES)):
            for v in range(2):
                at = (2 * j + v) * LANES
                value = f_load(x + at)
                total[3][v] = f_fma(value, value, total[3][v])
                for c in range(3):
                    gap = f_sub(value, f_load(center[c] + at))
                    total[c][v] = f_fma(gap, gap, total[c][v])
        for c in range(4):
            total[c][0] = f_add(total[c][0], total[c][1])
        f_totals(scores + first, total[0][0], total[1][0], total[2][0], total[3][0])
        for c in range(3):
            best = min(best, scores[first + c])
        first += 3
    value = float_limit(f_splat(best), f_splat(scores[first]), rows.d)
    for j in range(count):
        ids[kept] = ids[j]
        kept += not f_above(f_splat(scores[j]), value)
    return kept
