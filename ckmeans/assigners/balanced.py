"""The assigner that keeps each cluster's size within limits."""

from __future__ import annotations

import copy
from typing import NamedTuple, Protocol

import numpy as np

from ckmeans._kernels.assign import balanced, priced
from ckmeans._kernels.update import means
from ckmeans.arrays import Floats, Labels
from ckmeans.assigners.base import Distance, FarRows, MeanAssigner
from ckmeans.points import Points

_ROUNDING = 4e-15  # Of a mean.


class PricedDistance(Distance, Protocol):
    has_arcs: bool
    cost_unit: float


class Limits(NamedTuple):
    """The least and the most weight of each cluster. Both are finite."""

    lower: Floats
    upper: Floats

    def breaches(self, loads: Floats) -> Floats:
        """Return how far outside its limits each load is, beyond the rounding of sums."""
        outside = np.maximum(self.lower - loads, loads - self.upper)
        return np.where(outside > 1e-12 * loads.sum(), outside, 0)


def priced_labels(points: Points, space: PricedDistance, centers: Floats, prices: Floats) -> Labels:
    """Give each row the cluster with the least cost plus price."""
    kernel = priced.Priced(points.source, prices / space.cost_unit, space.has_arcs)
    kernel.run(points.pool, centers)
    if kernel.failed:
        points.reject()
    return kernel.labels


def seedable(points: Points) -> Points:
    """Take the weight from rows with no direction: they count in sizes, but cannot be centres."""
    if not len(zero := points.zero_rows()):
        return points
    counts = np.ones(points.n)
    counts[zero] = 0
    return points.changed(weights=points.weigh(counts))


class BalancedAssigner(MeanAssigner):
    """Labels rows, all of which have weight, at the least total cost within the limits.

    It starts from any labels and prices, and is quick if they nearly fit. With weights, a few rows
    are split between clusters, unless they must stay `whole`. Then the cost is only low, and the
    limits may not be met.
    """

    kernel: balanced.Balanced
    space: PricedDistance

    def __init__(
        self,
        points: Points,
        space: PricedDistance,
        limits: Limits,
        labels: Labels,
        prices: Floats,
        whole: bool = False,
    ) -> None:
        kernel = balanced.Balanced(
            points.source, labels, prices / space.cost_unit, *limits, space.has_arcs, whole
        )
        super().__init__(points, space, len(prices), kernel)
        self.limits = limits

    def update(self, centers: Floats) -> tuple[Floats, int, float]:
        """Ignore shifts that are only rounding, or centres on equal rows trade them forever."""
        new, n_empty, shift = super().update(centers)
        scale = 1 if self.space.spherical else np.abs(centers)
        is_still = (np.abs(new - centers) <= _ROUNDING * scale).all(axis=1)
        new[is_still] = centers[is_still]
        return new, n_empty, 0.0 if is_still.all() else shift

    def prices(self) -> Floats:
        return self.kernel.prices * self.space.cost_unit

    def central_prices(self) -> Floats:
        """Return prices under which a row is tied between clusters only if it must be."""
        scale = self.points.stats().variance * self.points.d / self.k
        return self.kernel.central_prices(scale or 1.0) * self.space.cost_unit

    def totals(self) -> means.ClusterSums:
        """Return the clusters' sums, in which a split row counts by its parts."""
        totals, points = super().totals(), self.points
        if not self.kernel.splits:
            return totals
        rows, clusters, amounts = map(np.array, zip(*self.kernel.splits, strict=True))
        parts = means.ClusterSums(points.take(rows, amounts).source, self.k, points.anchor)
        parts.recount(points.pool, self.labels[rows])
        others = totals.table - parts.table
        parts.recount(points.pool, clusters.astype(np.int32))
        parts.table[:] += others
        return parts

    def far_rows(self, centers: Floats, count: int) -> FarRows:
        """Offer only rows that their clusters can spare."""
        points, view = self.points, copy.copy(self)
        weights = seedable(points).weigh(np.ones(points.n))
        weights[weights > (self.weights() - self.limits.lower)[self.labels]] = 0
        view.points = points.changed(weights=weights)
        return MeanAssigner.far_rows(view, centers, count)
