"""What the rows of each group have in common."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ckmeans.io.columns import Floats, Indices
from ckmeans.segment.features import Feature, NumberFeature, TextFeature, Variable

# In standard deviations. Anything less is too slight to set a group apart.
_LEAST_CONTRAST = 0.25


@dataclass(frozen=True)
class Trait:
    """One column in one group, beside the same column in the whole table."""

    column: str
    contrast: float  # The distance between the two, in the column's standard deviations.
    value: float  # The mean, or the share of rows that give `answer`.
    overall: float
    answer: str | None = None  # The answer that the group gives most in excess of the table.

    @property
    def is_notable(self) -> bool:
        return self.contrast >= _LEAST_CONTRAST

    def __str__(self) -> str:
        if self.answer is None:
            return f"{'high' if self.value > self.overall else 'low'} {self.column}"
        return f"{self.column} = {self.answer}"


def summarise(variables: Sequence[Variable], groups: Indices, k: int) -> list[Floats]:
    """For each column, k means in its own units, or k rows of shares. NaN means no values."""
    groups = groups.astype(np.intp)
    summaries: list[Floats] = []
    with np.errstate(invalid="ignore"):
        for feature, values in variables:
            if isinstance(feature, NumberFeature):
                bins = np.where(np.isnan(values), k, groups)
                sums = np.bincount(bins, values, minlength=k)[:k]
                summaries.append(sums / np.bincount(bins, minlength=k)[:k])
            else:
                size = len(feature.shares)
                counts = np.bincount(groups * size + values, minlength=k * size).reshape(k, size)
                summaries.append(counts / counts.sum(axis=1, keepdims=True))
    return summaries


def trait(feature: Feature, summary: Floats, group: int) -> Trait:
    if isinstance(feature, TextFeature):
        excess = np.nan_to_num(summary[group] - feature.shares)
        best = int(excess.argmax())
        contrast = float(np.linalg.norm(excess)) / feature.deviation
        share = float(summary[group, best])
        return Trait(feature.name, contrast, share, feature.shares[best], feature.labels[best])
    mean = float(summary[group])
    is_known = feature.deviation > 0 and not np.isnan(mean)
    contrast = abs(mean - feature.mean) / feature.deviation if is_known else 0.0
    return Trait(feature.name, contrast, mean, feature.mean)


def typical(feature: Feature, summary: Floats) -> list[float] | list[str | None]:
    """Each group's mean or commonest answer."""
    if isinstance(feature, NumberFeature):
        return [float(mean) for mean in summary]
    return [None if np.isnan(row).any() else feature.labels[row.argmax()] for row in summary]


def notable(traits: Sequence[Trait], most: int) -> list[Trait]:
    """The traits that most set a group apart, strongest first."""
    ranked = sorted(traits, key=lambda trait: (-round(trait.contrast, 9), trait.column))
    return [trait for trait in ranked[:most] if trait.is_notable]


def format_number(value: float) -> str:
    """Three significant digits, or all the whole ones."""
    if not np.isfinite(value):
        return "-"
    if 1000 <= abs(value) < 1e15:
        return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:.0f}"
    return f"{value:.3g}" if abs(value) < 999.5 or abs(value) >= 1e15 else f"{value:.0f}"
