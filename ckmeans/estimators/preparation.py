"""The preparation that every fit shares."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ckmeans.algorithms.problem import Rules, Solution
from ckmeans.algorithms.seeding import Seeder
from ckmeans.arrays import Floats
from ckmeans.estimators import parameters
from ckmeans.metrics import space_for
from ckmeans.points import Points, is_dask, to_points
from ckmeans.points.measured import Measured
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


@contextlib.contextmanager
def settings_for(model: Any) -> Iterator[tuple[Pool, Rules, np.random.Generator]]:
    """Check the common parameters, and hold the threads and the progress bar while a fit lasts.

    The rules still need their `dtype` and `fixed` centres, and then `adapt`.
    """
    space = space_for(model.metric)
    max_iter = parameters.whole("max_iter", model.max_iter)
    tol = parameters.amount("tol", model.tol)
    algorithm = parameters.algorithm(getattr(model, "algorithm", "auto"), space)
    rng = parameters.generator(model.random_state)
    with pool_for(model) as pool, progress_for(model.verbose) as progress:
        yield pool, Rules(space, np.float64, max_iter, tol, algorithm, progress), rng


def arrange(model: Any, X: Any, rules: Rules) -> Any:
    """Return the rows of a fit in the metric's order of columns, and note if that is a change."""
    arranged = rules.space.arrange(X)
    vars(model).pop("_was_rearranged", None)
    if arranged is not X:
        model._was_rearranged = True
    return arranged


def adapt(rules: Rules, measured: Measured, k: int) -> Floats | None:
    """Check that the rows can seed k centres, and make the tolerance absolute, in place.

    Returns the point to take sums about, if they need one.
    """
    if k:
        if (free := max(k - len(rules.fixed.clusters), 1)) > measured.n:
            raise too_few_rows(measured.n, free)
        if not (measured.weight > 0 and measured.weight_unit > 0):
            raise ValueError(
                "nothing to cluster: every sample weight is zero, or every row under cosine"
            )
        measured.stats.check_scale()
    rules.tolerance *= measured.stats.variance
    return None if rules.space.spherical or measured.any_sparse else measured.stats.anchor()


def too_few_rows(n: int, k: int) -> ValueError:
    return ValueError(f"too few rows for {k} clusters: n_samples={n} should be >= n_clusters={k}")


@contextlib.contextmanager
def prepare(
    model: Any, X: Any, sample_weight: Any, k: int, merge: bool = True, init: Any = None
) -> Iterator[PreparedFit]:
    """Check the input and the common parameters, and hold the threads while the fit lasts.

    `k` is the number of centres that the rows must be able to seed, which is 0 if they add
    to an earlier fit.
    """
    if is_dask(X):
        raise ValueError(
            "Dask input works with KMeans.fit only: not with BisectingKMeans, MiniBatchKMeans, "
            "choose_k or kmeans_plusplus"
        )
    with settings_for(model) as (pool, rules, rng):
        space, memory = rules.space, parameters.memory(model.max_memory)
        X = arrange(model, X, rules) if k else model._arranged(X)
        given = to_points(X, sample_weight, pool, memory)
        if not k:
            model._check_columns(given.d, given.names)
        init = model.init if init is None else init
        fixed = getattr(model, "fixed_centers", None)
        rules.dtype = given.dtype
        rules.fixed = parameters.fixed_centers(fixed, k, given.d, given.names, rules)
        seeder = parameters.seeder(
            init, given, space, model.random_state, rules.progress, rules.fixed
        )
        merged = merge_repeats(given, k) if merge else None
        try:
            points = space.embed(merged.points if merged else given)
            measured = Measured.of(given, points)
        except ValueError:
            if merged:  # Fail again, so that the message names the caller's row.
                space.embed(given).stats()
            raise
        points.anchor = adapt(rules, measured, k)
        yield PreparedFit(given, merged, points, rules, seeder, rng)
