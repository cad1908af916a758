"""Bracket distances with integer dot products, which run two to four times as fast as float32.

A vector v is stored as its code step * q, with q in 8 or 16 bits, and the length of what that
leaves out: its residual. The distance between two vectors is within their two residuals of the
distance between their codes. That one's square is computed in float32 from an exact integer
product, and is off by at most slack * (|x|^2 + |c|^2), where |c|^2 <= 2 |x|^2 + 2 |x - c|^2.
A vector too long for float32 gets an infinite residual, so it is never ruled out.
"""

cimport numpy as cnp
from libc.math cimport INFINITY, sqrtf
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memset

from .buffers cimport allocate, carve, checked
from .reading cimport address, expect_bytes, expect_row, is_plain, read_row
from .rows cimport Rows
from .simd cimport (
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
    i_add,
    i_dot_8,
    i_dot_16,
    i_load,
    i_round,
    i_splat,
    i_store,
    i_store_8,
    i_store_16,
    i_total,
    i_where_above,
    lowest_bit,
    round_up,
    vf,
    vi,
)

cdef enum:
    TALL = 6  # Rows in a register tile.
    MOST_ROWS = 8 * TALL  # In a batch.
    WORD = 32  # Centres whose verdicts fill one word of bits.


cdef struct Coded:
    float square  # Of the code.
    float step
    float residual  # Zero until the row is encoded.
    int32_t offset  # Undoes the 128 that makes a centre's bytes unsigned.


cdef struct Norms:  # The first three fields of Coded, for many centres.
    float* square
    float* step
    float* residual


cdef struct Coder:
    const Rows* rows
    bint eight
    float grow  # 1 + 4 slack
    float shrink  # 1 - 4 slack
    Py_ssize_t words  # 32-bit words that hold a vector.
    Py_ssize_t row_words  # With padding.
    Py_ssize_t kept  # Rows whose codes are stored; the rest are encoded when needed.
    int32_t* row_codes
    Coded* row_info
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
    Coded[MOST_ROWS] info
    int32_t* spare_codes  # For each row, and one more, in case it is not kept.
    int32_t* dots  # padded_k for each row.
    uint64_t* words  # For Marks.
    double* buffer
    float* shifted


cdef inline Py_ssize_t code_bytes(Py_ssize_t d, bint eight) noexcept nogil:
    return round_up(d, 2 * LANES) * (1 if eight else 2)


cdef inline Py_ssize_t store_bytes(Py_ssize_t n, Py_ssize_t d, bint eight) noexcept nogil:
    return n * (code_bytes(d, eight) + sizeof(Coded)) + 256


cdef inline void lay_out_norms(Norms* norms, float* space, Py_ssize_t size) noexcept nogil:
    norms.square, norms.step, norms.residual = space, space + size, space + 2 * size


cdef inline int set_up(
    Coder* coder, const Rows* rows, Py_ssize_t k, bint eight, store, list owner
) except -1:
    """`store` is an array of bytes, zero at first, that keeps the rows' codes between jobs."""
    cdef char* space = <char*>checked(store, cnp.NPY_UINT8, 256)
    cdef Py_ssize_t c, d = rows.d
    if eight and not HAS_DOT_8:
        raise ValueError("this instruction set has no 8-bit dot product")
    owner.append(store)
    coder.rows, coder.eight, coder.k, coder.padded_k = rows, eight, k, round_up(k, WORD)
    cdef double slack = (d / (2.0 * LANES) + 24) / 2 ** 24
    coder.grow, coder.shrink = <float>(1 + 4 * slack), <float>(1 - 4 * slack)
    coder.words = (d + 3) // 4 if eight else (d + 1) // 2
    coder.row_words = code_bytes(d, eight) // 4
    coder.center_words = round_up(coder.row_words, LANES)
    coder.kept = min(rows.n, (len(store) - 256) // (store_bytes(1, d, eight) - 256))
    space += -<size_t>space & 63
    coder.row_info = <Coded*>space
    coder.row_codes = <int32_t*>(space + round_up(coder.kept * sizeof(Coded), 64))
    coder.center_codes = <int32_t*>allocate(owner, 4 * k * coder.center_words, True)
    coder.panels = <int32_t*>allocate(owner, 4 * coder.padded_k * coder.words, True)
    lay_out_norms(&coder.norms, <float*>allocate(owner, 12 * coder.padded_k, True), coder.padded_k)
    for c in range(k, coder.padded_k):
        coder.norms.square[c] = INFINITY
    coder.batch_size = TALL * min(max(coder.words // 8, 2048 // coder.padded_k, 2), 8)
    return 0


cdef inline Py_ssize_t batch_bytes(const Coder* coder) noexcept nogil:
    return (
        4 * (coder.batch_size + 2) * (coder.center_words + coder.padded_k)
        + 12 * round_up(coder.rows.d, 2 * LANES)
    )


cdef inline void start_batch(const Coder* coder, Batch* batch, char** scratch) noexcept nogil:
    cdef Py_ssize_t d = coder.rows.d, padded_d = round_up(d, 2 * LANES)
    batch.count = 0
    batch.spare_codes = <int32_t*>carve(scratch, 4 * (coder.batch_size + 1) * coder.center_words)
    batch.dots = <int32_t*>carve(scratch, 4 * coder.batch_size * coder.padded_k)
    batch.words = <uint64_t*>carve(scratch, 8 * (coder.padded_k // WORD + 2))
    batch.buffer = <double*>carve(scratch, 8 * d)
    batch.shifted = <float*>carve(scratch, 4 * padded_d)
    memset(batch.shifted + d, 0, 4 * (padded_d - d))


cdef inline void shift(const Rows* rows, const double* x, float* out) noexcept nogil:
    cdef Py_ssize_t j
    cdef const double* origin = rows.origin
    cdef double scale = rows.scale
    for j in range(rows.d):
        out[j] = <float>((x[j] - origin[j]) * scale)


cdef inline void shift_row(const Rows* rows, Py_ssize_t i, Batch* batch) noexcept nogil:
    if not is_plain(rows, cnp.NPY_FLOAT32):
        shift(rows, read_row(rows, i, batch.buffer), batch.shifted)
        return
    cdef const float* x = <const float*>address(rows, i)
    cdef const float* origin = rows.origin32
    cdef float* out = batch.shifted
    cdef float scale = <float>rows.scale
    cdef Py_ssize_t j
    for j in range(rows.d):
        out[j] = (x[j] - origin[j]) * scale


cdef inline void encode(
    const Coder* coder, const float* v, int32_t* out, Coded* info
) noexcept nogil:
    cdef Py_ssize_t j, at, d = coder.rows.d, pairs = (d + 2 * LANES - 1) // (2 * LANES)
    cdef vf[2] total, peak, code_total
    cdef vf x, code
    cdef vi q, q_total = i_splat(0)
    cdef bint eight = HAS_DOT_8 and coder.eight
    cdef int half
    total[0] = total[1] = f_splat(0)
    peak[0] = peak[1] = f_splat(1e-18)
    for j in range(pairs):
        for half in range(2):
            x = f_load(v + (2 * j + half) * LANES)
            total[half] = f_fma(x, x, total[half])
            peak[half] = f_max(f_abs(x), peak[half])
    cdef float length = sqrtf(f_total(f_add(total[0], total[1]))) * coder.grow
    if not length < 1e15:
        memset(out, 0, 4 * coder.row_words)
        info.square = info.step = info.offset = 0
        info.residual = INFINITY
        return
    # |q| < 2 ** 15.5 keeps every dot product within 32 bits.
    cdef float step = max(
        f_greatest(f_max(peak[0], peak[1])) / (127 if eight else 32767),
        length / (46000 - sqrtf(<float>d)),
    )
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
            if eight:
                q_total = i_add(q_total, q)
                i_store_8(<char*>out + at, q)
            else:
                i_store_16(<char*>out + 2 * at, q)
    info.step, info.offset = step, -128 * i_total(q_total)
    info.residual = (
        sqrtf(f_total(f_add(total[0], total[1]))) * coder.grow
        + <float>4e-7 * length + <float>1e-17
    )
    info.square = f_total(f_add(code_total[0], code_total[1])) * step * step


cdef inline void encode_center(
    const Coder* coder, Py_ssize_t c, const double* center, Batch* batch
) noexcept nogil:
    cdef int32_t* codes = coder.center_codes + c * coder.center_words
    cdef int32_t* panel = coder.panels + c // LANES * LANES * coder.words + c % LANES
    cdef Coded info
    cdef Py_ssize_t j
    shift(coder.rows, center, batch.shifted)
    encode(coder, batch.shifted, codes, &info)
    coder.norms.square[c] = info.square if info.residual < INFINITY else INFINITY
    coder.norms.step[c], coder.norms.residual[c] = info.step, info.residual
    if coder.eight:  # The padding stays zero, so reading past a row's end adds nothing.
        for j in range(coder.words):
            codes[j] ^= <int32_t>0x80808080u
    for j in range(coder.words):
        panel[j * LANES] = codes[j]


cdef inline void expect_codes(const Coder* coder, Py_ssize_t i) noexcept nogil:
    if i < coder.kept and coder.row_info[i].residual:
        expect_bytes(coder.row_codes + i * coder.row_words, 4 * coder.words)
    else:
        expect_row(coder.rows, i)


cdef inline const int32_t* codes_of(
    const Coder* coder, Py_ssize_t i, Batch* batch, Py_ssize_t spare, Coded* info
) noexcept nogil:
    """Return row i's codes, kept or in the batch's given spare place, and fill in `info`."""
    cdef bint kept = i < coder.kept
    cdef int32_t* codes = (
        coder.row_codes + i * coder.row_words if kept
        else batch.spare_codes + spare * coder.center_words
    )
    if kept and coder.row_info[i].residual:
        info[0] = coder.row_info[i]
        return codes
    shift_row(coder.rows, i, batch)
    encode(coder, batch.shifted, codes, info)
    if kept:
        coder.row_info[i] = info[0]
    return codes


cdef inline bint enqueue(const Coder* coder, Batch* batch, Py_ssize_t i) noexcept nogil:
    """Add a row, and say whether the batch is now full."""
    cdef Py_ssize_t at = batch.count
    batch.row[at], batch.codes[at] = i, codes_of(coder, i, batch, at, &batch.info[at])
    batch.count += 1
    return batch.count == coder.batch_size


cdef inline vi add_products(vi total, vi center, vi row, bint eight) noexcept nogil:
    return i_dot_8(total, center, row) if eight else i_dot_16(total, center, row)


cdef inline void multiply_panels(
    const Coder* coder, Batch* batch, Py_ssize_t first, int wide, bint eight
) noexcept nogil:
    """Multiply the batch with `wide` panels. Constant arguments keep the tile in registers."""
    cdef vi[TALL][4] total
    cdef vi[4] centers
    cdef (const int32_t*)[TALL] codes
    cdef vi x
    cdef Py_ssize_t j, tile, at, words = coder.words
    cdef const int32_t* panel = coder.panels + first * LANES * words
    cdef int r, v
    for tile in range((batch.count + TALL - 1) // TALL):
        for r in range(TALL):
            at = min(tile * TALL + r, batch.count - 1)
            codes[r] = batch.codes[at]
            for v in range(wide):
                total[r][v] = i_splat(batch.info[at].offset)
        for j in range(words):
            for v in range(wide):
                centers[v] = i_load(panel + (v * words + j) * LANES)
            for r in range(TALL):
                x = i_splat(codes[r][j])
                for v in range(wide):
                    total[r][v] = add_products(total[r][v], centers[v], x, eight)
        for r in range(TALL):
            for v in range(wide):
                at = (tile * TALL + r) * coder.padded_k + (first + v) * LANES
                i_store(batch.dots + at, total[r][v])


cdef inline void multiply_as(const Coder* coder, Batch* batch, bint eight) noexcept nogil:
    cdef Py_ssize_t first = 0, panels = (coder.k + LANES - 1) // LANES
    while LANES == 16 and first + 4 <= panels:  # Needs 32 registers.
        multiply_panels(coder, batch, first, 4, eight)
        first += 4
    while first + 2 <= panels:
        multiply_panels(coder, batch, first, 2, eight)
        first += 2
    if first < panels:
        multiply_panels(coder, batch, first, 1, eight)


cdef inline void multiply_some_as(
    const Coder* coder, const int32_t* codes, int32_t offset, const int32_t* ids, Py_ssize_t count,
    int32_t* dots, bint eight,
) noexcept nogil:
    cdef vi[4] total
    cdef (const int32_t*)[4] centers
    cdef vi x
    cdef Py_ssize_t j, group
    cdef int c
    for group in range((count + 3) // 4):
        for c in range(4):
            j = ids[min(4 * group + c, count - 1)]
            centers[c] = coder.center_codes + j * coder.center_words
            total[c] = i_splat(0)
        for j in range(coder.center_words // LANES):
            x = i_load(codes + j * LANES)
            for c in range(4):
                total[c] = add_products(total[c], i_load(centers[c] + j * LANES), x, eight)
        for c in range(4):
            dots[4 * group + c] = <int32_t>(<unsigned>i_total(total[c]) + <unsigned>offset)


cdef inline void multiply_some(
    const Coder* coder, const int32_t* codes, int32_t offset, const int32_t* ids, Py_ssize_t count,
    int32_t* dots,
) noexcept nogil:
    """Multiply one row with chosen centres, four at a time; `dots` needs room for three more."""
    if HAS_DOT_8 and coder.eight:
        multiply_some_as(coder, codes, offset, ids, count, dots, True)
    else:
        multiply_some_as(coder, codes, 0, ids, count, dots, False)


cdef inline void multiply(const Coder* coder, Batch* batch) noexcept nogil:
    """Fill `batch.dots`."""
    cdef int32_t[8] every = [0, 1, 2, 3, 4, 5, 6, 7]
    cdef Py_ssize_t r
    if 2 * coder.k <= LANES and coder.words >= 48:  # A panel would be mostly empty lanes.
        for r in range(batch.count):
            multiply_some(
                coder, batch.codes[r], batch.info[r].offset, every, coder.k,
                batch.dots + r * coder.padded_k,
            )
    elif HAS_DOT_8 and coder.eight:
        multiply_as(coder, batch, True)
    else:
        multiply_as(coder, batch, False)


cdef inline float score(
    const Coder* coder, const Coded* row, const Norms* norms, Py_ssize_t count, int32_t* dots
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
    best = (best + row.square * coder.grow + <float>1e-30) * coder.grow
    return (sqrtf(best) + row.residual + of.residual[places[at] + at]) * coder.grow


cdef inline float low_base(const Coder* coder, const Coded* row) noexcept nogil:
    """The squared distance between two codes is at least (score + low_base) * shrink."""
    return row.square * coder.shrink - <float>1e-30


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


cdef inline Py_ssize_t contenders(
    const Coder* coder, const Coded* row, const Norms* norms, const float* scores,
    Py_ssize_t count, float reach, uint64_t* words, int32_t* out,
) noexcept nogil:
    """List the positions of the centres that may be within `reach`."""
    cdef vf limit, radius = f_splat(reach + row.residual), base = f_splat(-low_base(coder, row))
    cdef vf margin = f_splat(coder.grow * coder.grow)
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
