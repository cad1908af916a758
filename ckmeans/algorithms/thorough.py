"""`refine="thorough"`: restarts, many more moves, and Hartigan's single-row transfers."""

from __future__ import annotations

import numpy as np

from ckmeans.algorithms.lloyd import solve
from ckmeans.algorithms.problem import Rules, Solution, improves
from ckmeans.algorithms.refine import Effort, refine
from ckmeans.algorithms.seeding import NamedSeeder
from ckmeans.assigners import LocalAssigner

_RESTARTS = 8
_EACH = Effort(
    share=2,
    floor=6e8,
    patience=10,
    most_failures=200,
    trial_iterations=30,
    hope=np.inf,
    least_gain=0,
    thorough=True,
)
_LAST = _EACH._replace(share=8, floor=6e9, patience=100, most_failures=3000)


def refine_thoroughly(
    assigner: LocalAssigner, start: Solution, rules: Rules, rng: np.random.Generator
) -> Solution:
    """Return a converged solution that is no worse than default refinement of `start`."""
    points, k = assigner.points, assigner.k
    best = refine(assigner, start, rules, rng)
    if k in (1, len(rules.fixed.clusters)) or best.run.cost == 0:
        return best
    best = Solution(best.run, best.labels.copy())
    exact = rules.but(tolerance=0.0, progress=rules.progress)
    for restart in range(_RESTARTS + 1):
        last = restart == _RESTARTS
        centers = best.run.centers
        if 0 < restart < _RESTARTS:
            centers = NamedSeeder("k-means++", rules.space, fixed=rules.fixed)(points, k, rng)
        found = Solution(solve(assigner, centers, exact), assigner.labels)
        found = refine(assigner, found, exact, rng, _LAST if last else _EACH)
        if found.run.converged and improves(found.run.cost, best.run.cost):
            best = Solution(found.run._replace(n_iter=start.run.n_iter), found.labels.copy())
    return best
