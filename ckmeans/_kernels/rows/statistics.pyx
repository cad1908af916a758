"""Single passes that measure rows: squared errors, column statistics and plain copies."""

cimport numpy as cnp
from cython cimport floating
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t
from libc.string cimport memset

from ..distance.exact cimport Square, distance, rounded_once, set_square, sparse_distance, square
from ..runtime.buffers cimport allocate, doubles, ints, new_matrix, new_vector, sizes
from ..runtime.simd cimport (
    HALF,
    LANE_NUMBERS,
    d_add,
    d_load,
    d_max,
    d_min,
    d_mul,
    d_read,
    d_read_first,
    d_splat,
    d_store,
    d_sub,
    d_where_above,
    prefetch,
    round_up,
    vd,
)
from ..runtime.thread_pool cimport Block, Job, ThreadPool
from .access cimport (
    address,
    batch_rows,
    copy_row,
    is_plain,
    is_run,
    plain_floats,
    prefetch_bytes,
    prefetch_row,
    read_rows,
    rows_ahead,
)
from .rows cimport Rows
from .source cimport Source

cnp.import_array()

cdef enum:
    RUN_ROWS = 32  # Few enough that measuring one run overlaps with adding up the last.
    PIECE_CYCLES = 60000


cdef class Reader(Job):
    """A job that reads each row once, and may fill `out` and one row of `partial` a block."""

    cdef Rows rows
    cdef double* out
    cdef double* partial
    cdef Py_ssize_t partial_size

    def __init__(self, Source source not None, Py_ssize_t partial_size=0):
        self.rows = source.rows
        self.partial_size = round_up(partial_size, 8)
        cdef double work = self.rows.n * (self.rows.width + 4)
        self.cut(
            self.rows.n, self.rows.width + 4,
            max(1, <Py_ssize_t>min(256.0, work / (128 * partial_size + 1))), 8,
        )
        self.scratch_size = 2 * batch_rows(&self.rows) * self.rows.d * sizeof(double)

    cdef inline double* zeroed_partial(self, Block block) noexcept nogil:
        cdef double* partial = self.partial + block.index * self.partial_size
        return <double*>memset(partial, 0, self.partial_size * sizeof(double))

    cdef int run(self, ThreadPool pool) except -1:
        self.partial = <double*>allocate(self.memory, 8 * self.blocks * self.partial_size)
        return pool.run(self)


cdef inline void measure_run(
    const double* x, Py_ssize_t count, Py_ssize_t d, const double* centers, const int32_t* labels,
    double* errors,
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        errors[i] = distance(x + i * d, centers + (labels[i] if labels else 0) * d, d)


cdef class Errors(Reader):
    cdef const double* centers
    cdef Square* squares  # Of the centres, for sparse rows.
    cdef const int32_t* labels
    cdef Py_ssize_t k, copies  # Of the totals. Rows take turns, so like labels need not wait.
    cdef int32_t label_bits  # Those that choose one of the k totals.

    def __init__(self, Source source not None, centers, labels, Py_ssize_t k, Py_ssize_t copies):
        Reader.__init__(self, source, 3 * k * copies)
        cdef Py_ssize_t c, count = len(centers), d = self.rows.d
        self.k, self.copies, self.label_bits = k, copies, -1
        self.squares = <Square*>allocate(self.memory, count * sizeof(Square))
        self.centers, self.labels = doubles(centers, count * d), ints(labels, self.rows.n)
        for c in range(count if self.rows.starts else 0):
            set_square(&self.squares[c], square(self.centers + c * d, d))

    cdef void add_up(self, Py_ssize_t first, Py_ssize_t stop, double* out, Py_ssize_t stride):
        """Write the totals of some blocks as three rows, which lie `stride` apart."""
        cdef Py_ssize_t block, c, k = self.k, size = self.partial_size
        cdef double* total = self.partial + first * size
        for block in range(1, stop - first):
            for c in range(size):
                total[c] += total[block * size + c]
        for c in range(3 * k * self.copies - 1, 3 * k - 1, -1):
            total[c - 3 * k] += total[c]
        for c in range(3 * k):
            out[c % 3 * stride + c // 3] = total[c]

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t count, start = block.start
        cdef double[RUN_ROWS] own
        cdef double* errors
        cdef double* totals = self.zeroed_partial(block)
        while start < block.stop:
            count = min(batch_rows(&self.rows), block.stop - start, <Py_ssize_t>RUN_ROWS)
            errors = self.out + start if self.out else &own[0]
            self.measure(start, count, <double*>scratch, errors)
            if self.partial_size:
                self.tally(start, count, errors, totals)
            start += count

    cdef inline void measure(
        self, Py_ssize_t start, Py_ssize_t count, double* buffer, double* errors
    ) noexcept nogil:
        cdef Rows rows = self.rows
        cdef Py_ssize_t i, c, d = rows.d, ahead = rows_ahead(&rows)
        cdef const int32_t* labels = self.labels + start if self.labels else NULL
        cdef const double* centers = self.centers
        cdef const double* x
        if rows.starts:
            for i in range(count):
                c = labels[i] if labels else 0
                errors[i] = sparse_distance(
                    &rows, start + i, centers + c * d, &self.squares[c], buffer
                )
        elif d >= 16 and is_plain(&rows, cnp.NPY_FLOAT32):
            for i in range(count):
                prefetch_bytes(address(&rows, min(start + i + ahead, rows.n - 1)), min(4 * d, 4096))
                c = labels[i] if labels else 0
                errors[i] = distance(<const float*>address(&rows, start + i), centers + c * d, d)
        else:
            x = read_rows(&rows, start, count, buffer)
            if d == 2:
                measure_run(x, count, 2, centers, labels, errors)
            elif d == 3:
                measure_run(x, count, 3, centers, labels, errors)
            elif d == 4:
                measure_run(x, count, 4, centers, labels, errors)
            else:
                measure_run(x, count, d, centers, labels, errors)

    cdef inline void tally(
        self, Py_ssize_t start, Py_ssize_t count, const double* errors, double* totals
    ) noexcept nogil:
        cdef const int32_t* labels = self.labels + start if self.labels else NULL
        cdef const double* weights = self.rows.weights + start if self.rows.weights else NULL
        cdef double* total
        cdef double weight
        cdef Py_ssize_t i, k = self.k, mask = self.copies - 1
        cdef int32_t label_bits = self.label_bits
        for i in range(count):
            total = totals + 3 * ((i & mask) * k + (labels[i] & label_bits if labels else 0))
            weight = weights[i] if weights else 1
            total[0] += weight * errors[i]
            total[1] += weight
            total[2] += 1


cdef class HalfErrors(Errors):
    """Each block is a piece of one group, and has totals for just the group's two halves."""

    cdef Py_ssize_t* starts

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        block.start, block.stop = self.starts[block.index], self.starts[block.index + 1]
        Errors.work(self, block, scratch)


def row_errors(ThreadPool pool not None, Source source not None, centers, labels):
    """Return each row's squared distance to its centre, or to the first if `labels` is None."""
    cdef Errors job = Errors(source, centers, labels, 0, 0)
    errors = new_vector(job.rows.n, cnp.NPY_FLOAT64)
    job.out = doubles(errors, job.rows.n)
    job.run(pool)
    return errors


def cluster_errors(ThreadPool pool not None, Source source not None, centers, labels, errors=None):
    """Return three rows: each cluster's weighted SSE, its weight and its number of rows.

    It also fills any array of `errors`, as `row_errors` would.
    """
    cdef Py_ssize_t k = len(centers)
    cdef bint is_small = k <= 32 and source.rows.d < 32
    cdef Errors job = Errors(source, centers, labels, k, 4 if is_small else 1)
    job.out = doubles(errors, job.rows.n)
    job.run(pool)
    totals = new_matrix(3, k)
    job.add_up(0, job.blocks, doubles(totals, 0), k)
    return totals


def half_errors(ThreadPool pool not None, Source source not None, centers, labels, errors, edges):
    """The same where rows edges[g] to edges[g + 1] have the labels 2g and 2g + 1.

    A group is cut into pieces by its own size alone, so the other groups change none of its bits.
    """
    cdef Py_ssize_t g, piece, pieces, groups = len(centers) // 2
    cdef const Py_ssize_t* edge = sizes(edges, groups + 1)
    cdef HalfErrors job = HalfErrors(source, centers, labels, 2, 4)
    cdef Py_ssize_t most = max(<Py_ssize_t>(PIECE_CYCLES / (job.rows.width + 4)), 8)
    cdef Py_ssize_t* first = <Py_ssize_t*>allocate(job.memory, (groups + 1) * sizeof(size_t), True)
    if edge[0] != 0 or edge[groups] != job.rows.n:
        raise ValueError("the edges must span the rows")
    job.starts = <Py_ssize_t*>allocate(
        job.memory, (job.rows.n // most + groups + 1) * sizeof(size_t)
    )
    for g in range(groups):
        pieces = (edge[g + 1] - edge[g]) // most + 1
        first[g + 1] = first[g] + pieces
        for piece in range(pieces + 1):
            job.starts[first[g] + piece] = edge[g] + (edge[g + 1] - edge[g]) * piece // pieces
    job.blocks, job.label_bits, job.out = first[groups], 1, doubles(errors, job.rows.n)
    job.run(pool)
    totals = new_matrix(3, 2 * groups)
    for g in range(groups):
        job.add_up(first[g], first[g + 1], doubles(totals, 0) + 2 * g, 2 * groups)
    return totals


def squared_lengths(centers):
    """Return each centre's squared length, with bits that columns of zeros cannot change."""
    cdef Py_ssize_t c, k = len(centers), d = centers.shape[1]
    cdef const double* values = doubles(centers, k * d)
    squares = new_vector(k, cnp.NPY_FLOAT64)
    cdef double* out = doubles(squares, k)
    with nogil:
        for c in range(k):
            out[c] = rounded_once(NULL, values + c * d, d)
    return squares


cdef inline void observe_vector(
    const floating* x, Py_ssize_t count, Py_ssize_t width, Py_ssize_t lanes, const double* weights,
    const double* origin, const floating* later, Py_ssize_t stride, double* low,
) noexcept nogil:
    """Take in the first `lanes` values of `count` rows. Spare lanes see the origin, a real row."""
    cdef vd least = d_load(low), most = d_load(low + stride), own = d_load(origin)
    cdef vd total = d_load(low + 2 * stride), squares = d_load(low + 3 * stride), values, weighted
    cdef Py_ssize_t i
    for i in range(count):
        prefetch(later + i * lanes)
        if lanes == HALF:
            values = d_read(x + i * width)
        else:
            values = d_read_first(x + i * width, lanes)
            values = d_where_above(d_splat(lanes), d_load(LANE_NUMBERS), values, own)
        least, most = d_min(values, least), d_max(values, most)
        weighted = values = d_sub(values, own)
        if weights:
            weighted = d_mul(values, d_splat(weights[i]))
        total, squares = d_add(total, weighted), d_add(squares, d_mul(weighted, values))
    d_store(low, least)
    d_store(low + stride, most)
    d_store(low + 2 * stride, total)
    d_store(low + 3 * stride, squares)


cdef inline void observe(
    const floating* x, Py_ssize_t count, Py_ssize_t width, const double* weights,
    const double* origin, Py_ssize_t stride, double* low,
) noexcept nogil:
    """Take in `count` long rows. The lows are followed by the highs and the two sums."""
    cdef const floating* later = x + count * width  # The next rows, which are fetched in order.
    cdef Py_ssize_t j = 0
    while j + HALF <= width:
        observe_vector(
            x + j, count, width, HALF, weights, origin + j, later + j * count, stride, low + j
        )
        j += HALF
    if j < width:
        observe_vector(
            x + j, count, width, width - j, weights, origin + j, later + j * count, stride, low + j
        )


cdef inline void observe_rows(
    const floating* x, Py_ssize_t count, Py_ssize_t d, Py_ssize_t group, const double* weights,
    const double* origin, double* low,
) noexcept nogil:
    cdef Py_ssize_t size = group * d, whole = count // group, stride = round_up(size, 8)
    observe(x, whole, size, weights, origin, stride, low)
    observe(x + whole * size, 1, count * d - whole * size, NULL, origin, stride, low)


cdef class Columns(Reader):
    """Narrow rows are taken `group` at a time, as one long row, to fill the vectors."""

    cdef Py_ssize_t group
    cdef double* origin

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t j, count, d = self.rows.d, start = block.start
        cdef Py_ssize_t size = round_up(self.group * d, 8)
        cdef double* low = self.zeroed_partial(block)
        cdef const double* x
        cdef const double* weights
        cdef bint floats = is_run(&self.rows) and is_plain(&self.rows, cnp.NPY_FLOAT32)
        cdef bint in_place = floats or is_run(&self.rows) and is_plain(&self.rows, cnp.NPY_FLOAT64)
        cdef Py_ssize_t batch = max(batch_rows(&self.rows), 8 if in_place else 2)
        for j in range(size):
            low[j], low[size + j] = INFINITY, -INFINITY
        while start < block.stop:
            count = min(round_up(batch, self.group), block.stop - start)
            weights = self.rows.weights + start if self.rows.weights else NULL
            if floats:
                observe_rows(
                    plain_floats(&self.rows, start), count, d, self.group, weights, self.origin, low
                )
            else:
                x = read_rows(&self.rows, start, count, <double*>scratch)
                observe_rows(x, count, d, self.group, weights, self.origin, low)
            start += count


def columns(ThreadPool pool not None, Source source not None, Py_ssize_t typical, double weight):
    """Return rows of the dense columns' lows, highs and means, and their total variance.

    Sums are taken about the row `typical`. `weight` is the rows' total. A value that is not finite
    makes the variance NaN.
    """
    cdef Py_ssize_t i, j, d = source.rows.d, group = 8 if d < 32 and not source.rows.weights else 1
    cdef Py_ssize_t block, size = round_up(group * d, 8)
    cdef Columns job = Columns(source, 4 * size)
    job.group = group
    job.origin = <double*>allocate(job.memory, size * sizeof(double), True)
    for i in range(group):
        copy_row(&job.rows, typical, job.origin + i * d)
    job.run(pool)
    result = new_matrix(3, d)
    cdef double* out = doubles(result, 0)
    cdef const double* part
    cdef double* second = <double*>allocate(job.memory, d * sizeof(double), True)
    cdef double variance = 0
    for j in range(d):
        out[j], out[d + j], out[2 * d + j] = INFINITY, -INFINITY, 0
    for block in range(job.blocks):
        for i in range(group):
            part = job.partial + block * job.partial_size + i * d
            for j in range(d):
                out[j], out[d + j] = min(out[j], part[j]), max(out[d + j], part[size + j])
                out[2 * d + j] += part[2 * size + j]
                second[j] += part[3 * size + j]
    for j in range(d):
        out[2 * d + j] /= weight
        variance += second[j] / weight - out[2 * d + j] * out[2 * d + j]
        out[2 * d + j] += job.origin[j]
    return result, variance


def extent(box, Py_ssize_t d):
    """From rows of lows and highs, return the greatest magnitude, the greatest range, and the least
    ratio of a column's range to the size of its low."""
    cdef const double* low = doubles(box, 2 * d)
    cdef const double* high = low + d
    cdef double size = 0, spread = 0, ratio = INFINITY
    cdef Py_ssize_t j
    for j in range(d):
        size, spread = max(size, -low[j], high[j]), max(spread, high[j] - low[j])
        if low[j]:
            ratio = min(ratio, (high[j] - low[j]) / fabs(low[j]))
    return size, spread, ratio


cdef class Copy(Reader):
    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t i, ahead = rows_ahead(&self.rows)
        for i in range(block.start, block.stop):
            if self.rows.index and i + ahead < self.rows.n:
                prefetch_row(&self.rows, i + ahead)
            copy_row(&self.rows, i, self.out + i * self.rows.d)


def copy(ThreadPool pool not None, Source source not None, picks=None):
    """Return the rows, or those at `picks`, as a new float64 array."""
    cdef Copy job = Copy(source)
    cdef Py_ssize_t i
    cdef const Py_ssize_t* pick
    cdef Py_ssize_t* index
    if picks is not None:
        job.rows.n = len(picks)
        job.rows.index = pick = sizes(picks, job.rows.n)
        if source.rows.index:
            job.rows.index = index = <Py_ssize_t*>allocate(job.memory, job.rows.n * sizeof(size_t))
            for i in range(job.rows.n):
                index[i] = source.rows.index[pick[i]]
        job.cut(job.rows.n, job.rows.width + 4, 256, 8)
    rows = new_matrix(job.rows.n, job.rows.d)
    job.out = doubles(rows, 0)
    pool.run(job)
    return rows
