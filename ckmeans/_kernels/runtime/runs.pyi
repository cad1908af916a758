from typing_extensions import disjoint_base

from ckmeans._kernels.runtime.thread_pool import Job, ThreadPool
from ckmeans.arrays import Floats, Indices

@disjoint_base
class Runs(Job):
    def __init__(self, rows: Indices, gaps: Floats, starts: Indices, edges: Indices) -> None: ...
    def join(self, pool: ThreadPool) -> tuple[Indices, Floats]: ...
    def store(self, pool: ThreadPool, rows: Indices, gaps: Floats, order: Indices) -> None: ...
