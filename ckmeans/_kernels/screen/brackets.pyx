"""What each screen claims about distances, so that tests can hold it to the true ones.

The origin is zero and the scale one here, which lets a test aim at particular roundings.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport sqrt
from libc.stdint cimport int32_t

from ..rows.rows cimport Rows
from ..rows.source cimport Source
from ..runtime.buffers cimport allocate, doubles, floats
from ..runtime.simd cimport LANES, f_load, f_store
from .float_tiles cimport (
    TILE,
    Candidates,
    Cutoff,
    TopTwo,
    certify,
    compare_tile,
    pack_centers,
    pack_rows,
    rank,
    start_top_two,
)
from .int16_tiles cimport (
    Codebook,
    add_to_codebook,
    certify_coded,
    code_error,
    compare_coded,
    encode_tile,
)
from .quantized_dot cimport (
    Batch,
    Quantizer,
    batch_bytes,
    encode_center,
    enqueue,
    low_base,
    multiply,
    score,
    set_up,
    start_batch,
    store_bytes,
)
from .tile_bounds cimport renew_bounds

cnp.import_array()


cdef Rows unshifted(Source source, list memory):
    cdef Rows rows = source.rows
    rows.origin = <double*>allocate(memory, rows.d * sizeof(double), True)
    rows.origin32 = <float*>allocate(memory, rows.d * sizeof(float), True)
    rows.scale = 1
    return rows


def of_tiles(Source source not None, centers, bint coded):
    """Return each pair's score and tile bound, and each row's limit and reach.

    A row has a tile to itself, so that the tile's bounds are as tight as they can be.
    """
    cdef list memory = []
    cdef Rows rows = unshifted(source, memory)
    cdef Py_ssize_t i, d = rows.d, k = len(centers), words = (d + 1) // 2
    cdef Candidates every = Candidates(
        k, k, <float*>allocate(memory, 4 * k * d), <int32_t*>allocate(memory, 4 * k)
    )
    cdef Codebook book = Codebook(
        k, words, <int32_t*>allocate(memory, 4 * k * words, True),
        <float*>allocate(memory, 4 * k), <float*>allocate(memory, 4 * k), 0,
    )
    cdef double* buffer = <double*>allocate(memory, 8 * TILE * d)
    cdef float* tile = <float*>allocate(memory, 4 * TILE * d)
    cdef int32_t* codes = <int32_t*>allocate(memory, 4 * TILE * (words + 2))
    cdef int32_t[TILE] labels
    cdef int32_t c
    cdef TopTwo top
    cdef Cutoff cutoff
    cdef float* lanes
    scores, bounds = np.empty((rows.n, k, TILE), np.float32), np.empty((rows.n, k), np.float32)
    limits, reaches = np.empty(rows.n, np.float32), np.empty((rows.n, LANES), np.float32)
    pack_centers(&rows, doubles(centers, k * d), 0, k, &every)
    book.code_error = code_error(d)
    for c in range(k if coded else 0):
        if not add_to_codebook(&rows, c, doubles(centers, k * d) + c * d, &book):
            raise OverflowError("these centres have no codes")
    for i in range(rows.n):
        lanes = floats(scores[i], k * TILE)
        pack_rows(&rows, i, 1, buffer, tile)
        encode_tile(tile, d, codes)
        start_top_two(&top)
        for c in range(k):
            if coded:
                compare_coded(NULL, codes, &book, 0, 1, &c, lanes + c * TILE)
            else:
                compare_tile(NULL, tile, d, &every, 0, 1, &c, lanes + c * TILE)
            rank(&top, 0, f_load(lanes + c * TILE), c)
            rank(&top, 1, f_load(lanes + c * TILE + LANES), c)
        if coded:
            certify_coded(&top, codes, &book, labels, &cutoff)
        else:
            certify(&top, tile, d, labels, &cutoff)
        renew_bounds(floats(bounds[i], k), every.ids, k, lanes, &cutoff)
        limits[i] = cutoff.limit[0]
        f_store(floats(reaches[i], LANES), cutoff.reach[0])
    return scores[:, :, 0], bounds, limits, reaches[:, 0]


def of_codes(Source source not None, centers, bint int8):
    """Return a lower bound on each distance, and an upper bound on each row's least."""
    cdef list memory = []
    cdef Rows rows = unshifted(source, memory)
    cdef Py_ssize_t i, c, d = rows.d, k = len(centers)
    cdef Quantizer quantizer
    cdef Batch batch
    cdef double square
    set_up(&quantizer, &rows, k, int8, np.zeros(store_bytes(0, d, int8), np.uint8), memory)
    cdef char* scratch = <char*>allocate(memory, batch_bytes(&quantizer) + 512)
    start_batch(&quantizer, &batch, &scratch)
    for c in range(k):
        encode_center(&quantizer, c, doubles(centers[c], d), &batch)
    lower, upper = np.empty((rows.n, k)), np.empty(rows.n, np.float32)
    for i in range(rows.n):
        batch.count = 0
        enqueue(&quantizer, &batch, i)
        multiply(&quantizer, &batch)
        upper[i] = score(&quantizer, batch.info, &quantizer.norms, k, batch.dots)
        for c in range(k):
            square = <double>(<float*>batch.dots)[c] + low_base(&quantizer, batch.info)
            lower[i, c] = (
                sqrt(max(square, 0.0) * quantizer.shrink)
                - batch.info[0].residual - quantizer.norms.residual[c]
            )
    return lower, upper
