"""Ways to make one pass over the rows, and the rule that picks one."""

from ckmeans.assigners.base import Assigner, LocalAssigner
from ckmeans.assigners.dispatch import ALGORITHMS, pick
from ckmeans.assigners.manhattan import ManhattanAssigner
from ckmeans.assigners.ranking import rank_centers

__all__ = [
    "ALGORITHMS",
    "Assigner",
    "LocalAssigner",
    "ManhattanAssigner",
    "pick",
    "rank_centers",
]
