"""Plain AVX2 adds 8-bit products in 16 bits and then widens the sums, once for a bundle of words.

Each half of a word then takes eight products. Their biased factors are at most 180, so the sum fits
if the signed factors of either sign add up to at most 182. A vector's step sees to that
(docs/error-bounds.md). A bundle's columns lie far apart, because neighbours often share a sign.
"""

from ..runtime.simd cimport (
    DOT_8_IN_HALVES,
    f_abs,
    f_add,
    f_mul,
    f_splat,
    i_dot_8_halves,
    i_dot_8_more,
    vf,
    vi,
)


cdef enum:
    BUNDLE = 4  # Words.
    BUNDLE_PEAK = 178  # Rounding eight entries can add 4.


cdef inline Py_ssize_t count_bundles(Py_ssize_t d, Py_ssize_t columns) noexcept nogil:
    """Return how many bundles d columns fill, if they are taken so many at a time."""
    return d // (BUNDLE * columns) if DOT_8_IN_HALVES else 0


cdef inline vf bundle_step(vf total, vf sizes) noexcept nogil:
    """From the sum of eight entries, and that of their sizes, return the least step for them."""
    return f_mul(f_add(sizes, f_abs(total)), f_splat(0.5 / <int>BUNDLE_PEAK))


cdef inline vi add_to_bundle(const vi* halves, int word, vi biased, vi signed_) noexcept nogil:
    """Return the 16-bit sums with the products of one more word. Word 0 starts them."""
    return i_dot_8_more(halves[0], biased, signed_) if word else i_dot_8_halves(biased, signed_)
