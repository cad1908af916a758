"""Policy for a scan of every centre: whether its tiles hold float32 or 16-bit codes."""

from __future__ import annotations

from ckmeans import _kernels
from ckmeans.arrays import Floats
from ckmeans.assigners.base import MeanAssigner
from ckmeans.metrics import Space
from ckmeans.points import Points


class ScanAssigner(MeanAssigner):
    kernel: _kernels.scan.Scan

    def __init__(self, points: Points, space: Space, k: int, reused: bool) -> None:
        memory = points.memory if reused else 0
        coded = 10 <= points.d <= 10_000 and (reused or k >= 16)
        super().__init__(points, space, k, _kernels.scan.Scan(points.source, k, memory, coded))

    def assign(self, centers: Floats) -> int:
        if 6 * self.kernel.rescans > self.points.n:  # The codes are too coarse for these rows.
            self.kernel.drop_codes()
        return super().assign(centers)
