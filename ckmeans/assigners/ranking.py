"""The rule that picks a way to find each dense row's few nearest centres."""

from __future__ import annotations

import numpy as np

from ckmeans import thresholds
from ckmeans._kernels.assign import elkan
from ckmeans._kernels.distance import kdtree_top_k, top_k
from ckmeans.arrays import Floats, Labels
from ckmeans.points import Points
from ckmeans.points.rows import LARGEST

_PILOT_ROWS = 48
_FEW_PAIRS = 400  # However wide, they take less than encoding does.


def center_tree_pays(points: Points, k: int, count: int) -> bool:
    return (
        points.d <= 8 and k >= (thresholds.CENTER_TREE_K + 4 * count) << points.d and points.n >= 64
    )


def shortlist_pays(points: Points, stored: object, count: int) -> bool:
    """Converting and encoding many centres takes longer than a few rows' products with them."""
    if not (type(stored) is np.ndarray and stored.ndim == 2 and stored.flags.carray):
        return False
    is_few = points.n <= thresholds.SHORTLIST_N and 4 * points.n * count <= len(stored)
    return (
        is_few
        and stored.size >= 8192
        and stored.dtype in (np.float32, np.float64)
        and not points.sparse
    )


def rank_centers(points: Points, centers: Floats, count: int) -> tuple[Labels, Floats]:
    """Return the `count` nearest centres in order, and the squared distances to them."""
    pool, (k, d) = points.pool, centers.shape
    if center_tree_pays(points, k, count) and np.abs(centers).max() < LARGEST:
        return kdtree_top_k.nearest(pool, points.source, centers, count)
    is_short = k * (d + 40) * (points.n / (points.n + 100)) <= thresholds.DIRECT_RANKING_VALUES
    if is_short or points.n * k <= _FEW_PAIRS:
        return top_k.nearest_directly(pool, points.source, centers, count)
    int8 = elkan.HAS_INT8 and d >= 48
    if int8 and points.n >= 20 * _PILOT_ROWS:
        sample = points.spaced(_PILOT_ROWS)
        rechecks = top_k.nearest(pool, sample.source, centers, count, True)[2] / _PILOT_ROWS
        int8 = rechecks < 1.3 * count + k / 100
    return top_k.nearest(pool, points.source, centers, count, int8)[:2]
