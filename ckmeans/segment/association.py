"""How much each column counts. One that goes with no other says little about kinds of row."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ckmeans.arrays import Array, Floats
from ckmeans.segment.answers import CategoryFeature, ScaleFeature
from ckmeans.segment.features import Feature, Variable
from ckmeans.segment.numbers import MOST_STEPS, NumberFeature
from ckmeans.segment.options import OptionsFeature

# K-means can remove all of a two-way column's variance with one cut, but 0.64 of a Gaussian's.
CATEGORY_IMPORTANCE = 0.7
_MOST_COUNTED_BOXES = 4
_FULL_CORRELATION = 0.5  # A column counts in proportion to its closest link, up to this.
_LEAST_RELEVANCE = 0.15
_SAMPLED_ROWS = 2000
_MOST_PARTNER_COORDINATES = 256  # Keeps the work linear in the columns.


class Association(NamedTuple):
    importance: Floats  # The variance that each column is given.
    relevance: Floats  # The part of that which comes from its links with the others, up to 1.
    is_random: bool  # Whether the columns are as unrelated as if each had been shuffled.


def associate(variables: Sequence[Variable], weights: Floats) -> Association:
    """Compare the columns on a sample of the rows that have weight."""
    rows = np.flatnonzero(weights)
    if len(rows) > _SAMPLED_ROWS:
        rows = np.random.default_rng(0).choice(rows, _SAMPLED_ROWS, replace=False)
    shares = weights[rows] / weights[rows].sum()
    sample = [Variable(feature, values[rows]) for feature, values in variables]
    # A part is a column, or one box of a column of options.
    parts: list[Floats] = []
    owners: list[int] = []
    for owner, (feature, values) in enumerate(sample):
        block = feature.encoder(1.0, np.float64)(values)
        block = (block - (shares[:, None] * block).sum(axis=0)) * np.sqrt(shares)[:, None]
        own = np.split(block, feature.width, 1) if isinstance(feature, OptionsFeature) else [block]
        parts += own
        owners += [owner] * len(own)
    squares, are_related = _closest_links(parts, 1 / float(np.square(shares).sum()))
    links = np.sqrt(squares.clip(0, _FULL_CORRELATION**2))
    strength = np.bincount(owners, links) / np.bincount(owners)
    is_weak = strength < _FULL_CORRELATION
    has_modes = [
        (weak or not are_related) and _has_modes(variable)
        for variable, weak in zip(sample, is_weak, strict=True)
    ]
    strength[has_modes] = _FULL_CORRELATION
    is_random = len(parts) > 1 and not are_related and not any(has_modes)
    relevance = np.ones(len(sample))
    if not is_random and strength.max() > 0:
        relevance = np.maximum(strength / strength.max(), _LEAST_RELEVANCE).round(2)
    base = np.array([_base_importance(*variable) for variable in sample])
    return Association(base * relevance, relevance, is_random)


def _base_importance(feature: Feature, values: Array) -> float:
    if isinstance(feature, OptionsFeature):
        return CATEGORY_IMPORTANCE * min(feature.width, _MOST_COUNTED_BOXES)
    if isinstance(feature, CategoryFeature) and not isinstance(feature, ScaleFeature):
        return CATEGORY_IMPORTANCE
    is_two_way = len(np.unique(values[~feature.is_missing(values)])) <= 2
    return CATEGORY_IMPORTANCE if is_two_way else 1.0


def _closest_links(parts: list[Floats], n: float) -> tuple[Floats, bool]:
    """Return each part's greatest squared correlation, and whether any are beyond chance.

    For unrelated parts a and b, n |cov(a, b)|^2 / (var a var b) is about chi-squared over its
    degrees of freedom, df(a) df(b). Scaled by the larger df, its excess over 1 is n times the
    squared correlation for two numbers, the correlation ratio for a number and a category, and
    Cramer's V squared for two categories. `einsum` keeps BLAS and its threads out of the result.
    """
    widths = np.array([part.shape[1] for part in parts])
    variances = np.array([np.square(part).sum() for part in parts])
    own = np.array([np.square(np.einsum("ia,ib->ab", part, part)).sum() for part in parts])
    is_live = variances > 1e-12
    freedom = np.where(is_live, variances**2 / np.maximum(own, 1e-300), 1.0)
    variances[~is_live] = np.inf
    drawn = np.random.default_rng(0).permutation(len(parts))
    partners = drawn[np.cumsum(widths[drawn]) <= _MOST_PARTNER_COORDINATES]
    products = np.einsum("ia,ib->ab", np.hstack(parts), np.hstack([parts[i] for i in partners]))
    sums = np.add.reduceat(products**2, np.cumsum(widths) - widths, axis=0)
    sums = np.add.reduceat(sums, np.cumsum(widths[partners]) - widths[partners], axis=1)
    is_pair = np.outer(is_live, is_live[partners]) & (np.arange(len(parts))[:, None] != partners)
    if not is_pair.any():
        return np.zeros(len(parts)), False
    excess = np.where(is_pair, n * sums / np.outer(variances, variances[partners]) - 1, 0.0)
    squares = (1 + (excess * np.maximum.outer(freedom, freedom[partners])).max(axis=1)) / n

    # One strong link or many faint ones will do. The first bound is Laurent and Massart's.
    scores, n_pairs = excess * np.sqrt(np.outer(freedom, freedom[partners]) / 2), is_pair.sum()
    level = (math.log(n_pairs) + 3) / np.outer(freedom, freedom[partners])
    has_strong = (excess > 2 * np.sqrt(level) + 2 * level).any()
    return squares, bool(has_strong or scores.sum() > 3 * math.sqrt(2 * n_pairs))


def _has_modes(variable: Variable) -> bool:
    """Say whether a column of amounts has a valley under a third as dense as both its sides."""
    feature, values = variable
    if not isinstance(feature, NumberFeature):
        return False
    ascending = np.sort(feature.standardised(values[~np.isnan(values)]))
    if np.count_nonzero(np.diff(ascending)) < MOST_STEPS:
        return False
    n_bins = min(max(len(ascending) // 25, 5), 20)
    spans = np.diff(ascending[np.linspace(0, len(ascending) - 1, n_bins + 1).astype(int)])
    left, right = np.minimum.accumulate(spans), np.minimum.accumulate(spans[::-1])[::-1]
    return bool(((spans > 3 * np.maximum(left, right)) & (spans > 0.5)).any())
