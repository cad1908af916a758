"""The convergence loop, which every algorithm and distance shares."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ckmeans._kernels.update import momentum
from ckmeans.algorithms.problem import Fixed, Rules, Run
from ckmeans.arrays import Array, Floats
from ckmeans.assigners import Assigner

Update = Callable[[Floats], tuple[Floats, int, float]]


def solve(assigner: Assigner, centers: Floats, rules: Rules) -> Run:
    """Run the loop, then measure the clusters."""
    return measure(assigner, *lloyd(assigner, centers, rules))


def measure(
    assigner: Assigner, public: Array, centers: Floats, n_iter: int, converged: bool
) -> Run:
    (costs, weights, sizes), gaps = assigner.cluster_costs(centers)
    return Run(public, centers, n_iter, converged, costs, weights, sizes, float(costs.sum()), gaps)


def lloyd(
    assigner: Assigner, centers: Floats, rules: Rules, watch: Callable[[], None] | None = None
) -> tuple[Array, Floats, int, bool]:
    """Assign and update until no label changes, the centres barely move, or `max_iter` is reached.

    Returns the first fields of a Run. The assigner is left with the published centres' labels.
    `watch` is called after each update, and may raise an exception to end the loop.
    """
    converged, n_iter, fixed = False, 0, rules.fixed
    move: Update = assigner.update
    if fixed:
        centers, move = fixed.pin(centers), updater(assigner, fixed)
    overshoot = None  # Set while the centres lie past their means.
    assigner.assign(centers)
    while not converged and n_iter < rules.max_iter:
        n_iter += 1
        tried = centers
        centers, n_empty, shift = move(tried)
        if watch:
            watch()
        rules.progress.iterate(n_iter, rules.max_iter, shift, rules.tolerance)
        refilled = n_empty > 0 and refill(assigner, centers, fixed)
        # A cluster stays empty only if each of the others holds copies of one row.
        settled = (shift <= rules.tolerance or n_empty > 0) and not refilled
        if n_iter in rules.momentum and not (settled or refilled):
            k, d = centers.shape
            overshoot = overshoot or momentum.Momentum(k, d, rules.space.spherical)
            centers = overshoot.step(assigner.pool, tried, centers)
        else:
            overshoot = None
        if settled or n_iter == rules.max_iter:
            public, centers = rules.publish(centers)
            moved = assigner.assign(centers)
            # A last small shift can still empty a cluster, which the next round would refill.
            converged = not moved or (settled and assigner.count_empty(fixed.clusters) <= n_empty)
        elif not assigner.assign(centers) and not (refilled or overshoot):
            converged, n_iter = True, n_iter + 1  # The pass that changed nothing counts.
            public, rounded = rules.publish(centers)
            if rounded is not centers:
                assigner.assign(centers := rounded)
    return public, centers, n_iter, converged


def updater(assigner: Assigner, fixed: Fixed) -> Update:
    """Return `Assigner.update`, but with fixed centres neither moved nor counted as empty."""

    def update(centers: Floats) -> tuple[Floats, int, float]:
        new = fixed.pin(assigner.update(centers)[0])
        return new, assigner.count_empty(fixed.clusters), float(np.square(new - centers).sum())

    return update if fixed else assigner.update


def refill(assigner: Assigner, centers: Floats, fixed: Fixed) -> bool:
    """Move empty clusters, in place, to the rows farthest from their centres; say if any moved."""
    weights = assigner.weights().copy()
    free = fixed.free(len(centers))
    empty = np.flatnonzero((weights == 0) & free)
    far_rows = assigner.far_rows(centers, len(empty))
    centers[empty[: len(far_rows.rows)]] = far_rows.rows
    if assigner.space.has_plain_means:
        # A plain mean can give the row up at once.
        for row, weight, donor in zip(
            far_rows.rows, far_rows.weights, far_rows.labels, strict=True
        ):
            if free[donor] and weights[donor] - weight > 1e-6 * weights[donor]:
                weights[donor] -= weight
                centers[donor] -= (row - centers[donor]) * (weight / weights[donor])
    return len(far_rows.rows) > 0
