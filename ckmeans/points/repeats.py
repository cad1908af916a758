"""Merge equal rows into weights, where there are enough of them to pay: pixels, counts, codes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ckmeans._kernels.rows.deduplicate import DistinctRows
from ckmeans.arrays import Array, Floats, Labels
from ckmeans.points.rows import Points

_FEWEST_ROWS = 30_000
_MOST_COLUMNS = 8
_SAMPLE = 3000


class Merged(NamedTuple):
    points: Points
    table: DistinctRows

    def spread(self, labels: Labels) -> Labels:
        """Return the labels of the original rows."""
        return self.table.spread(self.points.pool, labels)

    def sizes(self, labels: Labels, weights: Floats) -> Array:
        """Return how many of the original rows are in the clusters that have these weights."""
        if self.points.weights is self.table.counts:
            return weights
        return np.bincount(labels, self.table.counts, len(weights))


def merge_repeats(points: Points, fewest: int) -> Merged | None:
    """Return the distinct rows, if they are few compared with all rows but at least `fewest`."""
    if points.sparse or points.d > _MOST_COLUMNS or not _FEWEST_ROWS <= points.n < 2**31:
        return None
    # A multiplicative step spreads the sample without the regular stride of an image's lines.
    sample = points.take(np.arange(_SAMPLE) * 2654435761 % points.n)
    counts = DistinctRows(points.pool, sample.source, _SAMPLE).counts
    once, twice = np.count_nonzero(counts == 1), np.count_nonzero(counts == 2)
    if len(counts) + once * once / (2 * twice + 1) > points.n / 4:  # Chao's estimate.
        return None
    # That estimate is often low. Up to half the rows still pay, if their copy is small.
    table = DistinctRows(points.pool, points.source, points.n // (2 if points.d <= 4 else 3))
    if table.first_rows is None or len(table.first_rows) < fewest:
        return None
    weights = table.counts
    if points.weights is not None:
        numbers = table.spread(points.pool, np.arange(len(weights), dtype=np.int32))
        weights = np.bincount(numbers, points.weights).astype(np.float64, copy=False)
    return Merged(points.holding(points.read(table.first_rows), weights), table)
