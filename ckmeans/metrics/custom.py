"""Distances that the caller defines."""

from __future__ import annotations

import abc
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ckmeans._kernels.runtime import counting_sort
from ckmeans.arrays import Array, Floats, Indices, Labels
from ckmeans.assigners import LocalAssigner
from ckmeans.metrics.space import Space
from ckmeans.points import Points, as_centers


class Metric(abc.ABC):
    """A distance together with the centre that suits it.

    A row adds `weight * distance ** power` to `inertia_`. The loop is sure to converge when
    `center` returns the point that makes that sum least.
    """

    power: float = 2

    @abc.abstractmethod
    def distances(self, X: Floats, centers: Floats) -> Any:
        """Return the distances from m rows to k centres, with shape (m, k)."""

    @abc.abstractmethod
    def center(self, X: Floats, weights: Floats) -> Any:
        """Return the centre of one cluster's rows, whose weights are all positive."""


class FunctionMetric(Metric):
    """A function of two rows, with the mean as the centre."""

    def __init__(self, function: Callable[[Floats, Floats], float]) -> None:
        self.function = function

    def distances(self, X: Floats, centers: Floats) -> Any:
        return [[self.function(row, center) for center in centers] for row in X]

    def center(self, X: Floats, weights: Floats) -> Any:
        return np.average(X, axis=0, weights=weights)


class CustomSpace(Space):
    """Calls a Metric on blocks of rows, and checks what it returns."""

    name = "custom"
    has_means = has_plain_means = takes_sparse = is_compiled = False

    def __init__(self, metric: Metric) -> None:
        self.metric = metric

    def embed(self, points: Points) -> Points:
        super().embed(points).stats()
        return points

    def assigner(
        self, points: Points, k: int, algorithm: str = "auto", reused: bool = True
    ) -> LocalAssigner:
        return CustomAssigner(points, self, k)

    def gaps(self, points: Points, centers: Floats, labels: Labels | None = None) -> Floats:
        if labels is None:
            return self.gap_matrix(points, centers[:1]).ravel()
        gaps = np.empty(points.n)
        for cluster, rows in _members(points, labels, len(centers)):
            gaps[rows] = self.gaps(points.take(rows), centers[cluster : cluster + 1])
        return gaps

    def nearest(self, points: Points, centers: Floats, count: int) -> tuple[Labels, Floats]:
        labels, gaps = np.empty((points.n, count), np.int32), np.empty((points.n, count))
        for block, distances in self._measure(points, centers):
            rows = np.arange(len(distances))
            for rank in range(count):
                nearest = labels[block, rank] = distances.argmin(axis=1)
                gaps[block, rank] = distances[rows, nearest] ** self.metric.power
                distances[rows, nearest] = np.inf
        return labels, gaps

    def move_centers(self, points: Points, labels: Labels, centers: Floats) -> None:
        """Give each cluster that has any weight its own centre, in place."""
        weights = points.weigh(np.ones(points.n)) * points.weight_unit
        for cluster, rows in _members(points, labels, len(centers)):
            if len(rows := rows[weights[rows] > 0]):
                center = [self.metric.center(points.read(rows), weights[rows])]
                centers[cluster] = as_centers(center, (1, points.d), "the metric's centre")

    def distances(self, points: Points, centers: Floats, out: Array) -> Array:
        return self._fill(points, centers, True, out)

    def _fill(self, points: Points, centers: Floats, root: bool, out: Array) -> Array:
        for block, distances in self._measure(points, centers):
            out[block] = distances if root else distances**self.metric.power
        return out

    def _measure(self, points: Points, centers: Floats) -> Iterator[tuple[slice, Floats]]:
        for block in points.blocks(len(centers)):
            X, shown = points.read_block(block), centers.view()
            X.flags.writeable = shown.flags.writeable = False
            distances = np.array(self.metric.distances(X, shown), np.float64)
            if distances.shape != (len(X), len(centers)):
                raise ValueError(
                    f"the metric must give one number for each of {len(X)} rows and "
                    f"{len(centers)} centres, but its result has shape {distances.shape}"
                )
            for row, center in np.argwhere(~((distances >= 0) & (distances < np.inf)))[:1]:
                value = distances[row, center]
                raise ValueError(
                    f"the metric returned {'NaN' if np.isnan(value) else value} for {X[row]} and "
                    f"{centers[center]}; a distance must be finite and not negative"
                )
            yield block, distances


def _members(points: Points, labels: Labels, k: int) -> Iterator[tuple[int, Indices]]:
    order, starts = counting_sort.group(points.pool, labels, k)
    for cluster in np.flatnonzero(np.diff(starts)).tolist():
        yield cluster, order[starts[cluster] : starts[cluster + 1]]


class CustomAssigner(LocalAssigner):
    space: CustomSpace

    def __init__(self, points: Points, space: CustomSpace, k: int) -> None:
        super().__init__(points, space, k)
        self.labels = np.full(points.n, -1, np.int32)

    def assign(self, centers: Floats) -> int:
        labels = self.space.nearest(self.points, centers, 1)[0][:, 0]
        moved = int(np.count_nonzero(labels != self.labels))
        self.labels[:] = labels
        return moved

    def update(self, centers: Floats) -> tuple[Floats, int, float]:
        new = centers.copy()
        self.space.move_centers(self.points, self.labels, new)
        return self._shifted(centers, new)
