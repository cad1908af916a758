"""Policy for a scan of tiles: whether they hold 16-bit codes, and when to sort them by label."""

from __future__ import annotations

from math import inf

from ckmeans import _kernels
from ckmeans.arrays import Floats
from ckmeans.assigners.base import MeanAssigner
from ckmeans.metrics import Space
from ckmeans.points import Points


class ScanAssigner(MeanAssigner):
    kernel: _kernels.scan.GroupedScan

    def __init__(self, points: Points, space: Space, k: int, reused: bool, bounded: bool) -> None:
        n, d, memory = points.n, points.d, points.memory if reused else 0
        coded = 10 <= d <= 10_000 and (reused or k >= 12)
        kernel = _kernels.scan.GroupedScan(points.source, k, memory, coded)
        super().__init__(points, space, k, kernel)
        # What sorting costs, in centres compared with every row. With few, it never pays back.
        self._price = 1.5 * k + 40 + 800 / d if bounded and n >= 2000 and k >= 8 + 250 / d else inf
        self._compared, self._moved = 0.0, 0  # Since the last sort.

    def assign(self, centers: Floats) -> int:
        kernel, n = self.kernel, self.points.n
        if 6 * kernel.rescans > n:  # The codes are too coarse for these rows.
            kernel.drop_codes()
        if self._compared >= self._price and self._moved >= 0.75 * n and kernel.can_group:
            kernel.group(_kernels.medians.group(self.labels, self.k)[0])
            self._compared, self._moved = 0.0, 0
        moved = super().assign(centers)
        self._compared += kernel.suspected / n if kernel.grouped else self.k
        self._moved += moved
        return moved
