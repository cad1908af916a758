"""Checked pointers into NumPy arrays. None gives NULL. The caller keeps the array alive."""

cimport numpy as cnp
from libc.stdint cimport int32_t

from .simd cimport SANITIZED, forbid


cdef inline void* checked(cnp.ndarray array, int kind, Py_ssize_t size) except? NULL:
    if array is None:
        return NULL
    if not (
        cnp.PyArray_EquivTypenums(cnp.PyArray_TYPE(array), kind) and cnp.PyArray_ISCARRAY_RO(array)
    ):
        raise TypeError("a kernel was given an array of the wrong type or layout")
    if cnp.PyArray_SIZE(array) < size:
        raise ValueError("a kernel was given an array that is too short")
    return cnp.PyArray_DATA(array)


cdef inline double* doubles(array, Py_ssize_t size) except? NULL:
    return <double*>checked(array, cnp.NPY_FLOAT64, size)


cdef inline float* floats(array, Py_ssize_t size) except? NULL:
    return <float*>checked(array, cnp.NPY_FLOAT32, size)


cdef inline int32_t* ints(array, Py_ssize_t size) except? NULL:
    return <int32_t*>checked(array, cnp.NPY_INT32, size)


cdef inline Py_ssize_t* sizes(array, Py_ssize_t size) except? NULL:
    return <Py_ssize_t*>checked(array, cnp.NPY_INTP, size)


cdef inline void* allocate(list owner, Py_ssize_t size, bint zeroed=False) except NULL:
    """Return `size` bytes on a cache line boundary, which live as long as `owner`."""
    # NumPy recycles blocks under 1 KiB, which would keep their forbidden bytes.
    cdef cnp.npy_intp padded = size + (1024 if SANITIZED else 64)
    cdef cnp.ndarray array = (
        cnp.PyArray_ZEROS(1, &padded, cnp.NPY_UINT8, 0) if zeroed
        else cnp.PyArray_EMPTY(1, &padded, cnp.NPY_UINT8, 0)
    )
    owner.append(array)
    cdef char* space = <char*>cnp.PyArray_DATA(array)
    cdef Py_ssize_t skip = -<size_t>space & 63
    forbid(space, skip)
    forbid(space + skip + size, padded - skip - size)
    return space + skip


cdef inline new_vector(Py_ssize_t size, int kind):
    """Return an unset array, in a fraction of the time that a call to `np.empty` takes."""
    cdef cnp.npy_intp length = size
    return cnp.PyArray_EMPTY(1, &length, kind, 0)


cdef inline new_matrix(Py_ssize_t height, Py_ssize_t width):
    cdef cnp.npy_intp[2] shape = [height, width]
    return cnp.PyArray_EMPTY(2, shape, cnp.NPY_FLOAT64, 0)


cdef inline aligned_zeros(Py_ssize_t height, Py_ssize_t width):
    """Return a float64 matrix that starts on a cache line boundary."""
    cdef cnp.npy_intp padded = height * width + 8
    space = cnp.PyArray_ZEROS(1, &padded, cnp.NPY_FLOAT64, 0)
    cdef Py_ssize_t skip = (-<size_t>cnp.PyArray_DATA(space) & 63) // 8
    return space[skip:skip + height * width].reshape(height, width)


cdef inline void* take_scratch(char** scratch, Py_ssize_t size) noexcept nogil:
    """Take `size` bytes from the front of a thread's scratch space, in whole cache lines."""
    cdef char* start = scratch[0]
    scratch[0] += (size + 63 + SANITIZED) & ~63  # The sanitizer needs a gap to watch.
    forbid(start + size, scratch[0] - start - size)
    return start
