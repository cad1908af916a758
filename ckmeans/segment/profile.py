"""What the rows of each group have in common, in the table's own units."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ckmeans.arrays import Array, Floats, Indices
from ckmeans.estimators.archive import Record
from ckmeans.segment.answers import CategoryFeature, ScaleFeature, one_hot_deviation
from ckmeans.segment.dates import DateFeature
from ckmeans.segment.features import Feature, Variable
from ckmeans.segment.numbers import NumberFeature
from ckmeans.segment.options import OptionsFeature, box_deviations
from ckmeans.segment.wording import format_means, format_share

# In standard deviations. Anything less is too slight to set a group apart.
_LEAST_CONTRAST = 0.25


@dataclass(frozen=True)
class Trait:
    """One column in one group, beside the same column in the whole table."""

    column: str
    contrast: float  # The distance between the two, in the column's standard deviations.
    value: float | str  # The mean, a date as YYYY-MM-DD, or the share of rows that give `answer`.
    overall: float | str
    answer: str | None = None  # The answer that the group gives most in excess of the table.

    @property
    def is_notable(self) -> bool:
        return self.contrast >= _LEAST_CONTRAST

    def __str__(self) -> str:
        level = self.cells()[0]
        return f"{level} {self.column}" if self.answer is None else f"{self.column} = {level}"

    def cells(self) -> tuple[str, str, str]:
        """The answer or a word for the level, and the two figures as text."""
        if isinstance(self.value, str) or isinstance(self.overall, str):
            value, overall = str(self.value), str(self.overall)
            return "late" if value > overall else "early", value, overall
        if self.answer is not None:
            return self.answer, format_share(self.value), format_share(self.overall)
        value, overall = format_means([self.value, self.overall])
        return "high" if self.value > self.overall else "low", value, overall


class Line(NamedTuple):
    """One figure of a column across the groups: its mean, or the share of an answer."""

    answer: str | None
    texts: list[str]  # For each group, and then for the whole table.
    contrasts: Floats  # For each group, with a sign.


@dataclass(frozen=True)
class Profile(Record):
    """One column in each group. NaN means that a group has no values."""

    feature: Feature
    figures: Floats  # A row for each group, then the whole table's: a mean, or each label's share.
    contrasts: Floats  # Each group's distance from the whole table, signed if it has a direction.

    def is_sound(self) -> bool:
        width = len(self._labels) or 1
        is_real = self.figures.dtype.kind == self.contrasts.dtype.kind == "f"
        shapes_fit = self.figures.shape == (self.contrasts.size + 1, width)
        return isinstance(self.feature, Feature) and is_real and shapes_fit

    @property
    def _labels(self) -> list[str]:
        return getattr(self.feature, "labels", [])

    def typical(self) -> list[float] | list[str | None]:
        """Each group's mean or commonest answer."""
        rows, labels, feature = self.figures[:-1], self._labels, self.feature
        if isinstance(feature, DateFeature):
            return [None if math.isnan(mean) else feature.shown(mean) for mean in rows[:, 0]]
        if isinstance(feature, NumberFeature):
            return [float(mean) for mean in rows[:, 0]]
        return [None if np.isnan(row).any() else labels[row.argmax()] for row in rows]

    def shares(self, group: int) -> dict[str, float]:
        """Each answer's share of a group. A column of numbers has none."""
        return dict(zip(self._labels, self.figures[group].tolist(), strict=False))

    def trait(self, group: int) -> Trait:
        feature, contrast = self.feature, abs(float(self.contrasts[group]))
        group = range(len(self.contrasts))[group]
        if isinstance(feature, NumberFeature):
            value, overall = self.figures[[group, -1], 0].tolist()
            if isinstance(feature, DateFeature):
                return Trait(feature.name, contrast, feature.shown(value), feature.shown(overall))
            return Trait(feature.name, contrast, value, overall)
        answers, shares = self._answers()
        excess = np.nan_to_num(shares[group] - shares[-1])
        if isinstance(feature, ScaleFeature):  # Only runs at the end that the group leans to.
            excess[np.arange(len(excess)) % 2 == (self.contrasts[group] > 0)] = -1
        elif isinstance(feature, OptionsFeature):  # What is ticked says more than what is not.
            excess[feature.width :] /= 2
        best = int(excess.argmax())
        value, overall = shares[[group, -1], best].tolist()
        return Trait(feature.name, contrast, value, overall, answers[best])

    def lines(self, answers: Sequence[str | None] | None = None) -> list[Line]:
        """Return the column's mean, or the shares of these answers, by default of its labels."""
        feature, means = self.feature, self.figures[:, 0].tolist()
        if isinstance(feature, DateFeature):
            return [Line(None, [feature.shown(mean) for mean in means], self.contrasts)]
        if isinstance(feature, NumberFeature):
            return [Line(None, format_means(means), self.contrasts)]
        names, shares = self._answers() if answers else (self._labels, self.figures)
        spreads = np.sqrt(np.maximum(shares[-1] * (1 - shares[-1]), 0.05))
        contrasts = np.nan_to_num((shares[:-1] - shares[-1]) / spreads)
        return [
            Line(name, [*map(format_share, shares[:, i])], contrasts[:, i])
            for i, name in enumerate(names)
            if not answers or name in answers
        ]

    def main_lines(self) -> list[Line]:
        """Return as few lines as tell the column's story."""
        if isinstance(self.feature, ScaleFeature) and len(self._labels) > 1:
            high_ends = self.lines(self._answers()[0][::2])
            return [max(high_ends, key=lambda line: np.square(line.contrasts).sum())]
        lines, commonest = self.lines(), np.argsort(self.figures[-1], kind="stable")[::-1]
        is_two_way = self.figures[-1, commonest[:2]].sum() > 0.9
        is_category = isinstance(self.feature, CategoryFeature)
        return [lines[commonest[0]]] if is_category and is_two_way else lines

    def _answers(self) -> tuple[list[str], Floats]:
        """Return what a trait can name, and the shares of each.

        For a scale those are, for each cut, the run of steps above it and the run below.
        """
        labels, shares = self._labels, self.figures
        if isinstance(self.feature, OptionsFeature):
            return labels + [f"not {label}" for label in labels], np.hstack([shares, 1 - shares])
        if not isinstance(self.feature, ScaleFeature) or len(labels) < 2:
            return labels, shares
        names, totals = [], []
        for cut in range(1, len(labels)):
            names += [_run_name(labels[cut:], f"{labels[cut]} or higher")]
            names += [_run_name(labels[:cut], f"{labels[cut - 1]} or lower")]
            totals += [shares[:, cut:].sum(axis=1), shares[:, :cut].sum(axis=1)]
        return names, np.column_stack(totals)


def _run_name(labels: list[str], if_long: str) -> str:
    return " or ".join(labels) if len(labels) <= 2 else if_long


def summarise(variable: Variable, groups: Indices, k: int, weights: Floats | None) -> Profile:
    """Describe each group by its rows that have a value."""
    feature, values = variable
    if isinstance(feature, CategoryFeature):
        size = len(feature.labels) + 1
        totals = np.bincount(groups * size + values, weights, k * size).reshape(k, size)[:, :-1]
        return of_answers(feature, _ratios(totals, totals.sum(axis=1)))
    bins = np.where(feature.is_missing(values), k, groups)
    answered = np.bincount(bins, weights, k)[:k]

    def means(column: Array) -> Floats:
        sums = np.bincount(bins, column if weights is None else column * weights, k)[:k]
        return _ratios(sums[:, None], answered)

    if not isinstance(feature, NumberFeature):
        shares = np.hstack([means(box) for box in values.T])
        gaps = np.nan_to_num(np.abs(shares[:-1] - shares[-1]) / box_deviations(shares[-1]))
        return Profile(feature, shares, gaps.max(axis=1))
    figures = means(values)
    if feature.least < 0 < feature.most:  # What is left when sums cancel is rounding.
        figures[np.abs(figures) < 1e-12 * (feature.most - feature.least)] = 0
    plain = of_means(feature, figures)
    if not (feature.log_unit or feature.is_wild(values).any()):
        return plain
    # Measured as the groups were formed, unless a few large values make the means say otherwise.
    scores = means(feature.standardised(values))[:, 0]
    contrasts = np.nan_to_num(scores[:-1] - scores[-1])
    return Profile(feature, figures, np.where(contrasts * plain.contrasts > 0, contrasts, 0.0))


def of_means(feature: NumberFeature, figures: Floats) -> Profile:
    gaps = np.nan_to_num(figures[:-1, 0] - figures[-1, 0])
    return Profile(feature, figures, gaps / (feature.deviation or math.inf))


def of_answers(feature: CategoryFeature, shares: Floats) -> Profile:
    excess, overall = np.nan_to_num(shares[:-1] - shares[-1]), np.nan_to_num(shares[-1])
    if isinstance(feature, ScaleFeature):
        return Profile(feature, shares, (excess * feature.standardised(overall)).sum(axis=1))
    return Profile(feature, shares, np.linalg.norm(excess, axis=1) / one_hot_deviation(overall))


def _ratios(sums: Array, totals: Array) -> Floats:
    """Return each group's row of sums over its total, and then the same for all groups."""
    with np.errstate(invalid="ignore"):
        ratios: Floats = np.vstack([sums / totals[:, None], sums.sum(axis=0) / totals.sum()])
    return ratios


def notable(traits: Sequence[Trait], most: int) -> list[Trait]:
    """The traits that most set a group apart, strongest first."""
    ranked = sorted(traits, key=lambda trait: (-round(trait.contrast, 9), trait.column))
    return [trait for trait in ranked[:most] if trait.is_notable]
