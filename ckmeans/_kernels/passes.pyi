from typing_extensions import disjoint_base

from ckmeans._kernels.crew import Crew, Job
from ckmeans._kernels.rows import Source
from ckmeans.arrays import Array, Floats, Labels

@disjoint_base
class Pass(Job):
    labels: Labels
    fresh: bool
    failed: bool
    moved: int
    passes: int
    rechecks: int
    rescans: int
    suspected: int
    def __init__(self, source: Source, k: int) -> None: ...
    def run(self, crew: Crew, centers: Floats) -> int: ...
    def touched(self) -> Array: ...
