from ckmeans._kernels.runtime.thread_pool import ThreadPool
from ckmeans.arrays import Array, Indices, Labels

def rows_of(pool: ThreadPool, labels: Labels, is_wanted: Array) -> Indices: ...
