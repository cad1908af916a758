from typing_extensions import disjoint_base

from ckmeans._kernels.runtime.thread_pool import Job, ThreadPool
from ckmeans.arrays import Floats

@disjoint_base
class Momentum(Job):
    def __init__(self, k: int, d: int, unit: bool) -> None: ...
    def step(self, pool: ThreadPool, centers: Floats, means: Floats) -> Floats: ...
