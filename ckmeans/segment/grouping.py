"""From the chosen columns to numbered groups, with notes on how far to trust them."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ckmeans.arrays import Array, Floats, Indices
from ckmeans.estimators import parameters
from ckmeans.estimators.kmeans import KMeans
from ckmeans.exceptions import ChoiceWarning, warn
from ckmeans.io.cells import count
from ckmeans.segment.association import WEAK_RELEVANCE, Association, associate
from ckmeans.segment.encoding import Encoding, odd_rows
from ckmeans.segment.features import Variable
from ckmeans.segment.search import candidates, review, search
from ckmeans.segment.selection import Decision, Selection
from ckmeans.segment.wording import UNSTABLE_BELOW

if TYPE_CHECKING:
    from ckmeans.segment.segmenter import Segmenter

_CLOUD_NOTE = "The data shows no clear groups: these are only cuts of one cloud."


class Groups(NamedTuple):
    encoding: Encoding
    kmeans: KMeans
    order: Indices  # The cluster of each group.
    stability: Floats  # By cluster.
    scores: dict[str, Array] | None
    decisions: list[Decision]
    notes: list[str]


def find_groups(
    model: Segmenter, earlier: Segmenter | None, found: Selection, weights: Floats | None
) -> Groups:
    wanted = earlier.n_clusters_ if earlier else candidates(model.n_clusters)
    seed = int(parameters.generator(model.random_state).integers(2**62))
    if earlier:  # Its columns may stand in another order here.
        by_name = {variable.feature.name: variable for variable in found.forming}
        found.forming = [by_name[feature.name] for feature in earlier.features_]
    variables, columns = found.forming, [values for _, values in found.forming]
    forming, notes = _forming_weights(variables, weights, wanted)
    ones = np.ones(len(variables))
    links = associate(variables, forming) if model.scale else Association(ones, ones, False, True)
    features = [feature for feature, _ in variables]
    encoding = earlier.encoding_ if earlier else Encoding(features, links.importance.tolist())
    # Standardised values lose nothing that matters in float32; raw ones might.
    dtype = np.float32 if model.scale else np.float64
    points = encoding.points(columns, earlier.cluster_centers_.dtype.type if earlier else dtype)

    settings = KMeans(n_init=model.n_init, n_threads=model.n_threads, verbose=model.verbose)
    settings.random_state = 0  # The search has its own generators.
    is_weak = encoding.by_coordinate(links.relevance <= WEAK_RELEVANCE)
    start, scores, doubts = (
        (earlier.cluster_centers_, None, [])
        if earlier
        else search(points, forming, wanted, settings, seed, links, is_weak)
    )
    kmeans = settings.set_params(n_clusters=len(start), init=start)
    kmeans.fit(points, sample_weight=forming)
    stability, shows_groups = review(points, forming, kmeans, seed)
    _place_all_rows(kmeans, encoding, points, columns, weights)

    # Unordered answers have no shape to compare with a cloud's, so their links alone decide.
    is_ordered = any(feature.use not in ("category", "options") for feature in encoding.features)
    if len(start) > 1 and (links.is_random or (is_ordered and not shows_groups)):
        doubts = [_CLOUD_NOTE, *doubts]
    for doubt in doubts if scores else []:
        warn(doubt, ChoiceWarning)
    order = np.arange(len(start)) if earlier else _by_size(kmeans)
    notes += doubts + _stability_notes(stability[order])
    notes += _drift_notes(start, kmeans) if earlier else []
    decisions = _detailed(found, ones if earlier else links.relevance, earlier is not None)
    return Groups(encoding, kmeans, order, stability, scores, decisions, notes)


def _forming_weights(
    variables: list[Variable], weights: Floats | None, wanted: int | list[int] | None
) -> tuple[Floats, list[str]]:
    """Return the weights under which the groups are formed: none for rows that would mislead."""
    is_sparse, is_wild = odd_rows(variables)
    given = np.ones(len(is_sparse)) if weights is None else weights
    forming = np.where(is_sparse | is_wild, 0.0, given)
    if np.count_nonzero(forming) < 2 * (wanted if isinstance(wanted, int) else 2):
        return given, []
    reasons = {"many answers missing": is_sparse, "a wild value": is_wild & ~is_sparse}
    return forming, [
        f"{count(int(rows.sum()), 'row')} with {reason} did not shape the groups, but joined the "
        "nearest."
        for reason, rows in reasons.items()
        if rows.any()
    ]


def _place_all_rows(
    kmeans: KMeans, encoding: Encoding, points: Array, columns: list[Array], weights: Floats | None
) -> None:
    """Make the fit's labels and totals those of `assign`, under the caller's weights."""
    encoding.fill(points, columns, kmeans)
    labels, costs = kmeans.assign(points)
    k, errors = len(kmeans.cluster_centers_), costs if weights is None else costs * weights
    kmeans.labels_, kmeans.cluster_sizes_ = labels, np.bincount(labels, minlength=k)
    kmeans.cluster_weights_ = np.bincount(labels, weights, k).astype(np.float64)
    kmeans.cluster_sse_ = np.asarray(np.bincount(labels, errors, k), np.float64)
    kmeans.inertia_ = float(kmeans.cluster_sse_.sum())


def _by_size(kmeans: KMeans) -> Indices:
    """Equal sizes go by first row, so that the numbering does not depend on the seed."""
    first_rows = [np.argmax(kmeans.labels_ == label) for label in range(kmeans.n_clusters)]
    order: Indices = np.lexsort((first_rows, -kmeans.cluster_weights_))
    return order


def _groups_named(groups: Indices) -> str:
    return f"{'Group' if len(groups) == 1 else 'Groups'} {', '.join(map(str, groups))}"


def _stability_notes(stability: Floats) -> list[str]:
    if not (weak := np.flatnonzero(stability < UNSTABLE_BELOW)).size:
        return []
    return [f"{_groups_named(weak)} would often not be found again in another sample of rows."]


def _drift_notes(start: Array, kmeans: KMeans) -> list[str]:
    moved = np.flatnonzero(kmeans.transform(start).argmin(axis=0) != np.arange(len(start)))
    if not moved.size:
        return []
    return [f"{_groups_named(moved)} moved so far as to resemble another of the earlier groups."]


def _detailed(found: Selection, relevance: Floats, is_refit: bool) -> list[Decision]:
    """Add to each used column's decision what only the whole table shows."""
    parts: dict[str, list[str]] = {}
    for (feature, values), share in zip(found.forming, relevance, strict=True):
        n_missing = int(np.count_nonzero(feature.is_missing(values)))
        parts[feature.name] = [
            "as in the earlier model" if is_refit else "",
            f"{n_missing:,} missing" if n_missing else "",
            "little related to the others, so it counts less" if share <= WEAK_RELEVANCE else "",
        ]
    return [decision.adding(*parts.get(decision.name, ())) for decision in found.decisions]
