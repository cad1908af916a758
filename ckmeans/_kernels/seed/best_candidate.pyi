from typing_extensions import disjoint_base

from ckmeans._kernels.rows.source import Source
from ckmeans._kernels.runtime.thread_pool import Job, ThreadPool
from ckmeans.arrays import Floats, Indices

MOST_CANDIDATES: int

@disjoint_base
class BestCandidate(Job):
    def __init__(self, source: Source, gaps: Floats) -> None: ...
    def take(self, pool: ThreadPool, candidates: Indices) -> int: ...
