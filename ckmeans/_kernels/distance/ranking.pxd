"""Keep a row's few nearest centres in order."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from ..runtime.simd cimport (
    LANES,
    bit_count,
    f_above,
    f_fma,
    f_greatest,
    f_least,
    f_load,
    f_max,
    f_min,
    f_splat,
    f_store,
    vf,
)
from .exact cimport is_nearer


cdef enum:
    BISECTIONS = 12


cdef struct Neighbor:
    double error
    int32_t center


cdef inline bint precedes(const Neighbor* a, const Neighbor* b) noexcept nogil:
    return is_nearer(a.error, a.center, b.error, b.center)


cdef inline Neighbor* merge_sort(Neighbor* items, Py_ssize_t count, Neighbor* spare) noexcept nogil:
    """Sort by error, then by centre. Returns which of the two arrays holds the result."""
    cdef Py_ssize_t start, i, left, right, middle, stop, run = 1
    cdef bint takes_right
    while run < count:
        start = 0
        while start < count:
            middle, stop = min(start + run, count), min(start + 2 * run, count)
            left, right = start, middle
            for i in range(start, stop):  # Without branches, which would be mispredicted.
                takes_right = (right < stop) & (
                    (left == middle) | precedes(
                        items + min(right, stop - 1), items + min(left, middle - 1)
                    )
                )
                spare[i] = items[left + takes_right * (right - left)]
                left, right = left + 1 - takes_right, right + takes_right
            start = stop
        items, spare, run = spare, items, 2 * run
    return items


cdef inline void start_ranking(double* errors, int32_t* labels, Py_ssize_t count) noexcept nogil:
    """A place that no centre at a finite distance takes keeps the label -1."""
    cdef Py_ssize_t i
    for i in range(count):
        errors[i], labels[i] = INFINITY, -1


cdef inline void insert(
    double* errors, int32_t* labels, Py_ssize_t count, double error, int32_t center
) noexcept nogil:
    """Put a centre among the `count` nearest, if it belongs there."""
    cdef Py_ssize_t at = count - 1
    if not is_nearer(error, center, errors[at], labels[at]):
        return
    while at and is_nearer(error, center, errors[at - 1], labels[at - 1]):
        errors[at], labels[at] = errors[at - 1], labels[at - 1]
        at -= 1
    errors[at], labels[at] = error, center


cdef inline float bound_on_least(
    const float* values, Py_ssize_t size, Py_ssize_t count, float* minima
) noexcept nogil:
    """Return a number that `count` of the values, and not many more, do not exceed; or infinity.

    `size` is whole vectors. The values are dealt into groups, whose minima are then searched.
    NaN counts as infinity.
    """
    cdef Py_ssize_t g, v, above, vectors = size // LANES
    cdef Py_ssize_t groups = min((4 * count + LANES - 1) // LANES, vectors)
    cdef vf least, lows = f_splat(INFINITY), highs = f_splat(-INFINITY)
    cdef float low, high, middle
    cdef int _step
    for g in range(groups):
        least, v = f_splat(INFINITY), g
        while v < vectors:
            least = f_min(f_load(values + v * LANES), least)
            v += groups
        f_store(minima + g * LANES, least)
        # Zero times infinity is NaN, which the maximum passes over.
        lows, highs = f_min(least, lows), f_max(f_fma(least, f_splat(0), least), highs)
    low, middle, high = f_least(lows), f_greatest(highs), INFINITY
    if count == 1:
        return low
    for _step in range(BISECTIONS):
        above = 0
        for g in range(groups):
            above += bit_count(f_above(f_load(minima + g * LANES), f_splat(middle)))
        if groups * LANES - above >= count:
            high = middle
        elif high == INFINITY:
            break
        else:
            low = middle
        middle = low / 2 + high / 2
    return high
