"""What the algorithms need to know about a distance."""

from __future__ import annotations

import numpy as np

from ckmeans import _kernels
from ckmeans._kernels.ruler import Ruler
from ckmeans.arrays import Array, Floats, Labels
from ckmeans.points import Points


class Space:
    """Euclidean space, and the base of the others.

    Algorithms work on embedded rows and centres. A row's *cost* is its part of `inertia_` before
    weighting. Its *gap* orders centres in the same way, but stays in the embedded coordinates.
    """

    name = "euclidean"
    euclidean = True  # Gaps are squared Euclidean distances, and centres come from means.
    spherical = False  # Centres are scaled to length 1.
    takes_sparse = True
    _manhattan = False

    def embed(self, points: Points) -> Points:
        if points.sparse and not self.takes_sparse:
            raise ValueError(
                f"the {self.name} metric needs dense rows; sparse input works with "
                "'euclidean' and 'cosine'"
            )
        return points

    def embed_centers(self, centers: Array) -> Floats:
        return (
            centers
            if centers.dtype == np.float64 and centers.flags.carray
            else centers.astype("f8", "C")
        )

    def restore_centers(self, centers: Floats) -> Floats:
        return centers

    def project(self, centers: Floats, fallback: Floats) -> Floats:
        """Make blends of centres into centres, in place. One with no direction falls back."""
        if self.spherical:
            lengths = np.sqrt(np.einsum("ij,ij->i", centers, centers))
            lost = lengths < 1e-12
            centers[lost], lengths[lost] = fallback[lost], 1
            centers /= lengths[:, None]
        return centers

    def final_labels(self, points: Points, labels: Labels) -> Labels:
        """Correct the labels of rows that the embedding cannot place, in place."""
        return labels

    def gaps(self, points: Points, centers: Floats, labels: Labels | None = None) -> Floats:
        """Return each row's gap to its centre, or else to the first centre."""
        return points.errors(centers, labels)

    def costs(self, points: Points, centers: Floats, labels: Labels) -> Floats:
        return self.gaps(points, centers, labels)

    def cluster_costs(self, points: Points, centers: Floats, labels: Labels) -> Floats:
        """Return three rows: each cluster's weighted cost, its weight and its number of rows."""
        if type(self) is Space:
            return _kernels.measures.cluster_errors(points.pool, points.source, centers, labels)
        columns = points.weigh(self.costs(points, centers, labels)), points.weights, None
        return np.array([np.bincount(labels, column, len(centers)) for column in columns], float)

    def gap_matrix(self, points: Points, centers: Floats) -> Floats:
        return self._fill(points, centers, False, np.empty((points.n, len(centers))))

    def distances(self, points: Points, centers: Floats, out: Array) -> Array:
        """Fill `out` with what `transform` returns."""
        return self._fill(points, centers, not self._manhattan, out)

    def nearest_two(self, points: Points, centers: Floats) -> tuple[Labels, Floats]:
        """Return each row's two nearest centres, and its gaps to them."""
        return _kernels.pairwise.nearest_two(points.pool, self._ruler(points, centers), centers)

    def _fill(self, points: Points, centers: Floats, root: bool, out: Array) -> Array:
        ruler = self._ruler(points, centers)
        if not _kernels.pairwise.matrix(points.pool, ruler, centers, root, out):
            points.reject()
        return out

    def _ruler(self, points: Points, centers: Floats) -> Ruler:
        if points.sparse:
            return _kernels.sparse.Sparse(points.source, len(centers))
        return _kernels.pairwise.Dense(points.source, len(centers), self._manhattan)


class ManhattanSpace(Space):
    name = "manhattan"
    euclidean = takes_sparse = False
    _manhattan = True

    def gaps(self, points: Points, centers: Floats, labels: Labels | None = None) -> Floats:
        return _kernels.medians.row_errors(points.pool, points.source, centers, labels)
