"""`refine="thorough"`: restarts, many more moves, and Hartigan's single-row transfers."""

from __future__ import annotations

import numpy as np

from ckmeans import _kernels
from ckmeans.algorithms.lloyd import solve
from ckmeans.algorithms.problem import Rules, Solution, improves
from ckmeans.algorithms.refine import Effort, refine
from ckmeans.algorithms.seeding import plusplus
from ckmeans.assigners import LocalAssigner

_RESTARTS = 8
_MOST_SWEEPS = 50


def transfer_rows(assigner: LocalAssigner, solution: Solution, rules: Rules) -> Solution:
    """Move single rows to their second-nearest cluster while that lowers the SSE of plain means."""
    if not rules.space.euclidean or rules.space.spherical or assigner.points.sparse:
        return solution
    points, run = assigner.points, solution.run
    centers = assigner.update(run.centers)[0]
    weights, labels = assigner.weights().copy(), solution.labels.copy()
    rivals = rules.space.nearest_two(points, centers)[0]
    for sweeps in range(_MOST_SWEEPS):
        if not _kernels.transfers.sweep(points.source, centers, weights, labels, rivals):
            if sweeps == 0:
                return solution
            break
    return Solution(solve(assigner, centers, rules), assigner.labels)


_EACH = Effort(share=2, floor=3e8, patience=15, trial_iterations=30, polish=transfer_rows)
_LAST = _EACH._replace(share=8, floor=3e9, patience=150)


def refine_thoroughly(
    assigner: LocalAssigner, start: Solution, rules: Rules, rng: np.random.Generator
) -> Solution:
    """Return a converged solution that is no worse than default refinement of `start`."""
    points, k = assigner.points, assigner.k
    best = refine(assigner, start, rules, rng)
    if k == 1 or best.run.cost == 0:
        return best
    best = Solution(best.run, best.labels.copy())
    exact = rules.but(tolerance=0.0, progress=rules.progress)
    for restart in range(_RESTARTS + 1):
        last = restart == _RESTARTS
        centers = best.run.centers
        if 0 < restart < _RESTARTS:
            centers = points.read(plusplus(points, rules.space, k, rng))
        found = Solution(solve(assigner, centers, exact), assigner.labels)
        found = transfer_rows(assigner, found, exact)
        found = refine(assigner, found, exact, rng, _LAST if last else _EACH)
        if found.run.converged and improves(found.run.cost, best.run.cost):
            best = Solution(found.run._replace(n_iter=start.run.n_iter), found.labels.copy())
    return best
