"""The tree that BisectingKMeans grows."""

import warnings

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy

from ckmeans import BisectingKMeans
from ckmeans.algorithms.bisect import STRATEGIES

X = reference.blobs(1200, 3, 9, spread=0.1)[0]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_cuts_and_linkage_describe_one_tree(strategy):
    model = BisectingKMeans(12, bisecting_strategy=strategy, tol=0, random_state=0).fit(X)
    linkage = model.linkage()
    assert hierarchy.is_valid_linkage(linkage)
    assert_array_equal(model.cut(12), model.labels_)
    for k in range(1, 12):
        labels = model.cut(k)
        theirs = hierarchy.fcluster(linkage, k, "maxclust")[model.labels_]
        assert len(set(zip(labels, theirs, strict=True))) == len(set(labels)) == k
        sse = ((X - reference.means(X, labels, X[:k])[labels]) ** 2).sum()
        assert linkage[11 - k, 2] + model.inertia_ == pytest.approx(sse)
    assert_array_equal(model.node_sizes_[model.leaf_nodes_], np.bincount(model.labels_))
    with pytest.raises(ValueError, match="only 12 leaves"):
        model.cut(13)


@pytest.mark.parametrize(
    ("strategy", "split"), [("best_gain", 0), ("biggest_inertia", 1), ("largest_cluster", 2)]
)
def test_each_strategy_splits_its_own_choice(strategy, split):
    rng = np.random.default_rng(0)
    two_spots = np.repeat([[0.0] * 30, [2.0] * 30], 20, axis=0)
    parts = [two_spots, rng.normal(size=(100, 30)), rng.normal(size=(300, 30)) / 100]
    rows = np.vstack([part + shift for part, shift in zip(parts, (0, 40, 100), strict=True)])
    groups = np.repeat([0, 1, 2], [40, 100, 300])
    k = 3 if strategy == "largest_cluster" else 4
    labels = BisectingKMeans(k, bisecting_strategy=strategy, random_state=0).fit(rows).labels_
    assert [group for group in range(3) if len(set(labels[groups == group])) > 1] == [split]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("rounded", [False, True])
def test_predict_repeats_the_labels_of_large_data(dtype, rounded):
    rows = np.random.default_rng(1).normal(size=(40_000, 2)) * 9 + 1e5
    rows = (rows.round() if rounded else rows).astype(dtype)
    model = BisectingKMeans(20, random_state=0).fit(rows)
    labels, errors = model.assign(rows)
    assert_array_equal(labels, model.labels_)
    assert_allclose(model.cluster_sse_, np.bincount(labels, errors))
    assert model.node_sizes_[0] == 40_000


def test_refinement_gives_nearest_centres_and_keeps_the_tree():
    plain, refined = (BisectingKMeans(12, refine=r, random_state=0).fit(X) for r in (False, True))
    assert refined.inertia_ < plain.inertia_
    assert_array_equal(refined.labels_, reference.nearest(X, refined.cluster_centers_))
    assert_array_equal(refined.predict(X), refined.labels_)
    assert_array_equal(refined.cut(5), plain.cut(5))


def test_a_tiny_far_group_gets_its_own_leaf():
    rows = np.vstack([reference.blobs(30_000, 12, 2)[0], np.full((2, 12), 500)])
    for seed in range(5):
        assert BisectingKMeans(3, random_state=seed).fit(rows).cluster_sizes_.min() == 2


def test_the_classic_example(data_dir):
    rows = np.loadtxt(data_dir / "book" / "testSet2.txt")
    for seed in range(10):
        model = BisectingKMeans(3, random_state=seed).fit(rows)
        assert model.inertia_ == pytest.approx(106.7495, abs=1e-4)


@pytest.mark.parametrize("seed", range(40))
def test_the_batches_change_no_bit(seed, monkeypatch):
    """Their size follows the number of threads."""
    rng = np.random.default_rng(seed)
    n, d = [(1500, 5), (30_000, 5), (20_000, 2), (3000, 40)][seed % 4]
    rows = rng.lognormal(size=(n, d)).astype(rng.choice(["float32", "float64"]))
    weights = rng.integers(0, 4, n) if rng.random() < 0.3 else None
    model = BisectingKMeans(
        24,
        metric=str(rng.choice(["euclidean", "euclidean", "cosine"])),
        n_init=["auto", 2][rng.integers(2)],
        max_iter=int(rng.choice([6, 12, 20, 300])),
        tol=rng.choice([0, 1e-4, 1e-2]),
        random_state=0,
    )

    def outcome():
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            model.fit(rows, sample_weight=weights)
        return model.labels_, model.node_centers_, model.node_sse_, model.n_iter_, len(caught)

    together = outcome()
    monkeypatch.setattr("ckmeans.algorithms.trial_splits._BATCH_ROWS", 1)
    monkeypatch.setattr("ckmeans.algorithms.trial_splits._BATCH_VALUES", d)
    for apart, expected in zip(outcome(), together, strict=True):
        assert_array_equal(apart, expected)


@pytest.mark.parametrize("strategy", ["best_gain", "biggest_inertia", "largest_cluster"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_looking_ahead_does_not_change_the_tree(strategy, dtype, monkeypatch):
    rows = np.random.default_rng(1).lognormal(size=(6000, 3)).astype(dtype)
    model = BisectingKMeans(90, bisecting_strategy=strategy, random_state=0)
    labels, centers = model.fit(rows).labels_, model.node_centers_
    monkeypatch.setattr(
        "ckmeans.algorithms.bisect._Ranking._likely", lambda _, c, __: np.array([c])
    )
    assert_array_equal(model.fit(rows).labels_, labels)
    assert_allclose(model.node_centers_, centers, rtol=1e-6)
    assert model.node_centers_.dtype == dtype
    assert_array_equal(model.predict(rows), labels)
