from typing_extensions import disjoint_base

from ckmeans._kernels.assign.base import Pass
from ckmeans._kernels.assign.kdtree_build import KdTree
from ckmeans._kernels.rows.source import Source

@disjoint_base
class Filter(Pass):
    def __init__(self, source: Source, k: int, tree: KdTree) -> None: ...
