from .rows cimport Rows


cdef class Source:
    cdef Rows rows
    cdef Py_ssize_t n_entries  # Stored for sparse rows, whether or not `index` takes them.
    cdef list memory

    cdef int set_frame(self) except -1
