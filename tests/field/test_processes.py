"""Faults reported against other libraries: persistence, seeds and threads."""

import importlib
import importlib.util
import pickle
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracles import (
    assert_nearest,
    assert_recovers,
    assert_same_partition,
    both_estimators,
    careful,
    linux_only,
    make_groups,
    output_of,
    python_process,
)


@both_estimators
def test_pickle_with_read_only_arrays(name):
    """Shared-memory object stores hand back models whose arrays are read-only."""
    X, group = make_groups()
    buffers = []
    data = pickle.dumps(careful(name, 4).fit(X), 5, buffer_callback=buffers.append)
    model = pickle.loads(data, buffers=[bytes(buffer.raw()) for buffer in buffers])
    assert_recovers(model, X, group)
    assert_nearest(X, model.cluster_centers_, model.predict(X))


@both_estimators
def test_same_seed_gives_same_labels(name):
    """Restarts reach one partition under different numberings."""
    X, group = make_groups(size=400)
    runs = [careful(name, 4, seed=11).fit(X).labels_ for _ in range(6)]
    assert_same_partition(runs[0], group)
    for labels in runs[1:]:
        assert_array_equal(labels, runs[0])


@both_estimators
def test_thread_count_does_not_change_the_result(name, tmp_path):
    code = """
        X = np.load(sys.argv[2])
        estimator = getattr(lib, sys.argv[1])
        model = estimator(n_clusters=16, n_init=1, max_iter=15, random_state=0).fit(X)
        np.savez(sys.argv[3], labels=model.labels_, centers=model.cluster_centers_)
    """
    X = np.random.default_rng(10).random((30_000, 8), dtype=np.float32)
    data, out1, out2 = (tmp_path / f for f in ("X.npy", "one.npz", "two.npz"))
    np.save(data, X)
    with (
        python_process(code, name, data, out1, threads=1) as first,
        python_process(code, name, data, out2, threads=2) as second,
    ):
        output_of(first)
        output_of(second)
    with np.load(out1) as one, np.load(out2) as two:
        assert_array_equal(one["labels"], two["labels"])
        assert_array_equal(one["centers"], two["centers"])


@both_estimators
def test_fits_in_several_python_threads(name):
    X, group = make_groups(size=300)
    inputs = [X + 50 * shift for shift in range(4)]
    with ThreadPoolExecutor(4) as pool:
        models = list(pool.map(lambda data: careful(name, 4).fit(data), inputs))
    for model, data in zip(models, inputs, strict=True):
        assert_recovers(model, data, group)


@linux_only
def test_fit_after_fork():
    code = """
        X = rng.random((40_000, 8))
        def fit():
            return lib.KMeans(n_clusters=8, init=X[:8], n_init=1, max_iter=2).fit(X)
        fit()
        pid = os.fork()
        if pid == 0:
            signal.alarm(1)  # A stuck child ends itself.
            model = fit()
            expected = ((X - model.cluster_centers_[model.labels_]) ** 2).sum()
            os._exit(0 if np.isclose(model.inertia_, expected) else 1)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        print({0: "ok", -signal.SIGALRM: "hung"}.get(status, status))
    """
    with python_process(code) as child:
        assert output_of(child) == "ok"


@pytest.mark.skipif(not importlib.util.find_spec("faiss"), reason="needs faiss")
def test_next_to_another_openmp_library():
    code = """
        X = rng.random((20_000, 8), dtype=np.float32)
        faiss.knn(X[:100], X, 1)
        model = lib.KMeans(n_clusters=8, n_init=1, max_iter=3, random_state=0).fit(X)
        faiss.knn(X[:100], X, 1)
        gaps = X.astype(float) - model.cluster_centers_[model.labels_]
        print(model.inertia_ / (gaps**2).sum())
    """
    with python_process(code, first="import faiss") as child:
        assert float(output_of(child)) == pytest.approx(1, rel=1e-4)


@linux_only
def test_keyboard_interrupt_stops_a_long_fit():
    code = """
        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = rng.random((100_000, 32), dtype=np.float32)
        model = lib.KMeans(n_clusters=200, init="random", n_init=1000, tol=0)
        try:
            print("ready", flush=True)
            while True:
                model.fit(X)
        except KeyboardInterrupt:
            os._exit(42)
    """
    with python_process(code) as child:
        assert child.stdout.readline().strip() == "ready"
        time.sleep(0.3)
        child.send_signal(signal.SIGINT)
        assert child.wait(timeout=1) == 42
