from typing_extensions import disjoint_base

from ckmeans.arrays import Array, Floats, Indices, Labels

@disjoint_base
class Source:
    def __init__(
        self,
        values: Array,
        csr: tuple[Indices, Labels, int] | None = None,
        index: Indices | None = None,
        factors: Floats | None = None,
        weights: Floats | None = None,
    ) -> None: ...
    def share_frame(self, other: Source) -> None: ...
