"""How well each number of clusters did."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ckmeans.plot.canvas import axes_or_new
from ckmeans.segment.search import CRITERION

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TITLES = {
    "combined": "combined score",
    "calinski_harabasz": "Calinski-Harabasz",
    "silhouette": "silhouette",
    "bic": "BIC",
}


def k_scores(choice: Any, ax: Axes | None = None) -> Axes:
    """Draw the criterion of `choose_k`, or of a Segmenter that chose k, and the SSE.

    The axes reach zero, so that small differences look small. BIC has no zero to reach.
    """
    if hasattr(choice, "k_scores_"):
        scores, best_k, criterion = choice.k_scores_, choice.n_clusters_, CRITERION
    else:
        scores, best_k, criterion = choice.scores, choice.best_k, choice.criterion
    if scores is None:
        raise ValueError("this Segmenter was given its k, so it has no scores to draw")
    ax, title, values = axes_or_new(ax), _TITLES[criterion], scores[criterion]
    (line,) = ax.plot(scores["k"], values, "o-", label=title, ms=5, lw=2)
    ax.axvline(best_k, color="0.85", lw=8, zorder=0)
    if criterion != "bic":
        least_top = 0.5 if criterion == "silhouette" else 1e-300  # Where clear groups begin.
        ax.set_ylim(min(1.1 * np.nanmin(values), 0), max(1.1 * np.nanmax(values), least_top))
    top_k = scores["k"][np.nanargmax(values)]
    chosen = "" if top_k == best_k else f", but {best_k} was chosen"
    ax.set(xlabel="k", ylabel=title, title=f"The {title} is best at k = {top_k}{chosen}")
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    right = ax.twinx()
    (elbow,) = right.plot(scores["k"], scores["sse"], "--", color="0.45", lw=1, label="SSE")
    right.set(ylabel="SSE", ylim=(0, 1.1 * max(scores["sse"]) or 1))
    right.legend(handles=[line, elbow], fontsize="small", loc="upper right")
    return ax
