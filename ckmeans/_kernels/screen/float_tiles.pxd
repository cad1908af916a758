"""Screen a tile of rows in float32, one row a lane, and recheck near ties in float64.

A centre is provably farther than the best when its computed squared distance exceeds
best * (1 + relative_margin(d)) + |x|^2 * LENGTH_MARGIN + UNDERFLOW_MARGIN (docs/error-bounds.md).
Overflow and NaN fail that test, so such rows are rechecked too.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from ..runtime.simd cimport (
    LANES,
    f_above,
    f_add,
    f_fma,
    f_load,
    f_max,
    f_min,
    f_mul,
    f_splat,
    f_sqrt,
    f_store,
    f_sub,
    first_lanes,
    i_load,
    i_same,
    i_splat,
    i_store,
    i_where_above,
    vf,
    vi,
)
from .rounding cimport UNDERFLOW_MARGIN, UNIT_ROUNDOFF


cdef extern from *:
    const float LENGTH_MARGIN "(1.0f / (1 << 28))"  # Covers 16 u^2 / t, twice over.


cdef enum:
    TILE = 2 * LANES  # A tile is d runs of TILE floats.
    MAX_TILE_COLUMNS = 4096  # For the bounds of 16-bit tiles and of grouped tiles.
    CROSS_TERM = 512  # t / u, in (a + b)^2 <= (1 + t) a^2 + (1 + 1 / t) b^2.
    OTHER_ROUNDINGS = 24  # Those whose number does not grow with d.


cdef struct Candidates:
    Py_ssize_t count
    Py_ssize_t stride
    float* values  # Column j of candidate c is values[j * stride + c].
    int32_t* ids


cdef struct TopTwo:
    vf[2] best
    vf[2] second
    vi[2] label


cdef struct Cutoff:  # For each lane: a centre past this distance, or score, is not the nearest.
    vf[2] reach
    float[TILE] limit


cdef inline float relative_margin(Py_ssize_t d) noexcept nogil:
    cdef double first_order = (CROSS_TERM + 2 * d + OTHER_ROUNDINGS) * UNIT_ROUNDOFF
    return <float>(first_order * (1 + first_order))  # Roundings compound.


cdef inline vf float_limit(vf best, vf squared_length, Py_ssize_t d) noexcept nogil:
    cdef vf margin = f_fma(squared_length, f_splat(LENGTH_MARGIN), f_splat(UNDERFLOW_MARGIN))
    return f_fma(best, f_splat(1 + relative_margin(d)), margin)


cdef inline void start_top_two(TopTwo* top) noexcept nogil:
    top.best[0] = top.best[1] = top.second[0] = top.second[1] = f_splat(INFINITY)
    top.label[0] = top.label[1] = i_splat(0)


cdef inline void rank(TopTwo* top, int v, vf value, int32_t label) noexcept nogil:
    top.label[v] = i_where_above(top.best[v], value, i_splat(label), top.label[v])
    top.second[v] = f_min(f_max(value, top.best[v]), top.second[v])
    top.best[v] = f_min(value, top.best[v])


cdef inline void compare_tile(
    TopTwo* top, const float* tile, Py_ssize_t d, const Candidates* among, Py_ssize_t first,
    int count, const int32_t* picks, float* scores,
) noexcept nogil:
    """Compare a tile with `count` candidates: a constant up to 4, so all stays in registers.

    They follow `first`, or else they are `picks` and their scores are written too.
    """
    cdef vf[4][2] total
    cdef vf center, gap
    cdef const float* column = among.values + first
    cdef Py_ssize_t j
    cdef int c, v
    for c in range(count):
        total[c][0] = total[c][1] = f_splat(0)
    for j in range(d):
        for c in range(count):
            center = f_splat(column[picks[c] if picks else c])
            for v in range(2):
                gap = f_sub(f_load(tile + j * TILE + v * LANES), center)
                total[c][v] = f_fma(gap, gap, total[c][v])
        column += among.stride
    for c in range(count):
        for v in range(2):
            rank(top, v, total[c][v], picks[c] if picks else among.ids[first + c])
            if picks:
                f_store(scores + c * TILE + v * LANES, total[c][v])


cdef inline void squared_lengths(const float* tile, Py_ssize_t d, vf* length) noexcept nogil:
    """Write the squared lengths of a tile's rows, as two vectors."""
    cdef vf[4] totals  # For even and for odd columns, which need not wait for each other.
    cdef vf x
    cdef Py_ssize_t j
    cdef int v
    for v in range(2):
        x = f_load(tile + (d - 1) * TILE + v * LANES) if d & 1 else f_splat(0)
        totals[v], totals[2 + v] = f_mul(x, x), f_splat(0)
    for j in range(d // 2):
        for v in range(4):
            x = f_load(tile + 2 * j * TILE + v * LANES)
            totals[v] = f_fma(x, x, totals[v])
    for v in range(2):
        length[v] = f_add(totals[v], totals[2 + v])


cdef inline unsigned certify(
    const TopTwo* top, const float* tile, Py_ssize_t d, int32_t* labels, Cutoff* cutoff
) noexcept nogil:
    """Write each lane's best centre, and return a bit for each ambiguous lane."""
    cdef vf[2] length
    cdef vf x
    cdef unsigned sure = 0
    cdef int v
    squared_lengths(tile, d, length)
    for v in range(2):
        x = float_limit(top.best[v], length[v], d)
        sure |= f_above(top.second[v], x) << (v * LANES)
        i_store(labels + v * LANES, top.label[v])
        if cutoff:
            f_store(cutoff.limit + v * LANES, x)
            cutoff.reach[v] = f_sqrt(x)
    return ~sure


cdef inline unsigned screen_width(
    const float* tile, Py_ssize_t d, const Candidates* among, int32_t* labels
) noexcept nogil:
    cdef TopTwo top
    cdef Py_ssize_t c
    start_top_two(&top)
    for c in range(among.count // 4):
        compare_tile(&top, tile, d, among, 4 * c, 4, NULL, NULL)
    if among.count & 2:
        compare_tile(&top, tile, d, among, among.count & ~3, 2, NULL, NULL)
    if among.count & 1:
        compare_tile(&top, tile, d, among, among.count - 1, 1, NULL, NULL)
    return certify(&top, tile, d, labels, NULL)


cdef inline unsigned screen(
    const float* tile, Py_ssize_t d, const Candidates* among, int32_t* labels
) noexcept nogil:
    """Write each lane's nearest candidate, and return a bit for each ambiguous lane."""
    if d == 2:
        return screen_width(tile, 2, among, labels)
    if d == 3:
        return screen_width(tile, 3, among, labels)
    return screen_width(tile, d, among, labels)


cdef inline unsigned tile_lanes(Py_ssize_t count) noexcept nogil:
    return first_lanes(count) | first_lanes(max(count - LANES, 0)) << LANES


cdef inline unsigned differing(const int32_t* a, const int32_t* b) noexcept nogil:
    """Return a bit for each lane of a tile where two runs of labels differ."""
    return ~(i_same(i_load(a), i_load(b)) | i_same(i_load(a + LANES), i_load(b + LANES)) << LANES)
