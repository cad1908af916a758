"""How one column becomes coordinates. Each adds about 1 to the total variance."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ckmeans.io.columns import Floats, Indices
from ckmeans.io.values import Answers

MOST_CATEGORIES = 52
MISSING_LABEL, OTHER_LABEL = "(missing)", "(other)"
# The variance of a 90:10 split. Scaling a more lopsided column up to 1 would put its few odd
# rows so far out that they got a group to themselves.
_LEAST_DIVERSITY = 0.18
_BLOCK_CELLS = 1 << 17


@dataclass(frozen=True)
class NumberFeature:
    """One coordinate: (value - mean) / scale. A missing value sits at the mean."""

    name: str
    mean: float
    deviation: float
    scale: float

    @classmethod
    def learn(cls, name: str, values: Floats, standardise: bool) -> NumberFeature:
        present = values[~np.isnan(values)]
        if not present.size or present.min() == present.max():
            return cls(name, float(present[0]) if present.size else 0.0, 0.0, 1.0)
        # Dividing by a power of two is exact, and keeps the squares in range.
        unit = float(np.ldexp(1.0, int(np.frexp(max(present.max(), -present.min()))[1]) - 1))
        present /= unit
        deviation = float(present.std()) * unit
        return cls(name, float(present.mean()) * unit, deviation, deviation if standardise else 1.0)

    @property
    def width(self) -> int:
        return 1

    def is_sound(self) -> bool:
        """Whether values read from a file could have come from `learn`."""
        is_finite = all(map(math.isfinite, (self.mean, self.deviation, self.scale)))
        return isinstance(self.name, str) and is_finite and self.scale > 0


@dataclass(frozen=True)
class TextFeature:
    """The categories are the corners of a regular simplex, so all are equally far apart.

    That is one-hot encoding, rotated to need one coordinate fewer. Rare answers past the first
    MOST_CATEGORIES share a last category, which has a label and a share but no key.
    """

    name: str
    keys: list[str]
    labels: list[str]
    shares: list[float]

    @classmethod
    def learn(cls, name: str, answers: Answers) -> TextFeature:
        kept = np.sort(np.argsort(-answers.counts, kind="stable")[:MOST_CATEGORIES])
        labels = [answers.labels[i] or MISSING_LABEL for i in kept]
        counts = answers.counts[kept].tolist()
        n_rows = len(answers.codes)
        if len(kept) < len(answers.keys):
            labels.append(OTHER_LABEL)
            counts.append(n_rows - sum(counts))
        return cls(name, [answers.keys[i] for i in kept], labels, [n / n_rows for n in counts])

    @property
    def width(self) -> int:
        return max(1, len(self.shares) - 1)

    @property
    def deviation(self) -> float:
        """The divisor of the one-hot coordinates."""
        return float(np.sqrt(max(1.0 - np.square(self.shares).sum(), _LEAST_DIVERSITY)))

    def is_sound(self) -> bool:
        is_text = all(isinstance(text, str) for text in [self.name, *self.keys, *self.labels])
        sizes_fit = len(self.keys) <= len(self.labels) == len(self.shares) <= MOST_CATEGORIES + 1
        return is_text and sizes_fit and math.isclose(math.fsum(self.shares), 1)

    def codes(self, answers: Answers) -> Indices:
        """Each row's category. Any other answer gets the code after the last key."""
        position = {key: i for i, key in enumerate(self.keys)}
        recode = np.array([position.get(key, len(self.keys)) for key in answers.keys], np.uint8)
        return recode[answers.codes]

    def corners(self) -> Floats:
        """The coordinates of each code, then a row of zeros: an unseen answer sits at the mean."""
        size = len(self.shares)
        corners = np.zeros((size + 1, self.width))
        for axis in range(1, size):  # Helmert's orthonormal contrasts.
            corners[:axis, axis - 1] = 1.0 / np.sqrt(axis * (axis + 1))
            corners[axis, axis - 1] = -axis / np.sqrt(axis * (axis + 1))
        corners[:size] -= np.asarray(self.shares) @ corners[:size]
        return corners / self.deviation


Feature = NumberFeature | TextFeature
# A feature with one table's values for it: numbers, or the codes of categories.
Variable = tuple[Feature, NDArray[Any]]


def encode(variables: Sequence[Variable], dtype: type[np.floating[Any]]) -> NDArray[Any]:
    """The rows as points. Neither the order nor the names of the columns affect the result."""
    ordered = sorted(variables, key=lambda variable: _content(variable[0]))
    stops = np.cumsum([feature.width for feature, _ in ordered]).tolist()
    corners = [
        f.corners().astype(dtype) if isinstance(f, TextFeature) else None for f, _ in ordered
    ]
    points = np.empty((len(ordered[0][1]), stops[-1]), dtype)
    # In blocks that stay in cache, since every column writes a little to each row.
    step = 256 + _BLOCK_CELLS // stops[-1]
    for start in range(0, len(points), step):
        rows = slice(start, start + step)
        for (feature, values), stop, lookup in zip(ordered, stops, corners, strict=True):
            if isinstance(feature, NumberFeature):
                scaled = (values[rows] - feature.mean) / feature.scale
                scaled[np.isnan(scaled)] = 0.0
                points[rows, stop - 1] = scaled
            elif lookup is not None:
                points[rows, stop - feature.width : stop] = lookup.take(values[rows], axis=0)
    return points


def _content(feature: Feature) -> tuple[list[float], list[str]]:
    if isinstance(feature, NumberFeature):
        return [0.0, feature.mean, feature.deviation], []
    return [1.0, *feature.shares], feature.keys
