"""Policy for a scan of tiles: whether they hold 16-bit codes, and when to sort them by label."""

from __future__ import annotations

from math import inf

from ckmeans import thresholds
from ckmeans._kernels.assign import scan
from ckmeans._kernels.assign.base import Pass
from ckmeans._kernels.runtime import counting_sort
from ckmeans.arrays import Floats
from ckmeans.assigners.base import Distance, MeanAssigner
from ckmeans.points import Points


def takes_codes(d: int) -> bool:
    return thresholds.INT16_TILES_D <= d <= 10_000


def scanner(points: Points, space: Distance, k: int, reused: bool, bounded: bool) -> MeanAssigner:
    n, d = points.n, points.d
    coded = takes_codes(d) and (reused or k >= thresholds.ONE_PASS_INT16_TILES_K)
    kernel = scan.GroupedScan(points.source, k, points.memory if reused else 0, coded)
    may_group = bounded and n >= thresholds.GROUPED_N and k >= thresholds.GROUPED_K + 250 / d
    if not (may_group or coded):
        return MeanAssigner(points, space, k, kernel)
    return ScanAssigner(points, space, k, kernel, 1.5 * k + 40 + 800 / d if may_group else inf)


class ScanAssigner(MeanAssigner):
    """Adjusts a scan by its counted work. A sort costs `price` centres compared with every row."""

    kernel: scan.GroupedScan

    def __init__(self, points: Points, space: Distance, k: int, kernel: Pass, price: float) -> None:
        super().__init__(points, space, k, kernel)
        self._price = price
        self._compared, self._moved = 0.0, 0  # Since the last sort.

    def assign(self, centers: Floats) -> int:
        kernel, n = self.kernel, self.points.n
        if 6 * kernel.rescans > n:  # The codes are too coarse for these rows.
            kernel.drop_codes()
        if self._compared >= self._price and self._moved >= 0.75 * n and kernel.can_group:
            kernel.group(counting_sort.group(self.points.pool, self.labels, self.k)[0])
            self._compared, self._moved = 0.0, 0
        moved = super().assign(centers)
        self._compared += kernel.compared / n if kernel.grouped else self.k
        self._moved += moved
        return moved
