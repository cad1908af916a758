from ckmeans._kernels.rows.source import Source
from ckmeans._kernels.runtime.thread_pool import ThreadPool
from ckmeans.arrays import Floats

def to_vectors(pool: ThreadPool, source: Source) -> Floats: ...
