"""Segmenters saved in format 1, which keep their encoding, groups and descriptions."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import numpy as np

from ckmeans.arrays import Floats
from ckmeans.estimators.consistency import expect
from ckmeans.segment.answers import CategoryFeature
from ckmeans.segment.encoding import Encoding
from ckmeans.segment.numbers import NumberFeature
from ckmeans.segment.profile import Profile, of_answers, of_means


def migrate(model: Any) -> None:
    """Replace the attributes that format 1 stored by today's."""
    stored = vars(model)
    pairs = zip(stored.pop("features_"), stored.pop("summaries_"), strict=True)
    model.profiles_ = [_profile(*pair) for pair in pairs]
    features = [profile.feature for profile in model.profiles_]
    model.encoding_ = Encoding(features, [1.0] * len(features), skips_missing=False)
    model.cluster_weights_ = model.cluster_sizes_.astype(np.float64)
    model.missing_marks_ = []
    model.stability_ = np.full(model.n_clusters_, np.nan)
    expect(all(record.is_sound() for record in [*features, *model.profiles_]), "columns")


def _profile(old: SimpleNamespace, summary: Floats) -> Profile:
    if hasattr(old, "keys"):
        blank = old.keys.index("") if "" in old.keys else len(old.keys)
        categories = CategoryFeature(old.name, old.keys, old.labels, old.shares, blank, [])
        return of_answers(categories, np.vstack([summary, old.shares]))
    reach = 3 * old.deviation  # The range of the values was not stored.
    numbers = NumberFeature(
        old.name, old.mean, old.deviation, old.scale, old.mean - reach, old.mean + reach
    )
    return of_means(numbers, np.append(summary, old.mean)[:, None])
