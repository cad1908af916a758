from typing_extensions import disjoint_base

from ckmeans._kernels.crew import Crew, Job
from ckmeans._kernels.rows import Source
from ckmeans.arrays import Floats, Labels

@disjoint_base
class Distinct(Job):
    values: Floats | None
    counts: Floats
    def __init__(self, crew: Crew, source: Source, limit: int) -> None: ...
    def spread(self, crew: Crew, labels: Labels) -> Labels: ...
