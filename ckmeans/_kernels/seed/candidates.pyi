from ckmeans._kernels.rows.source import Source
from ckmeans._kernels.runtime.thread_pool import ThreadPool
from ckmeans.arrays import Array, Floats

WIDEST_UNSCREENED: int

def find(
    pool: ThreadPool,
    source: Source,
    candidates: Floats,
    costs: Floats,
    int8: bool,
    store: Array | None,
) -> Array: ...
