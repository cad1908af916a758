"""Float32 products of a few vectors that stay in the cache with many that stream through it.

Nothing is transposed or encoded. A score |c|^2 - 2 x.c is off by at most `product_slack` times
|x|^2 + |c|^2 (docs/error-bounds.md).
"""

from ..runtime.simd cimport LANES, f_fma, f_load, f_splat, f_totals, prefetch, vf
from .rounding cimport UNIT_ROUNDOFF


cdef enum:
    GROUP = 4  # Streamed vectors in a register tile.
    PRODUCT_ROUNDINGS = 32  # Those whose number does not grow with d.


cdef struct Held:  # The few vectors.
    const float* values  # `stride` apart, and padded with zeros, as the streamed ones must be.
    Py_ssize_t count
    Py_ssize_t stride
    Py_ssize_t pitch  # From one vector's products to the next's.


cdef inline float product_slack(Py_ssize_t d) noexcept nogil:
    return <float>(2 * (d / <double>LANES + PRODUCT_ROUNDINGS) * UNIT_ROUNDOFF)


cdef inline const char* multiply_tile(
    const Held* held, Py_ssize_t first, int tall, const float* group, bint with_squares,
    const char* later, Py_ssize_t pace, float* out,
) noexcept nogil:
    cdef vf[6][GROUP] total
    cdef vf[GROUP] values, squares
    cdef vf x
    cdef Py_ssize_t j, stride = held.stride
    cdef const float* rows = held.values + first * stride
    cdef int r, c, _line
    for c in range(GROUP):
        squares[c] = f_splat(0)
        for r in range(tall):
            total[r][c] = f_splat(0)
    for j in range(stride // LANES):
        for _line in range(LANES // 4):
            prefetch(later)
            later += pace
        for c in range(GROUP):
            values[c] = f_load(group + c * stride + j * LANES)
            if with_squares:
                squares[c] = f_fma(values[c], values[c], squares[c])
        for r in range(tall):
            x = f_load(rows + r * stride + j * LANES)
            for c in range(GROUP):
                total[r][c] = f_fma(x, values[c], total[r][c])
    if with_squares:
        f_totals(out, squares[0], squares[1], squares[2], squares[3])
    for r in range(tall):
        f_totals(
            out + (first + r + 1) * held.pitch, total[r][0], total[r][1], total[r][2], total[r][3]
        )
    return later


cdef inline void multiply_group(
    const Held* held, const float* group, const void* later, Py_ssize_t pace, float* out
) noexcept nogil:
    """Write the squares of GROUP vectors, and then their products with each held one.

    Meanwhile it fetches the memory from `later`, with requests `pace` bytes apart.
    """
    cdef Py_ssize_t i = 1
    later = multiply_tile(held, 0, 1, group, True, <const char*>later, pace, out)
    while LANES == 16 and i + 6 <= held.count:  # Needs 32 registers.
        later = multiply_tile(held, i, 6, group, False, <const char*>later, pace, out)
        i += 6
    while i + 2 <= held.count:
        later = multiply_tile(held, i, 2, group, False, <const char*>later, pace, out)
        i += 2
    if i < held.count:
        multiply_tile(held, i, 1, group, False, <const char*>later, pace, out)


cdef inline Py_ssize_t even_pace(const Held* held, Py_ssize_t item_size) noexcept nogil:
    """Return the pace that spreads the fetching of one group, with such items, over all tiles."""
    cdef Py_ssize_t sixes = (held.count - 1) // 6 if LANES == 16 else 0
    cdef Py_ssize_t tiles = 1 + sixes + (held.count - 6 * sixes) // 2
    return min((16 * item_size + tiles - 1) // tiles, 64)
