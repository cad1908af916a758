"""Rousseeuw's silhouette: how much nearer a row is to its own cluster than to the next."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ckmeans._kernels.distance.all_pairs import AllPairs
from ckmeans._kernels.distance.silhouette import MeanDistances, SparseStrip
from ckmeans._kernels.update.means import ClusterSums
from ckmeans.arrays import Array, Floats, Indices, Labels
from ckmeans.metrics import Space
from ckmeans.points import Points

_STRIP_VALUES = 3 << 14  # A strip stays in the second-level cache.
_LEAST_ROWS_OF_A_CLUSTER = 16


def silhouettes(points: Points, space: Space, labels: Array) -> Floats:
    """Return a value for each embedded row. Labels are whole numbers, and weights are positive.

    A row alone in its cluster scores 0, as does one at no distance from two clusters.
    """
    order = np.argsort(labels, kind="stable")
    _, starts, clusters = np.unique(labels[order], return_index=True, return_inverse=True)
    rows, starts = points.take(order), np.append(starts, points.n)
    if space.spherical and not space.has_arcs:
        own, other = _cosine_means(rows, space, clusters.astype(np.int32), len(starts) - 1)
    elif space.is_compiled:
        own, other = _compiled_means(rows, space, clusters.astype(np.int32), starts)
    else:
        own, other = _custom_means(rows, space, clusters, starts)
    larger, values = np.maximum(own, other), np.empty(points.n)
    values[order] = np.divide(other - own, larger, out=np.zeros(points.n), where=larger > 0)
    return values


def mean_silhouette(points: Points, space: Space, labels: Labels, draws: Floats) -> float:
    """Return the weighted mean, from a sample if the rows are many. It is 0 for one cluster."""
    k = int(labels.max()) + 1
    size = max(int(4000 / math.sqrt(1 + points.width / 64)), 1000, 10 * k)
    rows, masses = sample_by_cluster(labels, points.weights, size, draws)
    if np.ptp(labels[rows]) == 0:
        return 0.0
    values = silhouettes(points.take(rows, masses), space, labels[rows])
    return float((values * masses).sum() / masses.sum())


def sample_by_cluster(
    labels: Labels, weights: Floats | None, size: int, draws: Floats
) -> tuple[Indices, Floats]:
    """Return about `size` rows, with some of each cluster, and the weights that they stand for.

    `draws` holds a uniform number for each row. Reusing them keeps samples for several labellings
    nearly the same, so that chance hardly affects a comparison.
    """
    weights = np.ones(len(labels)) if weights is None else weights
    if np.count_nonzero(weights) <= size:
        return np.flatnonzero(weights), weights[weights > 0]
    totals = np.bincount(labels, weights)
    rates = np.maximum(size / totals.sum(), _LEAST_ROWS_OF_A_CLUSTER / np.maximum(totals, 1e-300))
    chances = np.minimum(weights * rates[labels], 1)
    rows = np.flatnonzero(draws < chances)
    return rows, weights[rows] / chances[rows]


def _compiled_means(
    rows: Points, space: Space, clusters: Labels, starts: Indices
) -> tuple[Floats, Floats]:
    weights = rows.weigh(np.ones(rows.n))
    height = 32 * min(1 + rows.n // 256, 8)
    if rows.sparse:
        pairs = _sparse_strip(rows.stored(), height)
    else:
        height = min(height, 32 * max(_STRIP_VALUES // (32 * rows.d), 1))
        pairs = space.all_pairs(rows, np.empty((height, 0)))
    job = MeanDistances(pairs, clusters, starts, weights, space.has_means, space.spherical)
    for start in range(0, rows.n, height):
        strip = np.arange(start, start + height).clip(0, rows.n - 1)
        job.add_strip(rows.pool, None if rows.sparse else rows.read(strip))
    return job.own, job.other


def _sparse_strip(copy: Any, height: int) -> AllPairs:
    """Number only the columns in use, so that their count does not matter."""
    copy.sort_indices()
    used, places = np.unique(copy.indices, return_inverse=True)
    starts = copy.indptr.astype(np.intp)
    return SparseStrip(starts, places.astype(np.int32), copy.data, len(used), height)


def _cosine_means(rows: Points, space: Space, clusters: Labels, k: int) -> tuple[Floats, Floats]:
    """1 - cosine is half a squared chord, whose mean over a cluster needs only the cluster's mean.

    It is half the squared distance to that mean plus half the cluster's variance, in which nothing
    cancels. A zero row is at 1 from all others, which is 1/2 more for each zero row in the pair.
    """
    weights = rows.weigh(np.ones(rows.n))
    sums = ClusterSums(rows.source, k, None)
    sums.recount(rows.pool, clusters)
    means = sums.means(rows.pool, np.zeros((k, rows.d)), False)[0]
    is_zero = rows.errors(np.zeros((1, rows.d))) == 0
    totals = np.bincount(clusters, weights)
    spreads = np.bincount(clusters, weights * (rows.errors(means, clusters) + is_zero)) / totals

    def mean_distances(block: Indices) -> Floats:
        distances = space.gap_matrix(rows.take(block), means)
        distances += spreads
        distances[is_zero[block]] = 2
        return distances / 2

    return _own_and_other(mean_distances, k, clusters, weights, is_zero)


def _custom_means(
    rows: Points, space: Space, clusters: Array, starts: Indices
) -> tuple[Floats, Floats]:
    weights, everyone = rows.weigh(np.ones(rows.n)), rows.read()

    def mean_distances(block: Indices) -> Floats:
        distances = space.distances(rows.take(block), everyone, np.empty((len(block), rows.n)))
        distances[np.arange(len(block)), block] = 0
        sums: Floats = np.add.reduceat(distances * weights, starts[:-1], axis=1)
        return sums / np.add.reduceat(weights, starts[:-1])

    return _own_and_other(mean_distances, rows.n, clusters, weights, np.zeros(rows.n))


def _own_and_other(
    mean_distances: Callable[[Indices], Floats],
    width: int,
    clusters: Array,
    weights: Floats,
    to_itself: Array,
) -> tuple[Floats, Floats]:
    """Reduce the mean distances from blocks of rows to each cluster, which count a row itself."""
    n = len(clusters)
    own, other = np.empty(n), np.empty(n)
    for block in np.array_split(np.arange(n), min(1 + n * width // (1 << 19), n)):
        distances, place = mean_distances(block), (np.arange(len(block)), clusters[block])
        own[block], distances[place] = distances[place], np.inf
        other[block] = distances.min(axis=1)
    totals = np.bincount(clusters, weights)[clusters]
    rest = np.where(totals > weights, totals - weights, np.nan)
    return (own * totals - weights * to_itself) / rest, other
