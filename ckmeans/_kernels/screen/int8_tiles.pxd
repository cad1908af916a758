"""Screen a tile of rows in 8-bit integers: half the memory and instructions of 16.

The error is a hundred times as large, so it is measured for each vector, as its residual, and
applied to each pair of a row and a centre. Overflow and NaN leave a row ambiguous.
docs/error-bounds.md derives the bound.
"""

from libc.math cimport sqrt
from libc.stdint cimport int8_t, int32_t

from ..rows.access cimport Ahead, fetch_ahead
from ..runtime.simd cimport (
    DOT_8_BIAS,
    DOT_8_PEAK,
    LANES,
    f_abs,
    f_add,
    f_div,
    f_fma,
    f_from_i,
    f_greatest,
    f_least,
    f_load,
    f_max,
    f_min,
    f_mul,
    f_splat,
    f_sqrt,
    f_store,
    f_sub,
    i_add,
    i_quad,
    i_round,
    i_splat,
    i_store,
    vf,
    vi,
)
from .bundles cimport BUNDLE, bundle_step, count_bundles
from .coded_tiles cimport CenterCode, Codebook, code_of
from .float_tiles cimport TILE, Cutoff, TopTwo
from .rounding cimport MAX_LENGTH, MIN_PEAK, SCORE_FLOOR


cdef extern from *:
    const float SUM_ROUND_UP "1.001f"  # For a sum of MAX_TILE_COLUMNS squares, with most to spare.
    const float RESIDUAL_STEPS "0.01f"  # For rounding v to float32 and dividing it by the step.
    const float INT8_SLACK "4e-6f"  # A score's rounding error, over |x|^2 + |c|^2.


cdef struct PairErrors:  # For each lane, what a centre's score is lowered by.
    vf[2] per_length  # Times the centre's length, up to `longest`.
    vf[2] longest
    vf[2] per_residual


cdef inline Py_ssize_t column_at(Py_ssize_t word, int byte, Py_ssize_t bundles) noexcept nogil:
    """Return the column that a byte holds. Those of one bundle are evenly spread."""
    if word < BUNDLE * bundles:
        return (4 * (word & (BUNDLE - 1)) + byte) * bundles + word // BUNDLE
    return 4 * word + byte


cdef inline vf step_for_bundles(const float* lanes, Py_ssize_t bundles) noexcept nogil:
    cdef vf x, total, sizes, step = f_splat(0)
    cdef Py_ssize_t bundle, column
    cdef int half, i
    for bundle in range(bundles):
        for half in range(2):
            total = sizes = f_splat(0)
            for i in range(2 * BUNDLE):
                column = column_at(BUNDLE * bundle + i // 2, 2 * half + i % 2, bundles)
                x = f_load(lanes + column * TILE)
                total, sizes = f_add(total, x), f_add(sizes, f_abs(x))
            step = f_max(bundle_step(total, sizes), step)
    return step


cdef inline void encode_int8(
    const float* tile, Py_ssize_t d, int32_t bias, int32_t* out, Ahead* ahead
) noexcept nogil:
    """Encode a float32 tile, and add `bias` to each byte. With none, they are signed."""
    cdef Py_ssize_t j, words = (d + 3) // 4, bundles = count_bundles(d, 4)
    cdef vf[2] peak, step, inverse, square, error
    cdef vi[4] q
    cdef vf x, code
    cdef float* after = <float*>out + words * TILE
    cdef int v, byte
    peak[0] = peak[1] = f_splat(MIN_PEAK)
    for j in range(d):
        for v in range(2):
            peak[v] = f_max(f_abs(f_load(tile + j * TILE + v * LANES)), peak[v])
    for v in range(2):
        step[v] = f_div(peak[v], f_splat(DOT_8_PEAK))
        if bundles and not bias:
            step[v] = f_max(step_for_bundles(tile + v * LANES, bundles), step[v])
        inverse[v] = f_div(f_splat(1), step[v])
        square[v] = error[v] = f_splat(0)
    for j in range(words):
        if ahead:
            fetch_ahead(ahead, 4)
        for v in range(2):
            for byte in range(4):
                x = f_splat(0)
                if 4 * j + byte < d:
                    x = f_load(tile + column_at(j, byte, bundles) * TILE + v * LANES)
                    x = f_mul(x, inverse[v])
                q[byte] = i_round(x)
                code = f_from_i(q[byte])
                x = f_sub(x, code)
                square[v], error[v] = f_fma(code, code, square[v]), f_fma(x, x, error[v])
                q[byte] = i_add(q[byte], i_splat(bias))
            i_store(out + j * TILE + v * LANES, i_quad(q[0], q[1], q[2], q[3]))
    for v in range(2):
        f_store(after + v * LANES, step[v])
        x = f_mul(f_mul(square[v], f_splat(SUM_ROUND_UP)), step[v])
        f_store(after + TILE + v * LANES, f_mul(x, step[v]))
        x = f_fma(f_sqrt(error[v]), f_splat(SUM_ROUND_UP), f_splat(RESIDUAL_STEPS))
        f_store(after + 2 * TILE + v * LANES, f_mul(x, step[v]))


cdef inline bint add_int8_center(
    const int32_t* tile, Py_ssize_t lane, Py_ssize_t c, Codebook* book
) noexcept nogil:
    """Take a centre from a tile with no bias, and say whether it is short enough to have a code."""
    cdef Py_ssize_t j, words = book.words
    cdef CenterCode* out = code_of(book, c)
    cdef int32_t* codes = <int32_t*>(out + 1)
    cdef const float* after = <const float*>tile + words * TILE + lane
    cdef double step = after[0], residual = after[2 * TILE], square
    cdef int32_t code, total = 0, squares = 0
    for j in range(words):
        codes[j] = tile[j * TILE + lane]
    for j in range(4 * words):
        code = (<const int8_t*>codes)[j]
        total += code
        squares += code * code
    square = squares * step * step
    if not sqrt(square) + residual < MAX_LENGTH:
        return False
    out.step, out.offset = <float>(-2 * step), -total * <int32_t>DOT_8_BIAS
    out.square = <float>(square * (1 - INT8_SLACK) - residual * residual)
    out.residual, out.length = <float>residual, <float>(sqrt(square) * SUM_ROUND_UP)
    return True


cdef inline void limit_int8(
    const TopTwo* top, const int32_t* tile, const Codebook* book, int32_t* labels, Cutoff* cutoff,
    PairErrors* errors,
) noexcept nogil:
    """Write each lane's best centre, and the limit for scores that `errors` have lowered."""
    cdef const float* after = <const float*>tile + book.words * TILE
    cdef float[TILE] residuals, lengths
    cdef const CenterCode* code
    cdef vf square, row, center, length, slack, best, near, far, limit
    cdef int v
    for v in range(2):
        i_store(labels + v * LANES, top.label[v])
    for v in range(TILE):
        code = code_of(book, labels[v])
        residuals[v], lengths[v] = code.residual, code.length
    for v in range(2):
        square, row = f_load(after + TILE + v * LANES), f_load(after + 2 * TILE + v * LANES)
        center, length = f_load(&residuals[v * LANES]), f_load(&lengths[v * LANES])
        slack = f_fma(f_fma(length, length, square), f_splat(2 * INT8_SLACK), f_splat(SCORE_FLOOR))
        best = f_add(f_fma(center, center, slack), top.best[v])
        near = f_add(f_sqrt(f_add(best, square)), row)  # From the row to the best centre's code.
        far = f_add(near, row)
        cutoff.reach[v] = f_add(far, center)
        errors.per_length[v] = f_mul(row, f_splat(-2))
        errors.longest[v] = f_sub(f_add(near, near), length)
        errors.per_residual[v] = f_mul(cutoff.reach[v], f_splat(-2))
        limit = f_fma(f_add(row, row), length, best)
        f_store(cutoff.limit + v * LANES, f_fma(f_add(far, cutoff.reach[v]), center, limit))


cdef inline vf lowered(
    vf score, const PairErrors* errors, int v, vf length, vf residual
) noexcept nogil:
    """Lower scores by their pairs' errors, with those of half v of the tile."""
    score = f_fma(f_min(errors.longest[v], length), errors.per_length[v], score)
    return f_fma(residual, errors.per_residual[v], score)


cdef inline void take_worst(const PairErrors* errors, PairErrors* worst) noexcept nogil:
    """Fill the first half of `worst` with errors that lower a score as much as any lane's do."""
    worst.per_length[0] = f_splat(f_least(f_min(errors.per_length[0], errors.per_length[1])))
    worst.longest[0] = f_splat(max(f_greatest(f_max(errors.longest[0], errors.longest[1])), 0))
    worst.per_residual[0] = f_splat(f_least(f_min(errors.per_residual[0], errors.per_residual[1])))
