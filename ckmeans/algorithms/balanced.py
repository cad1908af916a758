"""A whole fit under limits on size: a start on samples, the loop, then whole rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ckmeans._kernels.update import means
from ckmeans.algorithms.balanced_search import (
    Sample,
    Start,
    best_start,
    plain_centers,
    priced_start,
)
from ckmeans.algorithms.lloyd import solve
from ckmeans.algorithms.packing import pack
from ckmeans.algorithms.problem import Rules, Run, improves
from ckmeans.algorithms.seeding import Seeder
from ckmeans.algorithms.sizes import Sizes, amount
from ckmeans.arrays import Floats, Labels
from ckmeans.assigners.balanced import BalancedAssigner, Limits, seedable
from ckmeans.points import Points

# If a cluster may have less than this part of an equal share, small far groups matter. Samples miss
# them, so a fit with no limits gives a second start.
_LOOSE = 0.5
_WHOLE_ITERATIONS = 100  # With whole rows the cost need not fall, so the loop need not end.


class Priced(NamedTuple):
    """A solution, and prices under which its rows have the least cost plus price."""

    run: Run
    labels: Labels
    prices: Floats


def fit(
    points: Points,
    sizes: Sizes,
    seeder: Seeder,
    n_init: int,
    refine: bool,
    rules: Rules,
    rng: np.random.Generator,
) -> Priced:
    """Fit the rows of `sizes`, from starts among the `points`."""
    rows, k, best = Sample(sizes.counted, sizes.limits), len(sizes.limits.lower), None
    for number in range(n_init):
        centers = rules.fixed.pin(seeder(points, k, rng))
        rules.progress.stage(f"iterating, start {number + 1} of {n_init}")
        for start in _starts(rows, centers, refine, rules.but(dtype=np.float64), rng):
            assigner = rows.assigner(start.centers, start.prices, rules)
            run = solve(assigner, start.centers, rules)
            if best is None or improves(run.cost, best[0].cost):
                best = run, assigner
    assert best is not None
    run, assigner = best
    if not sizes.whole:
        return Priced(run, assigner.labels, assigner.central_prices())
    return _keep_whole(sizes, Priced(run, assigner.labels, assigner.prices()), rules, rng)


def _starts(
    rows: Sample, centers: Floats, refine: bool, rules: Rules, rng: np.random.Generator
) -> Iterator[Start]:
    """Yield the starts that are worth running on all rows."""
    k, total = len(centers), rows.points.total_weight()
    has_seeds = seedable(rows.points).total_weight() > total / 10  # Else a sample may have none.
    if not (refine and has_seeds) or k in (1, len(rules.fixed.clusters)):
        yield priced_start(rows, centers, rules, rng)
        return
    if rows.limits.lower.min() < _LOOSE * total / k:
        plain, fits = plain_centers(rows, centers, rules, rng)
        yield priced_start(rows, plain, rules, rng)
        if fits:
            return
    yield best_start(rows, centers, rules, rng)


def _keep_whole(sizes: Sizes, split: Priced, rules: Rules, rng: np.random.Generator) -> Priced:
    """Turn a solution that splits some rows into one that does not, and is within the limits."""
    points, counted, space, centers = sizes.points, sizes.counted, rules.space, split.run.centers
    brief = rules.but(max_iter=min(_WHOLE_ITERATIONS, rules.max_iter) if split.run.converged else 1)

    def loads(labels: Labels) -> Floats:
        return np.bincount(labels, counted.weights, len(centers)).astype(np.float64)

    for limits in sizes.whole:
        assigner = BalancedAssigner(counted, space, limits, split.labels, split.prices, whole=True)
        assigner.points = points  # The centres follow the true weights.
        assigner.assign(centers)
        labels, prices = assigner.labels.copy(), assigner.prices()
        if not limits.breaches(loads(labels)).any():
            run = solve(assigner, centers, brief)
            if not limits.breaches(loads(assigner.labels)).any():
                run = run._replace(n_iter=split.run.n_iter, converged=split.run.converged)
                return Priced(run, assigner.labels, assigner.central_prices())
    pack(counted, space, centers, labels, limits, rng)
    if (breaches := limits.breaches(loads(labels))).any():
        raise _unmet(int(breaches.argmax()), loads(labels), limits, points)
    totals = means.ClusterSums(points.source, len(centers), points.anchor)
    totals.recount(points.pool, labels)
    public, centers = rules.publish(totals.means(points.pool, centers, space.spherical)[0])
    return Priced(split.run._replace(public=public, centers=centers, gaps=None), labels, prices)


def _unmet(cluster: int, loads: Floats, limits: Limits, points: Points) -> ValueError:
    is_over = loads[cluster] > limits.upper[cluster]
    name, bounds = ("size_max", limits.upper) if is_over else ("size_min", limits.lower)
    load, limit, heaviest = (
        amount(value * points.weight_unit)
        for value in (loads[cluster], bounds[cluster], points.weigh(np.ones(points.n)).max())
    )
    return ValueError(
        f"no way was found to meet {name} with whole rows, which weigh up to {heaviest}: the "
        f"closest gave cluster {cluster} a weight of {load} against {limit}. Widen the limits"
    )
