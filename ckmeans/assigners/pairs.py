"""The assigner that runs many 2-means problems side by side."""

from __future__ import annotations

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
        tolerances: Floats,
        max_iter: int,
        float32: bool = False,
    ) -> None:
        super().__init__(points, space, 2 * len(tolerances))
        self.kernel = pair_split.PairSplit(
            points.source, edges, points.anchor, space.spherical, float32, tolerances, max_iter
        )
        self.labels = self.kernel.labels

    def assign(self, centers: Floats) -> int:
        unsettled = self.kernel.run(self.pool, centers)
        if self.kernel.failed:
            self.points.reject()
        return unsettled

    def update(self, centers: Floats) -> tuple[Floats, int, float]:
        """Return an array that the next update but one overwrites."""
        centers, shift = self.kernel.update()
        return centers, 0, shift

    def weights(self) -> Floats:
        return self.kernel.weights

    def count_empty(self, fixed: Indices) -> int:
        return 0
