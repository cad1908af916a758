"""The assigner whose centres are medians."""

from __future__ import annotations

import numpy as np

from ckmeans._kernels.assign import manhattan
from ckmeans._kernels.update import medians
from ckmeans.arrays import Floats
from ckmeans.assigners.base import Distance, LocalAssigner
from ckmeans.points import Points


class ManhattanAssigner(LocalAssigner):
    def __init__(self, points: Points, space: Distance, k: int) -> None:
        super().__init__(points, space, k)
        self._kernel = manhattan.Manhattan(points.source, k)
        self.labels = self._kernel.labels
        self._medians = np.full((k, points.d), np.nan)
        self._touched = np.zeros(k, np.bool_)

    def assign(self, centers: Floats) -> int:
        moved = self._kernel.run(self.points.pool, centers)
        if self._kernel.failed:
            self.points.reject()
        self._touched |= self._kernel.touched()
        return moved

    def update(self, centers: Floats) -> tuple[Floats, int, float]:
        stale = np.flatnonzero(self._touched | (centers != self._medians).any(axis=1))
        self._medians, self._touched[:] = centers.copy(), False
        points = self.points
        medians.update(points.pool, points.source, self.labels, stale, self._medians)
        return self._shifted(centers, self._medians.copy())
