"""Loops of refinement: price splits and merges, pair them up, and merge centres."""

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t

from ..distance.exact cimport distance
from ..runtime.buffers cimport allocate, doubles, ints, new_vector, sizes

cnp.import_array()


cpdef rounded(values):
    """Cut values to float32 precision, so that rounding seldom tells two equal ones apart."""
    cdef Py_ssize_t i, n = len(values)
    cdef const int64_t* bits = <int64_t*>doubles(values, n)
    result = new_vector(n, cnp.NPY_FLOAT64)
    cdef int64_t* kept = <int64_t*>doubles(result, n)
    for i in range(n):
        kept[i] = bits[i] & -(1 << 29)
    return result


cpdef ranked(values):
    return cnp.PyArray_ArgSort(rounded(values), 0, cnp.NPY_MERGESORT)


cpdef mergers(losses):
    """Return the clusters that can be merged away, from the least loss to the greatest."""
    cdef const double* loss = doubles(losses, 0)
    cdef Py_ssize_t c, count = 0
    for c in range(len(losses)):
        count += loss[c] < INFINITY
    return ranked(losses)[:count]


cdef inline double ward_factor(double a, double b) noexcept:
    """Times their centres' squared distance, this is what joining two weights adds to the cost."""
    return a if b == INFINITY else a * (b / max(a + b, 1e-300))


def price_splits(halves, weights):
    """Return what each pair of halves gains. A first half of infinite weight stays in place."""
    cdef Py_ssize_t g, count = len(halves) // 2, d = halves.shape[1]
    cdef const double* half = doubles(halves, 2 * count * d)
    cdef const double* weight = doubles(weights, 2 * count)
    gains = new_vector(count, cnp.NPY_FLOAT64)
    cdef double* gain = doubles(gains, count)
    for g in range(count):
        gain[g] = ward_factor(weight[2 * g + 1], weight[2 * g])
        gain[g] *= distance(half + 2 * g * d, half + (2 * g + 1) * d, d)
    return gains


def price_merges(nearest, gaps, weights):
    """From each centre's two or more nearest, return its partner, and what their union loses.

    A centre of infinite weight stays in place, so merging it away loses infinitely much.
    """
    cdef Py_ssize_t c, k = len(weights), width = nearest.shape[1]
    cdef const int32_t* near = ints(nearest, k * width)
    cdef const double* gap = doubles(gaps, k * width)
    cdef const double* weight = doubles(weights, k)
    partners, losses = new_vector(k, cnp.NPY_INT32), new_vector(k, cnp.NPY_FLOAT64)
    cdef int32_t* partner = ints(partners, k)
    cdef double* loss = doubles(losses, k)
    for c in range(k):
        partner[c] = near[c * width + (near[c * width] == c)]
        loss[c] = INFINITY
        if weight[c] < INFINITY:
            loss[c] = ward_factor(weight[c], weight[partner[c]]) * gap[c * width + 1]
    return partners, losses


def pair_up(clusters, gains, losses, partners, failures, Py_ssize_t count):
    """Return (position in `clusters`, cluster to merge away) for moves that share no cluster.

    If some splits gain more than their merges lose, these are all of those, and otherwise the
    `count` likeliest. The two rows of `failures` divide each cluster's gain and multiply its loss.
    """
    cdef Py_ssize_t i, place, split, freed = 0, skipped = 0, k = len(losses), n = len(clusters)
    cdef const Py_ssize_t* cluster = sizes(clusters, n)
    cdef const int32_t* partner = ints(partners, k)
    cdef const double* failed = doubles(failures, 2 * k)
    changes, losses = -gains, losses.copy()
    cdef double* change = doubles(changes, n)
    cdef double* loss = doubles(losses, k)
    for i in range(n):
        change[i] /= failed[cluster[i]]
    for i in range(k):
        loss[i] *= failed[k + i]
    order, cheapest = ranked(changes), mergers(losses)
    cdef const Py_ssize_t* best = sizes(order, n)
    cdef const Py_ssize_t* merger = sizes(cheapest, 0)
    cdef list moves = [], temporary = []
    cdef uint8_t* used = <uint8_t*>allocate(temporary, k, True)
    cdef bint pays, sure = False
    for i in range(n):
        split = best[i]
        if used[cluster[split]] or not change[split] < 0:
            continue
        for place in range(skipped, len(cheapest)):
            freed = merger[place]
            if used[freed] or used[partner[freed]]:
                skipped += place == skipped
            elif cluster[split] != freed and cluster[split] != partner[freed]:
                break
        else:
            continue
        pays = -change[split] > loss[freed]
        sure |= pays and not moves
        if not pays and (sure or len(moves) >= count):
            break
        moves.append((split, freed))
        used[cluster[split]] = used[freed] = used[partner[freed]] = True
    return moves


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
