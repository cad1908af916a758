"""What the convergence loop asks of an assigner, and the parts that assigners share."""

from __future__ import annotations

import abc
from typing import NamedTuple, Protocol

import numpy as np

from ckmeans._kernels.assign.base import Pass
from ckmeans._kernels.rows import statistics
from ckmeans._kernels.update import means
from ckmeans.arrays import Array, Floats, Indices, Labels
from ckmeans.points import Points
from ckmeans.threads import Pool

_KEPT_GAPS_D = 16


class Distance(Protocol):
    """What an assigner needs of the `metrics.Space` that builds it."""

    spherical: bool
    has_plain_means: bool

    def gaps(self, points: Points, centers: Floats, labels: Labels | None = None) -> Floats: ...

    def cluster_costs(
        self, points: Points, centers: Floats, labels: Labels, gaps: Floats | None = None
    ) -> Floats: ...


class FarRows(NamedTuple):
    """Rows that are far from their centres."""

    gaps: Floats
    rows: Floats
    weights: Floats
    labels: Array


def widest(gaps: Floats, count: int) -> Indices:
    """Return where the widest gaps are. Of equal ones only one counts, as the rows may be equal."""
    return np.unique(gaps, return_index=True)[1][::-1][:count]


class Assigner(abc.ABC):
    """Holds the labels of some rows among k centres."""

    space: Distance
    pool: Pool

    @abc.abstractmethod
    def assign(self, centers: Floats) -> int:
        """Label each row with its nearest centre, and return 0 only if no label changed."""

    @abc.abstractmethod
    def update(self, centers: Floats) -> tuple[Floats, int, float]:
        """Return the labels' own centres, the count of empty clusters, and the squared shift."""

    @abc.abstractmethod
    def weights(self) -> Floats:
        """Return each cluster's weight under the current labels."""

    @abc.abstractmethod
    def far_rows(self, centers: Floats, count: int) -> FarRows:
        """Return up to `count` weighted rows that would gain most from a centre of their own."""

    @abc.abstractmethod
    def cluster_costs(self, centers: Floats) -> tuple[Floats, Floats | None]:
        """Return three rows: each cluster's weighted cost, its weight and its number of rows.

        Also return each row's gap, if keeping that costs little beside finding it.
        """

    def count_empty(self, fixed: Indices) -> int:
        """Return how many clusters that could be refilled have no weight."""
        weights = self.weights()
        spared = len(fixed) and len(fixed) - np.count_nonzero(weights[fixed])
        return int(len(weights) - np.count_nonzero(weights) - spared)


class LocalAssigner(Assigner):
    """An assigner of rows in this process. Each pass overwrites `labels`."""

    labels: Labels

    def __init__(self, points: Points, space: Distance, k: int) -> None:
        self.points, self.pool, self.space, self.k = points, points.pool, space, k

    def weights(self) -> Floats:
        return np.bincount(self.labels, self.points.weights, self.k).astype(np.float64)

    def cluster_costs(self, centers: Floats) -> tuple[Floats, Floats | None]:
        gaps = np.empty(self.points.n) if self.points.d >= _KEPT_GAPS_D else None
        return self.space.cluster_costs(self.points, centers, self.labels, gaps), gaps

    def rough_gaps(self) -> float:
        """Return the weighted sum of the gaps to the labels' own centres, to seven digits.

        It is NaN where that would take a pass over the rows.
        """
        return np.nan

    def far_rows(self, centers: Floats, count: int) -> FarRows:
        points = self.points
        gaps = self.space.gaps(points, centers, self.labels)
        if points.weights is not None:
            gaps[points.weights == 0] = 0
        spare = max(points.n - 16 * count - 64, 0)
        rows = np.argpartition(gaps, spare)[spare:]
        rows = rows[gaps[rows] > 0]
        rows = rows[widest(gaps[rows], count)]
        if len(rows):
            lengths = np.square(centers[self.labels[rows]]).sum(axis=1)
            close = points.take(rows).errors(centers, self.labels[rows]) < 1e-14 * lengths
            if close.any():
                rows = rows[~close | self._varied()[self.labels[rows]]]
        values = points.read(rows) if len(rows) else np.empty((0, points.d))
        weights = np.ones(len(rows)) if points.weights is None else points.weights[rows]
        return FarRows(gaps[rows], values, weights, self.labels[rows])

    def _varied(self) -> Array:
        """Say which clusters hold unequal rows. Rounding can part equal rows from their mean."""
        points, samples = self.points, np.zeros(self.k, np.intp)
        weighted = np.flatnonzero(points.weigh(np.ones(points.n)))
        samples[self.labels[weighted]] = weighted
        errors = points.errors(points.read(samples), self.labels)
        if self.space.spherical:  # Parallel rows become unit vectors that differ by rounding.
            errors[errors < 1e-28] = 0
        return np.bincount(self.labels, points.weigh(errors), self.k) > 0

    def _shifted(self, old: Floats, new: Floats) -> tuple[Floats, int, float]:
        return new, self.k - int(np.count_nonzero(self.weights())), np.square(new - old).sum()


class MeanAssigner(LocalAssigner):
    """Runs a compiled pass, and keeps the clusters' sums from the rows that moved."""

    def __init__(self, points: Points, space: Distance, k: int, kernel: Pass) -> None:
        super().__init__(points, space, k)
        self.kernel, self.labels = kernel, kernel.labels
        self._totals: means.ClusterSums | None = None
        self._behind = False
        self._whole: float | None = None  # The rows' SSE about the anchor.

    def assign(self, centers: Floats) -> int:
        if self._behind:  # The next pass overwrites the list of moves.
            self.totals()
        moved = self.run(centers)
        if self.kernel.failed:
            self.points.reject()
        self._behind = moved > 0 and self._totals is not None
        return moved

    def run(self, centers: Floats) -> int:
        """Make the pass itself. A subclass may first change its kernel."""
        return self.kernel.run(self.points.pool, centers)

    def totals(self) -> means.ClusterSums:
        if self._behind and self._totals:
            self._totals.follow(self.points.pool, self.kernel)
        elif self._totals is None:
            points = self.points
            self._totals = means.ClusterSums(points.source, self.k, points.anchor)
            self._totals.recount(points.pool, self.labels)
        self._behind = False
        return self._totals

    def update(self, centers: Floats) -> tuple[Floats, int, float]:
        return self.totals().means(self.points.pool, centers, self.space.spherical)

    def weights(self) -> Floats:
        return self.totals().weights

    def rough_gaps(self) -> float:
        if self._whole is None:
            points = self.points
            origin = np.zeros(points.d) if points.anchor is None else points.anchor
            totals = statistics.cluster_errors(points.pool, points.source, origin[None], None)
            self._whole = float(totals[0, 0])
        total = self._whole - self.totals().explained(self.points.pool, self.space.spherical)
        return total if total > 1e-7 * self._whole else np.nan  # Too few digits are left.
