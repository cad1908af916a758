"""What `ckmeans fit` prints."""

from __future__ import annotations

from typing import Any

import numpy as np

from ckmeans.arrays import Floats, Labels
from ckmeans.cli.fit_inputs import Rows
from ckmeans.cli.hubs import Hub, errors
from ckmeans.cli.outputs import added_names
from ckmeans.cli.report import LONGEST_NAME, Summary, cluster_table, figure, totals
from ckmeans.io.cells import shorten, tidy
from ckmeans.metrics.sphere import EARTH_RADIUS_KM

_MOST_COORDINATES = 12
# A mean is shown as 0 if it lies below the seventh digit of the values that it is the mean of.
_LEAST_SHOWN_SHARE = 1e-7


def fit_summary(model: Any, rows: Rows, hubs: list[Hub] | None, choice: Any) -> Summary:
    summary = {
        **totals(model.cluster_sizes_, model.cluster_sse_, model.inertia_),
        "weights": None if rows.weights is None else model.cluster_weights_,
        "centers": model.cluster_centers_,
        "columns": rows.coordinates,
        "metric": model.metric,
        "converged": model.converged_,
        "hubs": None
        if hubs is None
        else [{"name": h.name, "row": h.row, "coordinates": h.place} for h in hubs],
        "mean_km": None,
        "max_km": None,
        "k_scores": None if choice is None else dict(choice.scores),
        "notes": rows.table.notes + ([] if choice is None else list(choice.notes)),
    }
    if hubs and model.metric == "haversine":
        places, labels = np.array([hub.place for hub in hubs]), model.labels_
        kilometres = np.sqrt(errors(rows.points, places, labels, model.metric))
        summary["mean_km"] = _means(kilometres, labels, rows.weights, len(hubs))
        summary["max_km"] = np.zeros(len(hubs))
        np.maximum.at(summary["max_km"], labels, kilometres)
    return summary


def _means(values: Floats, labels: Labels, weights: Floats | None, k: int) -> Floats:
    """Each cluster's weighted mean, or 0 if it has no weight."""
    sums = np.bincount(labels, values if weights is None else values * weights, k)
    means: Floats = sums / np.maximum(np.bincount(labels, weights, k), np.finfo(float).tiny)
    return means


def hub_properties(summary: Summary, rows: Rows) -> list[tuple[list[float], dict[str, Any]]]:
    """Each hub's place, and what a map should say about it."""
    keys = {"size": "sizes", "weight": "weights", "mean_km": "mean_km", "max_km": "max_km"}
    lists = {name: summary[key].tolist() for name, key in keys.items() if summary[key] is not None}
    # A hub's name goes under the heading of the rows' names, so that one rule labels both.
    heading = rows.name_column or "name"
    own = dict(zip(lists, added_names([*rows.table.columns], list(lists)), strict=True))
    return [
        (
            hub["coordinates"].tolist(),
            {heading: hub["name"], **{own[n]: v[i] for n, v in lists.items()}},
        )
        for i, hub in enumerate(summary["hubs"])
    ]


def fit_text(summary: Summary, rows: Rows, labels: Labels, hubs: list[Hub] | None) -> str:
    columns: list[tuple[str, list[str]]] = []
    if summary["weights"] is not None:
        columns.append(("weight", [_weight(weight) for weight in summary["weights"]]))
    for i, name in enumerate(summary["columns"][:_MOST_COORDINATES]):
        centers = _without_noise(summary, rows, labels, i)
        columns.append((shorten(name, LONGEST_NAME), list(map(figure, centers))))
    if hubs:
        columns.append(("hub", [shorten(tidy(hub.title), LONGEST_NAME) for hub in hubs]))
    if summary["mean_km"] is not None:
        digits = 1 if summary["max_km"].max() >= 10 else 3
        for name, key in [("mean km", "mean_km"), ("max km", "max_km")]:
            columns.append((name, [f"{km:,.{digits}f}" for km in summary[key]]))
    names, cells = zip(*columns, strict=True)
    cluster_sse = _errors_without_noise(summary)
    shown = {**summary, "cluster_sse": cluster_sse, "sse": summary["sse"] * cluster_sse.any()}
    lines = cluster_table(shown, list(names), list(zip(*cells, strict=True)))
    if summary["mean_km"] is not None:
        weighted = "" if rows.weights is None else ", and their mean is weighted"
        lines += ["", f"Kilometres are from the hub{weighted}. Coordinates are the centre's."]
    if (width := len(summary["columns"])) > _MOST_COORDINATES:
        lines += ["", f"The centres have {width:,} columns; --json prints them all."]
    return "\n".join(lines)


def _weight(weight: float) -> str:
    return f"{weight:,.0f}" if 1e6 <= weight < 1e15 else f"{weight:,.7g}"


def _without_noise(summary: Summary, rows: Rows, labels: Labels, column: int) -> Floats:
    """One coordinate of every centre, with 0 where only rounding says otherwise."""
    centers = summary["centers"][:, column]
    if summary["metric"] in ("cosine", "haversine"):  # These are means of unit vectors.
        least: Any = 1e-12
    else:
        magnitudes = np.abs(rows.points[:, column], dtype=np.float64)
        least = _LEAST_SHOWN_SHARE * _means(magnitudes, labels, rows.weights, len(centers))
    return np.where(np.abs(centers) <= least, 0.0, centers)


def _errors_without_noise(summary: Summary) -> Floats:
    """Each cluster's error, with 0 where its rows differ from its centre only by rounding."""
    centers, metric = summary["centers"], summary["metric"]
    weights = summary["sizes"] if summary["weights"] is None else summary["weights"]
    lengths = np.linalg.norm(centers.astype(np.float64), axis=1)
    if metric == "haversine":
        lengths = EARTH_RADIUS_KM
    gaps = 4 * np.finfo(float).eps * lengths
    least = weights * (gaps if metric == "manhattan" else gaps**2)
    return np.where(summary["cluster_sse"] <= least, 0.0, summary["cluster_sse"])
