from ckmeans._kernels.rows.source import Source
from ckmeans._kernels.runtime.thread_pool import ThreadPool
from ckmeans.arrays import Floats, Labels

def nearest(
    pool: ThreadPool, source: Source, centers: Floats, count: int, int8: bool
) -> tuple[Labels, Floats, int]: ...
def nearest_directly(
    pool: ThreadPool, source: Source, centers: Floats, count: int
) -> tuple[Labels, Floats]: ...
