"""The thread count never changes a bit, and no thread outlives a call."""

import _thread
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import reference
from numpy.testing import assert_array_equal
from scipy import sparse

from ckmeans import (
    BalancedKMeans,
    BisectingKMeans,
    KMeans,
    MiniBatchKMeans,
    silhouette_samples,
    threads,
    thresholds,
)
from ckmeans._kernels.assign import direct
from ckmeans._kernels.runtime import cpu, thread_pool
from ckmeans.threads import Pool, cpu_quota, default_threads

CASES = {
    "tree": (40_000, 2, 40, np.asarray, {}),
    "repeats": (60_000, 3, 9, lambda X: (X * 12).round(), {}),
    "scan": (20_000, 12, 7, np.float32, {}),
    "grouped_scan": (12_000, 24, 60, np.asarray, {}),
    "byte_scan": (8000, 200, 60, np.float32, {}),
    "bounds": (4000, 470, 30, np.float32, {}),
    "little_memory": (4000, 270, 30, np.float32, {"max_memory": 300_000}),
    "sparse": (6000, 600, 9, lambda X: sparse.csr_array(X * (X > 1.3)), {"metric": "cosine"}),
    "manhattan": (8000, 6, 5, np.asarray, {"metric": "manhattan"}),
}
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses /proc or resource limits")
unsanitized = pytest.mark.skipif("LD_PRELOAD" in os.environ, reason="sanitizers need resources")


@pytest.fixture
def started(monkeypatch):
    """For each pool that has closed, its number of threads, the caller's included."""
    counts = []

    def close(pool):
        counts.append(pool.started)
        thread_pool.ThreadPool.close(pool)

    monkeypatch.setattr(Pool, "close", close)
    return counts


def direct_pass(n, d, k):
    """Return a pass that has not run, with labels of -1, and centres for it."""
    X = np.random.default_rng(0).normal(size=(n, d))
    kernel = direct.Direct(reference.points_of(X).source, k)
    kernel.labels[:] = -1
    return kernel, X[:k]


@pytest.mark.filterwarnings("ignore::ckmeans.ConvergenceWarning")
@pytest.mark.parametrize("kind", [KMeans, BisectingKMeans, MiniBatchKMeans])
@pytest.mark.parametrize("case", CASES)
def test_one_seed_gives_the_same_bits(kind, case, many_cpus, started):
    if (kind, case) == (MiniBatchKMeans, "manhattan"):
        pytest.skip("mini-batches keep means")
    n, d, k, form, options = CASES[case]
    X, weights = form(reference.blobs(n, d, 12, spread=0.3)[0]), np.linspace(0, 3, n)
    one, *others = (
        kind(k, n_threads=n_threads, random_state=0, **options).fit(X, sample_weight=weights)
        for n_threads in (1, 2, 64)
    )
    assert max(started) > 2
    for other in others:
        for name in ("cluster_centers_", "labels_", "cluster_sse_", "n_iter_"):
            assert_array_equal(getattr(one, name), getattr(other, name))


def many_centers(X, n_threads):
    model = KMeans(520, quick=True, n_threads=n_threads, random_state=0).fit(X)
    return model.cluster_centers_, model.labels_, *model.nearest(X, 3), model.predict(X[:100])


def balanced(X, n_threads):
    model = BalancedKMeans(6, n_threads=n_threads, random_state=0).fit(X)
    return model.cluster_centers_, model.labels_, model.predict(X)


def silhouettes(X, n_threads):
    return [silhouette_samples(X[:3000], np.arange(3000) % 7)]


@pytest.mark.parametrize("d", [3, 40])
@pytest.mark.parametrize("job", [many_centers, balanced, silhouettes])
def test_other_jobs_give_the_same_bits(job, d, many_cpus, started, monkeypatch):
    monkeypatch.setattr(thresholds, "AXES_PAIRS_PER_COLUMN", 0)
    X, results = reference.blobs(12_000, d, 12, spread=0.3)[0].astype(np.float32), []
    for n_threads in (1, 64):
        monkeypatch.setenv("OMP_NUM_THREADS", str(n_threads))
        results.append(job(X, n_threads))
    assert max(started) > 2
    for one, other in zip(*results, strict=True):
        assert_array_equal(one, other)


def test_threads_start_as_the_work_repays_them(many_cpus):
    counts = []
    for n in (100, 5000, 80_000):
        kernel, centers = direct_pass(n, 8, 16)
        with Pool(64) as pool:
            kernel.run(pool, centers)
        assert kernel.labels.min() == 0
        counts.append(pool.started)
    assert 1 == counts[0] < counts[1] < counts[2] < 64


def test_sleeping_threads_are_woken_and_closed(many_cpus):
    kernel, centers = direct_pass(40_000, 8, 16)
    kernel.run(Pool(1), centers)
    expected = kernel.labels.copy()
    for pause in np.geomspace(1e-5, 3e-3, 20):  # On both sides of the moment of falling asleep.
        with Pool(4) as pool:
            for _ in range(3):
                assert kernel.run(pool, centers) == 0
                time.sleep(pause)
    assert_array_equal(kernel.labels, expected)


@pytest.fixture
def ctrl_c():
    """A shell's background jobs start with the signal ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_stops_a_pass_part_way(many_cpus, ctrl_c):
    kernel, centers = direct_pass(100_000, 32, 3000)

    def interrupt():
        while kernel.labels[0] < 0:
            time.sleep(0.001)
        _thread.interrupt_main()

    watcher = threading.Thread(target=interrupt)
    watcher.start()
    with pytest.raises(KeyboardInterrupt), Pool(2) as pool:
        kernel.run(pool, centers)
        watcher.join()
    watcher.join()
    assert kernel.labels[-1] == -1


def test_an_observer_sees_each_block_of_each_job():
    kernel, centers = direct_pass(5000, 8, 16)
    seen = []
    thread_pool.observe(lambda job, began, seconds: seen.append((job, len(seconds))))
    try:
        kernel.run(Pool(1), centers)
    finally:
        thread_pool.observe(None)
    assert kernel.labels.min() == 0
    kernel.run(Pool(1), centers)
    [(job, blocks)] = seen
    assert job is kernel and blocks > 1


FIT = """
import os, resource, time, numpy as np, ckmeans
ckmeans.threads.usable_cpus = lambda: 4
X = np.random.default_rng(0).normal(size=(20_000, 4))
def fit(n_threads):
    model = ckmeans.KMeans(5, init=X[:5], max_iter=3, n_threads=n_threads)
    return model.fit(X).inertia_
expected = fit(1)
"""


def run_after_fit(code):
    subprocess.run([sys.executable, "-W", "ignore", "-c", FIT + code], check=True, timeout=120)


@linux_only
@unsanitized
def test_threads_end_with_the_call():
    run_after_fit("""
before = len(os.listdir("/proc/self/task"))
for _ in range(20):
    fit(4)
while len(os.listdir("/proc/self/task")) > before:  # The system takes a moment to remove one.
    time.sleep(0.001)
""")


@linux_only
@unsanitized
def test_a_fit_goes_on_when_no_thread_can_start():
    run_after_fit("""
if os.getuid() == 0:  # Root has no limit.
    os.setuid(65534)
resource.setrlimit(resource.RLIMIT_NPROC, (1, 1))
assert fit(4) == expected
""")


@linux_only
@unsanitized
def test_a_tight_memory_cap_gives_the_result_or_a_memory_error():
    run_after_fit("""
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
hard, results = resource.getrlimit(resource.RLIMIT_AS)[1], []
for spare in range(0, 28 << 20, 1 << 17):  # Across the size of three stacks.
    resource.setrlimit(resource.RLIMIT_AS, (used + spare, hard))
    try:
        results.append(fit(4))
    except MemoryError:
        pass
assert set(results) == {expected}
""")


def test_a_pool_has_no_more_threads_than_cpus():
    assert Pool(1000).size == min(threads.usable_cpus(), 256)


V1 = {"cpu/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        (None, {}, None),
        ("0::/\n", {"cpu.max": "max 100000\n"}, None),
        ("0::/\n", {"cpu.max": "150000 100000\n"}, 2),
        (None, {"cpu.max": "5000 100000\n"}, 1),
        ("0::/a/b:c\n", {"a/cpu.max": "300 100\n", "a/b:c/cpu.max": "800 100\n"}, 3),
        ("0::/a\n", {"a/cpu.max": "max 100\n", "other/cpu.max": "100 100\n"}, None),
        ("2:cpu,cpuacct:/docker/f00\n", V1 | {"cpu/cpu.cfs_quota_us": "400000\n"}, 4),
        ("2:cpu,cpuacct:/\n", V1 | {"cpu/cpu.cfs_quota_us": "-1\n"}, None),
        (
            "3:cpuset:/x\n2:cpu,cpuacct:/a\n0::/\n",
            {"cpu/a/cpu.cfs_quota_us": "500\n", "cpu/a/cpu.cfs_period_us": "100\n"},
            5,
        ),
    ],
)
def test_the_cpu_quota_is_read(tmp_path, groups, files, expected):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | ({"proc/self/cgroup": groups} if groups else {})).items():
        if ":" in name and os.name == "nt":
            pytest.skip("not a file name on Windows")
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cpu_quota(str(tmp_path)) == expected


def test_the_quota_limits_only_the_default(monkeypatch, many_cpus):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(threads, "cpu_quota", lambda: 3)
    assert (Pool().size, Pool(8).size) == (3, 8)


def test_omp_num_threads_sets_the_default(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "7,2")
    assert default_threads() == 7


@pytest.mark.parametrize("name", [*cpu.supported(), "mmx"])
def test_the_instruction_set_can_be_forced(name):
    code = "import ckmeans; print(ckmeans._kernels.assign.elkan.__file__, ckmeans.instruction_set)"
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
