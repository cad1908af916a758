from typing_extensions import disjoint_base

from ckmeans._kernels.rows.source import Source
from ckmeans._kernels.runtime.thread_pool import Job, ThreadPool
from ckmeans.arrays import Floats, Indices, Labels

@disjoint_base
class PairSplit(Job):
    labels: Labels
    weights: Floats
    compared: int
    failed: bool
    def __init__(
        self,
        source: Source,
        edges: Indices,
        anchor: Floats | None,
        unit: bool,
        float32: bool,
        tolerances: Floats,
        max_iter: int,
    ) -> None: ...
    def run(self, pool: ThreadPool, centers: Floats) -> int: ...
    def update(self) -> tuple[Floats, float]: ...
