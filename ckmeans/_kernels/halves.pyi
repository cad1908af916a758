from typing_extensions import disjoint_base

from ckmeans._kernels.passes import Pass
from ckmeans._kernels.rows import Source
from ckmeans.arrays import Labels

@disjoint_base
class Halves(Pass):
    def __init__(self, source: Source, k: int, groups: Labels) -> None: ...
