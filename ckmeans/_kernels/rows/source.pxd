from .rows cimport Rows


cdef class Source:
    cdef Rows rows
    cdef list memory

    cdef int set_frame(self) except -1
