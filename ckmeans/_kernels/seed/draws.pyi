import numpy as np

from ckmeans._kernels.runtime.thread_pool import ThreadPool
from ckmeans.arrays import Array, Floats, Indices, Labels

IMPROVEMENT: np.dtype[np.void]

def draw(
    pool: ThreadPool, values: Floats, factors: Floats | None, uniforms: Floats
) -> tuple[Indices, float]: ...
def reweigh(gaps: Floats, weights: Floats | None, labels: Labels, k: int) -> float: ...
def draw_each(
    pool: ThreadPool, values: Floats, factors: Floats | None, spans: Indices, uniforms: Floats
) -> Indices: ...
def draw_coresets(
    pool: ThreadPool,
    gaps: Floats,
    weights: Floats | None,
    spans: Indices,
    uniforms: Floats,
    size: int,
) -> list[tuple[Indices, Floats]]: ...
def take_best(
    pool: ThreadPool,
    improvements: Array,
    candidates: Indices,
    wanted: int,
    costs: Floats,
    weights: Floats | None,
) -> list[int]: ...
