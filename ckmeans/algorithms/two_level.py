"""A start for very many centres: divide the rows into about sqrt(k) cells, and seed each apart."""

from __future__ import annotations

import math

import numpy as np

from ckmeans._kernels.runtime import counting_sort
from ckmeans.algorithms.lloyd import lloyd
from ckmeans.algorithms.plusplus import plusplus
from ckmeans.algorithms.problem import Rules
from ckmeans.algorithms.sampling import plain_sample, random_rows
from ckmeans.arrays import Floats, Indices, Labels
from ckmeans.metrics import Space
from ckmeans.points import Points
from ckmeans.progress import Progress

_ROWS_PER_CELL = 64  # In the sample that places the cells.
_CELL_ITERATIONS = 6
_ROWS_PER_SEED, _TRIALS = 16, 3
_GROWTH = 1.0  # The search that follows gains nothing from seeds that are chosen more slowly.


def start(
    points: Points,
    space: Space,
    k: int,
    rng: np.random.Generator,
    progress: Progress,
    even: bool = False,
) -> tuple[Floats, Labels]:
    """Return k centres, and for each row the nearest of those in its own cell.

    Cells get centres by their cost, and seed them by k-means++. For `even` sizes they get them more
    by their weight, and draw them at random.
    """
    n_cells = math.isqrt(k)
    progress.stage("seeding", n_cells)
    sample = points.take(*plain_sample(points, _ROWS_PER_CELL * n_cells, rng))
    rules = Rules(space, np.float64, _CELL_ITERATIONS, 0.0)
    cells = sample.read(plusplus(sample, space, n_cells, rng))
    cells = lloyd(rules.assigner(sample, n_cells), cells, rules)[1]
    labels = space.labels(points, cells)
    order, edges = counting_sort.group(points.pool, labels, n_cells)
    sizes, weights = np.diff(edges), np.bincount(labels, points.weights, n_cells)
    step = max(points.n // (8 * k), 1) if even else 1  # All rows would show any far group.
    rows = np.arange(0, points.n, step)
    seen = points.take(rows) if step > 1 else points
    costs = np.bincount(labels[rows], seen.weigh(space.gaps(seen, cells, labels[rows])), n_cells)
    power = 0.15 if even else 0.7
    quotas = _apportion(costs**power * weights ** (1 - power), sizes, k)
    centers, firsts = np.empty((k, points.d)), np.cumsum(quotas) - quotas
    for cell in np.flatnonzero(quotas).tolist():
        rows, first, count = order[edges[cell] : edges[cell + 1]], firsts[cell], int(quotas[cell])
        part = points.take(rows)
        part = part if weights[cell] > 0 else part.changed(weights=None)
        seeds = centers[first : first + count] = _seed(part, space, count, rng, even)
        labels[rows] = space.labels(part, seeds) + first
        progress.step()
    return centers, labels


def _seed(part: Points, space: Space, count: int, rng: np.random.Generator, even: bool) -> Floats:
    if even:
        return part.read(random_rows(part, count, rng))
    if part.n > 2 * _ROWS_PER_SEED * count:
        part = part.take(*plain_sample(part, _ROWS_PER_SEED * count, rng))
    return part.read(plusplus(part, space, count, rng, _TRIALS, growth=_GROWTH))


def _apportion(claims: Floats, sizes: Indices, k: int) -> Indices:
    """Share k centres by the claims. A cell with rows gets one, and at most one a row."""
    quotas = np.minimum(sizes, 1)
    room = sizes if sizes.sum() >= k else quotas * k
    while left := k - int(quotas.sum()):
        shares = np.where(quotas < room, claims, 0)
        shares = np.cumsum(shares if shares.any() else quotas < room)
        extra = np.diff(np.rint(shares / shares[-1] * left), prepend=0).astype(np.intp)
        quotas = np.minimum(quotas + extra, room)
    return quotas
