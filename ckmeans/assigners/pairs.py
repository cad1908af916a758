"""The assigner that runs many 2-means problems side by side."""

from __future__ import annotations

import numpy as np

from ckmeans._kernels.assign import pair_split
from ckmeans.arrays import Floats, Indices
from ckmeans.assigners.base import Distance, LocalAssigner
from ckmeans.points import Points


class PairAssigner(LocalAssigner):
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
        float32: bool = False,
    ) -> None:
        self._resting = np.zeros(len(edges) - 1, np.int32)
        self._tolerances, self._updates_left, self._any_rests = tolerances, max_iter, False
        super().__init__(points, space, 2 * len(self._resting))
        self.kernel = pair_split.PairSplit(
            points.source, edges, self._resting, points.anchor, space.spherical, float32
        )
        self.labels = self.kernel.labels

    def assign(self, centers: Floats) -> int:
        moved = self.kernel.run(self.points.pool, centers)
        if self.kernel.failed:
            self.points.reject()
        return moved or self._any_rests  # Those labels may be out of date.

    def update(self, centers: Floats) -> tuple[Floats, int, float]:
        """Return an array that the next update but one overwrites.

        With tolerances of their own, the groups' shift counts as zero or else as infinite.
        """
        shifts = self.kernel.shifts
        if self._tolerances is None:
            return self.kernel.means(), 0, shifts.sum()
        n_resting = self.kernel.freeze(self._tolerances)
        self._updates_left -= 1
        is_moving = n_resting < len(shifts)
        self._any_rests = bool(n_resting and is_moving and self._updates_left)
        if n_resting and not self._any_rests:
            self._resting *= -1
        return self.kernel.means(), 0, np.inf if is_moving else 0.0

    def weights(self) -> Floats:
        return self.kernel.weights

    def count_empty(self, fixed: Indices) -> int:
        return 0
