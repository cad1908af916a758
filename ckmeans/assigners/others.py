"""Assigners for distances whose centres are not means."""

from __future__ import annotations

import numpy as np

from ckmeans import _kernels
from ckmeans.arrays import Floats
from ckmeans.assigners.base import LocalAssigner
from ckmeans.metrics import CustomSpace, Space
from ckmeans.points import Points


class ManhattanAssigner(LocalAssigner):
    def __init__(self, points: Points, space: Space, k: int) -> None:
        super().__init__(points, space, k)
        self._kernel = _kernels.pairwise.Manhattan(points.source, k)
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
        _kernels.medians.update(points.pool, points.source, self.labels, stale, self._medians)
        return self._shifted(centers, self._medians.copy())


class CustomAssigner(LocalAssigner):
    space: CustomSpace

    def __init__(self, points: Points, space: CustomSpace, k: int) -> None:
        super().__init__(points, space, k)
        self.labels = np.full(points.n, -1, np.int32)

    def assign(self, centers: Floats) -> int:
        labels = self.space.nearest_two(self.points, centers)[0][:, 0]
        moved = int(np.count_nonzero(labels != self.labels))
        self.labels[:] = labels
        return moved

    def update(self, centers: Floats) -> tuple[Floats, int, float]:
        new = centers.copy()
        self.space.move_centers(self.points, self.labels, new)
        return self._shifted(centers, new)
