"""Faults reported against other libraries: bisecting."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracles import (
    SITES,
    assert_centers_match,
    assert_nearest,
    assert_recovers,
    both_estimators,
    careful,
    cost,
    make_groups,
)

import ckmeans as lib


def test_bisecting_predict_repeats_training_labels():
    """Without clear groups, the tree and the nearest center often disagree."""
    X = np.random.default_rng(8).normal(size=(1500, 3))
    model = lib.BisectingKMeans(n_clusters=17, random_state=0).fit(X)
    assert_array_equal(model.predict(X), model.labels_)
    expected = cost(X, model.cluster_centers_, model.labels_)
    assert model.inertia_ == pytest.approx(expected, rel=1e-9)


def test_bisecting_predict_when_branches_get_no_rows():
    X, _ = make_groups()
    model = careful("BisectingKMeans", 4).fit(X)
    for row in [*SITES, [-500.0, -500.0], [500.0, 500.0]]:
        query = np.array([row])
        assert_nearest(query, model.cluster_centers_, model.predict(query))


def test_bisecting_with_callable_init():
    def spread_along_first_axis(X, n_clusters, random_state):
        ranks = np.linspace(0, len(X) - 1, n_clusters).astype(int)
        return X[np.argsort(X[:, 0])[ranks]]

    X, group = make_groups([[0, 0], [10, 0], [100, 0], [130, 0]])
    model = lib.BisectingKMeans(n_clusters=4, init=spread_along_first_axis, tol=0)
    assert_recovers(model.fit(X), X, group)


def test_bisecting_when_few_rows_carry_weight():
    X = np.random.default_rng(9).normal(size=(200, 2))
    weight = (np.arange(200) < 6).astype(float)
    for seed in range(10):
        model = lib.BisectingKMeans(n_clusters=6, tol=0, random_state=seed)
        model.fit(X, sample_weight=weight)
        assert_centers_match(model.cluster_centers_, X[:6], atol=1e-9)


@both_estimators
def test_refit_forgets_the_previous_data(name):
    sparse = pytest.importorskip("scipy.sparse")
    X, _ = make_groups()
    model = careful(name, 4).fit(X + 1000)
    S = sparse.csr_array(X)
    model.fit(S)
    assert_nearest(X, model.cluster_centers_, model.predict(S))
