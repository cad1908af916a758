"""The assigner that runs many 2-means problems side by side."""

from __future__ import annotations

import numpy as np

from ckmeans._kernels.assign import pair_split
from ckmeans.arrays import Floats, Indices
from ckmeans.assigners.base import Distance, MeanAssigner
from ckmeans.points import Points


class PairAssigner(MeanAssigner):
    """Gives rows edges[g] to edges[g + 1] the nearer of centres 2g and 2g + 1.

    A group whose squared shift is within its own tolerance rests until all have, or until the last
    of `max_iter` updates. An empty half stays empty, as no other group's row could refill it.
    """

    def __init__(
        self,
        points: Points,
        space: Distance,
        edges: Indices,
        tolerances: Floats | None = None,
        max_iter: int = 0,
    ) -> None:
        self._resting = np.zeros(len(edges) - 1, np.int32)
        self._tolerances, self._updates_left, self._any_rests = tolerances, max_iter, False
        kernel = pair_split.PairSplit(points.source, edges, self._resting)
        super().__init__(points, space, 2 * len(self._resting), kernel)

    def assign(self, centers: Floats) -> int:
        return super().assign(centers) or self._any_rests  # Those labels may be out of date.

    def update(self, centers: Floats) -> tuple[Floats, int, float]:
        centers, _, shift = super().update(centers)
        if self._tolerances is not None:
            shifts = self.totals().shifts
            self._resting[:] = shifts[::2] + shifts[1::2] <= self._tolerances
            self._updates_left -= 1
            n_resting = np.count_nonzero(self._resting)
            if n_resting == len(self._resting):
                shift = 0.0
            self._any_rests = bool(n_resting and shift and self._updates_left)
            if not self._any_rests:
                self._resting[:] = 0
        return centers, 0, shift

    def count_empty(self, fixed: Indices) -> int:
        return 0
