"""Let the C library reuse a fit's freed memory, since a fresh page costs a microsecond or two.

glibc maps each large block afresh, and hands the top of its heap back. Freeing a mapped block of up
to 32 MiB raises both limits: to that size, and to twice it. Other allocators ignore the hint.
"""

from libc.stdlib cimport free, malloc

ctypedef char* Address

cdef enum:
    LARGEST_HINT = 31 << 20


def expect(Py_ssize_t size):
    """Say that about this many bytes are to be allocated and freed."""
    cdef volatile Address block = <Address>malloc(min(size, <Py_ssize_t>LARGEST_HINT))
    free(block)
