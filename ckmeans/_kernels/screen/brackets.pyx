"""What each screen claims about distances, so that tests can hold it to the true ones.

The origin is zero and the scale one here, which lets a test aim at particular roundings.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport sqrt
from libc.stdint cimport int32_t
from libc.string cimport memset

from ..rows.rows cimport Rows
from ..rows.source cimport Source
from ..runtime.buffers cimport allocate, doubles, floats
from ..runtime.simd cimport f_store
from .float_tiles cimport TILE
from .int16_tiles cimport find_worst
from .packing cimport pack_centers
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
from .tiles cimport (
    Rivals,
    Scores,
    TileScreen,
    encode_centers,
    judge_tile,
    pack_as,
    packing_bytes,
    score_tile,
    scores_bytes,
    set_up_screen,
    start_scores,
    tested_scores,
)

cnp.import_array()


cdef Rows unshifted(Source source, list memory):
    cdef Rows rows = source.rows
    rows.origin = <double*>allocate(memory, rows.d * sizeof(double), True)
    rows.origin32 = <float*>allocate(memory, rows.d * sizeof(float), True)
    rows.scale = 1
    return rows


def of_tiles(Source source not None, centers, int bits, bint alone=True, bint winograd=False):
    """Return each pair's score and tile bound, and each row's limit and best centre.

    A row that is `alone` in its tile has the tightest bounds. Otherwise the next rows fill it.
    """
    cdef list memory = []
    cdef Rows rows = unshifted(source, memory)
    cdef Py_ssize_t i, c, count, d = rows.d, k = len(centers)
    cdef TileScreen screen
    cdef Scores scored
    cdef Rivals rivals
    cdef int32_t[TILE] labels
    cdef float[TILE] lanes
    cdef double* buffer = <double*>allocate(memory, 8 * TILE * d)
    cdef float* spare = <float*>allocate(memory, 4 * TILE * d)
    cdef float* tile = <float*>allocate(memory, 4 * TILE * (d + 3))
    cdef char* scratch = <char*>allocate(memory, scores_bytes(k) + packing_bytes(d) + 1024)
    scores, bounds = np.empty((rows.n, k), np.float32), np.empty((rows.n, k + 1), np.float32)
    limits, best = np.empty(rows.n, np.float32), np.empty(rows.n, np.intp)
    memset(&scored, 0, sizeof(Scores))
    start_scores(&scored, &rivals, k, &scratch)
    set_up_screen(&screen, k, d, bits, winograd, memory)
    if bits == 32:
        pack_centers(&rows, doubles(centers, k * d), 0, k, &screen.every)
    elif not encode_centers(&screen, &rows, doubles(centers, k * d), 0, k, scratch):
        raise OverflowError("these centres have no codes")
    if bits == 16:
        find_worst(&screen.book)
    for i in range(rows.n):
        count = 1 if alone else min(rows.n - i, <Py_ssize_t>TILE)
        pack_as(&screen, &rows, i, count, buffer, spare, tile)
        score_tile(&screen, tile, tile, screen.every.ids, k, &scored)
        judge_tile(&screen, tile, 1, &scored, labels, &rivals, floats(bounds[i], k + 1))
        for c in range(k):
            f_store(lanes, tested_scores(&scored, bits == 8, c, 0))
            scores[i, c] = lanes[0]
        limits[i], best[i] = scored.cutoff.limit[0], labels[0]
    return scores, bounds[:, :k], limits, best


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
