"""Describe an array's rows to the kernels, without copying them."""

from ckmeans._kernels.rows import convert

cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport frexp, ldexp, sqrt

from ..runtime.buffers cimport allocate, doubles, ints, sizes
from .access cimport copy_row
from .rows cimport Widen

cnp.import_array()

cdef enum:
    GROUP = 8  # Rows in each of the three groups that set the frame.


cdef inline double middle(double a, double b, double c) noexcept:
    return max(min(a, b), min(max(a, b), c))


cdef class Source:
    """Rows of a 2-D array, or of the CSR parts `(starts, columns, d)` over float64 `values`."""

    def __init__(self, cnp.ndarray values not None, csr=None, index=None, factors=None,
                 weights=None):
        cdef Rows* rows = &self.rows
        function, table = convert.converter(values.dtype)
        self.memory = [values, csr, index, factors, weights, table]
        rows.data = <const char*>cnp.PyArray_DATA(values)
        rows.widen = <Widen>PyCapsule_GetPointer(function, b"Widen")
        rows.table = doubles(table, 0)
        rows.kind = cnp.PyArray_TYPE(values)
        rows.itemsize = cnp.PyArray_ITEMSIZE(values)
        if csr is None:
            rows.n, rows.d = values.shape[0], values.shape[1]
            rows.row_step, rows.column_step = values.strides[0], values.strides[1]
            rows.swapped = cnp.PyArray_ISBYTESWAPPED(values)
            if cnp.PyArray_ISALIGNED(values) and not rows.swapped:
                rows.adjacent = rows.column_step == rows.itemsize or rows.d == 1
                rows.columnar = rows.row_step == rows.itemsize and not rows.adjacent
            rows.width = rows.d
        else:
            starts, columns, rows.d = csr
            rows.n = len(starts) - 1
            rows.starts = sizes(starts, rows.n + 1)
            self.n_entries = rows.starts[rows.n]
            rows.columns = ints(columns, rows.starts[rows.n])
            doubles(values, rows.starts[rows.n])
            rows.width = 1 + 4.0 * rows.starts[rows.n] / rows.n
        rows.factors = doubles(factors, rows.n)
        if index is not None:
            rows.n = len(index)
            rows.index = sizes(index, rows.n)
        rows.weights = doubles(weights, rows.n)

    def share_frame(self, Source other not None):
        """Take the screens' origin and scale from the rows that these are a sample of."""
        other.set_frame()
        self.memory.append(other)
        self.rows.origin, self.rows.origin32 = other.rows.origin, other.rows.origin32
        self.rows.scale = other.rows.scale

    cdef int set_frame(self) except -1:
        """Place the screens' origin and scale. They affect speed only.

        Each is the middle of three estimates, so one wild row cannot spoil it.
        """
        cdef Rows* rows = &self.rows
        if rows.origin:
            return 0
        cdef Py_ssize_t i, j, d = rows.d
        cdef list temporary = []
        cdef double* sample = <double*>allocate(temporary, 3 * GROUP * d * sizeof(double))
        cdef double* means = <double*>allocate(temporary, 3 * d * sizeof(double), True)
        cdef double* origin = <double*>allocate(self.memory, d * sizeof(double))
        cdef float* origin32 = <float*>allocate(self.memory, d * sizeof(float))
        cdef double[3] spread = [0, 0, 0]
        cdef int exponent = 0
        for i in range(3 * GROUP):
            copy_row(rows, (2 * i + 1) * rows.n // (6 * GROUP), sample + i * d)
            for j in range(d):
                means[i % 3 * d + j] += sample[i * d + j] * (1.0 / GROUP)
        for j in range(d):
            origin[j] = middle(means[j], means[d + j], means[2 * d + j])
            if rows.kind == cnp.NPY_FLOAT32:
                origin32[j] = <float>origin[j]
                origin[j] = origin32[j]
        for j in range(d):
            for i in range(3 * GROUP):
                spread[i % 3] += (sample[i * d + j] - origin[j]) * (sample[i * d + j] - origin[j])
        frexp(sqrt(middle(spread[0], spread[1], spread[2]) / GROUP), &exponent)
        if rows.kind == cnp.NPY_FLOAT32:
            exponent = min(max(exponent, -120), 120)
        rows.origin, rows.origin32, rows.scale = origin, origin32, ldexp(1, -exponent)
        return 0
