"""Describes the hardware and software that results were measured on."""

import datetime
import os
import platform
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from typing import Any

DISTRIBUTIONS = [
    "numpy",
    "scipy",
    "scikit-learn",
    "scikit-learn-intelex",
    "faiss-cpu",
    "superkmeans",
    "bkmeans",
    "kmeans1d",
    "pyclustering",
    "dask",
    "dask-ml",
]


def _cpuinfo() -> str:
    path = Path("/proc/cpuinfo")
    return path.read_text() if path.exists() else ""


def best_openblas_core() -> str | None:
    """Name the OpenBLAS kernels for the widest vectors of this x86 processor."""
    words = _cpuinfo().split()
    return "SkylakeX" if "avx512vl" in words else "Haswell" if "avx2" in words else None


def _processor() -> str:
    text = _cpuinfo()
    fields = dict(re.findall(r"^(model name|cpu family|model)\s*: (.*)$", text, re.MULTILINE))
    if len(fields) < 3:
        return platform.processor() or platform.machine()
    # Virtual machines hide the product's name, but the family and model still identify it.
    return f"{fields['model name']} (family {fields['cpu family']}, model {fields['model']})"


def _our_version() -> list[str]:
    """Return the version line, which names the instruction set, if ckmeans runs."""
    command = [sys.executable, "-m", "ckmeans", "--version"]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    return finished.stdout.splitlines()[:1]


def _installed_version(distribution: str) -> list[str]:
    try:
        return [f"{distribution} {metadata.version(distribution)}"]
    except metadata.PackageNotFoundError:
        return []


def describe() -> dict[str, Any]:
    usable = os.sched_getaffinity(0) if sys.platform == "linux" else range(os.cpu_count() or 1)
    versions = [line for name in DISTRIBUTIONS for line in _installed_version(name)]
    return {
        "date": datetime.date.today().isoformat(),
        "processor": _processor(),
        "cpus": len(usable),
        "system": f"{platform.system()} {platform.machine()}",
        "versions": [*_our_version(), f"Python {platform.python_version()}", *versions],
    }
