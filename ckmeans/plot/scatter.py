"""The rows, coloured by cluster, with their centres."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ckmeans.estimators.centers import CenterModel
from ckmeans.extras import require
from ckmeans.io.columns import Floats, Indices
from ckmeans.plot.canvas import axes_or_new, literal
from ckmeans.points.vectors import stack_vectors

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# More dots than this only cover one another.
_MOST_ROWS = 50_000
_MOST_CELLS = 20_000_000
_MOST_NUMBERED_CENTERS = 100


def clusters(
    model: Any, X: Any, ax: Axes | None = None, *, names: Sequence[str] | None = None
) -> Axes:
    """Draw the rows of X, or of a Segmenter's table, and the numbered centres.

    Past two columns the axes are the first two principal components. A haversine model is drawn
    as longitude against latitude. Of very many rows a sample is drawn, in which every cluster
    appears. `names` label the columns.
    """
    ax = axes_or_new(ax)
    if hasattr(model, "kmeans_"):
        X = model.encode(X)
        labels = model.group_of_cluster_[model.kmeans_.predict(X)]
        names = [f"coordinate {i + 1}" for i in range(X.shape[1])]
    else:
        labels = np.asarray(model.predict(X))
        X = model._arranged(X) if isinstance(model, CenterModel) else X
    centers = np.array(model.cluster_centers_, dtype=np.float64)
    k, width = centers.shape
    if names is None:
        names = getattr(model, "feature_names_in_", [f"column {i + 1}" for i in range(width)])
    shown = _sample(labels, min(_MOST_ROWS, _MOST_CELLS // width))
    rows, shown_labels = _dense_rows(X, shown), labels[shown]

    metric = getattr(model, "metric", "euclidean")
    if metric == "cosine":
        rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), np.finfo(float).tiny)
    if metric == "haversine":
        rows, centers = _as_map(ax, rows, centers)
    elif width == 1:
        jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(rows))
        rows = np.column_stack([rows, shown_labels + jitter])
        centers = np.column_stack([centers, np.arange(k)])
        ax.set(xlabel=literal(names[0]), ylabel="cluster", yticks=[])
    elif width == 2:
        ax.set(xlabel=literal(names[0]), ylabel=literal(names[1]))
    else:
        rows, centers = _principal_components(ax, rows, centers)

    colours = _colours(centers, np.ptp(rows, axis=0))
    area = float(np.clip(20_000 / len(rows), 2, 22))
    x, y = rows.T
    ax.scatter(x, y, c=colours[shown_labels], s=area, lw=0, alpha=0.75, rasterized=True)
    _draw_centers(ax, centers, colours)
    sampled = f" ({len(shown):,} drawn)" if len(shown) < len(labels) else ""
    ax.set_title(f"{k:,} clusters of {len(labels):,} rows{sampled}")
    return ax


def _sample(labels: NDArray[Any], most: int) -> Indices:
    """Rows in random order, so that no cluster is painted over the others."""
    rng = np.random.default_rng(0)
    if len(labels) <= most:
        return rng.permutation(len(labels))
    sizes = np.bincount(labels)
    chance = np.maximum(most / len(labels), min(30, most / len(sizes)) / np.maximum(sizes, 1))
    return rng.permutation(np.flatnonzero(rng.random(len(labels)) < chance[labels]))


def _dense_rows(X: Any, rows: Indices) -> Floats:
    if hasattr(X, "tocsr"):
        return np.asarray(X.tocsr()[rows].toarray(), dtype=np.float64)
    vectors = stack_vectors(X)
    return np.asarray(np.asarray(X if vectors is None else vectors)[rows], dtype=np.float64)


def _as_map(ax: Axes, rows: Floats, centers: Floats) -> tuple[Floats, Floats]:
    """Cut the globe at the date line, unless the places lie around it."""
    longitudes = rows[:, 1]
    is_pacific = np.ptp(longitudes % 360) < np.ptp((longitudes + 180) % 360) - 90
    west = 0 if is_pacific else -180
    ax.set(xlabel="longitude", ylabel="latitude")
    ax.xaxis.set_major_formatter(lambda x, _: f"{x - 360 if x > 180 else x:g}")
    ax.set_aspect(1 / max(math.cos(math.radians(rows[:, 0].mean())), 0.2), adjustable="datalim")

    def placed(points: Floats) -> Floats:
        return np.column_stack([(points[:, 1] - west) % 360 + west, points[:, 0]])

    return placed(rows), placed(centers)


def _principal_components(ax: Axes, rows: Floats, centers: Floats) -> tuple[Floats, Floats]:
    mean = rows.mean(axis=0)
    rows = rows - mean
    # Subspace iteration, whose cost is linear in the width. It is exact up to twelve columns.
    basis: Any = np.random.default_rng(0).normal(size=(len(mean), min(len(mean), 12)))
    for _ in range(6):
        basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
    reduced = rows @ basis
    variances, rotation = np.linalg.eigh(reduced.T @ reduced)
    axes = basis @ rotation[:, :-3:-1]
    shares = np.abs(variances[:-3:-1]) / (np.vdot(rows, rows) or 1.0)
    ax.set_xlabel(f"first principal component ({shares[0]:.0%} of the variance)")
    ax.set_ylabel(f"second principal component ({shares[1]:.0%})")
    return rows @ axes, (centers - mean) @ axes


def _colours(centers: Floats, extent: Floats) -> Floats:
    """Ten clear colours. Past ten clusters, each reuses the one whose nearest use is farthest."""
    palette = np.array(require("matplotlib", "plot").colormaps["tab10"].colors)
    places = centers / np.where(extent > 0, extent, 1.0)
    nearest_use = np.full((len(palette), len(places)), np.inf)
    chosen = []
    for i, place in enumerate(places):
        colour = int(nearest_use[:, i].argmax())
        nearest_use[colour] = np.minimum(nearest_use[colour], np.square(places - place).sum(axis=1))
        chosen.append(colour)
    return np.asarray(palette[chosen], dtype=np.float64)


def _draw_centers(ax: Axes, centers: Floats, colours: Floats) -> None:
    xs, ys = centers.T
    if len(centers) > _MOST_NUMBERED_CENTERS:
        ax.scatter(xs, ys, c="black", s=4, lw=0)
        return
    font = 9 if len(centers) <= 20 else 6.5
    ax.scatter(xs, ys, c="white", edgecolors=list(colours), s=3 * font**2, lw=1.5, alpha=0.9)
    for label, (x, y) in enumerate(centers):
        ax.text(x, y, str(label), fontsize=font, ha="center", va="center_baseline", clip_on=True)
