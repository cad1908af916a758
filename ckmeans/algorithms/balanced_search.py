"""Starting centres and prices for a fit under limits on size, from ever larger samples.

A pass is quick when the prices nearly fit, so each sample hands its prices on to the next. Limits
leave many poor local optima, so several starts race on the small samples.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ckmeans._kernels.runtime import counting_sort
from ckmeans.algorithms import flat
from ckmeans.algorithms.lloyd import solve
from ckmeans.algorithms.problem import Rules, improves
from ckmeans.algorithms.sampling import plain_sample
from ckmeans.algorithms.seeding import NamedSeeder
from ckmeans.arrays import Floats
from ckmeans.assigners.balanced import BalancedAssigner, Limits, priced_labels, seedable
from ckmeans.points import Points

_GROWTH = 4  # From one sample to the next.
_FIRST_PER_CLUSTER, _FIRST_ROWS = 8, 256  # The least that a sample has.
_RACE_PER_CLUSTER, _RACE_ROWS = 128, 4096  # Enough to tell a better start from a worse.
_EARLY_ITERATIONS, _RACE_ITERATIONS, _LATER_ITERATIONS = 5, 10, 30
# Work is counted in columns compared, with this many more for the flow.
_FLOW_COLUMNS = 30
_MOST_STARTS, _STARTS_WORK = 6, 20_000  # For one row.
_MOST_SWAPS, _SWAPS_WORK = 30, 20_000_000  # For all rows.


class Sample(NamedTuple):
    points: Points
    limits: Limits

    def assigner(self, centers: Floats, prices: Floats, rules: Rules) -> BalancedAssigner:
        labels = priced_labels(self.points, rules.space, centers, prices)
        return BalancedAssigner(self.points, rules.space, self.limits, labels, prices)


class Start(NamedTuple):
    centers: Floats
    prices: Floats
    costs: Floats  # Of each cluster, on the last sample.


def priced_start(whole: Sample, centers: Floats, rules: Rules, rng: np.random.Generator) -> Start:
    """Return these centres, with prices that nearly fit all rows."""
    start = _unpriced(centers)
    for sample in _samples(whole, centers, rules, rng)[:-1]:
        assigner = sample.assigner(centers, start.prices, rules)
        assigner.assign(centers)
        start = start._replace(prices=assigner.prices())
    return start


def best_start(whole: Sample, centers: Floats, rules: Rules, rng: np.random.Generator) -> Start:
    """Race these centres against others, and improve the winner on the remaining samples."""
    k, samples, rows = len(centers), _samples(whole, centers, rules, rng), _race_rows(whole)
    early = [sample for sample in samples if sample.points.n <= rows]
    work, best = k * (whole.points.d + _FLOW_COLUMNS), None
    for number in range(min(max(_STARTS_WORK // work, 1), _MOST_STARTS)):
        if number:
            name = "random" if number % 2 else "k-means++"
            seeder = NamedSeeder(name, rules.space, fixed=rules.fixed)
            centers = seeder(seedable(early[-1].points), k, rng)
        if number % 2 == 0 and np.ptp(whole.limits, axis=1).any():
            centers = plain_centers(early[-1], centers, rules, rng)[0]
        start = _unpriced(centers)
        for sample in early:
            iterations = _RACE_ITERATIONS if sample is early[-1] else _EARLY_ITERATIONS
            start = _improve(sample, start, iterations, rules)
        best = start if best is None else _better(best, start)
    assert best is not None
    for _ in range(min(_SWAPS_WORK // (work * whole.points.n), _MOST_SWAPS, 3 * k)):
        swapped = _swap(early[-1], best, rules, rng)
        best = _better(best, _improve(early[-1], swapped, _RACE_ITERATIONS, rules))
    for sample in samples[len(early) - 1 : -1]:
        best = _improve(sample, best, _LATER_ITERATIONS, rules)
    return best


def plain_centers(
    sample: Sample, centers: Floats, rules: Rules, rng: np.random.Generator
) -> tuple[Floats, bool]:
    """Fit with no limits from these centres, and say if the result is within them all the same.

    Free centres are renumbered, so that larger clusters get larger limits.
    """
    k, (lower, upper) = len(centers), sample.limits
    run = flat.fit(seedable(sample.points), k, lambda *_: centers, 1, True, rules, rng).run
    free, order = np.flatnonzero(rules.fixed.free(k)), np.arange(k)
    by_limit = free[(lower + upper)[free].argsort(kind="stable")]
    order[by_limit] = free[run.weights[free].argsort(kind="stable")]
    return run.centers[order], not sample.limits.breaches(run.weights[order]).any()


def _race_rows(whole: Sample) -> int:
    rows = max(_RACE_PER_CLUSTER * len(whole.limits.lower), _RACE_ROWS)
    return rows if 2 * rows <= whole.points.n else whole.points.n


def _samples(
    whole: Sample, centers: Floats, rules: Rules, rng: np.random.Generator
) -> list[Sample]:
    """Return ever larger samples, and last the whole.

    They are stratified by these centres, so that their errors need no rows to be sent far.
    """
    n, counts = whole.points.n, [_race_rows(whole)]
    while counts[0] >= _GROWTH * max(_FIRST_PER_CLUSTER * len(whole.limits.lower), _FIRST_ROWS):
        counts.insert(0, counts[0] // _GROWTH)
    while counts[-1] < n:
        counts.append(counts[-1] * _GROWTH if 2 * _GROWTH * counts[-1] <= n else n)
    if len(counts) == 1:
        return [whole]
    labels = rules.space.labels(whole.points, centers)
    order = counting_sort.group(whole.points.pool, labels, len(centers))[0]
    strata = whole._replace(points=whole.points.take(order))
    return [*(_sample(strata, count, rng) for count in counts[:-1]), whole]


def _sample(whole: Sample, count: int, rng: np.random.Generator) -> Sample:
    """Return rows drawn by weight, which then need none, and limits in proportion."""
    points, (lower, upper) = whole
    scale = count / points.total_weight()
    rows, weights = plain_sample(points, count, rng)
    points = points.take(rows.repeat(np.rint(weights * scale).astype(np.intp)))
    limits = Limits(np.floor(lower * scale), np.ceil(upper * scale))
    return Sample(points.changed(weights=None), limits)


def _unpriced(centers: Floats) -> Start:
    return Start(centers, np.zeros(len(centers)), np.zeros(len(centers)))


def _improve(sample: Sample, start: Start, iterations: int, rules: Rules) -> Start:
    assigner = sample.assigner(start.centers, start.prices, rules)
    run = solve(assigner, start.centers, rules.but(max_iter=min(iterations, rules.max_iter)))
    return Start(run.centers, assigner.prices(), run.costs)


def _better(best: Start, other: Start) -> Start:
    return other if improves(other.costs.sum(), best.costs.sum()) else best


def _swap(sample: Sample, start: Start, rules: Rules, rng: np.random.Generator) -> Start:
    """Move a free centre to a random row, or exchange two that have different limits."""
    centers, free = start.centers.copy(), np.flatnonzero(rules.fixed.free(len(start.centers)))
    one, other = rng.choice(free, 2)
    if any(limit[one] != limit[other] for limit in sample.limits) and rng.random() < 0.5:
        centers[[one, other]] = centers[[other, one]]
    else:
        row = plain_sample(seedable(sample.points), 1, rng)[0]
        centers[one] = sample.points.read(row)
    return start._replace(centers=centers)
