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
    d_in_lane,
    d_load,
    d_mul,
    d_read,
    d_read_first,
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
    return round_up(d + EXTRA, 8)


cdef inline vd extra_terms(Py_ssize_t first, double weight) noexcept nogil:
    """Return what a row adds to the columns after the sums, which start at this lane."""
    return d_add(d_in_lane(first + WEIGHT, weight), d_in_lane(first + COUNT, 1))


cdef inline void add_vector(double* total, vd terms) noexcept nogil:
    d_store(total, d_add(d_load(total), terms))


cdef inline void add_dense(
    double* total, const floating* x, Py_ssize_t d, double weight
) noexcept nogil:
    """Add a row. Only whole vectors are stored, since a wider load would wait for a narrow one."""
    cdef Py_ssize_t j, rest = d & (HALF - 1), whole = d - rest
    cdef vd last = d_mul(d_read_first(x + whole, rest), d_splat(weight))
    for j in range(whole // HALF):
        add_vector(total + j * HALF, d_mul(d_read(x + j * HALF), d_splat(weight)))
    add_vector(total + whole, d_add(last, extra_terms(rest, weight)))
    if rest + EXTRA > HALF:
        add_vector(total + whole + HALF, extra_terms(rest - HALF, weight))


cdef inline void remove_dense(
    double* total, const floating* x, Py_ssize_t d, double weight
) noexcept nogil:
    cdef Py_ssize_t j, rest = d & (HALF - 1), whole = d - rest
    cdef vd terms, last = d_mul(d_read_first(x + whole, rest), d_splat(-weight))
    cdef vd squares = d_mul(last, last)
    for j in range(whole // HALF):
        terms = d_mul(d_read(x + j * HALF), d_splat(-weight))
        add_vector(total + j * HALF, terms)
        squares = d_fma(terms, terms, squares)
    cdef double removed = d_total(squares)
    terms = d_sub(d_in_lane(rest + REMOVED, removed), extra_terms(rest, weight))
    add_vector(total + whole, d_add(last, terms))
    if rest + EXTRA > HALF:
        terms = d_sub(d_in_lane(rest - HALF + REMOVED, removed), extra_terms(rest - HALF, weight))
        add_vector(total + whole + HALF, terms)


cdef inline void move_dense(
    double* old, double* new, const floating* x, Py_ssize_t d, double weight
) noexcept nogil:
    if old:
        remove_dense(old, x, d, weight)
    if new:
        add_dense(new, x, d, weight)


cdef inline void move_sparse(
    double* old, double* new, Entries row, Py_ssize_t d, double weight
) noexcept nogil:
    cdef Py_ssize_t j
    if old:
        for j in range(row.count):
            old[row.columns[j]] -= weight * row.values[j]
        old[d + WEIGHT] -= weight
        old[d + COUNT] -= 1
        old[d + REMOVED] += weight * weight * square(row.values, row.count)
    if new:
        for j in range(row.count):
            new[row.columns[j]] += weight * row.values[j]
        new[d + WEIGHT] += weight
        new[d + COUNT] += 1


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
    """Move a row between two sums, of which one may be NULL. `buffer` holds a row."""
    cdef double weight = weight_of(rows, i)
    if not weight > 0:
        return
    if rows.starts:
        move_sparse(old, new, entries_of(rows, i), d, weight)
    elif plain_floats(rows, i) and not anchor:
        move_dense(old, new, plain_floats(rows, i), d, weight)
    else:
        move_dense(old, new, anchored(read_row(rows, i, buffer), 1, d, anchor, buffer), d, weight)


cdef inline bint has_lost_digits(double* total, Py_ssize_t d, double* peak) noexcept nogil:
    """Say whether a huge or heavy row has left a sum. `peak` follows the most weight it has had."""
    if total[d + COUNT] == 0 and peak[0]:
        memset(total, 0, sum_width(d) * sizeof(double))
        peak[0] = 0
    peak[0] = max(peak[0], total[d + WEIGHT])
    return peak[0] > 4096 * total[d + WEIGHT] or not reaches(total, d, total[d + REMOVED] * 1e-7)


cdef inline void write_mean(
    const double* total, Py_ssize_t d, const double* anchor, bint unit, const double* old,
    double* new,
) noexcept nogil:
    """Write a sum's mean, of length 1 if `unit`. If it has none, write `old`."""
    cdef double weight = sqrt(square(total, d)) if unit else total[d + WEIGHT]
    cdef Py_ssize_t j
    if not weight > 1e-12 * total[d + WEIGHT]:
        memcpy(new, old, d * sizeof(double))
        return
    for j in range(d):
        new[j] = total[j] / weight
    for j in range(d if anchor else 0):
        new[j] += anchor[j]
