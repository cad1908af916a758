"""Cells that list the options ticked under "tick all that apply"."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ckmeans.arrays import Array, Floats
from ckmeans.io.cells import answer_key
from ckmeans.io.table import Table
from ckmeans.io.values import Answers, read_answers
from ckmeans.segment.answers import (
    LEAST_DIVERSITY,
    MOST_CATEGORIES,
    answer_weights,
    warn_of_unseen,
)
from ckmeans.segment.features import Encoder, Feature, are_text

# An option runs up to the next separator that is not within brackets.
_OPTION = {mark: re.compile(rf"(?:\([^()]*\)|[^{mark}])+") for mark in ";|,"}
_LEAST_SHARE_WITH_SEVERAL = 0.05
_LEAST_SHARE_OF_AN_OPTION = 0.01  # Rarer ones were written in.
_LEAST_SHARE_OF_TICKS_KEPT = 0.8


@dataclass(frozen=True)
class OptionsFeature(Feature):
    """One box for each option. A row's value is a row of 0 and 1, or of -1 if its cell is blank."""

    use: ClassVar[str] = "options"
    separator: str
    keys: list[str]
    labels: list[str]
    shares: list[float]

    @property
    def width(self) -> int:
        return len(self.keys)

    @property
    def content(self) -> tuple[list[float], list[str]]:
        return [2.0, *self.shares], self.keys

    def is_sound(self) -> bool:
        sizes_fit = 0 < len(self.keys) == len(self.labels) == len(self.shares)
        is_text = are_text(self.name, *self.keys, *self.labels) and self.separator in _OPTION
        return sizes_fit and is_text and all(0 <= share <= 1 for share in self.shares)

    def read(self, table: Table, name: str) -> Array:
        answers = read_answers(table, name)
        boxes = _boxes(answers, self.separator, self.keys)
        is_unseen: Any = ~boxes.any(axis=1)
        if 2 * answers.counts[is_unseen].sum() > len(answers.codes):  # A few were written in.
            warn_of_unseen(name, answers, is_unseen.tolist())
            boxes[is_unseen] = -1
        return boxes[answers.codes]

    def is_missing(self, values: Array) -> Array:
        return values[:, 0] < 0

    def encoder(self, factor: float, dtype: type[np.floating[Any]]) -> Encoder:
        shares = np.asarray(self.shares)
        factors = factor / (box_deviations(shares) * np.sqrt(self.width))
        return lambda values: np.where(values < 0, 0.0, (values - shares) * factors)


def box_deviations(shares: Floats) -> Floats:
    return np.sqrt(np.maximum(shares * (1 - shares), LEAST_DIVERSITY / 2))


def learn_options(
    name: str, answers: Answers, weights: Floats | None
) -> tuple[OptionsFeature, Array] | None:
    """Return the feature and its values, if the cells combine a few options in many ways."""
    for separator in _OPTION:
        if options := _common_options(answers, separator):
            keys = sorted(options)
            boxes = _boxes(answers, separator, keys)
            totals = answer_weights(answers, weights)[:, None] * (boxes >= 0)
            shares = (totals * boxes).sum(axis=0) / np.maximum(totals.sum(axis=0), 1e-300)
            labels = [options[key] for key in keys]
            feature = OptionsFeature(name, separator, keys, labels, shares.tolist())
            return feature, boxes[answers.codes]
    return None


def _split(cell: str, separator: str) -> list[str]:
    """A list as Python or JSON writes it loses its brackets and quotes."""
    is_list = cell.startswith("[") and cell.endswith("]")
    parts = _OPTION[separator].findall(cell[1:-1] if is_list else cell)
    return list(filter(None, (part.strip(" '\"" if is_list else " ") for part in parts)))


def _common_options(answers: Answers, separator: str) -> dict[str, str]:
    """Return the options' labels by key, or none for cells such as "Reno, NV" or prose."""
    n_given = int(answers.counts[answers.keys[0] == "" :].sum())
    has_several = np.array([separator in label for label in answers.labels])
    if answers.counts[has_several].sum() < max(_LEAST_SHARE_WITH_SEVERAL * n_given, 1):
        return {}
    cells = [_split(label, separator) for label in answers.labels]
    spellings: Counter[str] = Counter()
    for cell, n_rows in zip(cells, answers.counts.tolist(), strict=True):
        spellings.update(dict.fromkeys(cell, n_rows))
    key_of = {label: answer_key(label) for label in spellings}
    ticks: Counter[str] = Counter()
    for label, n_rows in spellings.items():
        ticks[key_of[label]] += n_rows
    least = max(_LEAST_SHARE_OF_AN_OPTION * n_given, 2)
    kept = {key for key, n_rows in ticks.most_common(MOST_CATEGORIES) if n_rows >= least}
    lists = {tuple(key_of[label] for label in cell if key_of[label] in kept) for cell in cells}
    lists.discard(())
    # The parts of an address keep their places, and one part settles the others.
    moves = len({place for keys in lists for place in enumerate(keys)}) > len(kept)
    covers = sum(ticks[key] for key in kept) >= _LEAST_SHARE_OF_TICKS_KEPT * ticks.total()
    if not (moves and covers and len(lists) > len(kept)):
        return {}
    return {key_of[text]: text for text, _ in spellings.most_common()[::-1] if key_of[text] in kept}


def _boxes(answers: Answers, separator: str, keys: list[str]) -> Array:
    """Return the value of each distinct answer."""
    position = {key: i for i, key in enumerate(keys)}
    cells = [_split(label, separator) for label in answers.labels]
    box_of = {label: position.get(answer_key(label), -1) for label in set().union(*cells)}
    boxes = np.zeros((len(cells), len(keys)), np.int8)
    for row, cell in enumerate(cells):
        boxes[row, [box_of[label] for label in cell if box_of[label] >= 0]] = 1
    if answers.keys[0] == "":
        boxes[0] = -1
    return boxes
