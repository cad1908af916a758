"""MiniBatchKMeans."""

import pickle

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal

from ckmeans import KMeans, MiniBatchKMeans

X, GROUPS = reference.blobs(20_000, 5, 8, spread=0.03)


def test_a_fit_comes_close_to_the_exact_one():
    weights = np.random.default_rng(0).random(len(X))
    model = MiniBatchKMeans(8, random_state=0).fit(X, sample_weight=weights)
    exact = KMeans(8, random_state=0).fit(X, sample_weight=weights)
    assert model.inertia_ == pytest.approx(exact.inertia_, rel=1e-3)
    assert_array_equal(model.labels_, reference.nearest(X, model.cluster_centers_))


def test_streamed_centres_are_running_means_whatever_the_batch():
    start, weights = reference.means(X, GROUPS, X[:8]), np.geomspace(1, 1e4, len(X))
    model = MiniBatchKMeans(8, init=start + 0.01, reassignment_ratio=0)
    for rows in np.split(np.arange(len(X)), [500, 501, 503, 9000]):
        model.partial_fit(X[rows], sample_weight=weights[rows])
    assert model.n_steps_ == 5
    assert_allclose(model.cluster_centers_, reference.means(X, GROUPS, start, weights))
    assert_allclose(model.weight_seen_, np.bincount(GROUPS, weights))


def test_a_stream_survives_pickling_and_a_refused_batch():
    model = MiniBatchKMeans(30, init="box", random_state=0).partial_fit(X[:100])
    twin = pickle.loads(pickle.dumps(model))
    for bad in (X[:100, :2], X[:100] * np.nan):
        with pytest.raises(ValueError, match=r"features|NaN"):
            model.partial_fit(bad)
    for rows in np.split(X[:3000], 30):
        model.partial_fit(rows)
        twin.partial_fit(rows)
    assert_array_equal(model.cluster_centers_, twin.cluster_centers_)


def test_labels_can_be_left_out():
    model = MiniBatchKMeans(8, compute_labels=False, random_state=0)
    assert_array_equal(model.fit_predict(X), MiniBatchKMeans(8, random_state=0).fit(X).labels_)
    assert not hasattr(model, "labels_")


def test_float32_centres_keep_learning_from_small_steps():
    model = MiniBatchKMeans(1).partial_fit(np.full((100_000, 1), 1000, np.float32))
    for _ in range(500):
        model.partial_fit(np.full((2, 1), 1001, np.float32))
    assert model.cluster_centers_[0, 0] == pytest.approx(1000 + 1 / 101, abs=1e-4)


def test_a_later_batch_without_weight_changes_nothing():
    model = MiniBatchKMeans(8, random_state=0).partial_fit(X[:500])
    before = model.cluster_centers_.copy()
    assert_array_equal(model.partial_fit(X, sample_weight=0).cluster_centers_, before)
