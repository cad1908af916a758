"""What the algorithms need to know about a distance."""

from __future__ import annotations

from typing import Any

import numpy as np

from ckmeans._kernels.assign import hamerly
from ckmeans._kernels.distance import dense_pairs, manhattan_errors
from ckmeans._kernels.distance.all_pairs import AllPairs
from ckmeans._kernels.rows import statistics
from ckmeans._kernels.screen import shortlist
from ckmeans.arrays import Array, Floats, Indices, Labels
from ckmeans.assigners import LocalAssigner, ManhattanAssigner, pick, rank_centers
from ckmeans.assigners.ranking import shortlist_pays
from ckmeans.points import Points


class Space:
    """Euclidean space, and the base of the others.

    Algorithms work on embedded rows and centres. A row's *cost* is its part of `inertia_` before
    weighting. Its *gap* orders centres in the same way, but stays in the embedded coordinates.
    """

    name = "euclidean"
    has_means = True  # Gaps are squared Euclidean distances, and centres come from means.
    has_plain_means = True  # And are those means themselves, so costs are the gaps.
    spherical = False  # Centres are scaled to length 1.
    has_arcs = False  # Costs go with the squared angles between unit vectors, not with the gaps.
    cost_unit = 1.0  # The cost of a gap, or else of a squared angle, of 1.
    takes_sparse = True
    is_compiled = True

    def assigner(
        self, points: Points, k: int, algorithm: str = "auto", reused: bool = True
    ) -> LocalAssigner:
        """Return an assigner, for many passes if it is to be `reused` and otherwise for one."""
        return pick(points, self, k, algorithm, reused)

    def labels(self, points: Points, centers: Floats) -> Labels:
        """Return the labels of one pass."""
        assigner = self.assigner(points, len(centers), reused=False)
        assigner.assign(centers)
        return assigner.labels

    def arrange(self, X: Any, fitted_names: Array | None = None) -> Any:
        """Return rows or centres as given, but a frame in the column order that the space needs."""
        return X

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
        return self.to_costs(points, self.gaps(points, centers, labels))

    def to_costs(self, points: Points, gaps: Floats) -> Floats:
        """Turn one gap of each row, or several, into costs, in place."""
        return gaps

    def cluster_costs(
        self, points: Points, centers: Floats, labels: Labels, gaps: Floats | None = None
    ) -> Floats:
        """Return three rows: each cluster's weighted cost, its weight and its number of rows.

        It also fills any array of `gaps`.
        """
        if self.has_plain_means:
            return statistics.cluster_errors(points.pool, points.source, centers, labels, gaps)
        found = self.gaps(points, centers, labels)
        if gaps is not None:
            gaps[:] = found
        columns = points.weigh(self.to_costs(points, found)), points.weights, None
        return np.array([np.bincount(labels, column, len(centers)) for column in columns], float)

    def half_costs(
        self, points: Points, centers: Floats, labels: Labels, gaps: Floats | None, edges: Indices
    ) -> Floats:
        """The same for the halves of groups of rows, with bits that no other group changes."""
        if self.has_plain_means:
            return statistics.half_errors(points.pool, points.source, centers, labels, gaps, edges)
        return self.cluster_costs(points, centers, labels, gaps)  # It adds row by row.

    def gap_matrix(self, points: Points, centers: Floats) -> Floats:
        return self._fill(points, centers, False, np.empty((points.n, len(centers))))

    def distances(self, points: Points, centers: Floats, out: Array) -> Array:
        """Fill `out` with what `transform` returns."""
        return self._fill(points, centers, True, out)

    def nearest(self, points: Points, centers: Floats, count: int) -> tuple[Labels, Floats]:
        """Return each row's `count` nearest centres in order, and its gaps to them."""
        if self.has_means and not points.sparse:
            labels, gaps = rank_centers(points, centers, count)
        else:
            pairs = self.all_pairs(points, centers)
            labels, gaps = dense_pairs.nearest(points.pool, pairs, centers, count)
        if labels[:, -1].min() < 0:
            points.reject()
        return labels, gaps

    def shortlist(self, points: Points, stored: Any, count: int) -> Indices | None:
        """For a few rows, return the clusters among which are each row's `count` nearest.

        `stored` is read where it lies, not embedded. None means that all must be compared.
        """
        if not (self.has_means and not self.has_arcs and shortlist_pays(points, stored, count)):
            return None
        return shortlist.shortlist(points.pool, points.read(), stored, count, self.spherical)

    def _fill(self, points: Points, centers: Floats, root: bool, out: Array) -> Array:
        pairs = self.all_pairs(points, centers)
        if not dense_pairs.matrix(points.pool, pairs, centers, root, out):
            points.reject()
        return out

    def all_pairs(self, points: Points, centers: Floats) -> AllPairs:
        if points.sparse:
            return hamerly.SparsePairs(points.source, len(centers))
        return dense_pairs.DensePairs(points.source, len(centers), False)


class ManhattanSpace(Space):
    name = "manhattan"
    has_means = has_plain_means = takes_sparse = False

    def assigner(
        self, points: Points, k: int, algorithm: str = "auto", reused: bool = True
    ) -> LocalAssigner:
        return ManhattanAssigner(points, self, k)

    def distances(self, points: Points, centers: Floats, out: Array) -> Array:
        return self._fill(points, centers, False, out)

    def all_pairs(self, points: Points, centers: Floats) -> AllPairs:
        return dense_pairs.DensePairs(points.source, len(centers), True)

    def gaps(self, points: Points, centers: Floats, labels: Labels | None = None) -> Floats:
        return manhattan_errors.row_errors(points.pool, points.source, centers, labels)
