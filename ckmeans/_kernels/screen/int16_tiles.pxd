"""Screen a tile of rows in 16-bit integers: half the memory and a quarter of the instructions.

A vector v is stored as step * q, with the least step that keeps q's entries within 16 bits and its
products within 32. The squared distance between two codes comes from an exact integer product.
Overflow and NaN leave a row ambiguous. docs/error-bounds.md derives the bound.
"""

from libc.math cimport rint, sqrt
from libc.stdint cimport int16_t, int32_t

from ..distance.exact cimport distance
from ..rows.access cimport Ahead, fetch_ahead
from ..rows.rows cimport Rows
from ..runtime.simd cimport (
    HALF,
    LANES,
    d_least,
    d_load,
    d_min,
    d_read_first,
    d_splat,
    d_sub,
    f_above,
    f_abs,
    f_add,
    f_div,
    f_fma,
    f_from_i,
    f_load,
    f_max,
    f_min,
    f_mul,
    f_splat,
    f_sqrt,
    f_store,
    f_sub,
    i_dot_16,
    i_load,
    i_pair,
    i_round,
    i_splat,
    i_store,
    i_sub,
    vd,
    vf,
    vi,
)
from .coded_tiles cimport HAS_WINOGRAD, CenterCode, Codebook, code_of, compare_int16
from .float_tiles cimport MAX_TILE_COLUMNS, TILE, Cutoff, TopTwo, start_top_two
from .rounding cimport MAX_LENGTH, MIN_LENGTH, SCORE_FLOOR, UNDERFLOW_MARGIN


cdef extern from *:
    const double STEP_ERROR_FLOOR "0.02"  # In steps: for rounding v to float32 and scaling it.
    const float SCORE_SLACK "3e-6f"  # A score's rounding error, over |x|^2.
    const float REACH_ROUND_UP "1.00001f"  # For the part of a score's error that grows with r^2.
    # The reach grows by 2 code errors of itself, and by twice the pair's error, with room to spare.
    const float REACH_ERRORS "2.2f"
    const float PAIR_ERRORS "2.1f"


cdef enum:
    CODE_LENGTH = 46000  # Leaves room in 32 bits for a product.


cdef inline float step_error(Py_ssize_t d) noexcept nogil:
    return <float>(sqrt(<double>d) / 2 + STEP_ERROR_FLOOR)


cdef inline float code_peak(const Codebook* book) noexcept nogil:
    """Return the largest size of an entry. Winograd's product adds two in 16 bits."""
    return 16383 if book.winograd else 32767


cdef inline double greatest_gap(const double* a, const double* b, Py_ssize_t d) noexcept nogil:
    cdef vd gap, least = d_splat(0)  # Of the sizes, negated.
    cdef Py_ssize_t j, whole = d // HALF * HALF
    for j in range(d // HALF):
        gap = d_sub(d_load(a + j * HALF), d_load(b + j * HALF))
        least = d_min(d_min(gap, d_sub(d_splat(0), gap)), least)
    gap = d_sub(d_read_first(a + whole, d - whole), d_read_first(b + whole, d - whole))
    return -d_least(d_min(d_min(gap, d_sub(d_splat(0), gap)), least))


cdef inline bint add_int16_center(
    const Rows* rows, Py_ssize_t c, const double* center, Codebook* book
) noexcept nogil:
    """Encode a centre, and say whether it is narrow and short enough to have a code."""
    cdef Py_ssize_t j, d = rows.d
    cdef const double* origin = rows.origin
    cdef CenterCode* out = code_of(book, c)
    cdef int16_t* codes = <int16_t*>(out + 1)
    cdef double scale = rows.scale, length = sqrt(distance(center, origin, d)) * scale
    cdef int32_t code, total = 0, offset = 0
    if d > MAX_TILE_COLUMNS or not length < MAX_LENGTH:
        return False
    length = max(length, MIN_LENGTH)
    cdef double peak = greatest_gap(center, origin, d) * scale
    cdef double step = max(length / CODE_LENGTH, peak / code_peak(book)), inverse = scale / step
    for j in range(d):
        code = <int32_t>rint((center[j] - origin[j]) * inverse)
        codes[j] = <int16_t>code
        total += code * code
    for j in range(book.words // 2 if book.winograd else 0):
        offset -= codes[4 * j] * codes[4 * j + 2] + codes[4 * j + 1] * codes[4 * j + 3]
    out.step, out.square, out.offset = <float>(-2 * step), <float>(total * step * step), offset
    out.residual, out.length = <float>(book.step_error * step / length), <float>length
    return True


cdef inline void find_worst(Codebook* book) noexcept nogil:
    """Call this once every centre has its code."""
    cdef float residual = 0, length = 0
    cdef Py_ssize_t c
    for c in range(book.count):
        residual = max(residual, code_of(book, c).residual)
        length = max(length, code_of(book, c).length)
    book.code_error, book.longest = residual, length


cdef inline void find_steps(const float* tile, Py_ssize_t d, float most, vf* step) noexcept nogil:
    """Write the steps that keep a tile's entries within `most`, as two vectors."""
    cdef vf[4] totals, peaks  # For even and for odd columns, which need not wait for each other.
    cdef vf x, length
    cdef Py_ssize_t j
    cdef int v
    for v in range(2):
        x = f_load(tile + (d - 1) * TILE + v * LANES) if d & 1 else f_splat(0)
        totals[v], totals[2 + v] = f_mul(x, x), f_splat(UNDERFLOW_MARGIN)
        peaks[v] = peaks[2 + v] = f_abs(x)
    for j in range(d // 2):
        for v in range(4):
            x = f_load(tile + 2 * j * TILE + v * LANES)
            totals[v], peaks[v] = f_fma(x, x, totals[v]), f_max(f_abs(x), peaks[v])
    for v in range(2):
        length = f_sqrt(f_add(totals[v], totals[2 + v]))
        x = f_mul(f_max(peaks[v], peaks[2 + v]), f_splat(1 / most))
        x = f_max(f_mul(length, f_splat(1.0 / CODE_LENGTH)), x)
        step[v] = f_fma(length, f_splat(0), x)  # NaN unless the length is finite.


cdef inline void encode_int16(
    const float* tile, Py_ssize_t d, const Codebook* book, int32_t* out, Ahead* ahead
) noexcept nogil:
    cdef Py_ssize_t j, words = (d + 1) // 2
    cdef float* after = <float*>out + words * TILE
    cdef vf[2] step, inverse
    cdef vi[2] total
    cdef vf x
    cdef vi word
    cdef const float* pair
    cdef int v
    find_steps(tile, d, code_peak(book), step)
    for v in range(2):
        inverse[v], total[v] = f_div(f_splat(1), step[v]), i_splat(0)
    for j in range(words):
        fetch_ahead(ahead, 2)
        for v in range(2):
            pair = tile + 2 * j * TILE + v * LANES
            x = f_load(pair + TILE) if 2 * j + 1 < d else f_splat(0)
            word = i_pair(i_round(f_mul(f_load(pair), inverse[v])), i_round(f_mul(x, inverse[v])))
            total[v] = i_dot_16(total[v], word, word)
            i_store(out + j * TILE + v * LANES, word)
    for v in range(2):
        f_store(after + v * LANES, step[v])
        f_store(after + TILE + v * LANES, f_mul(f_sqrt(f_from_i(total[v])), step[v]))
    if HAS_WINOGRAD and book.winograd:
        add_offsets(out, words)


cdef inline void add_offsets(int32_t* tile, Py_ssize_t words) noexcept nogil:
    cdef vi[2] total
    cdef const int32_t* pair
    cdef Py_ssize_t j
    cdef int v
    total[0] = total[1] = i_splat(0)
    for j in range(words // 2):
        for v in range(2):
            pair = tile + 2 * j * TILE + v * LANES
            total[v] = i_dot_16(total[v], i_load(pair), i_load(pair + TILE))
    for v in range(2):
        i_store(tile + (words + 2) * TILE + v * LANES, i_sub(i_splat(0), total[v]))


cdef inline unsigned certify_int16(
    const TopTwo* top, const int32_t* tile, const Codebook* book, int32_t* labels,
    Cutoff* cutoff,
) noexcept nogil:
    """Write each lane's best centre, and return a bit for each ambiguous lane."""
    cdef const float* steps = <const float*>tile + book.words * TILE
    cdef float per_step = PAIR_ERRORS * book.step_error, per_length = PAIR_ERRORS * book.code_error
    # Centres that are much shorter than the rows, as for embeddings, allow a lower limit.
    cdef float span = 2 * book.longest, short_floor = span * per_length * book.longest
    cdef vf length, square, error, slack, reach, limit, margin
    cdef unsigned sure = 0
    cdef int v
    for v in range(2):
        length = f_load(steps + TILE + v * LANES)
        square = f_mul(length, length)
        error = f_fma(length, f_splat(per_length), f_splat(per_length * <float>MIN_LENGTH))
        error = f_fma(f_load(steps + v * LANES), f_splat(per_step), error)
        slack = f_fma(square, f_splat(SCORE_SLACK), f_splat(SCORE_FLOOR))
        reach = f_sqrt(f_add(top.best[v], f_add(square, slack)))
        reach = f_fma(reach, f_splat(REACH_ROUND_UP + REACH_ERRORS * book.code_error), error)
        limit = f_sub(f_fma(reach, reach, slack), square)
        margin = f_fma(error, f_splat(span), f_splat(short_floor))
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
    compare_int16(&top, tile, book, book.count, NULL)
    return certify_int16(&top, tile, book, labels, NULL)
