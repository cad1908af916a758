import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from ckmeans import _kernels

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


@pytest.fixture(params=_kernels.cpu.supported())
def isa(request):
    """Run the test on each instruction set that this processor has."""
    before = _kernels.instruction_set
    _kernels.use(request.param)
    yield request.param
    _kernels.use(before)
