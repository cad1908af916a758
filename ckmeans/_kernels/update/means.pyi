from typing_extensions import disjoint_base

from ckmeans._kernels.assign.base import Pass
from ckmeans._kernels.rows.source import Source
from ckmeans._kernels.runtime.thread_pool import Job, ThreadPool
from ckmeans.arrays import Floats, Labels

@disjoint_base
class ClusterSums(Job):
    table: Floats
    shifts: Floats
    def __init__(self, source: Source, k: int, anchor: Floats | None) -> None: ...
    @property
    def weights(self) -> Floats: ...
    def recount(self, pool: ThreadPool, labels: Labels) -> None: ...
    def follow(self, pool: ThreadPool, done: Pass) -> None: ...
    def means(
        self, pool: ThreadPool, previous: Floats, unit: bool, relaxation: float = 1.0
    ) -> tuple[Floats, int, float]: ...
