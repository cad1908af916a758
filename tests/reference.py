"""Short NumPy references, and awkward data to compare the kernels with them on."""

import numpy as np

from ckmeans.points import to_points
from ckmeans.threads import Pool


def squared_distances(X, centers):
    X, centers = np.array(X, np.float64, order="C"), np.asarray(centers, np.float64)
    return np.column_stack([((X - center) ** 2).sum(axis=1) for center in centers])


def nearest(X, centers):
    return squared_distances(X, centers).argmin(axis=1)


def means(X, labels, previous, weights=None):
    weights = np.ones(len(X)) if weights is None else weights
    centers = np.array(previous, np.float64)
    for cluster in np.unique(labels[weights > 0]):
        rows = labels == cluster
        members = X[rows].astype(np.longdouble)
        rough = np.average(members, axis=0, weights=weights[rows])
        # On Windows and Apple silicon, a long double has no more digits than a double.
        centers[cluster] = rough + np.average(members - rough, axis=0, weights=weights[rows])
    return centers


def textbook(X, centers, iterations, weights=None):
    for _ in range(iterations):
        centers = means(X, nearest(X, centers), centers, weights)
    return centers


def points_of(X, weights=None, memory=None, pool=None):
    return to_points(X, weights, pool or Pool(1), memory)


def unaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), X.dtype, offset=1).reshape(X.shape)


def blobs(n, d, k, seed=0, spread=0.05):
    """Return rows in k groups within the unit cube, and each row's group."""
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.arange(n) % k)
    return rng.random((k, d))[groups] + rng.normal(scale=spread, size=(n, d)), groups


def _with_outliers(rng, n, d):
    X = rng.normal(size=(n, d))
    X[rng.integers(n, size=3)] *= 10.0 ** rng.integers(3, 30, size=(3, 1))
    return X


AWKWARD = {
    "noise": lambda rng, n, d: rng.normal(size=(n, d)),
    "blobs": lambda rng, n, d: blobs(n, d, 7, rng.integers(99))[0],
    "ties": lambda rng, n, d: rng.integers(0, 4, (n, d)).astype(float),
    "repeats": lambda rng, n, d: rng.normal(size=(9, d))[rng.integers(9, size=n)],
    "offset": lambda rng, n, d: rng.normal(size=(n, d)) + 1e9,
    "far_sites": lambda rng, n, d: rng.normal(size=(n, d)) + rng.choice([-1e6, 1e6], (n, 1)),
    "uneven_columns": lambda rng, n, d: rng.normal(size=(n, d)) * np.logspace(-6, 6, d),
    "tiny": lambda rng, n, d: rng.normal(size=(n, d)) * 1e-30,
    "huge": lambda rng, n, d: rng.normal(size=(n, d)) * 1e30,
    "mostly_zero": lambda rng, n, d: rng.normal(size=(n, d)) * (rng.random((n, 1)) < 0.05) * 1e-25,
    "outliers": _with_outliers,
}


SIPU = ["s1", "s2", "s3", "s4", "a1", "a2", "a3", "unbalance", "d31", "r15", "dim032"]
SIPU += ["birch1", "birch2"]


def sipu(data_dir, name):
    """Return one of the SIPU sets, and its groups numbered from 0."""
    X, groups = (
        np.loadtxt(next((data_dir / "sipu").glob(f"{name}.{ending}*")))
        for ending in ("txt", "labels")
    )
    return X, groups.astype(int) - 1
