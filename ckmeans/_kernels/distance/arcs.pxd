"""Squared great-circle arcs from squared chords, in loops that the compiler turns into vectors."""

from libc.math cimport sqrt


cdef inline void to_arcs(double* values, Py_ssize_t count, double greatest) noexcept nogil:
    """Replace squared chords of the unit sphere, none above `greatest`, by their squared arcs.

    For a squared chord g that is 2 * sum(g^i / (i^2 * binomial(2i, i))). Up to g = 0.16, ten terms
    leave less than 2e-16 of it. A longer arc is halved until it is that short.
    """
    cdef Py_ssize_t i
    cdef double g, series, scale = 1
    greatest = min(greatest, 4.0)
    while greatest > 0.16:
        greatest, scale = 2 - sqrt(4 - greatest), 4 * scale
        for i in range(count):
            values[i] /= 2 + sqrt(max(4 - values[i], 0.0))
    for i in range(count):
        g = values[i]
        series = 1 / 84084.0 + g * (1 / 411840.0 + g * (1 / 1969110.0 + g * (1 / 9237800.0)))
        series = 1 / 560.0 + g * (1 / 3150.0 + g * (1 / 16632.0 + g * series))
        values[i] = scale * g * (1 + g * (1 / 12.0 + g * (1 / 90.0 + g * series)))
