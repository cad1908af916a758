from typing_extensions import disjoint_base

from ckmeans._kernels.rows.source import Source
from ckmeans._kernels.runtime.thread_pool import Job

@disjoint_base
class AllPairs(Job):
    def __init__(self, source: Source, k: int, lanes: int) -> None: ...
