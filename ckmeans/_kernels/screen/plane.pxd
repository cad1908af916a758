"""Find a dense row's side of the plane between two centres, by its height above that plane.

That takes one product. The row can then be skipped until the plane has tilted and slid by its
height (docs/error-bounds.md).
"""

cimport numpy as cnp
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memcmp, memcpy

from ..distance.exact cimport closest_to_row, distance
from ..rows.access cimport address, is_plain, prefetch_row, read_row, rows_ahead
from ..rows.rows cimport Rows
from ..runtime.simd cimport (
    HALF,
    LANES,
    d_above,
    d_add,
    d_fma,
    d_load,
    d_mul,
    d_splat,
    d_sub,
    d_total,
    f_fma,
    f_load,
    f_splat,
    f_sub,
    f_totals,
    lowest_bit,
    prefetch,
    vd,
    vf,
)
from .rounding cimport ROUND_DOWN, ROUND_UP, UNDERFLOW_MARGIN, UNIT_ROUNDOFF


cdef extern from *:
    const double PLANE_ROUNDING "1e-15"  # Nine float64 roundings, for each column.
    const double PLANE_UNDERFLOW "1e-300"


cdef enum:
    PLANE_ROUNDINGS = 16  # Those whose number does not grow with d.
    WINDOW = 256  # The most rows that are listed before they are measured.


cdef struct Plane:  # A row x has the height (x - origin).normal + offset.
    double* origin  # Then the normal, and the two centres that it was placed between.
    float* origin32  # The origin and the normal again, for wide float32 rows. Otherwise NULL.
    double offset
    double reach  # From the origin to the farther centre.
    double error  # A height is within this times (|x - origin| + reach)^2, plus `floor`.
    double floor
    double tilt  # The sums of the changes of the normal and of the offset, rounded up.
    double slide


cdef struct Leads:  # For each row.
    double* radii  # Its distance from the origin, rounded up.
    double* leads  # Its height, plus the plane's tilt and slide when that was measured.


cdef inline bint takes_float32(const Rows* rows) noexcept nogil:
    return is_plain(rows, cnp.NPY_FLOAT32) and 32 <= rows.d < 1 << 16


cdef inline bint place(
    Plane* plane, const double* pair, Py_ssize_t d, bint first_time, double* normal
) noexcept nogil:
    """Bring a plane up to date with its centres, and say whether they have moved."""
    cdef double first, second, inverse, offset, rounding = PLANE_ROUNDING * (d + PLANE_ROUNDINGS)
    cdef double* origin = plane.origin
    cdef float* origin32 = plane.origin32
    cdef Py_ssize_t j
    if not (first_time or memcmp(pair, origin + 2 * d, 16 * d)):
        return False
    memcpy(origin + 2 * d, pair, 16 * d)
    for j in range(d if first_time else 0):
        origin[j] = pair[j] / 2 + pair[d + j] / 2
        if origin32:
            origin32[j] = <float>origin[j]
            origin[j] = origin32[j]
    first, second = distance(pair, origin, d), distance(pair + d, origin, d)
    inverse = distance(pair, pair + d, d)
    inverse = 1 / sqrt(inverse) if inverse > PLANE_UNDERFLOW else INFINITY
    for j in range(d):
        normal[j] = (pair[d + j] - pair[j]) * inverse
    offset = (first - second) / 2 * inverse
    if not first_time:
        plane.tilt = (plane.tilt + sqrt(distance(normal, origin + d, d))) * (1 + rounding)
        plane.slide = (plane.slide + fabs(offset - plane.offset)) * (1 + rounding)
    memcpy(origin + d, normal, 8 * d)
    for j in range(d if origin32 else 0):
        origin32[d + j] = <float>normal[j]
    plane.offset, plane.reach = offset, sqrt(max(first, second))
    plane.error, plane.floor = 2 * rounding * inverse, PLANE_UNDERFLOW * inverse
    return True


cdef inline Py_ssize_t list_unsure(
    const Plane* plane, Leads known, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t* listed
) noexcept nogil:
    """List the rows whose lead the plane may have used up. NaN lists a row.

    It reads whole vectors, so both arrays need room for 32 more.
    """
    cdef Py_ssize_t at, count = 0
    cdef vd radius, span, spent
    cdef unsigned sure, lanes
    cdef int v
    while start < stop:
        sure = 0 if start + 32 <= stop else ~0u << (stop - start)
        for v in range(32 // HALF):
            at = start + v * HALF
            radius = d_load(known.radii + at)
            span = d_add(radius, d_splat(plane.reach))
            spent = d_fma(radius, d_splat(plane.tilt), d_splat(plane.slide + plane.floor))
            spent = d_fma(d_mul(span, span), d_splat(plane.error), spent)
            sure |= d_above(d_load(known.leads + at), spent) << (v * HALF)
        lanes = ~sure
        while lanes:
            listed[count] = start + lowest_bit(lanes)
            count += 1
            lanes &= lanes - 1
        start += 32
    return count


cdef inline double height_of(
    const double* x, const double* origin, const double* normal, Py_ssize_t d, double* squared
) noexcept nogil:
    """Return (x - origin).normal, and write |x - origin|^2."""
    cdef vd gap, heights = d_splat(0), squares = heights
    cdef double height = 0, total = 0
    cdef Py_ssize_t j, at = d // HALF * HALF
    cdef int v
    if d >= HALF:
        for j in range(d // HALF):
            gap = d_sub(d_load(x + j * HALF), d_load(origin + j * HALF))
            heights = d_fma(gap, d_load(normal + j * HALF), heights)
            squares = d_fma(gap, gap, squares)
        height, total = d_total(heights), d_total(squares)
    for v in range(HALF - 1):  # Unrolled, with none of a vector loop's set-up.
        if at + v == d:
            break
        height += (x[at + v] - origin[at + v]) * normal[at + v]
        total += (x[at + v] - origin[at + v]) * (x[at + v] - origin[at + v])
    squared[0] = total
    return height


cdef inline void measure32(
    const Rows* rows, const float* origin, const Py_ssize_t* listed, Py_ssize_t count,
    Py_ssize_t available, double* heights, double* squares,
) noexcept nogil:
    """The same in float32, two rows at a time, read where they lie."""
    cdef Py_ssize_t i, j, pair, d = rows.d, whole = d // LANES * LANES
    cdef const float* normal = origin + d
    cdef (const float*)[2] x, later
    cdef vf[2] height, total
    cdef vf gap
    cdef float[4] sums
    cdef int r
    for pair in range((count + 1) // 2):
        for r in range(2):
            i = 2 * pair + r
            x[r] = <const float*>address(rows, listed[min(i, count - 1)])
            later[r] = <const float*>address(rows, listed[min(i + 4, available - 1)])
            height[r] = total[r] = f_splat(0)
        for j in range(d // LANES):
            for r in range(2):
                prefetch(later[r] + j * LANES)
                gap = f_sub(f_load(x[r] + j * LANES), f_load(origin + j * LANES))
                height[r] = f_fma(gap, f_load(normal + j * LANES), height[r])
                total[r] = f_fma(gap, gap, total[r])
        f_totals(sums, height[0], height[1], total[0], total[1])
        for r in range(2):
            for j in range(whole, d):
                sums[r] += (x[r][j] - origin[j]) * normal[j]
                sums[2 + r] += (x[r][j] - origin[j]) * (x[r][j] - origin[j])
            heights[2 * pair + r], squares[2 * pair + r] = sums[r], sums[2 + r]


cdef inline void find_sides(
    const Rows* rows, Py_ssize_t d, const Plane* placed, Leads known, const Py_ssize_t* listed,
    Py_ssize_t count, Py_ssize_t available, double* buffer, int32_t* sides,
) noexcept nogil:
    """Write the sides of the first `count` listed rows, or -1 for no finite distance.

    Those up to `available` come next, and are fetched.
    """
    cdef double[WINDOW] heights, radii, errors
    cdef Plane plane = placed[0]
    cdef Py_ssize_t i, row, ahead = rows_ahead(rows)
    cdef double span, rounding32 = 0, underflow = PLANE_UNDERFLOW
    if plane.origin32:
        rounding32 = 2 * (d // LANES + 2 * PLANE_ROUNDINGS) * UNIT_ROUNDOFF
        underflow = UNDERFLOW_MARGIN
        measure32(rows, plane.origin32, listed, count, available, heights, radii)
    for i in range(0 if plane.origin32 else count):
        if (d > 8 or rows.index) and i + ahead < available:
            prefetch_row(rows, listed[i + ahead])
        heights[i] = height_of(
            read_row(rows, listed[i], buffer), plane.origin, plane.origin + d, d, radii + i
        )
    for i in range(count):
        heights[i] += plane.offset
        radii[i] = sqrt(radii[i] + underflow) * (ROUND_UP + rounding32)
        span = radii[i] + plane.reach
        errors[i] = plane.error * span * span + plane.floor + rounding32 * radii[i]
    for i in range(count):
        row, sides[i] = listed[i], heights[i] > 0
        known.radii[row] = radii[i]
        known.leads[row] = ROUND_DOWN * (
            fabs(heights[i]) - errors[i] + radii[i] * plane.tilt + plane.slide
        )
        if not fabs(heights[i]) > errors[i]:
            sides[i] = closest_to_row(rows, row, buffer, plane.origin + 2 * d, NULL, 2, NULL)
            known.leads[row] = 0
