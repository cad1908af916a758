"""Which instruction sets this processor runs."""

from .simd cimport x86_level


def supported():
    """Return the names of the usable instruction sets, slowest first."""
    cdef int level = x86_level()
    return ["neon"] if level < 0 else ["baseline", "avx2", "avx512"][:level + 1]
