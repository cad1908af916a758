"""K-means over partitions: search on a coreset here, then converge on all rows there."""

from __future__ import annotations

import math

import numpy as np

from ckmeans.algorithms import flat, scalable
from ckmeans.algorithms.dask_assigner import DaskAssigner, Setting
from ckmeans.algorithms.lloyd import solve
from ckmeans.algorithms.plusplus import plusplus
from ckmeans.algorithms.problem import Rules, Run, improves
from ckmeans.algorithms.sampling import coreset, plain_sample, search_size
from ckmeans.algorithms.seeding import Seeder
from ckmeans.arrays import Floats
from ckmeans.metrics import Space
from ckmeans.points import Points
from ckmeans.points.measured import Measured
from ckmeans.points.partitions import Partitions

_MOST_VALUES = 1 << 24  # In the coreset.
_FEWEST_DRAWS = 32  # From each partition, however light: it may hold a small far group.


def measure(partitions: Partitions, space: Space) -> Measured | None:
    """Check and measure every row. Returns None if there are none."""
    parts = partitions.map(_measure_one, space)
    return Measured.pooled(parts) if parts else None


def _measure_one(given: Points, number: int, space: Space) -> Measured:
    return Measured.of(given, space.embed(given))


def fit(
    assigner: DaskAssigner,
    box: Points,
    measured: Measured,
    k: int,
    start: Floats | Seeder,
    n_init: int,
    refine: bool,
    rules: Rules,
    rng: np.random.Generator,
) -> Run:
    """Fit from given centres, or from a seeder's on the coreset. `box` holds the rows' corners."""
    is_scalable = scalable.applies(measured.n, k, refine, measured.any_sparse, rules)
    size = max(min(search_size(k), _MOST_VALUES // box.d), (32 if is_scalable else 16) * k)

    def gather(size: int, centers: Floats | None) -> Points:
        rules.progress.stage("sampling")
        shared = assigner.setting, size / measured.weight, centers, int(rng.integers(2**62))
        parts = assigner.partitions.map(_sample_one, *shared)
        rows, weights = (np.concatenate(column) for column in zip(*parts, strict=True))
        sample = box.holding(rows, weights)
        sample.anchor = assigner.setting.anchor
        return sample

    def converge(centers: Floats, is_refined: bool) -> Run:
        rules.progress.stage("iterating")
        return solve(assigner, centers, rules.with_momentum() if is_refined else rules)

    quiet = rules.but(dtype=np.float64)
    if is_scalable and (callable(start) or rules.quick):
        seeder = start if callable(start) else lambda *_: start
        sample = gather(size // 4, None)
        pilot = plusplus(sample, rules.space, min(k, 4 * math.isqrt(k)), rng)
        sample = gather(size, sample.read(pilot))
        quiet.progress = rules.progress
        run = scalable.fit(sample, k, seeder, n_init, refine, quiet, rng).run
        return scalable.finish(assigner, run.centers, run.cost / sample.total_weight(), rules)
    if callable(start):
        sample = gather(size // 4, None)
        sample = gather(size, sample.read(plusplus(sample, rules.space, k, rng)))
        return converge(flat.fit(sample, k, start, n_init, refine, quiet, rng).run.centers, refine)
    run = converge(start, False)
    if not (refine and run.converged):
        return run
    found = flat.fit(gather(size, run.centers), k, lambda *_: run.centers, 1, True, quiet, rng)
    refined = converge(found.run.centers, True)
    better = refined.converged and improves(refined.cost, run.cost)
    return refined._replace(n_iter=run.n_iter) if better else run


def _sample_one(
    given: Points, number: int, setting: Setting, rate: float, centers: Floats | None, seed: int
) -> tuple[Floats, Floats] | None:
    points, factor = setting.embed(given)
    weight = points.total_weight() * factor
    if weight == 0:
        return None
    size, rng = math.ceil(weight * rate) + _FEWEST_DRAWS, np.random.default_rng([seed, number])
    if size >= points.n:
        rows, weights = np.arange(points.n), points.weigh(np.ones(points.n))
    elif centers is None:
        rows, weights = plain_sample(points, size, rng)
    else:
        labels = setting.assign(given, centers)[0].labels
        rows, weights = coreset(points, setting.space, centers, labels, size, rng)
    return points.read(rows), weights * factor
