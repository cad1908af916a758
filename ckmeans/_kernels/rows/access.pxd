"""Read rows of any real type and layout as float64."""

cimport numpy as cnp
from libc.stdint cimport int32_t
from libc.string cimport memset

from ..runtime.simd cimport prefetch
from .rows cimport Rows


cdef inline Py_ssize_t stored(const Rows* rows, Py_ssize_t i) noexcept nogil:
    return rows.index[i] if rows.index else i


cdef inline double weight_of(const Rows* rows, Py_ssize_t i) noexcept nogil:
    return rows.weights[i] if rows.weights else 1.0


cdef inline double factor_of(const Rows* rows, Py_ssize_t i) noexcept nogil:
    return rows.factors[stored(rows, i)] if rows.factors else 1.0


cdef inline const char* address(const Rows* rows, Py_ssize_t i) noexcept nogil:
    return rows.data + stored(rows, i) * rows.row_step


cdef inline bint is_plain(const Rows* rows, int kind) noexcept nogil:
    """Say whether `address` gives a row as a C array of this type."""
    return rows.kind == kind and rows.adjacent and not rows.factors


cdef inline const float* plain_floats(const Rows* rows, Py_ssize_t i) noexcept nogil:
    """Return row i if it can be read in place as float32, or else NULL."""
    return <const float*>address(rows, i) if is_plain(rows, cnp.NPY_FLOAT32) else NULL


cdef inline bint is_run(const Rows* rows) noexcept nogil:
    """Say whether the rows lie in order in one C array."""
    return rows.adjacent and rows.row_step == rows.d * rows.itemsize and not rows.index


cdef inline void prefetch_bytes(const void* start, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t line
    for line in range((size + 63) // 64):
        prefetch(<const char*>start + 64 * line)
    prefetch(<const char*>start + size - 1)


cdef inline void prefetch_row(const Rows* rows, Py_ssize_t i) noexcept nogil:
    """Start fetching a row that will soon be read."""
    if rows.adjacent:
        prefetch_bytes(address(rows, i), min(rows.d * rows.itemsize, 4096))
    if rows.factors:
        prefetch(rows.factors + stored(rows, i))


cdef struct Ahead:  # Rows to fetch a little at a time, so that memory works while we compute.
    const Rows* rows
    Py_ssize_t row
    Py_ssize_t stop
    const char* next
    const char* end
    Py_ssize_t pace  # Bytes for each column that is worked on.


cdef inline Ahead look_ahead(
    const Rows* rows, Py_ssize_t start, Py_ssize_t count, int sweeps
) noexcept nogil:
    """Plan to fetch some rows over so many sweeps of the columns."""
    cdef Py_ssize_t stop = min(start + count, rows.n) if rows.adjacent else start
    return Ahead(rows, start, stop, NULL, NULL, count * rows.itemsize // sweeps)


cdef inline void fetch_ahead(Ahead* ahead, Py_ssize_t columns) noexcept nogil:
    cdef Py_ssize_t taken, size = columns * ahead.pace
    cdef const Rows* rows = ahead.rows
    cdef const char* line = ahead.next
    cdef const char* stop
    while size > 0:
        if line >= ahead.end:
            if ahead.row >= ahead.stop:
                break
            taken = ahead.stop - ahead.row if is_run(rows) else 1
            line = address(rows, ahead.row)
            ahead.end = line + taken * rows.d * rows.itemsize
            ahead.row += taken
            line -= <size_t>line & 63
        stop = line + min(size, ahead.end - line)
        size -= stop - line
        while line < stop:
            prefetch(line)
            line += 64
    ahead.next = line


cdef inline Py_ssize_t rows_ahead(const Rows* rows) noexcept nogil:
    """Return how early to expect scattered rows, so that a few kilobytes are on their way."""
    return min(2 + 1024 // rows.d, 32)


cdef inline const double* read_row(const Rows* rows, Py_ssize_t i, double* buffer) noexcept nogil:
    """Return row i, in place if it is stored as float64 and otherwise in `buffer`."""
    cdef Py_ssize_t j, at = stored(rows, i)
    if is_plain(rows, cnp.NPY_FLOAT64):
        return <const double*>address(rows, i)
    if rows.starts:
        memset(buffer, 0, rows.d * sizeof(double))
        for j in range(rows.starts[at], rows.starts[at + 1]):
            buffer[rows.columns[j]] = (<const double*>rows.data)[j]
        return buffer
    rows.widen(rows, address(rows, i), rows.d, factor_of(rows, i), buffer)
    return buffer


cdef inline void copy_row(const Rows* rows, Py_ssize_t i, double* out) noexcept nogil:
    cdef const double* row = read_row(rows, i, out)
    cdef Py_ssize_t j
    if row != out:
        for j in range(rows.d):
            out[j] = row[j]


cdef inline void shift(const Rows* rows, const double* x, float* out) noexcept nogil:
    """Write a vector as the screens see it."""
    cdef Py_ssize_t j
    cdef const double* origin = rows.origin
    cdef double scale = rows.scale
    for j in range(rows.d):
        out[j] = <float>((x[j] - origin[j]) * scale)


cdef inline void shift_row(
    const Rows* rows, Py_ssize_t i, double* buffer, float* out
) noexcept nogil:
    cdef const float* x = plain_floats(rows, i)
    cdef const float* origin = rows.origin32
    cdef float scale = <float>rows.scale
    cdef Py_ssize_t j
    if not x:
        shift(rows, read_row(rows, i, buffer), out)
        return
    for j in range(rows.d):
        out[j] = (x[j] - origin[j]) * scale


cdef inline const double* read_rows(
    const Rows* rows, Py_ssize_t start, Py_ssize_t count, double* buffer
) noexcept nogil:
    """Return `count` rows one after another, in place or in `buffer`."""
    cdef Py_ssize_t i, d = rows.d, ahead = rows_ahead(rows)
    if is_run(rows):
        if is_plain(rows, cnp.NPY_FLOAT64):
            return <const double*>address(rows, start)
        if rows.factors:
            for i in range(start, start + count):
                rows.widen(rows, address(rows, i), d, rows.factors[i], buffer + (i - start) * d)
        else:
            rows.widen(rows, address(rows, start), count * d, 1, buffer)
        if rows.d >= 32 and start + 2 * count <= rows.n:  # Memory need not idle while we compute.
            prefetch_bytes(address(rows, start + count), count * rows.row_step)
        return buffer
    for i in range(count):
        if start + i + ahead < rows.n:
            prefetch_row(rows, start + i + ahead)
        copy_row(rows, start + i, buffer + i * rows.d)
    return buffer


cdef inline Py_ssize_t batch_rows(const Rows* rows) noexcept nogil:
    """Return how many rows to read at once so that they stay in the first-level cache."""
    return max(1, 1024 // rows.d)


cdef struct Entries:
    Py_ssize_t count
    const int32_t* columns
    const double* values


cdef inline Entries entries_of(const Rows* rows, Py_ssize_t i) noexcept nogil:
    """Return the stored entries of a sparse row."""
    cdef const Py_ssize_t* span = rows.starts + stored(rows, i)
    cdef Entries row
    row.count = span[1] - span[0]
    row.columns = rows.columns + span[0]
    row.values = <const double*>rows.data + span[0]
    return row
