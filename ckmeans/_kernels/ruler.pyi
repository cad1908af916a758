from typing_extensions import disjoint_base

from ckmeans._kernels.crew import Job
from ckmeans._kernels.rows import Source

@disjoint_base
class Ruler(Job):
    def __init__(self, source: Source, k: int, lanes: int) -> None: ...
