"""What every fitted set of centres can do."""

from __future__ import annotations

import contextlib
import copy
import functools
import importlib
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ckmeans.algorithms.problem import Run
from ckmeans.arrays import Array, Floats, Indices, Labels
from ckmeans.estimators import parameters
from ckmeans.estimators.columns import NamedColumns
from ckmeans.estimators.preparation import pool_for
from ckmeans.estimators.routing import WeightRouting
from ckmeans.exceptions import ConvergenceWarning, NoLabelsError, warn
from ckmeans.extras import require
from ckmeans.metrics import Space, space_for
from ckmeans.points import Points, as_centers, is_dask, to_points
from ckmeans.points.used_columns import narrowed, on_used_columns


class _Query(NamedTuple):
    given: Points
    points: Points  # The same rows, embedded, as are the centres.
    space: Space
    centers: Floats
    clusters: Indices | None  # Of the centres, if these are only some.

    def numbered(self, labels: Labels) -> Labels:
        return labels if self.clusters is None else self.clusters.astype(np.int32)[labels]


class CenterModel(NamedColumns, WeightRouting):
    """The base of every k-means estimator."""

    max_iter: int
    max_memory: float | None

    inertia_: float
    n_iter_: int
    converged_: bool
    cluster_sizes_: Array
    cluster_weights_: Floats
    cluster_sse_: Floats

    _labels_are_nearest = False  # Whether `predict` always names the nearest centre.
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
        with self._query(X, count=self._labels_are_nearest, labels_only=True) as query:
            if len(query.centers) == 0:
                return query.numbered(np.zeros(query.points.n, np.int32))
            return query.numbered(self._labels(query.points, query.space, query.centers))

    def assign(self, X: Any) -> tuple[Labels, Floats]:
        """Return each row's cluster, and its squared distance to that centre.

        Under other metrics the second array is what the row would add to `inertia_`.
        """
        if is_dask(X):
            pair: tuple[Labels, Floats] = self._partitioned().assign(self, X)
            return pair
        with self._query(X, count=self._labels_are_nearest) as query:
            labels = self._labels(query.points, query.space, query.centers)
            return query.numbered(labels), query.space.costs(query.points, query.centers, labels)

    def nearest(self, X: Any, count: int) -> tuple[Labels, Floats]:
        """Return each row's `count` nearest centres, and its errors as `assign` measures them.

        Both are n x count, nearest first. A tie goes to the lower index.
        """
        self._check_fitted()
        if (count := parameters.whole("count", count)) > (k := len(self.cluster_centers_)):
            raise ValueError(f"count is {count}, but the model has only {k} centres")
        if is_dask(X):
            pair: tuple[Labels, Floats] = self._partitioned().nearest(self, X, count)
            return pair
        with self._query(X, count=count) as query:
            _, points, space, centers, _ = query
            _check_room("nearest", (points.n, count), 12)
            labels, gaps = space.nearest(points, centers, count)
            if points.sparse:
                _lead_with(space.labels(points, centers), labels)
            return query.numbered(space.final_labels(points, labels)), space.to_costs(points, gaps)

    def exemplars(self, X: Any) -> Indices:
        """Return for each cluster the index of its own row nearest the centre, or -1 if none.

        Of rows that are equally near, it is the first.
        """
        labels, costs = self.assign(X)
        if is_dask(X):
            labels, costs = importlib.import_module("dask").compute(labels, costs)
        return least_cost_rows(labels, costs, len(self.cluster_centers_))

    def transform(self, X: Any) -> Any:
        """Return the distance from each row to each centre."""
        if is_dask(X):
            return self._partitioned().transform(self, X)
        return self._as_output(self._distances(X), X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the inertia of these rows."""
        if is_dask(X):
            return float(self._partitioned().score(self, X, sample_weight))
        with self._query(X, sample_weight) as (given, points, space, centers, _):
            labels = self._labels(points, space, centers)
            costs = space.cluster_costs(points.changed(weights=given.weights), centers, labels)[0]
            return -float(costs.sum()) * given.weight_unit

    def to_sklearn(self) -> Any:
        """Return scikit-learn's fitted KMeans with these centres, for the tools that export it."""
        self._check_fitted()
        if not (space := space_for(self.metric)).has_plain_means:
            raise ValueError(
                f"scikit-learn's KMeans is Euclidean, so it would label rows otherwise than this "
                f"model does under the {space.name} metric"
            )
        if not (self._labels_are_nearest or getattr(self, "refined_", False)):
            warn(
                "scikit-learn's KMeans gives each row its nearest centre, which this "
                f"{type(self).__name__} does not always do",
                UserWarning,
            )
        centers = np.array(self.cluster_centers_)
        # A real fit sets whatever private attributes this version of scikit-learn needs.
        model = require("sklearn.cluster", "sklearn").KMeans(1, n_init=1).fit(centers[:1])
        model.set_params(n_clusters=len(centers), init=centers.copy())
        model.cluster_centers_, model._n_features_out = centers, len(centers)
        for name in ("labels_", "inertia_", "n_iter_", "feature_names_in_"):
            vars(model).pop(name, None)
            if (value := vars(self).get(name)) is not None and not is_dask(value):
                setattr(model, name, copy.copy(value))
        return model

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import TransformerTags

        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags(preserves_dtype=["float64", "float32"])
        tags.input_tags.sparse = self.metric in ("euclidean", "cosine")
        return tags

    def _distances(self, X: Any) -> Array:
        with self._query(X) as (given, points, space, centers, _):
            dtype = np.result_type(given.dtype, np.asarray(self.cluster_centers_).dtype)
            _check_room("transform", (points.n, len(centers)), dtype.itemsize)
            return space.distances(points, centers, np.empty((points.n, len(centers)), dtype))

    def _labels(self, points: Points, space: Space, centers: Floats) -> Labels:
        return space.final_labels(points, space.labels(points, centers))

    def _partitioned(self) -> Any:
        from ckmeans.estimators import partitioned  # Few programs need it.

        self._check_fitted()
        return partitioned

    @contextlib.contextmanager
    def _query(
        self, X: Any, sample_weight: Any = None, count: int = 0, labels_only: bool = False
    ) -> Iterator[_Query]:
        """Prepare new rows. With a `count`, only each row's so many nearest centres are needed.

        For `labels_only`, there are no centres to compare if a single cluster is left. Unusable
        rows and centres are never ruled out, so they still reach their error.
        """
        self._check_fitted()
        space, stored = space_for(self.metric), self.cluster_centers_
        with pool_for(self) as pool:
            memory = parameters.memory(self.max_memory)
            given = to_points(self._arranged(X), sample_weight, pool, memory)
            self._check_columns(given.d, given.names)
            rows = on_used_columns(given, len(stored), self._stored_centers())
            points = space.embed(rows)
            clusters = space.shortlist(points, stored, count) if count else None
            if labels_only and clusters is not None and len(clusters) == 1 < len(stored):
                yield _Query(given, points, space, stored[:0], clusters)
                return
            try:
                centers = _embedded(stored if clusters is None else stored[clusters], rows, space)
            except ValueError:
                _embedded(stored, rows, space)  # Fail again, naming the centre by its own number.
                raise
            yield _Query(given, points, space, centers, clusters)

    def _stored_centers(self) -> list[Any]:
        """Return every fitted array of centres that new rows may be compared with."""
        return [self.cluster_centers_]

    def _record(self, run: Run, labels: Any) -> None:
        self.cluster_centers_, self.labels_, self.inertia_ = run.public, labels, run.cost
        self.n_iter_, self.converged_ = run.n_iter, run.converged
        self.cluster_sse_, self.cluster_weights_ = run.costs, run.weights
        self.cluster_sizes_ = run.sizes.astype(np.int64)

    def _warn_if_unfinished(self, run: Run) -> None:
        if not (run.converged or getattr(self, "quick", False)):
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


def least_cost_rows(labels: Labels, costs: Floats, k: int) -> Indices:
    """Return for each cluster the first of its rows with the least cost, or -1 if it has none."""
    least = np.full(k, np.inf)
    np.minimum.at(least, labels, costs)
    nearest = np.flatnonzero(costs == least[labels])
    clusters, firsts = np.unique(labels[nearest], return_index=True)
    rows = np.full(k, -1, np.intp)
    rows[clusters] = nearest[firsts]
    return rows


def _embedded(stored: Any, rows: Points, space: Space) -> Floats:
    """Check and embed centres, which may have been set by hand."""
    centers = narrowed(stored, rows, "cluster_centers_")
    shape = max(len(stored), 1), rows.d
    return space.embed_centers(as_centers(centers, shape, "cluster_centers_"))


def _lead_with(first: Labels, labels: Labels) -> None:
    """Put each row's own label first, in place. Rounding may rank sparse ties otherwise."""
    rows = np.flatnonzero(labels[:, 0] != first)
    others = labels[rows]
    order = np.argsort(others == first[rows, None], axis=1, kind="stable")[:, :-1]
    labels[rows] = np.column_stack([first[rows], np.take_along_axis(others, order, axis=1)])


def _check_room(method: str, shape: tuple[int, int], item_size: int) -> None:
    """Refuse a result larger than memory before any of it is written."""
    size = shape[0] * shape[1] * item_size
    if size < 1 << 26 or os.name != "posix":
        return
    if size >= os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
        raise MemoryError(
            f"{method} would need {size / 2**30:,.1f} GiB for {shape[0]:,} x {shape[1]:,} "
            "distances: pass fewer rows at a time, or use assign for the nearest centre only"
        )
