"""The compiled kernels, for the fastest instruction set that this processor runs.

Callers look a vector module up on each use, as in `_kernels.scan`, so that `use` can switch sets.
"""

from __future__ import annotations

import importlib
import os
from typing import TYPE_CHECKING

try:
    from ckmeans._kernels import cpu as cpu
except ImportError as error:
    raise ImportError(
        f"{os.path.dirname(__file__)} has no compiled kernels for this Python. In a source folder, "
        "run `pip install -e .`, or start Python elsewhere to use an installed copy."
    ) from error

from ckmeans._kernels import distinct as distinct
from ckmeans._kernels import entries as entries
from ckmeans._kernels import greedy as greedy
from ckmeans._kernels import line as line
from ckmeans._kernels import medians as medians

if TYPE_CHECKING:
    from ckmeans._kernels import bounds as bounds
    from ckmeans._kernels import globe as globe
    from ckmeans._kernels import halves as halves
    from ckmeans._kernels import measures as measures
    from ckmeans._kernels import offers as offers
    from ckmeans._kernels import pairwise as pairwise
    from ckmeans._kernels import planting as planting
    from ckmeans._kernels import scan as scan
    from ckmeans._kernels import sparse as sparse
    from ckmeans._kernels import totals as totals
    from ckmeans._kernels import transfers as transfers
    from ckmeans._kernels import tree as tree
    from ckmeans._kernels import widening as widening

_VECTOR_MODULES = """
    bounds globe halves measures offers pairwise planting scan sparse totals transfers tree widening
"""

instruction_set = os.environ.get("CKMEANS_ISA") or cpu.supported()[-1]


def use(name: str) -> None:
    """Load one instruction set's kernels. A missing or broken build raises; nothing falls back."""
    global instruction_set
    if name not in cpu.supported():
        choices = ", ".join(cpu.supported())
        raise ImportError(f"CKMEANS_ISA is {name!r}, but this processor runs only: {choices}")
    for module in _VECTOR_MODULES.split():
        globals()[module] = importlib.import_module(f"{__name__}.{name}.{module}")
    instruction_set = name


use(instruction_set)
