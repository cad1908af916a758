"""The three screens of tiles, in 32, 16 and 8 bits, behind one set of calls."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memset

from ..rows.access cimport Ahead, look_ahead, prefetch_bytes, shift
from ..rows.rows cimport Rows
from ..runtime.buffers cimport allocate, take_scratch
from ..runtime.simd cimport (
    DOT_8_BIAS,
    HAS_DOT_8,
    LANES,
    f_above,
    f_fma,
    f_greatest,
    f_leasts,
    f_load,
    f_max,
    f_min,
    f_splat,
    f_store,
    f_sub,
    first_lanes,
    i_and,
    i_load,
    i_same,
    i_splat,
    keep_words,
    lowest_bit,
    round_up,
    vf,
    vi,
)
from .coded_tiles cimport (
    HAS_WINOGRAD,
    INT8,
    CenterCode,
    Codebook,
    Listing,
    code_of,
    coded_height,
    compare_codes,
    compare_int16,
    lay_out_codebook,
)
from .float_rows cimport padded_width
from .float_tiles cimport (
    MAX_TILE_COLUMNS,
    TILE,
    Candidates,
    Cutoff,
    TopTwo,
    certify,
    compare_tile,
    start_top_two,
    tile_lanes,
)
from .int16_tiles cimport add_int16_center, certify_int16, encode_int16, step_error
from .int8_tiles cimport PairErrors, add_int8_center, encode_int8, limit_int8, lowered, take_worst
from .packing cimport pack_rows, pack_tile
from .rounding cimport MAX_LENGTH
from .tile_bounds cimport renew_bounds


cdef enum:
    WIDE_ROW = 56  # From here, float32 settles an ambiguous row sooner than float64.


cdef struct TileScreen:
    int bits
    Py_ssize_t d
    Py_ssize_t height  # A tile's runs of TILE words.
    Candidates every  # The centres in float32.
    Codebook book
    float* wide_centers  # For wide codes: the centres as padded rows of float32. Otherwise NULL.


cdef struct Scores:  # A tile against a list of centres.
    const int32_t* centers
    Py_ssize_t count
    float* values  # TILE for each centre.
    float* excess  # Each centre's least over the lanes' limits.
    float* residuals  # In 8 bits, with `lengths`: those of the centres.
    float* lengths
    TopTwo top
    Cutoff cutoff
    PairErrors errors  # In 8 bits.


cdef struct Rivals:  # The centres that may be nearest to a tile's ambiguous lanes.
    unsigned ambiguous
    Py_ssize_t count
    int32_t* centers
    unsigned* lanes


cdef inline void pad_list(
    const TileScreen* screen, int32_t* centers, Py_ssize_t count
) noexcept nogil:
    centers[count] = centers[count + 1] = centers[count + 2] = <int32_t>screen.every.count


cdef inline int set_up_screen(
    TileScreen* screen, Py_ssize_t k, Py_ssize_t d, int bits, bint winograd, list owner
) except -1:
    if bits not in (8, 16, 32) or (bits == 8 and not HAS_DOT_8):
        raise ValueError(f"this instruction set has no tiles of {bits} bits")
    memset(screen, 0, sizeof(TileScreen))
    screen.bits, screen.d, screen.height = bits if d <= MAX_TILE_COLUMNS else 32, d, d
    screen.every.count, screen.every.stride = k, round_up(k, LANES) + LANES
    screen.every.ids = <int32_t*>allocate(owner, 4 * (round_up(k, LANES) + 4), True)
    cdef int32_t c
    for c in range(k):
        screen.every.ids[c] = c
    pad_list(screen, screen.every.ids, k)
    if screen.bits != 8:
        screen.every.values = <float*>allocate(owner, 4 * screen.every.stride * d, True)
        for c in range(k, screen.every.stride):
            screen.every.values[c] = INFINITY
    if screen.bits != 32:
        lay_out_codebook(&screen.book, k, d, bits == 8, owner)
        screen.book.winograd = HAS_WINOGRAD and winograd and bits == 16
        screen.book.step_error = step_error(d)
        screen.height = coded_height(&screen.book, bits == 8)
        if d >= WIDE_ROW:
            screen.wide_centers = <float*>allocate(owner, 4 * k * padded_width(d), True)
    return 0


cdef inline Py_ssize_t packing_bytes(Py_ssize_t d) noexcept:
    """Return the scratch space for a tile's rows in float64, in float32 and as they are kept."""
    return 4 * TILE * (d + 3) * sizeof(float)


cdef inline void pack_as(
    const TileScreen* screen, const Rows* rows, Py_ssize_t start, Py_ssize_t count, double* buffer,
    float* spare, float* tile,
) noexcept nogil:
    cdef Ahead ahead = look_ahead(rows, start + count, TILE, 1 if screen.bits == 32 else 2)
    pack_rows(rows, start, count, buffer, tile if screen.bits == 32 else spare, &ahead)
    if screen.bits == 16:
        encode_int16(spare, rows.d, &screen.book, <int32_t*>tile, &ahead)
    elif HAS_DOT_8 and screen.bits == 8:
        encode_int8(spare, rows.d, DOT_8_BIAS, <int32_t*>tile, &ahead)


cdef inline bint encode_centers(
    TileScreen* screen, const Rows* frame, const double* centers, Py_ssize_t start,
    Py_ssize_t stop, char* scratch,
) noexcept nogil:
    """Put some centres in the codebook, and say whether all are short enough to have codes."""
    cdef Py_ssize_t c, lane, d = frame.d
    cdef double* buffer = <double*>take_scratch(&scratch, TILE * d * sizeof(double))
    cdef float* spare = <float*>take_scratch(&scratch, TILE * d * sizeof(float))
    for c in range(start, stop):
        if screen.wide_centers:
            shift(frame, centers + c * d, screen.wide_centers + c * padded_width(d))
        if screen.bits == 16:
            if not add_int16_center(frame, c, centers + c * d, &screen.book):
                return False
            continue
        lane = (c - start) % TILE
        if lane == 0:
            pack_tile(frame, centers + c * d, min(stop - c, <Py_ssize_t>TILE), buffer, spare)
            encode_int8(spare, d, 0, <int32_t*>scratch, NULL)
        if not add_int8_center(<int32_t*>scratch, lane, c, &screen.book):
            return False
    return True


cdef inline Py_ssize_t scores_bytes(Py_ssize_t most) noexcept:
    return 4 * (TILE + 5) * (most + LANES)


cdef inline void start_scores(
    Scores* scores, Rivals* rivals, Py_ssize_t most, char** scratch
) noexcept nogil:
    """Make room for lists of up to `most` centres."""
    cdef Py_ssize_t size = 4 * (most + LANES)
    scores.values = <float*>take_scratch(scratch, TILE * size)
    scores.excess = <float*>take_scratch(scratch, size)
    scores.residuals = <float*>take_scratch(scratch, size)
    scores.lengths = <float*>take_scratch(scratch, size)
    rivals.centers = <int32_t*>take_scratch(scratch, size)
    rivals.lanes = <unsigned*>take_scratch(scratch, size)
    rivals.ambiguous = 0


cdef inline void score_tile(
    const TileScreen* screen, const float* tile, const float* next_tile, const int32_t* centers,
    Py_ssize_t count, Scores* scores,
) noexcept nogil:
    """Score a list of centres that has been through `pad_list`."""
    cdef TopTwo top
    cdef Py_ssize_t c = 0
    cdef const int32_t* codes = <const int32_t*>tile
    cdef float* values = scores.values
    cdef Listing listing = Listing(centers, values, <const char*>(next_tile + 2 * TILE), 0)
    cdef Codebook book = screen.book
    start_top_two(&top)
    scores.centers, scores.count, scores.top = centers, count, top
    prefetch_bytes(next_tile, 2 * TILE * sizeof(float))
    if not centers:  # Never, but the compiler then drops the loops that take no list.
        return
    if screen.bits == 16:  # Winograd's product leaves no registers for `top`.
        compare_int16(&scores.top, codes, &book, count, &listing)
        return
    if HAS_DOT_8 and screen.bits == 8:
        compare_codes(&top, codes, &book, INT8, count, &listing)
        top.second[0] = top.second[1] = f_splat(0)  # Unused, so it need not be computed.
    else:
        while c + 4 <= count:
            compare_tile(&top, tile, screen.d, &screen.every, 0, 4, centers + c, values + c * TILE)
            c += 4
        if count & 2:
            compare_tile(&top, tile, screen.d, &screen.every, 0, 2, centers + c, values + c * TILE)
        if count & 1:
            c = count - 1
            compare_tile(&top, tile, screen.d, &screen.every, 0, 1, centers + c, values + c * TILE)
    scores.top = top


cdef inline void find_excess(Scores* scores) noexcept nogil:
    """Find each centre's least score over the limit."""
    cdef vf[2] less, value
    cdef vf[4] least
    cdef const float* values = scores.values
    cdef float* excess = scores.excess
    cdef Py_ssize_t group
    cdef int c, v
    for v in range(2):
        less[v] = f_sub(f_splat(0), f_load(scores.cutoff.limit + v * LANES))
    for group in range((scores.count + 3) // 4):
        for c in range(4):
            for v in range(2):  # Multiplying by 1 leaves the adders free for the minima.
                value[v] = f_load(values + (4 * group + c) * TILE + v * LANES)
                value[v] = f_fma(value[v], f_splat(1), less[v])
            least[c] = f_min(value[0], value[1])
        f_leasts(excess + 4 * group, least[0], least[1], least[2], least[3])


cdef inline void lower_excess(Scores* scores, const Codebook* book) noexcept nogil:
    """Lower each centre's excess by the greatest error that any lane has with it."""
    cdef PairErrors worst
    cdef vf excess
    cdef const CenterCode* code
    cdef const int32_t* centers = scores.centers
    cdef float* lengths = scores.lengths
    cdef float* residuals = scores.residuals
    cdef Codebook codes = book[0]
    cdef Py_ssize_t v, at
    take_worst(&scores.errors, &worst)
    for at in range(scores.count):
        code = code_of(&codes, centers[at])
        lengths[at], residuals[at] = code.length, code.residual
    for v in range((scores.count + LANES - 1) // LANES):
        at = v * LANES
        excess = f_load(scores.excess + at)
        excess = lowered(excess, &worst, 0, f_load(lengths + at), f_load(residuals + at))
        f_store(scores.excess + at, excess)


cdef inline vf tested_scores(
    const Scores* scores, bint int8, Py_ssize_t at, int half
) noexcept nogil:
    """Return what is compared with the limits in half a tile, for the centre at this place."""
    cdef vf values = f_load(scores.values + at * TILE + half * LANES)
    if not int8:
        return values
    return lowered(
        values, &scores.errors, half, f_splat(scores.lengths[at]), f_splat(scores.residuals[at])
    )


cdef inline void list_rivals(
    const Scores* scores, bint int8, unsigned lanes, Rivals* rivals
) noexcept nogil:
    """List the centres that are within the limit in some of these lanes."""
    cdef Py_ssize_t v, at, count = 0
    cdef vf value
    cdef unsigned places, within, once = 0, twice = 0
    cdef int half
    for v in range((scores.count + LANES - 1) // LANES):
        places = ~f_above(f_load(scores.excess + v * LANES), f_splat(0))
        places &= first_lanes(scores.count - v * LANES)
        while places:
            at = v * LANES + lowest_bit(places)
            places &= places - 1
            within = lanes
            for half in range(2):
                value = tested_scores(scores, int8, at, half)
                within &= ~(
                    f_above(value, f_load(scores.cutoff.limit + half * LANES)) << half * LANES
                )
            rivals.centers[count], rivals.lanes[count] = scores.centers[at], within
            count += within != 0
            twice |= once & within
            once |= within
    rivals.count, rivals.ambiguous = count, twice


cdef inline Py_ssize_t rivals_of(const Rivals* rivals, int lane, int32_t* out) noexcept nogil:
    """List one lane's rivals. `out` needs room for a vector more."""
    cdef vi bit = i_splat(<int32_t>(1u << lane))
    cdef Py_ssize_t v, at, count = 0
    cdef unsigned found
    for v in range((rivals.count + LANES - 1) // LANES):
        at = v * LANES
        found = i_same(i_and(i_load(<const int32_t*>rivals.lanes + at), bit), bit)
        count += keep_words(
            out + count, found & first_lanes(rivals.count - at), rivals.centers + at
        )
    return count


cdef inline void judge_tile(
    const TileScreen* screen, const float* tile, unsigned lanes, Scores* scores, int32_t* labels,
    Rivals* rivals, float* bounds,
) noexcept nogil:
    """Write each lane's best centre, list the rivals in these lanes, and renew any bounds."""
    cdef const int32_t* codes = <const int32_t*>tile
    cdef Cutoff* cutoff = &scores.cutoff
    cdef bint int8 = HAS_DOT_8 and screen.bits == 8
    cdef vf far = f_splat(MAX_LENGTH)
    cdef Py_ssize_t c
    cdef unsigned unsure = lanes, finite
    if int8:
        limit_int8(&scores.top, codes, &screen.book, labels, cutoff, &scores.errors)
        find_excess(scores)
        lower_excess(scores, &screen.book)
    else:
        if screen.bits == 16:
            unsure &= certify_int16(&scores.top, codes, &screen.book, labels, cutoff)
        else:
            unsure &= certify(&scores.top, tile, screen.d, labels, cutoff)
        if unsure or bounds:
            find_excess(scores)
    finite = f_above(far, cutoff.reach[0]) | f_above(far, cutoff.reach[1]) << LANES
    if finite != tile_lanes(TILE):  # A lane that has overflowed keeps every centre.
        unsure |= lanes & ~finite
        for c in range(scores.count):
            scores.excess[c] = -INFINITY
        for c in range(TILE):
            cutoff.limit[c] = cutoff.limit[c] if finite >> c & 1 else INFINITY
    rivals.ambiguous = 0
    if int8:
        list_rivals(scores, True, unsure, rivals)
    elif unsure:
        list_rivals(scores, False, unsure, rivals)
    rivals.ambiguous |= lanes & ~finite
    if bounds:
        renew_bounds(
            bounds, scores.centers, scores.count, scores.excess,
            f_greatest(f_max(cutoff.reach[0], cutoff.reach[1])), scores.residuals if int8 else NULL,
        )
