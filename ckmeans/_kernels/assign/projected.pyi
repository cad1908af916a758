from typing_extensions import disjoint_base

from ckmeans._kernels.assign.base import Pass
from ckmeans._kernels.rows.source import Source
from ckmeans.arrays import Floats

@disjoint_base
class ProjectedScan(Pass):
    def __init__(
        self, source: Source, k: int, axes: Floats | None, int8: bool, reduced_int8: bool
    ) -> None: ...
