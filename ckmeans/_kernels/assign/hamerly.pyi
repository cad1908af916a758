from typing_extensions import disjoint_base

from ckmeans._kernels.assign.base import Pass
from ckmeans._kernels.distance.all_pairs import AllPairs
from ckmeans._kernels.rows.source import Source

@disjoint_base
class SparsePairs(AllPairs):
    def __init__(self, source: Source, k: int) -> None: ...

@disjoint_base
class Hamerly(Pass): ...
