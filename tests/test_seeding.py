"""Starting centres."""

import numpy as np
import pytest
import reference
from instruction_sets import using
from numpy.testing import assert_allclose, assert_array_equal
from reference import points_of

from ckmeans import KMeans, kmeans_plusplus
from ckmeans._kernels.runtime import cpu
from ckmeans.algorithms import sampling, seeding
from ckmeans.metrics import Space


@pytest.mark.parametrize(("n", "d"), [(900, 2), (30_000, 2), (6000, 250)])
def test_every_group_gets_a_seed_even_a_tiny_far_one(n, d):
    X, groups = reference.blobs(n, d, 29, spread=1e-4)
    X[5], groups[5] = 40, 29
    for seed in range(3):
        centers, rows = kmeans_plusplus(X, 30, random_state=seed)
        assert_array_equal(centers, X[rows])
        assert len(set(groups[rows])) == 30


def test_seeds_are_the_same_on_every_instruction_set(isa):
    X = reference.blobs(5000, 210, 9, spread=0.3)[0].astype(np.float32)
    rows = kmeans_plusplus(X, 40, random_state=0)[1]
    with using(cpu.supported()[0]):
        assert_array_equal(kmeans_plusplus(X, 40, random_state=0)[1], rows)


def test_seeds_are_as_good_as_scikit_learns():
    theirs = pytest.importorskip("sklearn.cluster").kmeans_plusplus
    X = np.random.default_rng(0).lognormal(size=(8000, 3))

    def cost(seeder):
        starts = (seeder(X, 40, random_state=seed)[0] for seed in range(5))
        return sum(KMeans(40, init=start).fit(X).inertia_ for start in starts)

    assert cost(kmeans_plusplus) < 1.01 * cost(theirs)


@pytest.mark.parametrize("n", [50, 20_000])
def test_rows_without_weight_are_never_seeds(n):
    X, rng = np.random.default_rng(1).normal(size=(n, 2)), np.random.default_rng(2)
    weights = np.arange(n) % 5 == 0
    X[~weights] *= 100
    assert weights[kmeans_plusplus(X, 10, sample_weight=weights, random_state=0)[1]].all()
    rows = seeding.random_rows(points_of(X, weights), 10, rng)
    assert weights[rows].all()
    assert len(set(rows)) == 10
    box = seeding.in_box(points_of(X, weights), Space(), 200, rng)
    assert ((box >= X[weights].min(axis=0)) & (box <= X[weights].max(axis=0))).all()


def test_equal_rows_still_give_different_indices():
    assert sorted(kmeans_plusplus(np.ones((4, 2)), 4)[1]) == [0, 1, 2, 3]


def test_a_summary_stands_for_all_rows():
    rng = np.random.default_rng(3)
    X, weights = rng.lognormal(size=(50_000, 2)), rng.uniform(1, 2, 50_000)
    labels = reference.nearest(X, X[:5]).astype(np.int32)
    rows, masses = sampling.coreset(points_of(X, weights), Space(), X[:5], labels, 4000, rng)
    assert_allclose(masses @ X[rows] ** 2, weights @ X**2, rtol=0.06)
    assert masses.sum() == pytest.approx(weights.sum(), rel=0.03)


def test_a_function_sees_the_callers_own_rows():
    places, seen = np.tile([[10.0, 20.0], [50.0, -100.0]], (20_000, 1)), []

    def first_rows(X, n_clusters, random_state):
        seen.append((X.shape, X[1].tolist(), random_state.randint(1)))
        return X[:n_clusters]

    model = KMeans(2, init=first_rows, n_init=1, metric="haversine").fit(places)
    assert seen == [((40_000, 2), [50, -100], 0)]
    assert_allclose(model.cluster_centers_, places[:2])


@pytest.mark.parametrize("init", seeding.NAMES)
def test_the_classic_example_from_each_initialiser(data_dir, init):
    X = np.loadtxt(data_dir / "book" / "testSet.txt")
    model = KMeans(4, init=init, n_init=30, refine=False, random_state=0).fit(X)
    assert model.inertia_ == pytest.approx(149.9543, abs=1e-4)
