"""The order in which a bisecting model split its clusters."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ckmeans.plot.canvas import axes_or_new

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LABELLED_LEAVES = 80


def dendrogram(model: Any, ax: Axes | None = None) -> Axes:
    """Draw the tree of a BisectingKMeans. Each split is as high as the error of what it split."""
    model._check_fitted()
    if not hasattr(model, "children_"):
        raise TypeError(f"a dendrogram needs a BisectingKMeans, not a {type(model).__name__}")
    ax = axes_or_new(ax)
    children = model.children_
    is_split = children[:, 0] >= 0
    # The root keeps the heights in the data's units, and the deep splits visible.
    is_squared = model.metric not in ("cosine", "manhattan")
    errors = np.sqrt(model.node_sse_) if is_squared else model.node_sse_
    heights = np.where(is_split, errors, 0.0)

    leaves = model.leaf_nodes_.tolist()  # From left to right.
    places = np.zeros(len(children))
    places[leaves] = np.arange(len(leaves))
    for node in np.flatnonzero(is_split)[::-1]:  # Children come after their parent.
        places[node] = places[children[node]].mean()

    pairs, tops = children[is_split], heights[is_split]
    ax.vlines(places[pairs].ravel(), heights[pairs].ravel(), tops.repeat(2), lw=1.2)
    ax.hlines(tops, places[pairs[:, 0]], places[pairs[:, 1]], lw=1.2)
    label_of = {node: label for label, node in enumerate(model.leaf_nodes_.tolist())}
    labelled = leaves if len(leaves) <= _MOST_LABELLED_LEAVES else []
    is_crowded = len(leaves) > 25
    ax.set_xticks(
        range(len(labelled)),
        [str(label_of[node]) for node in labelled],
        fontsize=7 if is_crowded else 10,
        rotation=90 if is_crowded else 0,
    )
    ax.set(xlabel="cluster", xlim=(-0.75, len(leaves) - 0.25), ylim=(0, None))
    ax.set_ylabel(f"{'square root of the SSE' if is_squared else 'cost'} before the split")
    ax.set_title(f"Splits into {len(leaves):,} clusters")
    return ax
