from typing_extensions import disjoint_base

from ckmeans._kernels.distance.all_pairs import AllPairs
from ckmeans._kernels.rows.source import Source
from ckmeans._kernels.runtime.thread_pool import ThreadPool
from ckmeans.arrays import Array, Floats, Labels

@disjoint_base
class DensePairs(AllPairs):
    def __init__(self, source: Source, k: int, manhattan: bool) -> None: ...

def matrix(pool: ThreadPool, pairs: AllPairs, centers: Floats, root: bool, out: Array) -> bool: ...
def nearest(
    pool: ThreadPool, pairs: AllPairs, centers: Floats, count: int
) -> tuple[Labels, Floats]: ...
