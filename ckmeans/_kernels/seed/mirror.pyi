from ckmeans._kernels.rows.source import Source
from ckmeans._kernels.runtime.thread_pool import ThreadPool
from ckmeans.arrays import Floats, Indices

def mirror(pool: ThreadPool, source: Source, centers: Floats, drawn: Indices) -> Floats: ...
