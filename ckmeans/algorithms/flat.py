"""A whole k-means fit: starts, the loop, then refinement."""

from __future__ import annotations

from typing import Literal

import numpy as np

from ckmeans.algorithms import scalable
from ckmeans.algorithms.lloyd import solve
from ckmeans.algorithms.optimal_1d import optimal_centers
from ckmeans.algorithms.problem import Rules, Solution, improves
from ckmeans.algorithms.refine import refine
from ckmeans.algorithms.seeding import NamedSeeder, Seeder
from ckmeans.algorithms.thorough import refine_thoroughly
from ckmeans.assigners import LocalAssigner
from ckmeans.points import Points

Refinement = bool | Literal["thorough"]

# A start that is to be refined takes momentum only if it proves long, and has so many rows. By then
# it seldom leaves the local optimum that the textbook loop would find.
_PLAIN_ITERATIONS, _FEWEST_FOR_MOMENTUM = 20, 20_000


def best_start(
    assigner: LocalAssigner, seeder: Seeder, n_init: int, rules: Rules, rng: np.random.Generator
) -> Solution:
    """Run the loop from `n_init` starts, and return the first of the best."""
    best = None
    for start in range(n_init):
        centers = seeder(assigner.points, assigner.k, rng)
        rules.progress.stage(f"iterating, start {start + 1} of {n_init}")
        run = solve(assigner, centers, rules)
        if best is None or improves(run.cost, best.run.cost):
            best = Solution(run, assigner.labels.copy() if start + 1 < n_init else assigner.labels)
    assert best is not None
    return best


def has_known_optimum(points: Points, rules: Rules) -> bool:
    return points.d == 1 and rules.space.has_plain_means and not rules.fixed


def fit(
    points: Points,
    k: int,
    seeder: Seeder,
    n_init: int,
    refinement: Refinement,
    rules: Rules,
    rng: np.random.Generator,
) -> Solution:
    if refinement and has_known_optimum(points, rules):
        assigner = rules.assigner(points, k)
        rules.progress.stage("finding the best cuts")
        return Solution(solve(assigner, optimal_centers(points, k), rules), assigner.labels)
    if scalable.applies(points.n, k, refinement, points.sparse, rules):
        return scalable.fit(points, k, seeder, n_init, bool(refinement), rules, rng)
    assigner = rules.assigner(points, k)
    starting = rules
    if refinement and isinstance(seeder, NamedSeeder) and points.n >= _FEWEST_FOR_MOMENTUM:
        starting = rules.with_momentum(_PLAIN_ITERATIONS + 1)
    best = best_start(assigner, seeder, n_init, starting, rng)
    if not (refinement and best.run.converged):  # A caller who cut the loop short wants no more.
        return best
    return (refine_thoroughly if refinement == "thorough" else refine)(assigner, best, rules, rng)
