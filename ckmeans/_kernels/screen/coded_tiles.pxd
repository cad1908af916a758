"""Score a tile of integer codes against centres, one row a lane.

A vector v is stored as its code step * q, with two or four entries of q in each word. A tile is
`words` runs of TILE words and a run of steps. Then come the codes' squares and residuals in 8 bits,
or their lengths and any offsets in 16. A score is the squared distance between two codes, less the
row's own square.

Winograd's product takes two words at a time, as (x0 + c1).(x1 + c0) - x0.x1 - c0.c1. The last two
terms are the row's and the centre's offsets, so two additions replace one multiplication.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from ..runtime.buffers cimport allocate
from ..runtime.simd cimport (
    DOT_8_IN_HALVES,
    LANES,
    f_fma,
    f_from_i,
    f_load,
    f_mul,
    f_splat,
    f_store,
    i_add,
    i_add_16,
    i_dot_16,
    i_dot_8,
    i_dot_8_widen,
    i_load,
    i_splat,
    prefetch,
    round_up,
    vf,
    vi,
)
from .bundles cimport BUNDLE, add_to_bundle, count_bundles
from .float_tiles cimport TILE, TopTwo, rank


cdef enum Product:
    INT8
    INT16
    WINOGRAD


cdef enum:
    HAS_WINOGRAD = LANES // 16  # With narrower vectors it gains nothing.
    GROUP = 4 + 4 * (LANES // 16)  # Centres that are taken together. Eight need 32 registers.
    FULL_PACE = 4 * TILE // ((TILE + 15) // 16)  # It fetches a whole tile during one group.


cdef struct CenterCode:  # Its words follow it.
    int32_t label
    float step  # Times -2.
    float square
    float residual  # The code's distance from its vector; in 16 bits, over the vector's length.
    float length
    int32_t offset  # Added to a product, it undoes the bias of a row's bytes, or c0.c1.


cdef struct Codebook:  # After the `count` centres comes one that is infinitely far, to pad lists.
    Py_ssize_t count
    Py_ssize_t words
    Py_ssize_t bundles  # In 8 bits.
    CenterCode** codes
    bint winograd  # This and the rest are for 16 bits.
    float step_error  # A code's distance from its vector, in steps.
    float code_error  # The greatest residual of a centre, and the greatest length.
    float longest


cdef struct Listing:
    const int32_t* centers
    float* scores  # TILE for each centre.
    const char* later  # Fetched meanwhile, and slowly: a processor drops a burst of requests.
    Py_ssize_t pace  # Bytes from one request to the next.


cdef inline Py_ssize_t coded_height(const Codebook* book, bint int8) noexcept nogil:
    return book.words + 2 + (int8 or book.winograd)


cdef inline CenterCode* code_of(const Codebook* book, Py_ssize_t c) noexcept nogil:
    return book.codes[c]


cdef inline int lay_out_codebook(
    Codebook* book, Py_ssize_t k, Py_ssize_t d, bint int8, list owner
) except -1:
    cdef int32_t c
    book.count, book.words = k, (d + 3) // 4 if int8 else (d + 1) // 2
    book.bundles = count_bundles(d, 4)
    cdef Py_ssize_t size = sizeof(CenterCode) + 4 * book.words
    cdef char* space = <char*>allocate(owner, (k + 1) * size, True)
    book.codes = <CenterCode**>allocate(owner, (k + 1) * sizeof(void*))
    for c in range(k + 1):
        book.codes[c] = <CenterCode*>(space + c * size)
        book.codes[c].label = c if c < k else 0
    code_of(book, k).square = INFINITY
    return 0


cdef inline void rank_products(
    TopTwo* top, const vi* total, const CenterCode** codes, int count, const float* steps,
    float* scores, bint keep,
) noexcept nogil:
    """Turn up to four centres' products into scores. GCC would not unroll a longer loop."""
    cdef vf value
    cdef int c, v
    for c in range(count):
        for v in range(2):
            value = f_mul(f_from_i(total[2 * c + v]), f_load(steps + v * LANES))
            value = f_fma(value, f_splat(codes[c].step), f_splat(codes[c].square))
            rank(top, v, value, codes[c].label)
            if keep:
                f_store(scores + c * TILE + v * LANES, value)


cdef inline bint takes_winograd(Product product, int c) noexcept nogil:
    """Three centres in four keep both the adders and the multipliers busy."""
    return product == WINOGRAD and c & 3 != 3


cdef inline vi word_of(const CenterCode* code, Py_ssize_t j) noexcept nogil:
    return i_splat((<const int32_t*>(code + 1))[j])


cdef inline const char* fetch_run(
    const Listing* listing, const char* run, Py_ssize_t pace
) noexcept nogil:
    cdef int _line
    for _line in range((TILE + 15) // 16 if listing else 0):
        prefetch(run)
        run += pace
    return run


cdef inline vi add_two_words(
    vi total, const int32_t* rows, vi first, vi second, bint winograd
) noexcept nogil:
    cdef vi x0 = i_load(rows), x1 = i_load(rows + TILE)
    if winograd:
        return i_dot_16(total, i_add_16(x0, second), i_add_16(x1, first))
    return i_dot_16(i_dot_16(total, x0, first), x1, second)


cdef inline void add_word_pairs(
    vi* total, const int32_t* rows, const CenterCode** codes, int count, Py_ssize_t j
) noexcept nogil:
    """Take in words j and j + 1 for up to four centres."""
    cdef int c, v
    for c in range(count):
        for v in range(2):
            total[2 * c + v] = add_two_words(
                total[2 * c + v], rows + v * LANES, word_of(codes[c], j), word_of(codes[c], j + 1),
                takes_winograd(WINOGRAD, c),
            )


cdef inline void add_bundle(
    vi* total, const int32_t* rows, const CenterCode** codes, int count, Py_ssize_t j
) noexcept nogil:
    """Take in the 8-bit words from j, for up to four centres."""
    cdef vi[8] halves
    cdef int word, c, v
    for word in range(BUNDLE):
        for c in range(count):
            for v in range(2):
                halves[2 * c + v] = add_to_bundle(
                    &halves[2 * c + v], word, i_load(rows + word * TILE + v * LANES),
                    word_of(codes[c], j + word),
                )
    for c in range(2 * count):
        total[c] = i_dot_8_widen(total[c], halves[c])


cdef inline void compare_few(
    TopTwo* top, const int32_t* tile, const Codebook* book, Product product, Py_ssize_t first,
    int count, Listing* listing,
) noexcept nogil:
    """Rank `count` centres from `first`: a constant up to 8, so that all stays in registers."""
    cdef vi[16] total
    cdef (const CenterCode*)[8] codes
    cdef vi center, row
    cdef Py_ssize_t j, words = book.words, pairs = words // 2 if product == WINOGRAD else 0
    cdef const float* steps = <const float*>tile + words * TILE
    cdef const char* later = listing.later if listing else NULL
    cdef Py_ssize_t pace = listing.pace if listing else 0
    cdef float* scores = listing.scores + first * TILE if listing else NULL
    cdef Py_ssize_t bundles = book.bundles if DOT_8_IN_HALVES and product == INT8 else 0
    cdef bint keep = listing != NULL
    cdef int c, v, _word
    for c in range(count):
        codes[c] = code_of(book, listing.centers[first + c] if listing else first + c)
        total[2 * c] = total[2 * c + 1] = i_splat(codes[c].offset if product == INT8 else 0)
        for v in range(2 if takes_winograd(product, c) else 0):
            row = i_load(tile + (words + 2) * TILE + v * LANES)
            total[2 * c + v] = i_add(row, i_splat(codes[c].offset))
    if product == WINOGRAD:
        later = fetch_run(listing, later, pace)
    for j in range(pairs):
        later = fetch_run(listing, later, pace)
        later = fetch_run(listing, later, pace)
        add_word_pairs(total, tile + 2 * j * TILE, &codes[0], min(count, 4), 2 * j)
        add_word_pairs(&total[8], tile + 2 * j * TILE, &codes[4], count - 4, 2 * j)
    for j in range(bundles):
        for _word in range(BUNDLE):
            later = fetch_run(listing, later, pace)
        add_bundle(total, tile + BUNDLE * j * TILE, &codes[0], count, BUNDLE * j)
    for j in range(2 * pairs + BUNDLE * bundles, words):
        later = fetch_run(listing, later, pace)
        for c in range(count):
            center = word_of(codes[c], j)
            for v in range(2):
                row = i_load(tile + j * TILE + v * LANES)
                total[2 * c + v] = (
                    i_dot_8(total[2 * c + v], row, center) if product == INT8
                    else i_dot_16(total[2 * c + v], row, center)
                )
    if listing:
        listing.later = later
    cdef TopTwo ranks = top[0]  # In registers only now: the products need them all.
    rank_products(&ranks, total, &codes[0], min(count, 4), steps, scores, keep)
    if count > 4:
        rank_products(&ranks, &total[8], &codes[4], count - 4, steps, scores + 4 * TILE, keep)
    top[0] = ranks


cdef inline void compare_codes(
    TopTwo* top, const int32_t* tile, const Codebook* book, Product product, Py_ssize_t count,
    Listing* listing,
) noexcept nogil:
    """Rank the first `count` centres, or else so many of a listing, which is padded to fours."""
    cdef Py_ssize_t c = 0
    if listing:
        listing.pace = (FULL_PACE - 1) // ((count + GROUP - 1) // GROUP) + 1
        count = round_up(count, 4)
    while GROUP == 8 and c + 8 <= count:
        compare_few(top, tile, book, product, c, 8, listing)
        c += 8
    while c + 4 <= count:
        compare_few(top, tile, book, product, c, 4, listing)
        c += 4
    if listing:
        return
    if count - c == 3:
        compare_few(top, tile, book, product, c, 3, NULL)
    elif count - c == 2:
        compare_few(top, tile, book, product, c, 2, NULL)
    elif count - c == 1:
        compare_few(top, tile, book, product, c, 1, NULL)


cdef inline void compare_int16(
    TopTwo* top, const int32_t* tile, const Codebook* book, Py_ssize_t count, Listing* listing
) noexcept nogil:
    if HAS_WINOGRAD and book.winograd:
        compare_codes(top, tile, book, WINOGRAD, count, listing)
    else:
        compare_codes(top, tile, book, INT16, count, listing)
