"""The rule that picks an assigner. It changes the speed, never the labels.

`thresholds` holds the crossovers, and `python -m benchmarks sweep` checks the rule as a whole.
"""

from __future__ import annotations

import numpy as np

from ckmeans import thresholds
from ckmeans._kernels.assign import direct, elkan, few_centers, hamerly, kdtree_build, scan
from ckmeans._kernels.assign.base import Pass
from ckmeans.assigners.base import Distance, MeanAssigner
from ckmeans.assigners.elkan import ElkanAssigner
from ckmeans.assigners.projected import ProjectedAssigner
from ckmeans.assigners.scan import grouped_bytes, scanner
from ckmeans.assigners.tree import TreeAssigner
from ckmeans.points import Points
from ckmeans.points.rows import is_column_major

ALGORITHMS = ("auto", "lloyd", "elkan", "tree")
_WIDEST_CODED = 1 << 22  # Past this, the codes' error bound does not hold.


def pick(
    points: Points, space: Distance, k: int, algorithm: str = "auto", reused: bool = True
) -> MeanAssigner:
    """Return an assigner, for many passes if it is to be `reused` and otherwise for one."""
    n, d = points.n, points.d
    kernel: Pass
    if points.sparse:
        kernel = hamerly.Hamerly(points.source, k)
    elif d > _WIDEST_CODED or (algorithm == "auto" and _is_tiny(n, d, k)):
        kernel = direct.Direct(points.source, k)
    elif takes_tree(points, k, algorithm, reused):
        spare = points.memory - _tree_bytes(points, k) if algorithm == "auto" and reused else 0
        return TreeAssigner(points, space, k, spare)
    elif (
        algorithm == "auto"
        and projection_pays(points, k, reused)
        and not (reused and _has_room_for_bounds(points, k))
    ):
        return ProjectedAssigner(points, space, k)
    elif algorithm == "auto" and not reused and _has_few_centers(points, k):
        kernel = few_centers.FewCenters(points.source, k)
    elif algorithm == "elkan" or _bounds_pay(points, k, reused):
        return ElkanAssigner(points, space, k, reused, algorithm != "lloyd")
    else:
        return scanner(points, space, k, reused, algorithm != "lloyd")
    return MeanAssigner(points, space, k, kernel)


def takes_tree(points: Points, k: int, algorithm: str, reused: bool) -> bool:
    wanted = algorithm == "tree" or (algorithm == "auto" and _tree_pays(points, k, reused))
    return wanted and _has_tree(points, k)


def _is_tiny(n: int, d: int, k: int) -> bool:
    return n < 12 or n * k * (d + 16) < thresholds.DIRECT_VALUES or (d >= 64 and n * k < 200)


def _has_few_centers(points: Points, k: int) -> bool:
    is_few = k <= thresholds.FEW_CENTERS_K and points.d >= thresholds.FEW_CENTERS_D
    return is_few and not is_column_major(points.values)  # Those are in tiles already.


def _tree_pays(points: Points, k: int, reused: bool) -> bool:
    """A tree needs enough levels, and enough centres, for the dimensions that the rows span."""
    if not reused:
        return (
            points.d <= 4
            and points.n >= 20_000
            and k >= thresholds.ONE_PASS_TREE_K * (points.d + 2)
        )
    if points.d > 16 or points.n < 1000 or k < 10:
        return False

    def pays(dimensions: float) -> bool:
        is_deep = _depth(points.n, k) >= 1.4 * dimensions
        return is_deep and bool(k >= thresholds.TREE_K * 2 ** (dimensions / 1.6))

    return pays(points.d) or (pays(points.d / 2.5) and points.d > 3 and pays(_spanned(points)))


def _spanned(points: Points) -> float:
    """Estimate how many dimensions the rows span: the participation ratio of their covariance."""
    sample = points.spaced(256).read()
    sample -= sample.mean(axis=0)
    sample /= np.abs(sample).max() or 1.0
    covariance = sample.T @ sample
    return float(np.trace(covariance) ** 2 / max(np.square(covariance).sum(), 1.0))


def projection_pays(points: Points, k: int, has_labels: bool) -> bool:
    """It needs many centres, and more if no last labels give it a distance to beat."""
    fewest = thresholds.PROJECTED_K if has_labels else thresholds.ONE_PASS_PROJECTED_K
    return k >= fewest and k * points.d >= 16_384 and points.n >= 200


def _has_room_for_bounds(points: Points, k: int) -> bool:
    return points.n * elkan.bounds_size(k) < 2 * points.memory


def _bounds_pay(points: Points, k: int, reused: bool) -> bool:
    """Taking rows one at a time wins when each needs much arithmetic, or tiles do not fit."""
    n, d = points.n, points.d
    if not reused:
        return d > scan.WIDEST_CODED or (d >= 256 and n < 16 * k)
    is_slow = scan.TILE_ROWS < 16 or (scan.TILE_ROWS < 32 and k >= 256)  # Skipping pays sooner.
    if d * (2 if is_slow else 1) >= thresholds.ELKAN_D and n * d >= 500_000:
        return True
    if n >= thresholds.GROUPED_N and grouped_bytes(points, k) <= points.memory:
        return False  # A scan can group its tiles.
    return k * (d - 16) >= thresholds.ELKAN_VALUES or (d >= 48 and n * d > points.memory)


def _depth(n: int, k: int) -> int:
    leaf_rows = min(max(n // (4 * k), 48), 128)
    return min((n // (2 * leaf_rows)).bit_length(), 20)


def _tree_bytes(points: Points, k: int) -> int:
    return kdtree_build.KdTree.size(points.n, points.d, _depth(points.n, k))


def _has_tree(points: Points, k: int) -> bool:
    """Build the rows' shared tree if it fits in the allowance."""
    if "tree" not in points.cache:
        if points.n >= 2**31 - 2**26:
            return False
        # Its row numbers and labels count among the few tens of bytes that every row may take.
        if _tree_bytes(points, k) > points.memory + 24 * points.n:
            return False
        points.stats()  # A tree can label a row without reading it, so check them all.
        points.cache["tree"] = kdtree_build.KdTree(points.pool, points.source, _depth(points.n, k))
    return True
