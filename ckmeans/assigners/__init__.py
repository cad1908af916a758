"""Ways to make one pass over the rows, and the rule that picks one."""

from ckmeans.assigners.base import Assigner, LocalAssigner
from ckmeans.assigners.choice import ALGORITHMS, between_pairs, nearest, pick

__all__ = ["ALGORITHMS", "Assigner", "LocalAssigner", "between_pairs", "nearest", "pick"]
