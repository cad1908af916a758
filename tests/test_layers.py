"""Imports point one way."""

import re
from pathlib import Path

import ckmeans

LAYERS = [
    *[
        "arrays",
        "thresholds",
        "atomic",
        "extras",
        "exceptions",
        "progress",
        "_kernels",
        "threads",
        "points",
    ],
    *["assigners", "metrics", "algorithms", "estimators", "io", "segment", "loading", "plot"],
    *["cli", "__main__"],
]


def test_each_layer_imports_only_those_below():
    package = Path(ckmeans.__file__).parent
    imports = {
        (path.relative_to(package).parts[0].removesuffix(".py"), imported)
        for path in package.rglob("*.py")
        if path != package / "__init__.py"
        for imported in re.findall(r"from ckmeans(?:\.| import )(\w+)", path.read_text("utf-8"))
        if imported in LAYERS
    }
    assert ("estimators", "algorithms") in imports
    assert [pair for pair in imports if LAYERS.index(pair[0]) < LAYERS.index(pair[1])] == []
