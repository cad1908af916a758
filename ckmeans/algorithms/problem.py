"""What every algorithm is given, and what it returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ckmeans.arrays import Array, Floats, Indices, Labels
from ckmeans.assigners import LocalAssigner
from ckmeans.metrics import Space
from ckmeans.points import Points
from ckmeans.progress import SILENT, Progress


class Fixed(NamedTuple):
    """Centres that never move: their clusters, and the centres embedded and as they were given."""

    clusters: Indices
    centers: Floats
    public: Floats

    def __bool__(self) -> bool:
        return len(self.clusters) > 0

    def free(self, k: int) -> Array:
        """Say of each of k centres whether it may move."""
        free = np.ones(k, np.bool_)
        free[self.clusters] = False
        return free

    def pin(self, centers: Floats) -> Floats:
        """Return the centres with the fixed ones in their places."""
        if self:
            centers = centers.copy()
            centers[self.clusters] = self.centers
        return centers

    def weigh(self, weights: Floats) -> Floats:
        """Return the clusters' weights, in which a fixed centre is infinitely heavy."""
        return np.where(self.free(len(weights)), weights, np.inf) if self else weights.copy()

    def among(self, clusters: Indices) -> Fixed:
        """Return what is fixed in a smaller problem, whose centres are those of these clusters."""
        if not self:
            return self
        places, which = np.nonzero(clusters[:, None] == self.clusters)
        return Fixed(places, self.centers[which], self.public[which])


DEFAULT_TOL = 1e-4
_LAST_MOMENTUM = 1000
NONE_FIXED = Fixed(np.empty(0, np.intp), np.empty((0, 0)), np.empty((0, 0)))


@dataclass
class Rules:
    """How to run the loop. `tolerance` is the squared shift of all centres at which it stops."""

    space: Space
    dtype: type[np.floating[Any]]
    max_iter: int
    tolerance: float
    algorithm: str = "auto"
    progress: Progress = SILENT
    fixed: Fixed = NONE_FIXED
    tol: float = DEFAULT_TOL  # As the caller gave it.
    quick: bool = False
    momentum: range = range(0)  # The iterations after which centres overshoot their means.

    def publish(self, centers: Floats) -> tuple[Array, Floats]:
        """Return centres as the caller gets them, and those again as `predict` will embed them."""
        public = self.space.restore_centers(centers).astype(self.dtype, copy=False)
        if self.fixed:  # Embedding and restoring them would change their last bits.
            public = public.copy()
            public[self.fixed.clusters] = self.fixed.public
        return public, self.space.embed_centers(public)

    def assigner(self, points: Points, k: int) -> LocalAssigner:
        return self.space.assigner(points, k, self.algorithm)

    def but(self, **changes: Any) -> Rules:
        """Return changed rules for inner work, which shows no progress."""
        return Rules(**{**vars(self), "progress": SILENT, **changes})

    def with_momentum(self, first: int = 1) -> Rules:
        """Return these rules with momentum from an iteration on, if the centres are means.

        Only the plain loop is sure to converge, so it has the last iterations.
        """
        stop = min(self.max_iter - self.max_iter // 6, _LAST_MOMENTUM) * self.space.has_means
        return self.but(momentum=range(first, stop), progress=self.progress)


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
    gaps: Floats | None = None  # Of each row, if they were kept.

    def in_units(self, weight_unit: float) -> Run:
        """Return this run in terms of the caller's weights."""
        costs, weights = self.costs * weight_unit, self.weights * weight_unit
        return self._replace(costs=costs, weights=weights, cost=float(costs.sum()))


class Solution(NamedTuple):
    run: Run
    labels: Labels

    def gaps(self, points: Points, space: Space) -> Floats:
        """Return each row's gap to its centre, in an array that must not be changed."""
        kept = self.run.gaps
        return space.gaps(points, self.run.centers, self.labels) if kept is None else kept


def improves(cost: float, best: float) -> bool:
    """Say whether a cost is lower by more than rounding, which differs between processors."""
    return cost < best * (1 - 1e-10)
