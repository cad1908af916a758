"""Starting centres."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ckmeans import thresholds
from ckmeans.algorithms import two_level
from ckmeans.algorithms.plusplus import plusplus
from ckmeans.algorithms.problem import NONE_FIXED, Fixed
from ckmeans.algorithms.sampling import random_rows
from ckmeans.arrays import Floats
from ckmeans.metrics import Space
from ckmeans.points import Points
from ckmeans.progress import SILENT, Progress

# Takes embedded rows, k and a generator; returns embedded centres.
Seeder = Callable[[Points, int, "np.random.Generator"], Floats]
NAMES = ("k-means++", "random", "box")


@dataclass
class NamedSeeder:
    name: str
    space: Space
    progress: Progress = SILENT
    fixed: Fixed = NONE_FIXED

    def __call__(self, points: Points, k: int, rng: np.random.Generator) -> Floats:
        if not self.fixed:
            return self._draw(points, k, rng)
        centers, free = self.fixed.pin(np.empty((k, points.d))), self.fixed.free(k)
        if free.any():
            centers[free] = self._draw(points, int(free.sum()), rng)
        return centers

    def _draw(self, points: Points, k: int, rng: np.random.Generator) -> Floats:
        if self.name == "box":
            return in_box(points, self.space, k, rng)
        if self.name == "random":
            return points.read(random_rows(points, k, rng))
        if k >= thresholds.TWO_LEVEL_SEEDING_K and not self.fixed:
            return two_level.start(points, self.space, k, rng, self.progress)[0]
        return points.read(
            plusplus(points, self.space, k, rng, None, self.progress, self.fixed.centers)
        )


def in_box(points: Points, space: Space, k: int, rng: np.random.Generator) -> Floats:
    """Draw centres uniformly from the bounding box of the embedded rows that have weight."""
    if points.weights is not None and not points.weights.all():
        points = points.take(np.flatnonzero(points.weights))
    stats = points.stats()
    centers = rng.uniform(stats.low, stats.high, (k, points.d))
    return space.project(centers, points.read(np.zeros(k, np.intp)))
