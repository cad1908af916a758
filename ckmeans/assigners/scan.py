"""Policy for a scan of tiles: how many bits their values have, and when to sort them by label.

Costs are cycles for each row, as measured with AVX-512. Only their ratios matter.
"""

from __future__ import annotations

from ckmeans import thresholds
from ckmeans._kernels.assign import elkan, scan
from ckmeans._kernels.runtime import counting_sort
from ckmeans.arrays import Floats, Labels
from ckmeans.assigners.base import Distance, MeanAssigner
from ckmeans.points import Points

_PILOT_ROWS = 128
_TILE_COST = 5  # Whatever the number of centres.
_PRICE_RISE = 4  # Each sort gains less than the last.
_ROWS_PER_RUNNER_UP = 512
_FEWEST_FOR_KEYS = 128  # Rows in a cluster. Fewer are sorted by label alone.


def takes_codes(d: int) -> bool:
    return thresholds.INT16_TILES_D <= d <= scan.WIDEST_CODED


def takes_bytes(d: int, k: int) -> bool:
    is_wide = 48 <= d <= scan.WIDEST_CODED
    return elkan.HAS_INT8 and is_wide and d * (k + 8) >= thresholds.INT8_TILES_VALUES


def scanner(points: Points, space: Distance, k: int, reused: bool, bounded: bool) -> MeanAssigner:
    n, d = points.n, points.d
    coded = takes_codes(d) and (reused or k >= thresholds.ONE_PASS_INT16_TILES_K)
    bits = 8 if takes_bytes(d, k) else 16 if coded else 32
    kernel = scan.GroupedScan(points.source, k, points.memory if reused else 0, bits)
    may_group = bounded and n >= thresholds.GROUPED_N and k >= thresholds.GROUPED_K + 350 / d
    if not (may_group or bits < 32):
        return MeanAssigner(points, space, k, kernel)
    return ScanAssigner(points, space, k, kernel, may_group)


def _score_cost(d: int) -> float:
    """Of one centre, in 16 bits."""
    return 0.3 + d / 56


def _packing_cost(d: int) -> float:
    return 50 + 1.3 * d


def _loss_in_bytes(kernel: scan.Scan, n: int, d: int) -> float:
    """Return how much more the last pass cost in 8 bits than it would have in 16."""
    return (kernel.rescans * (130 + 1.2 * d) - kernel.compared * (d / 110 - 0.1)) / n - d / 20


class ScanAssigner(MeanAssigner):
    """Adjusts a scan by its counted work, once that has reached the price of the change."""

    kernel: scan.GroupedScan

    def __init__(
        self, points: Points, space: Distance, k: int, kernel: scan.GroupedScan, may_group: bool
    ) -> None:
        super().__init__(points, space, k, kernel)
        self._may_group = may_group
        # A sort is followed by a pass with every centre.
        self._sort_price = k * _score_cost(points.d) + _packing_cost(points.d) / 2
        self._passes = 0  # Since the last sort.
        self._keys: tuple[Labels, int] | None = None  # For a sort before the next pass.
        self._loss = 0.0  # Of 8 bits against 16, so far.

    def _run(self, centers: Floats) -> int:
        kernel, points = self.kernel, self.points
        if kernel.bits == 8:
            if self._are_bytes_too_coarse(centers):
                kernel.recode(16)
        elif kernel.rescans > points.n * min(max(points.d / 200, 1 / 6), 1 / 3):  # Too coarse.
            kernel.recode(32)
        if self._keys:
            if kernel.can_group:
                kernel.group(counting_sort.group(points.pool, *self._keys)[0])
            self._keys, self._passes, self._sort_price = None, 0, self._sort_price * _PRICE_RISE
        if not (self._may_group and self._sort_is_due()):
            return kernel.run(points.pool, centers)
        if (rows_each := points.n // self.k) < _FEWEST_FOR_KEYS:
            self._keys = self.labels, self.k
            return kernel.run(points.pool, centers)
        runners_up = min(1 << (rows_each // _ROWS_PER_RUNNER_UP).bit_length(), 32)
        self._keys = kernel.run_for_keys(points.pool, centers, runners_up)
        return kernel.moved

    def _sort_is_due(self) -> bool:
        """Count this pass. Expect as many more as there have been, each at the last one's cost."""
        kernel = self.kernel
        self._passes += 1
        compared = kernel.compared / self.points.n
        cost = compared * _score_cost(self.points.d) + min(compared, 1) * _TILE_COST
        is_typical = self._passes > 1 + kernel.grouped  # The pass after a sort is not.
        return is_typical and self._passes * cost >= self._sort_price and kernel.can_group

    def _are_bytes_too_coarse(self, centers: Floats) -> bool:
        points, n, d = self.points, self.points.n, self.points.d
        if self.kernel.passes:
            self._loss = max(self._loss + _loss_in_bytes(self.kernel, n, d), 0)
            return self._loss > _packing_cost(d)
        if n < 20 * _PILOT_ROWS:
            return False
        sample = points.spaced(_PILOT_ROWS)
        sample.source.share_frame(points.source)
        pilot = scan.Scan(sample.source, self.k, 0, 8)
        pilot.run(points.pool, centers)
        # It must gain with room to spare, since sorting shrinks the gain.
        return _loss_in_bytes(pilot, _PILOT_ROWS, d) > -self.k * d / 500
