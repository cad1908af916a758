"""A whole fit under limits on size: a start on samples, the loop, then whole rows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ckmeans._kernels.update import means
from ckmeans.algorithms.lloyd import lloyd, solve
from ckmeans.algorithms.packing import pack
from ckmeans.algorithms.problem import Rules, Run, improves
from ckmeans.algorithms.sampling import plain_sample
from ckmeans.algorithms.seeding import Seeder
from ckmeans.algorithms.sizes import Sizes, amount
from ckmeans.arrays import Floats, Labels
from ckmeans.assigners.balanced import BalancedAssigner, Limits, priced_labels
from ckmeans.points import Points

_SMALLEST_SAMPLE = 32  # Rows for each cluster.
_GROWTH = 4  # From one sample to the next.
_WHOLE_ITERATIONS = 30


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
    k, best = len(sizes.limits.lower), None
    for start in range(n_init):
        centers = rules.fixed.pin(seeder(points, k, rng))
        rules.progress.stage(f"iterating, start {start + 1} of {n_init}")
        centers, prices = _start(sizes, centers, refine, rules.but(dtype=np.float64), rng)
        assigner = _assigner(sizes.counted, sizes.limits, centers, prices, rules)
        run = solve(assigner, centers, rules)
        if best is None or improves(run.cost, best[0].cost):
            best = run, assigner
    assert best is not None
    run, assigner = best
    if not sizes.whole:
        return Priced(run, assigner.labels, assigner.central_prices())
    return _keep_whole(sizes, Priced(run, assigner.labels, assigner.prices()), rules, rng)


def _assigner(
    points: Points, limits: Limits, centers: Floats, prices: Floats, rules: Rules
) -> BalancedAssigner:
    labels = priced_labels(points, rules.space, centers, prices)
    return BalancedAssigner(points, rules.space, limits, labels, prices)


def _sample(sizes: Sizes, size: int, rng: np.random.Generator) -> tuple[Points, Limits]:
    """Return rows drawn by weight, which then need none, and limits in proportion."""
    points, scale = sizes.counted, size / sizes.counted.total_weight()
    rows, weights = plain_sample(points, size, rng)
    sample = points.take(rows.repeat(np.rint(weights * scale).astype(np.intp)))
    lower, upper = sizes.limits.lower * scale, sizes.limits.upper * scale
    return sample.changed(weights=None), Limits(np.floor(lower), np.ceil(upper))


def _start(
    sizes: Sizes, centers: Floats, refine: bool, rules: Rules, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    prices, counts = np.zeros(len(centers)), [sizes.points.n]
    while counts[-1] >= _GROWTH * _SMALLEST_SAMPLE * len(centers):
        counts.append(counts[-1] // _GROWTH)
    for count in counts[:0:-1]:
        assigner = _assigner(*_sample(sizes, count, rng), centers, prices, rules)
        if refine:
            centers = lloyd(assigner, centers, rules)[1]
        else:
            assigner.assign(centers)
        prices = assigner.prices()
    return centers, prices


def _keep_whole(sizes: Sizes, split: Priced, rules: Rules, rng: np.random.Generator) -> Priced:
    """Turn a solution that splits some rows into one that does not, and is within the limits."""
    points, counted, space, centers = sizes.points, sizes.counted, rules.space, split.run.centers
    brief = rules.but(max_iter=_WHOLE_ITERATIONS if split.run.converged else 1)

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
    return Priced(split.run._replace(public=public, centers=centers), labels, prices)


def _unmet(cluster: int, loads: Floats, limits: Limits, points: Points) -> ValueError:
    is_over = loads[cluster] > limits.upper[cluster]
    name, limit = ("size_max", limits.upper) if is_over else ("size_min", limits.lower)
    load, limit, heaviest = (
        amount(value * points.weight_unit)
        for value in (loads[cluster], limit[cluster], points.weigh(np.ones(points.n)).max())
    )
    return ValueError(
        f"no way was found to meet {name} with whole rows, which weigh up to {heaviest}: the "
        f"closest gave cluster {cluster} a weight of {load} against {limit}. Widen the limits"
    )
