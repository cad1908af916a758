"""BalancedKMeans."""

from __future__ import annotations

from typing import Any

import numpy as np

from ckmeans.algorithms import balanced
from ckmeans.algorithms.sizes import Sizes, amount, equal_sizes, given_sizes
from ckmeans.arrays import Array, Floats, Indices, Labels
from ckmeans.assigners.balanced import priced_labels
from ckmeans.estimators import parameters
from ckmeans.estimators.centers import CenterModel, least_cost_rows
from ckmeans.estimators.preparation import prepare
from ckmeans.metrics import Space, space_for
from ckmeans.points import Points, is_dask
from ckmeans.points.convert import is_sparse

_SPARSE = "BalancedKMeans needs dense rows, not sparse input: pass X.toarray()"
_MOST_CLUSTERS = 10_000  # The flow keeps 24 bytes for each pair of them.
_MOST_ROWS = 2**31 - 1


class BalancedKMeans(CenterModel):
    """K-means with equal sizes, or with limits on each cluster's size.

    Parameters
    ----------
    size_min, size_max
        One number, or one for each cluster. They count weight if weights are given, and otherwise
        rows. With neither, sizes are equal: within one row, or within the heaviest row's weight.
    metric
        "euclidean", "cosine" or "haversine".
    refine
        False for the textbook loop from the starting centres, or True to improve them first.
        "auto" is True unless `init` is an array or a function.
    n_clusters, fixed_centers, init, n_init, max_iter, tol
        As in `KMeans`.
    n_threads, max_memory, verbose, random_state
        As in `KMeans`.

    Attributes
    ----------
    prices_
        A row's cluster has the least error plus price, and `predict` follows that rule. Without
        weights, a price is positive only at `size_max`, and negative only at `size_min`.
    cluster_centers_, labels_, inertia_, n_iter_, converged_
        Without weights, the labels are the best possible for these centres within the limits.
    cluster_sizes_, cluster_weights_, cluster_sse_
        Each cluster's rows, weight and part of `inertia_`.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        size_min: Any = None,
        size_max: Any = None,
        fixed_centers: Any = None,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        metric: Any = "euclidean",
        refine: bool | str = "auto",
        n_threads: int | None = None,
        max_memory: float | None = None,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self.n_clusters, self.size_min, self.size_max = n_clusters, size_min, size_max
        self.fixed_centers, self.init, self.n_init = fixed_centers, init, n_init
        self.max_iter, self.tol, self.metric, self.refine = max_iter, tol, metric, refine
        self.n_threads, self.max_memory, self.verbose = n_threads, max_memory, verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> BalancedKMeans:
        """Cluster an array, data frame or memory map. Impossible limits raise a ValueError."""
        k = parameters.whole("n_clusters", self.n_clusters)
        if k > _MOST_CLUSTERS:
            raise ValueError(f"BalancedKMeans takes up to {_MOST_CLUSTERS:,} clusters, not {k:,}")
        n_init = parameters.starts(self.n_init, self.init, 10)
        refinement = parameters.refinement(self.refine, self.init)
        if refinement == "thorough":
            raise ValueError("BalancedKMeans has no refine='thorough': raise n_init instead")
        if not (space := space_for(self.metric)).has_means:
            raise ValueError(
                f"BalancedKMeans takes the metrics euclidean, cosine and haversine, "
                f"not {space.name}"
            )
        if is_dask(X):
            raise ValueError("BalancedKMeans cannot fit Dask input: pass X.compute()")
        if is_sparse(X):
            raise ValueError(_SPARSE)
        with prepare(self, X, sample_weight, k, merge=False) as prepared:
            given, rules = prepared.given, prepared.rules
            if given.n > _MOST_ROWS:
                raise ValueError(f"BalancedKMeans takes up to {_MOST_ROWS:,} rows, not {given.n:,}")
            every = prepared.points.changed(weights=given.weights)  # Zero rows count under cosine.
            counted = _with_weight(every)
            sizes = self._sizes(counted, rules.fixed.free(k))
            run, labels, prices = balanced.fit(
                prepared.points,
                sizes,
                prepared.seeder,
                n_init,
                bool(refinement),
                rules,
                prepared.rng,
            )
            if counted.index is not None:
                found, labels = labels, priced_labels(every, space, run.centers, prices)
                labels[counted.index] = found
            costs, weights, counts = space.cluster_costs(every, run.centers, labels)
            run = run._replace(costs=costs, weights=weights, sizes=counts)
            errors = space.costs(every, space.embed_centers(run.public), labels)
        self._record(run.in_units(given.weight_unit), labels)
        self.prices_ = prices
        self._error_sums_ = np.bincount(labels, errors, k)  # Tells the training rows from others.
        self._note_columns(given.d, given.names)
        self._warn_if_unfinished(run)
        return self

    def exemplars(self, X: Any) -> Indices:
        """Return for each cluster the index of its own row nearest the centre, or -1 if none.

        The training rows keep their `labels_`, which `predict` cannot give for ties and borders.
        """
        self._check_fitted()
        labels, k = self.labels_, len(self.cluster_centers_)
        if not is_dask(X) and np.shape(X)[:1] == labels.shape:
            with self._query(X) as query:
                errors = query.space.costs(query.points, query.centers, labels)
            if np.allclose(np.bincount(labels, errors, k), self._error_sums_, rtol=1e-9, atol=0):
                return least_cost_rows(labels, errors, k)
        return super().exemplars(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags

    def _labels(self, points: Points, space: Space, centers: Floats) -> Labels:
        if points.sparse:
            raise ValueError(_SPARSE)
        prices = np.asarray(self.prices_, np.float64)
        if prices.shape != (len(centers),) or not np.isfinite(prices).all():
            raise ValueError(f"prices_ must be {len(centers)} finite numbers, one for each centre")
        return priced_labels(points, space, centers, prices)

    def _sizes(self, points: Points, free: Array) -> Sizes:
        k = len(free)
        if self.size_min is None and self.size_max is None:
            return equal_sizes(points, k)
        lower = _limit("size_min", self.size_min, k, 0)
        upper = _limit("size_max", self.size_max, k, np.inf)
        for cluster in np.flatnonzero(lower > upper)[:1]:
            raise ValueError(
                f"size_min is above size_max for cluster {cluster}: {amount(lower[cluster])} "
                f"against {amount(upper[cluster])}"
            )
        return given_sizes(points, lower, upper, free)


def _limit(name: str, value: Any, k: int, default: float) -> Floats:
    """Return a limit for each cluster."""
    limits = np.asarray(default if value is None else value)
    if limits.dtype.kind not in "iuf" or not (limits >= 0).all():
        raise ValueError(f"{name} must be None, or numbers of at least 0, not {value!r}")
    if limits.shape not in ((), (k,)):
        raise ValueError(
            f"{name} must be one number, or one for each of the {k} clusters, but has shape "
            f"{limits.shape}"
        )
    return np.full(k, limits, np.float64)


def _with_weight(points: Points) -> Points:
    """Return the rows that have weight, with no weights if theirs are all equal."""
    if points.weights is None or points.weights.all():
        return points
    points = points.take(np.flatnonzero(points.weights))
    weights = points.weigh(np.ones(points.n))
    if weights.min() < weights.max():
        return points
    return points.changed(weights=None, weight_unit=points.weight_unit * weights[0])
