"""Bisecting k-means: grow a binary tree of clusters, one split at a time."""

from __future__ import annotations

import functools
import heapq
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ckmeans._kernels.runtime import counting_sort
from ckmeans._kernels.seed import draws
from ckmeans.algorithms.flat import best_start
from ckmeans.algorithms.lloyd import solve
from ckmeans.algorithms.problem import Rules, Run, Solution
from ckmeans.algorithms.sampling import coreset
from ckmeans.algorithms.seeding import Seeder
from ckmeans.arrays import Array, Floats, Indices, Labels
from ckmeans.metrics import Space
from ckmeans.points import Points

STRATEGIES = ("best_gain", "biggest_inertia", "largest_cluster")
_CORESET_ROWS = 1000
_CORESET_STARTS = 3


class Starts(NamedTuple):
    """How each split begins. A caller's function sees all of the cluster's rows, not a coreset."""

    seeder: Seeder | None  # None for `_mirror`.
    n_init: int | None  # None for as many as cost little.
    on_coreset: bool


@dataclass
class _Node:
    rows: Indices
    public: Array
    cost: float
    weight: float
    size: int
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
    first = points.read([points.heaviest()])
    whole = solve(rules.assigner(points, 1), first, rules.but())
    nodes = [_node(whole, 0, np.arange(points.n))]
    children = np.full((2 * k - 1, 2), -1, np.intp)
    n_iter, converged = 1, True

    def rank(node: _Node) -> float:
        if node.halves is not None and not (node.halves[0].weight and node.halves[1].weight):
            return np.inf
        if strategy == "largest_cluster":
            return -node.size
        # Until it is tried, a split's gain is bounded by the cluster's whole cost.
        tried = node.halves if strategy == "best_gain" and node.halves else ()
        return float(f"{sum(half.cost for half in tried) - node.cost:.9e}")  # Rounding ranks none.

    queue = [(rank(nodes[0]), 0)]
    while len(nodes) < 2 * k - 1:
        node = nodes[number := heapq.heappop(queue)[1]]
        if node.halves is None:
            if node.cost > 0 and node.size > 1:
                part = points.take(node.rows) if number else points
                split_rules = rules.but(tolerance=tol * _variance(part, node, rules.space))
                run, sides = _two_means(part, node, starts, split_rules, rng)
                order, (_, middle, _) = counting_sort.group(points.pool, sides, 2)
                left, right = node.rows.take(order[:middle]), node.rows.take(order[middle:])
                node.halves = _node(run, 0, left), _node(run, 1, right)
                n_iter, converged = max(n_iter, run.n_iter), converged and run.converged
            else:  # Equal rows: on the tie between equal centres they all go left.
                same = _Node(node.rows, node.public, node.cost, node.weight, node.size)
                node.halves = same, _Node(node.rows[:0], node.public, 0, 0, 0)
            heapq.heappush(queue, (rank(node), number))
            continue
        children[number] = len(nodes), len(nodes) + 1
        for half in node.halves:
            heapq.heappush(queue, (rank(half), len(nodes)))
            nodes.append(half)
        node.rows = node.rows[:0].copy()
        rules.progress.step()

    leaves = leaves_of(children, k)
    labels = np.empty(points.n, np.int32)
    for label, leaf in enumerate(leaves):
        labels[nodes[leaf].rows] = label
    columns = ("public", "cost", "weight", "size")
    centers, costs, weights, sizes = (np.array([getattr(n, c) for n in nodes]) for c in columns)
    return Tree(children, centers, costs, weights, sizes, leaves, labels, n_iter, converged)


def _two_means(
    part: Points, node: _Node, starts: Starts, rules: Rules, rng: np.random.Generator
) -> Solution:
    assigner = rules.assigner(part, 2)
    center = rules.space.embed_centers(node.public[None])
    seeder = starts.seeder or functools.partial(_mirror, rules.space, center)
    if not starts.on_coreset or part.n < 8 * _CORESET_ROWS:
        return best_start(assigner, seeder, starts.n_init or 1, rules, rng)
    together = np.zeros(part.n, np.int32)
    sample = part.take(*coreset(part, rules.space, center, together, _CORESET_ROWS, rng))
    count = starts.n_init or _CORESET_STARTS
    rough = best_start(rules.assigner(sample, 2), seeder, count, rules, rng).run
    return Solution(solve(assigner, rough.centers, rules), assigner.labels)


def _mirror(space: Space, center: Floats, part: Points, k: int, rng: np.random.Generator) -> Floats:
    """Cut through the centre, across the line to a row drawn by its gap. This takes one pass."""
    rows = draws.draw(space.gaps(part, center), part.weights, rng.random(1))[0]
    pair = np.concatenate([center, part.read(rows) if len(rows) else center])
    if space.has_means:
        pair[:1] = space.project(2 * center - pair[1], center)
    return pair


def _node(run: Run, cluster: int, rows: Indices) -> _Node:
    return _Node(rows, run.public[cluster], run.costs[cluster], run.weights[cluster], len(rows))


def _variance(part: Points, node: _Node, space: Space) -> float:
    if space.has_plain_means:
        return node.cost / node.weight / part.d
    return part.stats().variance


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
