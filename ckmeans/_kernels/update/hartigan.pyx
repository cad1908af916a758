"""Hartigan's single-row moves, which can lower the SSE where Lloyd's loop has stopped."""

cimport numpy as cnp
from libc.stdint cimport int32_t

from ..distance.exact cimport distance
from ..rows.access cimport read_row, weight_of
from ..rows.source cimport Source
from ..runtime.buffers cimport allocate, doubles, ints

cnp.import_array()


def sweep(Source source not None, centers, weights, labels, rivals):
    """Move each row to its rival cluster if that lowers the SSE; return how many moved.

    `centers` and `weights` are the clusters' means and weights. They and `labels` change in place.
    `rivals` holds the same number of clusters for each row.
    """
    cdef Py_ssize_t i, j, c, moved = 0, k = len(centers), d = source.rows.d
    cdef Py_ssize_t n = source.rows.n, width = rivals.shape[1]
    cdef list temporary = []
    cdef double* buffer = <double*>allocate(temporary, d * sizeof(double))
    cdef double* means = doubles(centers, k * d)
    cdef double* mass = doubles(weights, k)
    cdef int32_t* label = ints(labels, n)
    cdef const int32_t* rival = ints(rivals, n * width)
    cdef const double* x
    cdef double w, change, least
    cdef Py_ssize_t own, best
    with nogil:
        for i in range(n):
            own = best = label[i]
            w = weight_of(&source.rows, i)
            if not (w > 0 and mass[own] - w > 1e-9 * mass[own]):
                continue
            x = read_row(&source.rows, i, buffer)
            least = distance(x, means + own * d, d) * mass[own] / (mass[own] - w) * (1 - 1e-10)
            for j in range(width):
                c = rival[i * width + j]
                change = distance(x, means + c * d, d) * mass[c] / (mass[c] + w)
                if c != own and change < least:
                    least, best = change, c
            if best == own:
                continue
            mass[own] -= w
            mass[best] += w
            for j in range(d):
                means[own * d + j] -= (x[j] - means[own * d + j]) * w / mass[own]
                means[best * d + j] += (x[j] - means[best * d + j]) * w / mass[best]
            label[i] = <int32_t>best
            moved += 1
    return moved
