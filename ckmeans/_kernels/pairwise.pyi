from typing_extensions import disjoint_base

from ckmeans._kernels.crew import Crew
from ckmeans._kernels.passes import Pass
from ckmeans._kernels.rows import Source
from ckmeans._kernels.ruler import Ruler
from ckmeans.arrays import Array, Floats, Labels

@disjoint_base
class Dense(Ruler):
    def __init__(self, source: Source, k: int, manhattan: bool) -> None: ...

@disjoint_base
class Manhattan(Pass): ...

def matrix(crew: Crew, ruler: Ruler, centers: Floats, root: bool, out: Array) -> bool: ...
def nearest_two(crew: Crew, ruler: Ruler, centers: Floats) -> tuple[Labels, Floats]: ...
