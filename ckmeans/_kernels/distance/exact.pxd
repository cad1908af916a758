"""The distance that defines every result, and the only tie rule."""

from cython cimport floating
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from ..rows.access cimport Entries, entries_of, plain_floats, read_row
from ..rows.rows cimport Rows
from ..runtime.simd cimport (
    HALF,
    d_add,
    d_load,
    d_mul,
    d_read,
    d_splat,
    d_store,
    d_sub,
    shared_add,
    shared_read,
    shared_swap,
    vd,
)


cdef extern from *:
    const double MOST_CANCELLED "1e-4"  # A smaller result, over its terms, is computed again.


cdef enum:
    RUN = 128  # The longest stretch that NumPy sums without halving it.
    NARROW_SPARSE = 512  # Sparse rows this narrow are cheap to make dense.
    READY = 1


cdef struct Square:  # A centre's squared length. The first thread to need more digits adds them.
    double rough
    double high
    double low
    int64_t claims
    int64_t state


cdef inline double run_distance(const floating* x, const double* c, Py_ssize_t d) noexcept nogil:
    cdef vd[4] partial
    cdef vd gap
    cdef double[8] s
    cdef double total = 0
    cdef Py_ssize_t j, v
    if d >= 8:
        for v in range(8 // HALF):
            partial[v] = d_splat(0)
        for j in range(d // 8):
            for v in range(8 // HALF):
                gap = d_sub(d_read(x + 8 * j + v * HALF), d_load(c + 8 * j + v * HALF))
                partial[v] = d_add(partial[v], d_mul(gap, gap))
        for v in range(8 // HALF):
            d_store(&s[v * HALF], partial[v])
        total = ((s[0] + s[1]) + (s[2] + s[3])) + ((s[4] + s[5]) + (s[6] + s[7]))
    x += d & ~7
    c += d & ~7
    for j in range(7):
        if j == d & 7:
            break
        total += (x[j] - c[j]) * (x[j] - c[j])
    return total


cdef inline vd lane_distances(const double* x, const double* columns, Py_ssize_t d) noexcept nogil:
    """As `run_distance` for HALF centres at once, whose column j is at columns + j * HALF."""
    cdef vd[8] s
    cdef vd gap, total = d_splat(0)
    cdef Py_ssize_t j, at
    cdef int v
    if d >= 8:
        for v in range(8):
            s[v] = total
        for j in range(d // 8):
            for v in range(8):
                at = 8 * j + v
                gap = d_sub(d_splat(x[at]), d_load(columns + at * HALF))
                s[v] = d_add(s[v], d_mul(gap, gap))
        for v in range(4):
            s[v] = d_add(s[2 * v], s[2 * v + 1])
        total = d_add(d_add(s[0], s[1]), d_add(s[2], s[3]))
    for at in range(d & ~7, d):
        gap = d_sub(d_splat(x[at]), d_load(columns + at * HALF))
        total = d_add(total, d_mul(gap, gap))
    return total


cdef inline double distance(const floating* x, const double* c, Py_ssize_t d) noexcept nogil:
    """Return the squared distance, with the bits of NumPy's `((x - c) ** 2).sum()`."""
    if d <= RUN:
        return run_distance(x, c, d)
    # Pairwise summation. Each level holds a right half's length, or 0 and the left half's sum.
    cdef Py_ssize_t[64] right
    cdef double[64] left
    cdef Py_ssize_t depth = 0
    cdef double total
    while True:
        while d > RUN:
            right[depth] = d - (d // 2 & ~7)
            d -= right[depth]
            depth += 1
        total = run_distance(x, c, d)
        x += d
        c += d
        while depth and right[depth - 1] == 0:
            depth -= 1
            total += left[depth]
        if depth == 0:
            return total
        left[depth - 1], d = total, right[depth - 1]
        right[depth - 1] = 0


cdef inline bint is_nearer(double value, int32_t center, double least, int32_t best) noexcept nogil:
    return (value < least) | ((value == least) & (center < best))


cdef inline int32_t closest(
    const floating* x, const double* centers, Py_ssize_t d,
    const int32_t* candidates, Py_ssize_t count, double* distances,
) noexcept nogil:
    """Return the nearest candidate (NULL: every centre), the lowest on a tie.

    Returns -1 if no distance is finite. Fills `distances` unless it is NULL.
    """
    cdef double value, least = INFINITY
    cdef int32_t center, best = -1
    cdef Py_ssize_t i
    for i in range(count):
        center = candidates[i] if candidates else <int32_t>i
        value = distance(x, centers + center * d, d)
        if distances:
            distances[i] = value
        if is_nearer(value, center, least, best):
            least, best = value, center
    return best


cdef inline int32_t closest_to_row(
    const Rows* rows, Py_ssize_t i, double* buffer, const double* centers,
    const int32_t* candidates, Py_ssize_t count, double* distances,
) noexcept nogil:
    cdef const float* x = plain_floats(rows, i)
    if x:
        return closest(x, centers, rows.d, candidates, count, distances)
    return closest(read_row(rows, i, buffer), centers, rows.d, candidates, count, distances)


cdef inline double square(const double* c, Py_ssize_t d) noexcept nogil:
    cdef double[16] partial
    cdef double total = 0
    cdef Py_ssize_t j, lane
    for lane in range(16):
        partial[lane] = 0
    for j in range(d // 16):
        for lane in range(16):
            partial[lane] += c[16 * j + lane] * c[16 * j + lane]
    for j in range(d & ~15, d):
        total += c[j] * c[j]
    if d >= 16:
        for lane in range(16):
            total += partial[lane]
    return total


cdef inline void add_exactly(double* high, double* low, double value) noexcept nogil:
    """Add to a sum that is kept in two parts, of about 32 digits together (Knuth's two-sum)."""
    cdef double total = high[0] + value, taken = total - high[0]
    low[0] += (high[0] - (total - taken)) + (value - taken)
    high[0] = total


cdef inline double sparse_distance(
    const Rows* rows, Py_ssize_t i, const double* c, Square* c_square, double* buffer
) noexcept nogil:
    """Return a sparse row's squared distance. Its zeros add the rest of the centre's square."""
    cdef Entries row = entries_of(rows, i)
    cdef double value, total = 0, high = c_square.rough, low = 0
    cdef Py_ssize_t j
    for j in range(row.count):
        value = c[row.columns[j]]
        total += (row.values[j] - value) * (row.values[j] - value)
        high -= value * value
    if total + high > MOST_CANCELLED * c_square.rough:
        return total + high
    if rows.d <= NARROW_SPARSE:
        return distance(read_row(rows, i, buffer), c, rows.d)
    if shared_read(&c_square.state) == READY:
        high, low = c_square.high, c_square.low
    else:
        high = 0
        for j in range(rows.d):
            add_exactly(&high, &low, c[j] * c[j])
        if shared_add(&c_square.claims, 1) == 0:
            c_square.high, c_square.low = high, low
            shared_swap(&c_square.state, READY)
    for j in range(row.count):
        add_exactly(&high, &low, -c[row.columns[j]] * c[row.columns[j]])
    return total + max(high + low, 0.0)


cdef inline void set_square(Square* out, double rough) noexcept nogil:
    out.rough, out.state, out.claims = rough, 0, 0


cdef inline void d_add_exactly(vd* high, vd* low, vd value) noexcept nogil:
    """As `add_exactly`, in each lane."""
    cdef vd total = d_add(high[0], value)
    cdef vd taken = d_sub(total, high[0])
    low[0] = d_add(low[0], d_add(d_sub(high[0], d_sub(total, taken)), d_sub(value, taken)))
    high[0] = total


cdef inline double rounded_once(const double* x, const double* c, Py_ssize_t d) noexcept nogil:
    """Return the squared distance (x NULL: from zero), with its terms added in about 32 digits.

    So it depends neither on the order of the columns nor on those where both are zero.
    """
    cdef vd highs = d_splat(0), lows = highs, gap
    cdef double[2 * HALF] lanes
    cdef double high = 0, low = 0, value
    cdef Py_ssize_t j
    for j in range(d // HALF):
        gap = d_load(c + j * HALF)
        if x:
            gap = d_sub(d_load(x + j * HALF), gap)
        d_add_exactly(&highs, &lows, d_mul(gap, gap))
    d_store(lanes, highs)
    d_store(&lanes[HALF], lows)
    for j in range(2 * HALF):
        add_exactly(&high, &low, lanes[j])
    for j in range(d // HALF * HALF, d):
        value = (x[j] if x else 0) - c[j]
        add_exactly(&high, &low, value * value)
    return high + low
