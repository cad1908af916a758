from ckmeans._kernels.crew import Crew
from ckmeans._kernels.rows import Source
from ckmeans.arrays import Array, Floats

def find(
    crew: Crew, source: Source, candidates: Floats, costs: Floats, eight: bool, store: Array
) -> Array: ...
