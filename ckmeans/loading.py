"""Reading a saved model of any kind."""

from __future__ import annotations

import importlib
import os
from typing import Any

import numpy as np

from ckmeans.estimators import archive

# The only classes that a file can ask for. Each is imported when a file does.
_MODULE_OF_CLASS = {
    "KMeans": "estimators.kmeans",
    "BisectingKMeans": "estimators.bisecting",
    "MiniBatchKMeans": "estimators.minibatch",
    "Segmenter": "segment.segmenter",
    "NumberFeature": "segment.features",
    "TextFeature": "segment.features",
    "Decision": "segment.selection",
}


class _Classes(dict[str, type]):
    def __missing__(self, name: str) -> Any:
        return getattr(importlib.import_module(f"ckmeans.{_MODULE_OF_CLASS[name]}"), name)


def load(path: str | os.PathLike[str], metric: object = None) -> Any:
    """Read a model that `save` wrote. No code in the file is run.

    A custom metric is not stored, and must be passed again. A damaged, foreign or newer file
    raises a ValueError that says which it is.
    """
    name = os.fspath(path)
    with open(path, "rb") as stream:
        try:
            model = archive.read(stream, _Classes(), metric)
            _check(model)
        except archive.ArchiveError as error:
            raise ValueError(f"{name}: {error}") from None
        except archive.DAMAGE as error:
            raise ValueError(f"{name}: the model file is damaged ({error})") from None
    fitted_with = getattr(model, "metric", "euclidean")
    if metric is not None and metric != fitted_with:
        raise ValueError(f"{name}: the model uses the metric {fitted_with!r}, so pass no other")
    return model


def _check(model: Any) -> None:
    """Checksums catch changed bytes; this catches parts that do not fit together."""
    centers = model.cluster_centers_
    k, width = centers.shape
    _require(centers.size and centers.dtype.kind == "f" and np.isfinite(centers).all(), "centres")
    _require(model.cluster_sizes_.shape == (k,), "cluster sizes")
    if type(model).__name__ == "Segmenter":
        _check_segmenter(model, k, width)
        return
    _require(model.n_features_in_ == width, "columns")
    _require(len(getattr(model, "feature_names_in_", centers[0])) == width, "column names")
    if type(model).__name__ == "BisectingKMeans":
        _check_tree(model, width)


def _check_segmenter(model: Any, k: int, width: int) -> None:
    _check(model.kmeans_)
    _require(model.kmeans_.cluster_centers_.shape == (k, width), "centres")
    groups = model.group_of_cluster_
    _require(groups.dtype.kind == "i" and sorted(groups.tolist()) == list(range(k)), "groups")
    _require(sum(feature.width for feature in model.features_) == width, "columns")
    _require(len(model.decisions_) == model.n_features_in_, "columns")
    names = {decision.name for decision in model.decisions_}
    for feature, summary in zip(model.features_, model.summaries_, strict=True):
        _require(feature.name in names and feature.is_sound() and len(summary) == k, "columns")


def _check_tree(model: Any, width: int) -> None:
    children, nodes = model.children_, np.arange(len(model.children_))
    _require(children.dtype.kind == "i" and isinstance(model.refined_, bool), "tree nodes")
    is_leaf = (children == -1).all(axis=1)
    # Children come after their parent, so every descent ends.
    is_split = ((children > nodes[:, None]) & (children < len(nodes))).all(axis=1)
    _require(children.shape == (len(nodes), 2) and (is_leaf | is_split).all(), "tree nodes")
    _require(model.node_centers_.shape == (len(nodes), width), "tree centres")
    leaves = sorted(model.leaf_nodes_.tolist())
    _require(
        nodes[is_leaf].tolist() == leaves and len(leaves) == len(model.cluster_sizes_), "leaves"
    )


def _require(condition: object, parts: str) -> None:
    if not condition:
        raise ValueError(f"its {parts} do not fit the rest")
