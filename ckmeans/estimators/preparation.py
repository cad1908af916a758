"""The preparation that every fit shares."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ckmeans._kernels.runtime import heap
from ckmeans.algorithms.problem import Rules, Solution
from ckmeans.algorithms.seeding import Seeder
from ckmeans.arrays import Array, Floats
from ckmeans.estimators import parameters
from ckmeans.metrics import space_for
from ckmeans.points import Points, is_dask, to_points
from ckmeans.points.convert import in_rows
from ckmeans.points.measured import Measured
from ckmeans.points.repeats import Merged, merge_repeats
from ckmeans.points.used_columns import FIT_PASSES, narrowed, on_used_columns, widened
from ckmeans.progress import progress_for
from ckmeans.threads import Pool, default_threads

_SCRATCH_PER_CENTER = 200  # Bytes of one thread, in the kernels that take most.
_FREE_SCRATCH = 32 << 20


@dataclass
class PreparedFit:
    given: Points  # The caller's rows.
    merged: Merged | None
    points: Points  # What the algorithms work on: distinct rows or used columns, embedded.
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
            labels, sizes = self.merged.spread(labels), self.merged.sizes(labels, weights)
        run = run._replace(public=self.widen(run.public), costs=costs, weights=weights, sizes=sizes)
        return Solution(run.in_units(self.given.weight_unit), labels)

    def widen(self, centers: Array) -> Array:
        """Return centres in all of the caller's columns."""
        return widened(centers, self.points, self.given.d)

    @property
    def share_of_columns(self) -> float:
        """What turns a mean over the columns of `points` into one over all columns."""
        return 1.0 if self.points.kept is None else self.points.d / self.given.d


def pool_for(model: Any) -> Pool:
    """Under a given `max_memory`, use no more threads than have room for their scratch space."""
    n_threads = parameters.whole_or_none("n_threads", model.n_threads)
    if (memory := parameters.memory(model.max_memory)) is not None:
        k = parameters.whole("n_clusters", model.n_clusters)
        room = max((memory + _FREE_SCRATCH) // (_SCRATCH_PER_CENTER * k), 1)
        n_threads = min(n_threads or default_threads(), room)
    return Pool(n_threads)


@contextlib.contextmanager
def settings_for(model: Any) -> Iterator[tuple[Pool, Rules, np.random.Generator]]:
    """Check the common parameters, and hold the threads and the progress bar while a fit lasts.

    The rules still need their `dtype` and `fixed` centres, and then `adapt`.
    """
    space = space_for(model.metric)
    max_iter = parameters.whole("max_iter", model.max_iter)
    tol = parameters.amount("tol", model.tol)
    algorithm = parameters.algorithm(getattr(model, "algorithm", "auto"), space)
    quick = parameters.flag("quick", getattr(model, "quick", False))
    rng = parameters.generator(model.random_state)
    with pool_for(model) as pool, progress_for(model.verbose) as progress:
        rules = Rules(space, np.float64, max_iter, tol, algorithm, progress, tol=tol, quick=quick)
        yield pool, rules, rng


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
    model: Any,
    X: Any,
    sample_weight: Any,
    k: int,
    merge: bool = True,
    init: Any = None,
    narrow: bool = False,
) -> Iterator[PreparedFit]:
    """Check the input and the common parameters, and hold the threads while the fit lasts.

    `k` is the number of centres that the rows must be able to seed, which is 0 if they add
    to an earlier fit. With `narrow`, sparse rows may lose the columns that nothing uses.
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
        rows = given
        if narrow and not callable(init):  # A function sees all columns, and may use any.
            rows, init = _narrow(given, init, rules, [] if k else model._stored_centers())
        seeder = parameters.seeder(
            init, rows, space, model.random_state, rules.progress, rules.fixed
        )
        heap.expect(min(int(rows.n * (64 + 4 * rows.width)) + 64 * k * rows.d, rows.memory))
        merged = merge_repeats(rows, k) if merge else None
        try:
            points = space.embed(merged.points if merged else in_rows(rows))
            measured = Measured.of(given, points)
        except ValueError:
            if merged:  # Fail again, so that the message names the caller's row.
                space.embed(given).stats()
            raise
        points.anchor = adapt(rules, measured, k)
        prepared = PreparedFit(given, merged, points, rules, seeder, rng)
        rules.tolerance *= prepared.share_of_columns
        yield prepared


def _narrow(given: Points, init: Any, rules: Rules, fitted: list[Any]) -> tuple[Points, Any]:
    """Return the rows and `init` on the used columns, and put the fixed centres on them too."""
    fixed, starts = rules.fixed, [] if isinstance(init, str) else [init]
    rows = on_used_columns(
        given, FIT_PASSES, [*fitted, *starts, *([fixed.public] if fixed else [])]
    )
    if fixed and rows is not given:
        public = narrowed(fixed.public, rows, "fixed_centers")
        rules.fixed = fixed._replace(centers=rules.space.embed_centers(public), public=public)
    return rows, narrowed(init, rows, "init") if starts else init
