"""Pictures of fitted models. Each function draws on an Axes, given or new, and returns it."""

from ckmeans.plot.heatmap import profile
from ckmeans.plot.scatter import clusters
from ckmeans.plot.scores import k_scores
from ckmeans.plot.tree import dendrogram

__all__ = ["clusters", "dendrogram", "k_scores", "profile"]
