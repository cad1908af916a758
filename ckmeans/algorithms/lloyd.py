"""The convergence loop, which every algorithm and distance shares."""

from __future__ import annotations

import numpy as np

from ckmeans.algorithms.problem import Rules, Run
from ckmeans.arrays import Array, Floats
from ckmeans.assigners import Assigner


def solve(assigner: Assigner, centers: Floats, rules: Rules) -> Run:
    """Run the loop, then measure the clusters."""
    public, centers, n_iter, converged = lloyd(assigner, centers, rules)
    costs, weights, sizes = assigner.cluster_costs(centers)
    return Run(public, centers, n_iter, converged, costs, weights, sizes, float(costs.sum()))


def lloyd(assigner: Assigner, centers: Floats, rules: Rules) -> tuple[Array, Floats, int, bool]:
    """Assign and update until no label changes, the centres barely move, or `max_iter` is reached.

    Returns the first fields of a Run. The assigner is left with the published centres' labels.
    """
    converged, n_iter = False, 0
    assigner.assign(centers)
    while not converged and n_iter < rules.max_iter:
        n_iter += 1
        rules.progress.step()
        centers, n_empty, shift = assigner.update(centers)
        refilled = n_empty > 0 and refill(assigner, centers)
        # A cluster stays empty only if each of the others holds copies of one row.
        settled = (shift <= rules.tolerance or n_empty > 0) and not refilled
        if settled or n_iter == rules.max_iter:
            public, centers = rules.publish(centers)
            moved = assigner.assign(centers)
            # A last small shift can still empty a cluster, which the next round would refill.
            converged = not moved or (settled and _count_empty(assigner) <= n_empty)
        elif not assigner.assign(centers) and not refilled:
            converged, n_iter = True, n_iter + 1  # The pass that changed nothing counts.
            public, rounded = rules.publish(centers)
            if rounded is not centers:
                assigner.assign(centers := rounded)
    return public, centers, n_iter, converged


def refill(assigner: Assigner, centers: Floats) -> bool:
    """Move empty clusters, in place, to the rows farthest from their centres; say if any moved."""
    weights = assigner.weights().copy()
    empty = np.flatnonzero(weights == 0)
    far_rows = assigner.far_rows(centers, len(empty))
    centers[empty[: len(far_rows.rows)]] = far_rows.rows
    if assigner.space.has_plain_means:
        # A plain mean can give the row up at once.
        for row, weight, donor in zip(
            far_rows.rows, far_rows.weights, far_rows.labels, strict=True
        ):
            if weights[donor] - weight > 1e-6 * weights[donor]:
                weights[donor] -= weight
                centers[donor] -= (row - centers[donor]) * (weight / weights[donor])
    return len(far_rows.rows) > 0


def _count_empty(assigner: Assigner) -> int:
    weights = assigner.weights()
    return len(weights) - int(np.count_nonzero(weights))
