"""Checking a Segmenter's parameters against the columns of one table."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ckmeans.io.cells import answer_key, quote
from ckmeans.io.columns import cell_of
from ckmeans.io.options import as_names
from ckmeans.io.ordered import declared_orders
from ckmeans.io.table import Table, listing, unique_names
from ckmeans.segment.answers import MOST_CATEGORIES
from ckmeans.segment.search import candidates
from ckmeans.segment.selection import PROFILE, Request
from ckmeans.segment.weights import read_weights

if TYPE_CHECKING:
    from ckmeans.segment.segmenter import Segmenter


def request_for(
    model: Segmenter, earlier: Segmenter | None, table: Table, source: Any, sample_weight: Any
) -> Request:
    scales = _scales(model.scales)
    request = Request(
        columns=None if model.columns is None else set(table.find(as_names(model.columns))),
        ignore=set(table.find(as_names(model.ignore))),
        categorical=set(table.find(as_names(model.categorical))),
        profile=set(table.find(as_names(model.profile))),
        scales=dict(zip(table.find(scales), scales.values(), strict=True)),
        declared=declared_orders(source),
        standardise=model.scale,
        weights=None if sample_weight is None else read_weights(table, sample_weight),
        weights_name=table.find([sample_weight])[0] if isinstance(sample_weight, str) else None,
    )
    if earlier is not None:
        _carry_over(model, earlier, table, request)
    return request


def match_columns(model: Segmenter, table: Table) -> list[str]:
    """Return the table's name for each of a fitted model's features."""
    names = [feature.name for feature in model.features_]
    fitted = [decision.name for decision in model.decisions_]
    lacks_names = table.header is None or fitted == unique_names([""] * len(fitted))
    if lacks_names and len(table.columns) == len(fitted) and set(table.columns) != set(fitted):
        by_position = dict(zip(fitted, table.columns, strict=True))
        return [by_position[name] for name in names]
    return table.find(names)


def _scales(given: Any) -> dict[str, list[str]]:
    if not isinstance(given, Mapping | None):
        raise ValueError("scales must map each column to its answers from low to high")
    scales = {}
    for name, answers in (given or {}).items():
        is_list = np.iterable(answers) and not isinstance(answers, (str, set, frozenset))
        cells = [cell_of(answer) for answer in answers] if is_list else []
        keys = {answer_key(cell) for cell in cells} - {""}
        if not 2 <= len(keys) == len(cells) <= MOST_CATEGORIES:
            raise ValueError(
                f"the scale of {quote(str(name))} must list from 2 to {MOST_CATEGORIES} different "
                "answers, from low to high"
            )
        scales[str(name)] = cells
    return scales


def _carry_over(model: Segmenter, earlier: Segmenter, table: Table, request: Request) -> None:
    """Take over the earlier model's columns. Options may repeat its choices, not change them."""
    if candidates(model.n_clusters) not in (None, earlier.n_clusters_):
        raise ValueError(
            f"a refit keeps the earlier model's {earlier.n_clusters_} groups, so give no other k"
        )
    kept = dict(zip(match_columns(earlier, table), earlier.features_, strict=True))
    request.earlier = {name: (feature, feature.use) for name, feature in kept.items()}
    changed = (request.ignore | request.profile) & set(kept)
    if request.columns is not None:
        changed |= (request.columns - request.profile) ^ set(kept)
    for name, feature in kept.items():
        order = [answer_key(cell) for cell in request.scales.get(name, ())]
        is_reordered = order and (feature.use, getattr(feature, "keys", [])) != ("scale", order)
        is_rescaled = not model.scale and getattr(feature, "scale", 1.0) != 1.0
        if (
            is_reordered
            or is_rescaled
            or (name in request.categorical and feature.use != "category")
        ):
            changed.add(name)
    if changed:
        raise ValueError(
            f"a refit keeps the earlier model's encoding, so it cannot change how "
            f"{listing(sorted(changed))} is used"
        )
    if model.profile is None:
        for profile in earlier.profiles_[len(kept) :]:
            name = profile.feature.name
            if name in table.columns and name not in request.ignore:
                request.profile.add(name)
                if profile.feature.use == "category" and name not in request.scales:
                    request.categorical.add(name)
                elif profile.feature.use == "scale" and name not in request.categorical:
                    request.earlier[name] = profile.feature, PROFILE
