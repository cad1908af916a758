"""Policy for a scan of tiles: how many bits their values have, and when to sort them by label.

Costs are cycles for each row, as measured with AVX-512. Only their ratios matter.
"""

from __future__ import annotations

from typing import TypeVar

from ckmeans import thresholds
from ckmeans._kernels.assign import elkan, scan
from ckmeans._kernels.runtime import counting_sort, cpu
from ckmeans.arrays import Floats, Labels
from ckmeans.assigners.base import Distance, MeanAssigner
from ckmeans.points import Points

_Kind = TypeVar("_Kind", bound=scan.Scan)

_HAS_SPARE_ADDERS = cpu.has_spare_adders()
_PILOT_ROWS = 128
_RARE = 50  # Codes that settle all but one row in so many lose next to nothing.
_PILOT_WORK = 1_500_000  # The n x (d + k) from which 16 bits are worth a pilot too.
# With fewer centres than GROUPED_K asks, a sort pays only after so many passes of such a cost.
_LONG_RUN, _LEAST_GROUPED_COST = 28, 8
_TILE_COST = 5  # Whatever the number of centres.
_PRICE_RISE = 4  # Each sort gains less than the last.
_ROWS_PER_RUNNER_UP = 512
_FEWEST_FOR_KEYS = 128  # Rows in a cluster. Fewer are sorted by label alone.


def takes_codes(d: int) -> bool:
    return thresholds.INT16_TILES_D <= d <= scan.WIDEST_CODED


def takes_winograd(d: int) -> bool:
    return scan.HAS_WINOGRAD_PRODUCT and _HAS_SPARE_ADDERS and d >= thresholds.WINOGRAD_D


def takes_bytes(d: int, k: int, reused: bool) -> bool:
    # Winograd's product leaves bytes less to gain, and their looser bounds then cost more.
    is_wide = (224 if reused and takes_winograd(d) else 48) <= d <= scan.WIDEST_CODED
    has_bytes = scan.HAS_QUICK_INT8 if reused else elkan.HAS_INT8
    return has_bytes and is_wide and d * (k + 8) >= thresholds.INT8_TILES_VALUES


def grouping_pays(points: Points, k: int) -> bool:
    """Say whether sorted tiles repay their price within a few passes."""
    return points.n >= thresholds.GROUPED_N and k >= thresholds.GROUPED_K + 350 / points.d


def grouped_bytes(points: Points, k: int) -> float:
    """Return about what the tiles and their bounds take, on the high side."""
    return points.n * (2 * points.d + 16 + k / 4)


def new_scan(kind: type[_Kind], points: Points, k: int, memory: int, bits: int = 0) -> _Kind:
    """Return a scan in so many bits, or by default in 16 where the width suits them."""
    bits = bits or (16 if takes_codes(points.d) else 32)
    return kind(points.source, k, memory, bits, takes_winograd(points.d))


def scanner(points: Points, space: Distance, k: int, reused: bool, bounded: bool) -> MeanAssigner:
    d = points.d
    coded = takes_codes(d) and (reused or k >= thresholds.ONE_PASS_INT16_TILES_K)
    bits = 8 if takes_bytes(d, k, reused) else 16 if coded else 32
    kernel = new_scan(scan.GroupedScan, points, k, points.memory if reused else 0, bits)
    is_costly = points.n >= thresholds.GROUPED_N and k * _score_cost(d) >= _LEAST_GROUPED_COST
    may_group = bounded and (is_costly or grouping_pays(points, k))
    if not (may_group or bits < 32):
        return MeanAssigner(points, space, k, kernel)
    return ScanAssigner(points, space, k, kernel, may_group)


def successor(points: Points, space: Distance, k: int, memory: int, labels: Labels) -> ScanAssigner:
    """Return a scan that goes on from these labels, and sorts its tiles at once."""
    kernel = new_scan(scan.GroupedScan, points, k, memory)
    kernel.adopt(labels)
    return ScanAssigner(points, space, k, kernel, True, sorts_first=True)


def starting_cost(d: int, k: int) -> float:
    """Of a successor's first two passes, which each pack the rows and try every centre."""
    return 2 * (k * _score_cost(d) + _packing_cost(d))


def _score_cost(d: int) -> float:
    """Of one centre, in 16 bits."""
    return 0.3 + d / 56


def _packing_cost(d: int) -> float:
    return 50 + 1.3 * d


def _loss(kernel: scan.Scan, n: int, d: int) -> float:
    """Return how much more the last pass cost than it would have with twice the bits."""
    saving = d / 110 - 0.1 if kernel.bits == 8 else d / 64  # On one centre.
    return (kernel.rescans * (130 + 1.2 * d) - kernel.compared * saving) / n - d / 20


class ScanAssigner(MeanAssigner):
    """Adjusts a scan by its counted work, once that has reached the price of the change."""

    kernel: scan.GroupedScan

    def __init__(
        self,
        points: Points,
        space: Distance,
        k: int,
        kernel: scan.GroupedScan,
        may_group: bool,
        sorts_first: bool = False,
    ) -> None:
        super().__init__(points, space, k, kernel)
        self._may_group = may_group
        # A sort is followed by a pass with every centre.
        self._sort_price = k * _score_cost(points.d) + _packing_cost(points.d) / 2
        self._passes = 0  # Since the last sort.
        self._sorts_first = sorts_first
        self._wait = 0 if grouping_pays(points, k) else _LONG_RUN
        self._keys: tuple[Labels, int] | None = None  # For a sort before the next pass.
        self._loss = 0.0  # Of these codes against finer ones, so far.

    def run(self, centers: Floats) -> int:
        kernel, points = self.kernel, self.points
        may_lose = kernel.rescans * _RARE > points.n or not kernel.passes
        if may_lose and kernel.bits < 32 and self._are_codes_too_coarse(centers):
            kernel.recode(2 * kernel.bits)
            self._loss = 0.0
        if self._keys:
            if kernel.can_group:
                kernel.group(counting_sort.group(points.pool, *self._keys)[0])
            self._keys, self._passes, self._sort_price = None, 0, self._sort_price * _PRICE_RISE
        self._wait -= 1
        if not (self._may_group and self._wait < 0 and self._sort_is_due()):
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
        if self._sorts_first:
            self._sorts_first = False
            return kernel.can_group
        compared = kernel.compared / self.points.n
        cost = compared * _score_cost(self.points.d) + min(compared, 1) * _TILE_COST
        is_typical = self._passes > 1 + kernel.grouped  # The pass after a sort is not.
        return is_typical and self._passes * cost >= self._sort_price and kernel.can_group

    def _are_codes_too_coarse(self, centers: Floats) -> bool:
        points, n, d = self.points, self.points.n, self.points.d
        if self.kernel.passes:
            loss = self._loss + _loss(self.kernel, n, d)
            self._loss = loss if loss > 0 else 0.0
            return self._loss > _packing_cost(d)
        bits = self.kernel.bits
        if n < 20 * _PILOT_ROWS or (bits == 16 and n * (d + self.k) < _PILOT_WORK):
            return False
        sample = points.spaced(_PILOT_ROWS)
        sample.source.share_frame(points.source)
        pilot = new_scan(scan.Scan, sample, self.k, 0, bits)
        pilot.run(points.pool, centers)
        # Bytes must gain with room to spare, since sorting shrinks the gain.
        return _loss(pilot, _PILOT_ROWS, d) > (
            -self.k * d / 500 if bits == 8 else _packing_cost(d) / 4
        )
