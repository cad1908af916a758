"""How much each column counts. One that goes with no other says little about kinds of row."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ckmeans.arrays import Floats
from ckmeans.segment.answers import CategoryFeature, ScaleFeature
from ckmeans.segment.encoding import content_order
from ckmeans.segment.features import Feature, Variable
from ckmeans.segment.numbers import MOST_STEPS, NumberFeature
from ckmeans.segment.options import OptionsFeature

# K-means can remove all of a two-way column's variance with one cut, but 0.64 of a Gaussian's.
CATEGORY_IMPORTANCE = 0.7
_MOST_COUNTED_BOXES = 4
_FULL_CORRELATION = 0.5  # A column counts in proportion to its closest link, up to this.
# Cutting an amount gains little, so an unrelated one can do less harm than a few-valued column.
_LEAST_RELEVANCE, _LEAST_RELEVANCE_OF_AN_AMOUNT = 0.15, 0.33
WEAK_RELEVANCE = 1 / 3  # Up to this, a column is little related to the others.
_SAMPLED_ROWS = 2000
_MOST_PARTNER_COORDINATES = 256  # Keeps the work linear in the columns.


class Association(NamedTuple):
    importance: Floats  # The variance that each column is given.
    relevance: Floats  # The part of that which comes from its links with the others, up to 1.
    is_random: bool  # Whether the columns are as unrelated as if each had been shuffled.
    has_amounts: bool  # Whether any column has many values.


def associate(variables: Sequence[Variable], weights: Floats) -> Association:
    """Compare the columns on a sample of the rows that have weight."""
    order = content_order([feature for feature, _ in variables])
    found, back = _associate([variables[i] for i in order], weights), np.argsort(order)
    return found._replace(importance=found.importance[back], relevance=found.relevance[back])


def _associate(variables: Sequence[Variable], weights: Floats) -> Association:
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
    n_values = np.array([len(np.unique(v[~f.is_missing(v)])) for f, v in sample])
    is_amount = (n_values > MOST_STEPS) & [isinstance(f, NumberFeature) for f, _ in sample]
    is_tested = is_amount & ((strength < _FULL_CORRELATION) | (not are_related))
    has_modes = [i for i in np.flatnonzero(is_tested) if _has_modes(*sample[i])]
    strength[has_modes] = _FULL_CORRELATION
    is_random = len(parts) > 1 and not are_related and not has_modes
    relevance = np.ones(len(sample))
    if not is_random and strength.max() > 0:
        least = np.where(is_amount, _LEAST_RELEVANCE_OF_AN_AMOUNT, _LEAST_RELEVANCE)
        relevance = np.maximum(strength / strength.max(), least).round(2)
    base = np.array([_base_importance(v.feature, n) for v, n in zip(sample, n_values, strict=True)])
    return Association(base * relevance, relevance, is_random, bool(is_amount.any()))


def _base_importance(feature: Feature, n_values: int) -> float:
    if isinstance(feature, OptionsFeature):
        return CATEGORY_IMPORTANCE * min(feature.width, _MOST_COUNTED_BOXES)
    if isinstance(feature, CategoryFeature) and not isinstance(feature, ScaleFeature):
        return CATEGORY_IMPORTANCE
    return CATEGORY_IMPORTANCE if n_values <= 2 else 1.0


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


def _has_modes(feature: Any, values: Floats) -> bool:
    """Say whether amounts fall in two better than evenly spread ones, or have a deep valley."""
    ascending = np.sort(feature.standardised(values[~np.isnan(values)]))
    n, offsets = len(ascending), ascending - ascending.mean()
    below = np.arange(1, n)
    gains = np.cumsum(offsets)[:-1] ** 2 * n / (below * (n - below))
    # The best cut of an even spread removes three quarters of its variance.
    if gains.max() > (0.75 + 0.8 / math.sqrt(n)) * np.square(offsets).sum():
        return True
    n_bins = min(max(n // 25, 5), 20)
    spans = np.diff(ascending[np.linspace(0, n - 1, n_bins + 1).astype(int)])
    left, right = np.minimum.accumulate(spans), np.minimum.accumulate(spans[::-1])[::-1]
    return bool(((spans > 3 * np.maximum(left, right)) & (spans > 0.5)).any())
