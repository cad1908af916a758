"""Switch the kernels of a running process to another instruction set."""

import contextlib
import functools
import importlib
import importlib.machinery
import importlib.util
from pathlib import Path

from ckmeans import _kernels


@functools.cache
def modules_of(name):
    """Return each imported vector module, with the contents of its build for an instruction set."""
    found = []
    for stub in sorted(Path(_kernels.__file__).parent.glob("*/*.pyi")):
        module = importlib.import_module(f"{_kernels.__name__}.{stub.parent.name}.{stub.stem}")
        path = _kernels.with_builds([str(stub.parent)], name)
        spec = importlib.machinery.PathFinder.find_spec(module.__name__, path)
        if spec.origin == module.__spec__.origin:
            continue
        other = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(other)
        found.append((module, {k: v for k, v in vars(other).items() if not k.startswith("__")}))
    return found


@contextlib.contextmanager
def using(name):
    """Callers look a kernel up in its module on each use, so replacing the contents is enough."""
    before = [(module, dict(vars(module))) for module, _ in modules_of(name)]
    for module, contents in modules_of(name):
        vars(module).update(contents)
    try:
        yield
    finally:
        for module, contents in before:
            vars(module).update(contents)
