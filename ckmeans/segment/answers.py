"""Columns in which each row gives one answer: unordered categories, and steps of a scale."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ckmeans.arrays import Array, Floats
from ckmeans.exceptions import warn
from ckmeans.io.cells import count, quote
from ckmeans.io.table import Table
from ckmeans.io.values import Answers, read_answers
from ckmeans.segment.features import Encoder, Feature, are_text
from ckmeans.segment.numbers import CAP
from ckmeans.segment.scales import is_non_answer, is_refusal

MOST_CATEGORIES = 52
_BLANK_LABEL, _OTHER_LABEL = "(missing)", "(other)"
# The variance of a 90:10 split. Scaling a more lopsided column up to 1 would put its few odd
# rows so far out that they got a group to themselves.
LEAST_DIVERSITY = 0.18


@dataclass(frozen=True)
class CategoryFeature(Feature):
    """The categories are the corners of a regular simplex, so all are equally far apart.

    That is one-hot encoding, rotated to need one coordinate fewer. Rare answers past the first
    MOST_CATEGORIES share a last category, which has a label and a share but no key. The values
    are positions in `labels`, and the one past the end means missing.
    """

    use: ClassVar[str] = "category"
    keys: list[str]
    labels: list[str]
    shares: list[float]
    blank: int  # The value of a blank cell, which for a box that is ticked or not is an answer.
    non_answers: list[str]  # Further keys that the fit took as missing.

    @property
    def width(self) -> int:
        return max(1, len(self.shares) - 1)

    @property
    def content(self) -> tuple[list[float], list[str]]:
        return [1.0, *self.shares], self.keys

    def is_sound(self) -> bool:
        size = len(self.labels)
        sizes_fit = len(self.keys) <= size == len(self.shares) and self.blank in range(size + 1)
        is_text = are_text(self.name, *self.keys, *self.labels, *self.non_answers)
        return is_text and sizes_fit and size < 255 and math.isclose(math.fsum(self.shares), 1)

    def read(self, table: Table, name: str) -> Array:
        answers = read_answers(table, name, frozenset(self.keys))
        if len(self.keys) == len(self.labels):  # Or else they join the rare answers.
            warn_of_unseen(name, answers, [self._is_unseen(key) for key in answers.keys])
        return self.codes(answers)

    def _is_unseen(self, key: str) -> bool:
        return bool(key) and key not in self.keys + self.non_answers and not is_refusal(key)

    def codes(self, answers: Answers) -> Array:
        position = {key: i for i, key in enumerate(self.keys)} | {"": self.blank}
        position |= dict.fromkeys(self.non_answers, len(self.labels))
        recode = np.array([position.get(key, len(self.keys)) for key in answers.keys], np.uint8)
        return recode[answers.codes]

    def is_missing(self, values: Array) -> Array:
        is_missing: Array = values == len(self.labels)
        return is_missing

    def encoder(self, factor: float, dtype: type[np.floating[Any]]) -> Encoder:
        lookup = np.vstack([self._corners() * factor, np.zeros(self.width)]).astype(dtype)
        return lambda values: lookup.take(values, axis=0)

    def _corners(self) -> Floats:
        size = len(self.shares)
        corners = np.zeros((size, self.width))
        for axis in range(1, size):  # Helmert's orthonormal contrasts.
            corners[:axis, axis - 1] = 1.0 / np.sqrt(axis * (axis + 1))
            corners[axis, axis - 1] = -axis / np.sqrt(axis * (axis + 1))
        corners -= np.asarray(self.shares) @ corners
        return corners / one_hot_deviation(np.asarray(self.shares))


@dataclass(frozen=True)
class ScaleFeature(CategoryFeature):
    """Answers from low to high, which take one coordinate as their `steps` would as numbers."""

    use: ClassVar[str] = "scale"
    steps: list[float]

    @property
    def width(self) -> int:
        return 1

    def is_sound(self) -> bool:
        sizes_fit = len(self.keys) == len(self.labels) == len(self.steps)
        is_finite = all(map(math.isfinite, self.steps))
        return super().is_sound() and sizes_fit and is_finite

    def _is_unseen(self, key: str) -> bool:
        return super()._is_unseen(key) and not is_non_answer(key)

    def standardised(self, shares: Floats) -> Floats:
        """Return the steps in standard deviations, for answers given in these shares."""
        offsets = np.asarray(self.steps) - (shares * self.steps).sum()
        steps: Floats = offsets / (math.sqrt((shares * offsets**2).sum()) or 1.0)
        return steps

    def _corners(self) -> Floats:
        return self.standardised(np.asarray(self.shares)).clip(-CAP, CAP)[:, None]


def one_hot_deviation(shares: Floats) -> float:
    return float(np.sqrt(max(1.0 - np.square(shares).sum(), LEAST_DIVERSITY)))


def learn_categories(
    name: str, answers: Answers, weights: Floats | None, keep_refusals: bool
) -> CategoryFeature:
    """Where there is only one answer, as for a box to tick, a blank is the other."""
    totals, keys = answer_weights(answers, weights), answers.keys
    blank_is_answer = keys[0] == "" and len(keys) <= 2
    refusals = [] if keep_refusals else [key for key in keys if is_refusal(key)]
    if len(set(keys) - {"", *refusals}) < 2:
        refusals = []
    given = np.flatnonzero([(bool(key) or blank_is_answer) and key not in refusals for key in keys])
    kept = np.sort(given[np.argsort(-totals[given], kind="stable")[:MOST_CATEGORIES]])
    labels, parts = [answers.labels[i] or _BLANK_LABEL for i in kept], totals[kept]
    if len(kept) < len(given):
        labels.append(_OTHER_LABEL)
        parts = np.append(parts, totals[np.setdiff1d(given, kept)].sum())
    blank = 0 if blank_is_answer else len(labels)
    return CategoryFeature(name, [keys[i] for i in kept], labels, _shares(parts), blank, refusals)


def learn_scale(
    name: str, answers: Answers, weights: Floats | None, steps: dict[str, tuple[float, str]]
) -> ScaleFeature:
    """`steps` has each key's number and label, from low to high."""
    totals = dict(zip(answers.keys, answer_weights(answers, weights), strict=True))
    shares = _shares(np.array([totals.get(key, 0.0) for key in steps]))
    numbers, labels = map(list, zip(*steps.values(), strict=True))
    off_scale = [key for key in answers.keys if key and key not in steps]
    return ScaleFeature(name, list(steps), labels, shares, len(steps), off_scale, numbers)


def answer_weights(answers: Answers, weights: Floats | None) -> Floats:
    totals = answers.counts if weights is None else np.bincount(answers.codes, weights)
    return np.asarray(totals, np.float64)


def _shares(totals: Floats) -> list[float]:
    totals = totals if totals.any() else np.ones(len(totals))
    return [float(share) for share in totals / totals.sum()]


def warn_of_unseen(name: str, answers: Answers, is_unseen: list[bool]) -> None:
    if any(is_unseen):
        warn(
            f"column {quote(name)} has an answer that the model never saw, such as "
            f"{quote(answers.labels[is_unseen.index(True)])}, "
            f"in {count(int(answers.counts[is_unseen].sum()), 'row')}; it counts as missing",
            UserWarning,
        )
