"""Policy for thousands of centres: how many principal axes screen them, and in how many bits."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ckmeans import thresholds
from ckmeans._kernels.assign import elkan, projected
from ckmeans._kernels.assign.base import Pass
from ckmeans._kernels.screen import axes as linear_algebra
from ckmeans.arrays import Array, Floats, Labels
from ckmeans.assigners.base import Distance, MeanAssigner
from ckmeans.points import Points

_PILOT_ROWS = 96
_AXES_SAMPLE = 1024  # Centres.
_AXES_COUNTS = (7, 15, 31, 47, 63, 95, 127, 191, 255)  # The rest fills the last word.
_WIDEST_PROJECTED = 4096


class Screen(NamedTuple):
    axes: Floats | None
    int8: bool
    reduced_int8: bool


class ProjectedAssigner(MeanAssigner):
    def __init__(self, points: Points, space: Distance, k: int) -> None:
        super().__init__(points, space, k, Pass(points.source, k))  # Until the centres are known.

    def assign(self, centers: Floats) -> int:
        if not self.kernel.passes:
            self.kernel = projected_scan(self.points, centers, None)
            self.labels = self.kernel.labels
        return super().assign(centers)


def projected_scan(points: Points, centers: Floats, hints: Labels | None) -> Pass:
    """Return a kernel whose screen suits centres like these. It goes on from any `hints`."""
    kernel = projected.ProjectedScan(points.source, len(centers), *_choose(points, centers, hints))
    if hints is not None:
        kernel.adopt(hints)
    return kernel


def _choose(points: Points, centers: Floats, hints: Labels | None) -> Screen:
    """Choose by the counted work of trials on a few rows."""
    (k, d), rows = centers.shape, np.linspace(0, points.n - 1, _PILOT_ROWS).astype(np.intp)
    sample = points.take(rows)
    sample.source.share_frame(points.source)

    def cycles(screen: Screen) -> float:
        """Estimate a row's time from the work that a trial counts."""
        kernel = projected.ProjectedScan(sample.source, k, *screen)
        if hints is not None:
            kernel.adopt(hints[rows])
        kernel.run(points.pool, centers)
        p = 0 if screen.axes is None else len(screen.axes) + 1
        words = (p or d) / (4 if (screen.reduced_int8 if p else screen.int8) else 2)
        product = 10 + d / (32 if screen.int8 else 16)
        checks = kernel.compared * product + kernel.rechecks * (60 + d)
        return float((k * (words + 3) + p * d) / 32 + checks / _PILOT_ROWS)

    plain = Screen(None, elkan.HAS_INT8 and d >= 20, False)
    if points.n < 20 * _PILOT_ROWS:
        return plain
    least = cycles(plain)
    if plain.int8 and least > 1.5 * k * (d / 4 + 3) / 32:
        wide = plain._replace(int8=False)
        least, plain = min((least, plain), (cycles(wide), wide))
    if points.n * k < thresholds.AXES_PAIRS_PER_COLUMN * d or not 32 <= d <= _WIDEST_PROJECTED:
        return plain
    counts = [p for p in _AXES_COUNTS if p < d / (2 if hints is None else 2.6)]
    axes, best, last = _principal_axes(points, centers, counts[-1]), plain, np.inf
    # A trial costs most where axes are too few, so go down from the most until it stops paying.
    for p in reversed(counts):
        screens = [
            Screen(_mixed(axes[:p]), plain.int8, int8) for int8 in {elkan.HAS_INT8, plain.int8}
        ]
        cost, screen = min(((cycles(each), each) for each in screens), key=lambda pair: pair[0])
        if cost >= last:
            break
        if cost < least:
            least, best = cost, screen
        last = cost
    return best


def _principal_axes(points: Points, centers: Floats, count: int) -> Floats:
    """Return about the centres' first principal axes, by two steps of subspace iteration."""
    sample: Array = centers[:: max(len(centers) // _AXES_SAMPLE, 1)]
    sample = sample - sample.mean(axis=0)
    sample = (sample / (np.abs(sample).max() or 1.0)).astype(np.float32)
    scatter = linear_algebra.product(points.pool, sample.T, sample)
    axes = np.resize(sample[:: max(len(sample) // count, 1)], (count, points.d))
    for _ in range(2):
        axes = linear_algebra.orthonormal(linear_algebra.product(points.pool, axes, scatter))
    return axes


def _mixed(axes: Floats) -> Floats:
    """Rotate the axes within their span. Coordinates of even size make more exact codes."""
    axes, half = axes.copy(), len(axes) // 2
    for _ in range(half.bit_length() + 1):
        first, second = axes[:half] * 0.5**0.5, axes[half : 2 * half] * 0.5**0.5
        axes[: 2 * half : 2], axes[1 : 2 * half : 2] = first + second, first - second
    return axes
