"""A cluster's weighted sum of `row - anchor`, in float64, as rows come and go."""

from cython cimport floating
from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from ..distance.exact cimport square
from ..rows.access cimport Entries, entries_of, plain_floats, read_row, weight_of
from ..rows.rows cimport Rows
from ..runtime.simd cimport (
    HALF,
    d_add,
    d_fma,
    d_load,
    d_mul,
    d_read,
    d_splat,
    d_store,
    d_sub,
    d_total,
    round_up,
    vd,
)


cdef enum:  # The columns that follow a cluster's d sums.
    WEIGHT
    COUNT  # Of rows with positive weight; exact, unlike the weight.
    REMOVED  # The squared sizes of the terms taken away, whose rounding error stays behind.
    EXTRA


cdef inline Py_ssize_t sum_width(Py_ssize_t d) noexcept nogil:
    return round_up(d + EXTRA, 8 if d >= 8 else 1)


cdef inline void add_dense(
    double* total, const floating* x, Py_ssize_t d, double weight
) noexcept nogil:
    cdef Py_ssize_t j, at
    for j in range(d // HALF):
        at = j * HALF
        d_store(total + at, d_add(d_load(total + at), d_mul(d_read(x + at), d_splat(weight))))
    at = d // HALF * HALF
    for j in range(HALF - 1):  # Unrolled, with none of a vector loop's set-up.
        if at + j == d:
            break
        total[at + j] += weight * x[at + j]


cdef inline double move_dense(
    double* old, double* new, const floating* x, Py_ssize_t d, double weight, double* spare
) noexcept nogil:
    """Move a row from one sum to another, and return the squared length of what was taken away.

    Either sum may be NULL.
    """
    cdef vd terms, squares = d_splat(0)
    cdef double term, total = 0
    cdef Py_ssize_t j, at
    if not old:
        add_dense(new, x, d, weight)
        return 0
    if not new:
        new = <double*>memset(spare, 0, d * sizeof(double))
    for j in range(d // HALF):
        at = j * HALF
        terms = d_mul(d_read(x + at), d_splat(weight))
        d_store(old + at, d_sub(d_load(old + at), terms))
        d_store(new + at, d_add(d_load(new + at), terms))
        squares = d_fma(terms, terms, squares)
    at = d // HALF * HALF
    for j in range(HALF - 1):
        if at + j == d:
            break
        term = weight * x[at + j]
        old[at + j] -= term
        new[at + j] += term
        total += term * term
    return total + d_total(squares) if d >= HALF else total


cdef inline double move_sparse(double* old, double* new, Entries row, double weight) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(row.count if old else 0):
        old[row.columns[j]] -= weight * row.values[j]
    for j in range(row.count if new else 0):
        new[row.columns[j]] += weight * row.values[j]
    return weight * weight * square(row.values, row.count) if old else 0


cdef inline bint reaches(const double* total, Py_ssize_t d, double limit) noexcept nogil:
    """Say whether the squared length of `total` reaches `limit`, reading no more than needed."""
    cdef Py_ssize_t start = 0
    while limit > 0 and start < d:
        limit -= square(total + start, min(d - start, 64))
        start += 64
    return not limit > 0


cdef inline const double* anchored(
    const double* x, Py_ssize_t count, Py_ssize_t d, const double* anchor, double* out
) noexcept nogil:
    cdef Py_ssize_t i, j
    if not anchor:
        return x
    for i in range(count):
        for j in range(d):
            out[i * d + j] = x[i * d + j] - anchor[j]
    return out


cdef inline void move_row(
    const Rows* rows, Py_ssize_t i, Py_ssize_t d, const double* anchor, double* old, double* new,
    double* buffer,
) noexcept nogil:
    """Move a row between two sums, of which one may be NULL. `buffer` holds two rows."""
    cdef double removed, weight = weight_of(rows, i)
    cdef const double* x
    if not weight > 0:
        return
    if rows.starts:
        removed = move_sparse(old, new, entries_of(rows, i), weight)
    elif plain_floats(rows, i) and not anchor:
        removed = move_dense(old, new, plain_floats(rows, i), d, weight, buffer + d)
    else:
        x = anchored(read_row(rows, i, buffer), 1, d, anchor, buffer)
        removed = move_dense(old, new, x, d, weight, buffer + d)
    if old:
        old[d + WEIGHT] -= weight
        old[d + COUNT] -= 1
        old[d + REMOVED] += removed
    if new:
        new[d + WEIGHT] += weight
        new[d + COUNT] += 1


cdef inline bint has_lost_digits(double* total, Py_ssize_t d, double* peak) noexcept nogil:
    """Say whether a huge or heavy row has left a sum. `peak` follows the most weight it has had."""
    if total[d + COUNT] == 0 and peak[0]:
        memset(total, 0, sum_width(d) * sizeof(double))
        peak[0] = 0
    peak[0] = max(peak[0], total[d + WEIGHT])
    return peak[0] > 4096 * total[d + WEIGHT] or not reaches(total, d, total[d + REMOVED] * 1e-7)


cdef inline bint write_mean(
    const double* total, Py_ssize_t d, const double* anchor, bint unit, const double* old,
    double* new,
) noexcept nogil:
    """Write a sum's mean, of length 1 if `unit`, and say if it has one. If not, write `old`."""
    cdef double weight = sqrt(square(total, d)) if unit else total[d + WEIGHT]
    cdef Py_ssize_t j
    if not weight > 1e-12 * total[d + WEIGHT]:
        memcpy(new, old, d * sizeof(double))
        return False
    for j in range(d):
        new[j] = total[j] / weight
    for j in range(d if anchor else 0):
        new[j] += anchor[j]
    return True
