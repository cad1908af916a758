"""What every fitted set of centres can do."""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from ckmeans.algorithms.problem import Run
from ckmeans.arrays import Array, Floats, Indices, Labels
from ckmeans.estimators import parameters
from ckmeans.estimators.columns import NamedColumns
from ckmeans.estimators.preparation import pool_for
from ckmeans.estimators.routing import WeightRouting
from ckmeans.exceptions import ConvergenceWarning, NoLabelsError, warn
from ckmeans.metrics import Space, space_for
from ckmeans.points import Points, as_centers, is_dask, to_points
from ckmeans.points.used_columns import narrowed, on_used_columns


class CenterModel(NamedColumns, WeightRouting):
    """The base of KMeans, BisectingKMeans and MiniBatchKMeans."""

    max_iter: int
    max_memory: float | None

    inertia_: float
    n_iter_: int
    converged_: bool
    cluster_sizes_: Array
    cluster_weights_: Floats
    cluster_sse_: Floats

    _why_no_labels: str | None = None

    @functools.cached_property
    def labels_(self) -> Labels:
        """The training rows' clusters. A fit stores them over this property."""
        if self._why_no_labels:
            raise NoLabelsError(f"this model has no labels_: {self._why_no_labels}")
        raise AttributeError(f"{type(self).__name__!r} object has no attribute 'labels_'")

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        raise NotImplementedError

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Labels:
        """Fit, and return the rows' labels."""
        labels: Labels = self.fit(X, sample_weight=sample_weight).labels_
        return labels

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and return the rows' distances to every centre."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def predict(self, X: Any) -> Labels:
        """Return each row's cluster."""
        if is_dask(X):
            labels: Labels = self._partitioned().predict(self, X)
            return labels
        with self._query(X) as (_, points, space, centers):
            return self._labels(points, space, centers)

    def assign(self, X: Any) -> tuple[Labels, Floats]:
        """Return each row's cluster, and its squared distance to that centre.

        Under other metrics the second array is what the row would add to `inertia_`.
        """
        if is_dask(X):
            pair: tuple[Labels, Floats] = self._partitioned().assign(self, X)
            return pair
        with self._query(X) as (_, points, space, centers):
            labels = self._labels(points, space, centers)
            return labels, space.costs(points, centers, labels)

    def exemplars(self, X: Any) -> Indices:
        """Return for each cluster the index of its own row nearest the centre, or -1 if none.

        Of rows that are equally near, it is the first.
        """
        labels, costs = self.assign(X)
        if is_dask(X):
            labels, costs = importlib.import_module("dask").compute(labels, costs)
        least = np.full(len(self.cluster_centers_), np.inf)
        np.minimum.at(least, labels, costs)
        nearest = np.flatnonzero(costs == least[labels])
        clusters, firsts = np.unique(labels[nearest], return_index=True)
        rows = np.full(len(least), -1, np.intp)
        rows[clusters] = nearest[firsts]
        return rows

    def transform(self, X: Any) -> Any:
        """Return the distance from each row to each centre."""
        if is_dask(X):
            return self._partitioned().transform(self, X)
        return self._as_output(self._distances(X), X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the inertia of these rows."""
        if is_dask(X):
            return float(self._partitioned().score(self, X, sample_weight))
        with self._query(X, sample_weight) as (given, points, space, centers):
            labels = self._labels(points, space, centers)
            costs = space.cluster_costs(points.changed(weights=given.weights), centers, labels)[0]
            return -float(costs.sum()) * given.weight_unit

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import TransformerTags

        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags(preserves_dtype=["float64", "float32"])
        tags.input_tags.sparse = self.metric in ("euclidean", "cosine")
        return tags

    def _distances(self, X: Any) -> Array:
        with self._query(X) as (given, points, space, centers):
            dtype = np.result_type(given.dtype, np.asarray(self.cluster_centers_).dtype)
            return space.distances(points, centers, _allocate((points.n, len(centers)), dtype))

    def _labels(self, points: Points, space: Space, centers: Floats) -> Labels:
        return space.final_labels(points, space.labels(points, centers))

    def _partitioned(self) -> Any:
        from ckmeans.estimators import partitioned  # Few programs need it.

        self._check_fitted()
        return partitioned

    @contextlib.contextmanager
    def _query(
        self, X: Any, sample_weight: Any = None
    ) -> Iterator[tuple[Points, Points, Space, Floats]]:
        """Give the rows as they came and embedded, their space, and the embedded centres."""
        self._check_fitted()
        space = space_for(self.metric)
        with pool_for(self) as pool:
            memory = parameters.memory(self.max_memory)
            given = to_points(self._arranged(X), sample_weight, pool, memory)
            self._check_columns(given.d, given.names)
            k = max(len(self.cluster_centers_), 1)  # They may have been set by hand.
            rows = on_used_columns(given, k, self._stored_centers())
            centers = narrowed(self.cluster_centers_, rows, "cluster_centers_")
            centers = as_centers(centers, (k, rows.d), "cluster_centers_")
            yield given, space.embed(rows), space, space.embed_centers(centers)

    def _stored_centers(self) -> list[Any]:
        """Return every fitted array of centres that new rows may be compared with."""
        return [self.cluster_centers_]

    def _record(self, run: Run, labels: Any) -> None:
        self.cluster_centers_, self.labels_, self.inertia_ = run.public, labels, run.cost
        self.n_iter_, self.converged_ = run.n_iter, run.converged
        self.cluster_sse_, self.cluster_weights_ = run.costs, run.weights
        self.cluster_sizes_ = run.sizes.astype(np.int64)

    def _warn_if_unfinished(self, run: Run) -> None:
        if not run.converged:
            warn(
                f"{type(self).__name__} stopped at max_iter={self.max_iter} before it converged",
                ConvergenceWarning,
            )
        fixed = getattr(self, "fixed_centers", None)  # These may well have no rows.
        if not run.weights[0 if fixed is None else np.shape(fixed)[0] :].all():
            used = np.count_nonzero(run.weights)
            warn(
                f"only {used} of {len(run.weights)} clusters are used; X may have fewer distinct "
                "rows with weight than clusters",
                ConvergenceWarning,
            )


def _allocate(shape: tuple[int, int], dtype: np.dtype[Any]) -> Array:
    """Return an empty result, or refuse one larger than memory before any of it is written."""
    size = shape[0] * shape[1] * dtype.itemsize
    with contextlib.suppress(MemoryError):
        if os.name != "posix" or size < os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
            return np.empty(shape, dtype)
    raise MemoryError(
        f"transform would need {size / 2**30:,.1f} GiB for {shape[0]:,} x {shape[1]:,} distances: "
        "pass fewer rows at a time, or use assign for the nearest centre only"
    )
