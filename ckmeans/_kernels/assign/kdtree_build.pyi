from typing_extensions import disjoint_base

from ckmeans._kernels.rows.source import Source
from ckmeans._kernels.runtime.thread_pool import Job, ThreadPool

@disjoint_base
class KdTree(Job):
    def __init__(self, pool: ThreadPool, source: Source, depth: int) -> None: ...
    @property
    def address(self) -> object: ...
    @staticmethod
    def size(n: int, d: int, depth: int) -> int: ...
