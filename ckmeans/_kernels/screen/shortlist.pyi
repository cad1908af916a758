from ckmeans._kernels.runtime.thread_pool import ThreadPool
from ckmeans.arrays import Array, Floats, Indices

def shortlist(
    pool: ThreadPool, rows: Floats, centers: Array, count: int, cosine: bool
) -> Indices: ...
