"""Whether the parts of a model fit together. Checksums catch only changed bytes."""

from __future__ import annotations

from typing import Any

import numpy as np

_ONE_FOR_EACH_CLUSTER = ("cluster_sizes_", "cluster_weights_", "cluster_sse_", "prices_")


def check(model: Any) -> None:
    """Raise a ValueError, or whatever a missing part causes, if the model could not be used.

    Only the centres are required, since a model need not come from a fit.
    """
    centers = model.cluster_centers_
    expect(isinstance(centers, np.ndarray) and centers.ndim == 2 and centers.size, "centres")
    expect(centers.dtype.kind == "f" and np.isfinite(centers).all(), "centres")
    k, width = centers.shape
    for name in _ONE_FOR_EACH_CLUSTER:
        values = getattr(model, name, centers[:, 0])
        expect(values.shape == (k,) and not np.isnan(values).any(), name.replace("_", " ").strip())
    if hasattr(model, "_check_parts"):
        model._check_parts()
        return
    expect(getattr(model, "n_features_in_", width) == width, "columns")
    expect(len(getattr(model, "feature_names_in_", centers[0])) == width, "column names")
    if type(model).__name__ == "BisectingKMeans":
        _check_tree(model, width)


def _check_tree(model: Any, width: int) -> None:
    children, nodes = model.children_, np.arange(len(model.children_))
    expect(children.dtype.kind == "i" and isinstance(model.refined_, bool), "tree nodes")
    is_leaf = (children == -1).all(axis=1)
    # Children come after their parent, so every descent ends.
    is_split = ((children > nodes[:, None]) & (children < len(nodes))).all(axis=1)
    expect(children.shape == (len(nodes), 2) and (is_leaf | is_split).all(), "tree nodes")
    expect(model.node_centers_.shape == (len(nodes), width), "tree centres")
    leaves = sorted(model.leaf_nodes_.tolist())
    expect(nodes[is_leaf].tolist() == leaves and len(leaves) == len(model.cluster_sizes_), "leaves")


def expect(condition: object, parts: str) -> None:
    if not condition:
        raise ValueError(f"its {parts} do not fit the rest")
