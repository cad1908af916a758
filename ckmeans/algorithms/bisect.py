"""Bisecting k-means: grow a binary tree of clusters, always by the best next split."""

from __future__ import annotations

import dataclasses
import heapq
import math
import operator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ckmeans._kernels.runtime import counting_sort, runs
from ckmeans.algorithms import two_means
from ckmeans.algorithms.lloyd import lloyd
from ckmeans.algorithms.problem import Rules
from ckmeans.algorithms.two_means import Starts
from ckmeans.arrays import Array, Floats, Indices, Labels
from ckmeans.metrics import Space
from ckmeans.points import Points

STRATEGIES = ("best_gain", "biggest_inertia", "largest_cluster")
# Rows that are split together should stay in the cache.
_BATCH_VALUES, _BATCH_ROWS = 1 << 22, 1 << 18
_WIDEST_COPIED = 32  # Narrower rows are quicker to copy once than to gather in every pass.


@dataclass(slots=True)
class _Node:
    start: int  # With `size`, its place in the order of the rows.
    size: int
    public: Array
    cost: float
    weight: float
    halves: tuple[_Node, _Node] | None = None  # A trial split, kept until it is taken.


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
    splitter = _Splitter(points, starts, rules.but(), tol, rng)
    nodes = [splitter.root]
    children = np.full((2 * k - 1, 2), -1, np.intp)

    def rank(node: _Node) -> float:
        if node.halves is not None and not (node.halves[0].weight and node.halves[1].weight):
            return np.inf
        if strategy == "largest_cluster":
            return -node.size
        # Until it is tried, a split's gain is bounded by the cluster's whole cost.
        gain = node.cost
        if node.halves and strategy == "best_gain":
            gain -= node.halves[0].cost + node.halves[1].cost
        return math.fmod(gain, math.ulp(gain) * 2**22) - gain  # Rounding must rank none.

    queue = [(rank(nodes[0]), 0)]
    while len(nodes) < 2 * k - 1:
        node = nodes[number := queue[0][1]]
        if node.halves is None:
            left = (2 * k - 1 - len(nodes)) // 2
            splitter.try_all(_likely(queue, nodes, left) if splitter.is_batched else [node])
        if (ranked := rank(node)) != queue[0][0]:
            heapq.heapreplace(queue, (ranked, number))
            continue
        heapq.heappop(queue)
        children[number] = len(nodes), len(nodes) + 1
        for half in node.halves or ():
            heapq.heappush(queue, (rank(half), len(nodes)))
            nodes.append(half)
        rules.progress.step()

    columns = ("public", "cost", "weight", "size")
    centers, costs, weights, sizes = (np.array([getattr(n, c) for n in nodes]) for c in columns)
    leaves, labels = leaves_of(children, k), np.empty(points.n, np.int32)
    labels[splitter.order] = np.arange(k, dtype=np.int32).repeat(sizes[leaves])
    n_iter, converged = splitter.n_iter, splitter.converged
    return Tree(children, centers, costs, weights, sizes, leaves, labels, n_iter, converged)


def _likely(queue: list[tuple[float, int]], nodes: list[_Node], left: int) -> list[_Node]:
    """Return the untried nodes that the next of `left` splits will probably need, in order.

    Trying more than the first changes no rule of the tree. It only lets many share their passes.
    """
    untried, best = [], None
    queue.sort()  # It is still a heap, and the next sort is quick.
    for rank, number in queue[: max(left // 2, 2)]:
        node = nodes[number]
        if node.halves is None:
            untried.append(node)
        elif left > 2 and rank < (best := best or rank) / 4:
            untried += [half for half in node.halves if half.halves is None]
    return sorted(untried, key=operator.attrgetter("start"))


class _Splitter:
    """Makes trial splits. It keeps each node's rows together in `order`, left half first."""

    def __init__(
        self, points: Points, starts: Starts, rules: Rules, tol: float, rng: np.random.Generator
    ) -> None:
        self.points, self.starts, self.rules, self.tol, self.rng = points, starts, rules, tol, rng
        self.is_batched = two_means.is_batched(points, starts, rules)
        self.n_iter, self.converged, self.uniform = 1, True, rng.random()
        space, center = rules.space, points.read([points.heaviest()])
        if space.has_means:
            public, center = rules.publish(space.project(points.stats().mean[None].copy(), center))
        else:
            public, center = lloyd(rules.assigner(points, 1), center, rules)[:2]
        self.order, self.gaps = np.arange(points.n), space.gaps(points, center)
        cost = points.weigh(space.to_costs(points, self.gaps.copy())).sum()
        self.root = _Node(0, points.n, public[0], float(cost), points.total_weight())

    def try_all(self, nodes: list[_Node]) -> None:
        batch, size = list[_Node](), 0
        most = min(_BATCH_VALUES // self.points.d, _BATCH_ROWS)
        for node in nodes:
            if node.cost > 0 and node.size > 1:
                if batch and size + node.size > most:
                    self._try(batch)
                    batch, size = [], 0
                batch.append(node)
                size += node.size
            else:  # Equal rows: on the tie between equal centres they all go left.
                empty = _Node(node.start + node.size, 0, node.public, 0, 0)
                node.halves = dataclasses.replace(node), empty
        if batch:
            self._try(batch)

    def _try(self, nodes: list[_Node]) -> None:
        points, space = self.points, self.rules.space
        starts = np.array([node.start for node in nodes], np.intp)
        sizes = np.array([node.size for node in nodes], np.intp)
        edges = np.concatenate([[0], sizes.cumsum()])
        spans = runs.Runs(self.order, self.gaps, starts, edges)
        rows, gaps = spans.join(points.pool)
        part = points if nodes[0] is self.root else points.take(rows)
        if (
            self.is_batched
            and part.d <= _WIDEST_COPIED
            and part.index is not None
            and part.n * part.d <= min(_BATCH_VALUES, points.memory // 8)
        ):
            part = part.holding(part.read(), part.weights).changed(anchor=points.anchor)
        centers = space.embed_centers(np.array([node.public for node in nodes]))
        if space.has_means:
            variances = np.array([n.cost / n.weight for n in nodes]) / (space.cost_unit * part.d)
        else:
            variances = np.array([part.stats().variance])
        uniforms = (self.uniform + (starts * 2**0.5 + sizes * two_means.GOLDEN_RATIO)) % 1
        groups = two_means.Groups(part, edges, centers, gaps, self.tol * variances, uniforms)
        public, centers, labels, n_iter, converged = two_means.split(
            groups, self.starts, self.rules, self.rng
        )
        self.n_iter, self.converged = max(self.n_iter, n_iter), self.converged and converged
        costs, weights, counts = space.cluster_costs(part, centers, labels, gaps).tolist()
        order = counting_sort.group(points.pool, labels, len(costs))[0]
        spans.store(points.pool, rows, gaps, order)
        fields = list(zip(map(int, counts), public, costs, weights, strict=True))
        for g, node in enumerate(nodes):
            left = _Node(node.start, *fields[2 * g])
            node.halves = left, _Node(node.start + left.size, *fields[2 * g + 1])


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
