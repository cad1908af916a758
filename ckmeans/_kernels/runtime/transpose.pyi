from ckmeans._kernels.runtime.thread_pool import ThreadPool
from ckmeans.arrays import Array

def row_major(pool: ThreadPool, values: Array) -> Array: ...
