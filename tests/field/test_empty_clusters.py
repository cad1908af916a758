"""Faults reported against other libraries: duplicates and empty clusters."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import (
    SITES,
    assert_recovers,
    assert_same_partition,
    both_estimators,
    careful,
    group_means,
    make_groups,
)

import ckmeans as lib


@both_estimators
@pytest.mark.parametrize("n_distinct", [1, 3])
def test_fewer_distinct_rows_than_clusters(name, n_distinct):
    X = np.repeat(SITES[:n_distinct] + 0.1, 7, axis=0)
    model = getattr(lib, name)(n_clusters=6, max_iter=500, random_state=0).fit(X)
    assert np.isfinite(model.cluster_centers_).all()
    assert_allclose(model.cluster_centers_[model.labels_], X, atol=1e-9)
    assert getattr(model, "n_iter_", 0) < 500


@both_estimators
def test_unused_clusters_are_not_silent(name):
    X = np.repeat(SITES[:3], 8, axis=0)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = getattr(lib, name)(n_clusters=5, random_state=0).fit(X)
    n_used = len(np.unique(model.labels_))
    assert n_used == 5 or caught, f"{n_used} of 5 clusters used, without a warning"


@both_estimators
@pytest.mark.parametrize("init", ["random", "k-means++"])
def test_exactly_as_many_distinct_rows_as_clusters(name, init):
    """Most rows are copies of one point, so seeds often coincide."""
    X, group = make_groups(spread=0.0, size=[500, 3, 2, 1])
    for seed in range(10):
        model = getattr(lib, name)(n_clusters=4, init=init, tol=0, random_state=seed)
        assert_same_partition(model.fit(X).labels_, group)


def test_empty_clusters_are_put_back_to_use():
    X, _ = make_groups()
    init = np.array([[5.0, 5.0], [5.0, 5.0], [900.0, 0.0], [0.0, -900.0]])
    model = lib.KMeans(n_clusters=4, init=init, n_init=1, tol=0).fit(X)
    assert len(np.unique(model.labels_)) == 4
    assert_allclose(model.cluster_centers_, group_means(X, model.labels_), atol=1e-9)


@both_estimators
@pytest.mark.parametrize("n_clusters", [1, 6])
def test_few_wide_rows(name, n_clusters):
    X = np.random.default_rng(4).normal(size=(6, 700))
    assert_recovers(careful(name, n_clusters).fit(X), X, np.arange(6) % n_clusters)
