"""Loops of refinement: rank values, pair splits with merges, and merge centres."""

import numpy as np

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint8_t

from ..runtime.buffers cimport allocate, doubles, ints, sizes

cnp.import_array()


def ranked(values):
    """Sort at float32 precision, so that rounding seldom orders two equal values."""
    keys = np.array(values, np.float64)
    cdef int64_t* bits = <int64_t*>doubles(keys, 0)
    cdef Py_ssize_t i
    for i in range(len(keys)):
        bits[i] &= -(1 << 29)
    return cnp.PyArray_ArgSort(keys, 0, cnp.NPY_MERGESORT)


def pair_up(clusters, gains, cheapest, losses, partners, Py_ssize_t count):
    """Return rows of (position in `clusters`, cluster to merge away) that share no cluster.

    If some splits gain more than their merges lose, these are all of those, and otherwise the
    `count` likeliest. `cheapest` lists the clusters that can be merged away, in order.
    """
    cdef Py_ssize_t k = len(losses), n = len(clusters), mergers = len(cheapest)
    cdef Py_ssize_t i, place, split, freed = 0, found = 0, skipped = 0
    cdef const Py_ssize_t* cluster = sizes(clusters, n)
    cdef const Py_ssize_t* merger = sizes(cheapest, mergers)
    cdef const double* gain = doubles(gains, n)
    cdef const double* loss = doubles(losses, k)
    cdef const int32_t* partner = ints(partners, k)
    order, moves, temporary = ranked(-gains), np.empty((n, 2), np.intp), []
    cdef const Py_ssize_t* best = sizes(order, n)
    cdef Py_ssize_t* out = sizes(moves, 2 * n)
    cdef uint8_t* used = <uint8_t*>allocate(temporary, k, True)
    cdef bint pays, sure = False
    for i in range(n):
        split = best[i]
        if used[cluster[split]] or not gain[split] > 0:
            continue
        for place in range(skipped, mergers):
            freed = merger[place]
            if used[freed] or used[partner[freed]]:
                skipped += place == skipped
            elif cluster[split] != freed and cluster[split] != partner[freed]:
                break
        else:
            continue
        pays = gain[split] > loss[freed]
        sure |= pays and not found
        if not pays and (sure or found >= count):
            break
        out[2 * found], out[2 * found + 1] = split, freed
        found += 1
        used[cluster[split]] = used[freed] = used[partner[freed]] = True
    return moves[:found]


def merge(centers, weights, Py_ssize_t freed, Py_ssize_t kept, bint blend):
    """Keep the heavier of two centres, moved in place to their union's mean if `blend`.

    Returns the freed one, then the kept one.
    """
    cdef Py_ssize_t j, k = len(weights), d = centers.shape[1]
    cdef double* center = doubles(centers, k * d)
    cdef const double* weight = doubles(weights, k)
    if weight[freed] > weight[kept]:
        freed, kept = kept, freed
    cdef double share = weight[freed] / (weight[freed] + weight[kept])
    for j in range(d if blend and weight[freed] > 0 else 0):
        center[kept * d + j] += share * (center[freed * d + j] - center[kept * d + j])
    return freed, kept
