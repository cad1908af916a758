from ckmeans.arrays import Floats, Indices, Labels

def ranked(values: Floats) -> Indices: ...
def pair_up(
    clusters: Indices,
    gains: Floats,
    cheapest: Indices,
    losses: Floats,
    partners: Labels,
    count: int,
) -> Indices: ...
def merge(
    centers: Floats, weights: Floats, freed: int, kept: int, blend: bool
) -> tuple[int, int]: ...
