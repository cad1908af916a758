"""MiniBatchKMeans."""

from __future__ import annotations

import math
from numbers import Integral
from typing import Any

import numpy as np

from ckmeans.algorithms import minibatch
from ckmeans.algorithms.lloyd import solve
from ckmeans.algorithms.problem import Run, Solution
from ckmeans.arrays import Floats, Labels
from ckmeans.estimators import parameters
from ckmeans.estimators.centers import CenterModel
from ckmeans.estimators.preparation import PreparedFit, prepare
from ckmeans.points.used_columns import narrowed

_FULL_PASSES = 3


class MiniBatchKMeans(CenterModel):
    """Approximate centres from random batches, or from a stream through `partial_fit`.

    Parameters
    ----------
    batch_size
        Rows in a batch.
    max_iter
        The most epochs, each of as many sampled rows as X has.
    tol, max_no_improvement
        Stop early when a batch shifts the centres by less than `tol`, as in KMeans, or when this
        many batches bring no new low in the smoothed cost. 0 and None turn these off.
    n_init, init_size
        The number of starts ("auto": 1 for k-means++ or an array, otherwise 3), and the rows on
        which they are compared (by default three batches).
    reassignment_ratio
        A centre that has won less than this share of the heaviest one's weight is moved.
    compute_labels
        False leaves out `labels_`.
    metric
        "euclidean", "cosine" or "haversine": those whose centres are running means.

    The other parameters are those of KMeans.

    Attributes
    ----------
    n_steps_, weight_seen_
        The batches taken, and the weight that each centre has won in them.
    running_centers_
        The centres that `partial_fit` goes on from, in float64.

    The other attributes are those of KMeans. After `partial_fit` they describe its batch.
    """

    _labels_are_nearest = True

    n_steps_: int
    weight_seen_: Floats
    running_centers_: Floats

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        max_iter: int = 100,
        batch_size: int = 1024,
        verbose: int = 0,
        compute_labels: bool = True,
        random_state: Any = None,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: int | str = "auto",
        reassignment_ratio: float = 0.01,
        metric: Any = "euclidean",
        n_threads: int | None = None,
        max_memory: float | None = None,
    ) -> None:
        self.n_clusters, self.init, self.max_iter = n_clusters, init, max_iter
        self.batch_size, self.verbose, self.compute_labels = batch_size, verbose, compute_labels
        self.random_state, self.tol, self.max_no_improvement = random_state, tol, max_no_improvement
        self.init_size, self.n_init, self.reassignment_ratio = init_size, n_init, reassignment_ratio
        self.metric, self.n_threads, self.max_memory = metric, n_threads, max_memory

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> MiniBatchKMeans:
        """Learn centres from random batches, then polish them in three passes over all rows."""
        k = parameters.whole("n_clusters", self.n_clusters)
        patience = parameters.whole_or_none("max_no_improvement", self.max_no_improvement, 0)
        with prepare(self, X, sample_weight, k, merge=False, narrow=True) as prepared:
            size = min(parameters.whole("batch_size", self.batch_size), prepared.points.n)
            stream = self._start(prepared, k)
            converged = minibatch.learn(
                stream, prepared.points, size, patience, prepared.rules, prepared.rng
            )
            n_iter = math.ceil(stream.n_steps * size / prepared.points.n)
            assigner = prepared.rules.assigner(prepared.points, k)
            run = solve(assigner, stream.centers, prepared.rules.but(max_iter=_FULL_PASSES))
            run = run._replace(n_iter=n_iter, converged=converged or run.converged)
            self._keep(prepared, stream, Solution(run, assigner.labels))
        self._note_columns(prepared.given.d, prepared.given.names)
        self._warn_if_unfinished(run)
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> MiniBatchKMeans:
        """Learn from one more batch. The first must have at least `n_clusters` rows."""
        k = parameters.whole("n_clusters", self.n_clusters)
        is_first = not self.__sklearn_is_fitted__()
        to_seed = k if is_first else 0
        with prepare(self, X, sample_weight, to_seed, merge=False, narrow=True) as prepared:
            if is_first:
                stream = self._start(prepared, k)
                self._note_columns(prepared.given.d, prepared.given.names)
            else:
                prepared.rules.dtype = self.cluster_centers_.dtype.type
                # Rounding after every batch would lose each step that is smaller than the rounding.
                centers = narrowed(self.running_centers_, prepared.points, "running_centers_")
                public = narrowed(self.cluster_centers_, prepared.points, "cluster_centers_")
                if not np.array_equal(prepared.rules.publish(centers)[0], public):
                    centers = prepared.rules.space.embed_centers(public)
                stream = self._stream(prepared, centers, self.weight_seen_, self.n_steps_)
                if isinstance(self.random_state, Integral):  # Else each batch would draw the same.
                    prepared.rng = np.random.default_rng([int(self.random_state), self.n_steps_])
            stream.step(prepared.points, prepared.rng)
            public, centers = prepared.rules.publish(stream.centers)
            labels = stream.space.labels(prepared.points, centers)
            costs, weights, sizes = stream.space.cluster_costs(prepared.points, centers, labels)
            run = Run(public, centers, 1, False, costs, weights, sizes, costs.sum())
            self._keep(prepared, stream, Solution(run, labels))
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Labels:
        """Fit, and return the rows' labels."""
        self.fit(X, sample_weight=sample_weight)
        return self.labels_ if self.compute_labels else self.predict(X)

    def set_partial_fit_request(self, *, sample_weight: bool | str | None) -> MiniBatchKMeans:
        """As `set_fit_request`, for `partial_fit`."""
        return self._request("partial_fit", sample_weight)

    def _stored_centers(self) -> list[Any]:
        running = getattr(self, "running_centers_", self.cluster_centers_)
        return [self.cluster_centers_, *([] if running is self.cluster_centers_ else [running])]

    def _start(self, prepared: PreparedFit, k: int) -> minibatch.Stream:
        n_init = parameters.starts(self.n_init, self.init, 3)
        size = parameters.whole_or_none("init_size", self.init_size)
        size = max(size or 3 * parameters.whole("batch_size", self.batch_size), 3 * k)
        stream = self._stream(prepared, np.empty(0), np.zeros(k), 0)
        stream.centers = minibatch.first_centers(
            prepared.points, k, prepared.seeder, n_init, size, prepared.rules, prepared.rng
        )
        return stream

    def _stream(
        self, prepared: PreparedFit, centers: Floats, seen: Floats, n_steps: int
    ) -> minibatch.Stream:
        space = prepared.rules.space
        if not space.has_means:
            raise ValueError(
                f"MiniBatchKMeans keeps running means, which are not the {space.name} metric's "
                "centres: use KMeans"
            )
        ratio = parameters.amount("reassignment_ratio", self.reassignment_ratio)
        return minibatch.Stream(space, centers, seen, ratio, n_steps)

    def _keep(self, prepared: PreparedFit, stream: minibatch.Stream, solution: Solution) -> None:
        self._record(*prepared.for_caller(solution))
        self.n_steps_, self.weight_seen_ = stream.n_steps, stream.weights
        if prepared.given.sparse and self.cluster_centers_.dtype == np.float64:
            self.running_centers_ = self.cluster_centers_  # They are large, and not rounded.
        else:
            self.running_centers_ = prepared.widen(stream.centers.copy())
        if not self.compute_labels:
            del self.labels_
