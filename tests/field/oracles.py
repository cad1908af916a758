"""Data and oracles for the ways in which k-means implementations fail on real workloads.

Expected values come from direct differences in NumPy. No test depends on a random stream, on the
order of the labels, or on how a tie is broken.
"""

import contextlib
import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import ckmeans as lib

both_estimators = pytest.mark.parametrize("name", ["KMeans", "BisectingKMeans"])
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")

# Unevenly spaced, so that the best split of any subset never cuts a group.
SITES = np.array([[0.0, 0.0], [10.0, 1.0], [32.0, 21.0], [35.0, 33.0]])


def make_groups(sites=SITES, spread=0.3, size=100, dtype=np.float64):
    """Return shuffled points around each site, and the site each came from."""
    rng = np.random.default_rng(0)
    sites = np.asarray(sites, dtype=np.float64)
    group = rng.permutation(np.repeat(np.arange(len(sites)), size))
    noise = rng.normal(scale=spread, size=(len(group), sites.shape[1]))
    return (sites[group] + noise).astype(dtype), group


def careful(name, n_clusters, seed=0):
    """Return an estimator that is all but sure to find well-separated groups."""
    return getattr(lib, name)(
        n_clusters=n_clusters, init="k-means++", n_init=10, tol=0, random_state=seed
    )


def f64(array):
    return np.asarray(array, dtype=np.float64)


def distances(X, centers):
    return np.sqrt(((f64(X)[:, None] - f64(centers)[None]) ** 2).sum(axis=2))


def cost(X, centers, labels, weight=1.0):
    squared = ((f64(X) - f64(centers)[labels]) ** 2).sum(axis=1)
    return float((squared * weight).sum())


def group_means(X, group, weight=None):
    X = np.asarray(X, dtype=np.longdouble)
    weight = np.ones(len(X)) if weight is None else weight
    masks = [group == g for g in range(group.max() + 1)]
    return f64([np.average(X[m], axis=0, weights=weight[m]) for m in masks])


def assert_same_partition(labels, group):
    pairs = set(zip(labels.tolist(), group.tolist(), strict=True))
    n_labels, n_groups = len(np.unique(labels)), len(np.unique(group))
    assert len(pairs) == n_labels == n_groups, (
        f"{n_groups} groups got {n_labels} labels in {len(pairs)} combinations"
    )


def assert_nearest(X, centers, labels):
    """Each label names a nearest center, up to ties and center rounding."""
    d = distances(X, centers)
    rounding = np.linalg.norm(f64(np.spacing(centers)), axis=1).max()
    limit = d.min(axis=1) * (1 + 1e-5) + rounding
    n_wrong = int((~(d[np.arange(len(d)), labels] <= limit)).sum())
    assert n_wrong == 0, f"{n_wrong} of {len(d)} rows are not at a nearest center"


def assert_centers_match(centers, expected, atol):
    """The two sets of points are equal, in any order."""
    d = distances(centers, expected)
    gap = max(d.min(axis=0).max(), d.min(axis=1).max())
    assert gap <= atol, f"a center is off by {gap:.3g} (allowed: {atol:.3g})"


def assert_recovers(model, X, group, atol=1e-4):
    assert_same_partition(model.labels_, group)
    assert_centers_match(model.cluster_centers_, group_means(X, group), atol)
    expected = cost(X, model.cluster_centers_, model.labels_)
    assert model.inertia_ == pytest.approx(expected, rel=1e-4)


PRELUDE = """
import os, signal, sys
import numpy as np
import ckmeans as lib
rng = np.random.default_rng(0)

def peak_megabytes():
    with open("/proc/self/status") as status:
        return next(int(s.split()[1]) for s in status if s.startswith("VmHWM")) / 1024
"""


@contextlib.contextmanager
def python_process(code, *args, threads=2, first=""):
    """Run code in a new interpreter, which never outlives the block."""
    script = first + PRELUDE + textwrap.dedent(code)
    command = [sys.executable, "-c", script, *map(str, args)]
    env = {**os.environ, "OMP_NUM_THREADS": str(threads)}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as child:
        try:
            yield child
        finally:
            child.kill()


def output_of(child):
    output, _ = child.communicate(timeout=20)
    assert child.returncode == 0
    return output.strip()
