"""A built kd-tree. Node 1 is the root, and node i has children 2i and 2i + 1."""

from libc.stdint cimport int32_t


cdef struct Nodes:
    int depth
    Py_ssize_t leaves  # 2 ** depth; leaf i is node leaves + i. A leaf may be empty.
    Py_ssize_t* rows_before  # For each leaf, and one more.
    Py_ssize_t* slots_before  # The same with each leaf padded to whole tiles.
    int32_t* order  # The row in each slot.
    float* tiles
    float* boxes  # For each node: d middles, d half-widths, then its rounding margin.
