import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from instruction_sets import using

from ckmeans import threads
from ckmeans._kernels.runtime import cpu

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of reference data sets, which is not part of the project."""
    if not os.environ.get("CKMEANS_DATA"):
        pytest.skip("CKMEANS_DATA is not set")
    return Path(os.environ["CKMEANS_DATA"])


@pytest.fixture
def many_cpus(monkeypatch):
    """Let a pool have as many threads as it is asked for, whatever this machine has."""
    monkeypatch.setattr(threads, "usable_cpus", lambda: threads.MOST_THREADS)


@pytest.fixture(params=cpu.supported())
def isa(request):
    """Run the test on each instruction set that this processor has."""
    with using(request.param):
        yield request.param
