"""Let each row choose between its group's two centres, so that many groups split in one pass.

A dense row's side is the sign of its height above the plane between the centres, which takes one
product. The row is then skipped until the plane has tilted and slid by that height
(docs/error-bounds.md).
"""

cimport numpy as cnp
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memcmp, memcpy

from ..distance.exact cimport Square, closest, distance, set_square, sparse_distance, square
from ..rows.access cimport address, is_plain, prefetch_row, read_row, rows_ahead
from ..rows.rows cimport Rows
from ..rows.source cimport Source
from ..runtime.buffers cimport allocate, ints, sizes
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
from ..runtime.thread_pool cimport Block, ThreadPool
from ..screen.rounding cimport ROUND_DOWN, ROUND_UP, UNDERFLOW_MARGIN, UNIT_ROUNDOFF
from .base cimport BlockLog, Pass, set_label

cnp.import_array()


cdef extern from *:
    const double PLANE_ROUNDING "1e-15"  # Nine float64 roundings, for each column.
    const double PLANE_UNDERFLOW "1e-300"


cdef enum:
    PLANE_ROUNDINGS = 16  # Those whose number does not grow with d.
    WINDOW = 256  # Rows that are listed before they are measured.


cdef struct Plane:  # A row x has the height (x - origin).normal + offset.
    double offset
    double reach  # From the origin to the farther centre.
    double error  # A height is within this times (|x - origin| + reach)^2, plus `floor`.
    double floor
    double tilt  # The sums of the changes of the normal and of the offset, rounded up.
    double slide
    bint is_still  # No label can change in this pass.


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


cdef class PairSplit(Pass):
    """Rows edges[g] to edges[g + 1] get label 2g or 2g + 1. `compared` counts those measured."""

    cdef const Py_ssize_t* edges
    cdef const int32_t* frozen
    cdef Square* squares  # Of the centres, for sparse rows.
    cdef Plane* planes
    cdef double* vectors  # For each group: its origin, its normal, and the two centres of these.
    cdef double* radii  # For each row: its distance from the origin, rounded up.
    cdef double* leads  # Its height, plus the plane's tilt and slide when that was measured.
    cdef float* vectors32  # The origins and normals again, for wide float32 rows.
    cdef double rounding32  # Then the error of a height over its radius, and otherwise zero.
    cdef double underflow
    cdef bint placing

    def __init__(self, Source source not None, edges, frozen):
        """A group keeps its labels for as long as the caller sets its entry of `frozen`."""
        cdef Py_ssize_t groups = len(edges) - 1, n = source.rows.n, d = source.rows.d
        Pass.__init__(self, source, 2 * groups)
        self.memory += [edges, frozen]
        self.edges, self.frozen = sizes(edges, groups + 1), ints(frozen, groups)
        if self.edges[0] != 0 or self.edges[groups] != n:
            raise ValueError("the edges must span the rows")
        self.planes = <Plane*>allocate(self.memory, groups * sizeof(Plane), True)
        if self.rows.starts:
            self.squares = <Square*>allocate(self.memory, self.k * sizeof(Square))
        else:
            self.vectors = <double*>allocate(self.memory, 4 * groups * d * sizeof(double))
            self.radii = <double*>allocate(self.memory, 2 * n * sizeof(double))
            self.leads = self.radii + n
        self.underflow = PLANE_UNDERFLOW
        if not self.rows.starts and is_plain(&self.rows, cnp.NPY_FLOAT32) and 32 <= d < 1 << 16:
            self.vectors32 = <float*>allocate(self.memory, 2 * groups * d * sizeof(float))
            self.rounding32 = 2 * (d // LANES + 2 * PLANE_ROUNDINGS) * UNIT_ROUNDOFF
            self.underflow = UNDERFLOW_MARGIN
        self.scratch_size = d * sizeof(double)
        self.cut(n, 8 + self.rows.width / 2, 256, 16)

    cdef int prepare(self, ThreadPool pool) except -1:
        self.placing = True
        try:
            self.cut(self.k // 2, 50 + 2 * self.rows.d, 64, 1)
            pool.run(self)
        finally:
            self.placing = False
            self.cut(self.rows.n, 8 + self.rows.width / 2, 256, 16)
        return 0

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t group = 0, middle, stop, high = self.k // 2, start = block.start
        if self.placing:
            for group in range(block.start, block.stop):
                self.place(group, <double*>scratch)
            return
        while high - group > 1:
            middle = (group + high) // 2
            group, high = (middle, high) if self.edges[middle] <= start else (group, middle)
        while start < block.stop:
            stop = min(self.edges[group + 1], block.stop)
            if self.planes[group].is_still:
                pass
            elif self.rows.starts:
                self.label_sparse(&self.logs[block.index], group, start, stop, <double*>scratch)
            else:
                self.label_dense(&self.logs[block.index], group, start, stop, <double*>scratch)
            group, start = group + 1, stop

    cdef void place(self, Py_ssize_t group, double* normal) noexcept nogil:
        """Bring a group's plane up to date with its centres."""
        cdef Py_ssize_t j, d = self.rows.d
        cdef const double* pair = self.centers + 2 * group * d
        cdef Plane* plane = &self.planes[group]
        cdef double rounding = PLANE_ROUNDING * (d + PLANE_ROUNDINGS)
        cdef double first, second, inverse, offset
        cdef double* origin
        plane.is_still = self.frozen[group] and not self.fresh
        if plane.is_still:
            return
        if self.rows.starts:
            for j in range(2):
                set_square(&self.squares[2 * group + j], square(pair + j * d, d))
            return
        origin = self.vectors + 4 * group * d
        plane.is_still = not (self.fresh or memcmp(pair, origin + 2 * d, 16 * d))
        if plane.is_still:
            return
        memcpy(origin + 2 * d, pair, 16 * d)
        for j in range(d if self.fresh else 0):
            origin[j] = pair[j] / 2 + pair[d + j] / 2
            if self.vectors32:
                self.vectors32[2 * group * d + j] = <float>origin[j]
                origin[j] = self.vectors32[2 * group * d + j]
        first, second = distance(pair, origin, d), distance(pair + d, origin, d)
        inverse = distance(pair, pair + d, d)
        inverse = 1 / sqrt(inverse) if inverse > PLANE_UNDERFLOW else INFINITY
        for j in range(d):
            normal[j] = (pair[d + j] - pair[j]) * inverse
        offset = (first - second) / 2 * inverse
        if not self.fresh:
            plane.tilt = (plane.tilt + sqrt(distance(normal, origin + d, d))) * (1 + rounding)
            plane.slide = (plane.slide + fabs(offset - plane.offset)) * (1 + rounding)
        memcpy(origin + d, normal, 8 * d)
        for j in range(d if self.vectors32 else 0):
            self.vectors32[(2 * group + 1) * d + j] = <float>normal[j]
        plane.offset, plane.reach = offset, sqrt(max(first, second))
        plane.error, plane.floor = 2 * rounding * inverse, PLANE_UNDERFLOW * inverse

    cdef void label_dense(
        self, BlockLog* log, Py_ssize_t group, Py_ssize_t start, Py_ssize_t stop, double* buffer
    ) noexcept nogil:
        cdef Py_ssize_t[WINDOW] listed
        cdef double[WINDOW] heights, radii, errors
        cdef Py_ssize_t i, count, row, d = self.rows.d
        cdef const double* pair = self.centers + 2 * group * d
        cdef Plane plane = self.planes[group]
        cdef double grow = ROUND_UP + self.rounding32, span
        cdef int32_t side
        while start < stop:
            count = self.list_unsure(&plane, start, min(start + WINDOW, stop), listed)
            log.compared += count
            if self.rounding32:
                self.measure32(group, listed, count, heights, radii)
            elif d == 2:
                self.measure(group, listed, count, 2, buffer, heights, radii)
            elif d == 3:
                self.measure(group, listed, count, 3, buffer, heights, radii)
            else:
                self.measure(group, listed, count, d, buffer, heights, radii)
            for i in range(count):
                heights[i] += plane.offset
                radii[i] = sqrt(radii[i] + self.underflow) * grow
                span = radii[i] + plane.reach
                errors[i] = plane.error * span * span + plane.floor + self.rounding32 * radii[i]
            for i in range(count):
                row, side = listed[i], heights[i] > 0
                self.radii[row] = radii[i]
                self.leads[row] = ROUND_DOWN * (
                    fabs(heights[i]) - errors[i] + radii[i] * plane.tilt + plane.slide
                )
                if not fabs(heights[i]) > errors[i]:
                    side = closest(read_row(&self.rows, row, buffer), pair, d, NULL, 2, NULL)
                    self.leads[row] = 0
                set_label(log, self.label, row, 2 * <int32_t>group + side if side >= 0 else side)
            start += WINDOW

    cdef inline void measure(
        self, Py_ssize_t group, const Py_ssize_t* listed, Py_ssize_t count, Py_ssize_t d,
        double* buffer, double* heights, double* squares,
    ) noexcept nogil:
        cdef Rows rows = self.rows
        cdef const double* origin = self.vectors + 4 * group * d
        cdef Py_ssize_t i, ahead = rows_ahead(&rows)
        cdef bint in_order = self.fresh and not rows.index  # The processor fetches these itself.
        for i in range(count):
            if (d > 8 or rows.index) and i + ahead < count and not in_order:
                prefetch_row(&rows, listed[i + ahead])
            heights[i] = height_of(
                read_row(&rows, listed[i], buffer), origin, origin + d, d, squares + i
            )

    cdef inline void measure32(
        self, Py_ssize_t group, const Py_ssize_t* listed, Py_ssize_t count, double* heights,
        double* squares,
    ) noexcept nogil:
        """The same in float32, two rows at a time, read where they lie."""
        cdef Py_ssize_t i, j, pair, d = self.rows.d, whole = d // LANES * LANES
        cdef const float* origin = self.vectors32 + 2 * group * d
        cdef const float* normal = origin + d
        cdef (const float*)[2] x, later
        cdef vf[2] height, total
        cdef vf gap
        cdef float[4] sums
        cdef int r
        for pair in range((count + 1) // 2):
            for r in range(2):
                i = 2 * pair + r
                x[r] = <const float*>address(&self.rows, listed[min(i, count - 1)])
                later[r] = <const float*>address(&self.rows, listed[min(i + 4, count - 1)])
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

    cdef inline Py_ssize_t list_unsure(
        self, const Plane* plane, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t* listed
    ) noexcept nogil:
        """List the rows whose lead the plane may have used up. NaN lists a row."""
        cdef Py_ssize_t at, count = 0
        cdef vd radius, span, spent
        cdef unsigned sure, lanes
        cdef int v
        while not self.fresh and start + 32 <= stop:
            sure = 0
            for v in range(32 // HALF):
                at = start + v * HALF
                radius = d_load(self.radii + at)
                span = d_add(radius, d_splat(plane.reach))
                spent = d_fma(radius, d_splat(plane.tilt), d_splat(plane.slide + plane.floor))
                spent = d_fma(d_mul(span, span), d_splat(plane.error), spent)
                sure |= d_above(d_load(self.leads + at), spent) << (v * HALF)
            lanes = ~sure
            while lanes:
                listed[count] = start + lowest_bit(lanes)
                count += 1
                lanes &= lanes - 1
            start += 32
        for at in range(start, stop):
            listed[count] = at
            count += self.fresh or not self.leads[at] > (
                self.radii[at] * plane.tilt + plane.slide + plane.floor
                + plane.error * (self.radii[at] + plane.reach) * (self.radii[at] + plane.reach)
            )
        return count

    cdef void label_sparse(
        self, BlockLog* log, Py_ssize_t group, Py_ssize_t start, Py_ssize_t stop, double* buffer
    ) noexcept nogil:
        cdef int32_t first = 2 * <int32_t>group
        cdef const double* pair = self.centers + first * self.rows.d
        cdef Py_ssize_t i
        cdef bint side
        for i in range(start, stop):
            side = (
                sparse_distance(&self.rows, i, pair + self.rows.d, &self.squares[first + 1], buffer)
                < sparse_distance(&self.rows, i, pair, &self.squares[first], buffer)
            )
            set_label(log, self.label, i, first + side)
