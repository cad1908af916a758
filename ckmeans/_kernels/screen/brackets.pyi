from ckmeans._kernels.rows.source import Source
from ckmeans.arrays import Array, Floats

def of_tiles(
    source: Source, centers: Floats, bits: int, alone: bool = True, winograd: bool = False
) -> tuple[Array, Array, Array, Array]: ...
def of_codes(source: Source, centers: Floats, int8: bool) -> tuple[Floats, Array]: ...
