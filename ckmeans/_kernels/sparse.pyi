from typing_extensions import disjoint_base

from ckmeans._kernels.passes import Pass
from ckmeans._kernels.rows import Source
from ckmeans._kernels.ruler import Ruler

@disjoint_base
class Sparse(Ruler):
    def __init__(self, source: Source, k: int) -> None: ...

@disjoint_base
class Nearest(Pass): ...
