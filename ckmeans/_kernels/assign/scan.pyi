from typing_extensions import disjoint_base

from ckmeans._kernels.assign.base import Pass
from ckmeans._kernels.rows.source import Source
from ckmeans._kernels.runtime.thread_pool import ThreadPool
from ckmeans.arrays import Floats, Indices, Labels

WIDEST_CODED: int
TILE_ROWS: int
HAS_QUICK_INT8: bool
HAS_WINOGRAD_PRODUCT: bool

@disjoint_base
class Scan(Pass):
    grouped: bool
    def __init__(
        self, source: Source, k: int, memory: int, bits: int, winograd: bool = False
    ) -> None: ...
    @property
    def bits(self) -> int: ...
    def recode(self, bits: int) -> None: ...
    def group(self, order: Indices) -> None: ...

@disjoint_base
class GroupedScan(Scan):
    @property
    def can_group(self) -> bool: ...
    def run_for_keys(
        self, pool: ThreadPool, centers: Floats, runners_up: int
    ) -> tuple[Labels, int]: ...

@disjoint_base
class NeighborScan(Scan):
    def set_neighbors(self, graph: Labels) -> None: ...
