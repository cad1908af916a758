"""Fast, exact k-means: from a raw file to groups you can explain."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from ckmeans._kernels import instruction_set
from ckmeans.estimators.kmeans import KMeans, k_means, kmeans_plusplus
from ckmeans.exceptions import ChoiceWarning, ConvergenceWarning, NotFittedError
from ckmeans.metrics import Metric

if TYPE_CHECKING:
    from ckmeans import plot as plot
    from ckmeans.estimators.balanced import BalancedKMeans
    from ckmeans.estimators.bisecting import BisectingKMeans
    from ckmeans.estimators.choose_k import choose_k
    from ckmeans.estimators.minibatch import MiniBatchKMeans
    from ckmeans.estimators.silhouette import silhouette_samples, silhouette_score
    from ckmeans.io.coordinates import load_points
    from ckmeans.io.to_pandas import read_table
    from ckmeans.loading import load
    from ckmeans.segment.segmenter import Segmenter

__version__ = "0.2.0"
__all__ = [
    "BalancedKMeans",
    "BisectingKMeans",
    "ChoiceWarning",
    "ConvergenceWarning",
    "KMeans",
    "Metric",
    "MiniBatchKMeans",
    "NotFittedError",
    "Segmenter",
    "choose_k",
    "instruction_set",
    "k_means",
    "kmeans_plusplus",
    "load",
    "load_points",
    "read_table",
    "silhouette_samples",
    "silhouette_score",
]

_MODULE_OF = {
    "BalancedKMeans": "estimators.balanced",
    "BisectingKMeans": "estimators.bisecting",
    "MiniBatchKMeans": "estimators.minibatch",
    "Segmenter": "segment.segmenter",
    "silhouette_samples": "estimators.silhouette",
    "silhouette_score": "estimators.silhouette",
    "choose_k": "estimators.choose_k",
    "load": "loading",
    "load_points": "io.coordinates",
    "read_table": "io.to_pandas",
}


def __getattr__(name: str) -> Any:
    """Import all but `KMeans` on first use, which keeps `import ckmeans` quick."""
    if name == "plot":
        return importlib.import_module("ckmeans.plot")
    if name in _MODULE_OF:
        globals()[name] = getattr(importlib.import_module(f"ckmeans.{_MODULE_OF[name]}"), name)
        return globals()[name]
    raise AttributeError(f"module 'ckmeans' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, "plot"})
