from typing_extensions import disjoint_base

from ckmeans._kernels.rows.source import Source
from ckmeans._kernels.runtime.thread_pool import Job, ThreadPool
from ckmeans.arrays import Array, Floats, Labels

@disjoint_base
class Pass(Job):
    labels: Labels
    fresh: bool
    failed: bool
    moved: int
    passes: int
    rechecks: int
    rescans: int
    compared: int
    def __init__(self, source: Source, k: int) -> None: ...
    def adopt(self, labels: Labels) -> None: ...
    def run(self, pool: ThreadPool, centers: Floats) -> int: ...
    def touched(self) -> Array: ...
