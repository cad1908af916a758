"""Convert stored values of any real type to float64."""

import functools

import numpy as np

cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_New
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from ..runtime.simd cimport own_doubles
from .rows cimport Rows, Widen

cnp.import_array()

ctypedef fused number:
    int8_t
    uint8_t
    int16_t
    uint16_t
    int32_t
    uint32_t
    int64_t
    uint64_t
    float
    double
    cnp.npy_longdouble


cdef inline double from_half(uint16_t half) noexcept nogil:
    # Move the fields into a float32, then correct the exponent's bias.
    cdef uint32_t bits = (<uint32_t>(half & 0x7fff) << 13) | (<uint32_t>(half & 0x8000) << 16)
    cdef float value = 0
    bits |= 0x7f800000 if (half & 0x7c00) == 0x7c00 else 0
    memcpy(&value, &bits, 4)
    return <double>value * 5192296858534827628530496329220096.0


cdef void widen(
    const Rows* rows, const number* start, Py_ssize_t count, double factor, own_doubles out
) noexcept nogil:
    cdef Py_ssize_t j, step = rows.column_step
    cdef size_t byte
    cdef number value = 0
    cdef bint half = sizeof(number) == 2 and rows.kind == cnp.NPY_FLOAT16
    if count < 4 and rows.adjacent and not half:  # Too short for a vector loop's set-up.
        out[0] = <double>start[0] * factor
        out[count // 2] = <double>start[count // 2] * factor
        out[count - 1] = <double>start[count - 1] * factor
    elif rows.adjacent and half:
        for j in range(count):
            out[j] = from_half(<uint16_t>start[j]) * factor
    elif rows.adjacent:
        for j in range(count):
            out[j] = <double>start[j] * factor
    elif not rows.swapped:
        for j in range(count):
            memcpy(&value, <const char*>start + j * step, sizeof(number))
            out[j] = (from_half(<uint16_t>value) if half else <double>value) * factor
    else:
        for j in range(count):
            for byte in range(sizeof(number)):
                (<char*>&value)[sizeof(number) - 1 - byte] = (<const char*>start + j * step)[byte]
            out[j] = (from_half(<uint16_t>value) if half else <double>value) * factor


cdef void look_up(
    const Rows* rows, const char* start, Py_ssize_t count, double factor, own_doubles out
) noexcept nogil:
    cdef Py_ssize_t j, step = rows.column_step
    cdef uint16_t bits = 0
    if rows.itemsize == 1:
        for j in range(count):
            out[j] = rows.table[<uint8_t>start[j * step]] * factor
    else:
        for j in range(count):
            memcpy(&bits, start + j * step, 2)
            out[j] = rows.table[bits] * factor


cdef Widen widener(dtype) noexcept:
    """Return the function for one of NumPy's own real types, or else NULL."""
    if dtype.num > cnp.NPY_FLOAT16:  # Another package's type, whose code may look like ours.
        return NULL
    cdef str code = dtype.str[1:]
    if code == "f4":
        return <Widen>widen[float]
    if code == "f8":
        return <Widen>widen[double]
    if code == "u1" or code == "b1":
        return <Widen>widen[uint8_t]
    if code == "u2" or code == "f2":
        return <Widen>widen[uint16_t]
    if code == "u4":
        return <Widen>widen[uint32_t]
    if code == "u8":
        return <Widen>widen[uint64_t]
    if code == "i1":
        return <Widen>widen[int8_t]
    if code == "i2":
        return <Widen>widen[int16_t]
    if code == "i4":
        return <Widen>widen[int32_t]
    if code == "i8":
        return <Widen>widen[int64_t]
    if dtype.num == cnp.NPY_LONGDOUBLE:
        return <Widen>widen[cnp.npy_longdouble]
    return NULL


def can_read(dtype):
    """Say whether this is one of NumPy's real types, or another of one or two bytes (bfloat16)."""
    return widener(dtype) != NULL or (dtype.itemsize in (1, 2) and np.can_cast(dtype, np.float64))


@functools.cache
def converter(dtype):
    """Return a capsule that holds the function for this type, and its table if it needs one."""
    cdef Widen function = widener(dtype)
    table = None
    if not function:
        if not can_read(dtype):
            raise TypeError(f"the kernels cannot read {dtype}")
        function, table = <Widen>look_up, _table_of(dtype)
    return PyCapsule_New(<void*>function, b"Widen", NULL), table


def _table_of(dtype):
    patterns = np.arange(256 ** dtype.itemsize, dtype=f"u{dtype.itemsize}")
    with np.errstate(invalid="ignore"):  # Some patterns are signalling NaNs.
        return patterns.view(dtype).astype(np.float64)
