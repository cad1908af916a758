"""What every algorithm is given, and what it returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ckmeans.arrays import Array, Floats, Labels
from ckmeans.assigners import LocalAssigner
from ckmeans.metrics import Space
from ckmeans.points import Points
from ckmeans.progress import SILENT, Progress


@dataclass
class Rules:
    """How to run the loop. `tolerance` is the squared shift of all centres at which it stops."""

    space: Space
    dtype: type[np.floating[Any]]
    max_iter: int
    tolerance: float
    algorithm: str = "auto"
    progress: Progress = SILENT

    def publish(self, centers: Floats) -> tuple[Array, Floats]:
        """Return centres as the caller gets them, and those again as `predict` will embed them."""
        public = self.space.restore_centers(centers).astype(self.dtype, copy=False)
        return public, self.space.embed_centers(public)

    def assigner(self, points: Points, k: int) -> LocalAssigner:
        return self.space.assigner(points, k, self.algorithm)

    def but(self, **changes: Any) -> Rules:
        """Return changed rules for inner work, which shows no progress."""
        return Rules(**{**vars(self), "progress": SILENT, **changes})


class Run(NamedTuple):
    """Where the loop ended. The labels are in its assigner."""

    public: Array
    centers: Floats
    n_iter: int
    converged: bool
    costs: Floats
    weights: Floats
    sizes: Floats
    cost: float

    def in_units(self, weight_unit: float) -> Run:
        """Return this run in terms of the caller's weights."""
        costs, weights = self.costs * weight_unit, self.weights * weight_unit
        return self._replace(costs=costs, weights=weights, cost=float(costs.sum()))


class Solution(NamedTuple):
    run: Run
    labels: Labels


def improves(cost: float, best: float) -> bool:
    """Say whether a cost is lower by more than rounding, which differs between processors."""
    return cost < best * (1 - 1e-10)
