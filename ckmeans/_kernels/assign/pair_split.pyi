from typing_extensions import disjoint_base

from ckmeans._kernels.assign.base import Pass
from ckmeans._kernels.rows.source import Source
from ckmeans.arrays import Indices, Labels

@disjoint_base
class PairSplit(Pass):
    def __init__(self, source: Source, edges: Indices, frozen: Labels) -> None: ...
