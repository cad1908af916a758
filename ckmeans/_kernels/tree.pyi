from typing_extensions import disjoint_base

from ckmeans._kernels.passes import Pass
from ckmeans._kernels.planting import Tree
from ckmeans._kernels.rows import Source

@disjoint_base
class Filter(Pass):
    def __init__(self, source: Source, k: int, tree: Tree) -> None: ...
