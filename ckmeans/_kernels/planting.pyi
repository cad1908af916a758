from typing_extensions import disjoint_base

from ckmeans._kernels.crew import Crew, Job
from ckmeans._kernels.rows import Source

@disjoint_base
class Tree(Job):
    def __init__(self, crew: Crew, source: Source, depth: int) -> None: ...
    @property
    def address(self) -> object: ...
    @staticmethod
    def size(n: int, d: int, depth: int) -> int: ...
