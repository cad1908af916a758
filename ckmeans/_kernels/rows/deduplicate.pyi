from typing_extensions import disjoint_base

from ckmeans._kernels.rows.source import Source
from ckmeans._kernels.runtime.thread_pool import Job, ThreadPool
from ckmeans.arrays import Floats, Indices, Labels

@disjoint_base
class DistinctRows(Job):
    first_rows: Indices | None
    counts: Floats
    def __init__(self, pool: ThreadPool, source: Source, limit: int) -> None: ...
    def spread(self, pool: ThreadPool, labels: Labels) -> Labels: ...
