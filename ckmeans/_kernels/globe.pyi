from ckmeans._kernels.crew import Crew
from ckmeans._kernels.rows import Source
from ckmeans.arrays import Floats

def to_vectors(crew: Crew, source: Source) -> Floats: ...
