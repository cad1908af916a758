from typing_extensions import disjoint_base

from ckmeans._kernels.assign.base import Pass
from ckmeans._kernels.rows.source import Source
from ckmeans.arrays import Indices

class Direct(Pass): ...

@disjoint_base
class Scan(Pass):
    coded: bool
    def __init__(self, source: Source, k: int, memory: int, coded: bool) -> None: ...
    def drop_codes(self) -> None: ...

@disjoint_base
class GroupedScan(Scan):
    grouped: bool
    @property
    def can_group(self) -> bool: ...
    def group(self, order: Indices) -> None: ...
