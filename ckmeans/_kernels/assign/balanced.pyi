from typing_extensions import disjoint_base

from ckmeans._kernels.assign.base import Pass
from ckmeans._kernels.rows.source import Source
from ckmeans.arrays import Floats, Labels

@disjoint_base
class Balanced(Pass):
    def __init__(
        self,
        source: Source,
        labels: Labels,
        prices: Floats,
        lower: Floats,
        upper: Floats,
        arcs: bool,
        whole: bool,
    ) -> None: ...
    @property
    def splits(self) -> list[tuple[int, int, float]]: ...
    @property
    def prices(self) -> Floats: ...
    def central_prices(self, scale: float) -> Floats: ...
