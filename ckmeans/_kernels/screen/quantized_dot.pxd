"""Bracket distances with integer dot products, which run two to four times as fast as float32.

A vector v is stored as its code step * q, with q in 8 or 16 bits, and the length of what that
leaves out: its residual. The distance between two vectors is within their two residuals of the
distance between their codes. That one's square is computed in float32 from an exact integer
product, and the factors `grow` and `shrink` cover its rounding (docs/error-bounds.md).
A vector longer than MAX_LENGTH gets an infinite residual, so it is never ruled out.
"""

cimport numpy as cnp
from libc.math cimport INFINITY, sqrtf
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memset

from ..rows.access cimport prefetch_bytes, prefetch_row, shift, shift_row
from ..rows.rows cimport Rows
from ..runtime.buffers cimport allocate, checked, take_scratch
from ..runtime.simd cimport (
    DOT_8_BIAS,
    DOT_8_IN_HALVES,
    DOT_8_PEAK,
    HAS_DOT_8,
    LANES,
    bit_count,
    f_above,
    f_abs,
    f_add,
    f_fma,
    f_from_i,
    f_greatest,
    f_least,
    f_load,
    f_max,
    f_min,
    f_mul,
    f_splat,
    f_store,
    f_total,
    f_zip_high,
    f_zip_low,
    i_add,
    i_dot_16,
    i_dot_8,
    i_dot_8_widen,
    i_load,
    i_round,
    i_splat,
    i_store,
    i_store_16,
    i_store_8,
    i_total,
    i_totals,
    i_where_above,
    lowest_bit,
    round_up,
    vf,
    vi,
)
from .bundles cimport BUNDLE, add_to_bundle, bundle_step, count_bundles
from .rounding cimport MAX_LENGTH, MIN_PEAK, UNDERFLOW_MARGIN, UNIT_ROUNDOFF


cdef extern from *:
    const float INPUT_ROUNDING "4e-7f"  # Over |v|: rounding v to float32, and forming v - step * q.
    const float RESIDUAL_FLOOR "1e-17f"  # For underflow in the residual's sum of squares.


cdef enum:
    MAX_CODE_LENGTH = 46000  # Below 2 ** 15.5, so that every dot product fits in 32 bits.
    SCORE_ROUNDINGS = 24  # Those whose number does not grow with d.
    TILE_ROWS = 6  # Rows in a register tile.
    MOST_ROWS = 8 * TILE_ROWS  # In a batch.
    BUNDLED_D = 256  # Narrower rows lose more precision than they gain speed.
    WORD = 32  # Centres whose results fill one word of bits.


cdef struct CodeInfo:
    float square  # Of the code.
    float step
    float residual  # Zero until the row is encoded.
    int32_t offset  # Added to a product, it undoes the bias of a centre's bytes.


cdef struct Norms:  # The first three fields of CodeInfo, for many centres.
    float* square
    float* step
    float* residual


cdef struct Quantizer:
    const Rows* rows
    bint int8
    float grow  # 1 + 4 slack, where a score is off by at most slack * (|x|^2 + |c|^2).
    float shrink  # 1 - 4 slack
    Py_ssize_t words  # 32-bit words that hold a vector.
    Py_ssize_t span  # From each word of a bundle to the next. `multiply_some` needs whole vectors.
    Py_ssize_t row_words  # With padding.
    Py_ssize_t kept  # Rows whose codes are stored; the rest are encoded when needed.
    int32_t* row_codes
    CodeInfo* row_info
    Py_ssize_t k
    Py_ssize_t padded_k
    Py_ssize_t center_words
    int32_t* center_codes
    int32_t* panels  # The same codes, with LANES centres side by side.
    Norms norms
    Py_ssize_t batch_size


cdef struct Marks:
    uint64_t* next
    Py_ssize_t count


cdef struct Batch:  # One thread's rows, waiting to be multiplied with every centre.
    Py_ssize_t count
    Py_ssize_t[MOST_ROWS] row
    (const int32_t*)[MOST_ROWS] codes
    CodeInfo[MOST_ROWS] info
    int32_t* spare_codes  # For each row, and one more, in case it is not kept.
    int32_t* dots  # padded_k for each row.
    uint64_t* words  # For Marks.
    double* buffer
    float* shifted


cdef inline Py_ssize_t code_bytes(Py_ssize_t d, bint int8) noexcept nogil:
    return round_up(d, 2 * LANES) * (1 if int8 else 2)


cdef inline Py_ssize_t store_bytes(Py_ssize_t n, Py_ssize_t d, bint int8) noexcept nogil:
    return n * (code_bytes(d, int8) + sizeof(CodeInfo)) + 256


cdef inline void lay_out_norms(Norms* norms, float* space, Py_ssize_t size) noexcept nogil:
    norms.square, norms.step, norms.residual = space, space + size, space + 2 * size


cdef inline int set_up(
    Quantizer* quantizer, const Rows* rows, Py_ssize_t k, bint int8, store, list owner
) except -1:
    """`store` is None, or bytes for each row's CodeInfo, zero at first, and then the codes."""
    cdef char* space = <char*>checked(store, cnp.NPY_UINT8, 256)
    cdef Py_ssize_t c, d = rows.d
    if int8 and not HAS_DOT_8:
        raise ValueError("this instruction set has no 8-bit dot product")
    owner.append(store)
    quantizer.rows, quantizer.int8 = rows, int8
    quantizer.k, quantizer.padded_k = k, round_up(k, WORD)
    cdef double slack = (d / (2.0 * LANES) + SCORE_ROUNDINGS) * UNIT_ROUNDOFF
    quantizer.grow, quantizer.shrink = <float>(1 + 4 * slack), <float>(1 - 4 * slack)
    quantizer.words = (d + 3) // 4 if int8 else (d + 1) // 2
    quantizer.span = LANES * count_bundles(d, 4 * LANES) if d >= BUNDLED_D else 0
    quantizer.row_words = code_bytes(d, int8) // 4
    quantizer.center_words = round_up(quantizer.row_words, LANES)
    quantizer.kept, quantizer.row_info, quantizer.row_codes = 0, NULL, NULL
    if space:
        quantizer.kept = min(rows.n, (len(store) - 256) // (store_bytes(1, d, int8) - 256))
        space += -<size_t>space & 63
        quantizer.row_info = <CodeInfo*>space
        quantizer.row_codes = <int32_t*>(space + round_up(quantizer.kept * sizeof(CodeInfo), 64))
    quantizer.center_codes = <int32_t*>allocate(owner, 4 * k * quantizer.center_words, True)
    quantizer.panels = <int32_t*>allocate(owner, 4 * quantizer.padded_k * quantizer.words, True)
    lay_out_norms(
        &quantizer.norms, <float*>allocate(owner, 12 * quantizer.padded_k, True), quantizer.padded_k
    )
    for c in range(k, quantizer.padded_k):
        quantizer.norms.square[c] = INFINITY
    quantizer.batch_size = TILE_ROWS * min(
        max(quantizer.words // 8, 2048 // quantizer.padded_k, 2), 8
    )
    return 0


cdef inline Quantizer slice_centers(
    const Quantizer* quantizer, Py_ssize_t first, Py_ssize_t most
) noexcept nogil:
    """Return a view of up to `most` centres from `first`. Both are multiples of WORD."""
    cdef Quantizer part = quantizer[0]
    part.k, part.padded_k = min(part.k - first, most), min(part.padded_k - first, most)
    part.center_codes += first * part.center_words
    part.panels += first * part.words
    lay_out_norms(&part.norms, part.norms.square + first, quantizer.padded_k)
    return part


cdef inline void gather_norms(
    const Norms* norms, const int32_t* ids, Py_ssize_t count, Norms* out
) noexcept nogil:
    """Copy the norms of some centres. The spare lanes after them are never the nearest."""
    cdef Norms every = norms[0], some = out[0]
    cdef Py_ssize_t c
    f_store(some.square + (count - 1) // LANES * LANES, f_splat(INFINITY))
    for c in range(count):
        some.square[c], some.step[c] = every.square[ids[c]], every.step[ids[c]]
        some.residual[c] = every.residual[ids[c]]


cdef inline Py_ssize_t batch_bytes(const Quantizer* quantizer) noexcept nogil:
    return (
        4 * (quantizer.batch_size + 2) * (quantizer.center_words + quantizer.padded_k)
        + 12 * round_up(quantizer.rows.d, 2 * LANES)
    )


cdef inline void start_batch(
    const Quantizer* quantizer, Batch* batch, char** scratch
) noexcept nogil:
    cdef Py_ssize_t d = quantizer.rows.d, padded_d = round_up(d, 2 * LANES)
    batch.count = 0
    batch.spare_codes = <int32_t*>take_scratch(
        scratch, 4 * (quantizer.batch_size + 1) * quantizer.center_words
    )
    batch.dots = <int32_t*>take_scratch(scratch, 4 * quantizer.batch_size * quantizer.padded_k)
    batch.words = <uint64_t*>take_scratch(scratch, 8 * (quantizer.padded_k // WORD + 2))
    batch.buffer = <double*>take_scratch(scratch, 8 * d)
    batch.shifted = <float*>take_scratch(scratch, 4 * padded_d)
    memset(batch.shifted + d, 0, 4 * (padded_d - d))


cdef inline Py_ssize_t bundle_span(const Quantizer* quantizer, bint int8) noexcept nogil:
    return quantizer.span if DOT_8_IN_HALVES and int8 else 0


cdef inline vf add_neighbors(vf a) noexcept nogil:
    """Return the sums of lanes 2i and 2i + 1, each of them twice."""
    cdef vf low = f_zip_low(a, a), high = f_zip_high(a, a)
    return f_add(f_zip_low(low, high), f_zip_high(low, high))


cdef inline float step_for_bundles(const float* v, Py_ssize_t span) noexcept nogil:
    cdef vf x, total, sizes, step = f_splat(0)
    cdef Py_ssize_t j
    cdef int word
    for j in range(4 * span // LANES):
        total = sizes = f_splat(0)
        for word in range(BUNDLE):
            x = f_load(v + 4 * span * word + j * LANES)
            total, sizes = f_add(total, x), f_add(sizes, f_abs(x))
        step = f_max(bundle_step(add_neighbors(total), add_neighbors(sizes)), step)
    return f_greatest(step)


cdef inline void encode(
    const Quantizer* quantizer, const float* v, bint is_row, int32_t* out, CodeInfo* info
) noexcept nogil:
    cdef Py_ssize_t j, at, d = quantizer.rows.d, pairs = (d + 2 * LANES - 1) // (2 * LANES)
    cdef vf[2] total, peak, code_total
    cdef vf x, code
    cdef vi q, q_total = i_splat(0)
    cdef bint int8 = HAS_DOT_8 and quantizer.int8
    cdef int half
    total[0] = total[1] = f_splat(0)
    peak[0] = peak[1] = f_splat(MIN_PEAK)
    for j in range(pairs):
        for half in range(2):
            x = f_load(v + (2 * j + half) * LANES)
            total[half] = f_fma(x, x, total[half])
            peak[half] = f_max(f_abs(x), peak[half])
    cdef float length = sqrtf(f_total(f_add(total[0], total[1]))) * quantizer.grow
    if not length < MAX_LENGTH:
        memset(out, 0, 4 * quantizer.row_words)
        info.square = info.step = info.offset = 0
        info.residual = INFINITY
        return
    cdef float step = max(
        f_greatest(f_max(peak[0], peak[1])) / (<int>DOT_8_PEAK if int8 else 32767),
        length / (MAX_CODE_LENGTH - sqrtf(<float>d)),
    )
    if bundle_span(quantizer, int8) and is_row:  # Its bytes are the signed ones.
        step = max(step, step_for_bundles(v, bundle_span(quantizer, int8)))
    cdef vf inverse = f_splat(1 / step)
    total[0] = total[1] = code_total[0] = code_total[1] = f_splat(0)
    for j in range(pairs):
        for half in range(2):
            at = (2 * j + half) * LANES
            q = i_round(f_mul(f_load(v + at), inverse))
            code = f_from_i(q)
            code_total[half] = f_fma(code, code, code_total[half])
            x = f_fma(code, f_splat(-step), f_load(v + at))
            total[half] = f_fma(x, x, total[half])
            if int8:
                q_total = i_add(q_total, q)
                i_store_8(<char*>out + at, q)
            else:
                i_store_16(<char*>out + 2 * at, q)
    info.step, info.offset = step, <int32_t>(<unsigned>-i_total(q_total) * <unsigned>DOT_8_BIAS)
    info.residual = (
        sqrtf(f_total(f_add(total[0], total[1]))) * quantizer.grow
        + INPUT_ROUNDING * length + RESIDUAL_FLOOR
    )
    info.square = f_total(f_add(code_total[0], code_total[1])) * step * step


cdef inline void encode_center(
    const Quantizer* quantizer, Py_ssize_t c, const double* center, Batch* batch
) noexcept nogil:
    shift(quantizer.rows, center, batch.shifted)
    store_center(quantizer, c, batch.shifted)


cdef inline void store_center(
    const Quantizer* quantizer, Py_ssize_t c, const float* v
) noexcept nogil:
    cdef int32_t* codes = quantizer.center_codes + c * quantizer.center_words
    cdef int32_t* panel = quantizer.panels + c // LANES * LANES * quantizer.words + c % LANES
    cdef CodeInfo info
    cdef Py_ssize_t j, words = quantizer.words
    encode(quantizer, v, False, codes, &info)
    quantizer.norms.square[c] = info.square if info.residual < INFINITY else INFINITY
    quantizer.norms.step[c], quantizer.norms.residual[c] = info.step, info.residual
    if quantizer.int8:  # The padding stays zero, so reading past a row's end adds nothing.
        for j in range(4 * words):
            (<unsigned char*>codes)[j] += DOT_8_BIAS
    for j in range(words):
        panel[j * LANES] = codes[j]


cdef inline void prefetch_codes(const Quantizer* quantizer, Py_ssize_t i) noexcept nogil:
    if i < quantizer.kept and quantizer.row_info[i].residual:
        prefetch_bytes(quantizer.row_codes + i * quantizer.row_words, 4 * quantizer.words)
    else:
        prefetch_row(quantizer.rows, i)


cdef inline const int32_t* codes_of(
    const Quantizer* quantizer, Py_ssize_t i, Batch* batch, Py_ssize_t spare, CodeInfo* info
) noexcept nogil:
    """Return row i's codes, kept or in the batch's given spare place, and fill in `info`."""
    cdef bint kept = i < quantizer.kept
    cdef int32_t* codes = (
        quantizer.row_codes + i * quantizer.row_words if kept
        else batch.spare_codes + spare * quantizer.center_words
    )
    if kept and quantizer.row_info[i].residual:
        info[0] = quantizer.row_info[i]
        return codes
    shift_row(quantizer.rows, i, batch.buffer, batch.shifted)
    encode(quantizer, batch.shifted, True, codes, info)
    if kept:
        quantizer.row_info[i] = info[0]
    return codes


cdef inline bint enqueue(const Quantizer* quantizer, Batch* batch, Py_ssize_t i) noexcept nogil:
    """Add a row, and say whether the batch is now full."""
    cdef Py_ssize_t at = batch.count
    batch.row[at], batch.codes[at] = i, codes_of(quantizer, i, batch, at, &batch.info[at])
    batch.count += 1
    return batch.count == quantizer.batch_size


cdef inline vi add_products(vi total, vi center, vi row, bint int8) noexcept nogil:
    return i_dot_8(total, center, row) if int8 else i_dot_16(total, center, row)


cdef inline void multiply_tile(
    const Quantizer* quantizer, const Batch* batch, Py_ssize_t tile, Py_ssize_t first, int wide,
    bint int8, vi* total,
) noexcept nogil:
    """Set total[4 r + v] to the products of a tile's row r with panel first + v.

    Constant `wide` and `int8` keep the tile in registers.
    """
    cdef vi[4] centers
    cdef vi[4 * TILE_ROWS] halves
    cdef (const int32_t*)[TILE_ROWS] codes
    cdef vi x
    cdef Py_ssize_t j, at, words = quantizer.words, span = bundle_span(quantizer, int8)
    cdef const int32_t* panel = quantizer.panels + first * LANES * words
    cdef int r, v, word
    for r in range(TILE_ROWS):
        at = min(tile * TILE_ROWS + r, batch.count - 1)
        codes[r] = batch.codes[at]
        for v in range(wide):
            total[4 * r + v] = i_splat(batch.info[at].offset)
    for j in range(span):
        for word in range(BUNDLE):
            at = j + word * span
            for v in range(wide):
                centers[v] = i_load(panel + (v * words + at) * LANES)
            for r in range(TILE_ROWS):
                x = i_splat(codes[r][at])
                for v in range(wide):
                    halves[4 * r + v] = add_to_bundle(&halves[4 * r + v], word, centers[v], x)
        for r in range(TILE_ROWS):
            for v in range(wide):
                total[4 * r + v] = i_dot_8_widen(total[4 * r + v], halves[4 * r + v])
    for j in range(BUNDLE * span, words):
        for v in range(wide):
            centers[v] = i_load(panel + (v * words + j) * LANES)
        for r in range(TILE_ROWS):
            x = i_splat(codes[r][j])
            for v in range(wide):
                total[4 * r + v] = add_products(total[4 * r + v], centers[v], x, int8)


cdef inline void multiply_panels(
    const Quantizer* quantizer, Batch* batch, Py_ssize_t first, int wide, bint int8
) noexcept nogil:
    cdef vi[4 * TILE_ROWS] total
    cdef Py_ssize_t tile, at
    cdef int r, v
    for tile in range((batch.count + TILE_ROWS - 1) // TILE_ROWS):
        multiply_tile(quantizer, batch, tile, first, wide, int8, total)
        for r in range(TILE_ROWS):
            for v in range(wide):
                at = (tile * TILE_ROWS + r) * quantizer.padded_k + (first + v) * LANES
                i_store(batch.dots + at, total[4 * r + v])


cdef inline void multiply_as(const Quantizer* quantizer, Batch* batch, bint int8) noexcept nogil:
    cdef Py_ssize_t first = 0, panels = (quantizer.k + LANES - 1) // LANES
    while LANES == 16 and first + 4 <= panels:  # Needs 32 registers.
        multiply_panels(quantizer, batch, first, 4, int8)
        first += 4
    while first + 2 <= panels:
        multiply_panels(quantizer, batch, first, 2, int8)
        first += 2
    if first < panels:
        multiply_panels(quantizer, batch, first, 1, int8)


cdef inline void multiply_some_as(
    const Quantizer* quantizer, const int32_t* codes, int32_t offset, const int32_t* ids,
    Py_ssize_t count, int32_t* dots, bint int8,
) noexcept nogil:
    cdef vi[4] total, halves
    cdef (const int32_t*)[4] centers
    cdef vi x
    cdef Py_ssize_t j, at, group, span = bundle_span(quantizer, int8)
    cdef int c, word
    cdef float[16] first_lane = [1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]
    cdef vi start = i_where_above(f_load(first_lane), f_splat(0), i_splat(offset), i_splat(0))
    for group in range((count + 3) // 4):
        for c in range(4):
            j = ids[min(4 * group + c, count - 1)]
            centers[c] = quantizer.center_codes + j * quantizer.center_words
            total[c] = start
        for j in range(span // LANES):
            for word in range(BUNDLE):
                at = j * LANES + word * span
                x = i_load(codes + at)
                for c in range(4):
                    halves[c] = add_to_bundle(&halves[c], word, i_load(centers[c] + at), x)
            for c in range(4):
                total[c] = i_dot_8_widen(total[c], halves[c])
        for j in range(BUNDLE * span // LANES, quantizer.center_words // LANES):
            x = i_load(codes + j * LANES)
            for c in range(4):
                total[c] = add_products(total[c], i_load(centers[c] + j * LANES), x, int8)
        i_totals(dots + 4 * group, total[0], total[1], total[2], total[3])


cdef inline void multiply_some(
    const Quantizer* quantizer, const int32_t* codes, int32_t offset, const int32_t* ids,
    Py_ssize_t count, int32_t* dots,
) noexcept nogil:
    """Multiply one row with chosen centres, four at a time; `dots` needs room for three more."""
    if HAS_DOT_8 and quantizer.int8:
        multiply_some_as(quantizer, codes, offset, ids, count, dots, True)
    else:
        multiply_some_as(quantizer, codes, 0, ids, count, dots, False)


cdef inline void multiply(const Quantizer* quantizer, Batch* batch) noexcept nogil:
    """Fill `batch.dots`."""
    cdef int32_t[8] every = [0, 1, 2, 3, 4, 5, 6, 7]
    cdef Py_ssize_t r
    if 2 * quantizer.k <= LANES and quantizer.words >= 48:  # A panel would be mostly empty lanes.
        for r in range(batch.count):
            multiply_some(
                quantizer, batch.codes[r], batch.info[r].offset, every, quantizer.k,
                batch.dots + r * quantizer.padded_k,
            )
    elif HAS_DOT_8 and quantizer.int8:
        multiply_as(quantizer, batch, True)
    else:
        multiply_as(quantizer, batch, False)


cdef inline float score(
    const Quantizer* quantizer, const CodeInfo* row, const Norms* norms, Py_ssize_t count,
    int32_t* dots,
) noexcept nogil:
    """Replace the products by floats, |c|^2 - 2 x.c; return a distance the nearest is within."""
    cdef vf value, step = f_splat(-row.step - row.step), least = f_splat(INFINITY)
    cdef vi where = i_splat(0)
    cdef int32_t[LANES] places
    cdef Norms of = norms[0]
    cdef Py_ssize_t v, at
    for v in range((count + LANES - 1) // LANES):
        at = v * LANES
        value = f_mul(f_from_i(i_load(dots + at)), f_load(of.step + at))
        value = f_fma(value, step, f_load(of.square + at))
        f_store(<float*>dots + at, value)
        where = i_where_above(least, value, i_splat(<int32_t>at), where)
        least = f_min(value, least)
    cdef float best = f_least(least)
    i_store(places, where)
    at = lowest_bit(~f_above(least, f_splat(best)))
    best = (best + row.square * quantizer.grow + UNDERFLOW_MARGIN) * quantizer.grow
    return (sqrtf(best) + row.residual + of.residual[places[at] + at]) * quantizer.grow


cdef inline float low_base(const Quantizer* quantizer, const CodeInfo* row) noexcept nogil:
    """The squared distance between two codes is at least (score + low_base) * shrink."""
    return row.square * quantizer.shrink - UNDERFLOW_MARGIN


cdef inline void mark(
    Marks* marks, unsigned bits, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    """Note the set bits of a word that stands for positions from `first`, up to `stop`."""
    if stop - first < WORD:
        bits &= (1u << (stop - first)) - 1
    marks.next[0] = <uint64_t>first << 32 | bits
    marks.next += bits != 0
    marks.count += bit_count(bits)


cdef inline void list_marks(const uint64_t* words, Py_ssize_t count, int32_t* out) noexcept nogil:
    """Write the marked positions. Neither step has a branch that depends on the bits."""
    cdef uint64_t word = words[0], rest
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = <int32_t>(word >> 32) + lowest_bit(<unsigned>word)
        rest = word & (word - 1)
        words += <unsigned>rest == 0
        word = words[0] if <unsigned>rest == 0 else rest


cdef inline Py_ssize_t list_survivors(
    const Quantizer* quantizer, const CodeInfo* row, const Norms* norms, const float* scores,
    Py_ssize_t count, float reach, uint64_t* words, int32_t* out,
) noexcept nogil:
    """List the positions of the centres that may be within `reach`."""
    cdef vf limit, radius = f_splat(reach + row.residual), base = f_splat(-low_base(quantizer, row))
    cdef vf margin = f_splat(quantizer.grow * quantizer.grow)
    cdef const float* residuals = norms.residual
    cdef Py_ssize_t word, at
    cdef Marks marks = Marks(words, 0)
    cdef unsigned beyond
    cdef int v
    for word in range((count + WORD - 1) // WORD):
        beyond = 0
        for v in range(WORD // LANES):
            at = word * WORD + v * LANES
            limit = f_add(radius, f_load(residuals + at))
            limit = f_fma(f_mul(limit, limit), margin, base)
            beyond |= f_above(f_load(scores + at), limit) << (v * LANES)
        mark(&marks, ~beyond, word * WORD, count)
    list_marks(words, marks.count, out)
    return marks.count
