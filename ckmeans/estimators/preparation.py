"""The preparation that every fit shares."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ckmeans.algorithms.problem import Rules, Solution
from ckmeans.algorithms.seeding import Seeder
from ckmeans.estimators import parameters
from ckmeans.metrics import space_for
from ckmeans.points import Points, is_dask, to_points
from ckmeans.points.repeats import Merged, merge_repeats
from ckmeans.progress import progress_for
from ckmeans.threads import Pool


@dataclass
class PreparedFit:
    given: Points  # The caller's rows.
    merged: Merged | None
    points: Points  # What the algorithms work on: the distinct rows, embedded.
    rules: Rules
    seeder: Seeder
    rng: np.random.Generator

    def for_caller(self, solution: Solution) -> Solution:
        """Return a solution in terms of the caller's rows and weights."""
        run, space = solution.run, self.rules.space
        labels = space.final_labels(self.points, solution.labels)
        costs, weights, sizes = run.costs, run.weights, run.sizes
        source = self.merged.points if self.merged else self.given
        if self.points.weights is not source.weights:  # The embedding set some rows aside.
            counted = self.points.changed(weights=source.weights)
            costs, weights, sizes = space.cluster_costs(counted, run.centers, labels)
        if self.merged:
            labels, sizes = self.merged.spread(labels), self.merged.sizes(labels, len(costs))
        run = run._replace(costs=costs, weights=weights, sizes=sizes)
        return Solution(run.in_units(self.given.weight_unit), labels)


def pool_for(model: Any) -> Pool:
    return Pool(parameters.whole_or_none("n_threads", model.n_threads))


def rules_for(model: Any, dtype: Any) -> Rules:
    """Return the model's rules, with the tolerance still relative to the variance."""
    space = space_for(model.metric)
    max_iter, tol = (
        parameters.whole("max_iter", model.max_iter),
        parameters.amount("tol", model.tol),
    )
    algorithm = parameters.algorithm(getattr(model, "algorithm", "auto"), space)
    return Rules(space, dtype, max_iter, tol, algorithm)


def check_rows(n: int, k: int, has_weight: bool) -> None:
    if k > n:
        raise ValueError(
            f"too few rows for {k} clusters: n_samples={n} should be >= n_clusters={k}"
        )
    if not has_weight:
        raise ValueError(
            "nothing to cluster: every sample weight is zero, or every row under cosine"
        )


@contextlib.contextmanager
def prepare(
    model: Any, X: Any, sample_weight: Any, k: int, merge: bool = True, init: Any = None
) -> Iterator[PreparedFit]:
    """Check the input and the common parameters, and hold the threads while the fit lasts.

    `k` is the number of centres that the rows must be able to seed, which may be 0.
    """
    if is_dask(X):
        raise ValueError(
            "Dask input works with KMeans.fit only: not with BisectingKMeans, MiniBatchKMeans, "
            "choose_k or kmeans_plusplus"
        )
    with pool_for(model) as pool, progress_for(model.verbose) as progress:
        given = to_points(X, sample_weight, pool, parameters.memory(model.max_memory))
        rules = rules_for(model, given.dtype)
        rules.progress = progress
        rng = parameters.generator(model.random_state)
        init = model.init if init is None else init
        fixed = getattr(model, "fixed_centers", None)
        fixed = rules.fixed = parameters.fixed_centers(fixed, k, given.d, given.names, rules)
        seeder = parameters.seeder(init, given, rules.space, model.random_state, progress, fixed)
        merged = merge_repeats(given, k) if merge else None
        try:
            points = rules.space.embed(merged.points if merged else given)
            stats = points.stats()
        except ValueError:
            if merged:  # Fail again, so that the message names the caller's row.
                rules.space.embed(given).stats()
            raise
        if k:
            free = max(k - len(fixed.clusters), 1)
            check_rows(given.n, free, given.weight_unit > 0 and points.total_weight() > 0)
            stats.check_scale()
        if not (rules.space.spherical or points.sparse):
            points.anchor = stats.anchor()
        rules.tolerance *= stats.variance
        yield PreparedFit(given, merged, points, rules, seeder, rng)
