"""silhouette_score and silhouette_samples."""

from __future__ import annotations

from typing import Any

import numpy as np

from ckmeans.algorithms.silhouette import silhouettes
from ckmeans.arrays import Floats
from ckmeans.estimators import parameters
from ckmeans.metrics import space_for
from ckmeans.points import is_dask, to_points
from ckmeans.points.convert import in_rows
from ckmeans.threads import Pool


def silhouette_samples(X: Any, labels: Any, *, metric: Any = "euclidean") -> Floats:
    """Return each row's silhouette, (b - a) / max(a, b), in float64 and with no n x n matrix.

    a is the row's mean distance to the rest of its cluster, and b that to the nearest other
    cluster. A row alone in its cluster scores 0. `X` and `metric` are as in `KMeans`, and `labels`
    may be numbers or text.
    """
    return _silhouettes(X, labels, metric, None, None)


def silhouette_score(
    X: Any,
    labels: Any,
    *,
    metric: Any = "euclidean",
    sample_size: int | None = None,
    random_state: Any = None,
) -> float:
    """Return the mean of `silhouette_samples`, for all rows or for `sample_size` random ones."""
    size = parameters.whole_or_none("sample_size", sample_size)
    return float(_silhouettes(X, labels, metric, size, random_state).mean())


def _silhouettes(X: Any, labels: Any, metric: Any, size: int | None, random_state: Any) -> Floats:
    if is_dask(X):
        raise ValueError("the silhouette needs its rows in memory: compute a sample of them first")
    space = space_for(metric)
    with Pool() as pool:
        given = to_points(space.arrange(X), None, pool, None)
        labels = np.asarray(labels)
        if labels.shape != (given.n,):
            raise ValueError(f"labels has shape {labels.shape}, but X has {given.n} rows")
        if labels.dtype.kind in "fO":
            for row, label in enumerate(labels.tolist()):
                if label is None or str(label == label) != "True":  # As for NaN and pandas's NA.
                    raise ValueError(f"labels has a missing value at row {row}")
        # Under cosine, zero rows count too.
        points = space.embed(in_rows(given)).changed(weights=None)
        points.stats().check_scale()
        if size is not None and size < given.n:
            rows = np.sort(parameters.generator(random_state).choice(given.n, size, replace=False))
            points, labels = points.take(rows), labels[rows]
        names, clusters = np.unique(labels, return_inverse=True)
        if not 1 < len(names) < points.n:
            raise ValueError(
                f"Number of labels is {len(names)}, but the silhouette of {points.n} rows needs "
                f"from 2 to {points.n - 1}"
            )
        return silhouettes(points, space, clusters)
