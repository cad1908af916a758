from typing import Any

from ckmeans._kernels.runtime.thread_pool import ThreadPool
from ckmeans.arrays import Array, Indices, Labels

def group_padded(
    pool: ThreadPool, keys: Labels, k: int, unit: int, dtype: Any
) -> tuple[Array, Indices, Indices]: ...
def group(pool: ThreadPool, keys: Labels, k: int) -> tuple[Indices, Indices]: ...
