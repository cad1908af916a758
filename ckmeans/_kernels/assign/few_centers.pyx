"""Label wide rows among a few centres, whose products cost less than packing the rows would."""

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memset

from ..distance.exact cimport closest_to_row, distance
from ..rows.access cimport address, is_run, prefetch_row, shift, shift_row
from ..rows.source cimport Source
from ..runtime.buffers cimport allocate, take_scratch
from ..runtime.simd cimport (
    LANES,
    f_above,
    f_add,
    f_fma,
    f_load,
    f_min,
    f_splat,
    f_sub,
    i_store,
    round_up,
    vf,
)
from ..runtime.thread_pool cimport Block, ThreadPool
from ..screen.float_products cimport GROUP, Held, even_pace, multiply_group, product_slack
from ..screen.float_tiles cimport TopTwo, rank, start_top_two
from ..screen.rounding cimport MAX_LENGTH, UNDERFLOW_MARGIN
from .base cimport Pass, set_label

cnp.import_array()


cdef class FewCenters(Pass):
    """It keeps nothing from one pass to the next."""

    cdef Held held
    cdef float* squares  # Of the centres.
    cdef float total_square  # Their sum. While it and a row's square are small, no score overflows.

    def __init__(self, Source source not None, Py_ssize_t k):
        source.set_frame()
        Pass.__init__(self, source, k)
        cdef Py_ssize_t d = self.rows.d, stride = round_up(d, LANES)
        self.held = Held(<float*>allocate(self.memory, 4 * k * stride, True), k, stride, LANES)
        self.squares = <float*>allocate(self.memory, 4 * k)
        self.cut(self.rows.n, 20 + (k + 6) * d / (2.0 * LANES), 256, LANES)
        self.scratch_size = 8 * d + 4 * GROUP * stride + 4 * (k + 1) * LANES

    cdef int prepare(self, ThreadPool pool) except -1:
        cdef Py_ssize_t c, d = self.rows.d
        cdef const double* center
        self.total_square = 0
        for c in range(self.k):
            center = self.centers + c * d
            shift(&self.rows, center, <float*>self.held.values + c * self.held.stride)
            self.squares[c] = <float>(
                distance(center, self.rows.origin, d) * self.rows.scale * self.rows.scale
            )
            self.total_square += self.squares[c]
        return 0

    cdef void work(self, Block block, char* scratch) noexcept nogil:
        cdef Py_ssize_t i, start = block.start, stride = self.held.stride
        cdef double* buffer = <double*>take_scratch(&scratch, 8 * self.rows.d)
        cdef float* group = <float*>take_scratch(&scratch, 4 * GROUP * stride)
        cdef float* products = <float*>take_scratch(&scratch, 4 * (self.k + 1) * LANES)
        cdef int32_t[LANES] labels
        cdef unsigned sure
        memset(group, 0, 4 * GROUP * stride)
        while start < block.stop:
            for i in range(LANES // GROUP):
                self.multiply(start + i * GROUP, buffer, group, products + i * GROUP)
            sure = self.certify(products, labels)
            for i in range(min(block.stop - start, <Py_ssize_t>LANES)):
                if not sure >> i & 1:
                    self.logs[block.index].rechecks += self.k
                    labels[i] = closest_to_row(
                        &self.rows, start + i, buffer, self.centers, NULL, self.k, NULL
                    )
                set_label(&self.logs[block.index], self.label, start + i, labels[i])
            start += LANES

    cdef inline void multiply(
        self, Py_ssize_t start, double* buffer, float* group, float* out
    ) noexcept nogil:
        """Take GROUP rows. Any past the end repeat the last."""
        cdef Py_ssize_t i, last = self.rows.n - 1
        for i in range(GROUP):
            if not is_run(&self.rows):
                prefetch_row(&self.rows, min(start + GROUP + i, last))
            shift_row(&self.rows, min(start + i, last), buffer, group + i * self.held.stride)
        multiply_group(
            &self.held, group, address(&self.rows, min(start + GROUP, last)),
            even_pace(&self.held, self.rows.itemsize) * is_run(&self.rows), out,
        )

    cdef inline unsigned certify(self, const float* products, int32_t* labels) noexcept nogil:
        """Write each lane's best centre, and return a bit for each lane where no other can win."""
        cdef vf slack = f_splat(product_slack(self.rows.d)), lengths = f_load(products)
        cdef vf square, score, error, limit = f_splat(INFINITY)
        cdef TopTwo lowest
        cdef int32_t c
        start_top_two(&lowest)
        for c in range(self.k):
            square = f_splat(self.squares[c])
            score = f_fma(f_load(products + (c + 1) * LANES), f_splat(-2), square)
            error = f_fma(f_add(square, lengths), slack, f_splat(UNDERFLOW_MARGIN))
            rank(&lowest, 0, f_sub(score, error), c)
            limit = f_min(f_add(score, error), limit)
        i_store(labels, lowest.label[0])
        lengths = f_add(lengths, f_splat(self.total_square))
        return f_above(lowest.second[0], limit) & f_above(f_splat(MAX_LENGTH * MAX_LENGTH), lengths)
