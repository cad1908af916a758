from ckmeans._kernels.rows import Source
from ckmeans.arrays import Array, Floats, Indices, Labels

def source(
    values: Array,
    csr: tuple[Indices, Labels, int] | None = None,
    index: Indices | None = None,
    factors: Floats | None = None,
    weights: Floats | None = None,
) -> Source: ...
