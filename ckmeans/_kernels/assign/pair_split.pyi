from typing_extensions import disjoint_base

from ckmeans._kernels.rows.source import Source
from ckmeans._kernels.runtime.thread_pool import Job, ThreadPool
from ckmeans.arrays import Floats, Indices, Labels

@disjoint_base
class PairSplit(Job):
    labels: Labels
    weights: Floats
    shifts: Floats
    compared: int
    failed: bool
    def __init__(
        self,
        source: Source,
        edges: Indices,
        frozen: Labels,
        anchor: Floats | None,
        unit: bool,
        float32: bool,
    ) -> None: ...
    def run(self, pool: ThreadPool, centers: Floats) -> int: ...
    def freeze(self, tolerances: Floats) -> int: ...
    def means(self) -> Floats: ...
