"""From a table's values to the points that are clustered."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ckmeans.arrays import Array
from ckmeans.estimators.archive import Record
from ckmeans.estimators.kmeans import KMeans
from ckmeans.segment.answers import CategoryFeature
from ckmeans.segment.features import Feature, Variable
from ckmeans.segment.numbers import NumberFeature

_BLOCK_CELLS = 1 << 17
_LEAST_SHARE_ANSWERED = 2 / 3
_LEAST_BOXES_SKIPPED = 6  # Whoever ticks none of so many boxes probably never saw them.
_MOST_SHARE_OF_WILD_ROWS = 0.1


@dataclass(frozen=True)
class Encoding(Record):
    """The columns that form the groups, in the table's order, and the variance of each."""

    features: list[Feature]
    importance: list[float]
    skips_missing: bool = True  # Or else a missing value counts as the column's mean.

    @property
    def width(self) -> int:
        return sum(feature.width for feature in self.features)

    def is_sound(self) -> bool:
        are_features = all(isinstance(feature, Feature) for feature in self.features)
        is_positive = all(0 < variance < math.inf for variance in self.importance)
        return are_features and is_positive and len(self.features) == len(self.importance)

    def points(self, columns: Sequence[Array], dtype: type[np.floating[Any]]) -> Array:
        """Return the rows as points, with each missing value at its column's mean."""
        pairs = zip(self.features, self.importance, strict=True)
        encoders = [feature.encoder(math.sqrt(variance), dtype) for feature, variance in pairs]
        points, spans = np.empty((len(columns[0]), self.width), dtype), self._spans()
        # In blocks that stay in cache, since every column writes a little to each row.
        step = 256 + _BLOCK_CELLS // self.width
        for start in range(0, len(points), step):
            rows = slice(start, start + step)
            for encode, values, span in zip(encoders, columns, spans, strict=True):
                points[rows, span] = encode(values[rows])
        return points

    def fill(self, points: Array, columns: Sequence[Array], model: KMeans) -> None:
        """Give missing values those of the centre that is nearest in the row's other columns.

        That centre is then the nearest in all columns too.
        """
        gaps = [f.is_missing(values) for f, values in zip(self.features, columns, strict=True)]
        pairs = [(gap, span) for gap, span in zip(gaps, self._spans(), strict=True) if gap.any()]
        if not (self.skips_missing and pairs):
            return
        changed = np.flatnonzero(np.logical_or.reduce([gap for gap, _ in pairs]))
        centers = model.cluster_centers_
        step = 1 + 16 * _BLOCK_CELLS // (len(centers) + self.width)
        for start in range(0, len(changed), step):
            rows = changed[start : start + step]
            errors = np.square(np.asarray(model.transform(points[rows])), dtype=np.float64)
            for gap, span in pairs:
                # The trace that stays settles ties, in favour of the most average centre.
                errors[gap[rows]] -= 0.999 * np.square(centers[:, span]).sum(axis=1)
            nearest = errors.argmin(axis=1)
            for gap, span in pairs:
                points[rows[gap[rows]], span] = centers[nearest[gap[rows]], span]

    def by_coordinate(self, flags: Array) -> Array:
        """Spread a flag for each column over that column's coordinates."""
        spread = np.empty(self.width, bool)
        for flag, span in zip(flags, self._spans(), strict=True):
            spread[span] = flag
        return spread

    def _spans(self) -> list[slice]:
        """Lay the features out by content, so that the columns' order and names have no effect."""
        spans, stop = [slice(0)] * len(self.features), 0
        for i in content_order(self.features):
            spans[i] = slice(stop, stop := stop + self.features[i].width)
        return spans


def content_order(features: Sequence[Feature]) -> list[int]:
    return sorted(range(len(features)), key=lambda i: features[i].content)


def odd_rows(variables: Sequence[Variable]) -> tuple[Array, Array]:
    """Mark the rows that lack much of what a full row has, and the few with wild values."""
    n_rows = len(variables[0].values)
    answered, is_wild = np.zeros(n_rows, np.int32), np.zeros(n_rows, bool)
    ticks = []
    for feature, values in variables:
        answered += ~feature.is_missing(values)
        if isinstance(feature, NumberFeature):
            is_wild |= feature.is_wild(values)
        elif isinstance(feature, CategoryFeature) and "" in feature.keys:
            ticks.append(values != feature.blank)
    if len(ticks) >= _LEAST_BOXES_SKIPPED:
        answered[~np.logical_or.reduce(ticks)] -= len(ticks)
    # Where questions are skipped by design, even a full row has gaps.
    full = np.searchsorted(np.cumsum(np.bincount(answered)), 0.9 * n_rows)
    is_sparse = answered < max(_LEAST_SHARE_ANSWERED * full, 1)
    return is_sparse, is_wild & (is_wild.mean() <= _MOST_SHARE_OF_WILD_ROWS)
