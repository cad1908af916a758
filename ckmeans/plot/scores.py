"""How well each number of clusters did."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ckmeans.plot.canvas import axes_or_new
from ckmeans.segment.segmenter import CRITERION

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TITLES = {
    "calinski_harabasz": "Calinski-Harabasz",
    "silhouette": "silhouette",
    "bic": "BIC",
    "sse": "SSE (lower is better)",
}


def k_scores(choice: Any, ax: Axes | None = None) -> Axes:
    """Draw the scores of `choose_k`, or of a Segmenter that chose k, each scaled to its range."""
    if hasattr(choice, "k_scores_"):
        scores, best_k, criterion = choice.k_scores_, choice.n_clusters_, CRITERION
    else:
        scores, best_k, criterion = choice.scores, choice.best_k, choice.criterion
    if scores is None:
        raise ValueError("this Segmenter was given its k, so it has no scores to draw")
    ax = axes_or_new(ax)
    for name, title in _TITLES.items():
        values = np.asarray(scores[name], dtype=np.float64)
        finite = values[np.isfinite(values)]
        if finite.size:
            scaled = np.clip((values - finite.min()) / (np.ptp(finite) or 1.0), 0, 1)
            style = "o-" if name == criterion else "--"
            ax.plot(scores["k"], scaled, style, label=title, ms=4, lw=2 if name == criterion else 1)
    ax.axvline(best_k, color="0.8", lw=6, zorder=0)
    ax.set(xlabel="k", ylabel="score, from its lowest to its highest")
    ax.set_title(f"{_TITLES.get(criterion, criterion)} is best at k = {best_k}")
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.legend(fontsize="small")
    return ax
