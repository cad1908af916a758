"""What a fit must know about all of its rows, whether they lie in one piece or in many."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ckmeans.points.rows import ColumnStats, Points


class Measured(NamedTuple):
    """`stats` are of the embedded rows, and `weight` is theirs in units of `weight_unit`."""

    n: int
    weight: float
    weight_unit: float
    all_float32: bool
    any_sparse: bool
    stats: ColumnStats

    @classmethod
    def of(cls, given: Points, embedded: Points) -> Measured:
        """Measure one piece. This checks that every value is usable."""
        kind = given.dtype == np.float32, given.sparse
        return cls(given.n, embedded.total_weight(), given.weight_unit, *kind, embedded.stats())

    @classmethod
    def pooled(cls, parts: list[Measured]) -> Measured:
        unit = max(part.weight_unit for part in parts) or 1.0
        weights = np.array([part.weight * (part.weight_unit / unit) for part in parts])
        shares, each = weights / (weights.sum() or 1.0), [part.stats for part in parts]
        means = np.array([stats.mean for stats in each])
        mean = shares @ means
        spreads = [stats.variance for stats in each] + np.square(means - mean).mean(axis=1)
        low = np.min([stats.low for stats in each], axis=0)
        high = np.max([stats.high for stats in each], axis=0)
        stats = ColumnStats(np.array([low, high, mean]), float(shares @ spreads))
        n, all_float32 = sum(part.n for part in parts), all(part.all_float32 for part in parts)
        any_sparse = any(part.any_sparse for part in parts)
        return cls(n, float(weights.sum()), unit, all_float32, any_sparse, stats)
