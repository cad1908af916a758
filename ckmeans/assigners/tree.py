"""Policy for a kd-tree: when to leave it for a scan of sorted tiles.

A tree's passes cost the same to the end, while a scan's bounds skip ever more. Which is quicker
depends on how the rows fill their space, so counted work decides. Costs are cycles for each row.
"""

from __future__ import annotations

from ckmeans._kernels.assign import kdtree_filter
from ckmeans.arrays import Floats
from ckmeans.assigners import scan
from ckmeans.assigners.base import Distance, MeanAssigner
from ckmeans.points import Points

_SKIPPED = 0.7  # The share of a tree's pairs that a sorted scan does not compare.


class TreeAssigner(MeanAssigner):
    """Hands over to a scan in `spare` bytes, once that would have saved half of its price."""

    def __init__(self, points: Points, space: Distance, k: int, spare: int) -> None:
        kernel = kdtree_filter.Filter(points.source, k, points.cache["tree"])
        super().__init__(points, space, k, kernel)
        self._spare, self._loss, self._price = spare, 0.0, scan.starting_cost(points.d, k)
        self._may_switch = scan.grouping_pays(points, k) and scan.grouped_bytes(points, k) <= spare
        self._scan: scan.ScanAssigner | None = None

    def run(self, centers: Floats) -> int:
        points, k = self.points, self.k
        if self._may_switch and self._loss > self._price / 2:
            self._scan = scan.successor(points, self.space, k, self._spare, self.labels)
            self.kernel, self._may_switch = self._scan.kernel, False
        if self._scan:
            return self._scan.run(centers)
        moved = self.kernel.run(points.pool, centers)
        if self._may_switch:
            cost = self.kernel.compared / points.n * (points.d + 5) / 27
            self._loss += _SKIPPED * cost - (4 + k / 50)  # Less a scan's work on its bounds.
        return moved
