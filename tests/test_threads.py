"""The thread count never changes a bit, and no thread outlives a call."""

import os
import subprocess
import sys
import threading

import numpy as np
import pytest
import reference
from numpy.testing import assert_array_equal
from scipy import sparse

from ckmeans import BisectingKMeans, KMeans, MiniBatchKMeans
from ckmeans._kernels.runtime import cpu
from ckmeans.threads import Pool, default_threads

CASES = {
    "tree": (40_000, 2, 40, np.asarray, {}),
    "repeats": (60_000, 3, 9, lambda X: (X * 12).round(), {}),
    "scan": (20_000, 12, 7, np.float32, {}),
    "bounds": (4000, 270, 30, np.float32, {}),
    "little_memory": (4000, 270, 30, np.float32, {"max_memory": 300_000}),
    "sparse": (6000, 600, 9, lambda X: sparse.csr_array(X * (X > 1.3)), {"metric": "cosine"}),
}


@pytest.mark.filterwarnings("ignore::ckmeans.ConvergenceWarning")
@pytest.mark.parametrize("kind", [KMeans, BisectingKMeans, MiniBatchKMeans])
@pytest.mark.parametrize("case", CASES)
def test_one_seed_gives_the_same_bits(kind, case, monkeypatch):
    n, d, k, form, options = CASES[case]
    X, weights = form(reference.blobs(n, d, 12, spread=0.3)[0]), np.linspace(0, 3, n)
    started, start_worker = [], Pool.start_worker
    monkeypatch.setattr(
        Pool, "start_worker", lambda pool, worker: started.append(start_worker(pool, worker))
    )
    one, five = (
        kind(k, n_threads=n_threads, random_state=0, **options).fit(X, sample_weight=weights)
        for n_threads in (1, 5)
    )
    assert started
    assert not any(thread.name == "ckmeans" for thread in threading.enumerate())
    for name in ("cluster_centers_", "labels_", "cluster_sse_", "n_iter_"):
        assert_array_equal(getattr(one, name), getattr(five, name))


def test_omp_num_threads_sets_the_default(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "7,2")
    assert default_threads() == 7


@pytest.mark.parametrize("name", [*cpu.supported(), "mmx"])
def test_the_instruction_set_can_be_forced(name):
    code = "import ckmeans; print(ckmeans._kernels.assign.scan.__file__, ckmeans.instruction_set)"
    environment = {**os.environ, "CKMEANS_ISA": name}
    done = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True
    )
    if name == "mmx":
        assert "ImportError: CKMEANS_ISA is 'mmx'" in done.stderr
    else:
        assert done.stdout.count(name) >= 2


def test_importing_loads_no_optional_library():
    code = "import ckmeans, sys; print(*{name.split('.')[0] for name in sys.modules})"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "numpy" in loaded
    assert not loaded & {"sklearn", "scipy", "pandas", "matplotlib", "dask", "tqdm"}
