from typing_extensions import disjoint_base

from ckmeans._kernels.assign.base import Pass

@disjoint_base
class FewCenters(Pass): ...
