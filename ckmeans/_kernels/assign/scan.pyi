from typing_extensions import disjoint_base

from ckmeans._kernels.assign.base import Pass
from ckmeans._kernels.rows.source import Source
from ckmeans.arrays import Indices, Labels

@disjoint_base
class Scan(Pass):
    coded: bool
    grouped: bool
    def __init__(self, source: Source, k: int, memory: int, coded: bool) -> None: ...
    def drop_codes(self) -> None: ...

@disjoint_base
class SortedScan(Scan):
    def group(self, order: Indices) -> None: ...

@disjoint_base
class GroupedScan(SortedScan):
    @property
    def can_group(self) -> bool: ...

@disjoint_base
class NeighborScan(SortedScan):
    def set_neighbors(self, graph: Labels) -> None: ...
