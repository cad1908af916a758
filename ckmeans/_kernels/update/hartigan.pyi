from ckmeans._kernels.rows.source import Source
from ckmeans.arrays import Floats, Labels

def sweep(
    source: Source, centers: Floats, weights: Floats, labels: Labels, rivals: Labels
) -> int: ...
