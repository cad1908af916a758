from ckmeans._kernels.rows.source import Source
from ckmeans._kernels.runtime.thread_pool import ThreadPool
from ckmeans.arrays import Floats, Indices, Labels

def update(
    pool: ThreadPool, source: Source, labels: Labels, clusters: Indices, centers: Floats
) -> None: ...
