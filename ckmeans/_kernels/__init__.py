"""The compiled kernels, for the fastest instruction set that this processor runs.

A vector module such as `assign/scan.pyx` is built as `assign/avx2/scan` and so on. Its package
searches the chosen set's folder, so callers import it by the name of its source. A set such as
`avx2_vnni` holds only the modules that it changes, and the search goes on to `avx2`.
"""

from __future__ import annotations

import os
from collections.abc import Sequence

try:
    from ckmeans._kernels.runtime import cpu
except ImportError as error:
    raise ImportError(
        f"{os.path.dirname(__file__)} has no compiled kernels for this Python. In a source folder, "
        "run `pip install -e .`, or start Python elsewhere to use an installed copy."
    ) from error

_supported = cpu.supported()
instruction_set = os.environ.get("CKMEANS_ISA") or _supported[-1]
if instruction_set not in _supported:
    raise ImportError(
        f"CKMEANS_ISA is {instruction_set!r}, but this processor runs only: {', '.join(_supported)}"
    )


def with_builds(path: Sequence[str], name: str = instruction_set) -> list[str]:
    """Return a package's search path for one instruction set."""
    folders = dict.fromkeys([name, name.partition("_")[0]])
    return [path[0], *(os.path.join(path[0], folder) for folder in folders)]
