"""Passes over the partitions of a Dask collection. Each returns only its k x d totals."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ckmeans._kernels.update import means
from ckmeans.arrays import Floats
from ckmeans.assigners.base import Assigner, FarRows, MeanAssigner, widest
from ckmeans.metrics import Space
from ckmeans.points import Points
from ckmeans.points.partitions import Partitions

_REORDERING = 1e-12  # How much, for its size, a sum may owe to the order of its terms.


class Setting(NamedTuple):
    """What every partition must agree on."""

    space: Space
    algorithm: str
    anchor: Floats | None
    weight_unit: float

    def embed(self, given: Points) -> tuple[Points, float]:
        """Return a partition's embedded rows, and the factor that makes its weights common."""
        points = self.space.embed(given)
        points.anchor = self.anchor
        return points, given.weight_unit / self.weight_unit

    def assign(self, given: Points, centers: Floats) -> tuple[MeanAssigner, float]:
        points, factor = self.embed(given)
        assigner = self.space.assigner(points, len(centers), self.algorithm, reused=False)
        assert isinstance(assigner, MeanAssigner)
        assigner.assign(centers)
        return assigner, factor


class DaskAssigner(Assigner):
    """Keeps no labels, only the centres that define them, so any lost task can be run again."""

    def __init__(self, partitions: Partitions, setting: Setting, local: Points, k: int) -> None:
        """`local` is any rows of the embedded width, whose pool serves the work on the totals."""
        self.partitions, self.setting, self.space = partitions, setting, setting.space
        self.pool, self._d = local.pool, local.d
        self._totals = means.ClusterSums(local.source, k, setting.anchor)
        self._centers = np.empty(0)

    def assign(self, centers: Floats) -> int:
        if np.array_equal(centers, self._centers):
            return 0
        table = np.sum(self.partitions.map(_totals, self.setting, centers), axis=0)
        moved = not (len(self._centers) and self._repeats(table))
        self._totals.table[:], self._centers = table, centers.copy()
        return int(moved)

    def _repeats(self, table: Floats) -> bool:
        """Say whether the totals are those of the last pass, and so give the same centres.

        Equal labels give equal bits, unless a shuffle has changed the order of the additions.
        """
        if not self.partitions.is_shuffled:
            return np.array_equal(table, self._totals.table)
        d, change = self._d, np.abs(table - self._totals.table)
        allowed = _REORDERING * np.abs(table)
        allowed[:, :d] = allowed[:, :d].max(axis=1, keepdims=True)  # One sum may nearly cancel.
        return bool((change <= allowed).all())

    def update(self, centers: Floats) -> tuple[Floats, int, float]:
        return self._totals.means(self.pool, centers, self.space.spherical)

    def weights(self) -> Floats:
        return self._totals.weights

    def far_rows(self, centers: Floats, count: int) -> FarRows:
        parts = self.partitions.map(_far_rows, self.setting, self._centers, centers, count)
        columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
        return FarRows(*(column[widest(columns[0], count)] for column in columns))

    def cluster_costs(self, centers: Floats) -> tuple[Floats, None]:
        return np.sum(self.partitions.map(_costs, self.setting, centers), axis=0), None


def _totals(given: Points, number: int, setting: Setting, centers: Floats) -> Floats:
    assigner, factor = setting.assign(given, centers)
    table = assigner.totals().table.copy()
    table[:, : assigner.points.d + 1] *= factor  # The sums and the weight.
    if factor == 0:
        table[:] = 0
    return table


def _far_rows(
    given: Points, number: int, setting: Setting, assigned: Floats, centers: Floats, count: int
) -> FarRows:
    assigner, factor = setting.assign(given, assigned)
    far_rows = assigner.far_rows(centers, count if factor else 0)
    return far_rows._replace(weights=far_rows.weights * factor)


def _costs(given: Points, number: int, setting: Setting, centers: Floats) -> Floats:
    assigner, factor = setting.assign(given, centers)
    labels = setting.space.final_labels(assigner.points, assigner.labels)
    counted = assigner.points.changed(weights=given.weights)
    costs = setting.space.cluster_costs(counted, centers, labels)
    costs[:2] *= factor
    return costs
