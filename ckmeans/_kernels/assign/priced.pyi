from typing_extensions import disjoint_base

from ckmeans._kernels.assign.base import Pass
from ckmeans._kernels.rows.source import Source
from ckmeans.arrays import Floats

@disjoint_base
class Priced(Pass):
    def __init__(self, source: Source, prices: Floats, arcs: bool) -> None: ...
