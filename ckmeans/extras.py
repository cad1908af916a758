"""Optional dependencies, imported on first use."""

from __future__ import annotations

import importlib
import sys
from types import ModuleType


def require(module_name: str, extra: str) -> ModuleType:
    """Import an optional module, or raise an ImportError that says how to install its extra."""
    package = module_name.partition(".")[0]
    try:
        return importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        # A package that is installed but broken has its own story to tell.
        if (error.name or "").partition(".")[0] != package:
            raise
        raise ImportError(
            f"this needs {package}, which is not installed: "
            f'run pip install ".[{extra}]" in the ckmeans checkout',
            name=package,
        ) from None


def is_instance(value: object, module: str, name: str) -> bool:
    """Test for a class without importing its module: if that is not loaded, nothing is one."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))
