"""Give centres to small, far groups of rows, which a search on samples can miss."""

from __future__ import annotations

import math

import numpy as np

from ckmeans.algorithms import moves
from ckmeans.algorithms.lloyd import solve
from ckmeans.algorithms.problem import Rules, Solution, improves
from ckmeans.arrays import Floats
from ckmeans.assigners import LocalAssigner
from ckmeans.points import Points

_FEWEST_ROWS, _MOST_ROWS = 32, 192  # Of the worst served, which are compared with each other.
_RUN = 256
_MOST_VALUES = 1 << 21  # In the dense copies of those that may become centres.
# The cluster that a group leaves gains too, by as much again if it is a like group.
_UNDERESTIMATE = 2


def serve_far_rows(
    assigner: LocalAssigner, best: Solution, rules: Rules, least: float = 0
) -> Solution:
    """Return a converged solution that is no worse than `best`. This reuses the assigner."""
    while (centers := propose_far_rows(assigner.points, best, rules, least)) is not None:
        best = Solution(best.run, best.labels.copy())
        run = solve(assigner, centers, rules)
        if not (run.converged and improves(run.cost, best.run.cost)):
            break
        best = Solution(run._replace(n_iter=best.run.n_iter), assigner.labels)
    return best


def propose_far_rows(
    points: Points, state: Solution, rules: Rules, least: float = 0
) -> Floats | None:
    """Return centres of which the least useful have moved to the worst-served rows of all.

    None means that such moves do not look as if they gain over `least` of the cost. It needs each
    row's gap, and no other distance from it.
    """
    run, space, k = state.run, rules.space, len(state.run.centers)
    if k == 1:
        return None
    merges = moves.price_merges(points, rules, run.centers, run.weights)
    cheapest = merges.losses.min()
    gaps = state.gaps(points, space)
    costs = points.weigh(gaps)
    count = min(max(math.isqrt(points.n * (1 + k // 32)), _FEWEST_ROWS), _MOST_ROWS)
    floor = cheapest / (16 * count)  # Other rows could add little to a gain.
    if (runs := points.n // _RUN) > count:  # The worst are no better than so many runs' worst.
        worst_of_runs = costs[: runs * _RUN].reshape(runs, _RUN).max(axis=1)
        floor = max(floor, np.nextafter(np.partition(worst_of_runs, -count)[-count], 0))
    rows = np.flatnonzero(costs > floor)
    if len(rows) > count:
        rows = np.sort(rows[np.argpartition(costs[rows], -count)[-count:]])
    if not _UNDERESTIMATE * costs[rows].sum() > cheapest + least * run.cost:
        return None
    rows = rows[moves.ranked(-costs[rows])]
    worst, gaps = points.take(rows), gaps[rows]
    candidates = points.read(rows[: max(_MOST_VALUES // points.d, 8)])
    between = np.ascontiguousarray(space.gap_matrix(worst, candidates).T)

    def gains(of: slice) -> Floats:
        total: Floats = worst.weigh(np.maximum(gaps - between[of], 0)).sum(axis=1)
        return total

    centers, used, bounds = run.centers.copy(), set[int](), gains(slice(None))
    gained = 0.0
    for freed in moves.mergers(merges.losses).tolist():
        if freed in used or merges.partners[freed] in used:
            continue
        while True:  # Gains only fall, so only the leader needs a new one.
            best = int(moves.ranked(-bounds)[0])
            stale, bounds[best] = bounds[best], gains(slice(best, best + 1))[0]
            if not bounds[best] < stale:
                break
        # Only the first move may be in doubt, as the moves are kept or dropped together.
        if not bounds[best] * (1 if used else _UNDERESTIMATE) > merges.losses[freed]:
            break
        gained += _UNDERESTIMATE * bounds[best] - merges.losses[freed]
        freed, kept = moves.merge(centers, run.weights, rules, freed, merges.partners[freed])
        centers[freed] = candidates[best]
        np.minimum(gaps, between[best], out=gaps)
        used.update((freed, kept))
    return space.project(centers, run.centers) if used and gained > least * run.cost else None
