"""Shift rows and centres into float32, and transpose them so that each takes one lane."""

cimport numpy as cnp
from cython cimport floating

from ..rows.access cimport Ahead, address, fetch_ahead, is_plain, is_run, prefetch_bytes, read_rows
from ..rows.rows cimport Rows
from ..runtime.simd cimport (
    HALF,
    LANES,
    d_load,
    d_mul,
    d_splat,
    d_store_floats,
    d_sub,
    f_from_doubles,
    f_load,
    f_load_fours,
    f_mul,
    f_splat,
    f_store,
    f_sub,
    f_zip_high,
    f_zip_low,
    vf,
)
from .float_tiles cimport TILE, Candidates


cdef enum:
    # The columns that are transposed together. Only for AVX-512 is that left to the compiler.
    STRIP = 4 + 4 * (LANES // 16)
    COLUMN_AHEAD = 32  # Rows. The processor cannot follow so many columns by itself.


cdef inline void pack_centers(
    const Rows* rows, const double* centers, Py_ssize_t start, Py_ssize_t stop, Candidates* out
) noexcept nogil:
    cdef Py_ssize_t c, j
    for c in range(start, stop):
        for j in range(rows.d):
            out.values[j * out.stride + c] = <float>(
                (centers[c * rows.d + j] - rows.origin[j]) * rows.scale
            )


cdef inline void pack_columns(
    const Rows* rows, const double* values, Py_ssize_t d, float* tile
) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef double origin, scale = rows.scale
    for j in range(d):
        origin = rows.origin[j]
        for i in range(TILE):
            tile[j * TILE + i] = <float>((values[i * d + j] - origin) * scale)


cdef inline void transpose_strip(const float* strip, int width, float* out) noexcept nogil:
    """Turn TILE rows of a constant width into runs of a tile."""
    cdef int i, j
    for i in range(TILE):
        for j in range(width):
            out[j * TILE + i] = strip[i * width + j]


cdef inline void pack_fours(const Rows* rows, const double* values, float* tile) noexcept nogil:
    """Pack five to seven columns as two strips of four, which may overlap."""
    cdef float[TILE * 4] strip
    cdef double[4] origin
    cdef double scale = rows.scale
    cdef Py_ssize_t part, first, d = rows.d
    cdef int i, j
    for part in range(2):
        first = part * (d - 4)
        for j in range(4):
            origin[j] = rows.origin[first + j]
        for i in range(TILE):
            for j in range(4):
                strip[i * 4 + j] = <float>((values[i * d + first + j] - origin[j]) * scale)
        transpose_strip(strip, 4, tile + first * TILE)


cdef inline void shift_strip(
    const floating** lanes, const floating* origin, floating scale, Py_ssize_t first, float* strip
) noexcept nogil:
    cdef floating[8] own
    cdef int i, j
    for j in range(8):
        own[j] = origin[first + j]
    for i in range(TILE):
        if floating is float:
            for j in range(8):
                strip[i * 8 + j] = (lanes[i][first + j] - own[j]) * scale
        else:
            for j in range(8 // HALF):
                d_store_floats(
                    strip + i * 8 + j * HALF,
                    d_mul(
                        d_sub(d_load(lanes[i] + first + j * HALF), d_load(&own[j * HALF])),
                        d_splat(scale),
                    ),
                )


cdef inline void pack_eights(
    const Rows* rows, const floating** lanes, const floating* origin, float* tile, Ahead* ahead
) noexcept nogil:
    """Transpose each strip one turn after it is written, by when its stores have landed."""
    cdef float[2][TILE * 8] strips
    cdef Py_ssize_t part, last = rows.d - 8, parts = (rows.d + 7) // 8
    for part in range(parts + 1):
        if part < parts:
            shift_strip(lanes, origin, <floating>rows.scale, min(8 * part, last), strips[part & 1])
            if ahead:  # Scattered rows share fewer cache lines.
                fetch_ahead(ahead, 8 if is_run(rows) else 12)
        if part:
            transpose_strip(strips[~part & 1], 8, tile + min(8 * part - 8, last) * TILE)


cdef inline vf shift_fours(
    const floating* low, const floating* high, const floating* origin, floating scale
) noexcept nogil:
    """Return four columns of one row, and in 8 lanes those of another after them."""
    if floating is float:
        return f_mul(f_sub(f_load_fours(low, high), f_load(origin)), f_splat(scale))
    else:
        high = high if LANES == 8 else low + 2
        return f_from_doubles(
            d_mul(d_sub(d_load(low), d_load(origin)), d_splat(scale)),
            d_mul(d_sub(d_load(high), d_load(origin + HALF)), d_splat(scale)),
        )


cdef inline void pack_in_registers(
    const Rows* rows, const floating** lanes, const floating* origin, float* tile, Ahead* ahead
) noexcept nogil:
    """Transpose four rows by four columns, in each four lanes, by zipping them twice."""
    cdef vf[4] x, y
    cdef floating[8] own
    cdef floating scale = <floating>rows.scale
    cdef Py_ssize_t part, first, d = rows.d
    cdef float* out
    cdef int i, v
    for part in range((d + 3) // 4):
        first = min(4 * part, d - 4)
        if ahead and not part & 3:
            fetch_ahead(ahead, 16 if is_run(rows) else 24)
        for i in range(4):
            own[i] = own[4 + i] = origin[first + i]
        for v in range(2):
            for i in range(4):
                x[i] = shift_fours(
                    lanes[v * LANES + i] + first, lanes[(v + 1) * LANES - 4 + i] + first,
                    <const floating*>own, scale,
                )
            for i in range(2):
                y[2 * i], y[2 * i + 1] = f_zip_low(x[i], x[i + 2]), f_zip_high(x[i], x[i + 2])
            for i in range(2):
                out = tile + (first + 2 * i) * TILE + v * LANES
                f_store(out, f_zip_low(y[i], y[i + 2]))
                f_store(out + TILE, f_zip_high(y[i], y[i + 2]))


cdef inline void pack_strips(
    const Rows* rows, const floating** lanes, const floating* origin, float* tile, Ahead* ahead
) noexcept nogil:
    """Pack each lane's row in strips of STRIP columns. The last may overlap the one before."""
    if STRIP == 8:
        pack_eights(rows, lanes, origin, tile, ahead)
    else:
        pack_in_registers(rows, lanes, origin, tile, ahead)


cdef inline void pack_in_place(
    const Rows* rows, const floating* origin, Py_ssize_t start, Py_ssize_t count, float* tile,
    Ahead* ahead,
) noexcept nogil:
    """Pack rows of the origin's type from where they lie."""
    cdef (const floating*)[TILE] lanes
    cdef const char* first = address(rows, start)
    cdef Py_ssize_t i
    if rows.index or count < TILE:
        for i in range(TILE):
            lanes[i] = <const floating*>address(rows, start + min(i, count - 1))
    else:
        for i in range(TILE):
            lanes[i] = <const floating*>(first + i * rows.row_step)
    pack_strips(rows, <const floating**>lanes, origin, tile, ahead)


cdef inline void pack_columnar(
    const Rows* rows, const floating* origin, Py_ssize_t start, float* tile
) noexcept nogil:
    """Pack a whole tile of column-major rows of the origin's type, which need no transposing."""
    cdef const char* first = address(rows, start)
    cdef const floating* column
    cdef floating[TILE] values
    cdef floating own, scale = <floating>rows.scale
    cdef Py_ssize_t i, j, step = rows.column_step
    for j in range(rows.d):
        column, own = <const floating*>(first + j * step), origin[j]
        prefetch_bytes(column + COLUMN_AHEAD, TILE * sizeof(floating))
        for i in range(TILE):
            values[i] = (column[i] - own) * scale
        for i in range(TILE):
            tile[j * TILE + i] = <float>values[i]


cdef inline void pack_tile(
    const Rows* rows, const double* values, Py_ssize_t count, double* buffer, float* tile
) noexcept nogil:
    """Transpose `count` rows into a tile. Spare lanes repeat the last row, through `buffer`."""
    cdef (const double*)[TILE] lanes
    cdef Py_ssize_t i, j, d = rows.d
    if count < TILE:
        for i in range(0 if values != buffer else count, TILE):
            for j in range(d):
                buffer[i * d + j] = values[min(i, count - 1) * d + j]
        values = buffer
    # A constant width lets the compiler transpose with shuffles.
    if d == 1:
        pack_columns(rows, values, 1, tile)
    elif d == 2:
        pack_columns(rows, values, 2, tile)
    elif d == 3:
        pack_columns(rows, values, 3, tile)
    elif d == 4:
        pack_columns(rows, values, 4, tile)
    elif d < STRIP:
        pack_fours(rows, values, tile)
    else:
        for i in range(TILE):
            lanes[i] = values + i * d
        pack_strips(rows, <const double**>lanes, rows.origin, tile, NULL)


cdef inline void pack_rows(
    const Rows* rows, Py_ssize_t start, Py_ssize_t count, double* buffer, float* tile, Ahead* ahead
) noexcept nogil:
    """Read `count` rows into a tile. Plain rows need no copy in `buffer`."""
    cdef bint takes_strips = rows.d > 4 and rows.d >= STRIP
    cdef bint is_columnar = rows.columnar and count == TILE and not (rows.index or rows.factors)
    if is_columnar and rows.kind == cnp.NPY_FLOAT32:
        pack_columnar(rows, rows.origin32, start, tile)
    elif is_columnar and rows.kind == cnp.NPY_FLOAT64:
        pack_columnar(rows, rows.origin, start, tile)
    elif takes_strips and is_plain(rows, cnp.NPY_FLOAT32):
        pack_in_place(rows, rows.origin32, start, count, tile, ahead)
    elif takes_strips and is_plain(rows, cnp.NPY_FLOAT64):
        pack_in_place(rows, rows.origin, start, count, tile, ahead)
    else:
        ahead.stop = 0  # Reading fetches them.
        pack_tile(rows, read_rows(rows, start, count, buffer), count, buffer, tile)
