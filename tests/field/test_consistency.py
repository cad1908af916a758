"""Faults reported against other libraries: outputs agree with each other."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import (
    assert_nearest,
    assert_recovers,
    both_estimators,
    careful,
    cost,
    distances,
    group_means,
    make_groups,
)

import ckmeans as lib


@pytest.mark.parametrize("max_iter, tol", [(1, 0), (3, 0), (300, 0.1)])
def test_early_stop_leaves_consistent_outputs(max_iter, tol):
    X = np.random.default_rng(1).random((2000, 3))
    model = lib.KMeans(n_clusters=12, max_iter=max_iter, tol=tol, random_state=0).fit(X)
    assert_nearest(X, model.cluster_centers_, model.labels_)
    assert_nearest(X, model.cluster_centers_, model.predict(X))
    expected = cost(X, model.cluster_centers_, model.labels_)
    assert model.inertia_ == pytest.approx(expected, rel=1e-9)
    assert -model.score(X) == pytest.approx(expected, rel=1e-9)


def test_zero_tol_stops_at_a_fixed_point():
    X = np.random.default_rng(2).normal(size=(1500, 4))
    model = lib.KMeans(n_clusters=6, tol=0, max_iter=2000, random_state=0).fit(X)
    assert 1 <= model.n_iter_ < 2000
    assert_nearest(X, model.cluster_centers_, model.labels_)
    assert_allclose(model.cluster_centers_, group_means(X, model.labels_), atol=1e-9)


@both_estimators
@pytest.mark.parametrize("unit", [1e-4, 1.0, 1e4])
def test_default_tol_does_not_depend_on_units(name, unit):
    """An even line has one local optimum for two clusters: its halves.

    Only the loop may find it, so the line runs through two columns and nothing is refined.
    """
    X = np.linspace([0, 0], [unit, unit], 1000)
    options = {"n_clusters": 2, "init": "random", "n_init": 1, "refine": False}
    best = cost(X, [X[:500].mean(axis=0), X[500:].mean(axis=0)], np.arange(1000) // 500)
    worst = max(
        cost(X, model.cluster_centers_, model.labels_)
        for model in (getattr(lib, name)(**options, random_state=seed).fit(X) for seed in range(20))
    )
    assert worst / best < 1.01


@both_estimators
def test_transform_gives_plain_distances(name):
    X, _ = make_groups()
    queries = np.random.default_rng(3).uniform(-20, 60, size=(50, 2))
    model = careful(name, 4).fit(X)
    expected = distances(queries, model.cluster_centers_)
    assert_allclose(model.transform(queries), expected, rtol=1e-7)


def test_every_row_counts():
    """Training on a subsample would miss the rare group and shrink the inertia."""
    X, group = make_groups([[0, 0], [30, 0], [0, 1e5]], size=[30_000, 30_000, 2])
    assert_recovers(careful("KMeans", 3).fit(X), X, group)
