"""Passes that compare a row with only the centres near its own, and exact ones between them."""

from __future__ import annotations

import numpy as np

from ckmeans._kernels.assign import scan
from ckmeans._kernels.assign.base import Pass
from ckmeans._kernels.runtime import counting_sort
from ckmeans.arrays import Floats, Labels
from ckmeans.assigners.base import Distance, FarRows, MeanAssigner
from ckmeans.assigners.dispatch import pick, projection_pays
from ckmeans.assigners.projected import projected_scan
from ckmeans.assigners.ranking import center_tree_pays, rank_centers
from ckmeans.assigners.scan import new_scan, takes_codes
from ckmeans.points import Points


def tile_bytes(d: int) -> int:
    """Return what a row takes of the memory allowance. Rows past it are read again in each pass."""
    return 2 * d + 14 if takes_codes(d) else 4 * d


class NeighborAssigner(MeanAssigner):
    """Unless `exact` is set, no row's error rises, but a label need not name the nearest centre.

    Row c of `graph` lists the centres that the rows of cluster c try, the likeliest first. Its
    first column, the centre itself, is free to name one that has just moved close.
    """

    def __init__(self, points: Points, space: Distance, k: int, labels: Labels) -> None:
        self._near = new_scan(scan.NeighborScan, points, k, points.memory)
        self._near.adopt(labels)
        super().__init__(points, space, k, self._near)
        self._all: Pass | None = None
        self.exact, self.graph = False, np.arange(k, dtype=np.int32)[:, None]
        self.regroup()

    def regroup(self) -> None:
        """Sort the rows by label, since rows that lie together share their list of centres."""
        self._near.group(counting_sort.group(self.points.pool, self.labels, self.k)[0])

    def assign(self, centers: Floats) -> int:
        if self._behind:  # The moves are those of the kernel that ran last.
            self.totals()
        points, self.kernel = self.points, self._near
        if not self.exact:
            if 3 * self._near.rescans > points.n:  # The codes are too coarse for these rows.
                self._near.recode(32)
            self._near.set_neighbors(self.graph)
        elif center_tree_pays(points, self.k, 1):
            return self._replace(rank_centers(points, centers, 1)[0][:, 0])
        elif projection_pays(points, self.k, has_labels=True):
            self.kernel = self._all = self._all or projected_scan(points, centers, self.labels)
        else:
            once = pick(points, self.space, self.k, reused=False)
            once.assign(centers)
            return self._replace(once.labels)
        return super().assign(centers)

    def far_rows(self, centers: Floats, count: int) -> FarRows:
        """The empty clusters are about to move to these rows, which must then try them."""
        far = super().far_rows(centers, count)
        self.graph[far.labels, 0] = np.flatnonzero(self.weights() == 0)[-count:][: len(far.labels)]
        return far

    def _replace(self, labels: Labels) -> int:
        moved = int(np.count_nonzero(labels != self.labels))
        self.labels[:], self._totals = labels, None
        return moved
