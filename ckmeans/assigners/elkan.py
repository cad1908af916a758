"""Policy for wide rows: how many bits their codes have, and when bounds are worth keeping."""

from __future__ import annotations

from typing import NamedTuple

from ckmeans import thresholds
from ckmeans._kernels.assign import elkan
from ckmeans.arrays import Array, Floats
from ckmeans.assigners.base import Distance, MeanAssigner
from ckmeans.points import Points

_PILOT_ROWS = 96


class Codes(NamedTuple):
    int8: bool
    store: Array


def codes_of(points: Points, k: int, keep: bool = True, int8: bool = True) -> Codes:
    """Return the rows' shared store of codes. It leaves room for bounds, or half the allowance."""
    codes: Codes | None = points.cache.get("codes")
    if codes is None or (codes.int8 and not int8):
        int8 &= elkan.HAS_INT8
        room = max(points.memory - points.n * elkan.bounds_size(k), points.memory // 2)
        codes = Codes(int8, elkan.new_store(points.n, points.d, int8, room if keep else 0))
        if keep:
            points.cache["codes"] = codes
    return codes


class ElkanAssigner(MeanAssigner):
    """Screens with 8-bit codes where the processor has them, until they prove too coarse."""

    kernel: elkan.Elkan

    def __init__(
        self, points: Points, space: Distance, k: int, reused: bool, bounded: bool
    ) -> None:
        self._reused = reused
        # While many rows move, so do the centres, and bounds would cost more than they save.
        self._few_moves = (
            points.n * (points.d / 400 if points.d < 160 else 2) if reused and bounded else -1
        )
        self._codes = codes_of(
            points, k, reused, int8=points.d * (k + 64) >= thresholds.INT8_VALUES
        )
        super().__init__(points, space, k, elkan.Elkan(points.source, k, *self._codes))

    def assign(self, centers: Floats) -> int:
        kernel, points = self.kernel, self.points
        if self._codes.int8 and self._too_coarse(centers):
            self._codes = codes_of(points, self.k, self._reused, int8=False)
            kernel.recode(*self._codes)
        if not kernel.keeps_bounds and kernel.passes > 0 and kernel.moved < self._few_moves:
            kernel.keep_bounds(max(points.memory - self._codes.store.nbytes, 0))
        elif kernel.keeps_bounds and kernel.relative_cost() > 1.4:
            self._few_moves = kernel.moved / 4
            kernel.drop_bounds()
        return super().assign(centers)

    def _too_coarse(self, centers: Floats) -> bool:
        """Say whether rechecks in float64 cost more than 16-bit codes would."""
        kernel, points, rows = self.kernel, self.points, self.points.n
        if kernel.passes == 0:
            if rows < 50 * _PILOT_ROWS:
                return False
            sample = points.spaced(_PILOT_ROWS)
            kernel = elkan.Elkan(sample.source, self.k, *codes_of(sample, self.k, False))
            kernel.run(points.pool, centers)
            rows = _PILOT_ROWS
        return kernel.rechecks > rows * 0.4 + kernel.rescans * self.k / 100
