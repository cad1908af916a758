from typing_extensions import disjoint_base

from ckmeans._kernels.distance.all_pairs import AllPairs
from ckmeans._kernels.runtime.thread_pool import Job, ThreadPool
from ckmeans.arrays import Floats, Indices, Labels

@disjoint_base
class SparseStrip(AllPairs):
    def __init__(
        self, starts: Indices, places: Labels, values: Floats, d: int, height: int
    ) -> None: ...

@disjoint_base
class MeanDistances(Job):
    def __init__(
        self,
        pairs: AllPairs,
        labels: Labels,
        starts: Indices,
        weights: Floats,
        root: bool,
        arc: bool,
    ) -> None: ...
    @property
    def own(self) -> Floats: ...
    @property
    def other(self) -> Floats: ...
    def add_strip(self, pool: ThreadPool, strip: Floats | None) -> None: ...
