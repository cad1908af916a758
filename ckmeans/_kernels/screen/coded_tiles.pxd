"""Score a tile of integer codes against centres, one row a lane.

A vector v is stored as its code step * q, with two or four entries of q in each word. A tile is
`words` runs of TILE words, then a run of steps, one of the codes' squares and, in 8 bits, one of
residuals. A score is the squared distance between two codes, less the row's own square.
"""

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
    vf,
    vi,
)
from .float_tiles cimport TILE, TopTwo, rank


cdef struct Codebook:
    Py_ssize_t count
    Py_ssize_t words
    int32_t* codes  # Word j of centre c is codes[c * words + j].
    float* steps  # Times -2.
    float* squares
    float code_error  # In 16 bits: a code's distance from its vector v, over |v|.
    float* residuals  # In 8 bits: that distance itself, and the code's length, both rounded up.
    float* lengths
    int32_t* offsets  # Added to a product, it undoes the bias of a row's bytes.


cdef inline Py_ssize_t coded_height(Py_ssize_t words, bint int8) noexcept nogil:
    return words + 2 + int8


cdef inline int lay_out_codebook(
    Codebook* book, Py_ssize_t k, Py_ssize_t d, bint int8, list owner
) except -1:
    book.count, book.words = k, (d + 3) // 4 if int8 else (d + 1) // 2
    book.codes = <int32_t*>allocate(owner, 4 * k * (book.words + 5), True)
    book.offsets = book.codes + k * book.words
    book.steps = <float*>book.offsets + k
    book.squares, book.residuals, book.lengths = (
        book.steps + k, book.steps + 2 * k, book.steps + 3 * k
    )
    return 0


cdef inline void compare_few(
    TopTwo* top, const int32_t* tile, const Codebook* book, bint int8, Py_ssize_t first, int count,
    const int32_t* picks, float* scores,
) noexcept nogil:
    """Rank `count` centres from `first`: a constant up to 8, so that all stays in registers."""
    cdef vi[8][2] total
    cdef Py_ssize_t[8] ids
    cdef (const int32_t*)[8] codes
    cdef vi center, row
    cdef vf value
    cdef const float* steps = <const float*>tile + book.words * TILE
    # Calls fetch the next tile's two halves by turns.
    cdef const int32_t* later = (
        tile + coded_height(book.words, int8) * TILE + (first // count & 1) * LANES
    )
    cdef Py_ssize_t j
    cdef int c, v
    for c in range(count):
        ids[c] = picks[first + c] if picks else first + c
        codes[c] = book.codes + ids[c] * book.words
        total[c][0] = total[c][1] = i_splat(book.offsets[ids[c]] if int8 else 0)
    for j in range(book.words):
        if picks:
            prefetch(later + j * TILE)
        for c in range(count):
            center = i_splat(codes[c][j])
            for v in range(2):
                row = i_load(tile + j * TILE + v * LANES)
                total[c][v] = (
                    i_dot_8(total[c][v], row, center) if int8
                    else i_dot_16(total[c][v], row, center)
                )
    for c in range(count):
        for v in range(2):
            value = f_mul(f_from_i(total[c][v]), f_load(steps + v * LANES))
            value = f_fma(value, f_splat(book.steps[ids[c]]), f_splat(book.squares[ids[c]]))
            rank(top, v, value, <int32_t>ids[c])
            if picks:
                f_store(scores + (first + c) * TILE + v * LANES, value)


cdef inline void compare_codes(
    TopTwo* top, const int32_t* tile, const Codebook* book, bint int8, Py_ssize_t count,
    const int32_t* picks, float* scores,
) noexcept nogil:
    """Rank the first `count` centres, or else so many `picks`, whose scores are written too."""
    cdef Py_ssize_t c = 0
    while LANES == 16 and c + 8 <= count:  # Needs 32 registers.
        compare_few(top, tile, book, int8, c, 8, picks, scores)
        c += 8
    while c + 4 <= count:
        compare_few(top, tile, book, int8, c, 4, picks, scores)
        c += 4
    if count - c == 3:
        compare_few(top, tile, book, int8, c, 3, picks, scores)
    elif count - c == 2:
        compare_few(top, tile, book, int8, c, 2, picks, scores)
    elif count - c == 1:
        compare_few(top, tile, book, int8, c, 1, picks, scores)
