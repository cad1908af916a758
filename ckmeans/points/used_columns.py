"""Leave out the columns that neither sparse rows nor their centres use: most, for hashed text.

Such a column adds nothing to any distance, and stays zero in every mean.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from ckmeans._kernels.rows import sparse_statistics
from ckmeans.arrays import Array
from ckmeans.points.convert import as_centers, as_dense
from ckmeans.points.rows import Points

# Narrower sparse rows have their ties settled as dense rows do, by sums that depend on the places
# of the columns (NARROW_SPARSE in exact.pxd). So wide rows must stay at least this wide.
FEWEST_COLUMNS = 513
FIT_PASSES = 256  # About how often a fit goes over the columns of a centre, all centres together.


def on_used_columns(points: Points, k: int, all_centers: Iterable[Any]) -> Points:
    """Return the rows with fewer columns, which `kept` lists, or as they are if that gains little.

    Every column that one of the given arrays of centres uses is kept.
    """
    matrix, d = points.values, points.d
    if not (points.sparse and d >= 2 * FEWEST_COLUMNS and k * d >= 4 * matrix.nnz):
        return points
    used = np.zeros(d, np.bool_)
    used[matrix.indices] = True
    for given in all_centers:
        centers = _as_floats(given, "the centres")
        if centers.shape[1:] != (d,):  # The caller's own check will say so.
            return points
        sparse_statistics.mark_used(points.pool, centers, used)
    if np.count_nonzero(used) < FEWEST_COLUMNS:
        used[:FEWEST_COLUMNS] = True
    kept = np.flatnonzero(used)
    if 4 * len(kept) > 3 * d:
        return points
    places = np.empty(d, np.int32)
    places[kept] = np.arange(len(kept))
    parts = matrix.data, places.take(matrix.indices), matrix.indptr
    narrow = points.holding(type(matrix)(parts, shape=(points.n, len(kept))), points.weights)
    narrow.kept = kept
    return narrow


def narrowed(centers: Any, points: Points, name: str) -> Any:
    """Return centres that `on_used_columns` was given, in the columns that it kept."""
    if points.kept is None:
        return centers
    whole = _as_floats(centers, name)
    narrow = sparse_statistics.take_columns(points.pool, whole, points.kept)
    if not np.isfinite(narrow).all():
        as_centers(whole, (len(whole), whole.shape[1]), name)  # It names the caller's column.
    return narrow


def widened(centers: Array, points: Points, d: int) -> Array:
    """Return centres of these rows in all of the caller's d columns."""
    if points.kept is None:
        return centers
    whole = np.zeros((len(centers), d), centers.dtype)
    for row, center in zip(whole, centers, strict=True):  # Several times as fast as all at once.
        row[points.kept] = center
    return whole


def _as_floats(centers: Any, name: str) -> Array:
    dense = as_dense(centers, name)
    return np.require(dense, np.float32 if dense.dtype == np.float32 else np.float64, ["C", "A"])
