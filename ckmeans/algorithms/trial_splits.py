"""For bisecting: split many clusters on trial, and keep their halves until a split is taken."""

from __future__ import annotations

from bisect import bisect_right

import numpy as np

from ckmeans._kernels.runtime import counting_sort, runs
from ckmeans.algorithms import two_means
from ckmeans.algorithms.lloyd import lloyd
from ckmeans.algorithms.problem import Rules
from ckmeans.algorithms.two_means import Starts
from ckmeans.arrays import Array, Floats, Indices
from ckmeans.points import Points

COST, WEIGHT, SIZE, START = range(4)  # The rows of a table of clusters.
# For each two threads. Rows that are split together should stay in the cache, and yet give every
# thread some work. No result depends on the batches.
_BATCH_VALUES, _BATCH_ROWS = 1 << 22, 1 << 18
_WIDEST_COPIED = 32  # Narrower rows are quicker to copy once than to gather in every pass.


def with_room(array: Array, size: int) -> Array:
    """Return the array, lengthened with zeros if its last axis is shorter than `size`."""
    if array.shape[-1] >= size:
        return array
    longer = np.zeros((*array.shape[:-1], 2 * size), array.dtype)
    longer[..., : array.shape[-1]] = array
    return longer


class TrialSplits:
    """Every cluster so far. Cluster 0 holds all rows, and each trial adds two halves.

    A cluster's rows are SIZE places of `order` from its START, those of its left half first.
    """

    def __init__(
        self, points: Points, starts: Starts, rules: Rules, tol: float, rng: np.random.Generator
    ) -> None:
        self.points, self.starts, self.rules, self.tol, self.rng = points, starts, rules, tol, rng
        self.is_batched = two_means.is_batched(points, starts, rules)
        scale = max(points.pool.size // 2, 1)
        self._batch_rows = scale * min(_BATCH_VALUES // points.d, _BATCH_ROWS)
        self._most_copied = min(scale * _BATCH_VALUES, points.memory // 8)
        self.n_iter, self.converged, self._uniform = 1, True, rng.random()
        space, center = rules.space, points.read([points.heaviest()])
        if space.has_means:
            public, center = rules.publish(space.project(points.stats().mean[None].copy(), center))
        else:
            public, center = lloyd(rules.assigner(points, 1), center, rules)[:2]
        self.order, self._gaps = np.arange(points.n), space.gaps(points, center)
        cost = points.weigh(space.to_costs(points, self._gaps.copy())).sum()
        self.centers: list[Array] = [public[0]]
        # A column for each cluster, and room for more. Float64 holds its counts exactly.
        self.table = np.array([[cost], [points.total_weight()], [points.n], [0]], np.float64)

    def split(self, clusters: Indices) -> Indices:
        """Try these clusters, and return them in the order in which their halves were added."""
        table = self.table[:, clusters]
        is_varied = (table[COST] > 0) & (table[SIZE] > 1)
        order = np.lexsort((table[START], is_varied))
        clusters, equal = clusters[order], len(order) - int(is_varied.sum())
        costs, weights, sizes, starts = table = table[:, order]
        first, halves = len(self.centers), np.zeros((4, 2 * len(clusters)))
        halves[:START, : 2 * equal : 2] = table[:START, :equal]  # On a tie, equal rows all go left.
        self.centers += [self.centers[c] for c in clusters[:equal].repeat(2).tolist()]
        uniforms = (self._uniform + (starts * 2**0.5 + sizes * two_means.GOLDEN_RATIO)) % 1
        spreads = costs / np.where(weights, weights, 1)
        places, edges = starts.astype(np.intp), np.zeros(len(clusters) + 1, np.intp)
        edges[1:] = sizes.cumsum()
        for a, b in self._batches(edges.tolist(), equal):
            halves[:START, 2 * a : 2 * b] = self._split_batch(
                clusters[a:b], places[a:b], edges[a : b + 1] - edges[a], spreads[a:b], uniforms[a:b]
            )
        halves[START, ::2], halves[START, 1::2] = starts, starts + halves[SIZE, ::2]
        self.table = with_room(self.table, len(self.centers))
        self.table[:, first : len(self.centers)] = halves
        return clusters

    def _batches(self, edges: list[int], first: int) -> list[tuple[int, int]]:
        """Cut the clusters from the `first` into runs of few enough rows, or of one cluster."""
        batches = []
        while first < len(edges) - 1:
            stop = max(bisect_right(edges, edges[first] + self._batch_rows) - 1, first + 1)
            batches.append((first, stop))
            first = stop
        return batches

    def _split_batch(
        self, clusters: Indices, starts: Indices, edges: Indices, spreads: Floats, uniforms: Floats
    ) -> Floats:
        """Add the halves' centres, and return their costs, weights and sizes."""
        points, space = self.points, self.rules.space
        spans = runs.Runs(self.order, self._gaps, starts, edges)
        rows, gaps = spans.join(points.pool)
        part = points if len(self.centers) == 1 else points.take(rows)
        if (
            self.is_batched
            and part.d <= _WIDEST_COPIED
            and part.index is not None
            and part.n * part.d <= self._most_copied
        ):
            part = part.holding(part.read(), part.weights).changed(anchor=points.anchor)
        centers = space.embed_centers(np.array([self.centers[c] for c in clusters.tolist()]))
        if space.has_means:
            tolerances = spreads * (self.tol / (space.cost_unit * part.d))
        else:
            tolerances = np.array([self.tol * part.stats().variance])
        groups = two_means.Groups(part, edges, centers, gaps, tolerances, uniforms)
        public, centers, labels, n_iter, converged = two_means.split(
            groups, self.starts, self.rules, self.rng
        )
        self.n_iter, self.converged = max(self.n_iter, n_iter), self.converged and converged
        self.centers.extend(public)
        totals = space.half_costs(part, centers, labels, gaps, edges)
        order = counting_sort.group(points.pool, labels, len(public))[0]
        spans.store(points.pool, rows, gaps, order)
        return totals
