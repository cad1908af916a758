"""Meet limits on weight that are too tight for moves of single rows."""

from __future__ import annotations

import numpy as np

from ckmeans.arrays import Array, Floats, Indices, Labels
from ckmeans.assigners.balanced import Limits
from ckmeans.metrics import Space
from ckmeans.points import Points

_ROWS = 14  # Of two clusters. Every way to exchange them is tried.
_PATIENCE = 400  # Exchanges in a row that bring the loads no nearer to the limits.


def pack(
    points: Points,
    space: Space,
    centers: Floats,
    labels: Labels,
    limits: Limits,
    rng: np.random.Generator,
) -> None:
    """Exchange rows between pairs of clusters, in place, until the limits hold or it gives up.

    Whether they can hold is NP-hard to decide. Partners are first the nearest that have room or
    weight to spare. After that they are random, and an exchange need only do no harm.
    """
    k, misses, weights = len(centers), 0, points.weigh(np.ones(points.n))
    loads = np.bincount(labels, weights, k).astype(np.float64)
    while misses < _PATIENCE and (breaches := limits.breaches(loads)).any():
        a = int(rng.choice(k, p=breaches / breaches.sum()))
        helps = loads < limits.upper if loads[a] > limits.upper[a] else loads > limits.lower
        order = np.square(centers - centers[a]).sum(axis=1).argsort(kind="stable")
        helpers = order[helps[order]]
        is_lost = misses >= 2 * len(helpers) and (misses % 2 == 1 or not len(helpers))
        b = rng.choice(order[order != a]) if is_lost else helpers[misses // 2 % len(helpers)]
        rows = np.flatnonzero((labels == a) | (labels == b))
        if not len(rows):
            misses += 1
            continue
        part, others = points.take(rows), (a + b - labels[rows]).astype(np.int32)
        extra = space.costs(part, centers, others) - space.costs(part, centers, labels[rows])
        chosen = _candidates(extra, labels[rows] == a, misses, rng)
        gains = _subset_sums(np.where(others == a, weights[rows], -weights[rows])[chosen])
        costs = _subset_sums(part.weigh(extra)[chosen])
        outside = np.zeros(len(gains))
        for cluster, load in (a, loads[a] + gains), (b, loads[b] - gains):
            outside += np.abs(load - load.clip(limits.lower[cluster], limits.upper[cluster]))
        noise, now = 1e-13 * loads.sum(), outside[0]
        if outside.min() < now - noise:
            fits = np.flatnonzero(outside <= outside.min() + noise)
            subset = fits[costs[fits].argmin()]
        else:
            subset = rng.choice(np.flatnonzero(outside <= now + noise)) if is_lost else 0
        misses = 0 if outside[subset] < 0.99 * now else misses + 1
        moved = chosen[subset >> np.arange(len(chosen)) & 1 == 1]
        labels[rows[moved]] = others[moved]
        loads[a] += gains[subset]
        loads[b] -= gains[subset]


def _candidates(extra: Floats, sides: Array, misses: int, rng: np.random.Generator) -> Indices:
    """Draw some of each side's rows that are cheapest to move, from more of them as misses grow."""
    reach = min(_ROWS // 2 << min(misses, 32), len(extra))
    ranks = np.empty(len(extra))
    for side in np.flatnonzero(sides), np.flatnonzero(~sides):
        order = side[extra[side].argsort(kind="stable")]
        rng.shuffle(order[:reach])
        ranks[order] = np.arange(len(order))
    return ranks.argsort(kind="stable")[:_ROWS]


def _subset_sums(values: Floats) -> Floats:
    """Return the sum of every subset, at the index whose bits name its members."""
    sums = np.zeros(1)
    for value in values:
        sums = np.concatenate([sums, sums + value])
    return sums
