"""Mini-batch k-means: each centre is the running mean of every sampled row that it has won."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ckmeans._kernels.seed import draws
from ckmeans.algorithms.lloyd import solve
from ckmeans.algorithms.problem import Rules, improves
from ckmeans.algorithms.sampling import plain_sample
from ckmeans.algorithms.seeding import Seeder
from ckmeans.arrays import Floats
from ckmeans.metrics import Space
from ckmeans.points import Points

_START_ITERATIONS = 3


@dataclass
class Stream:
    """The centres so far, and the weight that each has won."""

    space: Space
    centers: Floats
    weights: Floats
    reassignment_ratio: float
    n_steps: int = 0

    def step(self, batch: Points, rng: np.random.Generator) -> tuple[float, float]:
        """Learn from a batch. Returns its mean gap before that, and the centres' squared shift."""
        k, old = len(self.centers), self.centers
        assigner = self.space.assigner(batch, k, reused=False)
        assigner.assign(old)
        gaps = batch.errors(old, assigner.labels)
        step = assigner.update(old)[0]
        won = assigner.weights() * batch.weight_unit
        self.weights = self.weights + won
        step -= old
        step *= (won / np.maximum(self.weights, 1e-300))[:, None]
        shift = float(np.einsum("ij,ij", step, step))
        step += old
        self.centers = self.space.project(step, old)
        self.n_steps += 1
        if won.any() and self.n_steps % -(-10 * k // batch.n) == 0:
            self._reassign(batch, gaps, rng)
        return float(batch.weigh(gaps).sum()) / (batch.total_weight() or 1), shift

    def _reassign(self, batch: Points, gaps: Floats, rng: np.random.Generator) -> None:
        """Move centres that win almost nothing to rows that are poorly served."""
        starved = self.weights < self.reassignment_ratio * self.weights.max()
        if not starved.any() or starved.all():
            return
        clusters = np.flatnonzero(starved)[: max(1, batch.n // 2)]
        rows = np.unique(draws.draw(batch.pool, gaps, batch.weights, rng.random(len(clusters)))[0])
        if len(rows):
            self.centers[clusters[: len(rows)]] = batch.read(rows)
            self.weights[clusters[: len(rows)]] = self.weights[~starved].min()


def first_centers(
    points: Points,
    k: int,
    seeder: Seeder,
    n_init: int,
    size: int,
    rules: Rules,
    rng: np.random.Generator,
) -> Floats:
    """Return the best of `n_init` starts, judged on a sample of `size` rows."""
    best, least = seeder(points, k, rng), np.inf
    if n_init == 1:
        return best
    sample = points.take(*plain_sample(points, size, rng)) if size < points.n else points
    assigner, brief = rules.assigner(sample, k), rules.but(max_iter=_START_ITERATIONS)
    for start in range(n_init):
        run = solve(assigner, seeder(points, k, rng) if start else best, brief)
        if improves(run.cost, least):
            best, least = run.centers, run.cost
    return best


def learn(
    stream: Stream,
    points: Points,
    batch_size: int,
    patience: int | None,
    rules: Rules,
    rng: np.random.Generator,
) -> bool:
    """Take batches for up to `max_iter` epochs, and say whether a stopping rule was met first.

    The rules are a shift within the tolerance, and `patience` batches with no new low in the
    smoothed batch cost.
    """
    n_steps = rules.max_iter * points.n // batch_size
    rules.progress.stage("taking batches", n_steps)
    smoothing = min(2 * batch_size / (points.n + 1), 1)
    smoothed, least, stale = 0.0, np.inf, 0
    running = None if points.weights is None else np.cumsum(points.weights)
    for step in range(n_steps):
        if running is None:
            batch = points.take(rng.integers(points.n, size=batch_size, dtype=np.intp))
        else:  # Rows drawn by weight all stand for the same weight.
            batch = points.take(running.searchsorted((1 - rng.random(batch_size)) * running[-1]))
            batch.weights, batch.weight_unit = None, points.weight_unit * running[-1] / points.n
        cost, shift = stream.step(batch, rng)
        rules.progress.step()
        if step == 0:  # Its cost is that of the start.
            continue
        smoothed = cost if step == 1 else smoothed + smoothing * (cost - smoothed)
        least, stale = (smoothed, 0) if improves(smoothed, least) else (least, stale + 1)
        if shift < rules.tolerance or (patience is not None and stale >= patience):
            return True
    return False
