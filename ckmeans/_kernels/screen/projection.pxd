"""A short vector whose distances are lower bounds: p coordinates along orthonormal axes, then the
length of what they leave out. docs/error-bounds.md derives the bound on its rounding.
"""

from libc.math cimport sqrt, sqrtf

from ..runtime.simd cimport LANES, f_add, f_fma, f_load, f_splat, f_store, f_total, vf
from .rounding cimport UNDERFLOW_MARGIN, UNIT_ROUNDOFF


cdef extern from *:
    const double PROJECTION_ROUND_UP "1.01"  # For the products of two rounding errors.
    const float REST_ERRORS "4.0f"  # The error of the rest's square, in projection errors.


cdef enum:
    SUM_RUN = 32  # Products that are added up apart, which keeps the rounding error low.
    AXES_UNIT = 32  # A matrix of axes is padded to a multiple of this many columns.
    PROJECTION_ROUNDINGS = 8  # Those whose number does not grow with d.
    PRODUCT_ROWS = 6  # In a register tile.


cdef struct Projection:
    Py_ssize_t d
    Py_ssize_t p
    Py_ssize_t width  # p + 1, padded.
    const float* axes  # d x width, one axis a column. The other columns are zero.
    float error  # Bounds the distance of the computed coordinates from the true ones, over |v|.
    float middle  # Is taken from every rest, so that it needs few bits. It affects speed only.


cdef inline float projection_error(Py_ssize_t d, Py_ssize_t p) noexcept nogil:
    cdef double roundings = SUM_RUN + d / <double>SUM_RUN + PROJECTION_ROUNDINGS
    return <float>(sqrt(<double>p) * roundings * UNIT_ROUNDOFF * PROJECTION_ROUND_UP)


cdef inline void add_run(
    const float* rows, Py_ssize_t count, Py_ssize_t stride, Py_ssize_t start, Py_ssize_t stop,
    const float* matrix, Py_ssize_t width, int wide, float* out,
) noexcept nogil:
    cdef vf[PRODUCT_ROWS][4] total
    cdef vf[4] column
    cdef (const float*)[PRODUCT_ROWS] row
    cdef vf x
    cdef Py_ssize_t tile, j
    cdef float* place
    cdef int r, v
    for tile in range((count + PRODUCT_ROWS - 1) // PRODUCT_ROWS):
        for r in range(PRODUCT_ROWS):
            row[r] = rows + min(tile * PRODUCT_ROWS + r, count - 1) * stride
            for v in range(wide):
                total[r][v] = f_splat(0)
        for j in range(start, stop):
            for v in range(wide):
                column[v] = f_load(matrix + j * width + v * LANES)
            for r in range(PRODUCT_ROWS):
                x = f_splat(row[r][j])
                for v in range(wide):
                    total[r][v] = f_fma(x, column[v], total[r][v])
        for r in range(PRODUCT_ROWS):
            for v in range(wide):
                place = out + (tile * PRODUCT_ROWS + r) * width + v * LANES
                f_store(place, f_add(total[r][v], f_load(place)) if start else total[r][v])


cdef inline void multiply_floats(
    const float* rows, Py_ssize_t count, Py_ssize_t stride, Py_ssize_t d, const float* matrix,
    Py_ssize_t width, float* out,
) noexcept nogil:
    """Multiply rows by a d x width matrix. `out` needs room for whole register tiles."""
    cdef Py_ssize_t run, first, start, stop
    for run in range((d + SUM_RUN - 1) // SUM_RUN):
        first, start, stop = 0, run * SUM_RUN, min((run + 1) * SUM_RUN, d)
        while LANES == 16 and first + 4 * LANES <= width:  # Needs 32 registers.
            add_run(rows, count, stride, start, stop, matrix + first, width, 4, out + first)
            first += 4 * LANES
        while first < width:
            add_run(rows, count, stride, start, stop, matrix + first, width, 2, out + first)
            first += 2 * LANES


cdef inline float float_square(const float* v, Py_ssize_t d) noexcept nogil:
    """Return |v|^2, for a vector that is padded with zeros to whole pairs of vectors."""
    cdef vf even = f_splat(0), odd = even, x
    cdef Py_ssize_t j
    for j in range((d + 2 * LANES - 1) // (2 * LANES)):
        x = f_load(v + 2 * j * LANES)
        even = f_fma(x, x, even)
        x = f_load(v + (2 * j + 1) * LANES)
        odd = f_fma(x, x, odd)
    return f_total(f_add(even, odd))


cdef inline void project(
    const Projection* projection, const float* rows, Py_ssize_t count, Py_ssize_t stride,
    float* out, float* errors,
) noexcept nogil:
    """Write the rows' short vectors, and how far each may be from the true one.

    A row too long for float32 gets an error that is infinite or NaN.
    """
    cdef Py_ssize_t r, width = projection.width
    cdef float whole, rest, unsure
    multiply_floats(rows, count, stride, projection.d, projection.axes, width, out)
    for r in range(count):
        whole = float_square(rows + r * stride, projection.d)
        rest = sqrtf(max(whole - float_square(out + r * width, width), <float>0))
        out[r * width + projection.p] = rest - projection.middle
        unsure = REST_ERRORS * projection.error * whole + UNDERFLOW_MARGIN  # Of the rest's square.
        errors[r] = 2 * projection.error * sqrtf(whole) + unsure / max(rest, sqrtf(unsure))
