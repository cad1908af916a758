from ckmeans._kernels.rows.source import Source
from ckmeans._kernels.runtime.thread_pool import ThreadPool
from ckmeans.arrays import Floats, Indices, Labels

def row_errors(
    pool: ThreadPool, source: Source, centers: Floats, labels: Labels | None
) -> Floats: ...
def cluster_errors(
    pool: ThreadPool,
    source: Source,
    centers: Floats,
    labels: Labels | None,
    errors: Floats | None = None,
) -> Floats: ...
def half_errors(
    pool: ThreadPool,
    source: Source,
    centers: Floats,
    labels: Labels,
    errors: Floats | None,
    edges: Indices,
) -> Floats: ...
def columns(
    pool: ThreadPool, source: Source, typical: int, weight: float
) -> tuple[Floats, float]: ...
def extent(box: Floats, d: int) -> tuple[float, float, float]: ...
def copy(pool: ThreadPool, source: Source, picks: Indices | None = None) -> Floats: ...
def squared_lengths(centers: Floats) -> Floats: ...
