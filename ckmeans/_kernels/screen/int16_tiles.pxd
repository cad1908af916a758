"""Screen a tile of rows in 16-bit integers: half the memory and a quarter of the instructions.

A vector v is stored as step * q with |q| near CODE_LENGTH, which misses v by at most
code_error * |v|. The squared distance between two codes comes from an exact integer product.
Overflow and NaN leave a row ambiguous. docs/error-bounds.md derives the bound.
"""

from libc.math cimport rint, sqrt
from libc.stdint cimport int16_t, int32_t

from ..distance.exact cimport distance
from ..rows.access cimport Ahead, fetch_ahead
from ..rows.rows cimport Rows
from ..runtime.simd cimport (
    LANES,
    f_above,
    f_add,
    f_div,
    f_fma,
    f_from_i,
    f_load,
    f_min,
    f_mul,
    f_splat,
    f_sqrt,
    f_store,
    f_sub,
    i_dot_16,
    i_pair,
    i_round,
    i_splat,
    i_store,
    vf,
    vi,
)
from .coded_tiles cimport CenterCode, Codebook, code_of, compare_codes
from .float_tiles cimport MAX_TILE_COLUMNS, TILE, Cutoff, TopTwo, squared_lengths, start_top_two
from .rounding cimport MAX_LENGTH, MIN_LENGTH, SCORE_FLOOR, UNDERFLOW_MARGIN


cdef extern from *:
    const double CODE_ERROR_FACTOR "1.001"  # For rounding in the length that sets the step.
    const double CODE_ERROR_FLOOR "2e-6"  # For rounding v to float32 and scaling it.
    const float SCORE_SLACK "3e-6f"  # A score's rounding error, over |x|^2.
    const float REACH_ROUND_UP "1.00001f"  # For the part of a score's error that grows with r^2.
    # The reach grows by these many code errors of itself and of |x|: 2 and 4, with room to spare.
    const float REACH_ERRORS "2.2f"
    const double LENGTH_ERRORS "4.2"


cdef enum:
    CODE_LENGTH = 32000  # Leaves room in 16 bits for an entry, and in 32 for a product.


cdef inline float code_error(Py_ssize_t d) noexcept nogil:
    return <float>(sqrt(<double>d) / (2 * CODE_LENGTH) * CODE_ERROR_FACTOR + CODE_ERROR_FLOOR)


cdef inline bint add_int16_center(
    const Rows* rows, Py_ssize_t c, const double* center, Codebook* book
) noexcept nogil:
    """Encode a centre, and say whether it is narrow and short enough to have a code."""
    cdef Py_ssize_t j, d = rows.d
    cdef const double* origin = rows.origin
    cdef CenterCode* out = code_of(book, c)
    cdef int16_t* codes = <int16_t*>(out + 1)
    cdef double scale = rows.scale, length = sqrt(distance(center, origin, d)) * scale
    cdef double inverse = CODE_LENGTH / max(length, MIN_LENGTH)
    cdef int32_t code, total = 0
    if d > MAX_TILE_COLUMNS or not length < MAX_LENGTH:
        return False
    for j in range(d):
        code = <int32_t>rint((center[j] - origin[j]) * scale * inverse)
        codes[j] = <int16_t>code
        total += code * code
    out.step, out.square = <float>(-2 / inverse), <float>(total / inverse / inverse)
    return True


cdef inline void find_longest(Codebook* book) noexcept nogil:
    """Call this once every centre has its code."""
    cdef float step = 0
    cdef Py_ssize_t c
    for c in range(book.count):
        step = max(step, -code_of(book, c).step)
    book.longest = step * (CODE_LENGTH // 2)


cdef inline void encode_int16(
    const float* tile, Py_ssize_t d, int32_t* out, Ahead* ahead
) noexcept nogil:
    cdef Py_ssize_t j, words = (d + 1) // 2
    cdef vf[2] length, inverse
    cdef vi[2] total
    cdef vf x, step
    cdef vi word
    cdef const float* pair
    cdef int v
    squared_lengths(tile, d, length)
    for v in range(2):
        length[v] = f_sqrt(f_add(length[v], f_splat(UNDERFLOW_MARGIN)))
        inverse[v], total[v] = f_div(f_splat(CODE_LENGTH), length[v]), i_splat(0)
    for j in range(words):
        fetch_ahead(ahead, 2)
        for v in range(2):
            pair = tile + 2 * j * TILE + v * LANES
            x = f_load(pair + TILE) if 2 * j + 1 < d else f_splat(0)
            word = i_pair(i_round(f_mul(f_load(pair), inverse[v])), i_round(f_mul(x, inverse[v])))
            total[v] = i_dot_16(total[v], word, word)
            i_store(out + j * TILE + v * LANES, word)
    for v in range(2):
        step = f_div(length[v], f_splat(CODE_LENGTH))
        f_store(<float*>out + words * TILE + v * LANES, step)
        x = f_mul(f_mul(f_from_i(total[v]), step), step)
        f_store(<float*>out + (words + 1) * TILE + v * LANES, x)


cdef inline unsigned certify_int16(
    const TopTwo* top, const int32_t* tile, const Codebook* book, int32_t* labels,
    Cutoff* cutoff,
) noexcept nogil:
    """Write each lane's best centre, and return a bit for each ambiguous lane."""
    cdef const float* steps = <const float*>tile + book.words * TILE
    cdef float per_step = <float>(LENGTH_ERRORS * CODE_LENGTH) * book.code_error
    # Centres that are much shorter than the rows, as for embeddings, allow a lower limit.
    cdef float short_per_step = 2 * per_step * book.longest
    cdef float short_floor = <float>LENGTH_ERRORS * book.code_error * book.longest * book.longest
    cdef vf square, slack, reach, limit, margin
    cdef unsigned sure = 0
    cdef int v
    for v in range(2):
        square = f_load(steps + TILE + v * LANES)
        slack = f_fma(square, f_splat(SCORE_SLACK), f_splat(SCORE_FLOOR))
        reach = f_sqrt(f_add(f_add(top.best[v], square), slack))
        reach = f_mul(reach, f_splat(REACH_ROUND_UP + REACH_ERRORS * book.code_error))
        reach = f_fma(f_load(steps + v * LANES), f_splat(per_step), reach)
        limit = f_sub(f_fma(reach, reach, slack), square)
        margin = f_fma(f_load(steps + v * LANES), f_splat(short_per_step), f_splat(short_floor))
        limit = f_min(f_add(top.best[v], f_add(margin, slack)), limit)
        sure |= f_above(top.second[v], limit) << (v * LANES)
        i_store(labels + v * LANES, top.label[v])
        if cutoff:
            f_store(cutoff.limit + v * LANES, limit)
            cutoff.reach[v] = reach
    return ~sure


cdef inline unsigned screen_int16(
    const int32_t* tile, const Codebook* book, int32_t* labels
) noexcept nogil:
    """Write each lane's nearest of all centres, and return a bit for each ambiguous lane."""
    cdef TopTwo top
    start_top_two(&top)
    compare_codes(&top, tile, book, False, book.count, NULL)
    return certify_int16(&top, tile, book, labels, NULL)
