"""Fit a range of k, each from the one before, and score the fits."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ckmeans.algorithms import flat, moves
from ckmeans.algorithms.lloyd import solve
from ckmeans.algorithms.problem import Rules, Solution
from ckmeans.algorithms.refine import refine
from ckmeans.algorithms.seeding import Seeder
from ckmeans.arrays import Floats
from ckmeans.metrics import Space
from ckmeans.points import Points

CRITERIA = ("calinski_harabasz", "silhouette", "bic")


def fit_each(
    points: Points,
    candidates: Sequence[int],
    seeder: Seeder,
    n_init: int,
    refinement: flat.Refinement,
    rules: Rules,
    rng: np.random.Generator,
) -> Iterator[Solution]:
    """Yield a solution for each of the ascending candidates. They share the rows' tree or codes."""
    rules.progress.stage("trying values of k", len(candidates))
    quiet, previous = rules.but(), None
    for k in candidates:
        grown = None
        if previous and refinement is True and not flat.has_known_optimum(points, rules):
            grown = _split_best(points, previous, k, quiet, rng)
        if grown is None:
            previous = flat.fit(points, k, seeder, n_init, refinement, quiet, rng)
        else:
            assigner = rules.assigner(points, k)
            previous = Solution(solve(assigner, grown, quiet), assigner.labels)
            previous = refine(assigner, previous, quiet, rng)
        rules.progress.step()
        yield previous


def _split_best(
    points: Points, state: Solution, k: int, rules: Rules, rng: np.random.Generator
) -> Floats | None:
    """Return k centres by splitting the clusters that gain most, if a few splits are enough."""
    centers = state.run.centers
    extra = k - len(centers)
    if extra > max(1, len(centers) // 4):
        return None
    clusters = moves.ranked(-state.run.costs)[: max(4 * extra, 8)]
    splits = moves.try_splits(points, state, clusters, rules, rng)
    best = moves.ranked(-splits.gains)[:extra]
    centers = np.concatenate([centers, splits.halves[best, 1]])
    centers[clusters[best]] = splits.halves[best, 0]
    return centers


def score(points: Points, space: Space, solution: Solution, n: float) -> dict[str, float]:
    """Return every criterion, higher being better, for rows that stand for `n` observations."""
    run, total_weight = solution.run, points.total_weight()
    k = len(run.centers)
    gaps, ratios = np.empty(points.n), np.empty(points.n)
    step = 1 << 20
    for start in range(0, points.n, step):
        rows = np.arange(start, min(start + step, points.n))
        two = space.nearest_two(points.take(rows) if points.n > step else points, run.centers)[1]
        gaps[rows] = two[:, 0]
        ratios[rows] = np.divide(two[:, 0], two[:, 1], out=np.ones(len(rows)), where=two[:, 1] > 0)
    within = float(points.weigh(gaps).sum()) / total_weight
    overall = points.stats().variance * points.d
    if space.spherical:  # About the mean direction, as each cluster's gaps are.
        overall = 2 * overall / (1 + math.sqrt(max(1 - overall, 0)))
    within = max(within, 1e-24 * overall, 1e-300)  # A perfect fit scores high, but finitely.
    shares = run.weights[run.weights > 0] / total_weight
    dimensions = max(points.d - space.spherical, 1)
    variance = within * n / max(n - k, 1) / dimensions
    likelihood = n * float(shares @ np.log(shares))
    likelihood -= dimensions / 2 * (n * math.log(2 * math.pi * variance) + n - k)
    return {
        "calinski_harabasz": max(overall / within - 1, 0) * (n - k) / (k - 1)
        if k > 1
        else math.nan,
        "silhouette": 1 - points.weigh(np.sqrt(ratios)).sum() / total_weight if k > 1 else math.nan,
        "bic": likelihood - k * (dimensions + 1) / 2 * math.log(n),
    }
