"""Score a tile of integer codes against centres, one row a lane.

A vector v is stored as its code step * q, with two or four entries of q in each word. A tile is
`words` runs of TILE words, then a run of steps, one of the codes' squares and, in 8 bits, one of
residuals. A score is the squared distance between two codes, less the row's own square.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from ..runtime.buffers cimport allocate
from ..runtime.simd cimport (
    LANES,
    f_fma,
    f_from_i,
    f_load,
    f_mul,
    f_splat,
    f_store,
    i_dot_16,
    i_dot_8,
    i_load,
    i_splat,
    prefetch,
    round_up,
    vf,
    vi,
)
from .float_tiles cimport TILE, TopTwo, rank


cdef enum:
    WORDS_AHEAD = 1024  # How early tiles that are taken in order are fetched.


cdef struct CenterCode:  # Its words follow it.
    int32_t label
    float step  # Times -2.
    float square
    float residual  # In 8 bits: the code's distance from its vector, and its length, rounded up.
    float length
    int32_t offset  # Added to a product, it undoes the bias of a row's bytes.


cdef struct Codebook:  # After the `count` centres comes one that is infinitely far, to pad lists.
    Py_ssize_t count
    Py_ssize_t words
    Py_ssize_t stride  # In bytes.
    char* codes
    float code_error  # In 16 bits: a code's distance from its vector v, over |v|.
    float longest  # And the greatest length of a centre.


cdef struct Listing:
    const int32_t* centers
    float* scores  # TILE for each centre.
    const int32_t* next_tile  # To fetch meanwhile.


cdef inline Py_ssize_t coded_height(Py_ssize_t words, bint int8) noexcept nogil:
    return words + 2 + int8


cdef inline CenterCode* code_of(const Codebook* book, Py_ssize_t c) noexcept nogil:
    return <CenterCode*>(book.codes + c * book.stride)


cdef inline int lay_out_codebook(
    Codebook* book, Py_ssize_t k, Py_ssize_t d, bint int8, list owner
) except -1:
    cdef int32_t c
    book.count, book.words = k, (d + 3) // 4 if int8 else (d + 1) // 2
    book.stride = sizeof(CenterCode) + 4 * book.words
    book.codes = <char*>allocate(owner, (k + 1) * book.stride, True)
    for c in range(k):
        code_of(book, c).label = c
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


cdef inline void compare_few(
    TopTwo* top, const int32_t* tile, const Codebook* book, bint int8, Py_ssize_t first, int count,
    const Listing* listing,
) noexcept nogil:
    """Rank `count` centres from `first`: a constant up to 8, so that all stays in registers."""
    cdef vi[16] total
    cdef (const CenterCode*)[8] codes
    cdef vi center, row
    cdef Py_ssize_t j, words = book.words
    cdef const float* steps = <const float*>tile + words * TILE
    cdef const int32_t* later = listing.next_tile if listing else tile + WORDS_AHEAD
    cdef float* scores = listing.scores + first * TILE if listing else NULL
    cdef bint keep = listing != NULL
    cdef int c, v
    for c in range(count):
        codes[c] = code_of(book, listing.centers[first + c] if listing else first + c)
        total[2 * c] = total[2 * c + 1] = i_splat(codes[c].offset if int8 else 0)
    for j in range(words):
        for v in range((TILE + 15) // 16):  # A listing's caller has fetched two runs.
            prefetch(later + (j + 2) * TILE + 16 * v)
        for c in range(count):
            center = i_splat((<const int32_t*>(codes[c] + 1))[j])
            for v in range(2):
                row = i_load(tile + j * TILE + v * LANES)
                total[2 * c + v] = (
                    i_dot_8(total[2 * c + v], row, center) if int8
                    else i_dot_16(total[2 * c + v], row, center)
                )
    rank_products(top, total, &codes[0], min(count, 4), steps, scores, keep)
    if count > 4:
        rank_products(top, &total[8], &codes[4], count - 4, steps, scores + 4 * TILE, keep)


cdef inline void compare_codes(
    TopTwo* top, const int32_t* tile, const Codebook* book, bint int8, Py_ssize_t count,
    const Listing* listing,
) noexcept nogil:
    """Rank the first `count` centres, or else so many of a listing, which is padded to fours."""
    cdef Py_ssize_t c = 0
    if listing:
        count = round_up(count, 4)
    while LANES == 16 and c + 8 <= count:  # Needs 32 registers.
        compare_few(top, tile, book, int8, c, 8, listing)
        c += 8
    while c + 4 <= count:
        compare_few(top, tile, book, int8, c, 4, listing)
        c += 4
    if listing:
        return
    if count - c == 3:
        compare_few(top, tile, book, int8, c, 3, NULL)
    elif count - c == 2:
        compare_few(top, tile, book, int8, c, 2, NULL)
    elif count - c == 1:
        compare_few(top, tile, book, int8, c, 1, NULL)
