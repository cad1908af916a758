"""Bisecting k-means: grow a binary tree of clusters, always by the best next split."""

from __future__ import annotations

import heapq
from typing import NamedTuple

import numpy as np

from ckmeans._kernels.update.pairing import rounded
from ckmeans.algorithms.problem import Rules
from ckmeans.algorithms.trial_splits import COST, SIZE, TrialSplits, with_room
from ckmeans.algorithms.two_means import Starts
from ckmeans.arrays import Array, Floats, Indices, Labels
from ckmeans.metrics import Space
from ckmeans.points import Points

STRATEGIES = ("best_gain", "biggest_inertia", "largest_cluster")
# Trials look ahead to this share of the splits that are left, down to this share of the best rank.
_LOOK_AHEAD, _LEAST_RANK = 0.6, 0.25


class Tree(NamedTuple):
    """Node 0 is the root, and split s makes nodes 2s + 1 and 2s + 2."""

    children: Indices
    centers: Array
    costs: Floats
    weights: Floats
    sizes: Indices
    leaves: Indices  # The node of each label, from left to right.
    labels: Labels
    n_iter: int  # The most that any split took.
    converged: bool


def grow(
    points: Points,
    k: int,
    strategy: str,
    starts: Starts,
    rules: Rules,
    tol: float,
    rng: np.random.Generator,
) -> Tree:
    """Split until there are k leaves. `tol` is relative to each split cluster's variance."""
    rules.progress.stage("bisecting", k - 1)
    splits = TrialSplits(points, starts, rules.but(), tol, rng)
    ranking = _Ranking(splits, strategy)
    clusters, parents = [0], list[int]()  # The cluster of each node, and the node of each split.
    queue = [(ranking.ranks.item(0), 0)]
    while len(parents) < k - 1:
        rank, node = queue[0]
        if not ranking.halves.item(cluster := clusters[node]):
            ranking.try_from(cluster, k - 1 - len(parents))
        rank_of = ranking.ranks.item
        if rank_of(cluster) != rank:
            heapq.heapreplace(queue, (rank_of(cluster), node))
            continue
        half, ranking.is_taken[cluster] = ranking.halves.item(cluster), True
        heapq.heapreplace(queue, (rank_of(half), len(clusters)))
        heapq.heappush(queue, (rank_of(half + 1), len(clusters) + 1))
        clusters += half, half + 1
        parents.append(node)
        rules.progress.step()

    children = np.full((2 * k - 1, 2), -1, np.intp)
    children[parents] = np.arange(1, 2 * k - 1).reshape(-1, 2)
    costs, weights, counts, _ = splits.table[:, clusters]
    centers = np.array([splits.centers[cluster] for cluster in clusters], rules.dtype)
    sizes, leaves = counts.astype(np.intp), leaves_of(children, k)
    labels = np.empty(points.n, np.int32)
    labels[splits.order] = np.arange(k, dtype=np.int32).repeat(sizes[leaves])
    n_iter, converged = splits.n_iter, splits.converged
    return Tree(children, centers, costs, weights, sizes, leaves, labels, n_iter, converged)


class _Ranking:
    """For each cluster of `splits`: its rank, least first, and its left half, or 0 if untried.

    Trying clusters early changes no rule of the tree. It only lets many share their passes.
    """

    def __init__(self, splits: TrialSplits, strategy: str) -> None:
        self.splits, self.strategy = splits, strategy
        self.ranks, self.is_taken = self._bounds(splits.table), np.zeros(1, np.bool_)
        self.halves, self._parents = np.zeros(1, np.intp), np.zeros(1, np.intp)

    def try_from(self, first: int, left: int) -> None:
        """Try the first cluster, and those that the next of `left` splits will probably need."""
        splits, start = self.splits, len(self.splits.centers)
        is_batched = splits.is_batched and start > 1
        clusters = splits.split(self._likely(first, left) if is_batched else np.array([first]))
        stop = len(splits.centers)
        self.ranks, self.is_taken = with_room(self.ranks, stop), with_room(self.is_taken, stop)
        self.halves, self._parents = with_room(self.halves, stop), with_room(self._parents, stop)
        self.halves[clusters] = np.arange(start, stop, 2)
        self._parents[start:stop] = clusters.repeat(2)
        costs, weights, _, _ = halves = splits.table[:, start:stop]
        self.ranks[start:stop] = self._bounds(halves)
        if self.strategy == "best_gain":
            self.ranks[clusters] = rounded(costs[::2] + costs[1::2] - splits.table[COST, clusters])
        self.ranks[clusters[np.minimum(weights[::2], weights[1::2]) == 0]] = np.inf

    def _bounds(self, table: Floats) -> Floats:
        """Until it is tried, a split's gain is bounded by the cluster's whole cost."""
        return -table[SIZE] if self.strategy == "largest_cluster" else rounded(-table[COST])

    def _likely(self, first: int, left: int) -> Indices:
        count = len(self.splits.centers)
        ranks, parents = self.ranks[:count], self._parents[:count]
        is_queued, is_tried = self.is_taken[parents], self.halves[:count] > 0
        is_open = ~self.is_taken[:count]
        # A cluster that is not in the queue yet can come no sooner than its parent.
        ranks = np.where(is_queued, ranks, np.maximum(ranks, ranks[parents]))
        rivals = ranks[is_open & (is_queued | is_tried)]
        place = min(max(int(left * _LOOK_AHEAD), 2), len(rivals)) - 1
        least = ranks[is_open & is_tried].min(initial=0) * _LEAST_RANK if left > 2 else -np.inf
        is_wanted = (ranks <= np.partition(rivals, place)[place]) & (is_queued | (ranks < least))
        is_wanted[first] = True
        return np.flatnonzero(is_wanted & ~is_tried)


def leaves_of(children: Indices, k: int) -> Indices:
    """Return, from left to right, the nodes that were leaves when there were k."""
    leaves, stack, pairs = [], [0], children.tolist()
    while stack:
        left, right = pairs[node := stack.pop()]
        if 0 < left < 2 * k - 1:
            stack += [right, left]
        else:
            leaves.append(node)
    return np.array(leaves, np.intp)


def descend(
    points: Points, space: Space, children: Indices, centers: Floats, leaves: Indices
) -> Labels:
    """Return the label of the leaf that each row reaches by taking the nearer child."""
    label_of = dict(zip(leaves.tolist(), range(len(leaves)), strict=True))
    if len(leaves) == 1:
        return space.labels(points, centers)
    labels = np.empty(points.n, np.int32)
    stack = [(0, np.arange(points.n))]
    while stack:
        node, rows = stack.pop()
        if node in label_of:
            labels[rows] = label_of[node]
        elif len(rows):
            part = points.take(rows) if node else points
            right = space.labels(part, centers[children[node]]).astype(bool)
            stack += zip(children[node].tolist(), (rows[~right], rows[right]), strict=True)
    return labels
