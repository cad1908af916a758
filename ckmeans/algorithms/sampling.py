"""Weighted samples that stand in for all rows while a search is guided."""

from __future__ import annotations

import numpy as np

from ckmeans._kernels.seed import draws
from ckmeans.arrays import Floats, Indices, Labels
from ckmeans.metrics import Space
from ckmeans.points import Points


def search_size(k: int) -> int:
    """Return the rows of a coreset on which a search for k centres can be trusted."""
    return max(256 * k, 4096)


def draw_rows(points: Points, uniforms: Floats) -> Indices:
    """Turn numbers in [0, 1) into rows, with chances in proportion to their weights."""
    if points.weights is None:
        return (uniforms * points.n).astype(np.intp)
    return draws.draw(points.pool, points.weights, None, uniforms)[0]


def plain_sample(points: Points, size: int, rng: np.random.Generator) -> tuple[Indices, Floats]:
    """Return about `size` rows drawn by weight, and weights under which they stand for all."""
    rows, counts = _tally(draw_rows(points, _strata(size, rng)))
    return rows, counts * np.float64(points.total_weight() / size)


def coreset(
    points: Points,
    space: Space,
    centers: Floats,
    labels: Labels,
    size: int,
    rng: np.random.Generator,
) -> tuple[Indices, Floats]:
    """Return about `size` rows and their weights, given a rough clustering of all rows."""
    gaps = space.gaps(points, centers, labels)
    return coreset_by_gaps(points, gaps, labels, len(centers), size, rng)


def coreset_by_gaps(
    points: Points, gaps: Floats, labels: Labels, k: int, size: int, rng: np.random.Generator
) -> tuple[Indices, Floats]:
    """The same from the rows' gaps, which it overwrites.

    Half the draws follow the rows' gaps and half are shared equally among the clusters. So a small
    far group can expect many draws, whether or not it has a centre.
    """
    draws.reweigh(gaps, points.weights, labels, k)
    drawn, total = draws.draw(points.pool, gaps, points.weights, _strata(size, rng))
    rows, counts = _tally(drawn)
    return rows, counts * (total / size) / gaps[rows]


def _strata(size: int, rng: np.random.Generator) -> Floats:
    return np.minimum((np.arange(size) + rng.random(size)) / size, 1 - 2**-53)


def _tally(ascending: Indices) -> tuple[Indices, Indices]:
    is_edge = np.ones(len(ascending) + 1, np.bool_)
    np.not_equal(ascending[1:], ascending[:-1], out=is_edge[1:-1])
    (edges,) = is_edge.nonzero()
    return ascending[edges[:-1]], edges[1:] - edges[:-1]


def random_rows(points: Points, k: int, rng: np.random.Generator) -> Indices:
    """Draw k different rows by weight. If too few have any, some are drawn again."""
    if points.weights is None:
        return np.resize(rng.choice(points.n, min(k, points.n), replace=False), k).astype(np.intp)
    rows = np.flatnonzero(points.weights)
    if len(rows) > k:
        arrivals = np.log(rng.standard_exponential(len(rows))) - np.log(points.weights[rows])
        rows = rows[np.sort(np.argpartition(arrivals, k)[:k])]
    return np.resize(rows, k)
