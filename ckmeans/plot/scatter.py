"""The rows, coloured by cluster, with their centres."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ckmeans.estimators.centers import CenterModel
from ckmeans.extras import require
from ckmeans.io.cells import count
from ckmeans.io.columns import Floats, Indices
from ckmeans.metrics.latlon import find_lat_lon
from ckmeans.plot.canvas import axes_or_new, literal
from ckmeans.plot.maps import as_map, write_names
from ckmeans.points.vectors import stack_vectors

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# More dots than this only cover one another.
_MOST_ROWS = 50_000
_MOST_CELLS = 20_000_000
_MOST_NUMBERED_CENTERS = 100
_LARGEST_AREA = 600
_ANGLES = ("latitude", "longitude")
_ENCODED = " (encoded)"


def clusters(
    model: Any,
    X: Any,
    ax: Axes | None = None,
    *,
    names: Sequence[str] | None = None,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    hubs: Iterable[tuple[str, ArrayLike]] | None = None,
) -> Axes:
    """Draw the rows of X, or of a Segmenter's table, and the numbered centres.

    Past two columns the axes are the first two principal components. A haversine model is drawn
    as longitude against latitude. Of very many rows a sample is drawn, in which every cluster
    appears.

    Parameters
    ----------
    names : what to call the columns; by default, what the model or X calls them.
    labels : each row's cluster; by default, what `predict` gives.
    sample_weight : each row's weight, which its dot's area follows.
    hubs : for each cluster, a name and a point to draw in place of the centre; latitude first.
    """
    if hasattr(model, "kmeans_"):
        X = model.encode(X)
        labels = model.group_of_cluster_[model.kmeans_.predict(X)] if labels is None else labels
        names = names or _encoded_names(model)
    elif labels is None:
        labels = model.predict(X)
    X = model._arranged(X) if isinstance(model, CenterModel) else X
    X = X if (vectors := stack_vectors(X)) is None else vectors
    labels = _one_for_each_row("labels", labels, X)
    centers = np.array(model.cluster_centers_, dtype=np.float64)
    k, width = centers.shape
    weights = None if sample_weight is None else _checked_weights(sample_weight, X)
    shown = _sample(labels, weights, min(_MOST_ROWS, _MOST_CELLS // width))
    rows, shown_labels = _dense_rows(X, shown), labels[shown]
    given = [names, getattr(X, "columns", None), getattr(model, "feature_names_in_", None)]
    titles = next((list(map(str, g)) for g in given if g is not None and len(g) == width), [])

    metric = getattr(model, "metric", "euclidean")
    hub_names: Sequence[str] = ()
    if hubs is not None:
        hub_names, centers = _checked_hubs(hubs, centers.shape)
    ax = axes_or_new(ax)
    if metric == "cosine":
        rows, centers = _unit_length(rows), _unit_length(centers)
    if metric == "haversine":
        rows, centers = as_map(ax, rows, centers)
        latitude, longitude = (
            (titles[i] for i in find_lat_lon(titles) or (0, 1)) if titles else _ANGLES
        )
        ax.set(xlabel=literal(longitude), ylabel=literal(latitude))
    elif width == 1:
        jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(rows))
        rows = np.column_stack([rows, shown_labels + jitter])
        centers = np.column_stack([centers, np.arange(k)])
        ax.set(xlabel=literal(titles[0]) if titles else "column 1", ylabel="cluster", yticks=[])
    elif width == 2:
        x_title, y_title = titles or ["column 1", "column 2"]
        ax.set(xlabel=literal(x_title), ylabel=literal(y_title))
    else:
        rows, centers = _principal_components(ax, rows, centers, titles)

    colours = _colours(centers, np.ptp(rows, axis=0))
    areas = _areas(len(rows), None if weights is None else weights[shown])
    x, y = rows.T
    ax.scatter(x, y, c=colours[shown_labels], s=areas, lw=0, alpha=0.75, rasterized=True)
    _draw_centers(ax, centers, colours, hub_names)
    sampled = f" ({len(shown):,} drawn)" if len(shown) < len(labels) else ""
    sized = "" if weights is None else ", sized by weight"
    ax.set_title(f"{count(k, 'cluster')} of {count(len(labels), 'row')}{sampled}{sized}")
    return ax


def _encoded_names(segmenter: Any) -> list[str]:
    """For each coordinate of a Segmenter, the column that it encodes."""
    names = np.empty(segmenter.encoding_.width, object)
    for feature, span in zip(segmenter.features_, segmenter.encoding_._spans(), strict=True):
        names[span] = feature.name + _ENCODED
    return list(names)


def _one_for_each_row(name: str, given: Any, X: Any) -> NDArray[Any]:
    values, n_rows = np.asarray(given), X.shape[0] if hasattr(X, "shape") else len(X)
    if values.shape != (n_rows,):
        raise ValueError(f"{name} must have one value for each of {count(n_rows, 'row')}")
    return values


def _checked_weights(given: Any, X: Any) -> Floats:
    weights = _one_for_each_row("sample_weight", given, X).astype(np.float64)
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise ValueError("sample_weight must be finite, not negative, and not all zero")
    return weights


def _checked_hubs(hubs: Iterable[Any], shape: tuple[int, ...]) -> tuple[list[str], Floats]:
    pairs = list(hubs)
    places = np.array([place for _, place in pairs], dtype=np.float64)
    if places.shape != shape:
        raise ValueError(f"hubs must be {shape[0]} pairs of a name and {count(shape[1], 'number')}")
    return [name for name, _ in pairs], places


def _sample(labels: NDArray[Any], weights: Floats | None, most: int) -> Indices:
    """Rows in the order of drawing: heavy under light, and no cluster over the others."""
    rng = np.random.default_rng(0)
    rows = np.arange(len(labels))
    if len(labels) > most:
        sizes = np.bincount(labels)
        chance = np.maximum(most / len(labels), min(30, most / len(sizes)) / np.maximum(sizes, 1))
        by_weight = 0 if weights is None else most / 2 * weights / weights.sum()
        rows = np.flatnonzero(rng.random(len(labels)) < np.maximum(chance[labels], by_weight))
    rows = rng.permutation(rows)
    return rows if weights is None else rows[np.argsort(-weights[rows], kind="stable")]


def _areas(n_rows: int, weights: Floats | None) -> float | Floats:
    """In square points. The lightest rows stay visible."""
    area = float(np.clip(20_000 / n_rows, 2, 22))
    if weights is None or not weights.any():
        return area
    scale = min(area / weights.mean(), _LARGEST_AREA / weights.max())
    areas: Floats = np.maximum(scale * weights, area / 4)
    return areas


def _unit_length(rows: Floats) -> Floats:
    unit: Floats = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300)
    return unit


def _dense_rows(X: Any, rows: Indices) -> Floats:
    if hasattr(X, "tocsr"):
        return np.asarray(X.tocsr()[rows].toarray(), dtype=np.float64)
    return np.asarray(np.asarray(X)[rows], dtype=np.float64)


def _principal_components(
    ax: Axes, rows: Floats, centers: Floats, titles: list[str]
) -> tuple[Floats, Floats]:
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
    x_leaders, y_leaders = (_leaders(axis, titles) for axis in axes.T)
    ax.set_xlabel(f"first principal component ({shares[0]:.0%} of the variance){x_leaders}")
    ax.set_ylabel(f"second principal component ({shares[1]:.0%}){y_leaders}")
    return rows @ axes, (centers - mean) @ axes


def _leaders(axis: Floats, titles: list[str]) -> str:
    """A line that names the columns, up to three, that make up over half of a component."""
    shares: Counter[str] = Counter()
    for title, loading in zip(titles, axis.tolist(), strict=False):
        shares[title.removesuffix(_ENCODED)] += loading**2
    for n in range(1, 4):
        if sum(share for _, share in shares.most_common(n)) > 0.5:
            return "\nmostly " + ", ".join(literal(title, 22) for title, _ in shares.most_common(n))
    return ""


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


def _draw_centers(ax: Axes, centers: Floats, colours: Floats, names: Sequence[str]) -> None:
    xs, ys = centers.T
    if len(centers) > _MOST_NUMBERED_CENTERS:
        ax.scatter(xs, ys, c="black", s=4, lw=0)
        return
    font = 9 if len(centers) <= 20 else 6.5
    ax.scatter(xs, ys, c="white", edgecolors=list(colours), s=3 * font**2, lw=1.5, alpha=0.9)
    for label, (x, y) in enumerate(centers):
        ax.text(x, y, str(label), fontsize=font, ha="center", va="center_baseline", clip_on=True)
    write_names(ax, centers, names, font)
