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
from ckmeans.algorithms.silhouette import mean_silhouette
from ckmeans.arrays import Floats
from ckmeans.metrics import Space
from ckmeans.points import Points

CRITERIA = ("combined", "calinski_harabasz", "silhouette", "bic")
# Calinski-Harabasz goes on rising as evenly filled groups are cut up, where the silhouette falls.
# The silhouette merges groups that lie together far from the rest, where the other does not.
_POWER_OF_SILHOUETTE = 5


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


def score(
    points: Points, space: Space, solution: Solution, n: float, draws: Floats
) -> dict[str, float]:
    """Return every criterion, higher being better, for rows that stand for `n` observations.

    `draws` holds a uniform number for each row, by which the silhouette samples them.
    """
    run, total_weight = solution.run, points.total_weight()
    k = len(run.centers)
    within = float(points.weigh(points.errors(run.centers, solution.labels)).sum()) / total_weight
    overall = points.stats().variance * points.d
    if space.spherical:  # About the mean direction, as each cluster's gaps are.
        overall = 2 * overall / (1 + math.sqrt(max(1 - overall, 0)))
    within = max(within, 1e-24 * overall, 1e-300)  # A perfect fit scores high, but finitely.
    shares = run.weights[run.weights > 0] / total_weight
    dimensions = max(points.d - space.spherical, 1)
    variance = within * n / max(n - k, 1) / dimensions
    likelihood = n * float(shares @ np.log(shares))
    likelihood -= dimensions / 2 * (n * math.log(2 * math.pi * variance) + n - k)
    ratio = silhouette = math.nan
    if k > 1:
        ratio = max(overall / within - 1, 0) * (n - k) / (k - 1)
        silhouette = mean_silhouette(points, space, solution.labels, draws)
    return {
        "combined": ratio * max(silhouette, 0) ** _POWER_OF_SILHOUETTE,
        "calinski_harabasz": ratio,
        "silhouette": silhouette,
        "bic": likelihood - k * (dimensions + 1) / 2 * math.log(n),
    }


def range_notes(best_k: int, tried: Sequence[int], has_groups: bool) -> list[str]:
    """Say if the best k is at an end. No k below 2 is worth trying once there are groups."""
    if len(tried) < 2 or best_k not in (tried[0], tried[-1]) or best_k <= 1 + has_groups:
        return []
    end = "smallest" if best_k == tried[0] else "largest"
    return [f"The best k, {best_k}, is at an end of the range: the {end} tried."]
